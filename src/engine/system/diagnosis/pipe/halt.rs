//! What keeps a whole pipe from loading.

use std::sync::Arc;

use super::super::{Finding, grants, sentence, sql};
use crate::catalog::{Catalog, Object, ObjectKind, Pipe};
use crate::engine::Execution;
use crate::engine::pipes::state::{self, Overrides, PAUSED, definition, force_resumed, is_paused, table_of};
use crate::engine::pipes::status;
use crate::syntax::file_format::{FORMAT_NAME, format_group};
use crate::syntax::options::OptionValue;
use crate::syntax::{parse_name, spell};
use crate::types::privilege::{INSERT, READ, USAGE};
use crate::types::{Error, ObjectName, Result, Settings, quote_literal};

pub(super) struct Halts {
    /// The pipe is stopped, or its COPY is invalid.
    pub defect: Option<Finding>,
    pub pause: Option<Finding>,
    /// Its last attempt met a fault of the store's.
    stall: Option<Finding>,
}

impl Halts {
    pub fn of(execution: &Execution, object: &Object) -> Result<Self> {
        let (Execution { engine, snapshot, .. }, pipe) = (execution, definition(object)?);
        let (catalog, now) = (&snapshot.catalog, execution.environment().now);
        let stopped = |error: &Error| Finding::new("STOPPED", error.text()).adding(error.hint());
        let defect = match state::stop(catalog, pipe) {
            Some(stop) if pipe.is_idle_clone => Some(stopped(&stop.error).fixed_by(resume(catalog, object))),
            Some(stop) if table_of(catalog, pipe).is_none() => {
                Some(stopped(&stop.error).fixed_by(sql::undrop(snapshot, &pipe.copy.table, now)))
            }
            Some(stop) => Some(stopped(&stop.error).fixed_by(create_again(catalog, object, pipe))),
            None => status::defect(engine, snapshot, object).map(|it| invalid_copy(catalog, object, pipe, &it.error)),
        };
        let stall = status::stall(engine, object).map(|trouble| {
            let reason = format!("The pipe keeps trying. Its last attempt failed: {}", sentence(trouble.error.text()));
            Finding::new("STALLED", reason).adding(trouble.error.hint())
        });
        Ok(Self { defect, pause: is_paused(catalog, object).then(|| paused(catalog, object, now)), stall })
    }

    /// The one to mend first.
    pub fn first(&self) -> Option<&Finding> {
        self.defect.as_ref().or(self.pause.as_ref()).or(self.stall.as_ref())
    }
}

fn resume(catalog: &Catalog, object: &Object) -> String {
    format!("ALTER PIPE {} SET {} = FALSE", sql::name(catalog, object), PAUSED.name)
}

fn paused(catalog: &Catalog, object: &Object, now: i128) -> Finding {
    let setter = catalog.lineage(object).find(|level| level.options.contains_key(PAUSED.name));
    let level = setter.map_or(ObjectKind::Account, Object::kind).title().to_lowercase();
    let finding = Finding::new("PAUSED", format!("The pipe is paused: {} is set on the {level}.", PAUSED.name));
    match force_resumed(catalog, object, Overrides::default(), now) {
        Ok(_) => finding.fixed_by(resume(catalog, object)),
        Err(refusal) => finding.adding(Some(refusal.text())).fixed_by(format!(
            "SELECT SYSTEM$PIPE_FORCE_RESUME({}, 'staleness_check_override, ownership_transfer_check_override')",
            quote_literal(&sql::name(catalog, object))
        )),
    }
}

fn invalid_copy(catalog: &Catalog, object: &Object, pipe: &Pipe, error: &Error) -> Finding {
    let stage = catalog.get(pipe.stage);
    let to_read = if pipe.stage_url.is_some() { USAGE } else { READ };
    let needs = [(table_of(catalog, pipe), INSERT), (stage, to_read), (named_format(catalog, pipe, stage), USAGE)];
    let needs = needs.into_iter().filter_map(|(needed, privilege)| Some((&**needed?, privilege)));
    grants::missing(catalog, object, needs).unwrap_or_else(|| {
        let reason = format!("The pipe's COPY is no longer valid: {}", sentence(error.text()));
        Finding::new("STALLED", reason).adding(error.hint()).adding(Some("Files queue until it is."))
    })
}

fn named_format<'a>(catalog: &'a Catalog, pipe: &Pipe, stage: Option<&Arc<Object>>) -> Option<&'a Arc<Object>> {
    let group =
        format_group(pipe.copy.options.get("FILE_FORMAT").or_else(|| stage?.options.get("FILE_FORMAT"))?).ok()?;
    let name = parse_name(group.get(FORMAT_NAME.name)?.as_str()?, &Settings::default()).ok()?;
    state::find(catalog, ObjectKind::FileFormat, &name)
}

/// `None` until there is again a stage, and an integration, of the name that it gave. It has no REFRESH, which would
/// load once more what the old pipe did.
fn create_again(catalog: &Catalog, object: &Object, pipe: &Pipe) -> Option<String> {
    let (source, home) = (pipe.copy.source.as_ref()?, catalog.full_name(object));
    let ObjectName { database, schema, name } = source.stage.named()?.clone();
    let by_name = ObjectName { database: database.or(home.database), schema: schema.or(home.schema), name };
    let stage = catalog.get(pipe.stage).or_else(|| state::find(catalog, ObjectKind::Stage, &by_name))?;
    let mut options = object.options.clone();
    for (_, value) in options.iter_mut().filter(|(option, _)| option.ends_with("INTEGRATION")) {
        let integration = catalog.account_object(ObjectKind::NotificationIntegration, value.as_str()?)?;
        *value = OptionValue::Text(spell(&integration.name));
    }
    let copy = sql::copy(&pipe.copy, &sql::name(catalog, stage), &source.path);
    Some(format!("CREATE OR REPLACE PIPE {}{} AS {copy}", sql::name(catalog, object), sql::options(&options)))
}
