//! LIKE patterns, matched in time linear in the text.
//!
//! The `%` signs cut a pattern into parts. The first and last are tied to the ends of the text. Each one between is
//! taken at its earliest place, which leaves the most text for the rest, so nothing is ever tried twice.

use std::collections::BTreeMap;

use crate::error::Cause;

/// The longest part between two `%` that holds a `_`: its search keeps one bit for each character.
pub(crate) const MAX_MASK_LENGTH: usize = u128::BITS as usize;

/// Characters to match in turn, with `None` for `_`.
type Part = Vec<Option<char>>;

pub(crate) struct Pattern {
    prefix: Part,
    middle: Box<[Search]>,
    /// `None` if the pattern has no `%`.
    suffix: Option<Part>,
}

impl Pattern {
    pub(crate) fn compile(pattern: &str, escape: Option<char>) -> Result<Self, Cause> {
        let mut prefix = Part::new();
        let mut middle = Vec::new();
        let mut suffix = None;
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            let wanted = match character {
                _ if Some(character) == escape => {
                    Some(characters.next().ok_or(Cause::DanglingEscape)?)
                }
                '%' => {
                    if let Some(part) = suffix.replace(Part::new()).filter(|part| !part.is_empty())
                    {
                        middle.push(Search::compile(&part)?);
                    }
                    continue;
                }
                '_' => None,
                _ => Some(character),
            };
            suffix.as_mut().unwrap_or(&mut prefix).push(wanted);
        }
        Ok(Self { prefix, middle: middle.into(), suffix })
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        let mut rest = text.chars();
        if !self.prefix.iter().all(|&wanted| fits(wanted, rest.next())) {
            return false;
        }
        let Some(suffix) = &self.suffix else {
            return rest.as_str().is_empty();
        };
        suffix.iter().rev().all(|&wanted| fits(wanted, rest.next_back()))
            && self
                .middle
                .iter()
                .try_fold(rest.as_str(), |rest, search| search.skip_past(rest))
                .is_some()
    }
}

fn fits(wanted: Option<char>, found: Option<char>) -> bool {
    found.is_some() && (wanted.is_none() || wanted == found)
}

/// A part between two `%`.
enum Search {
    Literal(Box<str>),
    Mask(Box<Mask>),
}

impl Search {
    fn compile(part: &[Option<char>]) -> Result<Self, Cause> {
        match part.iter().copied().collect::<Option<String>>() {
            Some(literal) => Ok(Self::Literal(literal.into())),
            None => Ok(Self::Mask(Box::new(Mask::compile(part)?))),
        }
    }

    /// What follows the earliest match.
    fn skip_past<'t>(&self, text: &'t str) -> Option<&'t str> {
        match self {
            Self::Literal(literal) => text.split_once(&**literal).map(|(_, rest)| rest),
            Self::Mask(mask) => mask.skip_past(text),
        }
    }
}

/// A shift-and search. Bit `n` stands for position `n` of the part.
struct Mask {
    /// The positions of each character, sorted by character.
    positions: Box<[(char, u128)]>,
    wildcards: u128,
    last: u128,
}

impl Mask {
    fn compile(part: &[Option<char>]) -> Result<Self, Cause> {
        if part.len() > MAX_MASK_LENGTH {
            return Err(Cause::MaskTooLong);
        }
        let mut positions = BTreeMap::new();
        let mut wildcards = 0;
        for (position, wanted) in part.iter().enumerate() {
            match wanted {
                Some(character) => *positions.entry(*character).or_default() |= 1 << position,
                None => wildcards |= 1 << position,
            }
        }
        Ok(Self {
            positions: positions.into_iter().collect(),
            wildcards,
            last: 1 << (part.len() - 1),
        })
    }

    fn skip_past<'t>(&self, text: &'t str) -> Option<&'t str> {
        let mut rest = text.chars();
        let mut reached = 0;
        while reached & self.last == 0 {
            let index =
                self.positions.binary_search_by_key(&rest.next()?, |&(character, _)| character);
            let fitting = index.map_or(0, |index| self.positions[index].1) | self.wildcards;
            reached = (reached << 1 | 1) & fitting;
        }
        Some(rest.as_str())
    }
}
