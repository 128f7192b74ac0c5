//! Versioned tables over immutable Parquet files, with all metadata in one SQLite file.
//!
//! A [`Snapshot`] is the whole store at one version: the catalog and each table's segments. It never changes,
//! and planning reads nothing else. The only way to a new one is [`Store::commit`], which applies a list of
//! [`Change`]s together or not at all. Rows, stream offsets and load history are all changes, and that is the
//! whole of the exactly-once promise.

mod backup;
mod change;
mod change_log;
mod checksum;
mod claims;
mod commit;
mod compaction;
mod counters;
mod data_file;
mod dropped;
mod early_sync;
mod encodings;
mod folder;
mod frontier;
mod load_history;
mod metadata;
mod pipe_files;
mod placement;
mod record_log;
mod records;
mod remote;
mod retention;
mod saved_tables;
mod scan;
mod segment;
mod segment_writer;
mod shipping;
mod snapshot;
mod stamp;
mod store;
mod table_data;
mod verify;

pub use backup::restore;
pub use change::{Change, Draft, TableWrite, conflict, is_conflict};
pub use change_log::Interval;
pub use claims::{Claim, Claims};
pub use compaction::{Effort, Move};
pub use counters::Counters;
pub use dropped::Dropped;
pub use folder::{DataFolder, STAGE_FOLDERS, SharedFolder, sync_folder};
pub use frontier::Frontier;
pub use load_history::{Content, FileLoad, FirstError, HistoryChange, LoadHistory, LoadStatus, PipeReceipt};
pub use pipe_files::{PipeFile, PipeFiles};
pub use record_log::RecordLog;
pub use records::{Record, RecordChange};
pub use remote::{Objects, RemoteConfig, RemoteStorage, StoredObject};
pub use retention::{Past, not_retained};
pub use scan::{
    EveryPartition, JoinKeys, KeySet, ScanColumn, ScanMessage, ScanPart, SegmentScanExec, Selection, TableScan,
};
pub use segment::{Segment, SegmentId, SegmentKind};
pub use segment_writer::SegmentWriter;
pub use shipping::{Segments, ShippedSegment, ShippedSnapshot};
pub use snapshot::Snapshot;
pub use stamp::Stamp;
pub use store::Store;
pub use table_data::TableData;
