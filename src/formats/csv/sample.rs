//! Splits the first records of a file into text, for judging what format the file is in.

use std::borrow::Cow;

use super::CsvFormat;
use super::split::{Field, Split, Splitter};

pub struct Cell<'t> {
    pub text: Cow<'t, str>,
    pub is_quoted: bool,
}

pub struct SampleRow<'t> {
    pub cells: Vec<Cell<'t>>,
    /// What SKIP_HEADER must be to reach it, and to pass it.
    pub lines_before: u64,
    pub lines_through: u64,
    /// Whether a quote in it is followed by more text, or is never closed.
    pub is_malformed: bool,
}

impl CsvFormat {
    /// At most `most` records. Unless the text `is_whole`, one that it cuts off is left out.
    pub(in crate::formats) fn sample<'t>(&self, text: &'t str, is_whole: bool, most: usize) -> Vec<SampleRow<'t>> {
        let (splitter, bytes) = (Splitter::new(self), text.as_bytes());
        let (mut rows, mut fields, mut at, mut lines) = (Vec::new(), Vec::new(), 0, 0);
        let cell = |field: &Field| {
            let text = if field.escaped {
                let mut value = Vec::new();
                splitter.unescape(bytes, *field, &mut value);
                String::from_utf8_lossy(&value).into_owned().into()
            } else {
                text.get(field.start..field.end).unwrap_or_default().into()
            };
            Cell { text, is_quoted: field.enclosed }
        };
        while at < bytes.len() && rows.len() < most {
            fields.clear();
            let (next, is_malformed) = match splitter.record(bytes, at, is_whole, usize::MAX, &mut fields) {
                Split::Record(record) => (record.next, record.stray.is_some()),
                Split::Unclosed { .. } if is_whole => (bytes.len(), true),
                _ => break,
            };
            let lines_through = lines + memchr::memchr_iter(self.line_end(), &bytes[at..next]).count().max(1) as u64;
            let cells = fields.iter().map(cell).collect();
            rows.push(SampleRow { cells, lines_before: lines, lines_through, is_malformed });
            (at, lines) = (next, lines_through);
        }
        rows
    }
}

impl Cell<'_> {
    /// Whether it has space around it that no quotes protect.
    pub fn is_padded(&self) -> bool {
        !self.is_quoted && self.text.trim_ascii().len() < self.text.len()
    }
}

impl SampleRow<'_> {
    /// The text of a field without the space around it. Empty past the last.
    pub fn text(&self, field: usize) -> &str {
        self.cells.get(field).map_or("", |cell| cell.text.trim())
    }

    /// Its fields up to the last that holds anything.
    pub fn texts(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.used()).map(|field| self.text(field))
    }

    pub fn used(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.text.trim().is_empty()).map_or(0, |last| last + 1)
    }
}
