//! A result that is kept for RESULT_SCAN. A small one stays in memory, and a large one goes to a file without a name,
//! which the system frees when its last reader has gone or the process ends.

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteViewArray, RecordBatch, StructArray};
use arrow::datatypes::{ByteViewType, DataType, Field, Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::catalog::{MemTable, TableProvider};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::streaming::PartitionStream;
use itertools::Itertools;

use super::load::blocking;
use crate::storage::Store;
use crate::types::limits::{MAX_KEPT_RESULT_BYTES, MAX_QUEUED_CHUNKS, MAX_RESULT_FILE_BYTES};
use crate::types::{Error, Result, ResultColumn, Rows};

#[derive(Debug, Clone)]
pub(super) enum KeptResult {
    Memory(Rows),
    File(ResultFile),
}

/// An Arrow IPC stream.
#[derive(Debug, Clone)]
pub(super) struct ResultFile {
    columns: Vec<ResultColumn>,
    schema: SchemaRef,
    file: Arc<File>,
    length: u64,
}

impl KeptResult {
    pub fn columns(&self) -> &[ResultColumn] {
        match self {
            Self::Memory(Rows { columns, .. }) | Self::File(ResultFile { columns, .. }) => columns,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Memory(rows) => rows.batches.iter().map(RecordBatch::get_array_memory_size).sum(),
            Self::File(_) => 0,
        }
    }

    /// `None` if it is in memory.
    pub fn file_bytes(&self) -> Option<u64> {
        match self {
            Self::Memory(_) => None,
            Self::File(file) => Some(file.length),
        }
    }

    /// The rows in their order, as one partition.
    pub fn into_table(self) -> Result<Arc<dyn TableProvider>> {
        Ok(match self {
            Self::Memory(rows) => {
                let schema = numbered_schema(&rows.columns);
                let batches = rows.batches_under(&schema)?;
                Arc::new(MemTable::try_new(schema, vec![batches])?)
            }
            Self::File(file) => Arc::new(StreamingTable::try_new(Arc::clone(&file.schema), vec![Arc::new(file)])?),
        })
    }
}

/// Collects a result as it passes to its reader.
pub(super) struct Keeper {
    /// The batches that are not in the file.
    held: Rows,
    /// Of all batches so far.
    bytes: usize,
    writer: Option<Writer>,
}

type Writer = StreamWriter<BufWriter<File>>;

fn not_kept(cause: impl std::fmt::Display) -> Error {
    Error::io("keep a result", cause)
}

impl Keeper {
    pub fn new(columns: Vec<ResultColumn>) -> Self {
        Self { held: Rows { columns, batches: Vec::new() }, bytes: 0, writer: None }
    }

    /// `None` once the result is too large or the disk fails, neither of which is the query's failure.
    pub async fn push(mut self, batch: RecordBatch, store: &Arc<Store>) -> Option<Self> {
        self.bytes = self.bytes.saturating_add(batch.get_array_memory_size());
        self.held.batches.push(batch);
        if self.bytes <= MAX_KEPT_RESULT_BYTES {
            return Some(self);
        }
        let store = Arc::clone(store);
        blocking(move |_| self.spill(&store)).await.inspect_err(|error| tracing::warn!("{error}")).ok()
    }

    fn spill(mut self, store: &Store) -> Result<Self> {
        let schema = numbered_schema(&self.held.columns);
        let create = || {
            let file = store.folder.scratch_folder().and_then(tempfile::tempfile_in).map_err(not_kept)?;
            Writer::try_new_buffered(file, &schema).map_err(not_kept)
        };
        let mut writer = self.writer.take().map_or_else(create, Ok)?;
        for batch in self.held.batches.drain(..) {
            let columns = batch.columns().iter().map(without_unused_text).collect();
            writer.write(&RecordBatch::try_new(Arc::clone(&schema), columns)?).map_err(not_kept)?;
        }
        writer.flush().map_err(not_kept)?;
        if writer.get_ref().get_ref().metadata().map_err(not_kept)?.len() > MAX_RESULT_FILE_BYTES {
            return Err(not_kept(format_args!("it is larger than {} GiB", MAX_RESULT_FILE_BYTES >> 30)));
        }
        Ok(Self { writer: Some(writer), ..self })
    }

    pub fn finish(self) -> Option<KeptResult> {
        let Some(writer) = self.writer else { return Some(KeptResult::Memory(self.held)) };
        let file = writer.into_inner().ok()?.into_inner().ok()?;
        let (schema, length) = (numbered_schema(&self.held.columns), file.metadata().ok()?.len());
        Some(KeptResult::File(ResultFile { columns: self.held.columns, schema, file: file.into(), length }))
    }
}

/// A result's own names may repeat.
fn numbered_schema(columns: &[ResultColumn]) -> SchemaRef {
    let field = |(index, own): (usize, &ResultColumn)| Field::new(format!("r{index}"), own.value_type.arrow(), true);
    Arc::new(Schema::new(columns.iter().enumerate().map(field).collect_vec()))
}

/// After a sort or a filter a batch points into the text of many others, all of which would be written with it.
fn without_unused_text(array: &ArrayRef) -> ArrayRef {
    fn compacted<T: ByteViewType + ?Sized>(views: &GenericByteViewArray<T>) -> Option<ArrayRef> {
        let held: usize = views.data_buffers().iter().map(|buffer| buffer.len()).sum();
        (held > 2 * views.total_buffer_bytes_used()).then(|| Arc::new(views.gc()) as ArrayRef)
    }
    let smaller = match array.data_type() {
        DataType::Utf8View => compacted(array.as_string_view()),
        DataType::BinaryView => compacted(array.as_binary_view()),
        DataType::Struct(fields) => {
            let parts = array.as_struct().columns().iter().map(without_unused_text).collect();
            StructArray::try_new(fields.clone(), parts, array.nulls().cloned()).ok().map(|it| Arc::new(it) as ArrayRef)
        }
        _ => None,
    };
    smaller.unwrap_or_else(|| Arc::clone(array))
}

impl PartitionStream for ResultFile {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStream::builder(Arc::clone(&self.schema), MAX_QUEUED_CHUNKS);
        let (cursor, sender) = (Cursor { file: Arc::clone(&self.file), offset: 0 }, stream.tx());
        stream.spawn_blocking(move || {
            let failed = |cause| Error::io("read a kept result", cause);
            for batch in StreamReader::try_new_buffered(cursor, None).map_err(failed)? {
                if sender.blocking_send(Ok(batch.map_err(failed)?)).is_err() {
                    break;
                }
            }
            Ok(())
        });
        stream.build()
    }
}

/// A place of its own in a file that several queries may read at once.
struct Cursor {
    file: Arc<File>,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|length| self.offset += *length as u64)
    }
}
