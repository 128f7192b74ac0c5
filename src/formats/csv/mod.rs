//! Reads CSV as Snowflake does.
//!
//! Whether a newline ends a record depends on every quote before it, so one thread finds where records end. That is
//! little work beside splitting and converting their fields, which is left to whoever takes the block.

mod format;
mod records;
mod sample;
mod split;

use std::sync::Arc;

pub use format::CsvFormat;
use records::Records;
pub(super) use sample::{Cell, SampleRow};
use split::{Field, Split, Splitter};

use super::reader::{Cutter, Work};
use super::row_error::utf8;
use super::window::Window;
use super::{FileColumn, Matching, RowError, Target};
use crate::types::{Code, Error};

const UNCLOSED_FIELD: Code = Code::new(100_066, "22000");

/// Which field of a file's records goes to which column.
struct Layout {
    /// For each column, the index of its field.
    fields: Vec<Option<usize>>,
    /// How many fields of a record matter.
    width: usize,
    /// Empty without PARSE_HEADER.
    header: Vec<String>,
}

impl Layout {
    fn new(target: &Target, header: Vec<String>) -> Result<Self, RowError> {
        let indexes = 0..target.columns.len();
        let fields: Vec<_> = match target.matching {
            Matching::InOrder => indexes.map(Some).collect(),
            Matching::Numbered => target.columns.iter().map(|column| column.position.checked_sub(1)).collect(),
            Matching::Name { .. } => indexes
                .map(|index| target.find(index, &header).map_err(RowError::at_start))
                .collect::<Result<_, _>>()?,
            Matching::Record => return Ok(Self { fields: Vec::new(), width: usize::MAX, header }),
        };
        let used = fields.iter().flatten().max().map_or(0, |last| last + 1);
        Ok(Self { width: used.max(target.expected_fields.unwrap_or(0)), fields, header })
    }

    /// How errors name the column that a field goes to, or the field if it goes to none: `"ORDERS"[5]`.
    fn label(&self, target: &Target, field: usize) -> String {
        match self.fields.iter().position(|own| *own == Some(field)) {
            Some(column) => target.label(column),
            None => format!("\"{}\"[{}]", target.table_name, field + 1),
        }
    }
}

pub struct CsvCutter<'a> {
    format: &'a CsvFormat,
    target: &'a Target,
    splitter: Splitter<'a>,
    window: Window<'a>,
    layout: Arc<Layout>,
    is_past_first_record: bool,
}

impl<'a> CsvCutter<'a> {
    pub fn open(window: Window<'a>, format: &'a CsvFormat, target: &'a Target) -> Result<Self, RowError> {
        let (splitter, layout) = (Splitter::new(format), Layout::new(target, Vec::new())?.into());
        let mut cutter = Self { format, target, splitter, window, layout, is_past_first_record: false };
        cutter.window.skip_lines(format.skip_header, format.line_end())?;
        if format.parse_header {
            cutter.layout = Layout::new(target, cutter.header()?)?.into();
        }
        Ok(cutter)
    }

    fn header(&mut self) -> Result<Vec<String>, RowError> {
        while let Some((length, _)) = self.whole_records(1)? {
            let line = &self.window.bytes()[..length];
            let is_skipped = self.format.skip_blank_lines && self.splitter.is_blank(line);
            let (mut fields, mut name) = (Vec::new(), Vec::new());
            self.splitter.record(line, 0, true, usize::MAX, &mut fields);
            let name_of = |field: &Field| {
                self.splitter.unescape(line, *field, &mut name);
                let name = utf8(&name, self.format.replace_invalid_characters).map(String::from);
                name.map_err(|error| self.window.fatal(error, field.start))
            };
            let names = fields.iter().map(name_of).collect();
            self.window.consume(length);
            if !is_skipped {
                return names;
            }
        }
        Ok(Vec::new())
    }

    /// Reads until the window starts with some whole records. Returns their length and their number.
    fn whole_records(&mut self, most: usize) -> Result<Option<(usize, usize)>, RowError> {
        self.window.top_up();
        loop {
            let (bytes, is_last) = (self.window.bytes(), self.window.reaches_end());
            let (mut length, mut count, mut stopped_by) = (0, 0, None);
            while count < most && length < bytes.len().min(self.window.block_bytes) && stopped_by.is_none() {
                match self.splitter.skip_record(bytes, length, is_last) {
                    Ok(next) => (length, count) = (next, count + 1),
                    Err(split) => stopped_by = Some(split),
                }
            }
            match stopped_by {
                _ if count > 0 => return Ok(Some((length, count))),
                Some(Split::Unclosed { field, at }) if is_last => return Err(self.unclosed(field, at)),
                _ if is_last => return Ok(None),
                _ => self.window.extend("A quote may be left open, or the file may use another RECORD_DELIMITER.")?,
            }
        }
    }

    fn has_row(&self, mut records: &[u8]) -> bool {
        while self.format.skip_blank_lines && !records.is_empty() && self.splitter.is_blank(records) {
            records = &records[self.splitter.skip_record(records, 0, true).unwrap_or(records.len())..];
        }
        !records.is_empty()
    }

    fn unclosed(&self, field: usize, at: usize) -> RowError {
        let quote = char::from(self.window.bytes()[at]);
        let text = format!("matching enclosing character '{quote}' not found before end of file");
        let mut error = self.window.fatal(Error::new(UNCLOSED_FIELD, text), at);
        error.column = Some(self.layout.label(self.target, field));
        error
    }
}

impl<'a> Cutter<'a> for CsvCutter<'a> {
    fn cut(&mut self) -> Result<Option<Work<'a>>, RowError> {
        let Some((length, count)) = self.whole_records(self.target.block_rows())? else { return Ok(None) };
        let passage = self.window.take(length);
        let has_first_record = !self.is_past_first_record;
        self.is_past_first_record = self.is_past_first_record || self.has_row(&passage.bytes);
        let (format, target, layout) = (self.format, self.target, Arc::clone(&self.layout));
        Ok(Some(Box::new(move || {
            let (chunk, spans) = Records::new(format, target, &layout, &passage.bytes, count).parse(has_first_record);
            Ok(chunk.read_from(passage, spans))
        })))
    }

    fn declared(&self) -> Vec<FileColumn> {
        self.layout.header.iter().map(FileColumn::untyped).collect()
    }
}
