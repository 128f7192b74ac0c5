//! The streams that a task consumes, read from its text: the objects that it names need not all exist yet.

use std::collections::HashSet;
use std::sync::Arc;

use sqlparser::ast::{Expr, Value, ValueWithSpan};

use crate::catalog::{Definition, Object, ObjectId, ObjectKind, Resolver};
use crate::engine::Execution;
use crate::syntax::ddl::Ddl;
use crate::syntax::scripting::{Block, Scripting};
use crate::syntax::{References, Statement};
use crate::types::Result;

/// Those that its DML reads, also in blocks, through views and in the procedures that it calls. A plain SELECT and a
/// WHEN clause consume nothing.
pub(super) fn streams_of<'a>(execution: &'a Execution, task: &Object) -> Vec<&'a Arc<Object>> {
    let mut search = Search { execution, seen: HashSet::new(), streams: Vec::new() };
    if let Some(definition) = task.as_task() {
        search.statement(search.resolver_within(task), &definition.sql).ok();
    }
    search.streams
}

/// What does not parse is passed over: the task's run reports it.
struct Search<'a> {
    execution: &'a Execution,
    seen: HashSet<ObjectId>,
    streams: Vec<&'a Arc<Object>>,
}

impl<'a> Search<'a> {
    fn resolver_within(&self, object: &Object) -> Resolver<'a> {
        let resolver = self.execution.resolver("SHOW").only_seeing();
        let schema = resolver.catalog.parent(object);
        let database = schema.and_then(|schema| resolver.catalog.parent(schema));
        Resolver {
            database: database.map(|it| it.name.as_str()),
            schema: schema.map(|it| it.name.as_str()),
            ..resolver
        }
    }

    fn statement(&mut self, resolver: Resolver<'a>, sql: &str) -> Result<()> {
        let execution = self.execution;
        for statement in execution.source(sql.into())?.statements()? {
            let consumes = match &statement {
                Statement::Scripting(scripting) => self.script(resolver, scripting).map(|()| false)?,
                Statement::Ddl(ddl) => matches!(&**ddl, Ddl::Create(it) if it.target.kind == ObjectKind::Table),
                other => other.is_dml(),
            };
            if consumes {
                self.relations(resolver, &References::of(&statement, execution.settings()));
            }
        }
        Ok(())
    }

    fn script(&mut self, resolver: Resolver<'a>, scripting: &Scripting) -> Result<()> {
        match scripting {
            Scripting::Block(block) => self.block(resolver, block),
            Scripting::Immediate {
                text: Expr::Value(ValueWithSpan { value: Value::SingleQuotedString(sql), .. }),
                ..
            } => {
                self.statement(resolver, sql)?;
            }
            Scripting::Call(call) => {
                let mut overloads = resolver.on_search_path(ObjectKind::Procedure, &call.name)?;
                overloads.retain(|object| !resolver.rights.is_secret(object));
                for (object, procedure) in overloads.into_iter().filter_map(|it| Some((it, it.as_procedure()?))) {
                    if procedure.routine.parameters.len() >= call.arguments.len() && self.seen.insert(object.id) {
                        let resolver = if procedure.as_caller { resolver } else { self.resolver_within(object) };
                        self.block(resolver, &Block::parse(&procedure.routine.body, self.execution.settings())?);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn block(&mut self, resolver: Resolver<'a>, block: &Block) {
        for fragment in block.statements() {
            let sql = fragment.bind(|binding| Ok((!binding.may_be_path).then(|| "?".to_owned())));
            sql.and_then(|sql| self.statement(resolver, &sql)).ok();
        }
    }

    fn relations(&mut self, resolver: Resolver<'a>, references: &References) {
        let execution = self.execution;
        for object in references.relations.iter().filter_map(|name| resolver.relation(name).ok()) {
            match &object.definition {
                Definition::Stream(_) if self.seen.insert(object.id) => self.streams.push(object),
                Definition::View(view) if !resolver.rights.is_secret(object) && self.seen.insert(object.id) => {
                    if let Ok(query) = execution.source(view.query.as_str().into()).and_then(|it| it.cursor().query()) {
                        self.relations(
                            self.resolver_within(object),
                            &References::of_part(&query, execution.settings()),
                        );
                    }
                }
                _ => {}
            }
        }
    }
}
