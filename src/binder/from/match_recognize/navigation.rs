//! The expressions of DEFINE and MEASURES. The parts that read other rows are bound here, and handed to the
//! ordinary binder through [`Scope::computed`].

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, WindowFrame, WindowFrameBound, WindowFrameUnits};
use itertools::Itertools;
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, Visit, Visitor, WindowType, visit_expressions};

use super::window;
use crate::binder::expr::{has_aggregate, shown};
use crate::binder::scope::{Names, Scope};
use crate::binder::{Binder, refuse};
use crate::functions::{self, Call, FunctionKind, SortKey, Typed, Window};
use crate::types::{Error, Result, SqlType};

const OWN_FUNCTIONS: &[&str] =
    &["CLASSIFIER", "FIRST", "LAST", "MATCH_NUMBER", "MATCH_SEQUENCE_NUMBER", "NEXT", "PREV"];

/// What the expressions of one MATCH_RECOGNIZE can see.
pub(super) struct Matching<'a> {
    pub binder: &'a Binder<'a>,
    /// The source's columns, also under each symbol's name.
    pub names: Names<'a>,
    pub symbols: &'a [String],
    pub partition: Window,
}

/// The columns that the search adds.
pub(super) struct Matched {
    pub number: Typed,
    pub position: Typed,
    pub symbol: Typed,
    /// Whether a function sees the whole match unless it says RUNNING.
    pub is_final: bool,
}

/// Finds the outermost parts of an expression that pass a test.
struct Outermost<Test> {
    test: Test,
    found: Vec<ast::Expr>,
    depth: usize,
}

