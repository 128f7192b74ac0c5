//! COPY INTO a table.

use std::sync::Arc;

use futures::FutureExt;
use itertools::Itertools;

use super::load::{Candidate, CopyJob, Loaded, Loader, Standing, blocking, error_columns, unless_canceled};
use super::{Execution, Outcome, workers};
use crate::stage::StagedFile;
use crate::storage::{Claim, FileLoad, LoadStatus};
use crate::syntax::copy::{CopyInto, Validation};
use crate::syntax::options::OptionValue;
use crate::syntax::{Placeholders, Source};
use crate::types::limits::{LOAD_METADATA_DAYS, MAX_NAMED_FILES};
use crate::types::{Code, Error, Result, ResultColumn, Rows, SqlType, Value};

const NOTHING_TO_DO: &str = "Copy executed with 0 files processed.";

/// A file that was listed or named, unless a named one does not exist.
struct Found {
    stored_path: String,
    file: Option<StagedFile>,
}

/// The files that a COPY takes, and those that it passes over.
#[derive(Default)]
struct Selection {
    candidates: Vec<Candidate>,
    claims: Vec<Claim>,
    /// Stored paths of files that are loaded, or being loaded by another session.
    skipped: Vec<String>,
    uncertain_files: usize,
}

pub(super) fn describe(execution: &Execution, copy: &CopyInto) -> Result<Vec<ResultColumn>> {
    Ok(match Validation::among(&copy.options)? {
        Some(Validation::Rows(_)) => Loader::for_copy(execution, copy)?.table_columns(),
        Some(Validation::Errors | Validation::AllErrors) => error_columns(),
        None => columns(),
    })
}

fn columns() -> Vec<ResultColumn> {
    const TEXT: SqlType = SqlType::VARCHAR;
    const COUNT: SqlType = SqlType::INTEGER;
    let columns = [
        ("file", TEXT),
        ("status", TEXT),
        ("rows_parsed", COUNT),
        ("rows_loaded", COUNT),
        ("error_limit", COUNT),
        ("errors_seen", COUNT),
        ("first_error", TEXT),
        ("first_error_line", COUNT),
        ("first_error_character", COUNT),
        ("first_error_column_name", TEXT),
    ];
    columns.map(|(name, sql)| ResultColumn::new(name, sql)).into()
}

pub(super) async fn run(execution: &mut Execution, source: &Source, copy: &CopyInto) -> Result<Outcome> {
    let (loader, names) = (Arc::new(Loader::for_copy(execution, copy)?), named_files(copy)?);
    let (is_named, validation) = (names.is_some(), Validation::among(&copy.options)?);
    copy.transformation.iter().try_for_each(|it| execution.notice_unlisted_functions(it))?;
    if loader.detects_formats() {
        execution.notice_auto_type();
    }
    let found = execution.interrupt.guard(find(&loader, names)).await?;
    if !is_named {
        execution.notice_sibling_folder(&loader.location, found.iter().map(|file| file.stored_path.as_str()));
    }
    let Selection { candidates, claims, skipped, uncertain_files } =
        select(execution, &loader, found, validation).await?;
    if uncertain_files > 0 {
        execution.notice(format!(
            "Skipped {uncertain_files} file(s) whose load status is over {LOAD_METADATA_DAYS} days old. \
             LOAD_UNCERTAIN_FILES = TRUE loads them."
        ));
    }
    if let Some(validation) = validation {
        return execution.interrupt.guard(validate(loader, candidates, validation)).await.map(Outcome::from);
    }
    let loaded = execution.interrupt.guard(load(execution, source, &loader, candidates)).await?;
    loaded.doubts.notices(&loader, copy).iter().chain(&loaded.notices).for_each(|text| execution.notice(text));
    notice_rowless(execution, &loaded.loads);
    if let Some(name) = loaded.valueless_file.as_ref().filter(|_| copy.transformation.is_none()) {
        execution
            .notice(format!("'{name}' gave only NULLs. If it has values, check that its names match the columns."));
    }
    if let Some((name, field)) = &loaded.padded_field {
        let advice = match loader.reads_csv() {
            false => "rename it in the file",
            true if field.contains('"') => "set FIELD_OPTIONALLY_ENCLOSED_BY = '\"'",
            true => "set TRIM_SPACE = TRUE",
        };
        execution.notice(format!("Field '{field}' of '{name}' was not loaded, as its name is padded: {advice}."));
    }

    let result = report(execution, &loader, &loaded.loads, if is_named { &skipped } else { &[] })?;
    let (job, loads) = (CopyJob::record(execution, &loader, copy, &loaded.loads)?, loaded.loads.clone());
    execution.stage(loader.changes(loaded).into_iter().chain(job));
    execution.hold(claims);
    if loader.importer.flag("PURGE") {
        purge_after_commit(execution, loader, loads);
    }
    Ok(result.into())
}

