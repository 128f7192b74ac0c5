//! One statement: read it, try it, and judge what comes of that.

use futures::FutureExt;
use futures::future::BoxFuture;
use uuid::Uuid;

use super::Checker;
use super::passage::{Passage, Place};
use crate::binder::Dml;
use crate::catalog::{INFORMATION_SCHEMA, ObjectKind};
use crate::engine::session::containing_panics;
use crate::engine::{Parameters, explain, objects, session_statement};
use crate::stage::Pattern;
use crate::syntax::ddl::{Body, Ddl};
use crate::syntax::scripting::Block;
use crate::syntax::stage::FileSource;
use crate::syntax::{SessionStatement, Source, Statement, UseTarget};
use crate::types::limits::MAX_NESTING_DEPTH;
use crate::types::{Code, Error, ObjectName, Result, SqlType};

impl Checker<'_> {
    /// `arguments` are the types of the script variables that its parameters stand for.
    pub(super) fn statement<'s>(
        &'s mut self,
        place: Place,
        sql: &'s str,
        arguments: Vec<SqlType>,
    ) -> BoxFuture<'s, ()> {
        let check = async move {
            let (mut passage, source) = self.read(place, sql, arguments);
            let (source, chain) = match source.and_then(|source| Ok((source.statements()?, source))) {
                Ok((chain, source)) => (source, chain),
                Err(error) => return self.refuse(&passage, &error),
            };
            for mut statement in chain {
                match &statement {
                    Statement::Scripting(scripting) => self.scripting(&passage, &source, scripting).await,
                    _ => self.plain_statement(&mut passage, &source, &mut statement).await,
                }
            }
        };
        check.boxed()
    }

    /// Reports a passage that does not parse.
    pub(super) fn refuse(&mut self, passage: &Passage, error: &Error) {
        self.doubt_target(passage);
        // A block's parser has judged the syntax, in the knowledge that a variable can stand where a parameter cannot.
        let has_parameters = self.context.depth > 0 && !self.execution.arguments.is_empty();
        if has_parameters && !matches!(error.code(), Code::UNSUPPORTED | Code::INVALID_PARAMETER) {
            return;
        }
        // The positions in a procedure's body count from its own start.
        let body = passage.last_string().filter(|(body, _)| {
            let own_error =
                passage.has("PROCEDURE").then(|| Block::parse_checked(body, self.execution.settings()).err());
            own_error.flatten().is_some_and(|own| (own.text(), own.position()) == (error.text(), error.position()))
        });
        let place = body.zip(error.position()).map(|((_, start), position)| start.at(position));
        self.report.error(place.unwrap_or_else(|| passage.place_of_error(error)), error);
    }

    async fn plain_statement(&mut self, passage: &mut Passage, source: &Source, statement: &mut Statement) {
        let extensions = self.extensions_in(passage, statement);
        passage.origin = super::ddl::origin_of_errors(passage, statement);
        let passage = &*passage;
        let mut outcome = Ok(());
        for _ in 0..MAX_NESTING_DEPTH {
            self.take_notices();
            outcome = containing_panics(self.attempt(source, statement)).await;
            outcome = self.execution.finish_statement(outcome.is_ok()).await.and(outcome);
            match &outcome {
                Err(error) if self.make_up_for(error, passage, statement).await => {}
                _ => break,
            }
        }
        let works = self.judge(passage, outcome);
        if !works {
            self.check_calls(passage, statement);
        }
        match &*statement {
            Statement::Copy(copy) if !works => self.check_transformation(passage, copy),
            Statement::Ddl(ddl) => self.follow_ddl(passage, ddl, works),
            Statement::Session(SessionStatement::SetVariables { names, .. }) => {
                self.doubt_dynamic_sql(passage);
                if !works || passage.has_stand_ins || passage.has("SELECT") {
                    names.iter().for_each(|name| self.forget_variable(name));
                }
            }
            _ => {}
        }
        self.remark_on(passage, &extensions);
        self.try_bodies_of(passage, statement).await;
    }

    /// Runs what changes only the catalog or the session, and binds the rest.
    async fn attempt(&mut self, source: &Source, statement: &mut Statement) -> Result<()> {
        match statement {
            Statement::Ddl(ddl) => self.attempt_ddl(source, ddl).await,
            Statement::Session(statement) => self.attempt_session(source, statement).await,
            Statement::Explain { format, statement } => {
                explain::columns(format.as_deref())?;
                self.bind(source, statement).await
            }
            other => self.bind(source, other).await,
        }
    }

    async fn bind(&mut self, source: &Source, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Query(query) => self.execution.bind(source, |binder| binder.query(query)).await.map(drop),
            Statement::Copy(copy) => self.check_copy(copy),
            Statement::Unload(unload) => {
                self.check_file_options(&unload.options)?;
                self.execution.bind(source, |binder| binder.unloaded(unload)).await.map(drop)
            }
            Statement::CopyFiles(copy) => match &copy.source {
                FileSource::Query(query) => self.execution.bind(source, |binder| binder.query(query)).await.map(drop),
                FileSource::Stage(_) => self.check_file_options(&copy.options),
            },
            Statement::Put(put) => self.execution.locate_internal("PUT", &put.target).map(drop),
            Statement::Get(get) => self.execution.locate_internal("GET", &get.source).map(drop),
            Statement::List(files) | Statement::Remove(files) => {
                files.pattern.as_deref().map(Pattern::new).transpose().map(drop)
            }
            Statement::Truncate { table, .. } => self.find(ObjectKind::Table, table),
            Statement::Inspect(inspection) => objects::inspect(self.execution, inspection).map(drop),
            other => match Dml::of(other) {
                Some(dml) => self.execution.bind(source, |binder| binder.dml(dml)).await.map(drop),
                None => Ok(()),
            },
        }
    }

    fn find(&self, kind: ObjectKind, name: &ObjectName) -> Result<()> {
        self.execution.resolver("USE").get(kind, name).map(drop)
    }

    /// Roles are left alone, since their grants are made elsewhere. So are transactions, which hold no DDL.
    async fn attempt_session(&mut self, source: &Source, statement: &SessionStatement) -> Result<()> {
        match statement {
            SessionStatement::Use(UseTarget::Database(name)) => {
                self.find(ObjectKind::Database, &ObjectName::bare(name))?
            }
            SessionStatement::Use(UseTarget::Schema(name)) if name.name == INFORMATION_SCHEMA => {
                self.execution.resolver("USE").database(name.schema.as_deref())?;
            }
            SessionStatement::Use(UseTarget::Schema(name)) => self.find(ObjectKind::Schema, name)?,
            SessionStatement::SetVariables { .. } | SessionStatement::SetParameters(_) => {}
            _ => return Ok(()),
        }
        session_statement::run(self.execution, source, statement).await.map(drop)
    }

    /// Does without what the error misses, if the rest of the statement can then be judged. Returns whether it did.
    async fn make_up_for(&mut self, error: &Error, passage: &Passage, statement: &mut Statement) -> bool {
        let Some((kind, name)) = error.absent() else { return false };
        let create = match statement {
            Statement::Ddl(ddl) => {
                if let Ddl::Create(create) = &mut **ddl {
                    Some(create)
                } else {
                    None
                }
            }
            _ => None,
        };
        match (kind, create) {
            (ObjectKind::Database | ObjectKind::Schema | ObjectKind::Warehouse | ObjectKind::Role, _) => {
                self.assume(kind, name).await
            }
            // The traps of streams and of COPY_HISTORY do not depend on the table's columns.
            (ObjectKind::Table, create)
                if passage.has("COPY_HISTORY")
                    || create.as_ref().is_some_and(|it| matches!(it.body, Body::Stream(_))) =>
            {
                self.doubt(name);
                self.assume(kind, name).await
            }
            (ObjectKind::Tag, Some(create)) => !std::mem::take(&mut create.tags).is_empty(),
            (ObjectKind::StorageIntegration | ObjectKind::NotificationIntegration, Some(create)) => {
                let count = create.options.len();
                create.options.retain(|option, _| !option.ends_with("INTEGRATION"));
                create.options.len() < count
            }
            _ => false,
        }
    }

    /// Creates an object that the scripts take for granted. Returns whether it could.
    pub(super) async fn assume(&mut self, kind: ObjectKind, name: &ObjectName) -> bool {
        let columns = if kind == ObjectKind::Table { " (unknown VARIANT)" } else { "" };
        let (sql, session) =
            (format!("CREATE {} {name}{columns}", kind.keyword()), self.execution.environment().clone());
        let is_made = self.execution.nested(&sql, Parameters::default(), Uuid::new_v4()).await.is_ok();
        self.execution.session.environment = session;
        is_made
    }
}
