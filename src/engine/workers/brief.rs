//! All that a worker needs in order to bind a statement as the server did.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Site;
use crate::binder::{Argument, BoundQuery, Dml};
use crate::catalog::{Authority, Object, ObjectId, Version};
use crate::engine::{Engine, Execution, Login};
use crate::functions::{Collation, Environment, Typed};
use crate::storage::{Frontier, ShippedSnapshot};
use crate::syntax::ddl::{Body, Ddl};
use crate::syntax::{Placeholders, Source, Statement};
use crate::types::{Error, Result, Settings, SqlType, Value};

/// How a plan was made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::engine) enum Recipe {
    /// A query, DML or an unload.
    Statement(Arc<str>),
    /// CREATE TABLE AS, with the table that it makes.
    Fill(Arc<str>, Arc<Object>),
    Refresh {
        table: Arc<Object>,
        base: Version,
        since: Option<Frontier>,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Brief {
    pub site: Site,
    pub snapshot: ShippedSnapshot,
    stream_horizon: Version,
    session: SessionBrief,
    placeholders: Placeholders,
    arguments: Vec<(Value<'static>, SqlType)>,
}

/// An [`Environment`] as plain data.
#[derive(Serialize, Deserialize)]
struct SessionBrief {
    parameters: BTreeMap<String, String>,
    now: i128,
    database: Option<String>,
    schema: Option<String>,
    warehouse: Option<String>,
    user: String,
    authority: Authority,
    definer: Option<String>,
    client: String,
    client_address: Option<String>,
    session_id: u64,
    statement_text: Arc<str>,
    query_ids: imbl::Vector<String>,
    forgotten_queries: usize,
    transaction_id: Option<u64>,
    last_transaction_id: Option<u64>,
    variables: Vec<Variable>,
    random_seed: u64,
}

#[derive(Serialize, Deserialize)]
struct Variable {
    name: String,
    value: Value<'static>,
    sql: SqlType,
    collation: Option<Collation>,
}

impl Brief {
    pub fn of(execution: &Execution, run: u128, tables: &BTreeSet<ObjectId>) -> Result<Self> {
        let value = |argument: &Argument| match argument {
            Argument::Value(value, sql) => Ok((value.clone(), *sql)),
            Argument::Pending(_) => Err(Error::internal("a statement runs without its arguments")),
        };
        Ok(Self {
            site: Site::of(&execution.engine, run)?,
            snapshot: execution.snapshot.shipped(tables)?,
            stream_horizon: execution.stream_horizon(),
            session: SessionBrief::of(execution.environment().clone()),
            placeholders: execution.parameters.placeholders,
            arguments: execution.arguments.iter().map(value).collect::<Result<_>>()?,
        })
    }

    /// The server's statement, in an engine that is attached to its site.
    pub async fn into_execution(self, engine: &Arc<Engine>) -> Result<Execution> {
        engine.store.clock.run_ahead_by(self.site.clock_offset_millis);
        let mut execution = engine.connect(Login::default())?.hold().await;
        execution.snapshot = self.snapshot.unpack(&engine.store)?.into();
        execution.read_version = self.stream_horizon;
        execution.session.environment = self.session.into_environment()?;
        execution.parameters.placeholders = self.placeholders;
        execution.arguments = self.arguments.into_iter().map(|(value, sql)| Argument::Value(value, sql)).collect();
        Ok(execution)
    }
}

impl SessionBrief {
    fn of(environment: Environment) -> Self {
        let changed = environment.settings.parameters().into_iter().filter(|it| it.value != it.default);
        let variable = |(name, value): (String, Typed)| {
            Some(Variable { name, value: value.constant()?, sql: value.sql(), collation: value.collation })
        };
        Self {
            parameters: changed.map(|parameter| (parameter.name.to_owned(), parameter.value)).collect(),
            now: environment.now,
            database: environment.database,
            schema: environment.schema,
            warehouse: environment.warehouse,
            user: environment.user,
            authority: environment.authority,
            definer: environment.definer,
            client: environment.client,
            client_address: environment.client_address,
            session_id: environment.session_id,
            statement_text: environment.statement_text,
            query_ids: environment.query_ids,
            forgotten_queries: environment.forgotten_queries,
            transaction_id: environment.transaction_id,
            last_transaction_id: environment.last_transaction_id,
            variables: environment.variables.into_iter().filter_map(variable).collect(),
            random_seed: environment.random_seed,
        }
    }

    fn into_environment(self) -> Result<Environment> {
        let mut settings = Settings::default();
        self.parameters.iter().try_for_each(|(name, value)| settings.set(name, Some(value)))?;
        let variable = |it: Variable| Ok((it.name, Typed::literal(&it.value, it.sql)?.with_collation(it.collation)));
        Ok(Environment {
            settings: settings.into(),
            now: self.now,
            database: self.database,
            schema: self.schema,
            warehouse: self.warehouse,
            user: self.user,
            authority: self.authority,
            definer: self.definer,
            client: self.client,
            client_address: self.client_address,
            session_id: self.session_id,
            statement_text: self.statement_text,
            query_ids: self.query_ids,
            forgotten_queries: self.forgotten_queries,
            transaction_id: self.transaction_id,
            last_transaction_id: self.last_transaction_id,
            variables: self.variables.into_iter().map(variable).collect::<Result<_>>()?,
            random_seed: self.random_seed,
        })
    }
}

impl Recipe {
    pub fn of_statement(source: &Source) -> Self {
        Self::Statement(Arc::clone(source.text()))
    }

    pub(super) fn bind(&self, execution: &Execution) -> Result<BoundQuery> {
        let (text, filled) = match self {
            Self::Statement(text) => (text, None),
            Self::Fill(text, table) => (text, Some(table)),
            Self::Refresh { table, base, since } => {
                let source = execution.source("".into())?;
                return execution.bind_now(&source, |binder| Ok(binder.refresh(table, *base, since.as_ref())?.rows));
            }
        };
        let (source, statement) = only_statement(execution, text)?;
        execution.bind_now(&source, |binder| match (&statement, Dml::of(&statement), filled) {
            (Statement::Query(query), ..) => binder.query(query),
            (Statement::Unload(unload), ..) => binder.unloaded(unload),
            (_, Some(dml), _) => Ok(binder.dml(dml)?.rows),
            (Statement::Ddl(ddl), _, Some(table))
                if let Ddl::Create(create) = ddl.as_ref()
                    && let Body::Table(body) = &create.body
                    && let Some(query) = &body.query =>
            {
                Ok(binder.fill(table, query)?.rows)
            }
            _ => Err(Error::unsupported("this statement on a worker")),
        })
    }
}

pub(super) fn only_statement(execution: &Execution, text: &Arc<str>) -> Result<(Source, Statement)> {
    let source = execution.source(Arc::clone(text))?;
    let [statement] = source.statements()?.try_into().map_err(|_| Error::unsupported("a ->> chain on a worker"))?;
    Ok((source, statement))
}
