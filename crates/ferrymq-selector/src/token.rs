//! Cuts a selector into tokens.

use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};
use winnow::combinator::{alt, delimited, dispatch, empty, fail, not, opt, repeat, terminated};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{any, one_of, take_till, take_until, take_while};

use crate::error::{Cause, Fault};
use crate::number::{Arithmetic, Comparison};
use crate::numeral::{Numeral, numeral};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token<'t> {
    Name(&'t str),
    /// What stands between double quotes, with inner quotes still doubled.
    QuotedName(&'t str),
    /// What stands between single quotes, with inner quotes still doubled.
    Text(&'t str),
    Number(Numeral<'t>),
    Bool(bool),
    Comparison(Comparison),
    Arithmetic(Arithmetic),
    Open,
    Close,
    Comma,
    And,
    Between,
    Escape,
    In,
    Is,
    Like,
    Not,
    Null,
    Or,
    End,
}

const KEYWORDS: [(&str, Token<'static>); 11] = [
    ("AND", Token::And),
    ("BETWEEN", Token::Between),
    ("ESCAPE", Token::Escape),
    ("FALSE", Token::Bool(false)),
    ("IN", Token::In),
    ("IS", Token::Is),
    ("LIKE", Token::Like),
    ("NOT", Token::Not),
    ("NULL", Token::Null),
    ("OR", Token::Or),
    ("TRUE", Token::Bool(true)),
];

/// Habits from other languages, each with what a selector needs instead.
const FOREIGN_OPERATORS: [(&str, &str); 4] =
    [("==", "="), ("!=", "<>"), ("&&", "AND"), ("||", "OR")];

/// A cursor that reads one token ahead.
pub(crate) struct Tokens<'t> {
    text: &'t str,
    rest: &'t str,
    /// The length of the last line, where `--` is two minus signs because no line end closes a comment.
    last_line: usize,
    pub(crate) current: Token<'t>,
    /// Where `current` starts, in bytes.
    pub(crate) offset: usize,
}

impl<'t> Tokens<'t> {
    pub(crate) fn new(text: &'t str) -> Result<Self, Fault> {
        let last_line = text.rsplit(LINE_ENDS).next().map_or(0, str::len);
        let mut tokens = Self { text, rest: text, last_line, current: Token::End, offset: 0 };
        tokens.advance()?;
        Ok(tokens)
    }

    pub(crate) fn advance(&mut self) -> Result<(), Fault> {
        while let Ok((rest, _)) = blank(self.rest.len() > self.last_line).parse_peek(self.rest) {
            self.rest = rest;
        }
        self.offset = self.text.len() - self.rest.len();
        self.current = token(&mut self.rest).map_err(|cause| cause.at(self.offset))?;
        Ok(())
    }

    /// Steps over the current token if it is this one.
    pub(crate) fn eat(&mut self, token: Token<'_>) -> Result<bool, Fault> {
        let found = self.current == token;
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    pub(crate) fn expect(&mut self, token: Token<'_>, expected: &'static str) -> Result<(), Fault> {
        if self.eat(token)? { Ok(()) } else { Err(self.unexpected(expected)) }
    }

    /// Quotes the current token, shortened and escaped so that the message is safe to log.
    pub(crate) fn unexpected(&self, expected: &'static str) -> Fault {
        const SHOWN_BYTES: usize = 40;
        let source = &self.text[self.offset..self.text.len() - self.rest.len()];
        let found = match source.len() {
            0 => "the end".into(),
            1..=SHOWN_BYTES => format!("{source:?}"),
            _ => format!("{:?}...", &source[..source.floor_char_boundary(SHOWN_BYTES)]),
        };
        Cause::Expected { expected, found: found.into() }.at(self.offset)
    }
}

const LINE_ENDS: [char; 2] = ['\n', '\r'];

/// White space or a comment. JMS has no comments, but Qpid JMS accepts these and sends them on.
fn blank<'t>(line_ends: bool) -> impl Parser<&'t str, &'t str, EmptyError> {
    alt((
        take_while(1.., |c: char| c.is_ascii_whitespace()),
        delimited("/*", take_until(0.., "*/"), "*/"),
        delimited("--".verify(move |_: &str| line_ends), take_till(0.., LINE_ENDS), any),
    ))
}

fn token<'t>(input: &mut &'t str) -> Result<Token<'t>, Cause> {
    if let Some(&(found, correct)) =
        FOREIGN_OPERATORS.iter().find(|(found, _)| input.starts_with(found))
    {
        return Err(Cause::ForeignOperator { found, correct });
    }
    let Some(first) = input.chars().next() else {
        return Ok(Token::End);
    };
    match first {
        '\'' => {
            quoted('\'').map(Token::Text).parse_next(input).map_err(|_| Cause::Unclosed("string"))
        }
        '"' => match quoted('"').parse_next(input) {
            Ok("") => Err(Cause::EmptyName),
            Ok(name) => Ok(Token::QuotedName(name)),
            Err(_) => Err(Cause::Unclosed("quoted name")),
        },
        '/' if input.starts_with("/*") => Err(Cause::Unclosed("comment")),
        _ if input.strip_prefix('.').unwrap_or(input).starts_with(|c: char| c.is_ascii_digit()) => {
            number.parse_next(input).map_err(|_| Cause::MalformedNumber)
        }
        _ => alt((word, symbol)).parse_next(input).map_err(|_| Cause::Character(first)),
    }
}

fn quoted<'t>(quote: char) -> impl Parser<&'t str, &'t str, EmptyError> {
    let content =
        repeat::<_, _, (), _, _>(0.., alt((take_till(1.., quote).void(), (quote, quote).void())));
    delimited(quote, content.take(), quote)
}

