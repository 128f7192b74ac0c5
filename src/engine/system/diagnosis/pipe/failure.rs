//! Files that had errors, and the format that would suit them.

use itertools::Itertools;

use super::super::{Finding, sentence};
use super::{Question, Survey};
use crate::catalog::Resolver;
use crate::engine::load::chosen_format;
use crate::engine::pipes::state::table_of;
use crate::formats::Finding as Mismatch;
use crate::stage::StagedFile;
use crate::storage::FileLoad;
use crate::syntax::options::{OptionValue, Options};
use crate::types::Settings;

/// Where a load first went wrong, and how.
fn first_error(load: &FileLoad) -> String {
    let Some(error) = &load.first_error else { return ".".to_owned() };
    let line = error.place.map(|(line, _)| format!(" at line {line}")).unwrap_or_default();
    let column = error.column.as_ref().map(|column| format!(", column {column}")).unwrap_or_default();
    format!("{line}{column}: {}", sentence(&error.message))
}

impl Survey<'_> {
    /// `loaded` says who loaded its good rows.
    pub(super) fn partly_loaded(&self, load: &FileLoad, loaded: &str) -> Finding {
        let rejected = format!("{} row(s) were rejected, the first{}", load.errors_seen, first_error(load));
        Finding::new("PARTIALLY_LOADED", format!("{loaded} {rejected}"))
            .adding(Some("Loading it again would repeat the others, so FIX lists the rejected ones."))
            .fixed_by(self.list_rejected(load))
    }

    /// Skipping bad rows is offered only where the format suits the file. Otherwise the rows that pass may be misread.
    pub(super) fn failed(&self, file: &StagedFile, load: &FileLoad) -> Finding {
        let mismatches = self.examine(file);
        let hint = mismatches.as_ref().filter(|found| !found.is_empty()).map(|found| found.iter().join(" "));
        let finding = Finding::new("FAILED", format!("It failed{}", first_error(load))).adding(hint);
        let has_good_rows = load.content.is_some() && load.errors_seen < load.rows_parsed;
        if let Some(format) = mismatches.as_deref().and_then(|found| self.mended_format(found)) {
            let advice = "FIX loads it so. Later files need that in the pipe's own format.";
            finding.adding(Some(advice)).fixed_by(self.copy(file, [("FILE_FORMAT", OptionValue::Group(format))]))
        } else if has_good_rows && mismatches.is_some_and(|found| found.is_empty()) {
            let advice =
                format!("{} of its {} rows are bad. FIX loads the others.", load.errors_seen, load.rows_parsed);
            finding.adding(Some(advice)).fixed_by(self.copy_good_rows(file))
        } else {
            let advice = "The pipe does not try it again. Once the cause is mended, FIX loads it.";
            finding.adding(Some(advice)).fixed_by(self.copy(file, []))
        }
    }

    /// `None` if the file cannot be read, or enough others have been.
    fn examine(&self, file: &StagedFile) -> Option<Vec<Mismatch>> {
        self.examinations_left.set(self.examinations_left.get().checked_sub(1)?);
        self.loader.as_ref()?.diagnose(&file.stored_path).ok()
    }

    /// `None` unless options mend every mismatch.
    fn mended_format(&self, mismatches: &[Mismatch]) -> Option<Options> {
        if mismatches.is_empty() || mismatches.iter().any(|mismatch| mismatch.options.is_empty()) {
            return None;
        }
        let mending: Options = mismatches.iter().flat_map(|mismatch| mismatch.options.clone()).collect();
        if mending.get("TYPE").is_some_and(|kind| kind.as_str() != Some("AUTO")) {
            return Some(mending);
        }
        let Question { snapshot, object, stage, .. } = self.question;
        let (owner, own) =
            (Resolver::as_owner(&snapshot.catalog, object, "COPY"), self.pipe.copy.options.get("FILE_FORMAT"));
        let table = table_of(&snapshot.catalog, self.pipe)?;
        let format = chosen_format(&owner, own, Some(stage), Some(table), &Settings::default()).ok()?;
        Some(format.into_iter().chain(mending).collect())
    }
}
