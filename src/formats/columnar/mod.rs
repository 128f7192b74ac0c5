//! Reads Parquet and ORC, which their libraries decode to Arrow batches.
//!
//! By name, a column of the file that suits its table column is passed on untouched. Otherwise each row is put
//! together as the VARIANT that SQL sees as `$1`.

mod leaf;
mod node;
mod orc;
mod parquet;
mod whole_file;

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

pub use self::parquet::ParquetFormat;
use arrow::array::{ArrayRef, RecordBatch, StructArray, new_null_array};
use arrow::datatypes::{DataType, Field, Fields};
use arrow::error::ArrowError;
use leaf::Leaf;
pub use leaf::scalar;
use node::{Node, Style};
pub use orc::open_orc;

use super::column::Column;
use super::reader::{Cutter, Work};
use super::{Chunk, Fault, Faults, FileColumn, Finding, Matching, Origin, RowError, Target, fit};
use crate::types::limits::READ_WINDOW_BYTES;
use crate::types::variant::VariantBuilder;
use crate::types::{Code, Error, Result, SqlType, ValueType};

const INVALID_FILE: Code = Code::new(100_079, "22000");

type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;

/// What is known of a file from its footer.
struct Footer {
    format: &'static str,
    size: u64,
    columns: Vec<FileColumn>,
    /// The scalars that are read, in the order of the schema.
    leaves: Vec<Leaf>,
    style: Style,
    finding: Option<Finding>,
}

pub struct ColumnarCutter<'a> {
    target: &'a Target,
    /// `None` for an empty file.
    file: Option<(Arc<Footer>, Batches)>,
}

impl<'a> Cutter<'a> for ColumnarCutter<'a> {
    fn cut(&mut self) -> Result<Option<Work<'a>>, RowError> {
        let Some((footer, batches)) = &mut self.file else { return Ok(None) };
        let batch = guarded(footer.format, || batches.next().transpose()).map_err(RowError::at_start)?;
        let (target, footer) = (self.target, Arc::clone(footer));
        Ok(batch.map(|batch| -> Work<'a> { Box::new(move || footer.chunk(batch, target).map_err(RowError::at_start)) }))
    }

    fn declared(&self) -> Vec<FileColumn> {
        self.file.as_ref().map(|(footer, _)| footer.columns.clone()).unwrap_or_default()
    }

    fn finding(&self) -> Option<Finding> {
        self.file.as_ref()?.0.finding.clone()
    }
}

impl Footer {
    fn chunk(&self, batch: RecordBatch, target: &Target) -> Result<Chunk> {
        let (rows, mut faults) = (batch.num_rows(), Faults::default());
        let root = Node::new(&(Arc::new(StructArray::from(batch)) as ArrayRef), &mut self.leaves.iter(), self.style)?;
        let (names, members) = root.members();
        let column = |index| match target.matching {
            Matching::Name { .. } => {
                let member = target.find(index, names)?.map(|found| &members[found]);
                self.column(member, rows, target, index, &mut faults)
            }
            _ => self.column(Some(&root), rows, target, index, &mut faults),
        };
        let columns = (0..target.columns.len()).map(column).collect::<Result<_>>()?;
        let mut chunk = Chunk::new(columns, rows, faults);
        chunk.end_offset = self.size;
        Ok(chunk)
    }

    fn column(
        &self,
        node: Option<&Node>,
        rows: usize,
        target: &Target,
        index: usize,
        faults: &mut Faults,
    ) -> Result<ArrayRef> {
        let fault = |error| Fault::conversion(error, Some(target.label(index)));
        let Some(node) = node else {
            let sql = target.columns[index].sql;
            let nulls = new_null_array(&ValueType::from(sql).arrow(), rows);
            return fit(target, index, &nulls, sql, Origin::File, faults);
        };
        if let Some(scalars) = node.scalars() {
            scalars.faults.iter().for_each(|(row, error)| faults.add(*row, fault(error.clone())));
            return fit(target, index, &scalars.array, scalars.sql, Origin::File, faults);
        }
        let (mut column, mut builder) = (Column::new(target, index, rows), VariantBuilder::default());
        let reader = node.reader(self.style, &target.settings)?;
        for row in 0..rows {
            builder.clear();
            let pushed = match reader.is_null(row) {
                true => column.push_text(None),
                false => reader.write(row, &mut builder).and_then(|()| column.push_variant(builder.view())),
            };
            if let Err(error) = pushed {
                column.push_placeholder();
                faults.add(row, fault(error));
            }
        }
        Ok(column.finish())
    }
}

/// Runs a library's decoder. They panic at some damage, which must fail only the file.
fn guarded<T, E: Display>(format: &str, decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(decode)).map_err(|_| "the file is damaged".to_owned());
    let outcome = outcome.and_then(|decoded| decoded.map_err(|cause| cause.to_string()));
    outcome.map_err(|cause| Error::new(INVALID_FILE, format!("Error parsing the {format} file: {cause}")))
}

/// Whether a column of the file is needed.
fn is_wanted(target: &Target, name: &str) -> bool {
    !target.is_by_name() || target.takes(name)
}

/// The rows in a batch, which are fewer where they are large.
fn batch_rows(target: &Target, rows: u64, bytes: u64) -> usize {
    let fitting = 4 * READ_WINDOW_BYTES as u64 / (bytes / rows.max(1)).max(1);
    (fitting as usize).clamp(1, target.block_rows())
}

/// A column as INFER_SCHEMA shows it.
fn declared(field: &Field, first_leaf: Option<Leaf>) -> FileColumn {
    let sql = first_leaf.filter(|_| !field.data_type().is_nested()).map_or(SqlType::Variant, |leaf| leaf.sql);
    FileColumn { name: field.name().clone(), sql: Some(sql), nullable: field.is_nullable() }
}

/// The same fields, with other types for their scalars. `replace` sees those in order.
fn map_leaves(fields: &Fields, replace: &mut dyn FnMut(&DataType) -> DataType) -> Fields {
    fields.iter().map(|field| map_field(field, replace)).collect()
}

fn map_field(field: &Field, replace: &mut dyn FnMut(&DataType) -> DataType) -> Arc<Field> {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(map_leaves(fields, replace)),
        DataType::List(item) => DataType::List(map_field(item, replace)),
        DataType::Map(entries, is_sorted) => DataType::Map(map_field(entries, replace), *is_sorted),
        DataType::Union(choices, mode) => {
            DataType::Union(choices.iter().map(|(id, choice)| (id, map_field(choice, replace))).collect(), *mode)
        }
        scalar => replace(scalar),
    };
    Arc::new(field.clone().with_data_type(data_type))
}