async fn load(execution: &Execution, source: &Source, loader: &Arc<Loader>, files: Vec<Candidate>) -> Result<Loaded> {
    if let Some(loaded) = workers::load(execution, source, loader, &files).boxed().await {
        return Ok(loaded);
    }
    let (loader, progress) = (Arc::clone(loader), Arc::clone(execution.progress()));
    blocking(move |canceled| loader.load(&files, &progress, canceled)).await
}

async fn validate(loader: Arc<Loader>, files: Vec<Candidate>, validation: Validation) -> Result<Rows> {
    let paths = files.into_iter().map(|file| file.stored_path).collect_vec();
    blocking(move |canceled| match validation {
        Validation::Rows(count) => loader.first_rows(&paths, count, canceled),
        Validation::Errors | Validation::AllErrors => loader.errors_in(&paths, canceled),
    })
    .await
}

/// Removes each file whose load was committed, unless it has been written since. As in Snowflake, failing to is no error.
fn purge_after_commit(execution: &mut Execution, loader: Arc<Loader>, loads: Vec<Arc<FileLoad>>) {
    let store = Arc::clone(&execution.engine.store);
    let purge = blocking(move |_| {
        let snapshot = store.snapshot();
        let is_kept = |load: &&Arc<FileLoad>| {
            load.status != LoadStatus::Failed && snapshot.load_history(loader.table).contains(load)
        };
        for load in loads.iter().filter(is_kept) {
            let is_unchanged =
                |file: &StagedFile| load.content.as_ref().is_some_and(|it| !file.stamp.was_written_since(it.stamp));
            let file = loader.location.find(&load.stored_path).ok().filter(is_unchanged);
            if let Some(Err(error)) = file.map(|file| loader.location.remove(&file)) {
                tracing::warn!("PURGE left a file: {error}");
            }
        }
        Ok(())
    });
    execution.after_commit(purge.map(drop).boxed());
}

fn named_files(copy: &CopyInto) -> Result<Option<Vec<String>>> {
    let Some(OptionValue::List(names)) = copy.options.get("FILES") else { return Ok(None) };
    if names.len() > MAX_NAMED_FILES {
        let text = format!("FILES may name at most {MAX_NAMED_FILES} files, and names {}.", names.len());
        return Err(Error::compilation(Code::INVALID_VALUE, text));
    }
    Ok(Some(names.iter().filter_map(OptionValue::as_str).unique().map_into().collect()))
}

async fn find(loader: &Arc<Loader>, names: Option<Vec<String>>) -> Result<Vec<Found>> {
    let loader = Arc::clone(loader);
    blocking(move |_| {
        let location = &loader.location;
        let named = |name: &String| {
            let stored_path = location.stored_path(name);
            Ok(Found { file: location.look_up(&stored_path)?, stored_path })
        };
        let listed = |file: StagedFile| Found { stored_path: file.stored_path.clone(), file: Some(file) };
        Ok(match names {
            Some(names) => names.iter().map(named).collect::<Result<_>>()?,
            None => location.list(loader.pattern.as_ref())?.into_iter().map(listed).collect(),
        })
    })
    .await
}

