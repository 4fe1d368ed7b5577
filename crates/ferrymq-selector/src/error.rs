//! Why a selector was refused, and where.

use crate::like::MAX_MASK_LENGTH;
use crate::{MAX_DEPTH, MAX_LENGTH};

/// A text that is not a selector. It displays as one short line with the cause and its position.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid selector at {}: {cause}", self.position())]
pub struct SelectorError {
    cause: Cause,
    line: usize,
    column: usize,
}

impl SelectorError {
    /// The line of the fault, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The column of the fault in its line, in characters, from 1.
    pub fn column(&self) -> usize {
        self.column
    }

    fn position(&self) -> String {
        match self.line {
            1 => format!("column {}", self.column),
            line => format!("line {line}, column {}", self.column),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("longer than the limit of {MAX_LENGTH} bytes")]
    TooLong,
    #[error("nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("unexpected character {0:?}")]
    Character(char),
    #[error("{found} is written {correct} in a selector")]
    ForeignOperator { found: &'static str, correct: &'static str },
    #[error("this {0} is never closed")]
    Unclosed(&'static str),
    #[error("a quoted name cannot be empty")]
    EmptyName,
    #[error("malformed number")]
    MalformedNumber,
    #[error("this number does not fit a {0}")]
    OutOfRange(&'static str),
    #[error("expected {expected}, found {found}")]
    Expected { expected: &'static str, found: Box<str> },
    #[error("NULL is not a value; test for it with IS NULL or IS NOT NULL")]
    NullOperand,
    #[error("strings and booleans can only be compared with = and <>")]
    Unordered,
    #[error("comparisons cannot be chained; join them with AND")]
    ChainedComparison,
    #[error("ESCAPE takes exactly one character")]
    EscapeLength,
    #[error("the pattern ends with its escape character")]
    DanglingEscape,
    #[error(
        "a part of the pattern that holds _ between two % is over the limit of {MAX_MASK_LENGTH} characters"
    )]
    MaskTooLong,
}

impl Cause {
    pub(crate) fn at(self, offset: usize) -> Fault {
        Fault(Box::new((self, offset)))
    }
}

/// A cause at a byte offset. Boxed, to keep the frames of the recursive parser small.
#[derive(Debug)]
pub(crate) struct Fault(Box<(Cause, usize)>);

impl Fault {
    pub(crate) fn locate(self, text: &str) -> SelectorError {
        let (cause, offset) = *self.0;
        let before = &text[..offset];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        SelectorError {
            cause,
            line: before.matches('\n').count() + 1,
            column: before[line_start..].chars().count() + 1,
        }
    }
}
