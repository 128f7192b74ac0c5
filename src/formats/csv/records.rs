//! Turns the records of a block into columns, and decides which of them are bad rows.
//!
//! It goes in strips of rows that stay in the processor's cache. The first pass over a strip splits records and notes
//! where each field lies. The second goes column by column and converts those fields straight into Arrow arrays.

use std::borrow::Cow;

use super::split::{Field, Record, Split, Splitter};
use super::{CsvFormat, Layout};
use crate::formats::chunk::Span;
use crate::formats::column::Column;
use crate::formats::row_error::utf8;
use crate::formats::{Chunk, Fault, Faults, Matching, Spelling, Target};
use crate::types::variant::VariantBuilder;
use crate::types::{Code, Error, Result, Variant, VariantRef};

const SURPLUS_FIELD: Code = Code::new(100_016, "22000");
const STRAY_CHARACTER: Code = Code::new(100_065, "22000");
const MISSING_FIELD: Code = Code::new(100_068, "22000");
const COLUMN_COUNT: Code = Code::new(100_080, "22000");

const STRIP_ROWS: usize = 128;

/// A record that was not skipped.
struct Row {
    /// The index of its first field among the strip's, and how many it has there.
    first_field: usize,
    fields: usize,
}

pub struct Records<'a> {
    format: &'a CsvFormat,
    target: &'a Target,
    layout: &'a Layout,
    splitter: Splitter<'a>,
    bytes: &'a [u8],
    /// The same bytes, if they are all valid. Checking them at once is far cheaper than checking each field.
    text: Option<&'a str>,
    /// Where the next record starts, and how many came before it.
    next: (usize, u64),
    spans: Vec<Span>,
    /// The rows and fields of the current strip.
    rows: Vec<Row>,
    fields: Vec<Field>,
}

impl<'a> Records<'a> {
    /// `bytes` are `count` whole records.
    pub fn new(format: &'a CsvFormat, target: &'a Target, layout: &'a Layout, bytes: &'a [u8], count: usize) -> Self {
        let (splitter, text) = (Splitter::new(format), simdutf8::basic::from_utf8(bytes).ok());
        let (spans, rows, fields) = (Vec::with_capacity(count), Vec::new(), Vec::new());
        Self { format, target, layout, splitter, bytes, text, next: (0, 0), spans, rows, fields }
    }

    /// The file's first record that is not skipped has an error of its own for the wrong number of fields.
    pub fn parse(mut self, has_first_record: bool) -> (Chunk, Vec<Span>) {
        let (target, count, mut faults) = (self.target, self.spans.capacity(), Faults::default());
        let mut columns: Vec<_> = (0..target.columns.len()).map(|index| Column::new(target, index, count)).collect();
        while self.split_strip(has_first_record, &mut faults) {
            for (index, column) in columns.iter_mut().enumerate() {
                match target.matching {
                    Matching::Record => self.push_objects(column, &mut faults),
                    _ => self.push_fields(index, column, &mut faults),
                }
            }
        }
        let mut chunk = Chunk::new(columns.into_iter().map(Column::finish).collect(), self.spans.len(), faults);
        chunk.rows_parsed = self.next.1;
        (chunk, self.spans)
    }

    /// Returns whether there were any rows left.
    fn split_strip(&mut self, has_first_record: bool, faults: &mut Faults) -> bool {
        self.rows.clear();
        self.fields.clear();
        while self.next.0 < self.bytes.len() && self.rows.len() < STRIP_ROWS {
            let (first_field, number) = (self.fields.len(), self.next.1 + 1);
            let split = self.splitter.record(self.bytes, self.next.0, true, self.layout.width, &mut self.fields);
            let Split::Record(record) = split else { break };
            self.next = (record.next, number);
            if self.format.skip_blank_lines
                && (self.splitter.is_blank(&self.bytes[record.start..record.next]) || self.is_leftover(&record))
            {
                continue;
            }
            let is_first = has_first_record && self.spans.is_empty();
            let fault = self.stray_character(&record).or_else(|| self.line_break(first_field));
            if let Some(fault) = fault.or_else(|| self.wrong_width(&record, is_first)) {
                faults.add(self.spans.len(), fault);
            }
            self.rows.push(Row { first_field, fields: self.fields.len() - first_field });
            self.spans.push(Span { start: record.start, end: record.end, number });
        }
        !self.rows.is_empty()
    }

