//! Table functions: FLATTEN and its kin, the system's and users' own.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use arrow::array::{AsArray, Int64Array};
use datafusion::common::{Column, NullHandling, UnnestOptions};
use datafusion::logical_expr::{JoinType, LogicalPlan};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, JoinConstraint, TableAlias, TableFactor};

use super::generator::generator;
use crate::binder::Binder;
use crate::binder::expr::{by_position, has_aggregate, has_window};
use crate::binder::plan::{self, column};
use crate::binder::scope::{Names, Relation, Scope, ScopeColumn};
use crate::catalog::{INFORMATION_SCHEMA, ObjectKind};
use crate::functions::table::{COUNTER, Expansion, TABLE_FUNCTIONS, TableFunction};
use crate::functions::{Call, Kernel, Typed};
use crate::types::{Code, Error, ObjectName, Result, SqlType};

/// The volatile function that numbers the input rows of FLATTEN.
pub(in crate::binder) const ROW_SEQUENCE: &str = "ROW_SEQUENCE";

const UNKNOWN_TABLE_FUNCTION: Code = Code::new(2143, "42601");

pub(super) fn is_call(factor: &TableFactor) -> bool {
    matches!(
        factor,
        TableFactor::Function { .. }
            | TableFactor::TableFunction { expr: ast::Expr::Function(_), .. }
            | TableFactor::Table { args: Some(_), .. }
    ) && !super::stage::is_stage(factor)
}

/// Whether the factor may read the tables to its left.
pub(super) fn is_lateral(factor: &TableFactor) -> bool {
    is_call(factor) || matches!(factor, TableFactor::Derived { lateral: true, .. })
}

