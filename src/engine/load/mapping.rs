//! Decides what a COPY reads from its files, and which column of the table each part goes to.

use std::cell::RefCell;
use std::sync::Arc;

use datafusion::catalog::empty::EmptyTable;
use datafusion::logical_expr::LogicalPlan;
use itertools::Itertools;

use super::metadata::Metadata;
use super::plan::Planner;
use super::projection::Projection;
use super::scan::{self, Offer};
use super::shape::Shape;
use crate::binder::{BindContext, Binder, BoundQuery, Given, Host, StageQuery, StagedRelation, read_source};
use crate::catalog::{Object, Table};
use crate::formats::{FileFormat, FileType, Matching, Target, TargetColumn};
use crate::functions::core::cast::assign;
use crate::functions::{Call, Environment, Typed};
use crate::storage::Past;
use crate::syntax::copy::{CopyInto, Transformation, not_a_simple_select};
use crate::syntax::options::{OptionValue, Options, invalid_value};
use crate::syntax::{Placeholders, Source};
use crate::types::{Code, Error, Result, Rows, Settings, SqlType};

const ONE_COLUMN_ONLY: Code = Code::new(2019, "0A000");

pub(super) struct Mapping<'a> {
    table: &'a Object,
    definition: &'a Table,
    format: &'a FileFormat,
    options: &'a Options,
    settings: Settings,
}

impl<'a> Mapping<'a> {
    pub fn new(
        table: &'a Object,
        definition: &'a Table,
        format: &'a FileFormat,
        options: &'a Options,
        session: &Settings,
    ) -> Self {
        Self { table, definition, format, options, settings: format.settings(session) }
    }

    pub fn matches_names(&self) -> bool {
        self.matching() != Matching::InOrder
    }

    pub fn shape(&self, planner: &Planner, copy: &CopyInto) -> Result<Shape> {
        self.refuse_conflicts(copy)?;
        let positions =
            planner.bind("", &Detached::default(), |binder, _| binder.positions(self.table, &copy.columns))?;
        let mut shape = match &copy.transformation {
            Some(transformation) => self.transformed(planner, transformation, &positions)?,
            None if self.matches_names() => self.by_name(&positions, copy.source.is_none())?,
            None => self.in_order(&positions, copy.columns.is_empty())?,
        };
        self.add_defaults(planner, &mut shape)?;
        Ok(shape)
    }

    fn matching(&self) -> Matching {
        match self.options.get("MATCH_BY_COLUMN_NAME").and_then(OptionValue::as_str) {
            Some("CASE_SENSITIVE") => Matching::Name { ignores_case: false },
            Some("CASE_INSENSITIVE") => Matching::Name { ignores_case: true },
            _ => Matching::InOrder,
        }
    }

    fn refuse_conflicts(&self, copy: &CopyInto) -> Result<()> {
        let (by_name, transforms, csv) = (self.matches_names(), copy.transformation.is_some(), self.format.as_csv());
        let has = |option: &str| self.options.contains_key(option);
        let conflicts = [
            (by_name && transforms, "match_by_column_name is not supported with copy transform."),
            (by_name && has("VALIDATION_MODE"), "match_by_column_name is not supported with VALIDATION_MODE."),
            (transforms && has("VALIDATION_MODE"), "VALIDATION_MODE does not support COPY with transform."),
            (by_name && matches!(self.format.kind, FileType::Xml(_)), "match_by_column_name is not supported for XML."),
            (
                by_name && csv.is_some_and(|csv| !csv.parse_header),
                "match_by_column_name needs PARSE_HEADER = TRUE for CSV.",
            ),
            (!by_name && has("INCLUDE_METADATA"), "include_metadata is only supported with match_by_column_name."),
        ];
        if let Some((_, text)) = conflicts.iter().find(|(is_present, _)| *is_present) {
            return Err(Error::semantic(*text));
        }
        if by_name { Ok(()) } else { scan::refuse_header(self.format) }
    }

    /// The table's columns at these positions.
    fn target(&self, positions: &[usize], matching: Matching) -> Target {
        let column = |position: &usize| {
            let own = &self.definition.columns[*position];
            TargetColumn { name: own.name.clone(), sql: own.sql, nullable: own.nullable, position: position + 1 }
        };
        let mut target =
            Target::new(&self.table.name, positions.iter().map(column).collect(), matching, self.settings.clone());
        target.truncates = self.options.get("TRUNCATECOLUMNS").and_then(OptionValue::as_bool) == Some(true);
        target.has_loose_names = self.format.is_auto();
        target
    }

