//! Expressions.

mod arguments;
mod column;
mod function;
mod lambda;
mod literal;
mod operator;
mod predicate;
mod range_frame;
mod window;

pub(super) use arguments::by_position;
use datafusion::logical_expr::{Case, Expr, Operator};
pub(super) use range_frame::Offset;
use sqlparser::ast::{self, CaseWhen, CastKind, JsonPathElem};

use super::plan::contains;
use super::scope::Names;
use super::{Binder, located, refuse};
use crate::functions::core::branch::case;
use crate::functions::core::cast::{cast, try_cast};
use crate::functions::core::coercion::condition;
use crate::functions::core::compare::compare;
use crate::functions::{Call, Typed};
use crate::syntax::resolve_type;
use crate::types::{Code, Error, Result, SqlType, Value};

const MISPLACED_AGGREGATE: Code = Code::new(2035, "42601");
const MISPLACED_WINDOW: Code = Code::new(2036, "42601");
const NOT_A_PREDICATE: Code = Code::new(1020, "22000");

pub(super) fn has_aggregate(expr: &Expr) -> bool {
    contains(expr, |part| matches!(part, Expr::AggregateFunction(_)))
}

pub(super) fn has_window(expr: &Expr) -> bool {
    contains(expr, |part| matches!(part, Expr::WindowFunction(_)))
}

pub(super) fn refuse_window(value: &Typed, syntax: &ast::Expr) -> Result<()> {
    if has_window(&value.expr) {
        let text =
            format!("Window function [{}] appears outside of SELECT, QUALIFY, and ORDER BY clauses.", shown(syntax));
        return Err(located(Error::compilation(MISPLACED_WINDOW, text), syntax));
    }
    Ok(())
}

/// An expression as error messages quote it.
pub(super) fn shown(syntax: &impl std::fmt::Display) -> String {
    syntax.to_string().to_uppercase()
}

