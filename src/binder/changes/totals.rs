//! Refreshing a final GROUP BY from the changed rows alone, when its aggregates are all counts and exact sums.
//!
//! Each stored row keeps its group's running totals: the number of rows, each count, and each sum with the number of
//! values in it. A refresh subtracts the totals of the rows that are gone and adds those of the rows that arrived, so
//! it reads none of the group's other rows. AVG of a NUMBER is a sum over a count, and so is among these.

use std::iter::repeat;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, Decimal128Array, Int64Array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Decimal128Type};
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::logical_expr::{Aggregate, ColumnarValue, Expr, JoinType, LogicalPlan, Projection, lit};
use itertools::Itertools;

use super::Splitter;
use super::groups::group_identity;
use super::identity::digest;
use super::refresh::{NewRows, Replaces};
use crate::binder::dml::Action;
use crate::binder::from::Scanned;
use crate::binder::plan::{self, column};
use crate::catalog::Object;
use crate::functions::Kernel;
use crate::functions::aggregate::EXACT_SUM;
use crate::types::number::overflow;
use crate::types::{Bounds, Error, Result, SqlType, WIDE_COUNT};

const TOTAL_BYTES: usize = size_of::<i128>();

/// Where one aggregate's result is among the totals.
struct Slot {
    name: String,
    data_type: DataType,
    index: usize,
    /// A sum is followed by its number of values, and is NULL if that is 0.
    is_sum: bool,
}

/// An aggregate node, with the calls that compute its totals. The first counts rows.
struct Layout<'a> {
    keys: &'a [Expr],
    totals: Vec<Expr>,
    slots: Vec<Slot>,
}

impl<'a> Layout<'a> {
    fn of(node: &'a Aggregate) -> Option<Self> {
        let count = |value: Expr| count_udaf().call(vec![value]);
        let mut layout = Self { keys: &node.group_expr, totals: vec![count(lit(1_i64))], slots: Vec::new() };
        let fields = node.schema.fields().iter().skip(node.group_expr.len());
        for (call, field) in node.aggr_expr.iter().map(|call| call.clone().unalias()).zip(fields) {
            let Expr::AggregateFunction(function) = &call else { return None };
            let is_sum = function.func.name().starts_with(EXACT_SUM);
            if function.params.distinct
                || function.params.filter.is_some()
                || !(is_sum || function.func.name() == "count")
            {
                return None;
            }
            let (name, data_type) = (field.name().clone(), field.data_type().clone());
            layout.slots.push(Slot { name, data_type, index: layout.totals.len(), is_sum });
            let values = function.params.args.first().filter(|_| is_sum).cloned().map(count);
            layout.totals.extend([call].into_iter().chain(values));
        }
        node.group_expr.iter().all(|key| key.try_as_col().is_some()).then_some(layout)
    }
}

/// One row for each group, with the columns of its keys.
struct Groups {
    plan: LogicalPlan,
    identity: Expr,
    totals: Expr,
    /// What [`Replaces::Paired`] needs, if the groups have met their stored rows.
    pairing: Option<[Expr; 4]>,
}