/// Only a keyword may touch a number, as in `a=1AND b=2`.
fn number<'t>(input: &mut &'t str) -> Result<Token<'t>, EmptyError> {
    let name = word.verify(|word| matches!(word, Token::Name(_)));
    terminated(numeral, (not(name), not(one_of(('.', '0'..='9')))))
        .map(Token::Number)
        .parse_next(input)
}

fn word<'t>(input: &mut &'t str) -> Result<Token<'t>, EmptyError> {
    let word = (one_of(starts_name), take_while(0.., continues_name)).take().parse_next(input)?;
    let keyword = KEYWORDS.iter().find(|(keyword, _)| keyword.eq_ignore_ascii_case(word));
    Ok(keyword.map_or(Token::Name(word), |&(_, token)| token))
}

/// Java's `Character.isJavaIdentifierStart`.
fn starts_name(character: char) -> bool {
    use GeneralCategory::{ConnectorPunctuation, CurrencySymbol, LetterNumber};
    character.is_ascii_alphabetic()
        || character.general_category_group() == GeneralCategoryGroup::Letter
        || matches!(
            character.general_category(),
            LetterNumber | CurrencySymbol | ConnectorPunctuation
        )
}

/// Java's `Character.isJavaIdentifierPart`, without the control characters.
fn continues_name(character: char) -> bool {
    use GeneralCategory::{DecimalNumber, Format, NonspacingMark, SpacingMark};
    starts_name(character)
        || matches!(
            character.general_category(),
            DecimalNumber | NonspacingMark | SpacingMark | Format
        )
}

fn symbol<'t>(input: &mut &'t str) -> Result<Token<'t>, EmptyError> {
    dispatch! { any;
        '(' => empty.value(Token::Open),
        ')' => empty.value(Token::Close),
        ',' => empty.value(Token::Comma),
        '+' => empty.value(Token::Arithmetic(Arithmetic::Add)),
        '-' => empty.value(Token::Arithmetic(Arithmetic::Subtract)),
        '*' => empty.value(Token::Arithmetic(Arithmetic::Multiply)),
        '/' => empty.value(Token::Arithmetic(Arithmetic::Divide)),
        '%' => empty.value(Token::Arithmetic(Arithmetic::Remainder)),
        '=' => empty.value(Token::Comparison(Comparison::Equal)),
        '<' => opt(alt(('>'.value(Comparison::NotEqual), '='.value(Comparison::LessOrEqual))))
            .map(|longer| Token::Comparison(longer.unwrap_or(Comparison::Less))),
        '>' => opt('='.value(Comparison::GreaterOrEqual))
            .map(|longer| Token::Comparison(longer.unwrap_or(Comparison::Greater))),
        _ => fail,
    }
    .parse_next(input)
}
