//! Snapshots and segments as plain data, for a worker. None of it is stored, so its shape may change freely.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD as BASE64;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::data_file::DataFile;
use super::metadata::Fallible;
use super::placement::Placement;
use super::saved_tables::{decode_births, decode_rows, encode_births, encode_positions, encode_rows};
use super::segment::{SegmentRows, SegmentSummary};
use super::table_data::TableHead;
use super::{Change, DataFolder, Frontier, Segment, SegmentId, SegmentKind, Snapshot, Store, TableData, checksum};
use crate::catalog::{ColumnId, Object, ObjectId, Version};
use crate::types::{Bounds, Error, Result};

pub type Segments = HashMap<SegmentId, Arc<Segment>>;

/// The whole catalog, and the rows of some tables.
#[derive(Serialize, Deserialize)]
pub struct ShippedSnapshot {
    version: Version,
    time: i128,
    objects: Vec<Arc<Object>>,
    tables: Vec<ShippedTable>,
}

#[derive(Serialize, Deserialize)]
struct ShippedTable {
    id: ObjectId,
    head: TableHead,
    bounds: BTreeMap<ColumnId, Bounds>,
    frontier: Option<Frontier>,
    placements: Vec<ShippedPlacement>,
}

/// Its texts are base 64.
#[derive(Serialize, Deserialize)]
struct ShippedPlacement {
    segment: ShippedSegment,
    rank: u64,
    births: String,
    void: String,
    deaths: Vec<(Version, String)>,
}

#[derive(Serialize, Deserialize)]
pub struct ShippedSegment {
    id: SegmentId,
    summary: SegmentSummary,
    rows: ShippedRows,
}

#[derive(Serialize, Deserialize)]
enum ShippedRows {
    Inline(String),
    File(String),
}

impl Snapshot {
    pub fn shipped(&self, tables: &BTreeSet<ObjectId>) -> Result<ShippedSnapshot> {
        let table = |id: &ObjectId| {
            let data = self.table(*id);
            let placements = data.placements.values().map(|placement| ShippedPlacement::of(placement));
            Ok(ShippedTable {
                id: *id,
                head: data.head,
                bounds: data.bounds.iter().map(|(column, bounds)| (*column, *bounds)).collect(),
                frontier: self.frontier(*id)?,
                placements: placements.collect::<Fallible<_>>().map_err(Error::internal)?,
            })
        };
        let (objects, tables) = (self.catalog.objects().cloned().collect(), tables.iter().map(table));
        Ok(ShippedSnapshot { version: self.version, time: self.time, objects, tables: tables.collect::<Result<_>>()? })
    }

    pub fn segments_of(&self, tables: &BTreeSet<ObjectId>) -> Segments {
        let segments = tables.iter().flat_map(|table| self.table(*table).segments());
        segments.map(|segment| (segment.id, Arc::clone(segment))).collect()
    }
}

impl ShippedSnapshot {
    pub fn tables(&self) -> BTreeSet<ObjectId> {
        self.tables.iter().map(|table| table.id).collect()
    }

    /// `store` must be attached to the server's folder.
    pub fn unpack(self, store: &Store) -> Result<Snapshot> {
        let mut snapshot = Snapshot { version: self.version, time: self.time, ..Snapshot::default() };
        self.objects.into_iter().for_each(|object| snapshot.catalog.put(object));
        for ShippedTable { id, head, bounds, frontier, placements } in self.tables {
            let mut data = TableData::default();
            for placement in placements {
                data.place(placement.unpack(&store.folder).map_err(Error::internal)?);
            }
            (data.head, data.bounds) = (head, bounds.into_iter().collect());
            snapshot.tables.insert(id, data);
            if let Some(Change::Record(record)) = frontier.map(|frontier| frontier.saved_for(id)).transpose()? {
                record.apply(snapshot.records.entry(id).or_default());
            }
        }
        Ok(snapshot)
    }
}

impl ShippedPlacement {
    fn of(placement: &Placement) -> Fallible<Self> {
        let text = |positions: &RoaringBitmap| encode_positions(positions).map(|bytes| BASE64.encode(bytes));
        let deaths = placement.deaths.iter().map(|(version, positions)| Ok((*version, text(positions)?)));
        Ok(Self {
            segment: ShippedSegment::of(&placement.segment)?,
            rank: placement.rank,
            births: BASE64.encode(encode_births(&placement.births)),
            void: text(&placement.void)?,
            deaths: deaths.collect::<Fallible<_>>()?,
        })
    }

    fn unpack(self, folder: &DataFolder) -> Fallible<Placement> {
        let positions =
            |text: &str| -> Fallible<_> { Ok(RoaringBitmap::deserialize_from(BASE64.decode(text)?.as_slice())?) };
        let segment = self.segment.unpack(folder)?;
        // The file is the server's, and must outlive this copy of its description.
        segment.file().into_iter().for_each(DataFile::retain);
        let births = decode_births(&BASE64.decode(self.births)?).ok_or("a segment's births are cut short")?;
        let mut placement = Placement::new(segment.into(), self.rank, births, positions(&self.void)?);
        for (version, died) in self.deaths {
            placement.delete((version, positions(&died)?.into()));
        }
        Ok(placement)
    }
}

impl ShippedSegment {
    fn of(segment: &Segment) -> Fallible<Self> {
        let rows = match &segment.rows {
            SegmentRows::Inline(batch) => ShippedRows::Inline(BASE64.encode(encode_rows(batch)?)),
            SegmentRows::File(file) => ShippedRows::File(file.name.clone()),
        };
        Ok(Self { id: segment.id, summary: segment.summary.clone(), rows })
    }

    fn unpack(self, folder: &DataFolder) -> Fallible<Segment> {
        let rows = match self.rows {
            ShippedRows::Inline(text) => SegmentRows::Inline(decode_rows(&BASE64.decode(text)?)?),
            ShippedRows::File(name) => SegmentRows::File(DataFile::new(folder, name)),
        };
        Ok(Segment { id: self.id, summary: self.summary, rows })
    }

    /// For new rows that a worker wrote. From now on it is for the server to delete their file.
    pub fn hand_over(segment: &Segment) -> Result<Self> {
        Self::of(segment).map_err(Error::internal).inspect(|_| segment.file().into_iter().for_each(DataFile::retain))
    }

    /// The same rows under the server's own ids. It fails unless the server can read their file, and it blocks.
    pub fn adopt(self, store: &Store) -> Result<Arc<Segment>> {
        let mut segment = self.unpack(&store.folder).map_err(Error::internal)?;
        segment.summary.kind = SegmentKind::Insert { first_row_id: store.counters.ids(segment.row_count()) };
        segment.id = SegmentId(store.counters.ids(1));
        if let Some(file) = segment.file() {
            let size = segment.summary.bytes;
            let end = checksum::blocks_around(&(size.saturating_sub(1)..size), size);
            let read = file.read(&segment.summary, std::slice::from_ref(&end));
            read.map_err(|cause| Error::io(format_args!("read tables/{}, which a worker wrote", file.name), cause))?;
        }
        Ok(segment.into())
    }
}