    fn in_order(&self, positions: &[usize], is_whole_table: bool) -> Result<Shape> {
        let mut target = self.target(positions, Matching::InOrder);
        if !matches!(self.format.kind, FileType::Csv(_) | FileType::Auto)
            && !matches!(target.columns.as_slice(), [only] if only.sql.is_semi_structured())
        {
            let text = format!(
                "{} file format can produce one and only one column of type variant, object, or array. Load data into \
                 separate columns using the MATCH_BY_COLUMN_NAME copy option or copy with transformation.",
                self.format.kind.name()
            );
            return Err(Error::compilation(ONE_COLUMN_ONLY, text));
        }
        target.expected_fields = is_whole_table.then_some(positions.len());
        Ok(self.assembled(target.clone(), Vec::new(), None, target, Vec::new()))
    }

    /// With `has_defaults`, a column's default stands in for a member that a row lacks. Such a column is read a second
    /// time as a VARIANT, in which an absent member differs from a null one.
    pub fn by_name(&self, positions: &[usize], has_defaults: bool) -> Result<Shape> {
        let (included, metadata): (Vec<_>, Vec<_>) = self.included_metadata()?.into_iter().unzip();
        let matched = positions.iter().copied().filter(|position| !included.contains(position)).collect_vec();
        let mut read = self.target(&matched, self.matching());
        let mut witnesses = Vec::new();
        for column in read.columns.iter_mut().filter(|_| has_defaults) {
            if self.definition.columns[column.position - 1].default.is_some() {
                column.nullable = true;
                witnesses.push(TargetColumn { sql: SqlType::Variant, ..column.clone() });
            }
        }
        read.columns.extend(witnesses);
        let mut given = read.clone();
        given.columns.extend(self.target(&included, Matching::InOrder).columns);
        (read.cleaning, read.expected_fields) = (self.format.cleaning.clone(), Some(positions.len()));
        let types =
            read.columns.iter().map(|_| None).chain(metadata.iter().map(|it| Some(it.column().sql()))).collect();
        Ok(self.assembled(read, metadata, None, given, types))
    }

    /// INCLUDE_METADATA, as the position of each column and what fills it.
    fn included_metadata(&self) -> Result<Vec<(usize, Metadata)>> {
        let entries = match self.options.get("INCLUDE_METADATA") {
            None => return Ok(Vec::new()),
            Some(OptionValue::Group(entries)) => entries,
            Some(other) => return Err(invalid_value("INCLUDE_METADATA", other)),
        };
        let entry = |(name, value): (&String, &OptionValue)| {
            let metadata =
                value.as_str().and_then(Metadata::named).ok_or_else(|| invalid_value("INCLUDE_METADATA", value))?;
            let find =
                |is_same: fn(&str, &str) -> bool| self.definition.columns.iter().position(|it| is_same(&it.name, name));
            let position = find(|one, other| one == other).or_else(|| find(str::eq_ignore_ascii_case));
            let missing = || Error::compilation(Code::INVALID_IDENTIFIER, format!("invalid identifier '{name}'"));
            let position = position.ok_or_else(missing)?;
            self.check_assignable(metadata.column().sql(), position).map(|()| (position, metadata))
        };
        entries.iter().map(entry).collect()
    }

    fn transformed(&self, planner: &Planner, transformation: &Transformation, positions: &[usize]) -> Result<Shape> {
        let host = Detached { format: Some(self.format), offer: RefCell::default() };
        let query =
            planner.bind(&transformation.query(), &host, |binder, source| binder.query(&*source.cursor().query()?))?;
        let (projection, offer) = (Projection::new(&query)?, host.offer.take().unwrap_or_default());
        Binder::check_value_count(positions.len(), projection.types.len())?;
        positions
            .iter()
            .zip(&projection.types)
            .try_for_each(|(position, sql)| self.check_assignable(*sql, *position))?;
        let read = Target::new(&self.table.name, offer.fields, Matching::Numbered, self.settings.clone());
        let types = projection.types.iter().copied().map(Some).collect();
        Ok(self.assembled(read, offer.metadata, Some(projection), self.target(positions, Matching::InOrder), types))
    }

