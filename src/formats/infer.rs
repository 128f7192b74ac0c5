//! Finds the columns that a file has: from its schema, or for CSV and JSON from its values.

use std::collections::HashMap;

use super::{FileFormat, FileType, Input, Reader, RowError, Target};
use crate::types::limits::{MAX_PRECISION, MAX_REMEMBERED_KEYS, READ_WINDOW_BYTES};
use crate::types::number::Decimal;
use crate::types::time::Moment;
use crate::types::variant::Decoded;
use crate::types::{ColumnReader, Error, SqlType, VariantRef};

#[derive(Debug, Clone, PartialEq)]
pub struct FileColumn {
    pub name: String,
    /// `None` while it has held nothing but NULL.
    pub sql: Option<SqlType>,
    pub nullable: bool,
}

impl FileColumn {
    pub(super) fn untyped(name: impl Into<String>) -> Self {
        Self { name: name.into(), sql: None, nullable: true }
    }

    /// The type for a table's column.
    pub fn settled_type(&self) -> SqlType {
        self.sql.unwrap_or(SqlType::VARCHAR)
    }
}

impl FileFormat {
    /// Looks at no more than `most_rows` rows. A bad one is an error, unless it `skips_bad_rows`.
    pub fn infer(
        &self,
        name: &str,
        input: Input,
        most_rows: u64,
        skips_bad_rows: bool,
    ) -> Result<Vec<FileColumn>, RowError> {
        if self.is_auto() {
            return self.describe(name, input, most_rows, skips_bad_rows).map(|description| description.columns);
        }
        self.infer_into(&Target::of_records(), name, input, most_rows, skips_bad_rows)
    }

    /// The same with a target that takes whole records.
    pub(super) fn infer_into(
        &self,
        target: &Target,
        name: &str,
        input: Input,
        most_rows: u64,
        skips_bad_rows: bool,
    ) -> Result<Vec<FileColumn>, RowError> {
        let cutter = self.cutter(name, input, target, READ_WINDOW_BYTES)?;
        let mut survey = Survey::new(self, cutter.declared());
        if !self.is_text() {
            return Ok(survey.columns);
        }
        let mut rows_left = most_rows as usize;
        for block in Reader::new(Ok(cutter)) {
            let (columns, errors) = block.parse()?.sort_out().map_err(RowError::at_start)?;
            if let Some(error) = errors.into_iter().find(|error| !skips_bad_rows && error.row <= most_rows) {
                return Err(error);
            }
            let records = ColumnReader::new(&columns[0], SqlType::Variant).map_err(RowError::at_start)?;
            let rows = columns[0].len().min(rows_left);
            let mut present = (0..rows).filter(|row| !records.is_null(*row));
            present.try_for_each(|row| survey.add(records.variant(row))).map_err(RowError::at_start)?;
            rows_left -= rows;
            if rows_left == 0 {
                break;
            }
        }
        Ok(survey.finish())
    }

    /// The type of a column that holds values of both types.
    pub fn common_type(&self, one: Option<SqlType>, other: Option<SqlType>) -> Option<SqlType> {
        use SqlType::{Date, Float, Number, Timestamp};
        let (Some(one), Some(other)) = (one, other) else { return one.or(other) };
        Some(match (one, other) {
            _ if one == other => one,
            (Number { .. }, Number { .. }) => {
                number(one.leading_digits().max(other.leading_digits()).into(), one.scale().max(other.scale()).into())
            }
            (Number { .. } | Float, Number { .. } | Float) => Float,
            (Date, stamp @ Timestamp { .. }) | (stamp @ Timestamp { .. }, Date) if self.is_text() => stamp,
            _ if self.is_text() => SqlType::VARCHAR,
            _ => SqlType::Variant,
        })
    }
}

struct Survey<'a> {
    format: &'a FileFormat,
    columns: Vec<FileColumn>,
    /// How many of them a header names.
    declared: usize,
    places: HashMap<String, usize>,
}

impl<'a> Survey<'a> {
    fn new(format: &'a FileFormat, columns: Vec<FileColumn>) -> Self {
        let places = columns.iter().enumerate().map(|(place, column)| (column.name.clone(), place)).collect();
        Self { format, declared: columns.len(), columns, places }
    }

    fn add(&mut self, record: VariantRef) -> Result<(), Error> {
        let is_csv = self.format.as_csv().is_some();
        for (key, value) in record.as_object().into_iter().flat_map(|object| object.iter()) {
            let place = match self.places.get(key) {
                Some(place) => *place,
                None if self.columns.len() >= MAX_REMEMBERED_KEYS => {
                    return Err(Error::bad_data(format!("The file has more than {MAX_REMEMBERED_KEYS} columns")));
                }
                None => {
                    self.places.insert(key.to_owned(), self.columns.len());
                    self.columns.push(FileColumn::untyped(key));
                    self.columns.len() - 1
                }
            };
            let so_far = &mut self.columns[place].sql;
            if *so_far != Some(SqlType::VARCHAR) {
                *so_far = self.format.common_type(*so_far, type_of(value.decode(), is_csv));
            }
        }
        Ok(())
    }

    /// JSON's keys have no order but the alphabet's, and `c10` comes after `c9`.
    fn finish(mut self) -> Vec<FileColumn> {
        let is_numbered = matches!(self.format.kind, FileType::Csv(_));
        let order = |column: &FileColumn| (if is_numbered { column.name.len() } else { 0 }, column.name.clone());
        self.columns[self.declared..].sort_by_cached_key(order);
        self.columns
    }
}

fn type_of(value: Decoded, is_csv: bool) -> Option<SqlType> {
    Some(match value {
        Decoded::JsonNull | Decoded::Undefined => return None,
        Decoded::Text(text) => is_csv.then(|| literal_type(text)).flatten().unwrap_or_else(|| text_type(text)),
        Decoded::Number(Decimal { digits, scale }) => {
            let length = digits.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1;
            number(length.saturating_sub(scale.into()).max(1), scale.into())
        }
        Decoded::Array(_) => SqlType::Array,
        Decoded::Object(_) => SqlType::Object,
        scalar => scalar.scalar()?.1,
    })
}

/// The type of a CSV field that spells a number or a boolean.
fn literal_type(text: &str) -> Option<SqlType> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let has_digit = unsigned.bytes().any(|byte| byte.is_ascii_digit());
    if has_digit && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        Some(number(whole.len().max(1), fraction.len()))
    } else if has_digit && text.parse::<f64>().is_ok() {
        Some(SqlType::Float)
    } else {
        ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(text)).then_some(SqlType::Boolean)
    }
}

fn text_type(text: &str) -> SqlType {
    match Moment::detect(text) {
        Some(_) if text.contains(':') || text.trim().contains([' ', 'T']) && text.as_bytes().get(4) == Some(&b'-') => {
            SqlType::TIMESTAMP_NTZ
        }
        Some(_) => SqlType::Date,
        None if text.contains(':') && Moment::detect_time(text).is_some() => SqlType::TIME,
        None => SqlType::VARCHAR,
    }
}

fn number(leading_digits: usize, scale: usize) -> SqlType {
    if leading_digits + scale <= MAX_PRECISION.into() {
        SqlType::number(leading_digits as u8, scale as u8)
    } else {
        SqlType::Float
    }
}
