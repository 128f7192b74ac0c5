//! Writes rows as segments: inline while they are few, and otherwise to Parquet files.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::compute::{cast, concat_batches, max, min};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Field, Int64Type, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;

use super::checksum::Summing;
use super::data_file::DataFile;
use super::early_sync::EarlySync;
use super::segment::{ColumnSummary, ROW_ID_COLUMN, SegmentRows, SegmentSummary, stored_name};
use super::{Segment, SegmentId, SegmentKind, Store};
use crate::catalog::{ColumnId, Table};
use crate::types::limits::{MAX_INLINE_BYTES, ROW_GROUP_BYTES, ROW_GROUP_ROWS, SEGMENT_ROWS};
use crate::types::{Bounds, Error, Result, ValueType};

/// Blocks on the disk. Dropping it, or the segments that it made, before they are committed deletes the files.
pub struct SegmentWriter {
    store: Arc<Store>,
    table: Arc<Table>,
    /// Whether each batch ends with a column of the ids that its rows already have.
    is_update: bool,
    inline_rows: usize,
    open: Option<OpenSegment>,
    finished: Vec<Arc<Segment>>,
}

struct OpenSegment {
    /// Counts are 64 bits wide unless the segment's first batch needed more.
    schema: SchemaRef,
    rows: usize,
    columns: BTreeMap<ColumnId, ColumnSummary>,
    sink: Sink,
}

enum Sink {
    Memory { batches: Vec<RecordBatch>, bytes: usize },
    File { writer: Box<ArrowWriter<Summing<File>>>, file: DataFile, sync: EarlySync },
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::io("write a table file", cause)
}

impl SegmentWriter {
    /// A writer of new rows. Up to `inline_rows` of them are kept inline.
    pub fn for_inserts(store: Arc<Store>, table: Arc<Table>, inline_rows: u64) -> Self {
        Self { store, table, is_update: false, inline_rows: inline_rows as usize, open: None, finished: Vec::new() }
    }

    /// A writer of new versions of rows, whose ids follow the table's columns.
    pub fn for_updates(store: Arc<Store>, table: Arc<Table>, inline_rows: u64) -> Self {
        Self { is_update: true, ..Self::for_inserts(store, table, inline_rows) }
    }

    /// Takes one array per column of the table, already checked against it. Counts may have either width.
    pub fn write(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        if arrays.first().is_none_or(|array| array.is_empty()) {
            return Ok(());
        }
        let summaries: Vec<_> = arrays.iter().take(self.table.stored_columns().count()).map(summarize).collect();
        let needed = self.schema_for(&summaries);
        let outgrows = |open: &mut OpenSegment| {
            let mut widths =
                open.schema.fields().iter().zip(needed.fields()).map(|(a, b)| (a.data_type(), b.data_type()));
            open.rows >= SEGMENT_ROWS || widths.any(|(held, wanted)| held != wanted && *held == DataType::Int64)
        };
        if let Some(full) = self.open.take_if(outgrows) {
            self.close(full)?;
        }
        let open = self.open.get_or_insert_with(|| OpenSegment {
            schema: needed,
            rows: 0,
            columns: BTreeMap::new(),
            sink: Sink::Memory { batches: Vec::new(), bytes: 0 },
        });
        for (column, summary) in self.table.stored_columns().zip(summaries) {
            let all = open.columns.entry(column.id).or_default();
            all.nulls += summary.nulls;
            all.bounds = all.bounds.into_iter().chain(summary.bounds).reduce(Bounds::union);
        }
        open.append(arrays, self.inline_rows, &self.store)
    }

    /// Ends the row group or the segment now if it has no room for this many rows, so that they will not be parted.
    pub fn keep_together(&mut self, rows: usize) -> Result<()> {
        if let Some(full) = self.open.take_if(|open| open.rows + rows > SEGMENT_ROWS) {
            return self.close(full);
        }
        match &mut self.open {
            Some(OpenSegment { sink: Sink::File { writer, sync, .. }, .. })
                if writer.in_progress_rows() + rows > ROW_GROUP_ROWS =>
            {
                encode(writer, sync, &self.store, ArrowWriter::flush)
            }
            _ => Ok(()),
        }
    }

    /// Ends the last segment. Every file is stored for good when this returns.
    pub fn finish(mut self) -> Result<Vec<Arc<Segment>>> {
        if let Some(open) = self.open.take() {
            self.close(open)?;
        }
        if self.store.folder.remote.is_none() && self.finished.iter().any(|segment| segment.file().is_some()) {
            self.store.folder.sync(&self.store.folder.tables()).map_err(failed)?;
        }
        Ok(self.finished)
    }

    fn schema_for(&self, summaries: &[ColumnSummary]) -> SchemaRef {
        let columns = self.table.stored_columns().zip(summaries).map(|(column, summary)| {
            let value_type = ValueType::bounded(column.sql, summary.bounds.unwrap_or(Bounds::exactly(0)));
            Field::new(stored_name(column.id), value_type.arrow(), true)
        });
        let row_id = self.is_update.then(|| Field::new(ROW_ID_COLUMN, DataType::Int64, true));
        Arc::new(Schema::new(columns.chain(row_id).collect::<Vec<_>>()))
    }

