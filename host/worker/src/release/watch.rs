//! Notices that a file has changed and come to rest.
//!
//! It polls. That follows symlink flips, and works on network and container mounts that send no events.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

pub(crate) const INTERVAL: Duration = Duration::from_millis(200);

/// What any write, rename or link flip changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp([i64; 7]);

impl Stamp {
    /// `None` if there is no such file. This blocks.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        let [device, inode, size] = [file.dev(), file.ino(), file.len()].map(u64::cast_signed);
        Some(Self([device, inode, size, file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()]))
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Watch {
    taken: Option<Stamp>,
    latest: Option<Stamp>,
}

impl Watch {
    /// A watch on a file that was dealt with when it had this stamp.
    pub(super) fn since(taken: Option<Stamp>) -> Self {
        Self { taken, latest: taken }
    }

    /// Whether to read the file now: it is new, and looks as it did at the last poll.
    pub(crate) fn is_due(&mut self, stamp: Option<Stamp>) -> bool {
        let due = stamp.is_some() && stamp != self.taken && stamp == self.latest;
        self.latest = stamp;
        if due {
            self.taken = stamp;
        }
        due
    }
}
