//! Finds the header of a CSV file.
//!
//! A row is the header if it names the table's columns, or if it has words wherever the rows below have numbers or
//! dates. Only above such a row is anything taken for a title, so that a first row of data is never lost as one.

use std::cmp::Reverse;

use itertools::Itertools;

use super::table::Table;
use crate::formats::csv::SampleRow;
use crate::formats::spelling::{Numeral, WrittenDate};
use crate::formats::target::loose_name;
use crate::formats::{Matching, Target};
use crate::types::SqlType;
use crate::types::limits::HEADER_SEARCH_ROWS;
use crate::types::time::Moment;

const NULL_WORDS: [&str; 11] = ["\\N", "NULL", "NONE", "NIL", "NA", "N/A", "#N/A", "NAN", "INF", "UNKNOWN", "-"];
const BOOLEAN_WORDS: [&str; 8] = ["T", "F", "YES", "NO", "Y", "N", "ON", "OFF"];
/// A word with more digits is a key or a hash.
const MOST_DIGITS_IN_NAME: usize = 4;

/// Each holds the index of a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Header {
    Absent,
    At(usize),
    /// It may as well be data.
    Unsure(usize),
}

/// Whether the text stands for no value.
pub fn is_void(text: &str) -> bool {
    text.is_empty() || NULL_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Whether the text is a value of some type other than text.
pub fn is_value(text: &str) -> bool {
    if !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") || text.starts_with("{\"");
    }
    Numeral::parse(text).is_some()
        || WrittenDate::parse(text).is_some()
        || text.starts_with("{\"")
        || (text.contains(':') && Moment::detect_time(text).or_else(|| Moment::detect(text)).is_some())
}

pub fn is_name(text: &str) -> bool {
    text.chars().find(|character| character.is_alphanumeric()).is_none_or(char::is_alphabetic)
        && text.bytes().filter(u8::is_ascii_digit).count() <= MOST_DIGITS_IN_NAME
        && !(is_void(text) || is_value(text) || text.contains('@') || text.contains("://"))
}

pub struct Search<'a> {
    table: &'a Table<'a>,
    /// The names of the target's columns, as [`loose_name`] has them. A query's columns have none.
    names: Vec<String>,
    /// The fields that do not hold text, each with whether it is a BOOLEAN column's.
    typed: Vec<(usize, bool)>,
    /// Whether fields go to columns in order, and every column would take a word.
    takes_words: bool,
}

impl<'a> Search<'a> {
    pub fn new(table: &'a Table<'a>, target: &Target) -> Self {
        let names =
            target.columns.iter().filter(|_| target.is_table()).map(|column| loose_name(&column.name)).collect();
        let declared = |field: usize| {
            target.columns.get(field).filter(|_| target.matching == Matching::InOrder).map(|column| column.sql)
        };
        // The later half is clear of the title and the header, or nearly so.
        let body = &table.rows[table.rows.len() / 2..];
        let is_typed = |field: &usize| {
            let texts = body.iter().take(HEADER_SEARCH_ROWS).map(|row| row.text(*field)).filter(|text| !is_void(text));
            declared(*field).is_some_and(|sql| !sql.is_text() && !sql.is_binary())
                || texts.clone().filter(|text| is_value(text)).count() * 2 >= texts.count().max(1)
        };
        let typed = (0..table.used).filter(is_typed).map(|field| (field, declared(field) == Some(SqlType::Boolean)));
        let takes_words = (0..table.used).all(|field| declared(field).is_some_and(|sql| sql.is_text()));
        Self { table, names, typed: typed.collect(), takes_words }
    }

