//! Finds how a CSV file is punctuated, by splitting its first rows in each likely way and keeping the best result.

use std::cmp::Reverse;

use itertools::Itertools;

use super::header::{Header, Search, is_name, is_value, is_void};
use super::table::Table;
use crate::formats::csv::{Cell, SampleRow};
use crate::formats::spelling::Numeral;
use crate::formats::{CsvFormat, Matching, Target};
use crate::syntax::options::{OptionValue, Options};
use crate::types::Result;
use crate::types::limits::DETECTION_ROWS;

const DELIMITERS: [&str; 4] = [",", ";", "\t", "|"];

/// One way to read a file.
pub struct Dialect<'t> {
    /// All but those about the header.
    pub options: Options,
    pub format: CsvFormat,
    pub table: Table<'t>,
    pub header: Header,
    /// Another delimiter that suits the file as well.
    pub rival: Option<String>,
}

pub struct Trial<'a, 't> {
    pub text: &'t str,
    pub is_whole: bool,
    /// Options that are not in question.
    pub fixed: &'a Options,
    /// A delimiter to try before the usual ones, which wins a tie.
    pub preferred: Option<&'a str>,
    pub target: &'a Target,
}

pub fn text_option(name: &str, text: &str) -> (String, OptionValue) {
    (name.into(), OptionValue::Text(text.into()))
}

pub fn bare_option(name: &str, word: impl ToString) -> (String, OptionValue) {
    (name.into(), OptionValue::Bare(word.to_string()))
}

/// Whether lines end in CR alone. A line break within quotes may be of another kind.
pub fn has_bare_returns(text: &str) -> bool {
    let mut is_quoted = false;
    let first_end = text.bytes().position(|byte| {
        is_quoted ^= byte == b'"';
        !is_quoted && matches!(byte, b'\r' | b'\n')
    });
    match first_end {
        Some(end) if text.contains('\n') => text[end..].starts_with('\r') && !text[end..].starts_with("\r\n"),
        _ => text.contains('\r') && !text.contains('\n'),
    }
}

/// The delimiter that a first line such as `sep=;` declares to a spreadsheet.
pub fn declared_delimiter(text: &str) -> Option<&str> {
    let (delimiter, rest) = text.strip_prefix("sep=")?.split_at_checked(1)?;
    rest.starts_with(['\r', '\n']).then_some(delimiter)
}

/// Whether a field would be split by another delimiter. A comma in a number, or before a space, is none.
pub fn holds_delimiter(cell: &Cell, delimiter: &str) -> bool {
    let text = &*cell.text;
    !cell.is_quoted && text.contains(delimiter) && text.replace(", ", "").contains(delimiter) && !is_value(text.trim())
}

