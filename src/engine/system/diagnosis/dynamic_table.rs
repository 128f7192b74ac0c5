//! THAW$EXPLAIN_TASK for a dynamic table.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use super::{Chain, Finding, grants, held_back, sentence, sql};
use crate::catalog::{Object, ObjectId, TARGET_LAG};
use crate::engine::Execution;
use crate::engine::dynamic::{Run, RunState, Schedule, Step, Target, is_suspended};
use crate::engine::pipes::iso_time;
use crate::types::privilege::SELECT;
use crate::types::time::NANOS_PER_SECOND;
use crate::types::{Error, Result};

/// Snowflake's least.
const SUGGESTED_LAG_SECONDS: i128 = 60;

type Links<'a> = HashMap<ObjectId, Vec<&'a Arc<Object>>>;

struct Inquiry<'a> {
    execution: &'a Execution,
    /// The dynamic tables that each one reads, and that read each, where a refresh of one involves the other.
    sources: Links<'a>,
    readers: Links<'a>,
}

pub(super) fn explain(execution: &Execution, table: &Arc<Object>) -> Result<Chain> {
    let catalog = &execution.snapshot.catalog;
    let is_scheduled = |object: &&Arc<Object>| object.as_dynamic().is_some() && !object.is_unscheduled();
    let mut inquiry = Inquiry { execution, sources: Links::new(), readers: Links::new() };
    for reader in catalog.objects().filter(is_scheduled) {
        for source in inquiry.reads(reader)?.into_iter().filter_map(|id| catalog.get(id)).filter(is_scheduled) {
            inquiry.sources.entry(reader.id).or_default().push(source);
            inquiry.readers.entry(source.id).or_default().push(reader);
        }
    }
    inquiry.explain(table)
}

/// All that the links lead to from a table, nearest first.
fn reached<'a>(links: &Links<'a>, table: &Object) -> Vec<&'a Arc<Object>> {
    let (mut found, mut seen) = (Vec::<&Arc<Object>>::new(), HashSet::from([table.id]));
    let (mut next, mut visited) = (Some(table.id), 0);
    while let Some(id) = next {
        found.extend(links.get(&id).into_iter().flatten().copied().filter(|linked| seen.insert(linked.id)));
        (next, visited) = (found.get(visited).map(|linked| linked.id), visited + 1);
    }
    found
}

