//! An open data folder.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use parking_lot::Mutex;
use tokio::sync::watch;
use uuid::Uuid;

use super::commit::{CommitMetrics, Committer};
use super::folder::{LOST_METADATA, METADATA_FILE, STAGE_FOLDERS, TABLES_FOLDER};
use super::metadata::Metadata;
use super::scan::TableFiles;
use super::{Change, Counters, DataFolder, Draft, RemoteConfig, SharedFolder, Snapshot};
use crate::catalog::{ObjectId, Version};
use crate::types::time::NANOS_PER_MILLI;
use crate::types::{Clock, Error, Result};

#[derive(Debug)]
pub struct Store {
    // Dropped first, so that SQLite is closed while the folder is still locked.
    committer: Committer,
    /// While it is locked, the published snapshot is exactly what it holds.
    pub(super) metadata: Arc<Mutex<Metadata>>,
    /// No commit gets an earlier time than this, in milliseconds since 1970.
    earliest_commit: AtomicI64,
    pub folder: DataFolder,
    pub counters: Arc<Counters>,
    pub clock: Arc<Clock>,
    pub(super) files: Arc<TableFiles>,
}

impl Store {
    /// Opens or creates the folder at `path`, or a temporary one. `cache_bytes` is for what scans decode.
    pub fn open(path: Option<&Path>, remote: Option<RemoteConfig>, cache_bytes: usize) -> Result<Self> {
        let folder = DataFolder::open(path, remote)?;
        let metadata = Metadata::open(&folder)?;
        let (snapshot, counters) = metadata.load(&folder)?;
        remove_orphans(&folder, &snapshot).map_err(|cause| Error::io("use the data folder", cause))?;
        if let Some(remote) = &folder.remote {
            remote
                .reconcile(&folder, &snapshot)
                .map_err(|cause| Error::io(format!("use the storage {}", remote.url), cause))?;
        }
        let (counters, clock) = (Arc::new(counters), Arc::new(Clock::default()));
        clock.run_ahead_by(snapshot.clock_offset_millis);
        let metadata = Arc::new(Mutex::new(metadata));
        let committer = Committer::start(Arc::clone(&metadata), snapshot, Arc::clone(&counters), Arc::clone(&clock))?;
        Ok(Self {
            committer,
            metadata,
            earliest_commit: AtomicI64::new(0),
            folder,
            counters,
            clock,
            files: Arc::new(TableFiles::new(cache_bytes)?),
        })
    }

    /// For a command that has no use for a new folder.
    pub fn open_existing(path: &Path) -> Result<Self> {
        if !path.join(METADATA_FILE).exists() {
            return Err(Error::io(format_args!("open {}", path.display()), "it is not a data folder"));
        }
        Self::open(Some(path), None, 0)
    }

    /// A worker's store: a temporary one, whose table files are those of a server.
    pub fn attach(
        shared: &SharedFolder,
        remote: impl FnOnce(&Path) -> Result<Option<RemoteConfig>>,
        cache_bytes: usize,
    ) -> Result<Self> {
        let mut store = Self::open(None, None, cache_bytes)?;
        let remote = remote(store.folder.path())?;
        store.folder.attach(shared, remote).map(|()| store)
    }

    pub fn commit_metrics(&self) -> &CommitMetrics {
        &self.committer.metrics
    }

    /// The newest durable version.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        Arc::clone(&self.committer.published.borrow())
    }

    /// Wakes its holder after each commit.
    pub fn subscribe(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.committer.published.clone()
    }

    /// Frees what is cached of segments that nothing can read any more.
    pub fn trim_cache(&self) {
        self.files.forget_removed_segments();
    }

    pub fn new_object_id(&self) -> ObjectId {
        self.counters.object_id()
    }

    /// Lets `build` check and change the newest version, and returns once the result is durable and visible.
    /// No other commit runs while `build` does, so it must be quick and must not block.
    pub async fn commit<T>(&self, build: impl FnOnce(&mut Draft) -> Result<T>) -> Result<T> {
        let (built, durable) =
            self.committer.submit(self.commit_time(), |draft| self.save_clock(draft).and_then(|()| build(draft)))?;
        durable.await.map(|()| built)
    }

    /// Commits without waiting, for a change whose loss does no harm. Later commits come after it.
    pub fn commit_unseen(&self, build: impl FnOnce(&mut Draft) -> Result<()>) -> Result<()> {
        self.committer.submit(self.commit_time(), |draft| self.save_clock(draft).and_then(|()| build(draft))).map(drop)
    }

    /// A move of the clock is stored with the next commit, so no durable change is ahead of the stored clock.
    fn save_clock(&self, draft: &mut Draft) -> Result<()> {
        match self.clock.offset_millis() - draft.snapshot().clock_offset_millis {
            millis @ 1.. => draft.apply(Change::AdvanceClock { millis }),
            _ => Ok(()),
        }
    }

    fn commit_time(&self) -> i128 {
        self.clock.now().max(i128::from(self.earliest_commit.load(Ordering::Acquire)) * NANOS_PER_MILLI)
    }

    /// Keeps later commits out of a millisecond that a client has been told, as it may travel back to it.
    pub fn close_millisecond(&self, time: i128) {
        self.earliest_commit.fetch_max((time / NANOS_PER_MILLI) as i64 + 1, Ordering::AcqRel);
    }

    /// The commit that holds a statement's work. It reads the disk.
    pub fn commit_of(&self, statement: Uuid) -> Result<Option<Version>> {
        self.metadata.lock().commit_of(statement)
    }

    pub async fn commit_changes(&self, changes: impl IntoIterator<Item = Change>) -> Result<()> {
        self.commit(|draft| changes.into_iter().try_for_each(|change| draft.apply(change))).await
    }
}

/// Deletes the files that a crash left behind before their commit, or after their table was dropped.
fn remove_orphans(folder: &DataFolder, snapshot: &Snapshot) -> std::io::Result<()> {
    let has_files = |name: &&str| folder.path().join(name).read_dir().is_ok_and(|mut entries| entries.next().is_some());
    if snapshot.version.0 == 0 && STAGE_FOLDERS.iter().chain(&[TABLES_FOLDER]).any(has_files) {
        return Err(std::io::Error::other(LOST_METADATA));
    }
    let segments = snapshot.tables.values().flat_map(|table| table.segments());
    let named: HashSet<&Path> = segments.filter_map(|segment| segment.file()).map(|file| file.path.as_path()).collect();
    for entry in std::fs::read_dir(folder.tables())? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "parquet") && !named.contains(path.as_path()) {
            std::fs::remove_file(path)?;
        }
    }
    Ok(())
}
