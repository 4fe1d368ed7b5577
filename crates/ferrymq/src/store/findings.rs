//! The findings of a check as text, one to a line.

use std::fmt;
use std::io::{self, Write};
use std::ops::RangeInclusive;

use ferrymq_codec::{DecodeError, Encoded};
use ferrymq_store::backup::Totals;
use ferrymq_store::{Loss, Report};

pub struct Counted(pub Totals);

impl fmt::Display for Counted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Totals { queues, records, messages } = self.0;
        write!(f, "messages {messages}, queues and subscriptions {queues}, records {records}")
    }
}

pub fn print(report: &Report) -> io::Result<()> {
    let mut out = io::stdout().lock();
    for damage in &report.damage {
        writeln!(out, "damage: {damage}")?;
    }
    for loss in &report.losses {
        writeln!(out, "lost: {}", describe(loss))?;
    }
    for (file, offset) in &report.unfinished {
        writeln!(out, "unfinished write: {file:?} at offset {offset}")?;
    }
    Ok(())
}

fn describe(loss: &Loss) -> String {
    match loss {
        Loss::Messages { queue, definition, ids } => {
            let owner = match definition.as_deref().map(kind_and_name) {
                Some(Ok((kind, name))) => format!("{} {name:?}", kind.escape_debug()),
                Some(Err(_)) => format!("queue number {}", queue.0),
                None => format!("queue number {}, whose name is lost too", queue.0),
            };
            let count: u64 = ids.iter().map(|run| run.end() - run.start() + 1).sum();
            let plural = if count == 1 { "" } else { "s" };
            let ids = Vec::from_iter(ids.iter().map(describe_run)).join(" ");
            format!("{count} message{plural} of {owner}: id{plural} {ids}")
        }
        Loss::Batches { file, bytes } => {
            let end = match bytes.end {
                u64::MAX => "the end".into(),
                end => end.to_string(),
            };
            format!(
                "the sends and acknowledgements in {file:?} from offset {} to {end}",
                bytes.start
            )
        }
    }
}

/// The broker starts each definition with these two.
fn kind_and_name(definition: &[u8]) -> Result<(&str, &str), DecodeError> {
    let mut fields = Encoded::whole(definition)?.list()?;
    Ok((fields.mandatory("kind")?, fields.mandatory("name")?))
}

fn describe_run(run: &RangeInclusive<u64>) -> String {
    match (run.start(), run.end()) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    }
}