impl<'t> Trial<'_, 't> {
    pub fn best(&self) -> Result<Dialect<'t>> {
        let given = self.fixed.get("FIELD_DELIMITER").and_then(OptionValue::as_str);
        if let Some(delimiter) = given.or(declared_delimiter(self.text)) {
            return self.delimited(delimiter);
        } else if self.is_column_of_numerals() {
            return self.delimited("NONE");
        }
        let present = self.preferred.into_iter().chain(DELIMITERS).unique().filter(|it| self.text.contains(*it));
        let mut viable = present.filter_map(|it| self.delimited(it).ok()).filter(Dialect::is_viable).collect_vec();
        if viable.len() > 1 {
            viable.sort_by_cached_key(|dialect| Reverse(dialect.merit(self.target)));
        }
        let mut viable = viable.into_iter();
        let Some(best) = viable.next() else { return self.delimited(self.preferred.unwrap_or(",")) };
        let rival = viable.next().filter(|next| next.merit(self.target) == best.merit(self.target));
        Ok(Dialect { rival: rival.and_then(|rival| rival.format.field_delimiter), ..best })
    }

    /// A name above numbers such as `12,5` is one column, though it could be split into a title and two.
    fn is_column_of_numerals(&self) -> bool {
        let mut lines = self.text.split(['\r', '\n']).map(str::trim).filter(|line| !is_void(line)).take(DETECTION_ROWS);
        let is_one_name = |line: &str| is_name(line) && !DELIMITERS.iter().any(|delimiter| line.contains(delimiter));
        lines.next().is_some_and(is_one_name)
            && lines.clone().any(|line| line.contains(','))
            && lines.all(|line| Numeral::parse(line).is_some())
    }

    /// The best reading with this delimiter.
    fn delimited(&self, delimiter: &str) -> Result<Dialect<'t>> {
        let mut options = Options::from([
            text_option("FIELD_DELIMITER", delimiter),
            // Even if the first rows have no quotes, later ones may.
            text_option("FIELD_OPTIONALLY_ENCLOSED_BY", "\""),
            // People's files have paths such as `C:\temp\` more often than escapes.
            bare_option("ESCAPE_UNENCLOSED_FIELD", "NONE"),
            bare_option("SKIP_BLANK_LINES", "TRUE"),
        ]);
        options.extend(has_bare_returns(self.text).then(|| text_option("RECORD_DELIMITER", "\r")));
        let mut best = self.split(options)?;
        let mut adopt = |option: (String, OptionValue),
                         is_worth_trying: fn(&Table) -> bool,
                         is_better: fn(&Table, &Table) -> bool| {
            let options =
                is_worth_trying(&best.table).then(|| best.options.clone().into_iter().chain([option]).collect());
            if let Some(Ok(other)) = options.map(|options| self.split(options))
                && is_better(&other.table, &best.table)
            {
                best = other;
            }
        };
        let has_faults: fn(&Table) -> bool = |table| table.faults() > 0;
        let has_fewer: fn(&Table, &Table) -> bool = |new, old| new.faults() < old.faults();
        adopt(bare_option("TRIM_SPACE", "TRUE"), |table| table.is_padded(), |_, _| true);
        adopt(bare_option("TRIM_SPACE", "TRUE"), has_faults, has_fewer);
        if self.text.contains('\'') {
            adopt(
                text_option("FIELD_OPTIONALLY_ENCLOSED_BY", "'"),
                |table| table.quoted_cells() == 0,
                |new, old| new.quoted_cells() * 2 >= new.rows.len().max(1) && new.faults() <= old.faults(),
            );
        }
        if self.text.contains('\\') {
            adopt(text_option("ESCAPE", "\\"), has_faults, has_fewer);
            adopt(text_option("ESCAPE_UNENCLOSED_FIELD", "\\"), has_faults, has_fewer);
        }
        if declared_delimiter(self.text).is_some() && !best.table.rows.is_empty() {
            best.table.rows.remove(0);
        }
        let header = Search::new(&best.table, self.target).header();
        Ok(Dialect { header, ..best })
    }

    fn split(&self, mut options: Options) -> Result<Dialect<'t>> {
        options.extend(self.fixed.clone());
        let format = CsvFormat::new(&options)?;
        let table = Table::read(&format, self.text, self.is_whole, DETECTION_ROWS);
        Ok(Dialect { options, format, table, header: Header::Absent, rival: None })
    }
}

impl<'t> Dialect<'t> {
    pub fn header_row(&self) -> Option<&SampleRow<'t>> {
        match self.header {
            Header::At(index) => self.table.rows.get(index),
            Header::Absent | Header::Unsure(_) => None,
        }
    }

    /// The index of the first row of data.
    pub fn body_start(&self) -> usize {
        if let Header::At(index) = self.header { index + 1 } else { 0 }
    }

    pub fn names(&self) -> Vec<String> {
        self.header_row().map(|row| row.texts().map_into().collect()).unwrap_or_default()
    }

    /// How many fields a record has.
    pub fn width(&self) -> usize {
        self.header_row().map_or(self.table.width, SampleRow::used)
    }

    fn is_viable(&self) -> bool {
        self.width() > 1 && (self.header_row().is_some() || self.table.regular_rows() * 2 > self.table.rows.len())
    }

    /// Greater is better: names that match, the table's width, regular rows, no other delimiter left, typed values.
    fn merit(&self, target: &Target) -> (usize, bool, usize, Reverse<usize>, usize) {
        let matches = self.header_row().map_or(0, |row| Search::new(&self.table, target).matches(row));
        let fits = target.matching == Matching::InOrder && self.width() == target.columns.len();
        let cells = || self.table.rows.iter().flat_map(|row| &row.cells);
        let unsplit = cells().filter(|cell| DELIMITERS.iter().any(|it| holds_delimiter(cell, it))).count();
        let typed = cells().filter(|cell| is_value(cell.text.trim())).count();
        (matches, fits, self.table.regular_rows(), Reverse(unsplit), typed)
    }
}
