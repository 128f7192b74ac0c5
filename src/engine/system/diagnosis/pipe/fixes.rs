//! The statements that load one file of a pipe's stage. Each loads that file alone, and nothing when it is run again.

use super::super::sql;
use super::{Question, Survey, covers};
use crate::engine::load::Standing;
use crate::engine::pipes::queue::is_too_old_to_refresh;
use crate::stage::StagedFile;
use crate::storage::FileLoad;
use crate::syntax::options::OptionValue;
use crate::types::quote_literal;

fn word(text: &str) -> OptionValue {
    OptionValue::Bare(text.to_owned())
}

impl Survey<'_> {
    /// The pipe's path in its stage.
    pub(super) fn path(&self) -> &str {
        self.pipe.copy.source.as_ref().map_or("", |source| source.path.as_str())
    }

    /// `None` unless it would have the pipe load this file now, and no other.
    pub(super) fn refresh(&self, file: &StagedFile) -> Option<String> {
        let Question { snapshot, object, now, halts, .. } = self.question;
        let (known, prefix) = (snapshot.pipe_files(object.id), self.source.location.path_from_here(&file.stored_path));
        let from_here = &self.refreshable[self.refreshable.partition_point(|other| *other < prefix)..];
        let is_alone = from_here.get(1).is_none_or(|next| !next.starts_with(prefix)) && !prefix.starts_with('/');
        let is_taken = known.can_queue(&file.stored_path) && !is_too_old_to_refresh(known, file, *now);
        (is_alone && is_taken && halts.pause.is_none()).then(|| {
            format!("ALTER PIPE {} REFRESH PREFIX = {}", sql::name(&snapshot.catalog, object), quote_literal(prefix))
        })
    }

    /// The pipe's own COPY with some `other` options. `None` while that is invalid.
    pub(super) fn copy<const N: usize>(&self, file: &StagedFile, other: [(&str, OptionValue); N]) -> Option<String> {
        let (Question { snapshot, stage, .. }, loader) = (self.question, self.loader.as_ref()?);
        let name = file.stored_path.strip_prefix(&self.location_of(file).stored_path(""))?;
        let mut copy = self.pipe.copy.clone();
        copy.options.remove("PATTERN");
        copy.options.insert("FILES".into(), OptionValue::List(vec![OptionValue::Text(name.to_owned())]));
        // A pipe ignores these among the options of its stage, and COPY would not.
        let inherited = ["FORCE", "PURGE"].into_iter().filter(|option| loader.importer.flag(option));
        copy.options.extend(inherited.map(|option| (option.to_owned(), word("FALSE"))));
        if loader.standing_in(snapshot, snapshot, file) == Standing::Uncertain {
            copy.options.insert("LOAD_UNCERTAIN_FILES".into(), word("TRUE"));
        }
        copy.options.extend(other.map(|(option, value)| (option.to_owned(), value)));
        let path = if covers(&self.source.location, &file.stored_path) { self.path() } else { "" };
        Some(sql::copy(&copy, &sql::name(&snapshot.catalog, stage), path))
    }

    pub(super) fn copy_good_rows(&self, file: &StagedFile) -> Option<String> {
        self.copy(file, [("ON_ERROR", word("CONTINUE"))])
    }

    pub(super) fn list_rejected(&self, load: &FileLoad) -> String {
        let (table, file) = (quote_literal(&sql::spelt(&self.pipe.copy.table)), quote_literal(&load.file_name));
        format!("SELECT * FROM TABLE(THAW$REJECTED_ROWS({table})) WHERE FILE_NAME = {file}")
    }
}