impl Binder<'_> {
    pub(super) fn expr(&self, expr: &ast::Expr, names: Names) -> Result<Typed> {
        let value = self.unlocated_expr(expr, names).map_err(|error| located(error, expr))?;
        self.notice_history_traps(expr, names);
        // Scans widen their own columns.
        let widens =
            self.settings().wide_numbers && !matches!(value.expr, Expr::Column(_) | Expr::OuterReferenceColumn(..));
        Ok(if widens { value.widened() } else { value })
    }

    /// An expression over a single row, so without aggregates and window functions.
    pub(super) fn row_expr(&self, expr: &ast::Expr, names: Names, clause: &str) -> Result<Typed> {
        let value = self.expr(expr, names)?;
        if has_aggregate(&value.expr) {
            let text = format!("Invalid aggregate function in {clause} clause [{}]", shown(expr));
            return Err(located(Error::compilation(MISPLACED_AGGREGATE, text), expr));
        }
        refuse_window(&value, expr).map(|()| value)
    }

    /// The condition of a WHERE, ON or WHEN clause.
    pub(super) fn row_condition(&self, expr: &ast::Expr, names: Names, clause: &str) -> Result<Expr> {
        self.as_predicate(self.row_expr(expr, names, clause)?, expr)
    }

    pub(super) fn as_predicate(&self, value: Typed, syntax: &ast::Expr) -> Result<Expr> {
        let sql = value.sql();
        condition(value, self.settings()).map(|condition| condition.expr).map_err(|_| {
            let text = format!("Invalid data type [{sql}] for predicate [{}]", shown(syntax));
            located(Error::compilation(NOT_A_PREDICATE, text), syntax)
        })
    }

    /// A whole number from zero up that is known while binding, or NULL.
    pub(super) fn constant_count(&self, expr: &ast::Expr, names: Names, what: &str) -> Result<Option<usize>> {
        self.infer_parameter(expr, SqlType::INTEGER);
        let value = self.expr(expr, names)?;
        let invalid = || located(Error::compilation(Code::INVALID_VALUE, format!("Invalid {what} '{expr}'")), expr);
        if value.constant().is_some_and(|constant| constant.as_text() == Some("")) {
            return Ok(None);
        }
        match cast(value.clone(), SqlType::INTEGER, self.settings())?.constant() {
            Some(Value::Null) => Ok(None),
            Some(Value::Number(count)) if count >= 0 && value.sql().scale() == 0 => {
                Ok(Some(count.min(i64::MAX as i128 / 2) as usize))
            }
            _ => Err(invalid()),
        }
    }

    pub(super) fn invoke(&self, function: &str, args: Vec<Typed>) -> Result<Typed> {
        Call::invoke(function, args, self.environment)
    }

    fn exprs<'e>(&self, exprs: impl IntoIterator<Item = &'e ast::Expr>, names: Names) -> Result<Vec<Typed>> {
        exprs.into_iter().map(|expr| self.expr(expr, names)).collect()
    }

    fn unlocated_expr(&self, expr: &ast::Expr, names: Names) -> Result<Typed> {
        use ast::Expr as Sql;
        if let Some((_, value)) = names.scope.computed.iter().find(|(syntax, _)| syntax == expr) {
            return Ok(value.clone());
        }
        match expr {
            Sql::Identifier(name) => self.column(std::slice::from_ref(name), names),
            Sql::CompoundIdentifier(parts) => self.column(parts, names),
            Sql::Value(literal) => self.literal(&literal.value),
            Sql::Nested(inner) => self.expr(inner, names),
            Sql::UnaryOp { op, expr } => self.unary(*op, expr, names),
            Sql::BinaryOp { left, op, right } => self.binary(left, op, right, names),
            Sql::Function(function) => self.function(function, names),
            Sql::Cast { kind, expr, data_type, array, format } => {
                refuse(&[(*array || format.is_some(), "CAST with a format")])?;
                let target = resolve_type(data_type, self.settings())?;
                self.infer_parameter(expr, target);
                let convert = if *kind == CastKind::TryCast { try_cast } else { cast };
                convert(self.expr(expr, names)?, target, self.settings())
            }
            Sql::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref(), names)
            }
            Sql::JsonAccess { value, path } => {
                path.path.iter().try_fold(self.expr(value, names)?, |value, step| self.path_step(value, step, names))
            }
            Sql::Array(ast::Array { elem, named: false }) => self.invoke("ARRAY_CONSTRUCT", self.spread(elem, names)?),
            Sql::Collate { expr, collation } => {
                let specification =
                    collation.0.first().and_then(|part| part.as_ident()).map(|name| name.value.as_str());
                self.invoke("COLLATE", vec![self.expr(expr, names)?, Typed::text(specification.unwrap_or_default())])
            }
            Sql::Interval(interval) => self.interval(interval),
            Sql::Subquery(query) => self.scalar_subquery(query, names),
            Sql::Tuple(_) => Err(Error::semantic(format!("Invalid use of the row value {}", shown(expr)))),
            Sql::Prior(_) | Sql::Prefixed { .. } => {
                Err(Error::semantic(format!("{} needs a CONNECT BY clause", shown(expr))))
            }
            Sql::OuterJoin(column) if self.context.allows_outer_join_marks.get() => self.expr(column, names),
            Sql::OuterJoin(_) => {
                Err(Error::semantic("The (+) operator is allowed only in the join conditions of a WHERE clause."))
            }
            _ => self.predicate(expr, names),
        }
    }

    fn path_step(&self, value: Typed, step: &JsonPathElem, names: Names) -> Result<Typed> {
        let key = match step {
            JsonPathElem::Dot { key, quoted: _ } => Typed::text(key),
            JsonPathElem::Bracket { key } | JsonPathElem::ColonBracket { key } => self.expr(key, names)?,
        };
        self.invoke("GET", vec![value, key])
    }

    fn case(
        &self,
        operand: Option<&ast::Expr>,
        branches: &[CaseWhen],
        otherwise: Option<&ast::Expr>,
        names: Names,
    ) -> Result<Typed> {
        let operand = operand.map(|operand| self.expr(operand, names)).transpose()?;
        let branch = |CaseWhen { condition, result }: &CaseWhen| {
            let when = self.expr(condition, names)?;
            let when = match &operand {
                Some(operand) => compare(operand.clone(), Operator::Eq, when, self.settings())?,
                None => when,
            };
            Ok((when, self.expr(result, names)?))
        };
        let branches = branches.iter().map(branch).collect::<Result<_>>()?;
        case(branches, otherwise.map(|otherwise| self.expr(otherwise, names)).transpose()?, self.settings())
    }
}

/// `CASE WHEN condition THEN value ELSE otherwise END`, over expressions of one Arrow type.
pub(super) fn if_else(condition: Expr, value: Expr, otherwise: Option<Expr>) -> Expr {
    Expr::Case(Case::new(None, vec![(condition.into(), value.into())], otherwise.map(Box::new)))
}
