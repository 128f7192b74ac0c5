//! Builds one column of a table from the values in a file.
//!
//! Text converts as a cast of it would, and a value within a document as a cast from VARIANT would. The short cuts
//! here take only values that convert without fault, and leave every other to `types::convert`.

use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Builder, StringViewBuilder};

use super::counts::Counts;
use super::{Cleaning, Spelling, Target, TargetColumn, plain_text};
use crate::types::convert::convert;
use crate::types::limits::MAX_PRECISION;
use crate::types::number::Decimal;
use crate::types::render::render;
use crate::types::variant::JsonParser;
use crate::types::{
    Bounds, Code, ColumnBuilder, Error, Result, ShortDecimal, SqlType, TimestampKind, Value, ValueType, Variant,
    VariantRef, check_value_size,
};

const STRING_EXCEEDS_COLUMN: Code = Code::new(100_074, "54000");

/// The commonest types have builders that take no [`Value`].
enum Values {
    Counts(Counts),
    Dates(Date32Builder),
    Texts(StringViewBuilder),
    Others(ColumnBuilder),
}

/// After an error from any `push`, nothing has been added.
pub(super) struct Column<'a> {
    target: &'a Target,
    column: &'a TargetColumn,
    bounds: Bounds,
    /// Whether dates and times are in no set format, so that ISO ones may be read directly.
    detects_format: bool,
    /// Whether TRIM_SPACE, NULL_IF or a spelling applies to the members of documents.
    cleans: bool,
    spelling: Option<&'a Spelling>,
    json: JsonParser,
    values: Values,
}

impl<'a> Column<'a> {
    pub fn new(target: &'a Target, index: usize, rows: usize) -> Self {
        let column = &target.columns[index];
        let value_type = ValueType::from(column.sql);
        let values = match column.sql {
            _ if value_type.is_count() => Values::Counts(Counts::new(rows)),
            SqlType::Date => Values::Dates(Date32Builder::with_capacity(rows)),
            SqlType::Varchar { .. } => Values::Texts(StringViewBuilder::with_capacity(rows)),
            _ => Values::Others(ColumnBuilder::new(value_type, rows)),
        };
        let detects_format = target.settings.input_format(column.sql).is_auto();
        let spelling = target.spelling(index).filter(|_| !column.sql.is_semi_structured());
        let (bounds, cleans) = (value_type.bounds, target.cleaning != Cleaning::default() || spelling.is_some());
        Self { target, column, bounds, detects_format, cleans, spelling, json: JsonParser::default(), values }
    }

    /// Adds the value that `text` spells, or NULL.
    pub fn push_text(&mut self, text: Option<&str>) -> Result<()> {
        let Some(text) = text else { return self.store(&Value::Null) };
        if self.push_plain_text(text) {
            return Ok(());
        }
        let value = match self.column.sql {
            // A cast would make a VARIANT string of the text; a load parses it.
            sql if sql.is_semi_structured() => {
                convert(self.json.parse(text)?.into(), SqlType::Variant, sql, &self.target.settings)?
            }
            _ => self.converted(text.into(), SqlType::TEXT)?,
        };
        self.store(&value)
    }

    /// Adds a document, or a part of one.
    #[inline]
    pub fn push_variant(&mut self, variant: VariantRef) -> Result<()> {
        if self.column.sql == SqlType::Variant && !self.cleans {
            return self.store(&variant.to_value());
        }
        match variant.decode().scalar() {
            Some((value, sql)) if !value.is_null() => self.push_member(value, sql),
            _ => self.push_cast(variant),
        }
    }

    /// Adds a string that a document holds.
    #[inline(always)]
    pub fn push_text_member(&mut self, text: &str) -> Result<()> {
        if !self.cleans && self.push_plain_text(text) { Ok(()) } else { self.push_member(text.into(), SqlType::TEXT) }
    }

    /// Adds a number that a document holds. As in a VARIANT, it keeps no zeros after its point.
    #[inline(always)]
    pub fn push_number_member(&mut self, number: ShortDecimal) -> Result<()> {
        if !self.cleans && self.push_plain_number(number) {
            return Ok(());
        }
        let Decimal { digits, scale } = number.trimmed();
        self.push_member(Value::Number(digits), SqlType::Number { precision: MAX_PRECISION, scale })
    }

    /// Adds a scalar that a document holds.
    pub fn push_member(&mut self, value: Value, from: SqlType) -> Result<()> {
        let value = if self.cleans { self.cleaned(value, from)? } else { value };
        let to = self.column.sql;
        let converted = match &value {
            Value::Null => Some(Value::Null),
            Value::Text(text) if self.push_plain_text(text) => return Ok(()),
            Value::Number(digits) if to.is_number() => {
                let digits = Decimal { digits: *digits, scale: from.scale() }.digits_at(to.scale());
                digits.filter(|digits| self.bounds.contains(*digits)).map(Value::Number)
            }
            Value::Number(digits) if to == SqlType::Float => {
                Some(Decimal { digits: *digits, scale: from.scale() }.to_float().into())
            }
            _ if from == to => Some(value.clone()),
            Value::Text(_) | Value::Timestamp(_) if to.is_temporal() && (from.is_text() || is_timestamp(to)) => {
                convert(value.clone(), from, to, &self.target.settings).ok()
            }
            _ => None,
        };
        match converted {
            Some(converted) => self.store(&converted),
            None => self.push_cast(Variant::from_value(&value, from)?.view()),
        }
    }

