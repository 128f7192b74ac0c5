//! What would fail any run of a task before its body starts: its warehouse, its owner's privileges and its streams.

use itertools::Itertools;

use super::super::{Finding, grants, sentence, sql};
use super::Inquiry;
use crate::catalog::{Definition, Object, ObjectKind, Stream, Task};
use crate::engine::pipes::state::find;
use crate::engine::stream_has_data;
use crate::syntax::{parse_name, spell};
use crate::types::privilege::{EXECUTE_MANAGED_TASK, EXECUTE_TASK, SELECT, USAGE};
use crate::types::{ObjectName, Settings};

const STREAM_SOURCES: [ObjectKind; 5] =
    [ObjectKind::Table, ObjectKind::DynamicTable, ObjectKind::View, ObjectKind::Stage, ObjectKind::ExternalTable];

impl Inquiry<'_> {
    pub(super) fn obstacle(&self, object: &Object, task: &Task) -> Option<Finding> {
        let (catalog, account) = (self.catalog, &**self.catalog.account()?);
        let compute = match object.option("WAREHOUSE") {
            None => (account, EXECUTE_MANAGED_TASK),
            Some(name) => match catalog.account_object(ObjectKind::Warehouse, name) {
                Some(warehouse) => (&**warehouse, USAGE),
                None => {
                    let finding = Finding::new("MISSING_WAREHOUSE", format!("Its warehouse {name} does not exist."));
                    return Some(finding.fixed_by(format!("CREATE WAREHOUSE {}", spell(name))));
                }
            },
        };
        let streams = self.streams(object, task);
        let to_read = streams.iter().filter_map(|(_, stream)| Some(((*stream)?, SELECT)));
        grants::missing(catalog, object, [(account, EXECUTE_TASK), compute].into_iter().chain(to_read)).or_else(|| {
            streams.iter().find_map(|(name, stream)| match stream {
                Some(stream) => self.staleness(stream),
                None => Some(Finding::new("MISSING_STREAM", format!("WHEN asks about {name}, which does not exist."))),
            })
        })
    }

    /// The streams that its WHEN names, each if it exists.
    fn streams(&self, object: &Object, task: &Task) -> Vec<(ObjectName, Option<&Object>)> {
        let home = self.catalog.full_name(object);
        let look_up = |name: &ObjectName| {
            let database = name.database.clone().or(home.database.clone());
            let name = ObjectName { database, schema: name.schema.clone().or(home.schema.clone()), ..name.clone() };
            let stream = find(self.catalog, ObjectKind::Stream, &name);
            (name, stream.map(|stream| &**stream))
        };
        task.condition.iter().flat_map(|condition| &condition.streams).map(look_up).collect()
    }

    fn staleness(&self, object: &Object) -> Option<Finding> {
        let Definition::Stream(stream) = &object.definition else { return None };
        let error = self.execution.snapshot.stream_source(object, stream, self.execution.environment().now).err()?;
        let finding = Finding::new("STREAM_STALE", sentence(error.text())).adding(error.hint());
        Some(finding.fixed_by(self.renewal(object, stream)))
    }

    /// Creates the stream again on whatever has its source's name, or else brings the source back.
    fn renewal(&self, object: &Object, stream: &Stream) -> Option<String> {
        let (snapshot, now) = (&self.execution.snapshot, self.execution.environment().now);
        let kind = STREAM_SOURCES.into_iter().find(|kind| kind.keyword().eq_ignore_ascii_case(&stream.source_type))?;
        let name = parse_name(&stream.source_name, &Settings::default()).ok();
        let Some(source) = self.catalog.get(stream.source).or_else(|| find(self.catalog, kind, name.as_ref()?)) else {
            return sql::undrop(snapshot, &name?, now);
        };
        let mut options = object.options.clone();
        // The task has had those rows.
        options.remove("SHOW_INITIAL_ROWS");
        let (name, source, options) = (self.name(object), self.name(source), sql::options(&options));
        Some(format!("CREATE OR REPLACE STREAM {name} COPY GRANTS ON {} {source}{options}", kind.keyword()))
    }

    fn empty_streams(&self, object: &Object, task: &Task) -> Vec<ObjectName> {
        let (snapshot, now) = (&self.execution.snapshot, self.execution.environment().now);
        let is_empty = |stream: &Object| matches!(stream_has_data(snapshot, stream, snapshot.version, now), Ok(false));
        let streams = self.streams(object, task).into_iter();
        streams.filter(|(_, stream)| stream.is_some_and(is_empty)).map(|(name, _)| name).collect()
    }

    pub(super) fn streams_are_empty(&self, object: &Object, task: &Task) -> bool {
        let count = task.condition.as_ref().map_or(0, |condition| condition.streams.len());
        count > 0 && self.empty_streams(object, task).len() == count
    }

    pub(super) fn false_condition(&self, object: &Object, task: &Task) -> Finding {
        let state = if self.streams_are_empty(object, task) { "STREAM_EMPTY" } else { "CONDITION_FALSE" };
        let empty = self.empty_streams(object, task).iter().unique().join(", ");
        let reason = match &task.condition {
            Some(condition) => format!("WHEN {} is false.", condition.text),
            None => "A task before it did not succeed.".to_owned(),
        };
        Finding::new(state, reason).adding((!empty.is_empty()).then(|| format!("There is no data in {empty}.")))
    }
}
