//! The ways into a pipe's queue of files.

use std::sync::Arc;

use itertools::Itertools;

use super::Source;
use super::state::{definition, stop, unless_stopped};
use crate::catalog::{Object, ObjectId};
use crate::engine::load::{Loader, blocking};
use crate::engine::{Engine, Execution, Outcome};
use crate::stage::StagedFile;
use crate::storage::{Change, Draft, PipeFile, PipeFiles, Store};
use crate::syntax::options::{OptionValue, Options, invalid_value};
use crate::types::convert::convert;
use crate::types::limits::{MAX_QUEUED_FILES, PIPE_REFRESH_DAYS};
use crate::types::time::midnight;
use crate::types::{Code, Error, Result, ResultColumn, Rows, SqlType};

/// The server cannot take more just now, and the sender should try again.
pub const OVERLOADED: Code = Code::new(90_064, "53400");
pub const WRONG_KIND_OF_PIPE: Code = Code::new(90_211, "42809");

/// Queues the files that the pipe has not taken yet, and returns those.
pub(super) fn add(draft: &mut Draft, pipe: ObjectId, stored_paths: Vec<String>) -> Result<Vec<String>> {
    let known = draft.snapshot().pipe_files(pipe);
    let added: Vec<_> = stored_paths.into_iter().filter(|path| known.can_queue(path)).sorted().dedup().collect();
    if added.is_empty() {
        return Ok(added);
    }
    if known.queue_length() >= MAX_QUEUED_FILES {
        return Err(Error::new(OVERLOADED, format!("The pipe's queue is full: it holds {MAX_QUEUED_FILES} files.")));
    }
    let queued = PipeFile::Queued { received_on: draft.snapshot().time };
    draft.apply(Change::PipeFiles(pipe, added.iter().map(|path| (path.clone(), queued)).collect())).map(|()| added)
}

/// Records files as seen, so that they wait for a REFRESH.
pub fn pass_over(pipe: ObjectId, files: impl IntoIterator<Item = StagedFile>, seen_on: i128) -> Change {
    let present = |file: StagedFile| (file.stored_path, PipeFile::Present { seen_on, stamp: file.stamp });
    Change::PipeFiles(pipe, files.into_iter().map(present).collect())
}

/// Durably queues the files that a listing found, or passes them over if the pipe is stopped by then.
pub async fn arrived(store: &Store, pipe: ObjectId, mut files: Vec<StagedFile>) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let admit = move |draft: &mut Draft| {
        let snapshot = draft.snapshot();
        let Some(definition) = snapshot.catalog.get(pipe).and_then(|object| object.as_pipe()) else { return Ok(()) };
        if stop(&snapshot.catalog, definition).is_none() {
            // The pipe may have been resumed since the listing, and have passed these over then.
            let known = snapshot.pipe_files(pipe);
            files.retain(|file| !matches!(known.get(&file.stored_path), Some(PipeFile::Present { stamp, .. }) if stamp == file.stamp));
            return add(draft, pipe, files.into_iter().map(|file| file.stored_path).collect()).map(drop);
        }
        files.retain(|file| snapshot.pipe_files(pipe).can_queue(&file.stored_path));
        draft.apply(pass_over(pipe, files, snapshot.time))
    };
    store.commit(admit).await
}

/// The files of an `insertFiles` call that were not queued, under the names that the client gave.
#[derive(Debug, Default)]
pub struct LeftOut {
    pub already_taken: Vec<String>,
    pub unmatched: Vec<String>,
}

/// Durably queues the files that a client names.
pub async fn insert_files(engine: &Engine, object: &Object, names: Vec<String>) -> Result<LeftOut> {
    let source = running_source(engine, object)?;
    let files = names.into_iter().map(|name| (source.stored_path_of(&name), name));
    let (matching, others): (Vec<_>, Vec<_>) = files.partition(|(stored_path, _)| source.matches(stored_path));
    let stored_paths = matching.iter().map(|(stored_path, _)| stored_path.clone()).collect();
    let added = engine.store.commit(|draft| add(draft, object.id, stored_paths)).await?;
    let taken = matching.into_iter().filter(|(stored_path, _)| added.binary_search(stored_path).is_err());
    Ok(LeftOut {
        already_taken: taken.map(|(_, name)| name).collect(),
        unmatched: others.into_iter().map(|(_, name)| name).collect(),
    })
}

fn running_source(engine: &Engine, object: &Object) -> Result<Source> {
    let (pipe, catalog) = (definition(object)?, &engine.store.snapshot().catalog);
    if pipe.is_streaming() {
        let text = format!("Pipe {} takes streamed rows, not files.", catalog.full_name(object));
        return Err(Error::new(WRONG_KIND_OF_PIPE, text));
    }
    unless_stopped(catalog, pipe)?;
    Source::of(engine, catalog, pipe)
}

pub(in crate::engine) fn refresh_columns() -> Vec<ResultColumn> {
    ["File", "Status"].map(|name| ResultColumn::new(name, SqlType::VARCHAR)).into()
}

/// Queues the recent files that neither this pipe nor a COPY has loaded.
pub(in crate::engine) async fn refresh(execution: &Execution, object: &Object, options: &Options) -> Result<Outcome> {
    let (id, snapshot) = (object.id, Arc::clone(&execution.snapshot));
    let source = running_source(&execution.engine, object)?;
    let loader = Loader::for_pipe(&execution.engine, &snapshot, object)?;
    let prefix =
        options.get("PREFIX").and_then(OptionValue::as_str).unwrap_or_default().trim_start_matches('/').to_owned();
    let modified_after = modified_after(execution, options)?;
    let (location, now) = (source.location.clone(), execution.environment().now);
    let unloaded = blocking(move |_| {
        let (known, history) = (snapshot.pipe_files(id), snapshot.load_history(loader.table));
        let is_old = |file: &StagedFile| is_too_old_to_refresh(known, file, now);
        let mut files =
            source.list(|path| known.can_queue(path) && source.location.path_from_here(path).starts_with(&prefix))?;
        files.retain(|file| {
            i128::from(file.stamp.modified) > modified_after && !is_old(file) && !loader.was_copied(history, file)
        });
        Ok(files.into_iter().map(|file| file.stored_path).collect())
    });
    let unloaded = execution.interrupt.guard(unloaded).await?;
    let queued = execution.engine.store.commit(|draft| add(draft, id, unloaded)).await?;
    let rows = queued.iter().map(|stored_path| vec![location.path_from_here(stored_path).into(), "SENT".into()]);
    Ok(Rows::from_values(refresh_columns(), rows)?.into())
}

pub fn is_too_old_to_refresh(known: &PipeFiles, file: &StagedFile, now: i128) -> bool {
    let Some(PipeFile::Present { seen_on, stamp }) = known.get(&file.stored_path) else { return false };
    seen_on < now - midnight(PIPE_REFRESH_DAYS) && !file.stamp.was_written_since(stamp)
}

fn modified_after(execution: &Execution, options: &Options) -> Result<i128> {
    const NAME: &str = "MODIFIED_AFTER";
    let Some(value) = options.get(NAME) else { return Ok(i128::MIN) };
    let time = convert(value.as_str().into(), SqlType::VARCHAR, SqlType::TIMESTAMP_LTZ, execution.settings());
    time.ok().and_then(|time| time.as_count()).ok_or_else(|| {
        invalid_value(NAME, value).with_hint("Give a time in ISO 8601, such as '2026-03-01T10:00:00-07:00'.")
    })
}