    pub fn header(&self) -> Header {
        let top = &self.table.rows[..self.table.rows.len().min(HEADER_SEARCH_ROWS)];
        let first_data = top.iter().position(|row| self.is_data(row)).unwrap_or(top.len());
        let named = top.iter().take(first_data + 1).positions(|row| self.names_columns(row));
        // One name among others is too little to make a title of what is above it.
        let named = named.filter(|index| *index == 0 || self.matches(&top[*index]) >= top[*index].used().min(2));
        if let Some(best) = named.max_by_key(|index| (self.matches(&top[*index]), Reverse(*index))) {
            return Header::At(best);
        }
        let names_all = |row: &SampleRow| self.names_columns(row) && self.matches(row) == row.used();
        let first_full = top.iter().position(|row| self.is_full(row));
        match top[..first_data].iter().positions(|row| self.contrasts(row)).collect_vec()[..] {
            [only] => Header::At(only),
            [.., last] => Header::Unsure(last),
            [] => (top.iter().position(names_all).or(first_full.filter(|index| self.may_be_header(*index))))
                .map_or(Header::Absent, Header::Unsure),
        }
    }

    /// Whether the evidence for a header is too slight to drop rows that would otherwise be loaded or refused.
    pub fn could_be_data(&self, header: usize) -> bool {
        let (row, above) = (&self.table.rows[header], &self.table.rows[..header]);
        let is_record = |row: &SampleRow| row.texts().filter(|text| !text.is_empty()).count() > 1;
        match self.matches(row) {
            _ if self.names.is_empty() => false,
            0 => self.takes_words || above.iter().any(is_record),
            1 => row.used() > 1 && !self.contrasts(row),
            _ => false,
        }
    }

    /// How many of a row's fields name a column.
    pub fn matches(&self, row: &SampleRow) -> usize {
        if self.names.is_empty() {
            0
        } else {
            row.texts().filter(|text| self.names.contains(&loose_name(text))).count()
        }
    }

    fn names_columns(&self, row: &SampleRow) -> bool {
        let (matches, used) = (self.matches(row), row.used());
        let names_all = matches == used && used == self.names.len();
        matches > 0
            && matches * 2 >= used.min(self.names.len())
            && (names_all || (used >= self.table.used && !row.texts().any(is_value)))
    }

    fn is_full(&self, row: &SampleRow) -> bool {
        row.texts().filter(|text| !text.is_empty()).count() * 2 > self.table.used
    }

    /// What a row has in the typed fields, each with whether that is a word which no value is.
    fn typed_texts<'r>(&'r self, row: &'r SampleRow) -> impl Iterator<Item = (&'r str, bool)> + Clone {
        self.typed.iter().map(|(field, is_boolean)| {
            let text = row.text(*field);
            let is_flag = *is_boolean && BOOLEAN_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
            (text, !is_flag && is_name(text))
        })
    }

    fn is_data(&self, row: &SampleRow) -> bool {
        row.cells.len() >= self.table.used && self.is_full(row) && self.typed_texts(row).all(|(_, is_word)| !is_word)
    }

    fn contrasts(&self, row: &SampleRow) -> bool {
        // A data frame leaves its index unnamed.
        let is_indexed = row.text(0).is_empty() && self.typed.first().is_some_and(|(field, _)| *field == 0);
        let is_convincing = match self.typed_texts(row).skip(is_indexed.into()).collect_vec()[..] {
            // `A1` above `100` may be a code like the others.
            [(text, is_word)] => is_word && !text.contains(|character: char| character.is_ascii_digit()),
            ref texts => !texts.is_empty() && texts.iter().all(|(_, is_word)| *is_word),
        };
        is_convincing && row.used() >= self.table.used && self.is_full(row) && !row.texts().any(is_value)
    }

    fn may_be_header(&self, index: usize) -> bool {
        let (row, below) = (&self.table.rows[index], &self.table.rows[index + 1..]);
        let is_unique = |field: usize, text: &str| below.iter().all(|other| other.text(field) != text);
        let is_unlike_data = |(field, text): (usize, &str)| is_name(text) && is_unique(field, text);
        let has_no_flag = self.typed_texts(row).all(|(text, is_word)| is_word || text.is_empty());
        (has_no_flag && row.texts().enumerate().filter(|(_, text)| !text.is_empty()).all(is_unlike_data))
            || row
                .texts()
                .zip(&self.names)
                .enumerate()
                .any(|(field, (text, name))| loose_name(text) == *name && is_unique(field, text))
    }
}