    /// Whether a record has only empty fields, in a format that passes over such rows.
    #[inline]
    fn is_leftover(&self, record: &Record) -> bool {
        let Some(delimiter) = self.format.field_delimiter.as_deref().filter(|_| self.format.is_tidied) else {
            return false;
        };
        self.bytes[record.start..record.end]
            .iter()
            .all(|byte| matches!(byte, b' ' | b'\t') || delimiter.as_bytes() == [*byte])
    }

    /// The strip's rows, each with its index in the block.
    fn numbered_rows(&self) -> impl Iterator<Item = (usize, &Row)> {
        (self.spans.len() - self.rows.len()..).zip(&self.rows)
    }

    fn push_fields(&self, index: usize, column: &mut Column, faults: &mut Faults) {
        let (place, mut unescaped) = (self.layout.fields[index].unwrap_or(usize::MAX), Vec::new());
        let spelling = self.target.spelling(index);
        for (row_index, row) in self.numbered_rows() {
            let field = (place < row.fields).then(|| self.fields[row.first_field + place]);
            if let Some(field) = field
                && spelling.is_none()
                && let Some(text) = self.as_it_stands(field)
                && !self.is_null(text, field)
                && column.push_plain_text(text)
            {
                continue;
            }
            let value = field.map_or(Ok(None), |field| self.value(field, &mut unescaped));
            let value = value.and_then(|value| respelt(value, spelling));
            if let Err(error) = value.and_then(|value| column.push_text(value.as_deref())) {
                column.push_placeholder();
                let at = Some(field.map_or(self.spans[row_index].end, Field::opening));
                faults.add(row_index, Fault { at, ..Fault::conversion(error, Some(self.target.label(index))) });
            }
        }
    }

    /// Each record as an object, whose keys are the header's or else `c1`, `c2` and so on.
    fn push_objects(&self, column: &mut Column, faults: &mut Faults) {
        let widest = self.rows.iter().map(|row| row.fields).max().unwrap_or(0);
        let numbered = (self.layout.header.len()..widest).map(|index| format!("c{}", index + 1));
        let keys: Vec<_> = self.layout.header.iter().cloned().chain(numbered).collect();
        let mut builder = VariantBuilder::default();
        for (index, row) in self.numbered_rows() {
            let object = self.object(&self.fields[row.first_field..][..row.fields], &keys, &mut builder);
            if let Err(error) = object.and_then(|object| column.push_variant(object.view())) {
                column.push_placeholder();
                faults.add(index, Fault::conversion(error, None));
            }
        }
    }

