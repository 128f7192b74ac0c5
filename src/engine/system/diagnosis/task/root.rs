//! What a root or a standalone task waits for.

use super::super::{Finding, sentence};
use super::{Inquiry, has_ended};
use crate::catalog::{Object, Task};
use crate::engine::pipes::iso_time;
use crate::engine::tasks::history::Standing;
use crate::engine::tasks::options::{self, TRIGGER_INTERVAL};
use crate::engine::tasks::schedule::Schedule;
use crate::types::Result;
use crate::types::time::NANOS_PER_SECOND;

/// Whether anything but EXECUTE TASK can start it.
pub(super) fn has_trigger(root: &Object) -> bool {
    let condition = root.as_task().and_then(|task| task.condition.as_ref());
    root.option("SCHEDULE").is_some() || condition.is_some_and(|condition| !condition.streams.is_empty())
}

impl Inquiry<'_> {
    pub(super) fn root(&self, object: &Object, task: &Task) -> Result<Finding> {
        let resumed_on = task.resumed_on.filter(|_| task.is_started(self.catalog));
        if resumed_on.is_none() && has_trigger(object) {
            return Ok(self.suspended(object, task));
        } else if let Some(failure) = self.failure(object) {
            return Ok(failure);
        }
        let finding = match (&self.condition, resumed_on) {
            (Err(error), _) => Finding::new("CONDITION_FAILS", format!("WHEN fails: {}", sentence(error.text()))),
            (Ok(false), _) => self.false_condition(object, task),
            (Ok(true), Some(resumed_on)) => self.next_run(object, task, resumed_on)?,
            (Ok(true), None) => Finding::new(
                "NO_SCHEDULE",
                "It has no SCHEDULE, AFTER or stream in WHEN, so only EXECUTE TASK runs it.",
            )
            .adding(task.orphaned(self.catalog).map(|_| "The tasks that it followed are gone."))
            .fixed_by(format!("EXECUTE TASK {}", self.name(object))),
        };
        let failed = self.failed_member().map(|member| format!("Task {} of its graph failed.", self.name(member)));
        Ok(finding.adding(self.runs.get(&object.id).map(has_ended)).adding(failed))
    }

    fn next_run(&self, object: &Object, task: &Task, resumed_on: i128) -> Result<Finding> {
        let now = self.execution.environment().now;
        if let Some(schedule) = Schedule::of(object) {
            let next = schedule.next_after(now, resumed_on).map_or("no known time".to_owned(), iso_time);
            return Ok(Finding::new("NOT_DUE", format!("Its next run is scheduled for {next}.")));
        } else if self.streams_are_empty(object, task) {
            return Ok(Finding::new(
                "STREAM_EMPTY",
                "It has no SCHEDULE, and none of its streams has data to wake it.",
            ));
        }
        let seconds = options::count(self.catalog, object, &TRIGGER_INTERVAL);
        let ran_on =
            Standing::of(&self.execution.snapshot, object.id)?.last_scheduled_on.filter(|on| *on >= resumed_on);
        let next = ran_on.map(|ran_on| ran_on + i128::from(seconds) * i128::from(NANOS_PER_SECOND));
        Ok(match next.filter(|next| *next > now).map(iso_time) {
            Some(next) => {
                let reason = format!("Its stream has data, but {} is {seconds}.", TRIGGER_INTERVAL.name);
                Finding::new("NOT_DUE", format!("{reason} It runs at {next}."))
            }
            None => {
                Finding::new("DUE", "Its stream has data, so it runs as soon as no run of its graph is in progress.")
            }
        })
    }
}
