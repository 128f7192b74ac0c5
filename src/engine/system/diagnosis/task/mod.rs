//! THAW$EXPLAIN_TASK for a task: its own state first, then that of the tasks before it.

mod obstacles;
mod root;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::FutureExt;
use tokio_util::sync::CancellationToken;

use super::{Chain, Finding, held_back, sentence, shown, sql};
use crate::catalog::{Catalog, Object, ObjectId, Resolver, Rights, Task, TaskGraph};
use crate::engine::Execution;
use crate::engine::objects::task::links::check_runnable;
use crate::engine::pipes::iso_time;
use crate::engine::system::Reading;
use crate::engine::tasks::execute::run_to_retry;
use crate::engine::tasks::history::{Run, RunState, TaskRun};
use crate::types::{Error, Result};

/// One graph, as one snapshot has it.
struct Inquiry<'a> {
    /// In the name of the graph's owner.
    execution: &'a Execution,
    catalog: &'a Catalog,
    graph: TaskGraph,
    /// The latest of each task.
    runs: HashMap<ObjectId, Run>,
    /// Whether the root's WHEN is true now.
    condition: Result<bool>,
}

pub(super) fn explain(asking: &Execution, task: &Arc<Object>) -> Reading {
    let (engine, snapshot, task) = (Arc::clone(&asking.engine), Arc::clone(&asking.snapshot), Arc::clone(task));
    let (authority, version) = (asking.environment().authority.clone(), asking.read_version);
    let answer = async move {
        let catalog = &snapshot.catalog;
        // Only a task in a cycle has none.
        let root = TaskGraph::roots_of(catalog, vec![Arc::clone(&task)]).pop().unwrap_or_else(|| Arc::clone(&task));
        let mut execution = Execution::as_owner(&engine, &root, CancellationToken::new())?;
        // Testing a condition would otherwise renew the streams that it finds empty.
        (execution.snapshot, execution.read_version, execution.describes_only) = (Arc::clone(&snapshot), version, true);
        let condition = execution.condition_holds(&root).await;
        let graph = TaskGraph::from(catalog, &root);
        let runs = TaskRun::latest_of(&snapshot, graph.members().map(|member| member.id))?;
        let chain = Inquiry { execution: &execution, catalog, graph, runs, condition }.explain(&task)?;
        shown(&Resolver::sessionless(Rights::new(catalog, &authority), catalog, "MONITOR"), chain)
    };
    answer.boxed()
}

fn definition(object: &Object) -> Result<&Task> {
    object.as_task().ok_or_else(|| Error::internal("not a task"))
}

fn has_ended(run: &Run) -> String {
    let time = iso_time(run.completed_on.unwrap_or(run.scheduled_on));
    match (run.state, &run.error) {
        (RunState::Cancelled, _) => format!("Its last run was canceled at {time}."),
        (RunState::Skipped, _) => format!("Its last run was skipped at {time}."),
        (state, Some((_, message))) if state.is_failure() => {
            format!("Its last run failed at {time}: {}", sentence(message))
        }
        _ => format!("Its last run ended at {time}."),
    }
}