impl Binder<'_> {
    fn call_parts<'f>(
        &self,
        factor: &'f TableFactor,
    ) -> Result<(ObjectName, &'f [FunctionArg], Option<&'f TableAlias>)> {
        let (name, arguments, alias) = match factor {
            TableFactor::Function { lateral: _, name, args, with_ordinality: false, alias } => {
                (name, args.as_slice(), alias)
            }
            TableFactor::TableFunction { expr: ast::Expr::Function(call), alias } => {
                (&call.name, self.plain_arguments(call)?, alias)
            }
            TableFactor::Table { name, args: Some(written), alias, sample: None, version: None, .. }
                if name.to_string().eq_ignore_ascii_case("DIRECTORY") =>
            {
                (name, written.args.as_slice(), alias)
            }
            _ => {
                return Err(Error::compilation(Code::SYNTAX, format!("syntax error in {factor}"))
                    .with_hint("Call a table function within TABLE()."));
            }
        };
        match (self.object_name(name)?, arguments) {
            (name, [FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Function(call)))])
                if name == ObjectName::bare("TABLE") =>
            {
                Ok((self.object_name(&call.name)?, self.plain_arguments(call)?, alias.as_ref()))
            }
            (name, _) => Ok((name, arguments, alias.as_ref())),
        }
    }

    pub(super) fn join_call(
        &self,
        left: Relation,
        kind: JoinType,
        factor: &TableFactor,
        constraint: &JoinConstraint,
        names: Names,
    ) -> Result<Relation> {
        let (name, written, alias) = self.call_parts(factor)?;
        let bare = name.schema.is_none().then_some(name.name.as_str());
        let expansion = TABLE_FUNCTIONS.iter().find(|function| bare == Some(function.name));
        if expansion.is_none() && bare != Some("GETNEXTVAL") {
            let right = self.aliased(self.independent_call(&name, written, names.reading(&left.scope))?, alias)?;
            return self.join_lateral(left, kind, right, constraint, names);
        }
        let is_unconditional = match constraint {
            JoinConstraint::None => true,
            JoinConstraint::On(ast::Expr::Value(literal)) => {
                kind == JoinType::Inner && literal.value == ast::Value::Boolean(true)
            }
            _ => false,
        };
        if !is_unconditional || !(kind == JoinType::Inner || kind == JoinType::Left && self.keeps_every_row(written)) {
            let error = Error::unsupported(
                "lateral table function called with OUTER JOIN syntax or a join predicate (ON clause)",
            );
            return Err(
                error.with_hint("To keep rows that expand to nothing, give FLATTEN the argument OUTER => TRUE.")
            );
        }
        let expanded = match expansion {
            Some(function) => self.expand(left.plan, function, written, names.reading(&left.scope))?,
            None => self.with_next_value(left.plan, written)?,
        };
        let Relation { plan, scope } = self.aliased(expanded, alias)?;
        Ok(Relation { plan, scope: self.join_scope(&left.scope, kind, &scope, &JoinConstraint::None, names)?.0 })
    }

    /// Whether the call has `OUTER => TRUE`, which leaves a LEFT JOIN nothing to add.
    fn keeps_every_row(&self, written: &[FunctionArg]) -> bool {
        written.iter().any(|argument| {
            matches!(argument, FunctionArg::Named { name, arg: FunctionArgExpr::Expr(flag), operator: _ }
                if self.name(name) == "OUTER"
                    && self.standalone(flag, SqlType::Boolean).is_ok_and(|flag| flag.constant() == Some(true.into())))
        })
    }

    pub(super) fn row_arguments(&self, written: &[FunctionArg], names: Names) -> Result<Vec<(Option<String>, Typed)>> {
        let arguments = self.arguments(written, &[], names)?;
        if arguments.iter().any(|(_, value)| has_aggregate(&value.expr) || has_window(&value.expr)) {
            return Err(Error::semantic(
                "An argument of a table function may not be an aggregate or a window function.",
            ));
        }
        Ok(arguments)
    }

    /// Each input row beside the rows that it expands to. The scope has only the function's columns.
    fn expand(
        &self,
        input: LogicalPlan,
        function: &TableFunction,
        written: &[FunctionArg],
        names: Names,
    ) -> Result<Relation> {
        let args = by_position(function.name, self.row_arguments(written, names)?, function.parameters)?;
        let mut number = self.row_number()?;
        let expansion = (function.build)(&Call::new(function.name, args, self.environment))?;
        let mut rows = self.unnested(self.hoist(input, &mut [&mut number.expr])?, expansion)?;
        rows.scope.columns.insert(0, ScopeColumn::new("SEQ", number));
        Ok(rows)
    }

    /// Each input row beside each item of its list. The scope has only the items' columns.
    pub(super) fn unnested(&self, input: LogicalPlan, Expansion { mut rows, columns }: Expansion) -> Result<Relation> {
        let (input, item) = (self.hoist(input, &mut [&mut rows])?, self.context.fresh_name());
        let mut kept = plan::columns_of(&input);
        let lists = plan::extend(input, [rows.alias(&item)])?;
        let options = UnnestOptions { null_handling: NullHandling::Drop, ..UnnestOptions::default() };
        let items = plan::unnest(lists, vec![Column::new_unqualified(&item)], options)?;
        let mut scope = Scope::default();
        for (index, (label, value_type)) in columns.into_iter().enumerate() {
            let name = self.context.column_name(label, value_type);
            let function = Kernel::unique_name("FIELD", (index, value_type));
            let field = Kernel::untyped(function, value_type.arrow(), vec![column(&item)], move |args, rows| {
                Ok(Arc::clone(args[0].to_array(rows)?.as_struct().column(index)))
            });
            kept.push(field.alias(&name));
            scope.columns.push(ScopeColumn::new(label, Typed::new(column(name), value_type)));
        }
        Ok(Relation { plan: plan::project(items, kept)?, scope })
    }

    /// Numbers the input rows from 1. It is a column of its own, so that a query which ignores it is repeatable.
    fn row_number(&self) -> Result<Typed> {
        let next = AtomicI64::new(1);
        let number =
            Kernel::new(ROW_SEQUENCE, self.context.fresh_name(), COUNTER, []).volatile().arrays(move |_, rows| {
                let first = next.fetch_add(rows as i64, Ordering::Relaxed);
                Ok(Arc::new(Int64Array::from_iter_values(first..first + rows as i64)))
            })?;
        Ok(self.pending(number))
    }

    fn with_next_value(&self, input: LogicalPlan, written: &[FunctionArg]) -> Result<Relation> {
        let [FunctionArg::Unnamed(FunctionArgExpr::Expr(name))] = written else {
            return Err(Error::semantic("GETNEXTVAL takes the name of a sequence."));
        };
        let mut value =
            self.next_value(self.sequence(&crate::syntax::parse_name(&name.to_string(), self.settings())?)?)?;
        let plan = self.hoist(input, &mut [&mut value.expr])?;
        Ok(Relation { plan, scope: [ScopeColumn::new("NEXTVAL", value)].into_iter().collect() })
    }

    /// A function with a plan of its own. A user's function reads its arguments as an outer query's columns.
    fn independent_call(&self, name: &ObjectName, written: &[FunctionArg], names: Names) -> Result<Relation> {
        if let Some(files) = self.registry_call(name, written)? {
            return Ok(files);
        }
        let reads_files = ["INFER_SCHEMA", "VALIDATE"].contains(&name.name.as_str());
        let arguments = if reads_files { self.file_arguments(written)? } else { self.row_arguments(written, names)? };
        if let Some(call) = self.user_function(name, &arguments, true)? {
            return self.expand_table(&call);
        }
        let call = |parameters: &[&str]| {
            let call = Call::new(&name.name, by_position(&name.name, arguments.clone(), parameters)?, self.environment);
            call.expect_arity(0..=parameters.len()).map(|()| call)
        };
        let is_system = name.schema.as_deref().is_none_or(|schema| schema == INFORMATION_SCHEMA);
        match self.context.host.table_function_parameters(&name.name) {
            Some(parameters) if is_system => {
                let rows = self.system_rows(name, &self.context.host.table_function(&call(parameters)?)?);
                rows.inspect(|rows| self.note_history(&name.name, rows))
            }
            _ if is_system && name.name == "RESULT_SCAN" => {
                self.provided("RESULT", self.context.host.earlier_result(&call(&["QUERY_ID"])?)?)
            }
            _ if *name == ObjectName::bare("GENERATOR") => generator(&call(&["ROWCOUNT", "TIMELIMIT"])?),
            _ if self.resolver("CALL").on_search_path(ObjectKind::Procedure, name).is_ok_and(|it| !it.is_empty()) => {
                Err(Error::unsupported("a procedure in FROM").with_hint("Write CALL p() ->> SELECT ... FROM $1."))
            }
            _ => {
                let similar =
                    crate::types::closest_name(&name.name, TABLE_FUNCTIONS.iter().map(|function| function.name));
                Err(Error::compilation(UNKNOWN_TABLE_FUNCTION, format!("Unknown table function {name}"))
                    .suggesting(similar))
            }
        }
    }
}
