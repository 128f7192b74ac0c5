//! Small results that are held in memory.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema, SchemaRef};

use super::{ColumnBuilder, ColumnReader, Error, Result, SqlType, Value, ValueType};

/// A column of a result, under the name that users see.
#[derive(Debug, Clone, PartialEq)]
pub struct ResultColumn {
    pub name: String,
    pub value_type: ValueType,
}

impl ResultColumn {
    pub fn new(name: impl Into<String>, value_type: impl Into<ValueType>) -> Self {
        Self { name: name.into(), value_type: value_type.into() }
    }

    pub fn sql(&self) -> SqlType {
        self.value_type.sql
    }
}

/// Batches whose arrays match `columns` by position. The names in their own schemas mean nothing.
#[derive(Debug, Clone, Default)]
pub struct Rows {
    pub columns: Vec<ResultColumn>,
    pub batches: Vec<RecordBatch>,
}

impl Rows {
    pub fn from_values<'a>(columns: Vec<ResultColumn>, rows: impl IntoIterator<Item = Vec<Value<'a>>>) -> Result<Self> {
        let mut builders: Vec<_> = columns.iter().map(|column| ColumnBuilder::new(column.value_type, 0)).collect();
        for row in rows {
            if row.len() != builders.len() {
                return Err(Error::internal(format!("a row of {} values for {columns:?}", row.len())));
            }
            builders.iter_mut().zip(&row).try_for_each(|(builder, value)| builder.push(value))?;
        }
        let batch =
            RecordBatch::try_new(Self::schema(&columns), builders.iter_mut().map(ColumnBuilder::finish).collect())?;
        Ok(Self { columns, batches: vec![batch] })
    }

    fn schema(columns: &[ResultColumn]) -> SchemaRef {
        let field = |column: &ResultColumn| Field::new(&column.name, column.value_type.arrow(), true);
        Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
    }

    /// The batches, under the names of `schema`.
    pub fn batches_under(&self, schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
        let renamed = |batch: &RecordBatch| {
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            Ok(RecordBatch::try_new_with_options(Arc::clone(schema), batch.columns().to_vec(), &options)?)
        };
        self.batches.iter().map(renamed).collect()
    }

    pub fn row_count(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    pub fn values(&self) -> Result<Vec<Vec<Value<'_>>>> {
        let mut rows = Vec::with_capacity(self.row_count());
        for batch in &self.batches {
            let readers =
                batch.columns().iter().zip(&self.columns).map(|(array, column)| ColumnReader::new(array, column.sql()));
            let readers = readers.collect::<Result<Vec<_>>>()?;
            rows.extend((0..batch.num_rows()).map(|row| readers.iter().map(|reader| reader.value(row)).collect()));
        }
        Ok(rows)
    }
}
