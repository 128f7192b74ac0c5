//! Which object feeds which.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;

use crate::catalog::{Definition, Object, ObjectId, ObjectKind, Resolver};
use crate::engine::Execution;
use crate::engine::pipes::state::table_of;
use crate::syntax::scripting::mentions::{Mention, Use, mentions};

/// For each of `objects`, those of them that it takes data from or runs after.
pub(super) fn inputs(execution: &Execution, objects: &[&Object]) -> HashMap<ObjectId, Vec<ObjectId>> {
    let mut links = BTreeSet::new();
    for object in objects {
        let Flow { reads, writes } = Flow::of(execution, object);
        // A task that merges into a table also reads it, which says nothing new.
        links.extend(reads.difference(&writes).map(|read| (*read, object.id)));
        links.extend(writes.iter().map(|written| (object.id, *written)));
    }
    let copies = copies(execution, objects, &links);
    let shown: HashSet<_> = objects.iter().map(|object| object.id).collect();
    let links = links.into_iter().chain(copies).filter(|(from, to)| from != to && shown.contains(from));
    links.map(|(from, to)| (to, from)).into_group_map()
}

/// Stages and the tables that COPY has loaded from them, where no pipe or task already lies between the two.
fn copies(
    execution: &Execution,
    objects: &[&Object],
    links: &BTreeSet<(ObjectId, ObjectId)>,
) -> Vec<(ObjectId, ObjectId)> {
    let roots_of = |table: &Object| {
        let loads = execution.snapshot.load_history(table.id).loads();
        let copied = loads.filter(|load| load.pipe.is_none() && !load.is_forgotten);
        copied.map(|load| load.stage_location.as_str()).dedup().unique().map(|root| (root, table.id)).collect_vec()
    };
    let tables = objects.iter().flat_map(|table| roots_of(table)).into_group_map();
    let mut copies = Vec::new();
    for stage in objects.iter().filter(|object| !tables.is_empty() && object.kind() == ObjectKind::Stage) {
        let Ok(location) = execution.engine.location_in(stage, "") else { continue };
        let readers = links.range((stage.id, ObjectId::NONE)..=(stage.id, ObjectId(u64::MAX)));
        let loaded = tables.get(location.stage_root()).into_iter().flatten();
        let unexplained = loaded.filter(|table| !readers.clone().any(|(_, by)| links.contains(&(*by, **table))));
        copies.extend(unexplained.map(|table| (stage.id, *table)));
    }
    copies
}

#[derive(Default)]
struct Flow {
    reads: BTreeSet<ObjectId>,
    writes: BTreeSet<ObjectId>,
}

impl Flow {
    fn of(execution: &Execution, object: &Object) -> Self {
        let (catalog, mut flow) = (&execution.snapshot.catalog, Self::default());
        match &object.definition {
            Definition::Pipe(pipe) => {
                flow.reads.extend(catalog.get(pipe.stage).filter(|it| it.kind() == ObjectKind::Stage).map(|it| it.id));
                flow.writes.extend(table_of(catalog, pipe).map(|table| table.id));
            }
            Definition::Stream(stream) => flow.reads.extend([stream.source]),
            Definition::ExternalTable(table) => flow.reads.extend([table.stage]),
            Definition::View(view) if !execution.rights().is_secret(object) => {
                flow.follow(execution, object, &view.query);
            }
            Definition::Table(table) => {
                table.dynamic.iter().for_each(|dynamic| flow.follow(execution, object, &dynamic.query));
            }
            Definition::Task(task) => {
                flow.reads.extend(task.after.iter().chain(&task.finalizes));
                for stream in task.condition.iter().flat_map(|condition| &condition.streams) {
                    let mention = Mention { kind: ObjectKind::Stream, name: stream.clone(), usage: Use::Read };
                    flow.reads.extend(meant_by(execution, object, &mention).first().map(|stream| stream.id));
                }
                flow.follow(execution, object, &task.sql);
            }
            _ => {}
        }
        flow
    }

    /// Adds what `sql` reads and writes, itself and through the routines whose text the session may see.
    fn follow(&mut self, execution: &Execution, owner: &Object, sql: &str) {
        let (mut pending, mut followed) = (vec![(owner, sql)], HashSet::new());
        while let Some((home, sql)) = pending.pop() {
            for mention in mentions(sql, execution.settings()) {
                for object in meant_by(execution, home, &mention) {
                    match (mention.usage, object.as_routine()) {
                        (Use::Read, _) => self.reads.extend([object.id]),
                        (Use::Write, _) => self.writes.extend([object.id]),
                        (Use::Call, Some(routine)) if !execution.rights().is_secret(object) => {
                            let home = if object.as_procedure().is_some_and(|it| it.as_caller) { home } else { object };
                            if followed.insert((object.id, home.parent)) {
                                pending.push((home, &routine.body));
                            }
                        }
                        (Use::Call, _) => {}
                    }
                }
            }
        }
    }
}

/// The visible objects that a name means in the schema of `home`: one, or the overloads of a routine.
fn meant_by<'a>(execution: &'a Execution, home: &Object, mention: &Mention) -> Vec<&'a Object> {
    let catalog = &execution.snapshot.catalog;
    let mut containers = catalog.lineage(home).skip(1).filter_map(|it| catalog.get(it.id)).map(|it| it.name.as_str());
    let (schema, database) = (containers.next(), containers.next());
    let resolver = Resolver { database, schema, ..Resolver::sessionless(execution.rights(), catalog, "SHOW") };
    // A namesake in PUBLIC must not stand in for an object that is hidden from the session.
    let found = match resolver.namesakes(mention.kind, &mention.name).is_ok_and(|found| found.is_empty()) {
        true => resolver.on_search_path(mention.kind, &mention.name),
        false => resolver.candidates(mention.kind, &mention.name),
    };
    found.unwrap_or_default().into_iter().map(AsRef::as_ref).collect()
}
