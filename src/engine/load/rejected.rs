//! The rows that loads have rejected, kept with their table for THAW$REJECTED_ROWS.
//!
//! They are part of the load's commit, so a load that is rolled back, aborted or interrupted leaves none.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::catalog::ObjectId;
use crate::formats::RowError;
use crate::storage::{Change, Record, RecordLog};
use crate::types::Result;
use crate::types::limits::{MAX_REJECTED_BYTES, MAX_REJECTED_ROWS_PER_FILE, MAX_REJECTED_TEXT_BYTES};

/// The way by which rows came.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Route {
    pub pipe: Option<String>,
    pub channel: Option<String>,
    /// Its path within the stage.
    pub file: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct BadRow {
    pub line: u64,
    pub column: Option<String>,
    pub error: String,
    /// `None` in a format that is not text.
    pub text: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RejectedRow {
    pub on: i128,
    pub route: Route,
    pub row: BadRow,
}

impl Record for RejectedRow {
    const KIND: &'static str = "rejected row";
}

/// The first bad rows of a file, each after its number, in whatever order its blocks are read.
#[derive(Debug, Default)]
pub(super) struct FirstBadRows(Vec<(u64, BadRow)>);

impl FirstBadRows {
    /// `errors` are those of one block, in order.
    pub fn add(&mut self, errors: &[RowError]) {
        let Some(first) = errors.first() else { return };
        let place = self.0.partition_point(|(number, _)| *number <= first.row);
        let kept = errors.iter().take(MAX_REJECTED_ROWS_PER_FILE - place).map(|error| {
            let text = error.record.as_deref().map(shortened);
            (error.row, BadRow { line: error.place.line, column: error.column.clone(), error: error.message(), text })
        });
        self.0.splice(place..place, kept);
        self.0.truncate(MAX_REJECTED_ROWS_PER_FILE);
    }
}

fn shortened(text: &str) -> String {
    match text.len() > MAX_REJECTED_TEXT_BYTES {
        true => format!("{}...", &text[..text.floor_char_boundary(MAX_REJECTED_TEXT_BYTES)]),
        false => text.to_owned(),
    }
}

/// The newest rejected rows of one load. It holds no more than a table would keep.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Rejections {
    rows: VecDeque<RejectedRow>,
    bytes: usize,
}

impl Rejections {
    pub fn add(&mut self, FirstBadRows(rows): FirstBadRows, route: &Route, on: i128) {
        let size = |row: &BadRow| size_of::<BadRow>() + row.error.len() + row.text.as_ref().map_or(0, String::len);
        for (_, row) in rows {
            self.bytes += size(&row);
            self.rows.push_back(RejectedRow { on, route: route.clone(), row });
            while self.bytes > MAX_REJECTED_BYTES
                && let Some(oldest) = self.rows.pop_front()
            {
                self.bytes -= size(&oldest.row);
            }
        }
    }

    pub fn append(&mut self, other: Self) {
        self.rows.extend(other.rows);
        self.bytes += other.bytes;
    }

    pub fn change(&self, table: ObjectId) -> Result<Option<Change>> {
        let log = (!self.rows.is_empty()).then(|| RecordLog::appending(table, &self.rows, MAX_REJECTED_BYTES));
        Ok(log.transpose()?.map(Change::Log))
    }
}