impl Splitter<'_> {
    /// `None` if the plan is of another shape. Without `stored`, the totals are computed afresh.
    pub(super) fn running_totals(&self, mut top: &LogicalPlan, stored: Option<&Object>) -> Result<Option<NewRows>> {
        let mut projections = Vec::<&Projection>::new();
        let node = loop {
            top = match top {
                LogicalPlan::Projection(projection) => {
                    projections.push(projection);
                    &projection.input
                }
                LogicalPlan::Sort(sort) if sort.fetch.is_none() => &sort.input,
                LogicalPlan::Aggregate(node) => break node,
                _ => return Ok(None),
            };
        };
        let Some(layout) = Layout::of(node) else { return Ok(None) };
        let identity = digest(vec![group_identity(layout.keys)]);
        let groups = match stored {
            None => self.fresh_groups(&layout, &node.input, identity)?,
            Some(table) => self.changed_groups(&layout, &node.input, identity, table)?,
        };
        let mut outputs = layout.keys.to_vec();
        outputs.extend(layout.slots.iter().map(|slot| result(groups.totals.clone(), slot).alias(&slot.name)));
        let mut carried = Vec::new();
        let mut carry = |value: Expr| {
            let name = self.fresh_name();
            outputs.push(value.alias(&name));
            carried.push(column(&name));
            column(name)
        };
        let (identity, totals) = (carry(groups.identity), carry(groups.totals));
        let replaces = groups.pairing.map_or(Replaces::All, |pairing| Replaces::Paired(pairing.map(carry).into()));
        let mut rows = plan::project(groups.plan, outputs)?;
        for projection in projections.into_iter().rev() {
            rows = plan::project(rows, [&projection.expr[..], &carried].concat())?;
        }
        Ok(Some(NewRows { plan: rows, identity, totals, replaces }))
    }

    fn fresh_groups(&self, layout: &Layout, input: &LogicalPlan, identity: Expr) -> Result<Groups> {
        let (calls, totals) = self.packed_totals(layout, None);
        let plan = plan::aggregate(self.split(input)?.parts.kept, layout.keys.to_vec(), calls)?;
        Ok(Groups { plan, identity, totals, pairing: None })
    }

    /// The groups with changed rows, each beside its stored row. Planning is most of the cost, so nodes and columns are few.
    fn changed_groups(&self, layout: &Layout, input: &LogicalPlan, identity: Expr, table: &Object) -> Result<Groups> {
        let [has_arrived, own_identity, own_change] = [(); 3].map(|()| self.fresh_name());
        let (arrived_calls, arrived) = self.packed_totals(layout, Some(column(&has_arrived)));
        let (gone_calls, gone) = self.packed_totals(layout, Some(!column(&has_arrived)));
        let changes = self.marked_changes(input, &has_arrived)?;
        let changes = plan::aggregate(changes, layout.keys.to_vec(), [arrived_calls, gone_calls].concat())?;
        let summary = [identity.alias(&own_identity), difference(arrived, gone).alias(&own_change)];
        let changes = plan::project(changes, [layout.keys, &summary].concat())?;

        let (Scanned { relation: stored, segment, position, row_id }, [stored_identity, stored_totals]) =
            self.binder.stored_with_hidden(table)?;
        let (identity, change) = (column(own_identity), column(own_change));
        let plan = plan::join(changes, JoinType::Left, stored.plan, [identity.clone().eq(stored_identity)])?;
        let [action, totals] = updated(stored_totals, change, !layout.keys.is_empty());
        Ok(Groups { plan, identity, totals, pairing: Some([action, segment, position, row_id]) })
    }

    /// The calls that compute the totals of the rows that pass `filter`, and their results as one value.
    fn packed_totals(&self, layout: &Layout, filter: Option<Expr>) -> (Vec<Expr>, Expr) {
        let (mut calls, mut results) = (Vec::new(), Vec::new());
        for mut call in layout.totals.iter().cloned() {
            if let Expr::AggregateFunction(function) = &mut call {
                function.params.filter = filter.clone().map(Box::new);
            }
            let name = self.fresh_name();
            calls.push(call.alias(&name));
            results.push(column(name));
        }
        (calls, Kernel::untyped("TOTALS".into(), DataType::BinaryView, results, pack))
    }
}

fn too_large(total: i128) -> Error {
    overflow(SqlType::number(38, 0), total)
}

fn pack(args: &[ColumnarValue], rows: usize) -> Result<ArrayRef> {
    let widened =
        |arg: &ColumnarValue| -> Result<ArrayRef> { Ok(arrow::compute::cast(&arg.to_array(rows)?, &WIDE_COUNT)?) };
    let totals: Vec<_> = args.iter().map(widened).try_collect()?;
    let mut packed = BinaryViewBuilder::with_capacity(rows);
    for row in 0..rows {
        let total =
            |array: &ArrayRef| if array.is_valid(row) { array.as_primitive::<Decimal128Type>().value(row) } else { 0 };
        packed.append_value(totals.iter().flat_map(|array| total(array).to_le_bytes()).collect_vec());
    }
    Ok(Arc::new(packed.finish()))
}

