//! `AT`, `BEFORE` and `CHANGES` after the name of a table or view.

use sqlparser::ast::{self, TableVersion};

use crate::binder::Binder;
use crate::binder::scope::{Names, Relation};
use crate::catalog::{Definition, Object, ObjectKind, StreamMode, Version};
use crate::functions::core::cast::cast;
use crate::storage::{Interval, Past, ScanPart};
use crate::syntax::{Anchor, Point, asks_for_appends, parse_name};
use crate::types::time::{NANOS_PER_MILLI, NANOS_PER_SECOND};
use crate::types::{Code, Error, Result, SqlType, TimestampKind, Value};

const NO_SUCH_STATEMENT: Code = Code::new(709, "02000");
const NOT_INITIALIZED: Code = Code::new(2741, "42601");

impl Binder<'_> {
    pub(super) fn versioned_table(
        &self,
        name: &ast::ObjectName,
        clause: &TableVersion,
        names: Names,
    ) -> Result<Relation> {
        let name = self.object_name(name)?;
        if name.schema.is_none() && names.ctes.iter().any(|cte| cte.name == name.name) {
            return Err(Error::semantic(format!("Time travel cannot be used with the CTE '{name}'.")));
        }
        let resolver = self.resolver("SELECT");
        let object = resolver.relation(&name)?;
        if object.as_table().is_none() && object.kind() != ObjectKind::View {
            return Err(Error::unsupported(format!("time travel on {}S", object.kind().keyword())));
        }
        let relation = match clause {
            TableVersion::Function(call) => {
                let point = Point::from_call(call)?;
                if point.anchor == Anchor::Stream {
                    return Err(Error::semantic("AT(STREAM => ...) is allowed only in CHANGES and in CREATE STREAM."));
                }
                self.in_the_past(self.past(&point)?, || self.object_relation(object))?
            }
            TableVersion::Changes { changes, at, end } => {
                let mode = if asks_for_appends(changes)? { StreamMode::AppendOnly } else { StreamMode::Standard };
                let start = self.past(&Point::from_call(at)?)?;
                let end = end.as_ref().map(|end| self.past(&Point::from_call(end)?)).transpose()?;
                let through = end.map_or(Version::LAST_COMMIT, |end| end.version);
                if through < start.version {
                    return Err(Error::semantic("The END of a CHANGES clause is before its start."));
                }
                if let Some(end) = end {
                    self.in_the_past(end, || self.tracked_objects(object))?;
                }
                self.in_the_past(start, || self.changes(object, mode, Interval { after: start.version, through }))?
            }
            other => return Err(Error::unsupported(other)),
        };
        Ok(Relation { scope: relation.scope.qualified(resolver.catalog.full_name(object)), ..relation })
    }

    /// Binds with every table read as it was then.
    fn in_the_past<T>(&self, past: Past, bind: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = self.context.past.replace(Some(past));
        let bound = bind();
        self.context.past.set(outer);
        bound
    }

    /// The rows of a table that a query reads: its current ones, unless a clause around it names another time.
    pub(super) fn visible_parts(&self, table: &Object) -> Result<Vec<ScanPart>> {
        let snapshot = self.context.snapshot;
        if let Some(base) = self.context.refresh_base.get() {
            let version = snapshot.version_to_refresh_from(table.id, base);
            snapshot.check_reaches(table, Past { version, time: None }, self.environment.now)?;
            return Ok(snapshot.table(table.id).parts_at(version));
        }
        if table.as_dynamic().is_some() && !snapshot.is_initialized(table.id) {
            return Err(not_initialized(table));
        }
        let Some(past) = self.context.past.get() else { return Ok(snapshot.table(table.id).parts()) };
        snapshot.check_reaches(table, past, self.environment.now)?;
        Ok(snapshot.table(table.id).parts_at(past.version))
    }

    pub fn past(&self, point: &Point) -> Result<Past> {
        let value = self.expr(&point.value, Names::NONE)?;
        let invalid = || {
            let text = format!("{} is not a valid point in time: it must be a constant, and not NULL.", point.value);
            Error::compilation(Code::NOT_CONSTANT, text)
        };
        let constant =
            |sql| -> Result<Value> { cast(value.clone(), sql, self.settings())?.constant().ok_or_else(invalid) };
        let count = |sql| constant(sql)?.as_count().ok_or_else(invalid);
        let text = || constant(SqlType::VARCHAR)?.as_text().map(str::to_owned).ok_or_else(invalid);
        let time = match (point.anchor, value.sql()) {
            (Anchor::Timestamp, SqlType::Timestamp { kind: TimestampKind::Ltz | TimestampKind::Tz, .. }) => {
                count(SqlType::TIMESTAMP_LTZ)?
            }
            // A time without a zone counts as UTC.
            (Anchor::Timestamp, _) => count(SqlType::TIMESTAMP_NTZ)?,
            (Anchor::Offset, _) => {
                self.environment.now + count(SqlType::number(18, 3))? * i128::from(NANOS_PER_SECOND) / 1000
            }
            (Anchor::Statement, _) => {
                let id = text()?;
                let found = self.context.host.statement_point(&id, point.is_before)?;
                return found.ok_or_else(|| Error::new(NO_SUCH_STATEMENT, format!("Statement {id} not found")));
            }
            (Anchor::Stream, _) => return self.stream_offset(&text()?),
        };
        let version = Version::at(time - if point.is_before { NANOS_PER_MILLI } else { 0 });
        Ok(Past { version, time: Some(time) })
    }

    fn stream_offset(&self, name: &str) -> Result<Past> {
        let object = self.resolver("SELECT").get(ObjectKind::Stream, &parse_name(name, self.settings())?)?;
        let Definition::Stream(stream) = &object.definition else { return Err(Error::internal("not a stream")) };
        self.context.snapshot.stream_source(object, stream, self.environment.now)?;
        Ok(Past { version: stream.offset, time: None })
    }
}

pub fn not_initialized(table: &Object) -> Error {
    Error::compilation(NOT_INITIALIZED, format!("Dynamic table is not initialized: '{}'.", table.name))
        .with_hint("Wait for its first scheduled refresh, or run ALTER DYNAMIC TABLE ... REFRESH.")
}