/// Passes over the files that are loaded or being loaded, and claims the rest up to SIZE_LIMIT. A validation loads
/// nothing, so it claims nothing.
async fn select(
    execution: &Execution,
    loader: &Arc<Loader>,
    found: Vec<Found>,
    validation: Option<Validation>,
) -> Result<Selection> {
    let (claims, session) = (Arc::clone(&execution.engine.claims), execution.environment().session_id);
    let own_view = Arc::clone(&execution.snapshot);
    let (store, loader) = (Arc::clone(&execution.engine.store), Arc::clone(loader));
    let size_limit = loader.importer.option("SIZE_LIMIT").and_then(OptionValue::as_integer).filter(|limit| *limit > 0);
    let select = blocking(move |canceled| {
        let (mut selection, mut bytes) = (Selection::default(), 0);
        for Found { stored_path, file } in found {
            unless_canceled(canceled)?;
            if size_limit.is_some_and(|limit| bytes > limit.unsigned_abs()) {
                break;
            }
            let claim = validation.is_none().then(|| claims.claim(loader.table, &stored_path, session));
            let standing = match (&file, &claim) {
                _ if loader.force => Standing::New,
                (_, Some(None)) => Standing::Loaded,
                (Some(file), _) => loader.standing_in(&own_view, &store.snapshot(), file),
                (None, _) => Standing::New,
            };
            match standing {
                Standing::PartiallyLoaded if validation == Some(Validation::AllErrors) => {}
                Standing::Uncertain if loader.importer.flag("LOAD_UNCERTAIN_FILES") => {}
                Standing::New => {}
                _ => {
                    selection.uncertain_files += usize::from(standing == Standing::Uncertain);
                    selection.skipped.push(stored_path);
                    continue;
                }
            }
            bytes += file.as_ref().map_or(0, |file| file.stamp.size);
            selection.candidates.push(Candidate { stored_path, stamp: file.map(|file| file.stamp), pipe: None });
            selection.claims.extend(claim.flatten());
        }
        Ok(selection)
    });
    execution.interrupt.guard(select).await
}

/// SKIP_HEADER takes all of a file whose lines end in CR alone, and the load still succeeds.
fn notice_rowless(execution: &Execution, loads: &[Arc<FileLoad>]) {
    let has_bytes = |load: &FileLoad| load.content.as_ref().is_some_and(|content| content.stamp.size > 0);
    if let Some(load) = loads.iter().find(|load| load.rows_parsed == 0 && has_bytes(load)) {
        let name = &load.file_name;
        execution.notice(format!("'{name}' gave no rows. If it has some, check SKIP_HEADER and RECORD_DELIMITER."));
    }
}

fn report(execution: &Execution, loader: &Loader, loads: &[Arc<FileLoad>], skipped: &[String]) -> Result<Rows> {
    if loads.is_empty() && skipped.is_empty() {
        return no_files(execution);
    }
    let shows_all = !loader.importer.flag("RETURN_FAILED_ONLY");
    let loads = loads.iter().filter(|load| shows_all || load.status != LoadStatus::Loaded);
    let skipped = skipped.iter().filter(|_| shows_all).map(|path| skipped_row(loader.location.shown_name(path)));
    Rows::from_values(columns(), loads.map(|load| result_row(loader, load)).chain(skipped))
}

fn result_row(loader: &Loader, load: &FileLoad) -> Vec<Value<'static>> {
    let status = match load.status {
        LoadStatus::Loaded => "LOADED",
        LoadStatus::PartiallyLoaded => "PARTIALLY_LOADED",
        LoadStatus::Failed => "LOAD_FAILED",
    };
    let mut row = vec![loader.location.shown_name(&load.stored_path).into(), status.into()];
    row.extend([load.rows_parsed, load.rows_loaded, load.error_limit, load.errors_seen].map(Value::from));
    row.extend(first_error_cells(load).map(Value::into_owned));
    row
}

/// The message, line, character and column of a load's first error.
pub(super) fn first_error_cells(load: &FileLoad) -> [Value<'_>; 4] {
    let error = load.first_error.as_ref();
    let (line, character) = error.and_then(|error| error.place).unzip();
    let column = error.and_then(|error| error.column.as_deref());
    [error.map(|error| error.message.as_str()).into(), line.into(), character.into(), column.into()]
}

fn skipped_row(name: String) -> Vec<Value<'static>> {
    let cells = [name.into(), "LOAD_SKIPPED".into(), 0.into(), 0.into(), Value::Null, 1.into()];
    padded(cells.into_iter().chain(["File was loaded before.".into()]))
}

/// Snowflake answers with the one column `status`. A prepared statement has been promised all ten.
fn no_files(execution: &Execution) -> Result<Rows> {
    if execution.parameters.placeholders == Placeholders::None {
        Rows::from_values(vec![ResultColumn::new("status", SqlType::VARCHAR)], [vec![NOTHING_TO_DO.into()]])
    } else {
        Rows::from_values(columns(), [padded([Value::Null, NOTHING_TO_DO.into()].into_iter())])
    }
}

fn padded(cells: impl Iterator<Item = Value<'static>>) -> Vec<Value<'static>> {
    cells.pad_using(columns().len(), |_| Value::Null).collect()
}