    /// Adds a NULL, even where none is allowed, to hold the place of a bad value.
    pub fn push_placeholder(&mut self) {
        match &mut self.values {
            Values::Counts(counts) => counts.push(None),
            Values::Dates(dates) => dates.append_null(),
            Values::Texts(texts) => texts.append_null(),
            Values::Others(builder) => builder.push_null(),
        }
    }

    pub fn finish(self) -> ArrayRef {
        match self.values {
            Values::Counts(counts) => counts.finish(),
            Values::Dates(mut dates) => Arc::new(dates.finish()),
            Values::Texts(mut texts) => Arc::new(texts.finish()),
            Values::Others(mut builder) => builder.finish(),
        }
    }

    fn push_cast(&mut self, variant: VariantRef) -> Result<()> {
        let value = self.converted(variant.to_value(), SqlType::Variant)?;
        self.store(&value)
    }

    /// Returns whether the text is in one of the spellings that nearly all values have, and so was added.
    #[inline(always)]
    pub fn push_plain_text(&mut self, text: &str) -> bool {
        match (self.column.sql, &mut self.values) {
            (SqlType::Number { .. }, _) => match plain_text::number(text.as_bytes()) {
                Some(number) => return self.push_plain_number(number),
                None => return false,
            },
            (SqlType::Timestamp { kind: TimestampKind::Ntz, precision }, Values::Counts(counts))
                if self.detects_format =>
            {
                let Some(nanos) = plain_text::timestamp(text.as_bytes(), precision) else { return false };
                counts.push(Some(nanos));
            }
            (SqlType::Varchar { length }, Values::Texts(texts)) if text.len() <= length as usize => {
                texts.append_value(text);
            }
            (SqlType::Date, Values::Dates(dates)) if self.detects_format => {
                let Some(days) = plain_text::date(text.as_bytes()) else { return false };
                dates.append_value(days);
            }
            _ => return false,
        }
        true
    }

    /// Returns whether the column holds the number as it is, and so it was added.
    #[inline(always)]
    fn push_plain_number(&mut self, number: ShortDecimal) -> bool {
        if let (SqlType::Number { scale, .. }, Values::Counts(counts)) = (self.column.sql, &mut self.values)
            && let Some(digits) = number.digits_at(scale)
            && self.bounds.contains(digits.into())
        {
            counts.push(Some(digits.into()));
            return true;
        }
        false
    }

    #[inline]
    pub fn store(&mut self, value: &Value) -> Result<()> {
        match (&mut self.values, value) {
            (_, Value::Null) if self.column.nullable => self.push_placeholder(),
            (_, Value::Null) => return Err(Error::new(Code::NULL_IN_NOT_NULL, "NULL result in a non-nullable column")),
            (Values::Counts(counts), _) => counts.push(value.as_count()),
            (Values::Dates(dates), Value::Date(days)) => dates.append_value(*days),
            (Values::Texts(texts), Value::Text(text)) => {
                check_value_size(text.len())?;
                texts.append_value(text);
            }
            (Values::Others(builder), _) => builder.push(value)?,
            _ => return Err(Error::internal(format!("{value:?} does not belong in a {} column", self.column.sql))),
        }
        Ok(())
    }

    /// A cast, but for what becomes of a string that is too long.
    pub fn converted<'v>(&self, value: Value<'v>, from: SqlType) -> Result<Value<'v>> {
        let SqlType::Varchar { length } = self.column.sql else {
            return convert(value, from, self.column.sql, &self.target.settings);
        };
        let Value::Text(text) = convert(value, from, SqlType::TEXT, &self.target.settings)? else {
            return Ok(Value::Null);
        };
        match text.char_indices().nth(length as usize) {
            None => Ok(text.into()),
            Some((end, _)) if self.target.truncates => Ok(text[..end].to_owned().into()),
            Some(_) => {
                let text = format!("User character length limit ({length}) exceeded by string '{text}'");
                Err(Error::new(STRING_EXCEEDS_COLUMN, text))
            }
        }
    }

    fn cleaned<'v>(&self, value: Value<'v>, from: SqlType) -> Result<Value<'v>> {
        let Cleaning { trim_space, null_if } = &self.target.cleaning;
        let is_null = |text: &str| null_if.iter().any(|null| null == text);
        let value = match value {
            Value::Text(text) if *trim_space && text.trim_ascii().len() < text.len() => {
                text.trim_ascii().to_owned().into()
            }
            value => value,
        };
        let is_null = match &value {
            Value::Text(text) => is_null(text),
            Value::Number(_) if !null_if.is_empty() => is_null(&render(&value, from, &self.target.settings)?),
            _ => false,
        };
        Ok(match (value, self.spelling) {
            _ if is_null => Value::Null,
            (Value::Text(text), Some(spelling)) => Value::Text(spelling.respell(text)?),
            (value, _) => value,
        })
    }
}

fn is_timestamp(sql: SqlType) -> bool {
    matches!(sql, SqlType::Timestamp { .. })
}
