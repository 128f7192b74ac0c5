//! A scan on its way to a worker. It names its segments, which travel with the statement, and lists its own rows of each.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::{ScalarValue, internal_datafusion_err, internal_err};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;
use datafusion_proto::physical_plan::DefaultPhysicalExtensionCodec as NoFunctions;
use datafusion_proto::physical_plan::from_proto::parse_physical_expr;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr;
use datafusion_proto::protobuf;
use itertools::Itertools;
use prost::Message;
use roaring::RoaringBitmap;

use super::condition::{Condition, Test};
use super::groups::GroupScan;
use super::{RowGroup, ScanColumn, ScanPart, SegmentReader, SegmentScanExec, Selection};
use crate::catalog::ColumnId;
use crate::storage::{SegmentId, Segments, Store};

#[derive(Message)]
pub struct ScanMessage {
    #[prost(string, tag = 1)]
    label: String,
    #[prost(message, required, tag = 2)]
    schema: protobuf::Schema,
    #[prost(message, repeated, tag = 3)]
    columns: Vec<ColumnMessage>,
    #[prost(string, repeated, tag = 4)]
    output: Vec<String>,
    #[prost(message, optional, tag = 5)]
    pruning: Option<protobuf::PhysicalExprNode>,
    #[prost(message, repeated, tag = 6)]
    conditions: Vec<ConditionMessage>,
    #[prost(message, repeated, tag = 7)]
    parts: Vec<PartMessage>,
    #[prost(uint64, tag = 8)]
    partitions: u64,
}

#[derive(Message)]
struct ColumnMessage {
    /// A column's id if there is an `initial`, and otherwise an index into [`MADE_UP_COLUMNS`].
    #[prost(uint32, tag = 1)]
    number: u32,
    #[prost(message, optional, tag = 2)]
    initial: Option<protobuf::ScalarValue>,
}

const MADE_UP_COLUMNS: [ScanColumn; 3] = [ScanColumn::Segment, ScanColumn::Position, ScanColumn::RowId];

#[derive(Message)]
struct ConditionMessage {
    #[prost(string, repeated, tag = 1)]
    columns: Vec<String>,
    #[prost(message, required, tag = 2)]
    filter: protobuf::PhysicalExprNode,
}

#[derive(Message)]
struct PartMessage {
    #[prost(uint64, tag = 1)]
    segment: u64,
    #[prost(bytes, tag = 2)]
    positions: Vec<u8>,
    #[prost(bool, tag = 3)]
    keeps_positions: bool,
    #[prost(uint64, repeated, tag = 4)]
    groups: Vec<u64>,
}

impl ScanMessage {
    pub fn of(node: &SegmentScanExec) -> Result<Self> {
        let GroupScan { table, pruning, conditions, output } = node.scan.as_ref();
        let names = |reader: &SegmentReader| reader.schema.fields().iter().map(|it| it.name().clone()).collect();
        let condition = |Condition { reader, test }: &Condition| match test {
            Test::Filter(filter) => Ok(ConditionMessage {
                columns: names(reader),
                filter: serialize_physical_expr(filter, &NoFunctions {})?,
            }),
            Test::Among(_) => internal_err!("a join's keys cannot travel"),
        };
        let pruning = pruning.as_ref().map(|pruning| serialize_physical_expr(pruning.orig_expr(), &NoFunctions {}));
        let parts =
            node.groups.chunk_by(|a, b| a.part.segment.id == b.part.segment.id && a.index < b.index && same_rows(a, b));
        Ok(Self {
            label: table.label.to_string(),
            schema: table.schema.as_ref().try_into()?,
            columns: table.columns.iter().map(ColumnMessage::of).try_collect()?,
            output: names(output),
            pruning: pruning.transpose()?,
            conditions: conditions.iter().map(condition).try_collect()?,
            parts: parts.map(PartMessage::of).try_collect()?,
            partitions: node.partition_count() as u64,
        })
    }

