//! FILTER, TRANSFORM and REDUCE.

use datafusion::logical_expr::Expr;
use itertools::Itertools;
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, LambdaFunction, LambdaFunctionParameter};

use super::by_position;
use crate::binder::Binder;
use crate::binder::hoist::substitute;
use crate::binder::plan::{column, contains};
use crate::binder::scope::{Level, Names, Scope, ScopeColumn};
use crate::binder::subquery::is_subquery;
use crate::functions::core::cast::cast;
use crate::functions::semi_structured::{HigherOrderFunction, Lambda};
use crate::functions::{Call, Typed};
use crate::syntax::resolve_type;
use crate::types::{Error, Result, SqlType};

impl Binder<'_> {
    pub(super) fn higher_order(
        &self,
        function: &HigherOrderFunction,
        written: &[FunctionArg],
        names: Names,
    ) -> Result<Typed> {
        let (name, count) = (function.name, function.parameters);
        let (lambda, leading) = match written.split_last() {
            Some((FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Lambda(lambda))), leading))
                if lambda.params.len() == count =>
            {
                (lambda, leading)
            }
            _ => {
                return Err(Error::semantic(format!(
                    "The last argument of {name} must be a lambda with {count} parameter(s)."
                )));
            }
        };
        let call = Call::new(name, by_position(name, self.arguments(leading, &[], names)?, &[])?, self.environment);
        (function.build)(&call, self.lambda(lambda, names)?)
    }

    fn lambda(&self, lambda: &LambdaFunction, names: Names) -> Result<Lambda> {
        let LambdaFunction { params, body, syntax: _ } = lambda;
        let (mut parameters, is_outer) = (Vec::new(), self.context.names_so_far());
        let mut parameter = |LambdaFunctionParameter { name, data_type }: &LambdaFunctionParameter| {
            let sql =
                data_type.as_ref().map_or(Ok(SqlType::Variant), |written| resolve_type(written, self.settings()))?;
            let generated = self.context.column_name(&self.name(name), SqlType::Variant.into());
            parameters.push(generated.clone());
            Ok(ScopeColumn::new(
                self.name(name),
                cast(Typed::new(column(generated), SqlType::Variant), sql, self.settings())?,
            ))
        };
        let scope = params.iter().map(&mut parameter).collect::<Result<Scope>>()?;
        let mut body = self.row_expr(body, Names { level: Level::Lambda, ..names.inner(&scope) }, "lambda")?;
        if contains(&body.expr, is_subquery) {
            return Err(Error::unsupported("a subquery in a lambda"));
        }
        // The body is evaluated apart from the plan, so the columns that it reads travel as arguments.
        let mut captured = Vec::new();
        let read_once = substitute(body.expr, |part| match part {
            // A value from outside, such as a NEXTVAL under an alias, is the same for every element.
            Expr::Alias(once) if is_outer(&once.name) => {
                captured.push((part.clone(), self.context.field(&once.name)?));
                Some(column(&once.name))
            }
            Expr::Column(own) | Expr::OuterReferenceColumn(_, own) if !parameters.contains(&own.name) => {
                captured.push((part.clone(), self.context.field(&own.name)?));
                Some(column(&own.name))
            }
            _ => None,
        })?;
        body.expr = read_once.unalias_nested().data;
        Ok(Lambda { parameters, captured: captured.into_iter().unique().collect(), body })
    }
}
