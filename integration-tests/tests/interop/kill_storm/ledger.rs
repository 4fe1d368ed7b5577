//! What the clients of one lane were told, and whether the broker has kept to it.

use std::{collections::HashSet, ops::Range};

use anyhow::{Result, bail, ensure};

use super::draw;

/// A message, and the transaction that moved it. A second move thus differs from a redelivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Moved {
    pub number: u64,
    pub transaction: usize,
}

/// A destination that is consumed during the storm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Queue,
    Subscription,
}

/// What the mover knows of a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It was rolled back, or cut off before its commit.
    Uncommitted,
    InDoubt,
    Committed,
}

#[derive(Default)]
pub struct Ledger {
    next_number: u64,
    confirmed: Vec<u64>,
    /// The numbers that each transaction took from the input.
    transactions: Vec<(Vec<u64>, Fate)>,
    /// For each output, what arrived, without redeliveries.
    arrivals: [Vec<Moved>; 2],
    seen: [HashSet<Moved>; 2],
    /// The last message whose consumption from the subscription was committed.
    consumed: Option<u64>,
}

impl Ledger {
    /// The numbers of the next sends, of which there are at least one and at most `most`.
    pub fn next_numbers(&mut self, most: u64) -> Range<u64> {
        let first = self.next_number;
        self.next_number += 1 + draw(first, most);
        first..self.next_number
    }

    /// How far the sender is ahead of the mover.
    pub fn lead(&self) -> u64 {
        self.next_number - self.transactions.last().map_or(0, |(numbers, _)| numbers[0])
    }

    pub fn confirm(&mut self, number: u64) {
        self.confirmed.push(number);
    }

    pub fn begin(&mut self, numbers: Vec<u64>) -> usize {
        self.transactions.push((numbers, Fate::Uncommitted));
        self.transactions.len() - 1
    }

    pub fn decide(&mut self, transaction: usize, fate: Fate) {
        self.transactions[transaction].1 = fate;
    }

    pub fn consume_up_to(&mut self, number: u64) {
        self.consumed = Some(number);
    }

    pub fn note_arrival(&mut self, output: Output, moved: Moved) -> Result<()> {
        ensure!(
            output == Output::Queue || Some(moved.number) > self.consumed,
            "{moved:?} came again after its consumption was committed"
        );
        if self.seen[output as usize].insert(moved) {
            self.arrivals[output as usize].push(moved);
        }
        Ok(())
    }

    /// Takes what the archive and the input held at the end, and returns a summary if all is well.
    pub fn audit(&self, archive: &[Moved], unmoved: &[u64]) -> Result<String> {
        let moved = archive.iter().map(|moved| moved.number);
        let kept: Vec<u64> = moved.chain(unmoved.iter().copied()).collect();
        if let Some(pair) = kept.windows(2).find(|pair| pair[0] >= pair[1]) {
            bail!("message {} is there twice or out of order, after {}", pair[1], pair[0]);
        }
        if let Some(lost) = self.confirmed.iter().find(|n| kept.binary_search(n).is_err()) {
            let takers = self.transactions.iter().filter(|(numbers, _)| numbers.contains(lost));
            bail!(
                "message {lost} was confirmed, and is lost; the archive ends at {:?}, the input \
                 goes from {:?} to {:?}, and it was taken by {:?}",
                archive.last(),
                unmoved.first(),
                unmoved.last(),
                Vec::from_iter(takers)
            );
        }
        let [doubtful, happened] = self.audit_transactions(archive)?;
        for output in [Output::Queue, Output::Subscription] {
            let arrivals = &self.arrivals[output as usize];
            let same = archive.iter().zip(arrivals).take_while(|(a, b)| a == b).count();
            let (due, found) = (archive.get(same), arrivals.get(same));
            ensure!(due == found, "the archive has {due:?} where the {output:?} has {found:?}");
        }
        ensure!(!archive.is_empty(), "nothing was moved");
        Ok(format!(
            "{} sends confirmed and {} not, of which {} were kept; {} transactions, of which \
             {doubtful} were in doubt and {happened} of those happened",
            self.confirmed.len(),
            self.next_number - self.confirmed.len() as u64,
            kept.len() - self.confirmed.len(),
            self.transactions.len(),
        ))
    }

    /// Returns how many transactions were in doubt, and how many of those happened.
    fn audit_transactions(&self, archive: &[Moved]) -> Result<[usize; 2]> {
        let mut effects = vec![Vec::new(); self.transactions.len()];
        for moved in archive {
            effects[moved.transaction].push(moved.number);
        }
        let (mut doubtful, mut happened) = (0, 0);
        for (id, ((numbers, fate), effect)) in self.transactions.iter().zip(effects).enumerate() {
            let (is_whole, is_absent) = (effect == *numbers, effect.is_empty());
            match fate {
                Fate::Committed if is_whole => {}
                Fate::Uncommitted if is_absent => {}
                Fate::InDoubt if is_whole || is_absent => {
                    doubtful += 1;
                    happened += usize::from(is_whole);
                }
                _ => bail!("transaction {id} ({fate:?}) took {numbers:?}, and sent {effect:?}"),
            }
        }
        Ok([doubtful, happened])
    }
}
