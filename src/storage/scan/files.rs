//! Reads one column of one row group of a Parquet file, from the cache if it is there.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::concat;
use arrow::error::ArrowError;
use bytes::Bytes;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection, RowSelectionPolicy};
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use tokio::task::spawn_blocking;

use super::cache::Cache;
use super::packed::pack;
use super::reader::RowGroup;
use crate::storage::{Segment, SegmentId, checksum};
use crate::types::Result;
use crate::types::limits::BATCH_ROWS;

/// When a scan wants at most one row in this many, it decodes only those and caches nothing.
const SPARSE_RATIO: usize = 256;
/// The share of the cache that is for footers, and the most of it that one column of a row group may take.
const CACHE_SHARE: usize = 16;

/// Enough for most footers, so that one read gets them.
const FOOTER_BYTES: usize = 64 << 10;

type Arrays = Box<dyn Iterator<Item = Result<ArrayRef, ArrowError>> + Send>;

/// A column of a row group.
pub(super) enum StoredColumn {
    /// Every row, in batches of [`BATCH_ROWS`] that may be packed.
    Whole(Arrays),
    /// Only the rows that were wanted.
    Picked(ArrayRef),
}

#[derive(Debug)]
pub(in crate::storage) struct TableFiles {
    footers: Cache<SegmentId, ArrowReaderMetadata>,
    /// By segment, row group and position among the file's columns.
    columns: Cache<(SegmentId, usize, usize), Vec<ArrayRef>>,
}

impl TableFiles {
    pub fn new(cache_bytes: usize) -> Result<Self> {
        let for_footers = cache_bytes / CACHE_SHARE;
        Ok(Self { footers: Cache::new(for_footers)?, columns: Cache::new(cache_bytes - for_footers)? })
    }

    pub fn forget_removed_segments(&self) {
        self.footers.forget_removed_segments();
        self.columns.forget_removed_segments();
    }

    pub(super) async fn footer(&self, segment: &Arc<Segment>) -> ParquetResult<ArrowReaderMetadata> {
        if let Some(footer) = self.footers.get(&segment.id) {
            return Ok(footer);
        }
        let footer = ArrowReaderMetadata::load_async(&mut StoredFile::of(segment), ArrowReaderOptions::new()).await?;
        self.footers.insert(segment.id, footer.clone(), footer.metadata().memory_size(), segment);
        Ok(footer)
    }

    /// `None` if the file is older than the column.
    pub(super) async fn column(
        &self,
        group: &RowGroup,
        name: &str,
        wanted: &BooleanBuffer,
    ) -> ParquetResult<Option<StoredColumn>> {
        let segment = &group.part.segment;
        let footer = self.footer(segment).await?;
        let Some((root, _)) = footer.schema().column_with_name(name) else { return Ok(None) };
        let key = (segment.id, group.index, root);
        if let Some(batches) = self.columns.get(&key) {
            return Ok(Some(StoredColumn::Whole(Box::new(batches.into_iter().map(Ok)))));
        }
        if wanted.count_set_bits() * SPARSE_RATIO <= wanted.len() {
            let rows = RowSelection::from_filters(&[BooleanArray::from(wanted.clone())]);
            let arrays: Vec<_> = self.decode(group, footer, root, Some(rows)).await?.try_collect()?;
            return Ok(Some(StoredColumn::Picked(concat(&arrays.iter().map(AsRef::as_ref).collect_vec())?)));
        }
        let is_too_large =
            decoded_bytes(&footer, group.index, root) > self.columns.capacity_bytes() / CACHE_SHARE as u64;
        let arrays = self.decode(group, footer, root, None).await?;
        if is_too_large {
            return Ok(Some(StoredColumn::Whole(arrays)));
        }
        let batches: Vec<_> = arrays.map(|array| pack(array?)).try_collect()?;
        self.columns.insert(key, batches.clone(), memory_bytes(&batches)?, segment);
        Ok(Some(StoredColumn::Whole(Box::new(batches.into_iter().map(Ok)))))
    }