impl Inquiry<'_> {
    fn name(&self, table: &Object) -> String {
        sql::name(&self.execution.snapshot.catalog, table)
    }

    fn alter(&self, table: &Object, action: &str) -> String {
        format!("ALTER DYNAMIC TABLE {} {action}", self.name(table))
    }

    /// Binds its query as a refresh would, and returns what that reads.
    fn analyse(&self, table: &Arc<Object>) -> Result<Vec<ObjectId>> {
        let engine = &self.execution.engine;
        Ok(Step::new(engine, table, Target::now(engine), None)?.analyse()?.sources)
    }

    fn reads(&self, table: &Arc<Object>) -> Result<Vec<ObjectId>> {
        let snapshot = &self.execution.snapshot;
        let last_read = snapshot.frontier(table.id)?.map(|frontier| frontier.source_ids());
        let is_whole = |ids: &Vec<ObjectId>| ids.iter().all(|id| snapshot.catalog.get(*id).is_some());
        Ok(last_read.filter(is_whole).unwrap_or_else(|| self.analyse(table).unwrap_or_default()))
    }

    fn last_run(&self, table: &Object) -> Option<Run> {
        Some(self.execution.snapshot.records::<Run>(table.id).next_back()?.ok()?.1)
    }

    fn explain(&self, table: &Arc<Object>) -> Result<Chain> {
        let alone = |finding| vec![(Arc::clone(table), finding)];
        if let Err(error) = self.analyse(table) {
            return self.invalid_query(table, &error).map(alone);
        } else if let Some(finding) = self.suspension(table) {
            return Ok(alone(finding));
        }
        let upstream = reached(&self.sources, table);
        let by = |state, what: &str, (cause, finding): (&Arc<Object>, Finding)| {
            let reason = format!("It depends on {}, which {what}.", self.name(cause));
            (Finding::new(state, reason), vec![(Arc::clone(cause), finding)])
        };
        if let Some(cause) = upstream.iter().find_map(|it| Some((*it, self.suspension(it)?))) {
            let (finding, causes) = by("UPSTREAM_SUSPENDED", "is suspended", cause);
            return Ok(held_back(table, finding, causes));
        } else if let Some(cause) = upstream.iter().find_map(|it| Some((*it, self.failure(it)?))) {
            let (finding, causes) = by("UPSTREAM_FAILED", "failed to refresh", cause);
            return Ok(held_back(table, finding.fixed_by(self.alter(table, "REFRESH")), causes));
        }
        let data_timestamp = self.execution.snapshot.frontier(table.id)?.map(|it| iso_time(it.data_timestamp));
        let age = data_timestamp.map_or("It has never been refreshed.".into(), |it| format!("Its data is from {it}."));
        Ok(alone(self.failure(table).unwrap_or_else(|| self.next_refresh(table)).adding(Some(age))))
    }

    fn invalid_query(&self, table: &Object, error: &Error) -> Result<Finding> {
        let (snapshot, now) = (&self.execution.snapshot, self.execution.environment().now);
        let last_read = snapshot.frontier(table.id)?.unwrap_or_default().source_ids();
        // What a view reads is among those, and needs no privilege of this owner's.
        let query = table.as_dynamic().map(|dynamic| dynamic.query.to_uppercase()).unwrap_or_default();
        let is_named = |source: &&Arc<Object>| {
            (source.as_table().is_some() || source.as_view().is_some())
                && query.contains(&source.name.to_uppercase())
                && snapshot.catalog.lineage(source).any(|level| error.text().contains(&level.name))
        };
        let named = last_read.iter().filter_map(|id| snapshot.catalog.get(*id)).filter(is_named);
        Ok(grants::missing(&snapshot.catalog, table, named.map(|source| (&**source, SELECT))).unwrap_or_else(|| {
            let dropped = snapshot.dropped().filter(|it| last_read.contains(&it.object.id));
            let mut gone = dropped.filter(|it| {
                snapshot.catalog.named(it.object.parent, it.object.kind().namespace(), &it.object.name).is_empty()
            });
            let undrop = gone.find_map(|it| sql::undrop(snapshot, &snapshot.catalog.full_name(&it.object), now));
            let reason = format!("Its query is no longer valid: {}", sentence(error.text()));
            Finding::new("INVALID_QUERY", reason).fixed_by(undrop)
        }))
    }

    fn suspension(&self, table: &Object) -> Option<Finding> {
        let on = table.as_dynamic()?.suspended_on?;
        let reason = format!("It was suspended at {}", iso_time(on));
        let finding = match self.last_run(table) {
            Some(Run { state: RunState::Failed { message, .. }, ended, .. }) if ended == on => {
                Finding::new("AUTO_SUSPENDED", format!("{reason}, because it kept failing: {}", sentence(&message)))
            }
            _ => Finding::new("SUSPENDED", format!("{reason}.")),
        };
        Some(finding.fixed_by(self.alter(table, "RESUME")))
    }

    fn failure(&self, table: &Object) -> Option<Finding> {
        let Run { state: RunState::Failed { message, .. }, ended, .. } = self.last_run(table)? else { return None };
        let reason = format!("Its last refresh failed at {}: {}", iso_time(ended), sentence(&message));
        Some(Finding::new("FAILED", reason).fixed_by(self.alter(table, "REFRESH")))
    }

    fn next_refresh(&self, table: &Object) -> Finding {
        if table.is_unscheduled() {
            return Finding::new("NO_SCHEDULE", "SCHEDULER is DISABLE, so only its own REFRESH refreshes it.")
                .fixed_by(self.alter(table, "REFRESH"));
        } else if table.target_lag().is_none() {
            return self.downstream(table);
        }
        let (tried_on, now) = (self.last_run(table).map_or(0, |run| run.started), self.execution.environment().now);
        match Schedule::of(&self.execution.snapshot).due(table, tried_on) {
            None => Finding::new("UP_TO_DATE", "Nothing that it reads has changed since its last refresh."),
            Some(due) if due > now => {
                let lag = table.option(TARGET_LAG).unwrap_or_default();
                Finding::new("NOT_DUE", format!("With a lag of {lag}, its next refresh is at {}.", iso_time(due)))
            }
            Some(due) => Finding::new("DUE", format!("Its refresh has been due or running since {}.", iso_time(due))),
        }
    }

    /// TARGET_LAG = DOWNSTREAM.
    fn downstream(&self, table: &Object) -> Finding {
        let (snapshot, viewer) = (&self.execution.snapshot, self.execution.resolver("MONITOR"));
        let consumers = reached(&self.readers, table).into_iter().filter(|it| it.target_lag().is_some()).collect_vec();
        let shown = |it: &Object| if viewer.can_see(it) { self.name(it) } else { "another dynamic table".to_owned() };
        if let Some(active) = consumers.iter().find(|it| !is_suspended(snapshot, it)) {
            return Finding::new(
                "WAITING",
                format!("Its lag is DOWNSTREAM, so it is refreshed with {}.", shown(active)),
            );
        } else if let Some(consumer) = consumers.first().copied() {
            let causes = [consumer].into_iter().chain(reached(&self.sources, consumer));
            let resume = causes.filter(|it| viewer.can_see(it)).find_map(|it| self.suspension(it)?.fix);
            let reason = format!("Its lag is DOWNSTREAM, and {}, which reads it, is suspended.", shown(consumer));
            return Finding::new("CONSUMER_SUSPENDED", reason).fixed_by(resume);
        }
        let lags = reached(&self.sources, table).into_iter().filter_map(|source| source.target_lag());
        let seconds = lags.map(|lag| lag / i128::from(NANOS_PER_SECOND)).fold(SUGGESTED_LAG_SECONDS, i128::max);
        Finding::new("NO_CONSUMER", "Its lag is DOWNSTREAM, and no dynamic table with a lag of its own reads it.")
            .fixed_by(self.alter(table, &format!("SET {TARGET_LAG} = '{seconds} seconds'")))
    }
}
