//! What every [`Store`] must do. Each check runs on each implementation.

use std::task::{Context, Waker};
use std::thread;

use bytes::Bytes;
use ferrymq_store::{
    Attempts, Attributes, LogStore, MAX_BATCH_BYTES, MemoryStore, MessageId, PageLimit, QueueId,
    Store, StoreError, StoredMessage,
};

use crate::shorthand::{A, B, append, batch, bodies, commit, define_both, messages};

/// Opens a store on the same data each time that it is called.
type Open<'a> = &'a dyn Fn() -> Box<dyn Store>;

macro_rules! on_every_store {
    ($($check:ident,)*) => {$(
        mod $check {
            use super::*;

            #[test]
            fn memory() {
                let data = MemoryStore::new();
                $check(&|| Box::new(data.reopen()));
            }

            #[test]
            fn log() {
                let folder = tempfile::tempdir().unwrap();
                $check(&|| Box::new(LogStore::open(&folder).unwrap()));
            }
        }
    )*};
}

on_every_store! {
    a_new_store_is_empty,
    messages_keep_their_body_attributes_and_attempts,
    queues_share_a_message_but_not_its_fate,
    redefining_a_queue_keeps_its_messages,
    a_deleted_queue_comes_back_empty,
    unknown_queues_and_messages_are_ignored,
    records_are_replaced_deleted_and_sorted,
    pages_respect_their_limits,
    a_survey_gives_each_queue_its_attributes_in_order,
    a_read_keeps_the_order_given_and_stops_at_a_gap_or_its_limit,
    ids_are_not_reused_after_a_restart,
    an_empty_commit_is_a_barrier,
    closing_keeps_what_was_submitted,
    a_closed_store_refuses_work_and_has_not_failed,
    an_oversized_batch_is_refused_whole,
    concurrent_commits_get_the_ids_they_were_told,
    a_commit_can_be_awaited,
}

/// Checks the store as it is, after replaying its log, and after loading its checkpoint.
fn across_restarts(open: Open, mut store: Box<dyn Store>, check: impl Fn(&dyn Store)) {
    for _ in 0..2 {
        check(&*store);
        drop(store);
        store = open();
    }
    check(&*store);
}

fn a_new_store_is_empty(open: Open) {
    across_restarts(open, open(), |store| {
        assert_eq!(store.queues().unwrap(), []);
        assert_eq!(store.records().unwrap(), []);
        assert_eq!(messages(store, A), []);
    });
}

fn messages_keep_their_body_attributes_and_attempts(open: Open) {
    let store = open();
    define_both(&*store);
    let (soon, late) = (Some(0), Some(u64::MAX));
    let expected: Vec<_> = (1..)
        .zip([(0, None, None), (1, soon, None), (200, None, late), (700_000, late, soon)])
        .map(|(id, (len, expires_at, deliver_at))| StoredMessage {
            id: MessageId(id),
            body: vec![id as u8; len].into(),
            attributes: Attributes { priority: len as u8, expires_at, deliver_at },
            attempts: Attempts { delivered: u32::MAX, failed: id as u32 },
        })
        .collect();
    commit(&*store, |batch| {
        for message in &expected {
            batch.append(message.body.clone(), message.attributes, &[A]);
            batch.set_attempts(A, message.id, message.attempts);
        }
    });
    across_restarts(open, store, |store| assert_eq!(messages(store, A), expected));
}

fn queues_share_a_message_but_not_its_fate(open: Open) {
    let store = open();
    define_both(&*store);
    let first = append(&*store, "first", &[A, B]);
    let second = append(&*store, "second", &[A, B, A]);
    commit(&*store, |batch| {
        batch.remove(A, first);
        batch.set_attempts(A, second, Attempts { delivered: 2, failed: 1 });
    });
    across_restarts(open, store, |store| {
        let deliveries = |queue| -> Vec<_> {
            let messages = messages(store, queue).into_iter();
            messages.map(|message| (message.id, message.attempts.delivered)).collect()
        };
        assert_eq!(deliveries(A), [(second, 2)]);
        assert_eq!(deliveries(B), [(first, 0), (second, 0)]);
    });
}

fn redefining_a_queue_keeps_its_messages(open: Open) {
    let store = open();
    define_both(&*store);
    append(&*store, "kept", &[A]);
    commit(&*store, |batch| batch.define_queue(A, "new".into()));
    across_restarts(open, store, |store| {
        assert_eq!(store.queues().unwrap(), [(A, "new".into()), (B, "b".into())]);
        assert_eq!(bodies(store, A), ["kept"]);
    });
}

