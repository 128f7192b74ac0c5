//! Notices about loads that Snowflake would run in the same way, but that may not do what was meant.

use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;
use parking_lot::Mutex;

use super::{Loader, file};
use crate::engine::Execution;
use crate::formats::{Finding, Inspection, RowError};
use crate::stage::Location;
use crate::syntax::copy::CopyInto;
use crate::types::Result;
use crate::types::limits::DIAGNOSED_FILES;

/// What is amiss with the first few files of a statement. The default one judges no file.
#[derive(Debug, Default)]
pub struct Doubts {
    /// How many more files are judged, of those without errors and of those with some.
    allowances: [AtomicUsize; 2],
    found: Mutex<Vec<(String, Finding)>>,
}

impl Doubts {
    pub(super) fn wanted() -> Self {
        Self { allowances: [DIAGNOSED_FILES; 2].map(AtomicUsize::new), ..Self::default() }
    }

    /// `from_footer` is what the file's reader found, and `error` the first that it met.
    pub(super) fn judge(&self, name: &str, file: &Inspection, from_footer: Option<Finding>, error: Option<&RowError>) {
        let allowance = &self.allowances[usize::from(error.is_some())];
        if allowance.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).is_ok() {
            let findings = from_footer.into_iter().chain(file.findings(error));
            let findings = findings.filter(|finding| finding.is_silent || error.is_some());
            self.found.lock().extend(findings.map(|finding| (name.to_owned(), finding)));
        }
    }

    /// A notice for each cause, which names the first file that has it.
    pub fn notices(&self, loader: &Loader, copy: &CopyInto) -> Vec<String> {
        let has_dates = loader.importer.shape.given.columns.iter().any(|column| column.sql.is_temporal());
        let text = copy.transformation.as_ref().map(|it| it.query().to_uppercase()).unwrap_or_default();
        // A transformation that names a format, or edits text, may well know what the file is like.
        let may_misread = has_dates && !["YY", "REPLACE", "SPLIT", "SUBSTR"].iter().any(|sign| text.contains(sign));
        let found = self.found.lock();
        let relevant = found.iter().filter(|(_, finding)| may_misread || !finding.concerns_cast);
        let in_order = relevant.sorted_by_key(|(name, _)| name).unique_by(|(_, finding)| &finding.cause);
        in_order.map(|(name, finding)| about_file(name, finding)).collect()
    }
}

pub(super) fn about_file(name: &str, finding: &Finding) -> String {
    format!("'{name}': {finding}")
}

impl Loader {
    /// Why this file fails to load, or loads wrongly, as far as its first bytes show. It blocks.
    pub fn diagnose(&self, stored_path: &str) -> Result<Vec<Finding>> {
        let (format, target) = (&self.importer.format, self.importer.shape.target());
        Ok(format.diagnose(stored_path, file::open(&self.location, format, stored_path)?, target, None))
    }

    pub fn detects_formats(&self) -> bool {
        self.importer.format.is_auto()
    }
}

impl Execution {
    pub(in crate::engine) fn notice_auto_type(&self) {
        const TEXT: &str =
            "Snowflake lacks TYPE = AUTO. THAW$DETECT_FORMAT('@stage/path') prints a format that it has.";
        // A query may be bound more than once.
        if !self.session.signals.notices.lock().iter().any(|notice| notice == TEXT) {
            self.notice(TEXT);
        }
    }

    /// A path is a prefix, so `@lake/orders` also takes the files in `orders_archive/`.
    pub(in crate::engine) fn notice_sibling_folder<'p>(
        &self,
        location: &Location,
        stored_paths: impl Iterator<Item = &'p str> + Clone,
    ) {
        let prefix = location.stored_path("");
        let own = prefix.rsplit('/').next().unwrap_or_default();
        let mut folder_ends = stored_paths.filter_map(|path| Some(path.strip_prefix(&prefix)?.split_once('/')?.0));
        let has_own_folder = folder_ends.clone().any(str::is_empty);
        // Without such a folder, `2026-03` before `-01/` or `day` before `=1/` is meant as a prefix.
        let is_other_word = |end: &str| end.starts_with(['_', '-']) && !end.contains(|it: char| it.is_ascii_digit());
        let is_sibling = |end: &&str| !end.is_empty() && (has_own_folder || is_other_word(end));
        if let Some(end) = folder_ends.find(is_sibling).filter(|_| !own.is_empty()) {
            self.notice(format!(
                "The path is a prefix, so '{own}' also matches the folder '{own}{end}/'. For one folder, write '{own}/'."
            ));
        }
    }
}
