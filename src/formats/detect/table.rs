//! The first rows of a CSV file, as one format splits them.

use itertools::Itertools;

use crate::formats::CsvFormat;
use crate::formats::csv::{Cell, SampleRow};

pub struct Table<'t> {
    /// Those that hold anything.
    pub rows: Vec<SampleRow<'t>>,
    /// The lines that are blank, and those with delimiters and nothing else, counted from 1.
    pub blank_lines: Vec<u64>,
    pub bare_lines: Vec<u64>,
    /// The number of fields that covers most of its cells.
    pub width: usize,
    /// The same, less the last fields if no row fills them.
    pub used: usize,
}

impl<'t> Table<'t> {
    pub fn read(format: &CsvFormat, text: &'t str, is_whole: bool, most_rows: usize) -> Self {
        let (rows, empty): (Vec<_>, Vec<_>) =
            format.sample(text, is_whole, most_rows).into_iter().partition(|row| row.used() > 0 || row.is_malformed);
        let lines = |is_wanted: fn(&SampleRow) -> bool| {
            empty.iter().filter(|row| is_wanted(row)).map(|row| row.lines_before + 1).collect()
        };
        let widths = rows.iter().map(|row| row.cells.len()).counts();
        let width = widths.into_iter().max_by_key(|(width, rows)| (width * rows, *width)).map_or(0, |(width, _)| width);
        let used = rows.iter().filter(|row| row.cells.len() == width).map(SampleRow::used).max().unwrap_or(0);
        let (blank_lines, bare_lines) = (lines(|row| row.cells.len() == 1), lines(|row| row.cells.len() > 1));
        Self { blank_lines, bare_lines, rows, width, used }
    }

    /// How many rows are well formed and have the usual number of fields.
    pub fn regular_rows(&self) -> usize {
        self.rows.iter().filter(|row| row.cells.len() == self.width && !row.is_malformed).count()
    }

    pub fn faults(&self) -> usize {
        self.rows.len() - self.regular_rows()
    }

    pub fn quoted_cells(&self) -> usize {
        self.rows.iter().flat_map(|row| &row.cells).filter(|cell| cell.is_quoted).count()
    }

    /// Whether some field has space around it in nearly every row. A lone padded value is data.
    pub fn is_padded(&self) -> bool {
        let is_padded = |row: &SampleRow, field: usize| row.cells.get(field).is_some_and(Cell::is_padded);
        (0..self.width).any(|field| {
            let filled = self.rows.iter().filter(|row| row.cells.len() >= self.width && !row.text(field).is_empty());
            filled.clone().filter(|row| is_padded(row, field)).count() * 4 > filled.count().max(1) * 3
        })
    }
}
