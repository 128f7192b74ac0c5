//! Decides when a file that has appeared in a mounted folder is complete.
//!
//! An object appears in a bucket whole. A local file grows, and a pipe that loaded half of it would never look at
//! its path again. So a file is taken when its writer is seen to close it or to move it into place. Where no such
//! event comes, it is taken once it has stopped changing for a while.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use super::watcher::{Activity, Watcher};
use crate::stage::{Location, StagedFile};
use crate::storage::Stamp;
use crate::types::limits::{FILE_ABANDONED_AFTER, FILE_QUIET_PERIOD, FILE_RENAME_GRACE};

/// The files that one pipe has seen and not yet taken, with how long each has been as it is.
#[derive(Debug, Default)]
pub struct Arrivals {
    unchanged_since: HashMap<String, (Stamp, Instant)>,
}

#[derive(Debug, Default)]
pub struct Sorted {
    pub complete: Vec<StagedFile>,
    /// How soon another file may be complete. One that a writer holds open and has left alone does not count.
    pub look_again_in: Option<Duration>,
}

impl Arrivals {
    /// The stored paths of the files that were not complete.
    pub fn waiting(&self) -> impl Iterator<Item = &String> {
        self.unchanged_since.keys()
    }

    /// Takes every new file of the location, which lies in the mounted folder `root`.
    pub fn sort(&mut self, files: Vec<StagedFile>, location: &Location, root: &Path, watcher: &Watcher) -> Sorted {
        let (mut sorted, earlier) = (Sorted::default(), std::mem::take(&mut self.unchanged_since));
        for StagedFile { stored_path, stamp } in files {
            let since = earlier.get(&stored_path).filter(|(old, _)| *old == stamp);
            let since = since.map_or_else(Instant::now, |(_, since)| *since);
            let still_for = since.elapsed();
            let wait = match watcher.activity(&root.join(location.key_of(&stored_path))) {
                Some((Activity::MovedIn, _)) => Duration::ZERO,
                Some((Activity::Closed, ago)) if stamp.size > 0 => FILE_RENAME_GRACE.saturating_sub(ago),
                // The shell creates the file of `slow-command > file` long before anything is written to it.
                None if stamp.size == 0 => FILE_ABANDONED_AFTER.saturating_sub(still_for),
                Some((Activity::Written, _)) => FILE_ABANDONED_AFTER,
                _ => FILE_QUIET_PERIOD.saturating_sub(still_for),
            };
            if wait.is_zero() {
                sorted.complete.push(StagedFile { stored_path, stamp });
                continue;
            }
            if still_for < FILE_QUIET_PERIOD || wait <= FILE_RENAME_GRACE {
                let soon = wait.min(FILE_QUIET_PERIOD);
                sorted.look_again_in = Some(sorted.look_again_in.map_or(soon, |other| other.min(soon)));
            }
            self.unchanged_since.insert(stored_path, (stamp, since));
        }
        sorted
    }
}
