//! COPY_HISTORY for every table that a session can see, summed up over time.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;

use super::millis;
use crate::catalog::Object;
use crate::engine::Execution;
use crate::storage::{FileLoad, LoadStatus};
use crate::syntax::spell;
use crate::types::limits::{COPY_HISTORY_DAYS, MAX_LISTED_LOADS, MAX_LOAD_PERIODS};
use crate::types::time::midnight;
use crate::types::{Code, Error, Result};

#[derive(Debug, Serialize)]
pub struct LoadReport {
    now: i64,
    /// Oldest first. The last has not ended.
    periods: Vec<Period>,
    /// These two are newest first, and cut short.
    latest: Vec<Load>,
    faulty: Vec<Load>,
}

#[derive(Debug, Default, Serialize)]
struct Period {
    start: i64,
    /// These three count files.
    loaded: u64,
    partial: u64,
    failed: u64,
    rows: u64,
    bytes: u64,
}

#[derive(Debug, Serialize)]
struct Load {
    id: u64,
    time: i64,
    /// Spelt for SQL.
    table: String,
    pipe: Option<String>,
    file: String,
    status: LoadStatus,
    rows: u64,
    errors: u64,
    error: Option<String>,
    line: Option<u64>,
    column: Option<String>,
}

impl Execution {
    /// The last `count` periods of `length`. They start at multiples of it after `origin`. Both are in milliseconds.
    pub fn load_report(&self, length: u32, count: usize, origin: i32) -> Result<LoadReport> {
        if length == 0 || !(1..=MAX_LOAD_PERIODS).contains(&count) {
            let text = format!("A report of loads has from 1 to {MAX_LOAD_PERIODS} periods, which are not empty.");
            return Err(Error::new(Code::INVALID_VALUE, text));
        }
        let (catalog, now, length) = (&self.snapshot.catalog, millis(self.environment().now), i64::from(length));
        let start = now - (now - i64::from(origin)).rem_euclid(length) - (count as i64 - 1) * length;
        let earliest = start.max(now - millis(midnight(COPY_HISTORY_DAYS)));
        let is_shown = |load: &FileLoad| {
            millis(load.loaded_on) >= earliest
                && !load.is_forgotten
                && load.pipe.is_none_or(|receipt| catalog.get(receipt.pipe).is_some())
        };
        let mut loads: Vec<(&Object, &FileLoad)> = Vec::new();
        for table in self.pipeline_objects()? {
            let own = self.snapshot.load_history(table.id).loads();
            loads.extend(own.filter(|load| is_shown(load)).map(|load| (table, &**load)));
        }
        let period = |index| Period { start: start + index * length, ..Period::default() };
        let mut periods = (0..count as i64).map(period).collect_vec();
        for (_, load) in &loads {
            periods[(((millis(load.loaded_on) - start) / length) as usize).min(count - 1)].add(load);
        }
        let newest = |is_wanted: fn(&FileLoad) -> bool| {
            let wanted = loads.iter().filter(|(_, load)| is_wanted(load));
            let newest = wanted.k_smallest_by_key(MAX_LISTED_LOADS, |(_, load)| Reverse((load.loaded_on, load.id)));
            newest.map(|(table, load)| self.listed_load(table, load)).collect()
        };
        Ok(LoadReport { now, periods, latest: newest(|_| true), faulty: newest(|it| it.status != LoadStatus::Loaded) })
    }

    fn listed_load(&self, table: &Object, load: &FileLoad) -> Load {
        let (pipe, error) = (load.pipe.and_then(|it| self.snapshot.catalog.get(it.pipe)), load.first_error.as_ref());
        Load {
            id: load.id,
            time: millis(load.loaded_on),
            table: format!("{}.{}", self.spelt_schema(table), spell(&table.name)),
            pipe: pipe.map(|pipe| pipe.name.clone()),
            file: load.file_name.clone(),
            status: load.status,
            rows: load.rows_loaded,
            errors: load.errors_seen,
            error: error.map(|error| error.message.clone()),
            line: error.and_then(|error| error.place).map(|(line, _)| line),
            column: error.and_then(|error| error.column.clone()),
        }
    }
}

impl Period {
    fn add(&mut self, load: &FileLoad) {
        *match load.status {
            LoadStatus::Loaded => &mut self.loaded,
            LoadStatus::PartiallyLoaded => &mut self.partial,
            LoadStatus::Failed => &mut self.failed,
        } += 1;
        self.rows += load.rows_loaded;
        self.bytes += load.content.as_ref().map_or(0, |content| content.stamp.size);
    }
}