fn unpack(packed: Option<&[u8]>) -> impl Iterator<Item = i128> {
    packed.unwrap_or_default().as_chunks::<TOTAL_BYTES>().0.iter().map(|bytes| i128::from_le_bytes(*bytes))
}

/// Calls `each` with the two lists of totals in each row.
fn pairwise<T, A: FromIterator<T> + Array + 'static>(
    args: &[ColumnarValue],
    rows: usize,
    each: impl Fn(Option<&[u8]>, Option<&[u8]>) -> Result<T>,
) -> Result<ArrayRef> {
    let (first, second) = (args[0].to_array(rows)?, args[1].to_array(rows)?);
    let pairs = first.as_binary_view().iter().zip(second.as_binary_view());
    Ok(Arc::new(pairs.map(|(first, second)| each(first, second)).collect::<Result<A>>()?))
}

/// A `first` that is NULL stands for zeros.
fn combined(first: Option<&[u8]>, second: Option<&[u8]>, combine: fn(i128, i128) -> Option<i128>) -> Result<Vec<u8>> {
    let totals =
        unpack(first).chain(repeat(0)).zip(unpack(second)).map(|(a, b)| combine(a, b).ok_or_else(|| too_large(a)));
    totals.map_ok(i128::to_le_bytes).flatten_ok().collect()
}

fn difference(arrived: Expr, gone: Expr) -> Expr {
    Kernel::untyped("CHANGE_IN_TOTALS".into(), DataType::BinaryView, vec![arrived, gone], |args, rows| {
        pairwise::<_, BinaryViewArray>(args, rows, |arrived, gone| combined(arrived, gone, i128::checked_sub).map(Some))
    })
}

/// What a change does to a group's stored row, which is NULL for nothing, and the totals that the row then has.
fn updated(stored: Expr, change: Expr, has_keys: bool) -> [Expr; 2] {
    let action = move |stored: Option<&[u8]>, change: Option<&[u8]>| match unpack(stored).next() {
        None => Some(Action::Insert),
        // With no keys there is one group, even of no rows.
        Some(rows) if has_keys && unpack(change).next() == Some(-rows) => Some(Action::Delete),
        Some(_) => unpack(change).any(|total| total != 0).then_some(Action::Update),
    };
    let (name, args) = (|name| Kernel::unique_name(name, has_keys), vec![stored, change]);
    let actions = Kernel::untyped(name("ACTION"), DataType::Int64, args.clone(), move |args, rows| {
        pairwise::<_, Int64Array>(args, rows, |stored, change| Ok(action(stored, change).map(|action| action as i64)))
    });
    let totals = Kernel::untyped(name("UPDATED_TOTALS"), DataType::BinaryView, args, move |args, rows| {
        pairwise::<_, BinaryViewArray>(args, rows, |stored, change| match action(stored, change) {
            // The select list is computed for such a row too, and must not divide by a count of zero.
            Some(Action::Delete) => Ok(stored.map(<[u8]>::to_vec)),
            _ => combined(stored, change, i128::checked_add).map(Some),
        })
    });
    [actions, totals]
}

/// What the aggregate itself would give.
fn result(totals: Expr, slot: &Slot) -> Expr {
    let (index, is_sum, data_type) = (slot.index, slot.is_sum, slot.data_type.clone());
    let name = Kernel::unique_name("TOTAL", (index, is_sum, &data_type));
    Kernel::untyped(name, data_type.clone(), vec![totals], move |args, rows| {
        let value = |packed| {
            let mut totals = unpack(packed).skip(index);
            match totals.next().filter(|_| !is_sum || totals.next() > Some(0)) {
                Some(total) if !Bounds::exactly(total).is_within(Bounds::digits(38)) => Err(too_large(total)),
                total => Ok(total),
            }
        };
        let values: Decimal128Array = args[0].to_array(rows)?.as_binary_view().iter().map(value).try_collect()?;
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        Ok(cast_with_options(&values.with_data_type(WIDE_COUNT), &data_type, &strict)?)
    })
}