    /// A load takes what an INSERT takes, and also whatever a file's own fields could hold.
    fn check_assignable(&self, from: SqlType, position: usize) -> Result<()> {
        let column = &self.definition.columns[position];
        if from.is_text() || from == SqlType::Variant || column.sql == SqlType::Variant {
            return Ok(());
        }
        assign(Typed::null(from)?, column.sql, &self.table.name, &column.name, &Arc::default()).map(drop)
    }

    fn assembled(
        &self,
        read: Target,
        metadata: Vec<Metadata>,
        transformation: Option<Projection>,
        given: Target,
        conversions: Vec<Option<SqlType>>,
    ) -> Shape {
        let place = |position| given.columns.iter().position(|column| column.position == position + 1);
        let order = (0..self.definition.columns.len()).filter_map(place).collect();
        Shape { read, metadata, transformation, given, conversions, defaults: None, order }
    }

    /// Has the columns that are not given, or not always, computed from those that are.
    fn add_defaults(&self, planner: &Planner, shape: &mut Shape) -> Result<()> {
        let given = shape.given.columns.iter().map(|it| Given { position: it.position - 1, sql: it.sql }).collect_vec();
        let places = |position: usize| given.iter().positions(move |column| column.position == position);
        let all = 0..self.definition.columns.len();
        let computed = all.clone().filter(|position| places(*position).count() != 1).collect_vec();
        if computed.is_empty() {
            return Ok(());
        }
        let query =
            planner.bind("", &Detached::default(), |binder, _| binder.defaults(self.table, &given, &computed))?;
        shape.defaults = Some((Projection::new(&query)?, self.target(&computed, Matching::InOrder)));
        let place = |position| match computed.iter().position(|own| *own == position) {
            Some(index) => Some(given.len() + index),
            None => places(position).next(),
        };
        shape.order = all.filter_map(place).collect();
        Ok(())
    }
}

impl Planner<'_> {
    fn bind<T>(&self, text: &str, host: &Detached, bind: impl FnOnce(&Binder, &Source) -> Result<T>) -> Result<T> {
        // An explicit cast in a load ignores the session's input formats, as it does the file's.
        let (mut settings, auto) = (Settings::clone(&self.environment.settings), Settings::default());
        settings.date_input_format = auto.date_input_format;
        settings.time_input_format = auto.time_input_format;
        settings.timestamp_input_format = auto.timestamp_input_format;
        let environment = &Environment { settings: settings.into(), ..self.environment.clone() };
        let source = read_source(text.into(), environment, Placeholders::None, self.arguments)?;
        let context = BindContext::new(&self.engine.store, self.snapshot, self.snapshot.version, self.arguments, host);
        bind(&Binder::new(&context, environment, &source), &source)
    }
}

/// The host of a load's expressions. They may run in no session, so all that it has is the file being loaded.
#[derive(Default)]
struct Detached<'a> {
    format: Option<&'a FileFormat>,
    offer: RefCell<Option<Offer>>,
}

impl Host for Detached<'_> {
    fn external_files(&self, _: &Object, _: LogicalPlan) -> Result<StagedRelation> {
        Err(not_a_simple_select())
    }

    fn staged_files(&self, query: &StageQuery) -> Result<StagedRelation> {
        let offer = Offer::new(self.format.ok_or_else(not_a_simple_select)?, query);
        let relation = offer.relation(EmptyTable::new(scan::schema(&offer.columns())));
        self.offer.replace(Some(offer));
        Ok(relation)
    }

    fn function(&self, _: &Call) -> Option<Result<Typed>> {
        None
    }

    fn table_function_parameters(&self, _: &str) -> Option<&'static [&'static str]> {
        None
    }

    fn table_function(&self, _: &Call) -> Result<Rows> {
        Err(not_a_simple_select())
    }

    fn information_schema(&self, _: &Object, _: &str) -> Option<Result<Rows>> {
        None
    }

    fn piped_result(&self, _: usize) -> Option<Rows> {
        None
    }

    fn statement_point(&self, _: &str, _: bool) -> Result<Option<Past>> {
        Ok(None)
    }

    fn evaluate(&self, _: BoundQuery) -> Result<Rows> {
        Err(not_a_simple_select())
    }
}