impl Inquiry<'_> {
    fn explain(&self, object: &Arc<Object>) -> Result<Chain> {
        let task = definition(object)?;
        let own = match self.runs.get(&object.id).filter(|run| run.state == RunState::Executing) {
            Some(run) => {
                Some(Finding::new("RUNNING", format!("It has been running since {}.", iso_time(run.scheduled_on))))
            }
            None => self.obstacle(object, task).or_else(|| self.invalid_graph(object)),
        };
        match own {
            Some(finding) => Ok(vec![(Arc::clone(object), finding)]),
            None if object.id == self.graph.root().id => Ok(vec![(Arc::clone(object), self.root(object, task)?)]),
            None if task.resumed_on.is_none() => Ok(vec![(Arc::clone(object), self.suspended(object, task))]),
            None => self.follower(object, task),
        }
    }

    fn name(&self, object: &Object) -> String {
        sql::name(self.catalog, object)
    }

    fn invalid_graph(&self, object: &Object) -> Option<Finding> {
        let root = self.graph.root();
        let error = check_runnable(self.execution, &self.graph).err()?;
        // What is wrong with the root alone is told as the root's state.
        (object.id == root.id || self.obstacle(root, root.as_task()?).is_none())
            .then(|| Finding::new("INVALID_GRAPH", sentence(error.text())))
    }

    /// Only a suspended root lets its graph be altered.
    fn resume(&self, object: &Object) -> String {
        let (root, alter) =
            (self.graph.root(), |task: &Object, verb: &str| format!("ALTER TASK {} {verb}", self.name(task)));
        match root.id != object.id && root.as_task().is_some_and(|root| root.is_started(self.catalog)) {
            true => sql::in_turn([alter(root, "SUSPEND"), alter(object, "RESUME"), alter(root, "RESUME")]),
            false => alter(object, "RESUME"),
        }
    }

    fn suspended(&self, object: &Object, task: &Task) -> Finding {
        let last_run = self.runs.get(&object.id).map(has_ended);
        let finding = match task.last_suspended.as_ref().map(|(on, why)| (iso_time(*on), why.as_str())) {
            _ if task.orphaned(self.catalog).is_some() => {
                Finding::new("SUSPENDED", "The tasks that it followed are gone.")
            }
            Some((time, "SUSPENDED_DUE_TO_ERRORS")) => {
                Finding::new("AUTO_SUSPENDED", format!("It was suspended at {time}, because its graph kept failing."))
                    .adding(
                        self.failed_member()
                            .filter(|task| task.id != object.id)
                            .map(|task| format!("The task that failed is {}.", self.name(task))),
                    )
            }
            Some((time, why)) => Finding::new("SUSPENDED", format!("It was suspended at {time}: {why}.")),
            None => Finding::new("SUSPENDED", "A task is created suspended, and it has not been resumed."),
        };
        finding.adding(last_run).fixed_by(self.resume(object))
    }

    fn failed_member(&self) -> Option<&Arc<Object>> {
        self.graph.members().find(|task| self.state_of(task).is_some_and(RunState::is_failure))
    }

    /// How a task ended in the graph's latest run, if it took part. A run whose root was skipped settles nothing, so
    /// a failure from before it stands.
    fn state_of(&self, object: &Object) -> Option<RunState> {
        let (run, root) = (self.runs.get(&object.id)?, self.runs.get(&self.graph.root().id)?);
        let stands = root.state == RunState::Skipped && run.state.is_error();
        (stands || run.attempt.group == root.attempt.group).then_some(run.state)
    }

    fn failure(&self, object: &Object) -> Option<Finding> {
        let run = self.runs.get(&object.id).filter(|_| self.state_of(object).is_some_and(RunState::is_error))?;
        let mode = if run_to_retry(self.execution, &self.graph, None).is_ok() { " RETRY LAST" } else { "" };
        let finding = Finding::new(if run.state.is_failure() { "FAILED" } else { "CANCELLED" }, has_ended(run));
        Some(finding.fixed_by(format!("EXECUTE TASK {}{mode}", self.name(self.graph.root()))))
    }

    /// A suspended task is left out of a run, unless it is the root.
    fn takes_part(&self, object: &Object) -> bool {
        object.id == self.graph.root().id || object.as_task().is_some_and(|task| task.resumed_on.is_some())
    }

    /// The task, and then those that must succeed before it runs, nearest first.
    fn lineage<'a>(&'a self, object: &'a Arc<Object>) -> Vec<&'a Arc<Object>> {
        let (mut found, mut seen, mut visited) = (vec![object], HashSet::from([object.id]), 0);
        while let Some(task) = found.get(visited).copied().and_then(|object| object.as_task()) {
            found.extend(task.predecessors(self.catalog).filter(|it| self.takes_part(it) && seen.insert(it.id)));
            visited += 1;
        }
        found
    }

    /// One of the task's predecessors, if all of them are suspended.
    fn cut_off_by<'a>(&'a self, object: &'a Object) -> Option<&'a Arc<Object>> {
        let predecessors = || object.as_task().into_iter().flat_map(|task| task.predecessors(self.catalog));
        predecessors().next().filter(|_| !predecessors().any(|it| self.takes_part(it)))
    }

    /// A resumed child or finalizer.
    fn follower(&self, object: &Arc<Object>, task: &Task) -> Result<Chain> {
        let (root, lineage) = (self.graph.root(), self.lineage(object));
        let by = |cause: &Arc<Object>, state, what: &str| -> Result<Chain> {
            let finding = Finding::new(state, format!("It runs after {}, which {what}.", self.name(cause)));
            Ok(held_back(object, finding, self.explain(cause)?))
        };
        let root_is_off = root::has_trigger(root) && !definition(root)?.is_started(self.catalog);
        if let Some(finding) = self.failure(object) {
            return Ok(held_back(object, finding, if root_is_off { self.explain(root)? } else { Vec::new() }));
        } else if let Some(cause) = lineage.iter().find_map(|earlier| self.cut_off_by(earlier)) {
            return by(cause, "PREDECESSOR_SUSPENDED", "is suspended");
        } else if root_is_off {
            return by(root, "ROOT_SUSPENDED", "is suspended");
        }
        let ended_as = |is_wanted: fn(RunState) -> bool| {
            lineage.iter().skip(1).copied().find(|earlier| self.state_of(earlier).is_some_and(is_wanted))
        };
        let (own, is_skip) = (self.state_of(object), |state| state == RunState::Skipped);
        if let Some(cause) = ended_as(RunState::is_error).filter(|_| own != Some(RunState::Succeeded)) {
            by(cause, if cause.id == root.id { "ROOT_FAILED" } else { "PREDECESSOR_FAILED" }, "did not succeed")
        } else if let Some(cause) = ended_as(is_skip).filter(|it| it.id != root.id && own != Some(RunState::Succeeded))
        {
            by(cause, "PREDECESSOR_SKIPPED", "was skipped")
        } else if own == Some(RunState::Skipped) {
            let last_run = self.runs.get(&object.id).map(has_ended);
            Ok(vec![(Arc::clone(object), self.false_condition(object, task).adding(last_run))])
        } else {
            let finding = Finding::new("WAITING", format!("It runs in the graph of {}.", self.name(root)));
            Ok(held_back(object, finding.adding(self.runs.get(&object.id).map(has_ended)), self.explain(root)?))
        }
    }
}
