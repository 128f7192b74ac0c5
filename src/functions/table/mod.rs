//! Functions that expand each input row into any number of rows.

mod flatten;
mod split;

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use datafusion::logical_expr::Expr;
pub use flatten::flatten;
use itertools::Itertools;

use super::{Call, Kernel, Typed};
use crate::types::{Bounds, Error, Result, SqlType, ValueType};

/// The type of the SEQ and INDEX columns.
pub const COUNTER: ValueType = ValueType { sql: SqlType::INTEGER, bounds: Bounds::new(0, i64::MAX as i128) };

#[derive(Debug)]
pub struct TableFunction {
    pub name: &'static str,
    /// The names of its arguments, in order.
    pub parameters: &'static [&'static str],
    /// A skipped argument arrives as NULL.
    pub build: fn(&Call) -> Result<Expansion>,
}

/// The rows that one input row expands to.
#[derive(Debug)]
pub struct Expansion {
    /// A list of structs whose fields are `columns`. An empty or NULL list drops the input row.
    pub rows: Expr,
    pub columns: Vec<(&'static str, ValueType)>,
}

pub static TABLE_FUNCTIONS: &[TableFunction] = &[
    TableFunction { name: "FLATTEN", parameters: &["INPUT", "PATH", "OUTER", "RECURSIVE", "MODE"], build: flatten },
    TableFunction { name: "SPLIT_TO_TABLE", parameters: &["STRING", "DELIMITER"], build: split::at_delimiter },
    TableFunction { name: "STRTOK_SPLIT_TO_TABLE", parameters: &["STRING", "DELIMITER_LIST"], build: split::tokens },
];

/// What a batch of input rows expands to.
pub(super) struct Expanded {
    /// How many rows come from each input row.
    pub lengths: Vec<usize>,
    pub columns: Vec<ArrayRef>,
}

/// The Arrow type of [`Expansion::rows`].
#[derive(Clone)]
pub(super) struct ListShape {
    fields: Fields,
    item: FieldRef,
}

impl ListShape {
    pub fn of(columns: &[(&str, ValueType)]) -> Self {
        let fields: Fields = columns.iter().map(|(name, held)| Field::new(*name, held.arrow(), true)).collect();
        Self { item: Arc::new(Field::new_list_field(DataType::Struct(fields.clone()), true)), fields }
    }

    pub fn data_type(&self) -> DataType {
        DataType::List(Arc::clone(&self.item))
    }

    pub fn lists(&self, Expanded { lengths, columns }: Expanded) -> Result<ArrayRef> {
        if i32::try_from(lengths.iter().sum::<usize>()).is_err() {
            return Err(Error::bad_data("A table function returned too many rows for one batch of its input"));
        }
        let values = Arc::new(StructArray::try_new(self.fields.clone(), columns, None)?);
        Ok(Arc::new(ListArray::try_new(Arc::clone(&self.item), OffsetBuffer::from_lengths(lengths), values, None)?))
    }
}

impl Expansion {
    /// The `columns` that `expand` makes from those of `args`.
    fn new(
        call: &Call,
        args: Vec<Typed>,
        columns: &[(&'static str, ValueType)],
        expand: impl Fn(&[ArrayRef]) -> Result<Expanded> + Send + Sync + 'static,
    ) -> Self {
        let (shape, name) = (ListShape::of(columns), Kernel::unique_name(call.name, call.identity()));
        let inputs = args.into_iter().map(|arg| arg.expr).collect();
        let rows = Kernel::untyped_volatile(name, shape.data_type(), inputs, move |inputs, rows| {
            let inputs: Vec<_> = inputs.iter().map(|input| input.to_array(rows)).try_collect()?;
            shape.lists(expand(&inputs)?)
        });
        Self { rows, columns: columns.to_vec() }
    }
}