impl<Test: Fn(&ast::Expr) -> bool> Visitor for Outermost<Test> {
    type Break = Infallible;

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<Infallible> {
        if (self.test)(expr) {
            self.found.extend((self.depth == 0).then(|| expr.clone()));
            self.depth += 1;
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<Infallible> {
        self.depth -= usize::from((self.test)(expr));
        ControlFlow::Continue(())
    }
}

/// The call, and what its RUNNING or FINAL says of whether it sees the whole match.
fn call_of(expr: &ast::Expr) -> Option<(&ast::Function, Option<bool>)> {
    match expr {
        ast::Expr::Function(call) => Some((call, None)),
        ast::Expr::Prefixed { prefix, value } => Some((call_of(value)?.0, Some(prefix.value == "FINAL"))),
        _ => None,
    }
}

impl Matching<'_> {
    /// The symbol of `symbol.column`.
    fn symbol_of(&self, expr: &ast::Expr) -> Option<String> {
        let ast::Expr::CompoundIdentifier(parts) = expr else { return None };
        Some(self.binder.name(parts.first()?)).filter(|name| parts.len() == 2 && self.symbols.contains(name))
    }

    /// The outermost parts that read other rows than the current one.
    fn special_parts(&self, expr: &ast::Expr) -> Vec<ast::Expr> {
        let reads_rows = |name: &str| {
            OWN_FUNCTIONS.contains(&name)
                || functions::lookup(name).is_some_and(|function| function.kind != FunctionKind::Scalar)
        };
        let test = |part: &ast::Expr| {
            self.symbol_of(part).is_some() || call_of(part).is_some_and(|(call, _)| reads_rows(&shown(&call.name)))
        };
        let mut outermost = Outermost { test, found: Vec::new(), depth: 0 };
        let ControlFlow::Continue(()) = expr.visit(&mut outermost);
        outermost.found
    }

    /// Binds `expr`, with `special` for each of its special parts that is not among `known`.
    pub fn bind(
        &self,
        expr: &ast::Expr,
        known: &[(ast::Expr, Typed)],
        special: impl Fn(&ast::Expr) -> Result<Typed>,
    ) -> Result<Typed> {
        let has_query = |part: &ast::Expr| {
            matches!(part, ast::Expr::Subquery(_) | ast::Expr::InSubquery { .. } | ast::Expr::Exists { .. })
        };
        let query =
            visit_expressions(
                expr,
                |part| if has_query(part) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) },
            );
        refuse(&[(query.is_break(), "a subquery in MATCH_RECOGNIZE")])?;
        let mut scope = Scope { computed: known.to_vec(), ..self.names.scope.clone() };
        for part in self.special_parts(expr).into_iter().filter(|part| known.iter().all(|(own, _)| own != part)) {
            scope.computed.push((part.clone(), special(&part)?));
        }
        let value = self.binder.expr(expr, self.names.reading(&scope))?;
        refuse(&[(has_aggregate(&value.expr), "this aggregate in MATCH_RECOGNIZE")]).map(|()| value)
    }

    /// Whether the row fits each symbol. One that is not defined fits every row.
    pub fn fits(&self, definitions: &[(String, ast::Expr)]) -> Result<Vec<Typed>> {
        let fit = |symbol: &String| match definitions.iter().find(|(name, _)| name == symbol) {
            Some((_, expr)) => {
                let value = self.bind(expr, &[], |part| self.over_partition(part))?;
                self.binder.as_predicate(value, expr).map(Typed::condition)
            }
            None => Ok(Typed::boolean(true)),
        };
        // The last only gives the search its rows when the pattern has no symbol.
        self.symbols.iter().map(fit).chain([Ok(Typed::boolean(true))]).collect()
    }

    pub fn looking_ahead(&self, measures: &[(String, ast::Expr)]) -> Result<Vec<(ast::Expr, Typed)>> {
        let looks_ahead =
            |part: &ast::Expr| call_of(part).is_some_and(|(call, _)| matches!(&*shown(&call.name), "NEXT" | "LEAD"));
        let parts = measures.iter().flat_map(|(_, expr)| self.special_parts(expr)).filter(looks_ahead);
        parts.map(|part| Ok((part.clone(), self.over_partition(&part)?))).collect()
    }

    fn over_partition(&self, part: &ast::Expr) -> Result<Typed> {
        let refused = || Error::semantic(format!("MATCH_RECOGNIZE does not support {} here.", shown(part)));
        let (call, _) = call_of(part).ok_or_else(refused)?;
        let (args, None) = self.arguments(call)? else { return Err(refused()) };
        let frame = self.frame(call)?;
        match &*shown(&call.name) {
            "NEXT" => self.apply("LEAD", call, args, self.partition.clone()),
            "LAST" if args.len() == 1 => Ok(args[0].clone()),
            name @ ("LAG" | "LEAD" | "FIRST_VALUE" | "LAST_VALUE") => {
                self.apply(name, call, args, Window { frame, ..self.partition.clone() })
            }
            name if frame.is_some() && !OWN_FUNCTIONS.contains(&name) => {
                self.apply(name, call, args, Window { frame, ..self.partition.clone() })
            }
            _ => Err(refused()),
        }
    }

    pub fn measure(&self, part: &ast::Expr, matched: &Matched) -> Result<Typed> {
        let Some((call, is_final)) = call_of(part) else {
            let value = self.binder.expr(part, self.names)?;
            return self.end_of_match(
                "MAX_BY",
                value,
                self.symbol_of(part),
                matched,
                self.match_window(matched, matched.is_final)?,
            );
        };
        refuse(&[(call.over.is_some(), "OVER in MEASURES")])?;
        let (name, (mut args, symbol)) = (shown(&call.name), self.arguments(call)?);
        let over = self.match_window(matched, is_final.unwrap_or(matched.is_final))?;
        match (name.as_str(), args.len()) {
            ("MATCH_NUMBER", 0) => Ok(matched.number.clone()),
            ("MATCH_SEQUENCE_NUMBER", 0) => Ok(matched.position.clone()),
            ("CLASSIFIER", 0) => Ok(matched.symbol.clone()),
            ("FIRST" | "FIRST_VALUE", 1) if call.null_treatment.is_none() => {
                self.end_of_match("MIN_BY", args.remove(0), symbol, matched, over)
            }
            ("LAST" | "LAST_VALUE", 1) if call.null_treatment.is_none() => {
                self.end_of_match("MAX_BY", args.remove(0), symbol, matched, over)
            }
            ("PREV" | "LAG", _) if symbol.is_none() => self.apply("LAG", call, args, over),
            (name, _) if functions::lookup(name).is_some_and(|function| function.kind == FunctionKind::Aggregate) => {
                args.extend(args.is_empty().then(|| Typed::boolean(true)));
                args[0] = self.binder.only_where(is_taken(matched, symbol), args[0].clone())?;
                self.apply(name, call, args, over)
            }
            _ => Err(Error::unsupported(format!("{} in MEASURES", shown(part)))),
        }
    }

    fn match_window(&self, matched: &Matched, is_final: bool) -> Result<Window> {
        let mut over = window(std::slice::from_ref(&matched.number), &[SortKey::ascending(matched.position.clone())])?;
        over.partition_by.splice(..0, self.partition.partition_by.clone());
        let unbounded = || ScalarValue::UInt64(None);
        let end = if is_final { WindowFrameBound::Following(unbounded()) } else { WindowFrameBound::CurrentRow };
        Ok(Window {
            frame: Some(WindowFrame::new_bounds(WindowFrameUnits::Rows, WindowFrameBound::Preceding(unbounded()), end)),
            ..over
        })
    }

    /// The value in the first or last row that was taken as `symbol`, or as any.
    fn end_of_match(
        &self,
        function: &str,
        value: Typed,
        symbol: Option<String>,
        matched: &Matched,
        over: Window,
    ) -> Result<Typed> {
        let position = self.binder.only_where(is_taken(matched, symbol), matched.position.clone())?;
        Call::new(function, vec![value, position], self.binder.environment).over(over).build()
    }

    /// A call's arguments, and the symbol that qualifies their columns. `*` stands for none.
    fn arguments(&self, call: &ast::Function) -> Result<(Vec<Typed>, Option<String>)> {
        let (mut values, mut symbols) = (Vec::new(), Vec::new());
        for argument in self.binder.written_arguments(&call.args)?.0 {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => {
                    let inner = self.special_parts(expr);
                    refuse(&[(
                        inner.iter().any(|part| call_of(part).is_some()),
                        "nested navigation in MATCH_RECOGNIZE",
                    )])?;
                    symbols.extend(inner.iter().filter_map(|part| self.symbol_of(part)));
                    values.push(self.binder.row_expr(expr, self.names, "MATCH_RECOGNIZE")?);
                }
                FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(symbol)) => {
                    symbols.extend(self.binder.name_parts(symbol)?)
                }
                FunctionArg::Unnamed(FunctionArgExpr::WildcardWithOptions(options))
                    if options.to_string().is_empty() => {}
                other => return Err(Error::unsupported(format!("the argument {other} in MATCH_RECOGNIZE"))),
            }
        }
        refuse(&[(
            values.is_empty() && !symbols.is_empty() && shown(&call.name) != "COUNT",
            "* in this function of MATCH_RECOGNIZE",
        )])?;
        let symbol = symbols
            .into_iter()
            .unique()
            .at_most_one()
            .ok()
            .filter(|symbol| symbol.iter().all(|name| self.symbols.contains(name)));
        Ok((
            values,
            symbol.ok_or_else(|| Error::semantic(format!("{} must read one symbol of the PATTERN.", shown(call))))?,
        ))
    }

    /// The frame of `OVER (ROWS ...)`. Its partition and order are those of MATCH_RECOGNIZE.
    fn frame(&self, call: &ast::Function) -> Result<Option<WindowFrame>> {
        match &call.over {
            Some(WindowType::WindowSpec(ast::WindowSpec {
                window_name: None,
                partition_by,
                order_by,
                window_frame,
            })) if partition_by.is_empty() && order_by.is_empty() => {
                // No offset can be measured against this key, so only ROWS frames may have them.
                let mut order = [SortKey::ascending(Typed::null(SqlType::Null)?)];
                window_frame.as_ref().map(|frame| self.binder.frame(frame, &mut order)).transpose()
            }
            Some(_) => Err(Error::unsupported("PARTITION BY or ORDER BY in a window within MATCH_RECOGNIZE")),
            None => Ok(None),
        }
    }

    fn apply(&self, name: &str, syntax: &ast::Function, args: Vec<Typed>, over: Window) -> Result<Typed> {
        let is_distinct = self.binder.written_arguments(&syntax.args)?.1;
        let is_plain = !is_distinct
            && syntax.within_group.is_empty()
            && syntax.null_treatment.is_none()
            && syntax.parameters == ast::FunctionArguments::None;
        refuse(&[(!is_plain, "DISTINCT, WITHIN GROUP or IGNORE NULLS in MATCH_RECOGNIZE")])?;
        Call::new(name, args, self.binder.environment).over(over).build()
    }
}

fn is_taken(matched: &Matched, symbol: Option<String>) -> Expr {
    let own = matched.symbol.expr.clone();
    symbol.map_or(own.clone().is_not_null(), |symbol| own.eq(Typed::text(symbol).expr))
}
