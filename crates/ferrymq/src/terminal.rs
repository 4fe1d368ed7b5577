//! Keeps other people's text from driving the terminal.

use std::fmt;

/// Shows control characters, other than tabs and line ends, as JSON escapes such as `\u001b`.
pub struct Inert<'a>(pub &'a str);

impl fmt::Display for Inert<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut written = 0;
        for (at, c) in self.0.char_indices().filter(|(_, c)| c.is_control()) {
            if !matches!(c, '\t' | '\n') && !self.0[at..].starts_with("\r\n") {
                write!(f, "{}\\u{:04x}", &self.0[written..at], u32::from(c))?;
                written = at + c.len_utf8();
            }
        }
        f.write_str(&self.0[written..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tabs_and_line_ends_stay_control_characters() {
        let shown = Inert("é\t\x1b[2J\u{9b}\x7f\rx\r\n\n").to_string();
        assert_eq!(shown, "é\t\\u001b[2J\\u009b\\u007f\\u000dx\r\n\n");
    }
}
