//! Opens one staged file, loads it, and makes its entry in load history.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use super::file_rows::FileRows;
use super::metadata::FileFacts;
use super::reading::{Run, Tally};
use super::{Candidate, Importer, Loader, Route, unless_canceled};
use crate::formats::{FileFormat, Input, has_footer};
use crate::stage::Location;
use crate::storage::{Content, FileLoad, FirstError, LoadStatus};
use crate::syntax::copy::OnError;
use crate::types::{Error, Result};

/// Counts the bytes that pass through it.
pub(super) struct Counted<'a, R>(pub R, pub &'a AtomicU64);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|length| _ = self.1.fetch_add(*length as u64, Ordering::Relaxed))
    }
}

/// A staged file, for a reader that records nothing of it.
pub(super) fn open(location: &Location, format: &FileFormat, stored_path: &str) -> Result<Input<'static>> {
    match reads_ranges(location, format, stored_path) {
        true => location.open_ranges(stored_path).map(Input::Ranges),
        false => location.open(stored_path).map(Input::stream),
    }
}

fn reads_ranges(location: &Location, format: &FileFormat, stored_path: &str) -> bool {
    format.reads_ranges() || (format.is_auto() && location.open_ranges(stored_path).is_ok_and(|file| has_footer(&file)))
}

/// What came of reading a file. The content is an error if the file is missing, unreadable or changed.
type Attempt = ((Tally, FileRows), Result<Content>);

impl Loader {
    /// The file's entry in load history, and its rows unless it failed.
    pub(super) fn load_file(&self, importer: &Importer, file: &Candidate, run: &Run) -> Result<(FileLoad, FileRows)> {
        unless_canceled(&run.stop)?;
        let path = file.stored_path.as_str();
        let ((tally, rows), content) = self.attempt(importer, path, run)?;
        let first_error = match (&content, &tally.first_error) {
            (Err(error), _) if importer.on_error == OnError::AbortStatement => return Err(error.clone()),
            // A fault of the file as a whole also explains any error in its rows.
            (Err(error), _) => Some(FirstError { message: error.to_string(), place: None, column: None }),
            (Ok(_), error) => error.as_ref().map(|error| FirstError {
                message: error.message(),
                place: Some((error.place.line, error.place.character)),
                column: error.column.clone(),
            }),
        };
        let passes = content.is_ok() && tally.passes(importer.on_error);
        if passes && tally.good_rows > 0 && !tally.has_values {
            run.valueless_file.get_or_init(|| self.location.path_in_stage(path).to_owned());
        }
        let stored_bytes = content.as_ref().ok().map(|content| content.stamp.size);
        let load = FileLoad {
            id: importer.store.counters.ids(1),
            stored_path: path.to_owned(),
            stage_location: self.location.stage_root().to_owned(),
            file_name: self.location.path_in_stage(path).to_owned(),
            loaded_on: importer.store.clock.now(),
            status: match tally.errors_seen {
                _ if !passes => LoadStatus::Failed,
                0 => LoadStatus::Loaded,
                _ => LoadStatus::PartiallyLoaded,
            },
            bytes_parsed: stored_bytes.filter(|_| !importer.format.is_text()).unwrap_or(tally.bytes_parsed),
            rows_parsed: tally.rows_parsed,
            rows_loaded: if passes { tally.good_rows } else { 0 },
            errors_seen: tally.errors_seen + u64::from(content.is_err() && !tally.is_broken),
            error_limit: importer.on_error.error_limit(tally.rows_parsed),
            content: content.ok(),
            first_error,
            pipe: file.pipe,
            pipe_name: self.pipe_name.clone(),
            is_forgotten: false,
        };
        // The errors in a file that was changed or cut off while it was read say nothing of its rows.
        if load.errors_seen > 0 && load.content.is_some() {
            let pipe = self.pipe_name.as_ref().map(|pipe| pipe.name.clone());
            let route = Route { pipe, channel: None, file: Some(load.file_name.clone()) };
            run.rejections.lock().add(tally.bad_rows, &route, load.loaded_on);
        }
        Ok((load, if passes { rows } else { FileRows::default() }))
    }

    fn attempt(&self, importer: &Importer, path: &str, run: &Run) -> Result<Attempt> {
        let (location, read_bytes) = (&self.location, &run.progress.read_bytes);
        let unopened = |error: Error| Ok((Default::default(), Err(error)));
        if let Some(error) = importer.misfits.get(location.path_in_errors(path)) {
            return unopened(error.clone());
        }
        let facts = match FileFacts::of(location, path, importer.shape.metadata(), importer.store.clock.now()) {
            Ok(facts) => facts,
            Err(error) => return unopened(error),
        };
        let read = |input: Input| importer.read_input(location.path_in_errors(path), input, &facts, run);
        if reads_ranges(location, &importer.format, path) {
            location.open_ranges(path).map_or_else(unopened, |file| {
                let outcome = read(Input::Ranges(file.clone()))?;
                read_bytes.fetch_add(file.size(), Ordering::Relaxed);
                Ok((outcome, location.finish_ranges(path, &file)))
            })
        } else {
            location.open(path).map_or_else(unopened, |mut file| {
                let outcome = read(Input::stream(Counted(&mut file, read_bytes)))?;
                Ok((outcome, location.finish(path, file)))
            })
        }
    }
}
