//! THAW$EXPLAIN_PIPE: each file of a pipe's stage, against the pipe's memory and its table's load history.

mod failure;
mod file;
mod fixes;
mod halt;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::FutureExt;
use itertools::Itertools;
use tokio_util::sync::CancellationToken;

use self::halt::Halts;
use super::{Finding, sentence, table};
use crate::catalog::{Object, Pipe};
use crate::engine::load::{Loader, blocking, unless_canceled};
use crate::engine::pipes::state::{definition, table_of};
use crate::engine::pipes::{Source, iso_time};
use crate::engine::system::{Reading, required_name};
use crate::engine::{Engine, Execution};
use crate::functions::Call;
use crate::stage::{Location, StagedFile};
use crate::storage::{FileLoad, PipeFile, Snapshot};
use crate::types::limits::{COPY_HISTORY_DAYS, MAX_EXAMINED_FILES};
use crate::types::time::midnight;
use crate::types::{Error, ObjectKind, Result};

/// Each under its file's name, or under none if it is about the whole pipe.
type Findings = Vec<(Option<String>, Finding)>;

/// What was asked, and the little that depends on who asked.
struct Question {
    engine: Arc<Engine>,
    snapshot: Arc<Snapshot>,
    now: i128,
    object: Arc<Object>,
    stage: Arc<Object>,
    halts: Halts,
    /// The other pipes on the stage that the caller can see.
    neighbours: Vec<Arc<Object>>,
}

/// All that is known of a pipe's files.
struct Survey<'a> {
    question: &'a Question,
    pipe: &'a Pipe,
    source: &'a Source,
    /// The stage without the pipe's path, if that can be reached.
    whole_stage: Option<&'a Location>,
    /// `None` while the pipe's COPY is invalid.
    loader: Option<Loader>,
    /// The loads into the pipe's table by anyone, by stored path and oldest first.
    loads: HashMap<&'a str, Vec<&'a FileLoad>>,
    /// The files that a REFRESH could queue, as its PREFIX sees them, in order.
    refreshable: Vec<&'a str>,
    neighbours: Vec<(&'a Object, Source)>,
    /// How many more failed files may be read.
    examinations_left: Cell<usize>,
}

pub(super) fn explain(execution: &Execution, call: &Call) -> Result<Reading> {
    let (viewer, snapshot) = (execution.resolver("MONITOR"), &execution.snapshot);
    let object = viewer.get(ObjectKind::Pipe, &required_name(call)?)?;
    let (pipe, halts) = (definition(object)?, Halts::of(execution, object)?);
    let whole_pipe = |finding| Ok(std::future::ready(table("FILE_NAME", [(None, finding)])).boxed());
    let Some(stage) = snapshot.catalog.get(pipe.stage).filter(|it| it.options.get("URL") == pipe.stage_url.as_ref())
    else {
        let reason = "The pipe takes streamed rows, not files. SHOW CHANNELS and THAW$REJECTED_ROWS tell of those.";
        return whole_pipe(halts.first().cloned().unwrap_or_else(|| Finding::new("STREAMING", reason)));
    };
    // The names of files, and the values that errors quote, are for those who may read the stage.
    if let Err(refusal) = execution.resolver("LIST").check(stage) {
        return halts.defect.map_or(Err(refusal), whole_pipe);
    }
    let shares_stage = |other: &&Arc<Object>| {
        other.id != object.id && other.as_pipe().is_some_and(|it| it.stage == stage.id) && viewer.can_see(other)
    };
    let question = Question {
        engine: Arc::clone(&execution.engine),
        snapshot: Arc::clone(snapshot),
        now: call.environment.now,
        object: Arc::clone(object),
        stage: Arc::clone(stage),
        halts,
        neighbours: snapshot.catalog.objects().filter(shares_stage).cloned().collect(),
    };
    Ok(blocking(move |canceled| table("FILE_NAME", question.answer(canceled)?)).boxed())
}

fn unreachable_stage(error: &Error) -> Findings {
    let reason = format!("The stage cannot be listed: {}", sentence(error.text()));
    vec![(None, Finding::new("STALLED", reason).adding(error.hint()))]
}

fn covers(location: &Location, stored_path: &str) -> bool {
    stored_path.starts_with(&location.stored_path(""))
}

