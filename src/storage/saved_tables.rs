//! Tables in the metadata file: their placements, deletions and inline rows.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use roaring::RoaringBitmap;
use rusqlite::{Connection, Row, params};

use super::data_file::DataFile;
use super::metadata::{Fallible, select, unsigned};
use super::placement::{Birth, Death, Placement};
use super::segment::SegmentRows;
use super::table_data::Step;
use super::{DataFolder, Segment, SegmentId, Snapshot, TableData, checksum};
use crate::catalog::{ObjectId, Version};

/// A birth is its end, its version and its flag, in little-endian order.
const BIRTH_BYTES: usize = 4 + 8 + 1;

pub(super) fn save(connection: &Connection, table: ObjectId, step: &Step) -> Fallible<()> {
    let table = table.0.cast_signed();
    match step {
        Step::Head(head) => {
            let mut upsert = connection.prepare_cached("INSERT OR REPLACE INTO tables VALUES (?, ?)")?;
            upsert.execute(params![table, serde_json::to_string(head)?])?;
        }
        Step::Place(placement) => save_placement(connection, table, placement)?,
        Step::Unplace(segment) => {
            let mut delete =
                connection.prepare_cached("DELETE FROM placements WHERE table_id = ? AND segment_id = ?")?;
            delete.execute([table, segment.id.0.cast_signed()])?;
        }
        Step::Delete(segment, death) => save_death(connection, table, *segment, death)?,
    }
    Ok(())
}

fn save_placement(connection: &Connection, table: i64, placement: &Placement) -> Fallible<()> {
    let segment = &placement.segment;
    let (file, inline) = match &segment.rows {
        SegmentRows::File(file) => (Some(&file.name), None),
        SegmentRows::Inline(batch) => (None, Some(encode_rows(batch)?)),
    };
    let (births, void) = (encode_births(&placement.births), encode_positions(&placement.void)?);
    let summary = serde_json::to_string(&segment.summary)?;
    let (name, rows) = (file.map_or("", String::as_str), inline.as_deref().unwrap_or_default());
    connection.prepare_cached("INSERT INTO placements VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute(params![
        table,
        segment.id.0.cast_signed(),
        placement.rank.cast_signed(),
        births,
        void,
        summary,
        file,
        inline,
        checksum::of_parts(&[&births, &void, summary.as_bytes(), name.as_bytes(), rows]),
    ])?;
    placement.deaths.iter().try_for_each(|death| save_death(connection, table, segment.id, death))
}

fn save_death(connection: &Connection, table: i64, segment: SegmentId, (version, positions): &Death) -> Fallible<()> {
    let mut insert = connection.prepare_cached("INSERT INTO deletions VALUES (?, ?, ?, ?, ?)")?;
    let positions = encode_positions(positions)?;
    let sum = checksum::of_parts(&[&positions]);
    insert.execute(params![table, segment.0.cast_signed(), version.0.cast_signed(), positions, sum])?;
    Ok(())
}

/// Checks some of a row's columns against the checksum that follows them.
fn check(row: &Row, columns: Range<usize>, table: ObjectId, known: &Snapshot) -> Fallible<()> {
    let expected: i64 = row.get(columns.end)?;
    let parts = columns.map(|column| Ok(row.get_ref(column)?.as_bytes_or_null()?.unwrap_or_default()));
    if checksum::of_parts(&parts.collect::<Fallible<Vec<_>>>()?) != expected {
        return Err(format!("rows of table {} do not match their checksum", known.label(table)).into());
    }
    Ok(())
}

/// `known` has the catalog.
pub(super) fn load(
    connection: &Connection,
    folder: &DataFolder,
    known: &Snapshot,
) -> Fallible<imbl::HashMap<ObjectId, TableData>> {
    let mut tables = imbl::HashMap::<ObjectId, TableData>::new();
    select(connection, "SELECT id, json FROM tables", [], |row| {
        tables.entry(ObjectId(unsigned(row, 0)?)).or_default().head = serde_json::from_str(row.get_ref(1)?.as_str()?)?;
        Ok(())
    })?;
    // Clones share segments, and a file must have one owner to decide when it goes.
    let mut segments = HashMap::<SegmentId, Arc<Segment>>::new();
    let query = "SELECT table_id, segment_id, rank, births, void, summary, file, inline, checksum FROM placements";
    select(connection, query, [], |row| {
        let (table, id) = (unsigned(row, 0)?, SegmentId(unsigned(row, 1)?));
        check(row, 3..8, ObjectId(table), known)?;
        let segment = segments.get(&id).cloned().map_or_else(|| load_segment(id, row, folder), Ok)?;
        segments.insert(id, Arc::clone(&segment));
        segment.file().into_iter().for_each(DataFile::retain);
        let births = decode_births(row.get_ref(3)?.as_blob()?).ok_or("a segment's births are cut short")?;
        let void = RoaringBitmap::deserialize_from(row.get_ref(4)?.as_blob()?)?;
        let mut placement = Placement::new(segment, unsigned(row, 2)?, births, void);
        let query =
            "SELECT version, positions, checksum FROM deletions WHERE table_id = ? AND segment_id = ? ORDER BY version";
        select(connection, query, [table.cast_signed(), id.0.cast_signed()], |row| {
            check(row, 1..2, ObjectId(table), known)?;
            let positions = RoaringBitmap::deserialize_from(row.get_ref(1)?.as_blob()?)?;
            placement.delete((Version(unsigned(row, 0)?), positions.into()));
            Ok(())
        })?;
        tables.entry(ObjectId(table)).or_default().place(placement);
        Ok(())
    })?;
    Ok(tables)
}

fn load_segment(id: SegmentId, row: &Row, folder: &DataFolder) -> Fallible<Arc<Segment>> {
    // First, since a file that is dropped before it is retained would be deleted.
    let summary = serde_json::from_str(row.get_ref(5)?.as_str()?)?;
    let rows = match row.get(6)? {
        Some(name) => SegmentRows::File(DataFile::new(folder, name)),
        None => SegmentRows::Inline(decode_rows(row.get_ref(7)?.as_blob()?)?),
    };
    Ok(Arc::new(Segment { id, summary, rows }))
}

pub(super) fn decode_rows(bytes: &[u8]) -> Fallible<RecordBatch> {
    Ok(StreamReader::try_new(bytes, None)?.next().ok_or("an inline segment is empty")??)
}

pub(super) fn encode_rows(batch: &RecordBatch) -> Fallible<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

pub(super) fn encode_positions(positions: &RoaringBitmap) -> Fallible<Vec<u8>> {
    let mut bytes = Vec::with_capacity(positions.serialized_size());
    positions.serialize_into(&mut bytes)?;
    Ok(bytes)
}

pub(super) fn encode_births(births: &[Birth]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(births.len() * BIRTH_BYTES);
    for Birth { end, version, is_update } in births {
        bytes.extend(end.to_le_bytes());
        bytes.extend(version.0.to_le_bytes());
        bytes.push(u8::from(*is_update));
    }
    bytes
}

pub(super) fn decode_births(bytes: &[u8]) -> Option<Arc<[Birth]>> {
    let birth = |bytes: &[u8]| {
        let (end, rest) = bytes.split_first_chunk()?;
        let (version, flag) = rest.split_first_chunk()?;
        let (end, version) = (u32::from_le_bytes(*end), Version(u64::from_le_bytes(*version)));
        Some(Birth { end, version, is_update: *flag.first()? != 0 })
    };
    bytes.chunks(BIRTH_BYTES).map(birth).collect()
}
