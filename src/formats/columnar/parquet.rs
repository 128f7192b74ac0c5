//! Opens a Parquet file, and decides what its types stand for.

use std::sync::Arc;

use arrow::datatypes::{DataType, Fields, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::Result as ParquetResult;
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type, TypePtr};

use super::leaf::Leaf;
use super::node::{Maps, Style};
use super::whole_file::WholeFile;
use super::{ColumnarCutter, Footer, batch_rows, declared, guarded, is_wanted, map_field, map_leaves};
use crate::formats::format::Chosen;
use crate::formats::{Finding, Input, Target};
use crate::syntax::options::OptionValue;
use crate::types::{Result, SqlType};

const NAME: &str = "parquet";
const INT96_BYTES: i32 = 12;

#[derive(Debug, Clone)]
pub struct ParquetFormat {
    binary_as_text: bool,
    use_logical_type: bool,
    /// Whether the format says nothing of logical types, and so may not mean to do without them.
    omits_logical_type: bool,
    is_vectorized: bool,
}

impl ParquetFormat {
    pub(in crate::formats) fn new(chosen: &Chosen) -> Self {
        let is_vectorized = chosen.flag("USE_VECTORIZED_SCANNER");
        Self {
            binary_as_text: chosen.flag("BINARY_AS_TEXT") && !is_vectorized,
            use_logical_type: chosen.flag("USE_LOGICAL_TYPE") || is_vectorized,
            omits_logical_type: !chosen.has("USE_LOGICAL_TYPE") && !is_vectorized,
            is_vectorized,
        }
    }

    pub(in crate::formats) fn open<'a>(
        &self,
        input: Input,
        target: &'a Target,
        replaces_invalid: bool,
    ) -> Result<ColumnarCutter<'a>> {
        let file = WholeFile::new(input)?;
        if file.size() == 0 {
            return Ok(ColumnarCutter { target, file: None });
        }
        let (written, metadata) = guarded(NAME, || read_footer(&file))?;
        let (fields, mut types) = (metadata.schema().fields().clone(), Vec::new());
        map_leaves(&fields, &mut |leaf| {
            types.push(leaf.clone());
            leaf.clone()
        });
        let mut leaves = vec![Vec::new(); fields.len()];
        for (index, (column, data_type)) in written.columns().iter().zip(&types).enumerate() {
            leaves[written.get_column_root_idx(index)].push(self.leaf(column, data_type));
        }
        let columns =
            fields.iter().zip(&leaves).map(|(field, own)| declared(field, own.first().cloned().and_then(Result::ok)));
        let wanted: Vec<_> = (0..fields.len()).filter(|index| is_wanted(target, fields[*index].name())).collect();
        let maps = if self.is_vectorized { Maps::Object } else { Maps::WrappedPairs };
        let footer = Footer {
            format: NAME,
            size: file.size(),
            columns: columns.collect(),
            leaves: wanted.iter().flat_map(|index| leaves[*index].clone()).collect::<Result<_>>()?,
            style: Style { maps, keeps_nulls: self.is_vectorized, replaces_invalid },
            finding: self.finding(&fields, &wanted),
        };
        let batches = guarded(NAME, || {
            let groups = metadata.metadata().row_groups().iter();
            let rows = groups.map(|it| batch_rows(target, it.num_rows() as u64, it.total_byte_size() as u64)).min();
            let projection = ProjectionMask::roots(metadata.parquet_schema(), wanted);
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
            builder.with_projection(projection).with_batch_size(rows.unwrap_or(1)).build()
        })?;
        Ok(ColumnarCutter { target, file: Some((footer.into(), Box::new(batches))) })
    }

    /// The first of the `wanted` fields with a time that is read otherwise than it was written.
    fn finding(&self, fields: &Fields, wanted: &[usize]) -> Option<Finding> {
        wanted.iter().filter(|_| self.omits_logical_type).find_map(|index| {
            let mut effect = None;
            map_field(&fields[*index], &mut |leaf| {
                effect = effect.or(match leaf {
                    DataType::Time64(TimeUnit::Nanosecond) | DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                        Some("times that are read as counts of nanoseconds")
                    }
                    DataType::Timestamp(_, Some(_)) => Some("timestamps in UTC that are read as having no zone"),
                    DataType::Timestamp(_, None) => Some("local timestamps that are read as UTC, and so may shift"),
                    _ => None,
                });
                leaf.clone()
            });
            let cause = format!("Column '{}' has {}", fields[*index].name(), effect?);
            Some(Finding::new(cause, [("USE_LOGICAL_TYPE".into(), OptionValue::Bare("TRUE".into()))]).silent())
        })
    }

    /// `data_type` is what the column is decoded as.
    fn leaf(&self, column: &ColumnDescriptor, data_type: &DataType) -> Result<Leaf> {
        use ConvertedType::{ENUM, JSON, NONE, UTF8};
        let is_bytes = matches!(data_type, DataType::BinaryView | DataType::FixedSizeBinary(_));
        let is_unmarked = column.logical_type_ref().is_none() && column.converted_type() == NONE;
        Ok(Leaf::from(match data_type {
            _ if column.physical_type() == Physical::INT96 && self.is_vectorized => SqlType::TIMESTAMP_LTZ,
            _ if column.physical_type() == Physical::INT96 => SqlType::TIMESTAMP_NTZ,
            _ if column.logical_type_ref() == Some(&LogicalType::Uuid) => {
                return Ok(Leaf { sql: SqlType::VARCHAR, is_uuid: true });
            }
            _ if matches!(column.converted_type(), UTF8 | ENUM | JSON) => SqlType::VARCHAR,
            _ if is_bytes && is_unmarked && self.binary_as_text => SqlType::VARCHAR,
            _ if self.use_logical_type => return Leaf::of(data_type),
            // Snowflake's documented reading of the older annotations, which has the two kinds the other way round.
            DataType::Time64(TimeUnit::Nanosecond) | DataType::Timestamp(TimeUnit::Nanosecond, _) => SqlType::INTEGER,
            DataType::Timestamp(_, Some(_)) => SqlType::TIMESTAMP_NTZ,
            DataType::Timestamp(_, None) => SqlType::TIMESTAMP_LTZ,
            _ => return Leaf::of(data_type),
        }))
    }
}

