//! What a check has found.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use regex::Regex;

use super::passage::{Passage, Place};
use crate::types::{Code, Error};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Invalid,
    /// thawdb refuses it by name.
    Unsupported,
    /// It works here, and Snowflake lacks it.
    Extension,
    /// It is legal, and probably not what was meant.
    Notice,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// The index of its script.
    pub script: usize,
    pub line: u64,
    pub severity: Severity,
    /// One line.
    pub message: String,
}

impl Finding {
    fn new(Place { script, line }: Place, severity: Severity, message: &str) -> Self {
        Self { script, line, severity, message: message.lines().map(str::trim).join(" ") }
    }
}

#[derive(Default)]
pub(super) struct Report {
    remarks: BTreeSet<Finding>,
    /// The errors of each passage, or `None` once it has passed. That of a body is tried more than once.
    verdicts: HashMap<(Place, Arc<str>), Option<Vec<Finding>>>,
}

impl Report {
    pub fn remark(&mut self, place: Place, severity: Severity, message: impl AsRef<str>) {
        self.remarks.insert(Finding::new(place, severity, message.as_ref()));
    }

    /// For an error that holds whenever its code runs.
    pub fn error(&mut self, place: Place, error: &Error) {
        self.remarks.insert(finding(place, error));
    }

    /// For an error that holds unless the passage passes at another time.
    pub fn fail(&mut self, passage: &Passage, place: Place, error: &Error) {
        let verdict = self.verdicts.entry((passage.place, Arc::clone(&passage.text))).or_insert(Some(Vec::new()));
        verdict.iter_mut().for_each(|errors| errors.push(finding(place, error)));
    }

    pub fn pass(&mut self, passage: &Passage) {
        self.verdicts.insert((passage.place, Arc::clone(&passage.text)), None);
    }

    /// Forgets its errors so far. Unlike a pass, this leaves room for new ones.
    pub fn withdraw(&mut self, passage: &Passage) {
        if let Some(Some(errors)) = self.verdicts.get_mut(&(passage.place, Arc::clone(&passage.text))) {
            errors.clear();
        }
    }

    pub fn into_findings(mut self) -> Vec<Finding> {
        self.remarks.extend(self.verdicts.into_values().flatten().flatten());
        self.remarks.into_iter().collect()
    }
}

fn finding(place: Place, error: &Error) -> Finding {
    // These count from the start of a statement or a body, so they would contradict the finding's own line.
    static POSITION: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"( opened on)? line \d+ at position \d+").ok());
    let is_system_view = error.text().contains("INFORMATION_SCHEMA.") && super::verdict::is_about_a_name(error);
    let text = match error.hint() {
        _ if is_system_view => format!("{}. thawdb has only part of that schema.", error.text().trim_end_matches('.')),
        Some(hint) => format!("{}. {hint}", error.text().trim_end_matches('.')),
        None => error.text().to_owned(),
    };
    let is_unsupported = is_system_view || matches!(error.code(), Code::UNSUPPORTED | Code::INTERNAL);
    let severity = if is_unsupported { Severity::Unsupported } else { Severity::Invalid };
    Finding::new(place, severity, &POSITION.as_ref().map_or(text.as_str().into(), |it| it.replace_all(&text, "")))
}