fn a_deleted_queue_comes_back_empty(open: Open) {
    let store = open();
    define_both(&*store);
    append(&*store, "old", &[A, B]);
    commit(&*store, |batch| {
        batch.delete_queue(A);
        batch.define_queue(A, "again".into());
        batch.append("new".into(), Attributes::default(), &[A]);
    });
    across_restarts(open, store, |store| {
        assert_eq!(bodies(store, A), ["new"]);
        assert_eq!(bodies(store, B), ["old"]);
    });
}

fn unknown_queues_and_messages_are_ignored(open: Open) {
    let store = open();
    let lost = append(&*store, "to no queue", &[A]);
    let next = MessageId(lost.0 + 1);
    define_both(&*store);
    commit(&*store, |batch| {
        batch.delete_queue(QueueId(7));
        batch.remove(QueueId(7), lost);
        batch.remove(A, next);
        batch.set_attempts(A, next, Attempts { delivered: 1, failed: 1 });
        batch.delete_record("absent".into());
    });
    assert_eq!(append(&*store, "kept", &[A]), next);
    across_restarts(open, store, |store| {
        assert_eq!(bodies(store, A), ["kept"]);
        assert_eq!(messages(store, A)[0].attempts, Attempts::default());
    });
}

fn records_are_replaced_deleted_and_sorted(open: Open) {
    let store = open();
    commit(&*store, |batch| {
        for (key, value) in [("z", "1"), ("gone", "2"), ("", ""), ("z", "3")] {
            batch.put_record(key.into(), value.into());
        }
        batch.delete_record("gone".into());
    });
    across_restarts(open, store, |store| {
        assert_eq!(store.records().unwrap(), [("".into(), "".into()), ("z".into(), "3".into())]);
    });
}

fn pages_respect_their_limits(open: Open) {
    let store = open();
    define_both(&*store);
    commit(&*store, |batch| {
        for _ in 0..1500 {
            batch.append(vec![7; 1000].into(), Attributes::default(), &[A]);
        }
    });
    across_restarts(open, store, |store| {
        let ids = |after: Option<u64>, messages, bytes| -> Vec<_> {
            let page = store.read_page(A, after.map(MessageId), PageLimit { messages, bytes });
            page.unwrap().iter().map(|message| message.id.0).collect()
        };
        assert_eq!(ids(None, 3, usize::MAX), [1, 2, 3]);
        assert_eq!(ids(Some(63), usize::MAX, 2500), [64, 65]);
        assert_eq!(ids(Some(1), 0, 0), [2]);
        assert_eq!(ids(None, usize::MAX, usize::MAX), Vec::from_iter(1..=1500));
        assert!(ids(Some(1500), 1, 1).is_empty());
        assert!(ids(Some(u64::MAX), 1, 1).is_empty());
    });
}

fn a_survey_gives_each_queue_its_attributes_in_order(open: Open) {
    let store = open();
    define_both(&*store);
    let attributes = |id: u64| Attributes {
        priority: (id / 7 % 10) as u8,
        expires_at: id.is_multiple_of(3).then_some(id * 321),
        deliver_at: id.is_multiple_of(5).then_some(id),
    };
    commit(&*store, |batch| {
        for id in 1..=3000_u64 {
            let queues = if id.is_multiple_of(101) { &[A, B][..] } else { &[A] };
            batch.append("body".into(), attributes(id), queues);
        }
        batch.remove(A, MessageId(1));
    });
    across_restarts(open, store, |store| {
        let ids = |queue| {
            let mut ids = Vec::new();
            let mut visit = |id: MessageId, found: Attributes| {
                let mut exact = attributes(id.0);
                if exact.deliver_at.is_none() {
                    exact.expires_at = exact.expires_at.into_iter().chain(found.expires_at).min();
                }
                assert_eq!(found, exact);
                ids.push(id.0);
            };
            store.survey(queue, &mut visit).unwrap();
            ids
        };
        assert_eq!(ids(A), Vec::from_iter(2..=3000));
        assert_eq!(ids(B), Vec::from_iter((101..3000).step_by(101)));
        assert!(ids(QueueId(7)).is_empty());
    });
}