impl Question {
    fn answer(&self, canceled: &CancellationToken) -> Result<Findings> {
        let (pipe, catalog) = (definition(&self.object)?, &self.snapshot.catalog);
        let listed = Source::of(&self.engine, catalog, pipe).and_then(|it| Ok((it.location.list(None)?, it)));
        let (mut files, source) = match listed {
            Ok(listed) => listed,
            Err(error) => return Ok(unreachable_stage(&error)),
        };
        // A mount, an integration or a store's policy may admit only the pipe's own path.
        let has_path = pipe.copy.source.as_ref().is_some_and(|source| !source.path.is_empty());
        let whole_stage = self.engine.location_in(&self.stage, "").ok().filter(|_| has_path);
        let outside = whole_stage.as_ref().and_then(|it| it.list_where(|path| !covers(&source.location, path)).ok());
        files.extend(outside.into_iter().flatten());

        let survey = self.survey(pipe, &source, whole_stage.as_ref(), &files);
        let mut findings = survey.absent_files(&files);
        for file in &files {
            unless_canceled(canceled)?;
            findings.push((survey.name_of(&file.stored_path), survey.explain(file)));
        }
        if findings.is_empty() {
            findings.extend(self.halts.first().map(|halt| (None, halt.clone())));
        }
        findings.sort_by(|one, other| one.0.cmp(&other.0));
        Ok(findings)
    }

    fn survey<'a>(
        &'a self,
        pipe: &'a Pipe,
        source: &'a Source,
        whole_stage: Option<&'a Location>,
        files: &'a [StagedFile],
    ) -> Survey<'a> {
        let Self { engine, snapshot, object, .. } = self;
        let (catalog, known) = (&snapshot.catalog, snapshot.pipe_files(object.id));
        let loads = table_of(catalog, pipe).into_iter().flat_map(|table| snapshot.load_history(table.id).loads());
        let paths = files.iter().map(|file| file.stored_path.as_str());
        let refreshable = paths.filter(|path| takes(source, path) && known.can_queue(path));
        let neighbour = |it: &'a Arc<Object>| Some((&**it, Source::of(engine, catalog, it.as_pipe()?).ok()?));
        Survey {
            question: self,
            pipe,
            source,
            whole_stage,
            loader: Loader::for_pipe(engine, snapshot, object).ok(),
            loads: loads.map(|load| (load.stored_path.as_str(), &**load)).into_group_map(),
            refreshable: refreshable.map(|path| source.location.path_from_here(path)).sorted().collect(),
            neighbours: self.neighbours.iter().filter_map(neighbour).collect(),
            examinations_left: MAX_EXAMINED_FILES.into(),
        }
    }
}

fn takes(source: &Source, stored_path: &str) -> bool {
    covers(&source.location, stored_path) && source.matches(stored_path)
}

impl Survey<'_> {
    fn name_of(&self, stored_path: &str) -> Option<String> {
        Some(self.source.location.path_in_stage(stored_path).to_owned())
    }

    /// The location through which a listed file was found.
    fn location_of(&self, file: &StagedFile) -> &Location {
        let own = &self.source.location;
        self.whole_stage.filter(|_| !covers(own, &file.stored_path)).unwrap_or(own)
    }

    fn known(&self, stored_path: &str) -> Option<PipeFile> {
        self.question.snapshot.pipe_files(self.question.object.id).get(stored_path)
    }

    fn is_own(&self, load: &FileLoad) -> bool {
        load.pipe.is_some_and(|receipt| receipt.pipe == self.question.object.id)
    }

    /// The files that the pipe was lately told of, and that are not in the stage.
    fn absent_files(&self, files: &[StagedFile]) -> Findings {
        let Question { snapshot, object, now, .. } = self.question;
        let present: HashSet<_> = files.iter().map(|file| file.stored_path.as_str()).collect();
        let queued = snapshot.pipe_files(object.id).queue().map(|(received_on, path)| {
            (path, format!("The pipe queued it at {}, but the stage has no such file.", iso_time(received_on)))
        });
        let latest = self.loads.values().filter_map(|loads| loads.last().copied());
        let unread = latest.filter(|load| self.is_own(load) && load.content.is_none());
        let failed = unread.filter(|load| now - load.loaded_on <= midnight(COPY_HISTORY_DAYS)).map(|load| {
            let reason = format!("The pipe tried it at {}, but the stage has no such file.", iso_time(load.loaded_on));
            (load.stored_path.as_str(), reason)
        });
        let absent = queued.chain(failed).filter(|(path, _)| !present.contains(path));
        absent.map(|(path, reason)| (self.name_of(path), Finding::new("MISSING", reason))).collect()
    }
}
