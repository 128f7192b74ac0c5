//! The statements that load and move files. None of them is run.

use super::Checker;
use crate::catalog::ObjectKind;
use crate::engine::load::{Importer, Loader, file_format};
use crate::engine::objects::columns::no_such_column;
use crate::stage::Pattern;
use crate::syntax::copy::{CopyInto, OnError};
use crate::syntax::options::{OptionValue, Options};
use crate::types::{Error, Result};

fn unless_absent(outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| if error.absent().is_some() { Ok(()) } else { Err(error) })
}

impl Checker<'_> {
    /// The options that COPY would judge only once it has found its table and its stage.
    pub(super) fn check_file_options(&self, options: &Options) -> Result<()> {
        OnError::among(options)?;
        options.get("PATTERN").and_then(OptionValue::as_str).map(Pattern::new).transpose()?;
        let (resolver, settings) = (self.execution.resolver("COPY"), self.execution.settings());
        options
            .get("FILE_FORMAT")
            .map_or(Ok(()), |format| unless_absent(file_format(&resolver, format, settings).map(drop)))
    }

    /// Goes as far as the objects that the scripts define allow.
    pub(super) fn check_copy(&self, copy: &CopyInto) -> Result<()> {
        let execution = &*self.execution;
        self.check_file_options(&copy.options)?;
        copy.transformation.iter().try_for_each(|it| execution.notice_unlisted_functions(it))?;
        let table = execution.resolver("COPY").get(ObjectKind::Table, &copy.table)?;
        let columns = table.as_table().map_or(&[][..], |table| &table.columns);
        if let Some(unknown) = copy.columns.iter().find(|name| !columns.iter().any(|column| column.name == **name)) {
            return Err(no_such_column(unknown, columns.iter().map(|column| &column.name)));
        }
        let lacks_stage = |error: &Error| error.absent().is_some_and(|(kind, _)| kind == ObjectKind::Stage);
        match Loader::for_copy(execution, copy) {
            Err(error) if lacks_stage(&error) && copy.options.contains_key("FILE_FORMAT") => {
                Importer::for_copy(execution, copy).map(drop)
            }
            planned => planned.map(drop),
        }
    }
}
