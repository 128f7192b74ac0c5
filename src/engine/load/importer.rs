//! Loads bytes into a table, wherever they come from.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::evolve::Trigger;
use super::file::Counted;
use super::file_rows::FileRows;
use super::metadata::FileFacts;
use super::reading::{Run, Tally};
use super::rejected::{Rejections, Route};
use super::shape::Shape;
use crate::catalog::{Object, Table};
use crate::engine::Progress;
use crate::formats::{Category, FileFormat, Input, RowError};
use crate::storage::{Change, Segment, SegmentWriter, Store, TableWrite};
use crate::syntax::copy::OnError;
use crate::syntax::options::{OptionValue, Options};
use crate::types::{Error, Result};

/// A COPY without its source.
#[derive(Clone)]
pub struct Importer {
    pub(super) store: Arc<Store>,
    pub(super) table: Arc<Object>,
    pub(super) definition: Arc<Table>,
    pub(super) format: FileFormat,
    /// Those that `format` was made from.
    pub(super) format_options: Options,
    /// The statement's, over the stage's, over the table's.
    pub(super) options: Options,
    pub(super) shape: Shape,
    pub(super) on_error: OnError,
    /// Set if the table gains the columns that the files have.
    pub(super) evolves: Option<Trigger>,
    /// The files, by name, that the table could not be made to hold.
    pub(super) misfits: HashMap<String, Error>,
}

#[derive(Debug)]
pub struct Imported {
    pub rows_parsed: u64,
    pub rows_loaded: u64,
    pub errors_seen: u64,
    pub first_error: Option<RowError>,
    pub last_error: Option<RowError>,
    /// For the caller to commit.
    pub changes: Vec<Change>,
}

impl Importer {
    pub fn option(&self, name: &str) -> Option<&OptionValue> {
        self.options.get(name)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.option(name).and_then(OptionValue::as_bool) == Some(true)
    }

    /// Loads `input` as one file called `name`, which load history does not record. It blocks.
    pub fn import(
        &self,
        name: &str,
        input: impl Read + Send,
        progress: &Progress,
        canceled: &CancellationToken,
    ) -> Result<Imported> {
        let route = Route { file: Some(name.to_owned()), ..Route::default() };
        self.import_as(None, name, &route, input, &Run::new(1, progress, canceled))
    }

    /// The same for bytes that can be read twice, which lets the table evolve.
    pub fn import_bytes(
        &self,
        name: &str,
        route: &Route,
        bytes: &[u8],
        progress: &Progress,
        canceled: &CancellationToken,
    ) -> Result<Imported> {
        let evolved = self.evolved_for_rows(name, bytes)?;
        self.import_as(evolved.as_ref(), name, route, bytes, &Run::new(1, progress, canceled))
    }

    fn import_as(
        &self,
        evolved: Option<&Self>,
        name: &str,
        route: &Route,
        input: impl Read + Send,
        run: &Run,
    ) -> Result<Imported> {
        let (importer, facts) = (evolved.unwrap_or(self), FileFacts::unstaged(name, self.store.clock.now()));
        let input = Input::stream(Counted(input, &run.progress.read_bytes));
        let (tally, rows) = importer.read_input(name, input, &facts, run)?;
        let mut writer = importer.writer();
        let segments = [rows.keep(&mut writer)?, writer.finish()?].concat();
        let rows_loaded = if tally.passes(self.on_error) { tally.good_rows } else { 0 };
        let (mut changes, mut rejections) = (self.changes(evolved, segments), Rejections::default());
        rejections.add(tally.bad_rows, route, self.store.clock.now());
        changes.extend(rejections.change(self.table.id)?);
        Ok(Imported {
            rows_parsed: tally.rows_parsed,
            rows_loaded,
            errors_seen: tally.errors_seen,
            first_error: tally.first_error,
            last_error: tally.last_error,
            changes,
        })
    }

    /// Under ABORT_STATEMENT, a bad row is an error.
    pub(super) fn read_input(
        &self,
        name: &str,
        input: Input,
        facts: &FileFacts,
        run: &Run,
    ) -> Result<(Tally, FileRows)> {
        let (inspection, input) = self.format.inspect(name, input, self.shape.target());
        let blocks = inspection.read(input);
        let from_footer = blocks.finding();
        if let Some(field) = blocks.padded_field(inspection.target()) {
            run.padded_field.get_or_init(|| (name.to_owned(), field));
        }
        let (mut tally, rows) = self.read(blocks, facts, run)?;
        match tally.first_error.take_if(|_| self.on_error == OnError::AbortStatement) {
            Some(error) => Err(match from_footer {
                Some(finding) if error.category == Category::Conversion => {
                    error.raise(name).with_hint(finding.to_string())
                }
                _ => inspection.explained(error).raise(name),
            }),
            None => {
                run.doubts.judge(name, &inspection, from_footer, tally.first_error.as_ref());
                Ok((tally, rows))
            }
        }
    }

    /// The changes that add the segments, which `evolved` wrote if there is one.
    pub(super) fn changes(&self, evolved: Option<&Self>, added: Vec<Arc<Segment>>) -> Vec<Change> {
        if added.is_empty() {
            return Vec::new();
        }
        let evolved = evolved.filter(|new| !Arc::ptr_eq(&new.table, &self.table));
        let alter =
            evolved.map(|new| Change::Replace { before: Arc::clone(&self.table), after: Arc::clone(&new.table) });
        let definition = Arc::clone(&evolved.unwrap_or(self).definition);
        let write = Change::Write(TableWrite { table: self.table.id, definition, added, deleted: Vec::new() });
        alter.into_iter().chain([write]).collect()
    }

    pub(super) fn writer(&self) -> SegmentWriter {
        let inline_rows = self.shape.target().settings.inline_rows;
        SegmentWriter::for_inserts(Arc::clone(&self.store), Arc::clone(&self.definition), inline_rows)
    }
}
