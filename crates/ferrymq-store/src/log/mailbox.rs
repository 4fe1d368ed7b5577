//! Handing batches to the writer and chores to the janitor, and stopping both.

use std::mem;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use tokio::sync::watch;

use super::janitor::Chore;
use crate::store::report_refusal;
use crate::{Batch, Commit, Completion, Failure, MessageId, StoreError};

pub struct Job {
    pub batch: Batch,
    pub first_message: MessageId,
    /// `None` if nobody waits for the sync.
    pub completion: Option<Completion>,
}

pub struct Mailbox {
    mail: Mutex<Mail>,
    wake_writer: Condvar,
    wake_janitor: Condvar,
    failure: watch::Sender<Option<StoreError>>,
}

struct Mail {
    jobs: Vec<Job>,
    next_message: MessageId,
    /// Only the newest snapshot is worth a checkpoint.
    chore: Option<Chore>,
    /// Why no more batches are accepted: the store is closed, or has failed.
    refusal: Option<StoreError>,
}

impl Mail {
    fn check(&self, batch: &Batch) -> Result<(), StoreError> {
        self.refusal.clone().map_or_else(|| batch.check_size(), Err)
    }

    fn push(&mut self, batch: Batch, completion: Option<Completion>) {
        let first_message = self.next_message;
        self.next_message.0 += batch.appends() as u64;
        self.jobs.push(Job { batch, first_message, completion });
    }
}

impl Mailbox {
    pub fn new(next_message: MessageId) -> Self {
        Self {
            mail: Mutex::new(Mail { jobs: Vec::new(), next_message, chore: None, refusal: None }),
            wake_writer: Condvar::new(),
            wake_janitor: Condvar::new(),
            failure: watch::Sender::new(None),
        }
    }

    pub fn commit(&self, batch: Batch) -> Commit {
        let mut mail = self.mail.lock();
        if let Err(error) = mail.check(&batch) {
            return Commit::ready(mail.next_message, Err(error));
        }
        let (commit, completion) = Commit::pending(mail.next_message);
        mail.push(batch, Some(completion));
        drop(mail);
        self.wake_writer.notify_one();
        commit
    }

    pub fn submit(&self, batch: Batch) {
        let mut mail = self.mail.lock();
        if let Err(error) = mail.check(&batch) {
            return report_refusal(&error);
        }
        mail.push(batch, None);
        drop(mail);
        self.wake_writer.notify_one();
    }

    /// Waits for jobs or the deadline, and swaps the jobs into the empty `jobs`.
    /// Returns false once there will be no more.
    pub fn take_jobs(&self, jobs: &mut Vec<Job>, deadline: Option<Instant>) -> bool {
        let mut mail = self.mail.lock();
        let is_idle = |mail: &mut Mail| mail.jobs.is_empty() && mail.refusal.is_none();
        match deadline {
            Some(deadline) => _ = self.wake_writer.wait_while_until(&mut mail, is_idle, deadline),
            None => self.wake_writer.wait_while(&mut mail, is_idle),
        }
        mem::swap(jobs, &mut mail.jobs);
        !jobs.is_empty() || mail.refusal.is_none()
    }

    pub fn offer_chore(&self, chore: Chore) {
        let outdated = self.mail.lock().chore.replace(chore);
        self.wake_janitor.notify_one();
        drop(outdated);
    }

    /// Waits for a chore. Returns `None` once the store stops.
    pub fn take_chore(&self) -> Option<Chore> {
        let mut mail = self.mail.lock();
        let is_idle = |mail: &mut Mail| mail.chore.is_none() && mail.refusal.is_none();
        self.wake_janitor.wait_while(&mut mail, is_idle);
        mail.chore.take().filter(|_| self.failure().is_none())
    }

    /// Whether the janitor has a newer chore to turn to, or should stop.
    pub fn calls_janitor(&self) -> bool {
        let mail = self.mail.lock();
        mail.chore.is_some() || mail.refusal.is_some()
    }

    /// Refuses new batches. The writer still finishes those that are waiting.
    pub fn close(&self, refusal: StoreError) {
        self.mail.lock().refusal.get_or_insert(refusal);
        self.wake_all();
    }

    /// Fails every waiting and later commit. Only the first cause is kept.
    pub fn fail(&self, error: StoreError) {
        let mut mail = self.mail.lock();
        if self.failure().is_some() {
            return;
        }
        mail.refusal = Some(error.clone());
        let mut jobs = mem::take(&mut mail.jobs);
        self.failure.send_replace(Some(error.clone()));
        drop(mail);
        tracing::error!(%error, "the store has failed and accepts no more writes");
        complete(&mut jobs, &Err(error));
        self.wake_all();
    }

    pub fn failure(&self) -> Option<StoreError> {
        self.failure.borrow().clone()
    }

    pub fn failed(&self) -> Failure {
        let mut failure = self.failure.subscribe();
        Box::pin(async move {
            // This also ends when a healthy store is dropped.
            _ = failure.wait_for(Option::is_some).await;
            let error = failure.borrow().clone();
            match error {
                Some(error) => error,
                None => std::future::pending().await,
            }
        })
    }

    fn wake_all(&self) {
        self.wake_writer.notify_one();
        self.wake_janitor.notify_one();
    }
}

pub fn complete(jobs: &mut [Job], result: &Result<(), StoreError>) {
    for completion in jobs.iter_mut().filter_map(|job| job.completion.take()) {
        completion.complete(result.clone());
    }
}