    pub fn into_scan(self, store: &Store, segments: &Segments, context: &TaskContext) -> Result<SegmentScanExec> {
        let table = SegmentReader {
            files: Arc::clone(&store.files),
            label: self.label.into(),
            columns: self.columns.iter().map(ColumnMessage::column).try_collect()?,
            schema: Schema::try_from(&self.schema)?.into(),
        };
        let reader = |names: &[String]| -> Result<_> {
            let indices: Vec<_> = names.iter().map(|name| table.schema.index_of(name)).try_collect()?;
            Ok(table.project(&indices)?)
        };
        let condition = |condition: &ConditionMessage| -> Result<_> {
            let reader = reader(&condition.columns)?;
            let filter = parse_physical_expr(&condition.filter, context, &reader.schema, &NoFunctions {})?;
            Ok(Condition { reader, test: Test::Filter(filter) })
        };
        let pruning = self.pruning.map(|filter| parse_physical_expr(&filter, context, &table.schema, &NoFunctions {}));
        let builder = PruningPredicateBuilder::new().with_file_schema(Arc::clone(&table.schema));
        let scan = GroupScan {
            pruning: pruning.transpose()?.and_then(|filter| builder.build(filter)),
            conditions: self.conditions.iter().map(condition).try_collect()?,
            output: reader(&self.output)?,
            table: table.clone(),
        };
        let groups = self.parts.iter().map(|part| part.groups(segments)).flatten_ok().try_collect()?;
        Ok(SegmentScanExec::new(scan.into(), groups, self.partitions as usize))
    }
}

fn same_rows(a: &RowGroup, b: &RowGroup) -> bool {
    match (&a.part.selection, &b.part.selection) {
        (Selection::Only(a), Selection::Only(b)) | (Selection::Except(a), Selection::Except(b)) => Arc::ptr_eq(a, b),
        _ => false,
    }
}

impl ColumnMessage {
    fn of(column: &ScanColumn) -> Result<Self> {
        let (number, initial) = match column {
            ScanColumn::Data { id, initial } => (id.0, Some(initial.try_into()?)),
            ScanColumn::Segment => (0, None),
            ScanColumn::Position => (1, None),
            ScanColumn::RowId => (2, None),
        };
        Ok(Self { number, initial })
    }

    fn column(&self) -> Result<ScanColumn> {
        let made_up = MADE_UP_COLUMNS.get(self.number as usize).cloned();
        match &self.initial {
            Some(initial) => {
                Ok(ScanColumn::Data { id: ColumnId(self.number), initial: ScalarValue::try_from(initial)? })
            }
            None => made_up.ok_or_else(|| internal_datafusion_err!("a scan has an unknown column")),
        }
    }
}

impl PartMessage {
    /// `groups` are of one part, and there is at least one.
    fn of(groups: &[RowGroup]) -> Result<Self> {
        let (ScanPart { segment, selection }, mut positions) = (&groups[0].part, Vec::new());
        let (Selection::Only(listed) | Selection::Except(listed)) = selection;
        listed.serialize_into(&mut positions)?;
        Ok(Self {
            segment: segment.id.0,
            positions,
            keeps_positions: matches!(selection, Selection::Only(_)),
            groups: groups.iter().map(|group| group.index as u64).collect(),
        })
    }

    fn groups(&self, segments: &Segments) -> Result<Vec<RowGroup>> {
        let segment = segments.get(&SegmentId(self.segment));
        let segment = segment.ok_or_else(|| internal_datafusion_err!("a scan's segment did not travel"))?;
        let listed = Arc::new(RoaringBitmap::deserialize_from(self.positions.as_slice())?);
        let selection = if self.keeps_positions { Selection::Only(listed) } else { Selection::Except(listed) };
        let all = RowGroup::all_of(&ScanPart { segment: Arc::clone(segment), selection });
        Ok(all.filter(|group| self.groups.contains(&(group.index as u64))).collect())
    }
}
