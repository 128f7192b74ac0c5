//! The extended query protocol: Parse makes a statement, Bind gives it values as a portal, and Execute runs that.
//!
//! A description is a promise, for the client decodes rows by it. The statement is bound afresh each time it runs,
//! and if its columns no longer fit what was described, it fails. A few statements, such as COPY, know their columns
//! only once they have run. So the answer to a Describe of a portal waits for the next message: if that is its
//! Execute, as it nearly always is, the answer comes from the real result.
//!
//! A driver sends a batch as many Executes before one Sync, and takes an error to mean that none of them counted. So
//! outside a transaction, consecutive INSERT, UPDATE, DELETE and MERGE statements commit together.

use std::sync::Arc;

use pgwire::api::Type;
use pgwire::messages::PgWireFrontendMessage as Message;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, MESSAGE_TYPE_BYTE_SYNC, Parse, ParseComplete,
    PortalSuspended, TARGET_TYPE_BYTE_PORTAL as PORTAL, TARGET_TYPE_BYTE_STATEMENT as STATEMENT,
};
use pgwire::messages::response::EmptyQueryResponse;

use super::connection::Connection;
use super::parameter;
use super::pg_type::{Format, declared_type, sql_type};
use super::prepared::{Binding, Portal, Statement, make_room};
use super::report::{self, Failure, PROTOCOL_VIOLATION};
use super::rows::{self, Field};
use super::statement::{Declared, Reply, Shape};
use crate::engine::Parameters;
use crate::server::errors::wrong_statement_count;
use crate::syntax::{Placeholders, first_word, split};
use crate::types::{Code, Error, Result};

const ALREADY_RUN: Code = Code::new(2000, "55000");
const UNDESCRIBED_ROWS: &str = "The columns of this result were not known before it ran, so its rows are not sent. \
    Read them from TABLE(RESULT_SCAN(LAST_QUERY_ID())).";

fn unknown_target(target: u8) -> Failure {
    Error::new(PROTOCOL_VIOLATION, format!("'{}' is neither a statement nor a portal.", target.escape_ascii())).into()
}

