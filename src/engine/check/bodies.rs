//! The bodies of tasks and procedures, and other code that may not run where it stands.
//!
//! A body's names mean what they do when it runs. So it is tried where it is defined, where it is called or resumed,
//! where an object that it names changes, and after the last script. One of its statements is at fault only if
//! it never passes.

use std::collections::HashSet;
use std::sync::Arc;

use super::block::Symbol;
use super::passage::{Passage, Place};
use super::{Checker, Context};
use crate::catalog::{ObjectId, ObjectKind};
use crate::functions::Environment;
use crate::storage::Change;
use crate::syntax::Statement;
use crate::syntax::ddl::{self, Action, Alter, Ddl, Procedure, Target, TaskAction};
use crate::syntax::scripting::Block;
use crate::types::ObjectName;
use crate::types::limits::MAX_CALL_DEPTH;

enum Code {
    Task(String),
    Procedure(Procedure),
}

struct Body {
    /// In full. The object is missing if its CREATE needed what the scripts do not define.
    name: ObjectName,
    object: Option<ObjectId>,
    place: Place,
    code: Code,
    /// In upper case.
    words: HashSet<String>,
}

impl Body {
    fn kind(&self) -> ObjectKind {
        if matches!(self.code, Code::Task(_)) { ObjectKind::Task } else { ObjectKind::Procedure }
    }
}

#[derive(Default)]
pub(super) struct Bodies {
    all: Vec<Arc<Body>>,
    /// Those that the current statement of the script has called, so that recursion ends.
    called: HashSet<Place>,
}

impl Bodies {
    pub fn start_statement(&mut self) {
        self.called.clear();
    }
}

/// What [`Checker::retract`] puts back.
pub(super) struct Supposition {
    first: ObjectId,
    context: Context,
    environment: Environment,
}

