//! Turns the rows of a bound DML statement into segments and deletions. `binder::dml` describes those rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter;
use arrow::datatypes::Int64Type;
use itertools::Itertools;
use roaring::RoaringBitmap;

use crate::binder::{Action, DmlKind};
use crate::catalog::{Object, ObjectId, Table};
use crate::engine::Execution;
use crate::functions::core::cast::failed_on_column;
use crate::storage::{ScanPart, SegmentId, SegmentWriter, Selection, TableWrite};
use crate::types::render::render;
use crate::types::{Code, Error, Result, Value};

const DUPLICATE_ROW: Code = Code::new(100_090, "42P18");

#[derive(Debug, Default)]
pub(in crate::engine) struct Counts {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
    /// Updated rows that more than one source row matched.
    pub multi_joined: u64,
}

/// What has been done to the rows of one segment.
#[derive(Default)]
struct Touched {
    updated: RoaringBitmap,
    deleted: RoaringBitmap,
    /// Rows with more than one action, other than those that were only deleted twice.
    contested: RoaringBitmap,
}

pub(super) struct TableWriter {
    object: Arc<Object>,
    definition: Arc<Table>,
    inserts: SegmentWriter,
    updates: SegmentWriter,
    inserted: u64,
    touched: BTreeMap<SegmentId, Touched>,
    refuses_ambiguity: bool,
}

/// Hands each table its part of a batch.
pub(super) fn route(batch: &RecordBatch, kind: &DmlKind, writers: &mut [TableWriter]) -> Result<()> {
    match (kind, writers) {
        (DmlKind::Insert, [writer]) => writer.insert(batch.columns()),
        (DmlKind::MultiTableInsert, writers) => {
            let (targets, mut rest) = (integers(batch.column(0)), &batch.columns()[1..]);
            for (index, writer) in writers.iter_mut().enumerate() {
                let (own, others) = rest.split_at(writer.definition.columns.len());
                writer.insert(&select(own, targets.iter().map(|target| *target == index as i64).collect())?)?;
                rest = others;
            }
            Ok(())
        }
        (_, [writer]) => writer.apply(batch.columns()),
        _ => Err(Error::internal("a statement changes one table")),
    }
}

fn integers(array: &ArrayRef) -> &[i64] {
    array.as_primitive::<Int64Type>().values()
}

fn select(arrays: &[ArrayRef], rows: Vec<bool>) -> Result<Vec<ArrayRef>> {
    let rows = BooleanArray::from(rows);
    arrays.iter().map(|array| Ok(filter(array, &rows)?)).collect()
}

impl TableWriter {
    pub fn new(execution: &Execution, object: &Arc<Object>, kind: &DmlKind) -> Result<Self> {
        let definition = object.as_table().ok_or_else(|| Error::internal("not a table"))?;
        let (store, settings) = (&execution.engine.store, execution.settings());
        Ok(Self {
            object: Arc::clone(object),
            definition: Arc::clone(definition),
            inserts: SegmentWriter::for_inserts(Arc::clone(store), Arc::clone(definition), settings.inline_rows),
            updates: SegmentWriter::for_updates(Arc::clone(store), Arc::clone(definition), settings.inline_rows),
            inserted: 0,
            touched: BTreeMap::new(),
            refuses_ambiguity: match kind {
                DmlKind::Merge(_) => settings.error_on_nondeterministic_merge,
                _ => settings.error_on_nondeterministic_update,
            },
        })
    }

    fn insert(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.check_not_null(values)?;
        self.inserted += values.first().map_or(0, |array| array.len() as u64);
        self.inserts.write(values)
    }

    /// Applies rows of (action, segment, position, values..., row id). The first action on a row wins, and NULL is none.
    fn apply(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let [actions, segments, positions, values @ ..] = columns else {
            return Err(Error::internal("too few columns"));
        };
        let actions: Vec<_> = actions.as_primitive::<Int64Type>().iter().collect();
        let (segments, positions, insert) = (integers(segments), integers(positions), Some(Action::Insert as i64));
        let mut updates = vec![false; actions.len()];
        for (row, action) in actions.iter().enumerate().filter(|(_, action)| action.is_some() && **action != insert) {
            let touched = self.touched.entry(SegmentId(segments[row] as u64)).or_default();
            let (position, is_delete) = (positions[row] as u32, *action == Some(Action::Delete as i64));
            if touched.updated.contains(position) || (!is_delete && touched.deleted.contains(position)) {
                touched.contested.insert(position);
            } else if is_delete {
                touched.deleted.insert(position);
            } else {
                updates[row] = touched.updated.insert(position);
            }
        }
        if updates.contains(&true) {
            let updated = select(values, updates)?;
            self.check_not_null(&updated)?;
            self.updates.write(&updated)?;
        }
        if actions.contains(&insert) {
            let inserts = actions.iter().map(|action| *action == insert).collect();
            self.insert(&select(&values[..self.definition.stored_columns().count()], inserts)?)?;
        }
        Ok(())
    }

    fn check_not_null(&self, values: &[ArrayRef]) -> Result<()> {
        match self
            .definition
            .columns
            .iter()
            .zip(values)
            .find(|(column, array)| !column.nullable && array.null_count() > 0)
        {
            Some((column, _)) => {
                let error = Error::new(Code::NULL_IN_NOT_NULL, "NULL result in a non-nullable column");
                Err(failed_on_column(error, &self.object.name, &column.name))
            }
            None => Ok(()),
        }
    }

    /// A row whose fate depends on the order of the source, if the session refuses those.
    pub fn ambiguous_row(&self) -> Option<(ObjectId, SegmentId, u32)> {
        let mut contested = self.touched.iter().filter(|_| self.refuses_ambiguity);
        contested.find_map(|(segment, touched)| Some((self.object.id, *segment, touched.contested.min()?)))
    }

    pub fn finish(self) -> Result<(TableWrite, Counts)> {
        let mut counts = Counts { inserted: self.inserted, ..Counts::default() };
        let mut deleted = Vec::new();
        for (segment, touched) in self.touched {
            counts.updated += touched.updated.len();
            counts.deleted += touched.deleted.len();
            counts.multi_joined += touched.contested.len();
            deleted.push((segment, touched.updated | touched.deleted));
        }
        let added = [self.updates.finish()?, self.inserts.finish()?].concat();
        Ok((TableWrite { table: self.object.id, definition: self.definition, added, deleted }, counts))
    }
}

/// Reads the row back, as Snowflake's message shows it.
pub(super) async fn duplicate_row_error(execution: &Execution, row: (ObjectId, SegmentId, u32)) -> Result<Error> {
    let (table, segment, position) = row;
    let segment =
        execution.snapshot.table(table).live_segment(segment).ok_or_else(|| Error::internal("no such segment"))?;
    let part = ScanPart { segment: Arc::clone(segment), selection: Selection::Only(Arc::new([position].into())) };
    let query =
        execution.bind_now(&execution.source("".into())?, |binder| binder.stored_rows(table, vec![part.clone()]))?;
    let rows = execution.collect(query, &Default::default()).await?;
    let shown = |(value, column): (&Value, &crate::types::ResultColumn)| match value {
        Value::Text(text) => Ok(format!("\"{text}\"")),
        _ => render(value, column.sql(), execution.settings()),
    };
    let cells: Vec<_> = rows.values()?.iter().flatten().zip(&rows.columns).map(shown).try_collect()?;
    let text = format!("Duplicate row detected during DML action\nRow Values: [{}]", cells.join(", "));
    Ok(Error::new(DUPLICATE_ROW, text).with_hint("More than one source row matches this row of the target."))
}
