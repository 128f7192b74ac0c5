//! Opens an ORC file.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use orc_rust::ArrowReaderBuilder;

use super::leaf::Leaf;
use super::node::{Maps, Style};
use super::whole_file::WholeFile;
use super::{ColumnarCutter, Footer, batch_rows, declared, guarded, map_field};
use crate::formats::{Input, Target};
use crate::types::Result;

const NAME: &str = "ORC";
/// How the library gives a timestamp's nanoseconds in more than 64 bits.
const WIDE_TIMESTAMP: DataType = DataType::Decimal128(38, 9);

pub fn open_orc<'a>(input: Input, target: &'a Target) -> Result<ColumnarCutter<'a>> {
    let file = WholeFile::new(input)?;
    let size = file.size();
    if size == 0 {
        return Ok(ColumnarCutter { target, file: None });
    }
    let (schema, builder) = guarded(NAME, || ArrowReaderBuilder::try_new(file).map(|it| (it.schema(), it)))?;
    let (mut fields, mut columns, mut leaves) = (Vec::new(), Vec::new(), Vec::new());
    for field in schema.fields() {
        let first_leaf = leaves.len();
        fields.push(map_field(field, &mut |leaf| {
            leaves.push(Leaf::of(leaf));
            if matches!(leaf, DataType::Timestamp(..)) { WIDE_TIMESTAMP } else { leaf.clone() }
        }));
        columns.push(declared(field, leaves.get(first_leaf).cloned().and_then(Result::ok)));
    }
    let rows = batch_rows(target, builder.file_metadata().number_of_rows(), size);
    let batches = builder.with_schema(Arc::new(Schema::new(fields))).with_batch_size(rows).build();
    let style = Style { maps: Maps::Pairs, keeps_nulls: true, replaces_invalid: false };
    let footer = Footer {
        format: NAME,
        size,
        columns,
        leaves: leaves.into_iter().collect::<Result<_>>()?,
        style,
        finding: None,
    };
    Ok(ColumnarCutter { target, file: Some((footer.into(), Box::new(batches))) })
}
