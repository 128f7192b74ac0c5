//! Rows of segments as a DataFusion table. A scan is plain data: segments, bitmaps and column ids.
//!
//! It does the least that it can, in this order: segments and row groups are skipped by their bounds, conditions are
//! tested on their own columns, and the other columns are read for the rows that are left. Decoded columns are cached.

mod cache;
mod condition;
mod exec;
mod files;
mod groups;
mod keys;
mod message;
mod packed;
mod pruning;
mod reader;

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use itertools::Itertools;
use roaring::RoaringBitmap;

use self::condition::{Condition, Test};
pub use self::exec::SegmentScanExec;
pub(super) use self::files::TableFiles;
use self::groups::GroupScan;
pub use self::keys::{JoinKeys, KeySet};
pub use self::message::ScanMessage;
pub(super) use self::reader::{RowGroup, SegmentReader};
use super::{Segment, Store};
use crate::catalog::{ColumnId, ObjectId};

/// Which positions of a segment to read.
#[derive(Debug, Clone)]
pub enum Selection {
    Except(Arc<RoaringBitmap>),
    Only(Arc<RoaringBitmap>),
}

impl Selection {
    pub(super) fn count_in(&self, positions: Range<u32>) -> u64 {
        match self {
            Self::Only(listed) => listed.range_cardinality(positions),
            Self::Except(listed) => positions.len() as u64 - listed.range_cardinality(positions),
        }
    }
}

#[derive(Debug, Clone)]
pub struct ScanPart {
    pub segment: Arc<Segment>,
    pub selection: Selection,
}

impl ScanPart {
    pub fn row_count(&self) -> u64 {
        self.selection.count_in(0..self.segment.row_count() as u32)
    }

    pub fn positions(&self) -> RoaringBitmap {
        match &self.selection {
            Selection::Only(listed) => RoaringBitmap::clone(listed),
            Selection::Except(listed) => {
                let mut all = RoaringBitmap::new();
                all.insert_range(0..self.segment.row_count() as u32);
                all - listed.as_ref()
            }
        }
    }
}

#[derive(Debug, Clone)]
pub enum ScanColumn {
    /// `initial` stands in for it in segments that are older than the column.
    Data {
        id: ColumnId,
        initial: ScalarValue,
    },
    /// With the position, where a row is now: what a deletion names.
    Segment,
    Position,
    /// The identity of a row, which it keeps through updates.
    RowId,
}

/// In a session's configuration, it gives a scan all of the session's partitions, however few rows it has.
#[derive(Debug)]
pub struct EveryPartition;

#[derive(Debug)]
pub struct TableScan {
    pub table: ObjectId,
    parts: Vec<ScanPart>,
    reader: SegmentReader,
}

impl TableScan {
    /// Counts are converted to the width of their field, which must hold them.
    pub fn new(
        store: &Store,
        (table, label): (ObjectId, &str),
        parts: Vec<ScanPart>,
        columns: Vec<(ScanColumn, Field)>,
    ) -> Self {
        let (columns, fields): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let (files, schema) = (Arc::clone(&store.files), Arc::new(Schema::new(fields)));
        Self { table, parts, reader: SegmentReader { files, label: label.into(), columns: columns.into(), schema } }
    }

    /// The same columns of other rows of the table.
    pub fn with_parts(&self, parts: Vec<ScanPart>) -> Self {
        Self { table: self.table, parts, reader: self.reader.clone() }
    }

    pub fn row_count(&self) -> u64 {
        self.parts.iter().map(ScanPart::row_count).sum()
    }

    /// The name of its column of row ids.
    pub fn row_id_name(&self) -> Option<&str> {
        let index = self.reader.columns.iter().position(|column| matches!(column, ScanColumn::RowId))?;
        Some(self.reader.schema.field(index).name())
    }

    /// Roughly how many rows pass the filters that were pushed down to it, going by a sample.
    pub async fn estimate_rows(&self, filters: &[Expr], session: &dyn Session) -> Result<f64> {
        if filters.is_empty() {
            return Ok(self.row_count() as f64);
        }
        let (scan, groups) = self.prepare(self.reader.project(&[])?, filters, session)?;
        Ok(scan.estimate_rows(&groups).await?)
    }

    fn prepare(
        &self,
        output: SegmentReader,
        filters: &[Expr],
        session: &dyn Session,
    ) -> Result<(GroupScan, Vec<RowGroup>)> {
        let filters = unnormalize_cols(filters.to_vec());
        let pruning = self.pruning(&filters, session)?;
        let groups = self.parts_that_may_match(pruning.as_deref())?.into_iter().flat_map(RowGroup::all_of).collect();
        let conditions = self.conditions(filters, session)?;
        Ok((GroupScan { table: self.reader.clone(), pruning, conditions, output }, groups))
    }

    /// Filters that read the same columns make one condition.
    fn conditions(&self, filters: Vec<Expr>, session: &dyn Session) -> Result<Vec<Condition>> {
        let mut by_columns: Vec<(Vec<usize>, Expr)> = Vec::new();
        for filter in filters {
            let columns = filter.column_refs().into_iter().map(|column| self.reader.schema.index_of(&column.name));
            let columns = columns.process_results(|columns| columns.sorted().collect_vec())?;
            match by_columns.iter_mut().find(|(known, _)| *known == columns) {
                Some((_, earlier)) => *earlier = std::mem::take(earlier).and(filter),
                None => by_columns.push((columns, filter)),
            }
        }
        let condition = |(columns, filter): (Vec<usize>, Expr)| -> Result<Condition> {
            let reader = self.reader.project(&columns)?;
            let filter = session.create_physical_expr(filter, &DFSchema::try_from(Arc::clone(&reader.schema))?)?;
            Ok(Condition { reader, test: Test::Filter(filter) })
        };
        by_columns.into_iter().map(condition).process_results(|all| all.sorted_by_key(Condition::cost).collect())
    }
}

#[async_trait]
impl TableProvider for TableScan {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.reader.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// A function could fail on a row that is deleted, or that another condition rules out.
    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match filter.exists(|part| Ok(matches!(part, Expr::ScalarFunction(_))))? {
            true => Ok(TableProviderFilterPushDown::Unsupported),
            false => Ok(TableProviderFilterPushDown::Exact),
        };
        filters.iter().map(support).collect()
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let output = projection.map_or_else(|| Ok(self.reader.clone()), |columns| self.reader.project(columns))?;
        let (scan, groups) = self.prepare(output, filters, session)?;
        let most = if session.config().get_extension::<EveryPartition>().is_some() { usize::MAX } else { groups.len() };
        Ok(Arc::new(SegmentScanExec::new(scan.into(), groups, session.config().target_partitions().min(most))))
    }
}