    /// Pages that have none of `rows` are not read.
    async fn decode(
        &self,
        group: &RowGroup,
        footer: ArrowReaderMetadata,
        root: usize,
        rows: Option<RowSelection>,
    ) -> ParquetResult<Arrays> {
        let column = ProjectionMask::roots(footer.parquet_schema(), [root]);
        let mut builder =
            ParquetRecordBatchStreamBuilder::new_with_metadata(StoredFile::of(&group.part.segment), footer)
                .with_projection(column)
                .with_row_groups(vec![group.index])
                .with_batch_size(BATCH_ROWS);
        if let Some(rows) = rows {
            builder = builder.with_row_selection(rows).with_row_selection_policy(RowSelectionPolicy::Selectors);
        }
        let batches = builder.build()?.next_row_group().await?.into_iter().flatten();
        Ok(Box::new(batches.map_ok(|batch| Arc::clone(batch.column(0)))))
    }
}

fn decoded_bytes(footer: &ArrowReaderMetadata, group: usize, root: usize) -> u64 {
    let leaves = footer.metadata().row_group(group).columns().iter().enumerate();
    let own = leaves.filter(|(leaf, _)| footer.parquet_schema().get_column_root_idx(*leaf) == root);
    own.map(|(_, chunk)| chunk.uncompressed_size().cast_unsigned()).sum()
}

/// Counts once the pages that several batches point into.
fn memory_bytes(batches: &[ArrayRef]) -> Result<usize, ArrowError> {
    let mut counter = RecordBatchMemoryCounter::new();
    for array in batches {
        counter.count_batch(&RecordBatch::try_from_iter([("", Arc::clone(array))])?);
    }
    Ok(counter.memory_usage())
}

/// Gives only bytes that match their checksums.
struct StoredFile {
    segment: Arc<Segment>,
}

impl StoredFile {
    fn of(segment: &Arc<Segment>) -> Self {
        Self { segment: Arc::clone(segment) }
    }

    async fn read(&self, ranges: &[Range<u64>]) -> ParquetResult<Vec<Bytes>> {
        let (summary, name) = (&self.segment.summary, self.segment.file().map_or("", |file| &file.name));
        // Neighbouring pages share blocks.
        let around = ranges.iter().map(|range| checksum::blocks_around(range, summary.bytes));
        let spans = around.sorted_by_key(|blocks| blocks.start).coalesce(|a, b| match b.start <= a.end {
            true => Ok(a.start..a.end.max(b.end)),
            false => Err((a, b)),
        });
        let spans = spans.collect_vec();
        let (segment, wanted) = (Arc::clone(&self.segment), spans.clone());
        let read =
            spawn_blocking(move || segment.file().map_or(Ok(Vec::new()), |it| it.read(&segment.summary, &wanted)));
        let read = read.await.map_err(io::Error::from)??;
        let part = |range: &Range<u64>| {
            let holds = |(span, _): &(&Range<u64>, _)| span.start <= range.start && range.end <= span.end;
            let (span, bytes) = spans.iter().zip(&read).find(holds).ok_or(ParquetError::EOF(name.to_owned()))?;
            Ok(bytes.slice((range.start - span.start) as usize..(range.end - span.start) as usize))
        };
        ranges.iter().map(part).collect()
    }
}

impl AsyncFileReader for StoredFile {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        async move { Ok(self.read(&[range]).await?.pop().unwrap_or_default()) }.boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        async move { self.read(&ranges).await }.boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        let reader = ParquetMetaDataReader::new().with_offset_index_policy(PageIndexPolicy::Optional);
        let (reader, size) = (reader.with_prefetch_hint(Some(FOOTER_BYTES)), self.segment.summary.bytes);
        async move { Ok(Arc::new(reader.load_and_finish(self, size).await?)) }.boxed()
    }
}