/// The schema as it was written, and the metadata to read by.
fn read_footer(file: &WholeFile) -> ParquetResult<(Arc<SchemaDescriptor>, ArrowReaderMetadata)> {
    let options = || ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let written = ArrowReaderMetadata::load(file, options())?.metadata().file_metadata().schema_descr_ptr();
    let raw = SchemaDescriptor::new(as_bytes(&written.root_schema_ptr())?);
    let raw = ArrowReaderMetadata::load(file, options().with_parquet_schema(raw.into()))?;
    let as_view = &mut |leaf: &DataType| if *leaf == DataType::Binary { DataType::BinaryView } else { leaf.clone() };
    let views = Schema::new(map_leaves(raw.schema().fields(), as_view));
    Ok((written, ArrowReaderMetadata::try_new(Arc::clone(raw.metadata()), options().with_schema(views.into()))?))
}

/// The same type with its strings and INT96s as plain bytes, which are stored alike. The library would fail the whole
/// file for one bad string, and wrap a timestamp beyond the year 2262.
fn as_bytes(written: &TypePtr) -> ParquetResult<TypePtr> {
    let info = written.get_basic_info();
    let bytes = |physical| Type::primitive_type_builder(info.name(), physical).with_repetition(info.repetition());
    let changed = match written.as_ref() {
        Type::GroupType { fields, .. } => {
            Type::GroupType { basic_info: info.clone(), fields: fields.iter().map(as_bytes).collect::<Result<_, _>>()? }
        }
        Type::PrimitiveType { physical_type: Physical::INT96, .. } => {
            bytes(Physical::FIXED_LEN_BYTE_ARRAY).with_length(INT96_BYTES).build()?
        }
        Type::PrimitiveType { physical_type: Physical::BYTE_ARRAY, .. }
            if info.converted_type() != ConvertedType::DECIMAL =>
        {
            bytes(Physical::BYTE_ARRAY).build()?
        }
        Type::PrimitiveType { .. } => return Ok(Arc::clone(written)),
    };
    Ok(changed.into())
}