    fn close(&mut self, open: OpenSegment) -> Result<()> {
        let (rows, row_groups, bytes, checksums) = match open.sink {
            Sink::Memory { batches, bytes } => (
                SegmentRows::Inline(concat_batches(&open.schema, &batches)?),
                vec![open.rows as u32],
                bytes,
                Vec::new(),
            ),
            Sink::File { mut writer, file, mut sync } => {
                let footer = writer.finish().map_err(failed)?;
                sync.wait().and_then(|()| file.make_durable(&self.store.folder)).map_err(failed)?;
                let row_groups = footer.row_groups().iter().map(|group| group.num_rows() as u32).collect();
                (SegmentRows::File(file), row_groups, writer.bytes_written(), writer.inner().checksums())
            }
        };
        let counters = &self.store.counters;
        let kind = match self.is_update {
            true => SegmentKind::Rewritten,
            false => SegmentKind::Insert { first_row_id: counters.ids(open.rows as u64) },
        };
        let summary = SegmentSummary { kind, row_groups, bytes: bytes as u64, checksums, columns: open.columns };
        self.finished.push(Arc::new(Segment { id: SegmentId(counters.ids(1)), summary, rows }));
        Ok(())
    }
}

impl OpenSegment {
    fn append(&mut self, arrays: &[ArrayRef], inline_rows: usize, store: &Store) -> Result<()> {
        let stored = arrays.iter().zip(self.schema.fields()).map(|(array, field)| cast(array, field.data_type()));
        let batch = RecordBatch::try_new(Arc::clone(&self.schema), stored.collect::<Result<_, _>>()?)?;
        self.rows += batch.num_rows();
        if let Sink::Memory { batches, bytes } = &mut self.sink {
            if self.rows <= inline_rows {
                let own = RecordBatch::try_new(batch.schema(), batch.columns().iter().map(detach).collect())?;
                *bytes += own.columns().iter().map(|array| array.get_buffer_memory_size()).sum::<usize>();
                if *bytes <= MAX_INLINE_BYTES {
                    batches.push(own);
                    return Ok(());
                }
            }
            self.sink = spill(&batch, batches, store)?;
        }
        let Sink::File { writer, sync, .. } = &mut self.sink else { return Ok(()) };
        encode(writer, sync, store, |writer| {
            writer.write(&batch)?;
            if writer.in_progress_size() > ROW_GROUP_BYTES { writer.flush() } else { Ok(()) }
        })
    }
}

/// Takes a step with the writer, and starts to sync any row group that it ends.
fn encode(
    writer: &mut ArrowWriter<Summing<File>>,
    sync: &mut EarlySync,
    store: &Store,
    step: impl FnOnce(&mut ArrowWriter<Summing<File>>) -> parquet::errors::Result<()>,
) -> Result<()> {
    let written = writer.bytes_written();
    step(writer).map_err(failed)?;
    if writer.bytes_written() > written && store.folder.is_durable() && store.folder.remote.is_none() {
        sync.start(&writer.inner().output).map_err(failed)?;
    }
    Ok(())
}

/// Starts a file with the rows that were held in memory. `next` is the batch that follows them.
fn spill(next: &RecordBatch, batches: &[RecordBatch], store: &Store) -> Result<Sink> {
    let file = DataFile::new(&store.folder, format!("{}.parquet", uuid::Uuid::new_v4().simple()));
    let properties = super::encodings::properties(next);
    let output = File::create_new(&file.path).map_err(failed)?;
    let mut writer = ArrowWriter::try_new(Summing::new(output), next.schema(), Some(properties)).map_err(failed)?;
    batches.iter().try_for_each(|batch| writer.write(batch)).map_err(failed)?;
    Ok(Sink::File { writer: writer.into(), file, sync: EarlySync::default() })
}

/// A copy that keeps none of the larger buffers that the array was cut from.
fn detach(array: &ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        DataType::Struct(fields) => {
            let parts = array.as_struct().columns().iter().map(detach).collect();
            Arc::new(StructArray::new(fields.clone(), parts, array.nulls().cloned()))
        }
        _ => arrow::array::make_array(datafusion::common::scalar::copy_array_data(&array.to_data())),
    }
}

fn summarize(array: &ArrayRef) -> ColumnSummary {
    fn extremes<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &ArrayRef) -> Option<Bounds> {
        Some(Bounds::new(min(array.as_primitive::<T>())?.into(), max(array.as_primitive::<T>())?.into()))
    }
    let bounds = match array.data_type() {
        DataType::Int64 => extremes::<Int64Type>(array),
        DataType::Decimal128(..) => extremes::<Decimal128Type>(array),
        DataType::Date32 => extremes::<Date32Type>(array),
        _ => None,
    };
    ColumnSummary { nulls: array.null_count() as u32, bounds }
}
