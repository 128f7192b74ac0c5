//! Function calls.

use datafusion::functions_aggregate::grouping::grouping_udaf;
use datafusion::logical_expr::Expr;
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments, NullTreatment};

use super::{by_position, has_aggregate, has_window, shown};
use crate::binder::scope::Names;
use crate::binder::{Binder, refuse};
use crate::functions::semi_structured::HIGHER_ORDER_FUNCTIONS;
use crate::functions::{self, Accepts, Call, Function, FunctionKind, MANY, Modifiers, Typed};
use crate::types::{Code, Error, ObjectName, Result, ValueType, closest_name};

const NESTED_AGGREGATE: Code = Code::new(2035, "42601");
const NEEDS_OVER: Code = Code::new(2061, "42601");
const UNKNOWN_USER_FUNCTION: Code = Code::new(2141, "42601");

impl Binder<'_> {
    pub(super) fn function(&self, syntax: &ast::Function, names: Names) -> Result<Typed> {
        let name = self.object_name(&syntax.name)?;
        let value = match functions::lookup(&name.name).filter(|_| name.schema.is_none()) {
            Some(function) => self.built_in(&name.name, function, syntax, names)?,
            None => self.other_function(&name, self.plain_arguments(syntax)?, names)?,
        };
        let is_volatile = !matches!(value.expr, Expr::Alias(_)) && has_loose_volatile(&value.expr);
        Ok(if is_volatile { self.pending(value) } else { value })
    }

    /// The arguments of a call that may have nothing around them.
    pub(in crate::binder) fn plain_arguments<'f>(&self, syntax: &'f ast::Function) -> Result<&'f [FunctionArg]> {
        let ast::Function { name, uses_odbc_syntax, parameters, args, filter, null_treatment, over, within_group } =
            syntax;
        let (arguments, distinct) = self.written_arguments(args)?;
        let is_plain = !distinct && !uses_odbc_syntax && *parameters == FunctionArguments::None;
        if is_plain && filter.is_none() && null_treatment.is_none() && over.is_none() && within_group.is_empty() {
            return Ok(arguments);
        }
        Err(Error::unsupported(format!("DISTINCT, OVER or WITHIN GROUP on {}", shown(name))))
    }

    fn built_in(&self, name: &str, function: &Function, syntax: &ast::Function, names: Names) -> Result<Typed> {
        self.context.reads.borrow_mut().uses_clock |= functions::CLOCK_FUNCTIONS.contains(&name);
        let is_aggregate = function.kind == FunctionKind::Aggregate && syntax.over.is_none();
        // Within an aggregate, a name in ORDER BY means the column and not the select item.
        let names = if is_aggregate { Names { preferred: None, ..names } } else { names };
        let (written, distinct) = self.written_arguments(&syntax.args)?;
        let written = if name == "COUNT" && !distinct && is_lone_star(written) { &[] } else { written };
        let parameters = function.accepts.iter().find_map(|accepts| match accepts {
            Accepts::Named(parameters) => Some(*parameters),
            _ => None,
        });
        let args =
            by_position(name, self.arguments(written, function.accepts, names)?, parameters.unwrap_or_default())?;
        let mut call = Call::new(name, args, self.environment);
        call.modifiers = self.modifiers(name, function, syntax, distinct, names)?;
        let inputs = || call.args.iter().chain(call.modifiers.within_group.iter().map(|key| &key.value));
        if is_aggregate && inputs().any(|input| has_aggregate(&input.expr)) {
            return Err(Error::compilation(
                NESTED_AGGREGATE,
                format!("Aggregate functions cannot be nested: [{}]", shown(syntax)),
            ));
        }
        let takes_windows = function.kind == FunctionKind::Scalar || function.accepts.contains(&Accepts::NestedWindows);
        if !takes_windows && inputs().any(|input| has_window(&input.expr)) {
            let text = format!(
                "Window function may not be nested inside another window or aggregate function: [{}]",
                shown(syntax)
            );
            return Err(Error::compilation(NESTED_AGGREGATE, text));
        }
        if let Some(aggregates) = names.aggregates.filter(|_| is_aggregate) {
            aggregates.set(true);
        }
        function.build(&call)
    }

    fn modifiers(
        &self,
        name: &str,
        function: &Function,
        syntax: &ast::Function,
        distinct: bool,
        names: Names,
    ) -> Result<Modifiers> {
        let ast::Function {
            name: _,
            uses_odbc_syntax,
            parameters,
            args: _,
            filter,
            null_treatment,
            over,
            within_group,
        } = syntax;
        refuse(&[(*uses_odbc_syntax, "ODBC escapes"), (filter.is_some(), "FILTER (WHERE ...)")])?;
        let from_last = *parameters == crate::syntax::FROM_LAST;
        let accepts = |syntax| function.accepts.contains(&syntax);
        let refused = [
            (distinct && !accepts(Accepts::Distinct), "DISTINCT"),
            (!within_group.is_empty() && !accepts(Accepts::WithinGroup), "WITHIN GROUP"),
            (null_treatment.is_some() && !accepts(Accepts::NullTreatment), "IGNORE NULLS or RESPECT NULLS"),
            (from_last && !accepts(Accepts::FromLast), "FROM LAST"),
            (over.is_some() && function.kind == FunctionKind::Scalar, "OVER"),
        ];
        if let Some((_, clause)) = refused.iter().find(|(is_refused, _)| *is_refused) {
            return Err(Error::semantic(format!("Function {name} does not support {clause}.")));
        }
        if function.kind == FunctionKind::Window && over.is_none() {
            return Err(Error::compilation(
                NEEDS_OVER,
                format!("Missing window specification for function [{}].", shown(syntax)),
            ));
        }
        let sort_key = |item: &ast::OrderByExpr| self.sort_key(item, self.expr(&item.expr, names)?);
        Ok(Modifiers {
            distinct,
            within_group: within_group.iter().map(sort_key).collect::<Result<_>>()?,
            ignore_nulls: *null_treatment == Some(NullTreatment::IgnoreNulls),
            from_last,
            over: over.as_ref().map(|over| self.window(over, names)).transpose()?,
        })
    }

    /// GROUPING, a function that takes a lambda, a system function or a user's.
    fn other_function(&self, name: &ObjectName, written: &[FunctionArg], names: Names) -> Result<Typed> {
        let bare = name.schema.is_none().then_some(name.name.as_str());
        if let Some(function) = HIGHER_ORDER_FUNCTIONS.iter().find(|function| bare == Some(function.name)) {
            return self.higher_order(function, written, names);
        }
        let arguments = self.arguments(written, &[], names)?;
        if let Some(call) = self.user_function(name, &arguments, false)? {
            return self.expand_scalar(&call);
        }
        let unbuilt =
            || functions::is_unbuilt(&name.to_string()).then(|| Error::unsupported(format!("function {name}")));
        let Some(bare) = bare else {
            let unknown =
                || Error::compilation(UNKNOWN_USER_FUNCTION, format!("Unknown user-defined function {name}."));
            return Err(unbuilt().unwrap_or_else(unknown));
        };
        let may_be_reordered = arguments.len() > 1 && arguments.iter().any(|(name, _)| name.is_some());
        let call = Call::new(bare, arguments.into_iter().map(|(_, value)| value).collect(), self.environment);
        if matches!(bare, "GROUPING" | "GROUPING_ID") {
            call.expect_arity(1..=MANY)?;
            // A marker, which the GROUP BY clause replaces.
            return Ok(Typed::new(
                grouping_udaf().call(call.args.into_iter().map(|arg| arg.expr).collect()),
                ValueType::BIGINT,
            ));
        }
        let of_host = self.context.host.function(&call);
        if may_be_reordered && of_host.is_some() {
            return Err(Error::unsupported(format!("named arguments of {bare}")));
        }
        of_host.or_else(|| unbuilt().map(Err)).unwrap_or_else(|| {
            let known = functions::CATEGORIES.iter().flat_map(|(_, tables)| tables.iter().copied().flatten());
            let similar = closest_name(bare, known.flat_map(|function| function.names.iter().copied()));
            Err(Error::compilation(Code::UNKNOWN_FUNCTION, format!("Unknown function {bare}.")).suggesting(similar))
        })
    }
}

fn is_lone_star(arguments: &[FunctionArg]) -> bool {
    matches!(arguments, [FunctionArg::Unnamed(FunctionArgExpr::WildcardWithOptions(options))] if options.to_string().is_empty())
}

/// Whether a volatile call is in the expression and not yet marked to be computed once.
fn has_loose_volatile(expr: &Expr) -> bool {
    use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
    let mut found = false;
    let walk = expr.apply(|part| {
        found |= part.is_volatile_node();
        Ok(if matches!(part, Expr::Alias(_)) { TreeNodeRecursion::Jump } else { TreeNodeRecursion::Continue })
    });
    walk.is_ok() && found
}
