//! Watches the free space under the data folder.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::Settings;
use crate::clock::Now;

/// How long a reading is trusted. No disk takes more than a few tens of megabytes in this time.
const READING_LIFETIME: Duration = Duration::from_millis(10);

type Gauge = dyn Fn(&Path) -> io::Result<u64> + Send + Sync;

/// Tells how many bytes are free under a folder. By default it asks the operating system.
#[derive(Clone)]
pub struct DiskGauge(Arc<Gauge>);

impl DiskGauge {
    /// A gauge for a quota, or for a test.
    pub fn new(free_bytes: impl Fn(&Path) -> io::Result<u64> + Send + Sync + 'static) -> Self {
        Self(Arc::new(free_bytes))
    }
}

impl Default for DiskGauge {
    fn default() -> Self {
        Self::new(|folder| fs4::available_space(folder))
    }
}

impl fmt::Debug for DiskGauge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DiskGauge")
    }
}

/// The last reading and its time. Only producers cause readings, so an idle broker takes none.
#[derive(Debug, Default)]
pub(crate) struct Disk(Mutex<Option<(Instant, u64)>>);

impl Disk {
    /// The bytes that may be written before only `min_free_disk` is left.
    pub fn room(&self, settings: &Settings, now: Now) -> u64 {
        let Some(folder) = &settings.data_dir else { return u64::MAX };
        let mut last = self.0.lock();
        if let Some((_, room)) = last.filter(|(taken, _)| now.instant < *taken + READING_LIFETIME) {
            return room;
        }
        // If the gauge fails, the store's own errors still keep anything from being confirmed.
        let free = (settings.disk_gauge.0)(folder).unwrap_or(u64::MAX);
        let room = free.saturating_sub(settings.min_free_disk.0);
        *last = Some((now.instant, room));
        room
    }
}
