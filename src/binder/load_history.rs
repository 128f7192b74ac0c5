//! Notices about queries of COPY_HISTORY and LOAD_HISTORY.
//!
//! COPY reports `LOAD_FAILED`, COPY_HISTORY `Load failed` and LOAD_HISTORY `LOAD FAILED`. A monitor that tests for the
//! wrong one is legal, and never finds a failure.

use datafusion::logical_expr::Expr;
use itertools::Itertools;
use sqlparser::ast::{self, BinaryOperator, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::Binder;
use super::scope::{Names, Relation, Visibility};
use crate::catalog::INFORMATION_SCHEMA;
use crate::types::quote_literal;

#[derive(Debug)]
pub(super) struct History {
    name: &'static str,
    /// All that Snowflake documents, of which some never occur here.
    statuses: &'static [&'static str],
}

const HISTORIES: &[History] = &[
    History {
        name: "COPY_HISTORY",
        statuses: &["Loaded", "Load failed", "Partially loaded", "Load skipped", "Load in progress"],
    },
    History { name: "LOAD_HISTORY", statuses: &["LOADED", "LOAD FAILED", "PARTIALLY LOADED"] },
];

fn literal_text(expr: &ast::Expr) -> Option<&str> {
    match expr {
        ast::Expr::Nested(inner) => literal_text(inner),
        ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(text), .. }) => Some(text),
        _ => None,
    }
}

impl Binder<'_> {
    /// Remembers the STATUS column of a system view or function, if it is one of the histories.
    pub(super) fn note_history(&self, name: &str, relation: &Relation) {
        if let Some(history) = HISTORIES.iter().find(|history| history.name == name)
            && let Ok(Some(status)) = relation.scope.find(&[], "STATUS")
            && let Expr::Column(column) = &status.value.expr
        {
            self.context.status_columns.borrow_mut().insert(column.name.clone(), history);
        }
    }

    /// The same for what a name has turned out to mean. A user's table may be called LOAD_HISTORY too.
    pub(super) fn note_history_view(&self, relation: &Relation) {
        let name = relation.scope.columns.first().and_then(|column| column.qualifier.as_deref());
        if let Some(name) = name.filter(|it| matches!(it.schema.as_deref(), Some(INFORMATION_SCHEMA | "ACCOUNT_USAGE")))
        {
            self.note_history(&name.name, relation);
        }
    }

    /// Follows such a column into the new column `name` of a subquery, a CTE or a view.
    pub(super) fn follow_status(&self, value: &Expr, name: &str) {
        if let Some(history) = self.history_behind(value) {
            self.context.status_columns.borrow_mut().insert(name.to_owned(), history);
        }
    }

    fn history_behind(&self, value: &Expr) -> Option<&'static History> {
        let (Expr::Column(column) | Expr::OuterReferenceColumn(_, column)) = value else { return None };
        self.context.status_columns.borrow().get(&column.name).copied()
    }

    pub(super) fn notice_history_traps(&self, expr: &ast::Expr, names: Names) {
        use ast::Expr as Sql;
        if self.context.status_columns.borrow().is_empty() {
            return;
        }
        match expr {
            Sql::BinaryOp { left, op: BinaryOperator::Eq | BinaryOperator::NotEq, right }
            | Sql::IsDistinctFrom(left, right)
            | Sql::IsNotDistinctFrom(left, right) => {
                self.notice_spellings(left, [&**right], names);
                self.notice_spellings(right, [&**left], names);
            }
            Sql::InList { expr, list, .. } => self.notice_spellings(expr, list, names),
            Sql::Case { operand: Some(operand), conditions, .. } => {
                self.notice_spellings(operand, conditions.iter().map(|when| &when.condition), names);
            }
            Sql::Identifier(name) => self.notice_alias(std::slice::from_ref(name), names),
            Sql::CompoundIdentifier(parts) => self.notice_alias(parts, names),
            _ => {}
        }
    }

    fn notice_spellings<'e>(&self, operand: &ast::Expr, others: impl IntoIterator<Item = &'e ast::Expr>, names: Names) {
        let Some((subject, statuses)) = self.statuses_of(operand, names) else { return };
        for text in others.into_iter().filter_map(literal_text).filter(|text| !statuses.iter().any(|it| it == text)) {
            let advice = match statuses.iter().find(|status| status.eq_ignore_ascii_case(&text.replace('_', " "))) {
                Some(meant) => format!("Write {}.", quote_literal(meant)),
                None => format!("It is one of {}.", statuses.iter().map(|status| quote_literal(status)).join(", ")),
            };
            self.notice(format!("{subject} is never {}. {advice}", quote_literal(text)));
        }
    }

    /// If the expression is a STATUS, perhaps within UPPER or LOWER: what to call it, and the values that it can have.
    fn statuses_of(&self, expr: &ast::Expr, names: Names) -> Option<(String, Vec<String>)> {
        match expr {
            ast::Expr::Nested(inner) => self.statuses_of(inner, names),
            ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_) => {
                let history = self.history_behind(&self.expr(expr, names).ok()?.expr)?;
                Some((format!("{}.STATUS", history.name), history.statuses.iter().map(|it| it.to_string()).collect()))
            }
            ast::Expr::Function(ast::Function { name, args: FunctionArguments::List(list), .. }) => {
                let function = name.to_string().to_uppercase();
                let change_case = match function.as_str() {
                    "UPPER" => str::to_uppercase,
                    "LOWER" => str::to_lowercase,
                    _ => return None,
                };
                let [FunctionArg::Unnamed(FunctionArgExpr::Expr(inner))] = list.args.as_slice() else { return None };
                let (subject, statuses) = self.statuses_of(inner, names)?;
                Some((format!("{function}({subject})"), statuses.iter().map(|it| change_case(it)).collect()))
            }
            _ => None,
        }
    }

    fn notice_alias(&self, identifiers: &[ast::Ident], names: Names) {
        let parts = identifiers.iter().map(|part| self.name(part)).collect_vec();
        if let Some((name, table)) = parts.split_last().filter(|(name, _)| *name == "ERROR_MESSAGE")
            && let Ok(Some(column)) = names.scope.find(table, name)
            && column.visibility == Visibility::IfNamed
        {
            self.notice("Snowflake lacks COPY_HISTORY.ERROR_MESSAGE. Write FIRST_ERROR_MESSAGE.".into());
        }
    }

    fn notice(&self, text: String) {
        self.context.reads.borrow_mut().notices.push(text);
    }
}
