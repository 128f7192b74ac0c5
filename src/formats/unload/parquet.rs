//! Parquet, with the types that Snowflake gives each column.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, Decimal128Array, RecordBatch, StringViewArray, Time64MicrosecondArray, TimestampMillisecondArray,
};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::{CANNOT_UNLOAD, Counted, WrittenFile, write_failed};
use crate::formats::format::Chosen;
use crate::types::limits::ROW_GROUP_BYTES;
use crate::types::render::render;
use crate::types::time::NANOS_PER_MILLI;
use crate::types::{ColumnReader, Error, Result, ResultColumn, Settings, SqlType, TimestampKind};

/// Rows written between two looks at the file's size.
const STRIDE_ROWS: usize = 1024;
const NANOS_PER_MICRO: i128 = 1000;
/// Snowflake writes TIMESTAMP_MILLIS, which Parquet defines as adjusted to UTC.
const ZONE: &str = "UTC";

pub struct ParquetLayout {
    schema: SchemaRef,
    types: Vec<SqlType>,
    compression: Compression,
    zone: Option<&'static str>,
    settings: Settings,
}

impl ParquetLayout {
    pub(super) fn new(
        chosen: &Chosen,
        columns: &[ResultColumn],
        has_header: bool,
        settings: &Settings,
    ) -> Result<Self> {
        let compression = match chosen.text("COMPRESSION").unwrap_or_default().to_ascii_uppercase().as_str() {
            "AUTO" if chosen.flag("SNAPPY_COMPRESSION") => Compression::SNAPPY,
            "SNAPPY" => Compression::SNAPPY,
            "AUTO" | "NONE" => Compression::UNCOMPRESSED,
            other => return Err(Error::unsupported(format!("unloading to Parquet with COMPRESSION = {other}"))),
        };
        // These options load a timestamp that is adjusted to UTC as an instant, which the session's zone then shifts.
        let zone = (!chosen.flag("USE_LOGICAL_TYPE") && !chosen.flag("USE_VECTORIZED_SCANNER")).then_some(ZONE);
        let field = |(index, column): (usize, &ResultColumn)| {
            let name = if has_header { column.name.clone() } else { format!("_COL_{index}") };
            Ok(Field::new(name, stored_type(column, zone)?, true))
        };
        let schema = Schema::new(columns.iter().enumerate().map(field).collect::<Result<Vec<_>>>()?).into();
        Ok(Self {
            schema,
            types: columns.iter().map(ResultColumn::sql).collect(),
            compression,
            zone,
            settings: settings.clone(),
        })
    }

    pub fn extension(&self) -> &'static str {
        if self.compression == Compression::SNAPPY { ".snappy.parquet" } else { ".parquet" }
    }

    fn convert(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let arrays = batch.columns().iter().zip(&self.types).map(|(array, sql)| self.stored_values(array, *sql));
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), arrays.collect::<Result<_>>()?)?)
    }

    fn stored_values(&self, array: &ArrayRef, sql: SqlType) -> Result<ArrayRef> {
        let column = ColumnReader::new(array, sql)?;
        let rows = (0..array.len()).map(|row| (!column.is_null(row)).then_some(row));
        let counts = rows.clone().map(|row| row.map(|row| column.count(row)));
        Ok(match sql {
            SqlType::Number { precision, scale } => {
                Arc::new(counts.collect::<Decimal128Array>().with_precision_and_scale(precision, scale.cast_signed())?)
            }
            SqlType::Time { .. } => Arc::new(
                counts.map(|nanos| Some((nanos? / NANOS_PER_MICRO) as i64)).collect::<Time64MicrosecondArray>(),
            ),
            SqlType::Timestamp { .. } => {
                let millis = counts.map(|nanos| Some(nanos?.div_euclid(NANOS_PER_MILLI) as i64));
                Arc::new(millis.collect::<TimestampMillisecondArray>().with_timezone_opt(self.zone))
            }
            SqlType::Variant | SqlType::Object | SqlType::Array | SqlType::Interval => {
                let texts = rows.map(|row| row.map(|row| render(&column.value(row), sql, &self.settings)).transpose());
                Arc::new(texts.collect::<Result<StringViewArray>>()?)
            }
            _ => Arc::clone(array),
        })
    }
}

fn stored_type(column: &ResultColumn, zone: Option<&str>) -> Result<DataType> {
    Ok(match column.sql() {
        SqlType::Number { precision, scale } => DataType::Decimal128(precision, scale.cast_signed()),
        SqlType::Time { .. } => DataType::Time64(TimeUnit::Microsecond),
        SqlType::Timestamp { kind: TimestampKind::Ntz, .. } => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.map(Into::into))
        }
        sql @ SqlType::Timestamp { .. } => {
            let text = format!(
                "Error encountered when unloading to PARQUET: TIMESTAMP_TZ and LTZ types are not supported for \
                 unloading to Parquet. value get: {}",
                sql.base_name()
            );
            return Err(
                Error::new(CANNOT_UNLOAD, text).with_hint(format!("Cast {} to TIMESTAMP_NTZ or to text.", column.name))
            );
        }
        SqlType::Variant | SqlType::Object | SqlType::Array | SqlType::Interval => DataType::Utf8View,
        _ => column.value_type.arrow(),
    })
}

pub struct ParquetFile<W: Write + Send> {
    layout: Arc<ParquetLayout>,
    writer: ArrowWriter<Counted<W>>,
    rows: u64,
}

impl<W: Write + Send> ParquetFile<W> {
    pub fn new(layout: Arc<ParquetLayout>, output: W) -> Result<Self> {
        let properties = WriterProperties::builder().set_compression(layout.compression).build();
        let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Counted::new(output), Arc::clone(&layout.schema), options);
        Ok(Self { layout, writer: writer.map_err(write_failed)?, rows: 0 })
    }

    pub fn write(&mut self, batch: &RecordBatch, max_bytes: u64) -> Result<usize> {
        for start in (0..batch.num_rows()).step_by(STRIDE_ROWS) {
            if self.rows > 0 && (self.writer.bytes_written() + self.writer.in_progress_size()) as u64 >= max_bytes {
                return Ok(start);
            }
            let rows = batch.slice(start, STRIDE_ROWS.min(batch.num_rows() - start));
            self.writer.write(&self.layout.convert(&rows)?).map_err(write_failed)?;
            self.rows += rows.num_rows() as u64;
            if self.writer.in_progress_size() >= ROW_GROUP_BYTES {
                self.writer.flush().map_err(write_failed)?;
            }
        }
        Ok(batch.num_rows())
    }

    pub fn finish(self) -> Result<WrittenFile<W>> {
        let counted = self.writer.into_inner().map_err(write_failed)?;
        Ok(WrittenFile { rows: self.rows, input_bytes: counted.bytes, output: counted.into_output()? })
    }
}
