//! COPY INTO a location.
//!
//! Every file is written in full before the first appears, so a query that fails, or is canceled, leaves nothing in
//! the stage.

mod files;

use std::sync::Arc;

use files::{Files, Plan, UnloadedFile};
use futures::{StreamExt, TryStreamExt, stream};

use super::Located;
use crate::binder::{BoundQuery, Reads};
use crate::engine::load::{blocking, chosen_format};
use crate::engine::workers::Recipe;
use crate::engine::{Execution, Outcome, RowStream};
use crate::formats::unload::Layout;
use crate::stage::{Location, scheme};
use crate::storage::Change;
use crate::syntax::Source;
use crate::syntax::stage::StageName;
use crate::syntax::unload::Unload;
use crate::types::limits::PARALLEL_FILE_COPIES;
use crate::types::{Error, Result, ResultColumn, Rows, SqlType};

/// The columns of the result, given those of the query.
pub fn columns(unload: &Unload, query: Vec<ResultColumn>) -> Vec<ResultColumn> {
    let count = |name| ResultColumn::new(name, SqlType::INTEGER);
    if unload.only_validates() {
        query
    } else if unload.is_on("DETAILED_OUTPUT") {
        vec![ResultColumn::new("FILE_NAME", SqlType::VARCHAR), count("FILE_SIZE"), count("ROW_COUNT")]
    } else {
        ["rows_unloaded", "input_bytes", "output_bytes"].map(count).into()
    }
}

pub async fn run(execution: &mut Execution, source: &Source, unload: &Unload) -> Result<Outcome> {
    let (query, reads) = bind_locked(execution, source, unload).await?;
    let plan = plan(execution, unload, &query)?;
    let rows = execution.start_shared(query, &reads, Recipe::of_statement(source)).await?;
    if unload.only_validates() {
        return Ok(Outcome::Rows(rows));
    }
    let location = Arc::new(plan.location.clone());
    let files = execution.interrupt.guard(write(plan, rows)).await?;
    let result = result(unload, &location, &files)?;
    if reads.uses_sequences {
        // A value must be on the disk before a file holds it, or a restart could give it out again.
        execution.engine.store.commit_changes([]).await?;
    }
    let published = publish(location, files, unload.is_on("OVERWRITE")).await;
    execution.engine.announce_files();
    published?;
    let to = execution.stream_horizon();
    execution.stage(reads.streams.into_iter().map(|(stream, from)| Change::Consume { stream, from, to }));
    Ok(result.into())
}

/// Like DML, an unload consumes the streams that it reads.
async fn bind_locked(execution: &mut Execution, source: &Source, unload: &Unload) -> Result<(BoundQuery, Reads)> {
    loop {
        let (query, reads) = execution.bind(source, |binder| binder.unloaded(unload)).await?;
        if unload.only_validates() || !execution.lock(reads.streams.keys().copied().collect()).await? {
            return Ok((query, reads));
        }
    }
}

fn plan(execution: &Execution, unload: &Unload, query: &BoundQuery) -> Result<Plan> {
    let Located { location, stage, table } = execution.locate("UNLOAD", &unload.target, &unload.options)?;
    let (resolver, settings) = (execution.resolver("COPY"), execution.settings());
    let format =
        chosen_format(&resolver, unload.options.get("FILE_FORMAT"), stage.as_deref(), table.as_deref(), settings)?;
    let is_partitioned = unload.partition_by.is_some() && !unload.only_validates();
    let columns = &query.columns[..query.columns.len() - usize::from(is_partitioned)];
    let options = stage.as_ref().map_or(&unload.options, |stage| &stage.options);
    if location.is_mounted() && options.contains_key("ENCRYPTION") {
        let scheme = scheme(location.stage_root());
        execution.notice(format!("ENCRYPTION applies to a real {scheme}:// store. A mounted folder gets plain files."));
    }
    let plan = Plan {
        layout: Layout::new(&format, columns, unload.is_on("HEADER"), settings)?,
        is_folder: match &unload.target.stage {
            StageName::Url(_) => location.stored_path("").ends_with('/'),
            _ => unload.target.path.is_empty() || unload.target.path.ends_with('/'),
        },
        location,
        is_single: unload.is_on("SINGLE"),
        is_partitioned,
        query_id: unload.includes_query_id().then(|| execution.query_id.clone()),
        max_bytes: unload.max_file_bytes(),
    };
    plan.location.check_writable(&plan.first_path()).map(|()| plan)
}

async fn write(plan: Plan, mut rows: RowStream) -> Result<Vec<UnloadedFile>> {
    let mut files = Files::new(plan);
    while let Some(batch) = rows.batches.try_next().await? {
        files = blocking(move |_| files.write(&batch).map(|()| files)).await?;
    }
    blocking(move |_| files.finish()).await
}

fn result(unload: &Unload, location: &Location, files: &[UnloadedFile]) -> Result<Rows> {
    let columns = columns(unload, Vec::new());
    if unload.is_on("DETAILED_OUTPUT") {
        let name = |file: &UnloadedFile| location.path_from_here(&file.stored_path).to_owned();
        return Rows::from_values(
            columns,
            files.iter().map(|it| vec![name(it).into(), it.upload.size().into(), it.rows.into()]),
        );
    }
    let total = |count: fn(&UnloadedFile) -> u64| files.iter().map(count).sum::<u64>().into();
    Rows::from_values(columns, [vec![total(|it| it.rows), total(|it| it.input_bytes), total(|it| it.upload.size())]])
}

/// Makes the files appear. Unless they overwrite, it is all of them or none.
async fn publish(location: Arc<Location>, files: Vec<UnloadedFile>, overwrite: bool) -> Result<()> {
    let (paths, target): (Vec<_>, _) =
        (files.iter().map(|file| file.stored_path.clone()).collect(), Arc::clone(&location));
    let check = move |path: &String| target.look_up(path)?.map_or(Ok(()), |_| Err(clash(&target)));
    blocking(move |_| paths.iter().filter(|_| !overwrite).try_for_each(check)).await?;

    let puts = stream::iter(files).map(|UnloadedFile { stored_path, upload, .. }| {
        let location = Arc::clone(&location);
        blocking(move |_| {
            location.put(upload, &stored_path, overwrite)?.then_some(stored_path).ok_or_else(|| clash(&location))
        })
    });
    let outcomes: Vec<_> = puts.buffered(PARALLEL_FILE_COPIES).collect().await;
    let Some(error) = outcomes.iter().find_map(|outcome| outcome.as_ref().err().cloned()) else { return Ok(()) };
    let mut added = outcomes.into_iter().flatten().filter(move |_| !overwrite);
    if let Err(cause) = blocking(move |_| added.try_for_each(|path| location.remove(&location.find(&path)?))).await {
        tracing::warn!("a failed unload has left files behind: {cause}");
    }
    Err(error)
}

fn clash(location: &Location) -> Error {
    let name =
        format!("{}{}", if location.is_internal() { "@" } else { "" }, location.shown_name(&location.stored_path("")));
    Error::bad_data(format!(
        "Files already existing at the unload destination: {name}. Use overwrite option to force unloading."
    ))
}
