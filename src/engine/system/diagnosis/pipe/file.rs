//! The state of one file.
//!
//! The table's load history is asked before the pipe's own memory. A pipe knows nothing of what COPY or an earlier
//! pipe has loaded, and no fix may load such a file again.

use super::super::Finding;
use super::{Question, Survey, covers, takes};
use crate::engine::pipes::state::{auto_ingests, history_days};
use crate::engine::pipes::{is_hidden, iso_time, notification};
use crate::stage::{Pattern, StagedFile};
use crate::storage::{FileLoad, LoadStatus, PipeFile};
use crate::types::limits::ACCOUNT_LOAD_HISTORY_DAYS;
use crate::types::time::midnight;

const IF_CLONED: &str = "If the table was cloned or filled from another, check that it does not have the rows already.";

fn gave_rows(load: &FileLoad) -> bool {
    load.status != LoadStatus::Failed && !load.is_forgotten
}

impl Survey<'_> {
    pub(super) fn explain(&self, file: &StagedFile) -> Finding {
        let loads = self.loads.get(file.stored_path.as_str()).map_or(&[][..], Vec::as_slice);
        let in_table: Vec<_> = loads.iter().copied().filter(|load| gave_rows(load)).collect();
        let loaded_before = in_table.last().map(|load| self.loaded_by(load));
        if let Some(finding) = self.on_its_way(file) {
            return finding.adding(loaded_before.map(|by| format!("{by}, and the pipe will load it again.")));
        }
        let as_it_is: Vec<_> = in_table.iter().filter(|load| self.is_as_read(file, load)).collect();
        if let Some(load) = as_it_is.last() {
            let times = as_it_is.len();
            return self.loaded(load).adding((times > 1).then(|| format!("It has been loaded {times} times.")));
        }
        let was_taken = matches!(self.known(&file.stored_path), Some(PipeFile::Done { .. }))
            || loads.iter().any(|load| self.is_own(load));
        let finding = match (&self.question.halts.defect, loads.last()) {
            _ if !takes(self.source, &file.stored_path) => self.out_of_scope(file),
            (Some(defect), _) => return defect.clone(),
            (_, Some(last)) if was_taken && last.status == LoadStatus::Failed => self.after_failure(file, last),
            _ if !in_table.is_empty() => self.changed(file, "It has the name of a loaded file, and other content."),
            (_, Some(last)) if was_taken => self.truncated(file, last),
            _ => self.without_load(file),
        };
        finding.adding(loaded_before.map(|by| format!("{by} with other content, whose rows stay in the table.")))
    }

    /// This reads the file only if it has been touched since the load and kept its size.
    fn is_as_read(&self, file: &StagedFile, load: &FileLoad) -> bool {
        load.content.as_ref().is_some_and(|read| {
            let has_same_bytes = || self.location_of(file).checksum(file).is_ok_and(|now| now == read.checksum);
            read.stamp == file.stamp || (read.stamp.size == file.stamp.size && has_same_bytes())
        })
    }

    fn loaded_by(&self, load: &FileLoad) -> String {
        let catalog = &self.question.snapshot.catalog;
        let loader = match (load.pipe, &load.pipe_name) {
            _ if self.is_own(load) => "The pipe".to_owned(),
            (Some(receipt), Some(name)) if catalog.get(receipt.pipe).is_some() => format!("Pipe {name}"),
            (Some(_), _) => "An earlier pipe".to_owned(),
            (None, _) => "COPY".to_owned(),
        };
        format!("{loader} loaded it at {}", iso_time(load.loaded_on))
    }

    fn loaded(&self, load: &FileLoad) -> Finding {
        let reason = format!("{}: {} row(s).", self.loaded_by(load), load.rows_loaded);
        if load.status == LoadStatus::PartiallyLoaded {
            return self.partly_loaded(load, &reason);
        }
        let is_unknown_here = load.pipe.is_some()
            && takes(self.source, &load.stored_path)
            && !matches!(self.known(&load.stored_path), Some(PipeFile::Done { .. }));
        Finding::new("LOADED", reason).adding(is_unknown_here.then_some("A REFRESH of this pipe may load it again."))
    }

    /// A file that the pipe has queued, or will queue by itself.
    fn on_its_way(&self, file: &StagedFile) -> Option<Finding> {
        let (path, location) = (file.stored_path.as_str(), &self.source.location);
        let is_noticed = || self.looks_for_files() && takes(self.source, path) && !self.passes_over_name(path);
        let finding = match self.known(path) {
            Some(PipeFile::Queued { received_on }) => {
                Finding::new("QUEUED", format!("The pipe queued it at {}.", iso_time(received_on)))
            }
            Some(PipeFile::Done { .. }) => return None,
            Some(PipeFile::Present { stamp, .. }) if !file.stamp.was_written_since(stamp) => return None,
            _ if !is_noticed() => return None,
            _ if location.is_mounted() => Finding::new(
                "ARRIVING",
                "The pipe takes it once it is complete: closed, moved into place or left alone.",
            )
            .adding((file.stamp.size == 0).then_some("It is empty, so its writer may not have started.")),
            _ => Finding::new("ARRIVING", "The pipe takes it when it next lists the stage."),
        };
        Some(self.question.halts.first().cloned().unwrap_or(finding))
    }

    fn looks_for_files(&self) -> bool {
        let Question { engine, object, .. } = self.question;
        let polls = engine.config.poll_interval.is_some() && notification::queue_of(engine, object).is_none();
        auto_ingests(object) && (polls || !self.source.location.is_remote())
    }

    fn passes_over_name(&self, stored_path: &str) -> bool {
        self.source.location.is_mounted() && is_hidden(stored_path)
    }

    fn out_of_scope(&self, file: &StagedFile) -> Finding {
        let (path, location) = (file.stored_path.as_str(), &self.source.location);
        let finding = match self.pipe.pattern().filter(|_| covers(location, path)) {
            Some(pattern) => {
                let seen = location.path_from_here(path);
                Finding::new("PATTERN_MISMATCH", format!("PATTERN '{pattern}' does not match '{seen}'."))
                    .adding(near_miss(pattern, seen, location.path_in_stage(path)))
            }
            None => {
                Finding::new("OUTSIDE_PATH", format!("The pipe reads only paths that start with '{}'.", self.path()))
            }
        };
        match self.neighbours.iter().find(|(_, source)| takes(source, path)) {
            Some((other, _)) => {
                finding.adding(Some(format!("It is for pipe {}.", self.question.snapshot.catalog.full_name(other))))
            }
            None => finding.fixed_by(self.copy(file, [])),
        }
    }

    fn after_failure(&self, file: &StagedFile, load: &FileLoad) -> Finding {
        if load.content.is_none() || self.is_as_read(file, load) {
            return self.failed(file, load);
        }
        self.changed(file, &format!("It failed at {}, and has been changed since.", iso_time(load.loaded_on)))
    }

    fn changed(&self, file: &StagedFile, what: &str) -> Finding {
        let days = history_days(&self.question.snapshot.catalog, &self.question.object);
        let is_ignored = matches!(self.known(&file.stored_path), Some(PipeFile::Done { .. }));
        Finding::new("CHANGED", what)
            .adding(is_ignored.then(|| format!("The pipe ignores a path for {days} days after it took it.")))
            .fixed_by(self.copy(file, []))
    }

    fn truncated(&self, file: &StagedFile, load: &FileLoad) -> Finding {
        let reason =
            format!("{}, and the table was truncated since. A pipe does not forget then.", self.loaded_by(load));
        Finding::new("TRUNCATED", reason).fixed_by(self.copy(file, []))
    }

    /// A file of which the table has no rows, and that this pipe has not tried to load into it.
    fn without_load(&self, file: &StagedFile) -> Finding {
        let Question { object, now, .. } = self.question;
        let finding = match self.known(&file.stored_path) {
            Some(PipeFile::Present { stamp, .. }) if file.stamp.was_written_since(stamp) => self.unnoticed(file),
            Some(PipeFile::Present { seen_on, .. }) if seen_on == object.created_on => {
                Finding::new("BEFORE_PIPE", "It was in the stage before the pipe was created, so it never arrived.")
            }
            Some(PipeFile::Present { seen_on: on, .. } | PipeFile::Done { finished_on: on })
                if now - on > midnight(ACCOUNT_LOAD_HISTORY_DAYS) =>
            {
                let reason =
                    format!("The pipe saw it at {}, and load history does not reach back so far.", iso_time(on));
                return Finding::new("UNCERTAIN", reason);
            }
            Some(PipeFile::Present { seen_on, .. }) => {
                let reason = format!("It was there at {}, when the pipe could not load this table.", iso_time(seen_on));
                Finding::new("PASSED_OVER", reason).adding(Some(IF_CLONED))
            }
            Some(PipeFile::Done { finished_on }) => {
                let reason =
                    format!("The pipe took it at {}, for an earlier table of this name.", iso_time(finished_on));
                Finding::new("TABLE_REPLACED", reason).adding(Some(IF_CLONED))
            }
            _ => self.unnoticed(file),
        };
        finding.fixed_by(self.refresh(file).or_else(|| self.copy(file, [])))
    }

    fn unnoticed(&self, file: &StagedFile) -> Finding {
        match auto_ingests(&self.question.object) {
            true if self.passes_over_name(&file.stored_path) => {
                Finding::new("HIDDEN", "Its name starts with a dot, as that of a file does while it is being written.")
            }
            true => Finding::new("NOT_ANNOUNCED", "The pipe waits for events, and none has come for it."),
            false => {
                Finding::new("NOT_ANNOUNCED", "The pipe has no AUTO_INGEST, so it waits for REFRESH or insertFiles.")
            }
        }
    }
}

/// The usual mistake in a pattern, if undoing one would make it match.
fn near_miss(pattern: &str, seen: &str, from_stage: &str) -> Option<&'static str> {
    let matches = |pattern: &str, path: &str| Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(path));
    if matches(pattern, from_stage) || matches(pattern, &format!("/{from_stage}")) {
        Some("A pipe's PATTERN sees only what follows the pipe's path.")
    } else if seen.strip_suffix(".gz").is_some_and(|plain| matches(pattern, plain)) {
        Some("It would without '.gz', which PUT adds when it compresses a file.")
    } else if matches(&format!("(?i){pattern}"), seen) {
        Some("It would in another case.")
    } else {
        matches(&format!(".*(?:{pattern}).*"), seen).then_some("It must match the whole path, not a part.")
    }
}