fn a_read_keeps_the_order_given_and_stops_at_a_gap_or_its_limit(open: Open) {
    let store = open();
    define_both(&*store);
    commit(&*store, |batch| {
        for id in 1..=1500_u64 {
            batch.append(vec![id as u8; 1000].into(), Attributes::default(), &[A]);
        }
        batch.remove(A, MessageId(9));
        batch.set_attempts(A, MessageId(3), Attempts { delivered: 1, failed: 0 });
    });
    across_restarts(open, store, |store| {
        let read = |queue, ids: &[u64], max_bytes| -> Vec<_> {
            let ids: Vec<_> = ids.iter().copied().map(MessageId).collect();
            let messages = store.read(queue, &ids, max_bytes).unwrap();
            for message in &messages {
                assert_eq!(message.body, [message.id.0 as u8; 1000][..]);
                assert_eq!(message.attempts.delivered, u32::from(message.id.0 == 3));
            }
            messages.iter().map(|message| message.id.0).collect()
        };
        for ids in [&[1400, 3, 3, 700, 2][..], &Vec::from_iter(10..=1500), &[]] {
            assert_eq!(read(A, ids, usize::MAX), ids);
        }
        assert_eq!(read(A, &[7, 8, 9, 10], usize::MAX), [7, 8]);
        assert_eq!(read(A, &[1500, 1501, 1], usize::MAX), [1500]);
        assert_eq!(read(A, &[5, 4, 6], 2500), [5, 4]);
        assert_eq!(read(A, &[5, 6], 0), [5]);
        assert!(read(B, &[1], usize::MAX).is_empty());
        assert!(read(QueueId(7), &[1], usize::MAX).is_empty());
    });
}

fn ids_are_not_reused_after_a_restart(open: Open) {
    let mut last = MessageId(0);
    for _ in 0..3 {
        let store = open();
        define_both(&*store);
        let id = append(&*store, "brief", &[A]);
        commit(&*store, |batch| batch.remove(A, id));
        assert!(id > last);
        last = id;
    }
}

fn an_empty_commit_is_a_barrier(open: Open) {
    let store = open();
    define_both(&*store);
    store.submit(batch(|batch| batch.append("submitted".into(), Attributes::default(), &[A])));
    drop(store.commit(batch(|batch| batch.append("dropped".into(), Attributes::default(), &[A]))));
    commit(&*store, |_| {});
    assert_eq!(bodies(&*store, A), ["submitted", "dropped"]);
}

fn closing_keeps_what_was_submitted(open: Open) {
    let store = open();
    store.submit(batch(|batch| batch.define_queue(A, "a".into())));
    store.close().unwrap();
    assert_eq!(open().queues().unwrap(), [(A, "a".into())]);
}

fn a_closed_store_refuses_work_and_has_not_failed(open: Open) {
    let store = open();
    let mut failed = store.failed();
    store.close().unwrap();
    store.close().unwrap();
    assert!(matches!(store.commit(batch(|_| {})).wait(), Err(StoreError::Closed)));
    assert!(matches!(store.queues(), Err(StoreError::Closed)));
    assert!(matches!(store.read_page(A, None, PageLimit::default()), Err(StoreError::Closed)));
    drop(store);
    assert!(failed.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
}

fn an_oversized_batch_is_refused_whole(open: Open) {
    let store = open();
    define_both(&*store);
    let body = Bytes::from(vec![0; MAX_BATCH_BYTES / 1024]);
    let oversized = batch(|batch| {
        (0..1024).for_each(|_| batch.append(body.clone(), Attributes::default(), &[A]));
    });
    store.submit(oversized.clone());
    assert!(matches!(store.commit(oversized).wait(), Err(StoreError::BatchTooLarge { .. })));
    append(&*store, "small", &[A]);
    assert_eq!(bodies(&*store, A), ["small"]);
}

fn concurrent_commits_get_the_ids_they_were_told(open: Open) {
    let store = open();
    define_both(&*store);
    let produce = |producer| -> Vec<_> {
        let bodies = (0..25).map(|number| Bytes::from(format!("{producer}/{number}")));
        bodies.map(|body| (append(&*store, body.clone(), &[A]), body)).collect()
    };
    let mut told = thread::scope(|scope| {
        let producers = [1, 2, 3, 4].map(|producer| scope.spawn(move || produce(producer)));
        producers.map(|producer| producer.join().unwrap()).concat()
    });
    told.sort();
    across_restarts(open, store, |store| {
        let found = messages(store, A).into_iter().map(|message| (message.id, message.body));
        assert_eq!(found.collect::<Vec<_>>(), told);
    });
}

fn a_commit_can_be_awaited(open: Open) {
    let store = open();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(store.commit(batch(|batch| batch.define_queue(A, "a".into())))).unwrap();
    assert_eq!(store.queues().unwrap().len(), 1);
}
