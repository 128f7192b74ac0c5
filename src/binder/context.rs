//! What binding reads, and what it reports having read.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::logical_expr::LogicalPlan;

use super::load_history::History;
use super::{BoundQuery, StageQuery, StagedRelation};
use crate::catalog::{Object, ObjectId, Version};
use crate::functions::{Call, Environment, Typed};
use crate::storage::{Past, Snapshot, Store};
use crate::syntax::{ParseContext, Placeholders, Source};
use crate::types::{Code, Error, Result, Rows, SqlType, Value, ValueType};

const MISSING_VARIABLE: Code = Code::new(2211, "02000");
const UNBOUND_PARAMETER: Code = Code::new(2049, "42601");

/// What only the engine knows. `None` means that it has nothing of that name.
pub trait Host {
    fn function(&self, call: &Call) -> Option<Result<Typed>>;
    fn table_function_parameters(&self, name: &str) -> Option<&'static [&'static str]>;
    fn table_function(&self, call: &Call) -> Result<Rows>;
    fn information_schema(&self, database: &Object, view: &str) -> Option<Result<Rows>>;
    fn account_usage(&self, _view: &str) -> Option<Result<Rows>> {
        None
    }
    fn staged_files(&self, query: &StageQuery) -> Result<StagedRelation>;
    /// The records of those of an external table's files whose names `names` yields.
    fn external_files(&self, table: &Object, names: LogicalPlan) -> Result<StagedRelation>;
    /// What a call of RESULT_SCAN reads.
    fn earlier_result(&self, call: &Call) -> Result<StagedRelation> {
        Err(Error::unsupported(format!("{} here", call.name)))
    }
    /// The result of an earlier statement in a `->>` chain.
    fn piped_result(&self, steps_back: usize) -> Option<Rows>;
    /// Where in the history a statement ended, or the point just before.
    fn statement_point(&self, query_id: &str, is_before: bool) -> Result<Option<Past>>;
    /// The rows of a query that decides the shape of the statement.
    fn evaluate(&self, query: BoundQuery) -> Result<Rows>;
}

/// A statement's parameter.
#[derive(Debug, Clone)]
pub enum Argument {
    Value(Value<'static>, SqlType),
    /// The statement is only being described. The client may have declared a type.
    Pending(Option<SqlType>),
}

#[derive(Debug, Default)]
pub struct Reads {
    /// The streams that the statement reads, with their offsets.
    pub streams: BTreeMap<ObjectId, Version>,
    /// The tables, views and functions that it names, directly or not.
    pub objects: Vec<ObjectId>,
    /// The rows in everything that it scans.
    pub input_rows: u64,
    pub uses_sequences: bool,
    pub uses_clock: bool,
    /// It reads staged files, whose changes no commit tells of.
    pub uses_files: bool,
    /// Its result depends on the order that rows arrive in, so it must run on one thread.
    pub needs_row_order: bool,
    /// The types that its undeclared parameters are used as, by position from 0.
    pub parameter_types: HashMap<usize, SqlType>,
    /// What users call the columns that have generated names.
    pub column_labels: HashMap<String, String>,
    /// What is legal in it, and probably not meant.
    pub notices: Vec<String>,
}

/// Shared by a statement and by the views and functions that it expands.
pub struct BindContext<'a> {
    pub(super) store: &'a Store,
    pub(super) snapshot: &'a Snapshot,
    /// The last commit that streams show.
    pub(super) stream_horizon: Version,
    pub(super) arguments: &'a [Argument],
    pub(super) host: &'a dyn Host,
    pub(super) reads: RefCell<Reads>,
    /// The Arrow type of each generated column, where an expression may name it.
    column_types: RefCell<HashMap<String, DataType>>,
    /// Set while the join conditions of a WHERE clause are bound.
    pub(super) allows_outer_join_marks: Cell<bool>,
    /// Set while a table or view with AT or BEFORE is bound.
    pub(super) past: Cell<Option<Past>>,
    /// Set for the refresh of a dynamic table: the version that it reads base tables at.
    pub(super) refresh_base: Cell<Option<Version>>,
    /// The generated columns that hold the STATUS of a load history.
    pub(super) status_columns: RefCell<HashMap<String, &'static History>>,
    names_made: Cell<usize>,
}

impl<'a> BindContext<'a> {
    pub fn new(
        store: &'a Store,
        snapshot: &'a Snapshot,
        stream_horizon: Version,
        arguments: &'a [Argument],
        host: &'a dyn Host,
    ) -> Self {
        Self {
            store,
            snapshot,
            stream_horizon,
            arguments,
            host,
            reads: RefCell::default(),
            column_types: RefCell::default(),
            allows_outer_join_marks: Cell::new(false),
            past: Cell::new(None),
            refresh_base: Cell::new(None),
            status_columns: RefCell::default(),
            names_made: Cell::new(0),
        }
    }

    pub fn into_reads(self) -> Reads {
        self.reads.into_inner()
    }

    /// A column name that nothing else in the statement has.
    pub(super) fn fresh_name(&self) -> String {
        format!("c{}", self.names_made.replace(self.names_made.get() + 1))
    }

    /// Tells the names that have been made so far from those that come later.
    pub(super) fn names_so_far(&self) -> impl Fn(&str) -> bool + use<> {
        let count = self.names_made.get();
        move |name| name.strip_prefix('c').and_then(|number| number.parse().ok()).is_some_and(|it: usize| it < count)
    }

    /// The same as [`Self::fresh_name`], for a column that users can name, as `label`.
    pub(super) fn column_name(&self, label: &str, value_type: ValueType) -> String {
        let name = self.fresh_name();
        self.reads.borrow_mut().column_labels.insert(name.clone(), label.to_owned());
        self.column_types.borrow_mut().insert(name.clone(), value_type.arrow());
        name
    }

    /// The field of a column that [`Self::column_name`] made, for an expression that reads it from afar.
    pub(super) fn field(&self, name: &str) -> Option<FieldRef> {
        Some(Arc::new(Field::new(name, self.column_types.borrow().get(name)?.clone(), true)))
    }
}

pub fn missing_variable(name: &str) -> Error {
    Error::positioned(MISSING_VARIABLE, format!("Session variable '${name}' does not exist"))
}

/// The argument for placeholder `?n`, and its position from 0.
pub(super) fn argument<'a>(arguments: &'a [Argument], placeholder: &str) -> Result<(usize, &'a Argument)> {
    let index = placeholder.get(1..).and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
    index.and_then(|index| Some((index, arguments.get(index)?))).ok_or_else(|| {
        Error::positioned(
            UNBOUND_PARAMETER,
            format!("Bind variable :{} not set.", placeholder.trim_start_matches(['?', ':'])),
        )
    })
}

/// Reads SQL, giving IDENTIFIER() the session's variables and the statement's arguments.
pub fn read_source(
    text: Arc<str>,
    environment: &Environment,
    placeholders: Placeholders,
    arguments: &[Argument],
) -> Result<Source> {
    let text_of = |name: &str| {
        let value = match name.strip_prefix('$') {
            Some(variable) => environment.variables.get(variable).ok_or_else(|| missing_variable(variable))?.constant(),
            None => match argument(arguments, name)?.1 {
                Argument::Value(value, _) => Some(value.clone()),
                Argument::Pending(_) => None,
            },
        };
        let text = value.as_ref().and_then(Value::as_text).map(str::to_owned);
        text.ok_or_else(|| Error::semantic(format!("IDENTIFIER({name}) needs a string.")))
    };
    Source::new(text, &ParseContext { settings: Arc::clone(&environment.settings), placeholders, text_of: &text_of })
}