    fn object(&self, fields: &[Field], keys: &[String], builder: &mut VariantBuilder) -> Result<Variant<'static>> {
        let mut unescaped = Vec::new();
        builder.clear();
        builder.begin_object()?;
        for (index, (key, field)) in keys.iter().zip(fields).enumerate() {
            builder.key(key);
            match respelt(self.value(*field, &mut unescaped)?, self.target.spelling(index))? {
                Some(text) => builder.push_text(&text)?,
                None => builder.push_variant(VariantRef::JSON_NULL)?,
            }
        }
        builder.end();
        Ok(builder.finish())
    }

    /// The text of a field, or `None` if it stands for NULL.
    #[inline]
    fn value<'b>(&'b self, field: Field, unescaped: &'b mut Vec<u8>) -> Result<Option<Cow<'b, str>>> {
        let value = if let Some(text) = self.as_it_stands(field) {
            text.into()
        } else if field.escaped {
            self.splitter.unescape(self.bytes, field, unescaped);
            utf8(unescaped, self.format.replace_invalid_characters)?
        } else {
            utf8(&self.bytes[field.start..field.end], self.format.replace_invalid_characters)?
        };
        Ok((!self.is_null(&value, field)).then_some(value))
    }

    /// The text of a field that needs no decoding.
    #[inline(always)]
    fn as_it_stands(&self, field: Field) -> Option<&str> {
        self.text.filter(|_| !field.escaped)?.get(field.start..field.end)
    }

    #[inline(always)]
    fn is_null(&self, text: &str, field: Field) -> bool {
        // Comparing the first bytes spares most values a call.
        self.format.null_if.iter().any(|null| null.as_bytes().first() == text.as_bytes().first() && null == text)
            || (text.is_empty() && !field.enclosed && self.format.empty_field_as_null)
    }

    fn malformed(&self, error: Error, at: usize, field: usize) -> Fault {
        Fault::parsing(error, at, Some(self.layout.label(self.target, field)))
    }

    fn stray_character(&self, record: &Record) -> Option<Fault> {
        let (at, field) = record.stray?;
        let rest = String::from_utf8_lossy(&self.bytes[at..record.next.min(at + 4)]);
        let found = visible(&rest.chars().take(1).collect::<String>());
        let expected = if field + 1 < self.layout.width {
            format!("field delimiter '{}'", visible_delimiter(&self.format.field_delimiter))
        } else {
            format!("record delimiter '{}'", visible_delimiter(&self.format.record_delimiter))
        };
        let error = Error::new(STRAY_CHARACTER, format!("Found character '{found}' instead of {expected}"));
        Some(self.malformed(error, at, field))
    }

    /// With MULTI_LINE = FALSE, a record delimiter within a field.
    fn line_break(&self, first_field: usize) -> Option<Fault> {
        let delimiter = self.format.record_delimiter.as_deref().filter(|_| !self.format.multi_line)?;
        self.fields[first_field..].iter().enumerate().find_map(|(index, field)| {
            let offset = memchr::memmem::find(&self.bytes[field.start..field.end], delimiter.as_bytes())?;
            let text = format!("Record delimiter '{}' found in a field while MULTI_LINE is FALSE", visible(delimiter));
            Some(self.malformed(Error::new(STRAY_CHARACTER, text), field.start + offset, index))
        })
    }

    fn has_only_empty_surplus(&self, record: &Record, width: usize) -> bool {
        self.format.is_tidied && {
            let mut fields = Vec::new();
            self.splitter.record(self.bytes, record.start, true, usize::MAX, &mut fields);
            fields.iter().skip(width).all(|field| self.bytes[field.start..field.end].trim_ascii().is_empty())
        }
    }

    fn wrong_width(&self, record: &Record, is_first: bool) -> Option<Fault> {
        let (found, width) = (record.field_count, self.target.expected_fields?);
        let is_checked = found != width && self.format.error_on_column_count_mismatch;
        if !is_checked || (found > width && self.has_only_empty_surplus(record, width)) {
            return None;
        }
        let fault = if is_first {
            let text = format!(
                "Number of columns in file ({found}) does not match that of the corresponding table ({width}), use \
                 file format option error_on_column_count_mismatch=false to ignore this error"
            );
            self.malformed(Error::new(COLUMN_COUNT, text), record.next, found - 1)
        } else if found > width {
            let text = format!(
                "Field delimiter '{}' found while expecting record delimiter '{}'",
                visible_delimiter(&self.format.field_delimiter),
                visible_delimiter(&self.format.record_delimiter)
            );
            self.malformed(Error::new(SURPLUS_FIELD, text), record.surplus_at.unwrap_or(record.end), width - 1)
        } else {
            let text = format!(
                "End of record reached while expected to parse column '{}'",
                self.layout.label(self.target, found)
            );
            self.malformed(Error::new(MISSING_FIELD, text), record.end, found)
        };
        let hint = match found {
            1 if record.start == record.end => "The line is blank. SKIP_BLANK_LINES = TRUE passes over such lines.",
            1 => "The line has no FIELD_DELIMITER. The file may use another, or have more lines for SKIP_HEADER.",
            _ if self.format.enclosure.is_none() && self.bytes[record.start..record.end].contains(&b'"') => {
                "Quotes are data without FIELD_OPTIONALLY_ENCLOSED_BY."
            }
            _ => return Some(fault),
        };
        Some(Fault { error: fault.error.with_hint(hint), ..fault })
    }
}

fn respelt<'t>(value: Option<Cow<'t, str>>, spelling: Option<&Spelling>) -> Result<Option<Cow<'t, str>>> {
    match (value, spelling) {
        (Some(text), Some(spelling)) => spelling.respell(text).map(Some),
        (value, _) => Ok(value),
    }
}

fn visible(text: &str) -> String {
    text.replace('\n', "\\n").replace('\r', "\\r").replace('\t', "\\t")
}

fn visible_delimiter(delimiter: &Option<String>) -> String {
    visible(delimiter.as_deref().unwrap_or("NONE"))
}
