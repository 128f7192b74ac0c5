//! Presents a [`Method`] to DataFusion, as each of the three kinds of accumulator that it asks for.

use std::fmt::{self, Debug};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::filter;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};
use itertools::Itertools;

use super::{Frame, Groups, Method};
use crate::functions::by_name::known_by_name;
use crate::functions::{Call, Typed};
use crate::types::{ColumnBuilder, Error, Value, ValueType};

/// Aggregates `args` by `method`. `name` must cover all that `method` captures.
pub(super) fn apply(
    call: &Call,
    name: String,
    method: impl Method + 'static,
    returns: ValueType,
    args: Vec<Typed>,
) -> Typed {
    let signature = Signature::variadic_any(Volatility::Immutable);
    let function = AggregateUDF::from(Udaf { name, signature, returns, method: Arc::new(method) });
    Typed::new(call.aggregate(Arc::new(function), args.into_iter().map(|arg| arg.expr).collect(), false), returns)
}

struct Udaf {
    name: String,
    signature: Signature,
    returns: ValueType,
    method: Arc<dyn Method>,
}

impl Udaf {
    fn one_group(&self) -> OneGroup {
        let mut groups = self.method.groups();
        groups.grow_to(1);
        OneGroup { groups, returns: self.returns }
    }
}

impl AggregateUDFImpl for Udaf {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.arrow())
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let field = |(index, arrow)| Arc::new(Field::new(format!("{}[{index}]", args.name), arrow, true));
        Ok(self.method.state_types().into_iter().enumerate().map(field).collect())
    }

    fn default_value(&self, _: &DataType) -> Result<ScalarValue> {
        self.one_group().evaluate()
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(self.one_group()))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(ManyGroups {
            groups: self.method.groups(),
            method: Arc::clone(&self.method),
            returns: self.returns,
        }))
    }

    fn create_sliding_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let frame = self.method.frame().ok_or_else(|| Error::internal(format!("{} cannot slide", self.name)))?;
        Ok(Box::new(Sliding { frame, returns: self.returns }))
    }
}

known_by_name!(Udaf);

fn to_scalar(value: Value, value_type: ValueType) -> Result<ScalarValue> {
    ScalarValue::try_from_array(&ColumnBuilder::collect(value_type, [value])?, 0)
}

fn row_count(columns: &[ArrayRef]) -> usize {
    columns.first().map_or(0, |column| column.len())
}

/// For GROUP BY.
struct ManyGroups {
    groups: Box<dyn Groups>,
    method: Arc<dyn Method>,
    returns: ValueType,
}

impl ManyGroups {
    fn emit<T>(&mut self, emit_to: EmitTo, read: impl FnOnce(&dyn Groups, Range<usize>) -> Result<T>) -> Result<T> {
        let count = match emit_to {
            EmitTo::All => self.groups.count(),
            EmitTo::First(count) => count,
        };
        let emitted = read(self.groups.as_ref(), 0..count)?;
        match emit_to {
            // Starting afresh gives the memory back, which is the point of emitting before a spill.
            EmitTo::All => self.groups = self.method.groups(),
            EmitTo::First(count) => self.groups.remove_first(count),
        }
        Ok(emitted)
    }
}

fn add_filtered(
    groups: &mut dyn Groups,
    columns: &[ArrayRef],
    numbers: &[usize],
    mask: Option<&BooleanArray>,
) -> Result<()> {
    let Some(mask) = mask else { return Ok(groups.add_rows(columns, numbers)?) };
    let columns: Vec<_> = columns.iter().map(|column| filter(column, mask)).try_collect()?;
    let kept = numbers.iter().zip(mask).filter(|(_, is_kept)| *is_kept == Some(true));
    Ok(groups.add_rows(&columns, &kept.map(|(number, _)| *number).collect_vec())?)
}

impl GroupsAccumulator for ManyGroups {
    fn update_batch(
        &mut self,
        columns: &[ArrayRef],
        groups: &[usize],
        mask: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.groups.grow_to(count);
        add_filtered(self.groups.as_mut(), columns, groups, mask)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.groups.grow_to(count);
        Ok(self.groups.add_states(states, groups)?)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let returns = self.returns;
        self.emit(emit_to, |groups, mut numbers| {
            let mut results = ColumnBuilder::new(returns, numbers.len());
            numbers.try_for_each(|group| results.push(&groups.result(group)?))?;
            Ok(results.finish())
        })
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        self.emit(emit_to, |groups, numbers| Ok(groups.states(numbers)?))
    }

    fn convert_to_state(&self, columns: &[ArrayRef], mask: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let rows = row_count(columns);
        let mut groups = self.method.groups();
        groups.grow_to(rows);
        add_filtered(groups.as_mut(), columns, &(0..rows).collect_vec(), mask)?;
        Ok(groups.states(0..rows)?)
    }

    fn size(&self) -> usize {
        self.groups.bytes_used()
    }
}

/// For an aggregate without GROUP BY, and for a frame that only grows.
struct OneGroup {
    groups: Box<dyn Groups>,
    returns: ValueType,
}

impl Accumulator for OneGroup {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        Ok(self.groups.add_rows(columns, &vec![0; row_count(columns)])?)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        Ok(self.groups.add_states(states, &vec![0; row_count(states)])?)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        to_scalar(self.groups.result(0)?, self.returns)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.groups.states(0..1)?.iter().map(|state| ScalarValue::try_from_array(state, 0)).collect()
    }

    fn size(&self) -> usize {
        self.groups.bytes_used()
    }
}

impl Debug for OneGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OneGroup").finish_non_exhaustive()
    }
}

/// For a frame whose start moves. Windows are computed in one pass, so it has no partial state.
struct Sliding {
    frame: Box<dyn Frame>,
    returns: ValueType,
}

impl Accumulator for Sliding {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        Ok(self.frame.add_rows(columns)?)
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn retract_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        Ok(self.frame.remove_oldest(row_count(columns))?)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        to_scalar(self.frame.result()?, self.returns)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Err(Error::internal("a sliding frame was split").into())
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        Err(Error::internal("sliding frames were merged").into())
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

impl Debug for Sliding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sliding").finish_non_exhaustive()
    }
}