impl Checker<'_> {
    /// Starts on code that may not run.
    pub(super) fn suppose(&mut self) -> Supposition {
        let (first, context) = (self.execution.engine.store.new_object_id(), self.context);
        self.context.supposed_from = Some(first);
        Supposition { first, context, environment: self.execution.environment().clone() }
    }

    /// Removes what that code created. Its doubts stay.
    pub(super) async fn retract(&mut self, Supposition { first, context, environment }: Supposition) {
        (self.context, self.execution.session.environment) = (context, environment);
        let store = Arc::clone(&self.execution.engine.store);
        let snapshot = store.snapshot();
        let made =
            snapshot.catalog.objects().filter(|it| it.id > first && it.parent.is_none_or(|parent| parent < first));
        let removals: Vec<_> = made.map(|object| Change::Remove(object.id)).collect();
        if !removals.is_empty() && store.commit_changes(removals).await.and(self.execution.refresh_snapshot()).is_err()
        {
            self.doubt_everything();
        }
    }

    pub(super) async fn try_bodies_of(&mut self, passage: &Passage, statement: &Statement) {
        let of_task = |sql: &String| (passage.place.of_part(&passage.text, sql), Code::Task(sql.clone()));
        let (target, (place, code)) = match statement {
            Statement::ExecuteTask(run) => return self.try_named(ObjectKind::Task, &run.name).await,
            Statement::Ddl(ddl) => match &**ddl {
                Ddl::Create(create) => match &create.body {
                    ddl::Body::Task(task) => (&create.target, of_task(&task.sql)),
                    ddl::Body::Procedure(procedure) => {
                        let place = passage.last_string().map_or(passage.place, |(_, place)| place);
                        (&create.target, (place, Code::Procedure(procedure.clone())))
                    }
                    _ => return self.try_bodies_naming(&create.target.name).await,
                },
                Ddl::Alter(Alter { target, action: Action::Task(action), .. }) => match action {
                    TaskAction::ModifyAs(sql) => (target, of_task(sql)),
                    TaskAction::Resume => return self.try_named(ObjectKind::Task, &target.name).await,
                    _ => return,
                },
                Ddl::Alter(alter) => return self.try_bodies_naming(&alter.target.name).await,
                _ => return,
            },
            _ => return,
        };
        self.define(target, place, code).await;
    }

    async fn define(&mut self, target: &Target, place: Place, code: Code) {
        let (environment, name) = (self.execution.environment(), &target.name);
        let name = ObjectName {
            database: name.database.clone().or(environment.database.clone()),
            schema: name.schema.clone().or(environment.schema.clone()),
            name: name.name.clone(),
        };
        let text = match &code {
            Code::Task(sql) => sql,
            Code::Procedure(procedure) => &procedure.routine.body,
        };
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').map(str::to_uppercase).collect();
        let body = Arc::new(Body { name, object: self.namesake(target).map(|object| object.id), place, code, words });
        if self.context.supposed_from.is_none() {
            self.bodies.all.retain(|old| old.object.is_none() || old.object != body.object);
            self.bodies.all.push(Arc::clone(&body));
        }
        self.try_body(&body, false).await;
    }

    fn live_bodies(&self) -> impl Iterator<Item = &Arc<Body>> {
        let catalog = &self.execution.snapshot.catalog;
        self.bodies.all.iter().filter(|body| body.object.is_none_or(|id| catalog.get(id).is_some()))
    }

    /// For a statement that starts the task or calls the procedure.
    pub(super) async fn try_named(&mut self, kind: ObjectKind, name: &ObjectName) {
        let is_meant = |body: &&Arc<Body>| {
            body.kind() == kind
                && body.name.name == name.name
                && (name.schema.is_none() || name.schema == body.name.schema)
        };
        let meant: Vec<_> = self.live_bodies().filter(is_meant).cloned().collect();
        for body in meant {
            if self.bodies.called.insert(body.place) {
                self.try_body(&body, true).await;
            }
        }
    }

    async fn try_bodies_naming(&mut self, name: &ObjectName) {
        if self.context.supposed_from.is_some() {
            return;
        }
        let name = name.name.to_uppercase();
        let naming: Vec<_> = self.live_bodies().filter(|body| body.words.contains(&name)).cloned().collect();
        for body in naming {
            self.try_body(&body, false).await;
        }
    }

    pub(super) async fn try_remaining_bodies(&mut self) {
        let remaining: Vec<_> = self.live_bodies().cloned().collect();
        for body in remaining {
            self.bodies.start_statement();
            self.try_body(&body, false).await;
        }
    }

    async fn try_body(&mut self, body: &Body, is_called: bool) {
        if self.context.depth >= MAX_CALL_DEPTH {
            return;
        }
        let (supposition, symbols) = (self.suppose(), std::mem::take(&mut self.symbols));
        (self.context.depth, self.context.is_guarded) = (self.context.depth + 1, false);
        if !(is_called && matches!(&body.code, Code::Procedure(procedure) if procedure.as_caller)) {
            let environment = &mut self.execution.session.environment;
            (environment.database, environment.schema) = (body.name.database.clone(), body.name.schema.clone());
            environment.variables.clear();
        }
        match &body.code {
            // A task may run at any time from now on.
            Code::Task(sql) => self.statement(body.place, sql, Vec::new()).await,
            Code::Procedure(procedure) => {
                let doubts = (!is_called).then(|| self.doubts.clone());
                self.procedure(body.place, procedure).await;
                doubts.into_iter().for_each(|doubts| self.doubts = doubts);
            }
        }
        self.symbols = symbols;
        self.retract(supposition).await;
    }

    /// Checks the body, which starts at `place`, among the symbols that are declared now.
    pub(super) async fn procedure(&mut self, place: Place, procedure: &Procedure) {
        let (routine, height) = (&procedure.routine, self.symbols.len());
        self.symbols.extend(routine.parameters.iter().map(|it| (it.name.clone(), Symbol::Variable(it.sql))));
        match Block::parse(&routine.body, self.execution.settings()) {
            Ok(block) => self.block(place, &routine.body, &block).await,
            Err(error) => self.report.error(error.position().map_or(place, |position| place.at(position)), &error),
        }
        self.symbols.truncate(height);
    }
}
