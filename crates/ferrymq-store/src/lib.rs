//! Durable queues behind one interface, [`Store`].
//!
//! Changes are collected in a [`Batch`], which takes effect whole or not at all. Message bodies
//! and queue definitions are opaque bytes. [`LogStore`] keeps them in a folder, and
//! [`MemoryStore`] in memory.
//!
//! ```
//! use ferrymq_store::{Attributes, Batch, MemoryStore, PageLimit, QueueId, Store};
//!
//! let store = MemoryStore::new();
//! let orders = QueueId(1);
//!
//! let mut batch = Batch::default();
//! batch.define_queue(orders, "orders".into());
//! batch.append("two coffees".into(), Attributes::default(), &[orders]);
//! store.commit(batch).wait()?; // or `.await`
//!
//! let page = store.read_page(orders, None, PageLimit::default())?;
//! assert_eq!(page[0].body, "two coffees");
//! # Ok::<(), ferrymq_store::StoreError>(())
//! ```

pub mod backup;
mod batch;
mod blocks;
mod commit;
mod encoding;
mod error;
mod id_set;
mod log;
mod memory;
mod message;
mod report;
mod store;

pub use batch::{Batch, MAX_BATCH_BYTES};
pub use commit::{Commit, Completion};
pub use error::StoreError;
pub use log::LogStore;
pub use memory::MemoryStore;
pub use message::{Attempts, Attributes, MessageId, PageLimit, QueueId, StoredMessage};
pub use report::{Loss, Progress, Report};
pub use store::{Failure, Store};