impl Connection<'_> {
    pub async fn parse(&mut self, Parse { name, query, type_oids, .. }: Parse) -> Result<(), Failure> {
        make_room(&mut self.prepared.statements, &name)?;
        let placeholders =
            if type_oids.is_empty() { Placeholders::Undeclared } else { Placeholders::Declared(type_oids.len()) };
        let types = type_oids.into_iter().map(declared_type).collect::<Result<Vec<_>>>()?;
        let sql_types = types.iter().map(|pg| pg.as_ref().map(sql_type).transpose()).collect::<Result<_>>()?;
        let Shape { parameters, fields } =
            self.shape_of_only(&query, Declared { placeholders, types, sql_types }).await?;
        let statement = Statement { text: query, placeholders, parameters, fields, is_described: false };
        self.prepared.statements.insert(name, statement.into());
        Ok(self.wire.send(ParseComplete::new())?)
    }

    async fn shape_of_only(&mut self, text: &str, declared: Declared) -> Result<Shape, Failure> {
        match split(text)[..] {
            [] => Ok(declared.without_rows()),
            [only] => self.shape(only.text, declared).await.map_err(|failure| failure.within(text, only)),
            ref several => Err(wrong_statement_count(several.len(), "1").into()),
        }
    }

    pub fn bind(&mut self, bind: Bind) -> Result<(), Failure> {
        make_room(&mut self.prepared.portals, &bind.portal_name)?;
        let statement = Arc::clone(self.prepared.statement(&bind.statement_name)?);
        let (expected, count) = (statement.parameters.len(), bind.parameters.len());
        if count != expected {
            return Err(Error::new(PROTOCOL_VIOLATION, format!("Expected {expected} bind values, got {count}")).into());
        }
        let (formats, settings) = (Format::from_codes(&bind.parameter_format_codes, count)?, self.session.settings());
        let values = itertools::izip!(&bind.parameters, &statement.parameters, formats)
            .map(|(bytes, pg, format)| parameter::read(bytes.as_deref(), pg, format, &settings))
            .collect::<Result<_>>()?;
        let binding = Binding {
            parameters: Parameters { placeholders: statement.placeholders, values },
            format_codes: bind.result_column_format_codes,
            promised: statement.fields.clone().filter(|_| statement.is_described),
            is_described: statement.is_described,
            statement,
        };
        self.prepared.portals.insert(bind.portal_name, Portal::Bound(binding));
        Ok(self.wire.send(BindComplete::new())?)
    }

    pub fn describe(&mut self, Describe { target_type, name, .. }: Describe) -> Result<(), Failure> {
        match target_type {
            STATEMENT => {
                let statement = Arc::make_mut(self.prepared.statement(&name)?);
                statement.is_described = true;
                self.wire.send(ParameterDescription::new(statement.parameters.iter().map(Type::oid).collect()))?;
                let fields = statement.fields.clone();
                self.send_description(fields.as_deref())
            }
            PORTAL => {
                self.prepared.awaiting_description = Some(name);
                Ok(())
            }
            _ => Err(unknown_target(target_type)),
        }
    }

    /// Answers the Describe of a portal that waits, unless the `next` message starts that portal.
    pub async fn describe_portal_unless_run(&mut self, next: &Message) -> Result<(), Failure> {
        let Some(name) = self.prepared.awaiting_description.take() else { return Ok(()) };
        let is_unstarted = matches!(self.prepared.portals.get(&name), Some(Portal::Bound(_)));
        if is_unstarted && matches!(next, Message::Execute(execute) if execute.name == name) {
            self.prepared.awaiting_description = Some(name);
            return Ok(());
        }
        let mut portal = self.prepared.take_portal(&name)?;
        let fields = match &mut portal {
            Portal::Bound(Binding { statement, parameters, format_codes, promised, is_described }) => {
                let declared = Declared {
                    placeholders: statement.placeholders,
                    types: statement.parameters.iter().cloned().map(Some).collect(),
                    sql_types: parameters.values.iter().map(|(_, sql)| Some(*sql)).collect(),
                };
                (*promised, *is_described) = (self.shape_of_only(&statement.text, declared).await?.fields, true);
                promised.iter_mut().try_for_each(|fields| rows::set_formats(fields, format_codes))?;
                promised.as_deref()
            }
            Portal::Sending { rows, .. } => Some(&rows.fields[..]),
            Portal::Finished => None,
        };
        self.send_description(fields)?;
        self.prepared.portals.insert(name, portal);
        Ok(())
    }

    fn send_description(&mut self, fields: Option<&[Field]>) -> Result<(), Failure> {
        Ok(match fields {
            Some(fields) => self.wire.send(rows::description(fields)),
            None => self.wire.send(NoData::new()),
        }?)
    }

    pub async fn execute(&mut self, Execute { name, max_rows, .. }: Execute) -> Result<(), Failure> {
        let mut portal = match self.prepared.take_portal(&name)? {
            Portal::Bound(binding) => self.start_portal(binding).await?,
            Portal::Finished => return Err(Error::new(ALREADY_RUN, "The portal has already run.").into()),
            sending => sending,
        };
        if let Portal::Sending { rows, .. } = &mut portal {
            let limit = usize::try_from(max_rows).ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX);
            match rows.send(self.wire, limit).await? {
                count if count == limit => self.wire.send(PortalSuspended::new())?,
                count => self.complete(rows.command, Some(count as u64))?,
            }
        }
        self.prepared.portals.insert(name, portal);
        Ok(())
    }

    async fn start_portal(&mut self, binding: Binding) -> Result<Portal, Failure> {
        let Binding { statement, parameters, format_codes, promised, is_described } = binding;
        let Some(only) = split(&statement.text).pop() else {
            self.describe_started(None)?;
            self.wire.send(EmptyQueryResponse::new())?;
            return Ok(Portal::Finished);
        };
        self.join_or_end_batch(only.text).await?;
        let reply = self.start(only.text, parameters, &statement.parameters).await;
        let mut rows = match reply.map_err(|failure| failure.within(&statement.text, only))? {
            Reply::Rows(rows) => rows,
            Reply::Done { command, count } => {
                self.describe_started(None)?;
                self.complete(&command, count)?;
                return Ok(Portal::Finished);
            }
        };
        match promised {
            _ if !is_described || self.prepared.awaiting_description.is_some() => {}
            Some(promised) => {
                rows.fields = rows::as_promised(&rows.fields, &promised, &rows.settings).ok_or_else(changed_result)?;
            }
            // It has had its effects, so an error, on which a driver would run it again, is no answer.
            None => {
                let count = rows.skip(self.wire).await?;
                self.wire.send(report::notice(UNDESCRIBED_ROWS))?;
                self.complete(rows.command, Some(count))?;
                return Ok(Portal::Finished);
            }
        }
        rows::set_formats(&mut rows.fields, &format_codes)?;
        self.describe_started(Some(&rows.fields))?;
        Ok(Portal::Sending { rows, is_held: false })
    }

    /// Answers the Describe that waited for its portal to start, if there is one.
    pub fn describe_started(&mut self, fields: Option<&[Field]>) -> Result<(), Failure> {
        self.prepared.awaiting_description.take().map_or(Ok(()), |_| self.send_description(fields))
    }

    async fn join_or_end_batch(&mut self, sql: &str) -> Result<()> {
        if !matches!(first_word(sql).as_deref(), Some("INSERT" | "UPDATE" | "DELETE" | "MERGE")) {
            return self.end_batch(true).await;
        }
        let is_alone = self.wire.next_tag() == Some(MESSAGE_TYPE_BYTE_SYNC);
        if !is_alone && !self.session.in_transaction() && self.session.settings().autocommit {
            self.session.hold().await.begin_batch();
            self.is_in_batch = true;
        }
        Ok(())
    }

    pub async fn end_batch(&mut self, commits: bool) -> Result<()> {
        if std::mem::take(&mut self.is_in_batch) { self.session.hold().await.end_batch(commits).await } else { Ok(()) }
    }

    pub fn close(&mut self, Close { target_type, name, .. }: Close) -> Result<(), Failure> {
        match target_type {
            STATEMENT => drop(self.prepared.statements.remove(&name)),
            PORTAL => drop(self.prepared.portals.remove(&name)),
            _ => return Err(unknown_target(target_type)),
        }
        Ok(self.wire.send(CloseComplete::new())?)
    }
}

/// In PostgreSQL's words, by which drivers know to prepare the statement again.
fn changed_result() -> Error {
    Error::new(Code::UNSUPPORTED, "cached plan must not change result type")
        .with_hint("The statement's columns are not those that were described. Prepare it again.")
}
