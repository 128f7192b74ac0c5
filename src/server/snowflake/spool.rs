//! A whole result, encoded in chunks. A small one stays in memory, and a large one goes to a file without a name.

use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use parking_lot::Mutex;
use tempfile::SpooledTempFile;

use super::{arrow_chunk, json_chunk};
use crate::engine::RowStream;
use crate::engine::load::blocking;
use crate::types::limits::{FIRST_CHUNK_BYTES, MAX_SPOOL_BYTES, RESULT_CHUNK_BYTES, SPOOL_MEMORY_BYTES};
use crate::types::{Code, ColumnReader, Error, Result, ResultColumn, Rows, Settings};

/// About what a number or a time takes to send.
const CELL_BYTES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Arrow,
    Json,
    /// The SQL API's, which spells out booleans.
    ApiJson,
    /// The console's, in which each value is the text that a person reads.
    Shown,
}

#[derive(Clone, Copy)]
pub struct Chunk {
    pub rows: usize,
    pub length: usize,
    offset: u64,
}

pub struct Spool {
    pub format: Format,
    pub columns: Vec<ResultColumn>,
    /// Each has at least one row.
    pub chunks: Vec<Chunk>,
    pub length: u64,
    pub is_on_disk: bool,
    bytes: Arc<Mutex<SpooledTempFile>>,
}

impl Spool {
    pub async fn fill(mut rows: RowStream, format: Format, settings: &Arc<Settings>, folder: &Path) -> Result<Self> {
        let bytes = Arc::new(Mutex::new(tempfile::spooled_tempfile_in(SPOOL_MEMORY_BYTES, folder)));
        let mut spool = Self { format, columns: rows.columns, chunks: Vec::new(), length: 0, is_on_disk: false, bytes };
        let (mut pending, mut pending_bytes) = (Vec::new(), 0);
        loop {
            let batch = rows.batches.try_next().await?;
            let is_last = batch.is_none();
            if let Some(batch) = batch.filter(|batch| batch.num_rows() > 0) {
                pending_bytes += weight(&batch, &spool.columns)?;
                pending.push(batch);
            }
            let limit = if spool.chunks.is_empty() { FIRST_CHUNK_BYTES } else { RESULT_CHUNK_BYTES };
            if !pending.is_empty() && (is_last || pending_bytes >= limit) {
                let chunk = Rows { columns: spool.columns.clone(), batches: std::mem::take(&mut pending) };
                let settings = Arc::clone(settings);
                spool = blocking(move |_| spool.append(&chunk, &settings)).await?;
                pending_bytes = 0;
            }
            if is_last {
                return Ok(spool);
            }
        }
    }

    fn append(mut self, rows: &Rows, settings: &Settings) -> Result<Self> {
        let encoded = match self.format {
            Format::Arrow => arrow_chunk::encode(rows, settings)?,
            Format::Json => json_chunk::encode(rows, ["0", "1"], settings)?,
            Format::ApiJson => json_chunk::encode(rows, ["false", "true"], settings)?,
            Format::Shown => json_chunk::encode_shown(rows, settings)?,
        };
        self.chunks.push(Chunk { rows: rows.row_count(), length: encoded.len(), offset: self.length });
        self.length += encoded.len() as u64;
        if self.length > MAX_SPOOL_BYTES {
            let text = format!("The result is larger than {} GB.", MAX_SPOOL_BYTES >> 30);
            return Err(Error::new(Code::OUT_OF_MEMORY, text).with_hint("Unload it with COPY INTO a stage."));
        }
        self.bytes.lock().write_all(&encoded).map_err(|cause| Error::io("keep a result", cause))?;
        self.is_on_disk = self.bytes.lock().is_rolled();
        Ok(self)
    }

    pub fn row_count(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.rows).sum()
    }

    /// Empty if there is no such chunk.
    pub async fn read(&self, index: usize) -> Result<Vec<u8>> {
        let Some(chunk) = self.chunks.get(index).copied() else { return Ok(Vec::new()) };
        let bytes = Arc::clone(&self.bytes);
        let reading = blocking(move |_| {
            let (mut file, mut encoded) = (bytes.lock(), vec![0; chunk.length]);
            let read = file.seek(SeekFrom::Start(chunk.offset)).and_then(|_| file.read_exact(&mut encoded));
            read.map(|()| encoded).map_err(|cause| Error::io("read a kept result", cause))
        });
        reading.await
    }
}

/// About how many bytes a batch takes to send. Its size in memory is no guide, as rows may share their text.
fn weight(batch: &RecordBatch, columns: &[ResultColumn]) -> Result<usize> {
    let mut bytes = batch.num_rows() * columns.len() * CELL_BYTES;
    for (array, column) in batch.columns().iter().zip(columns) {
        let (reader, sql) = (ColumnReader::new(array, column.sql())?, column.sql());
        let rows = (0..batch.num_rows()).filter(|row| !reader.is_null(*row));
        if sql.is_text() || sql.is_binary() {
            bytes += rows.map(|row| reader.bytes(row).len()).sum::<usize>();
        } else if sql.is_semi_structured() {
            bytes += rows.map(|row| reader.variant(row).value.len()).sum::<usize>();
        }
    }
    Ok(bytes)
}
