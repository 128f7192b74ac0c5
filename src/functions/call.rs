//! One call of a function, as its builder sees it.

use std::cell::Cell;
use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::logical_expr::expr::{AggregateFunction, Sort, WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::{AggregateUDF, Expr, WindowFrame, WindowFunctionDefinition};
use itertools::Itertools;

use super::core::{cast, coercion, compare};
use super::{Environment, Kernel, Typed};
use crate::types::{Code, Error, Result, Settings, SqlType, Value, ValueType};

/// One item of an ORDER BY.
#[derive(Debug, Clone)]
pub struct SortKey {
    pub value: Typed,
    pub ascending: bool,
    pub nulls_first: bool,
}

impl SortKey {
    pub fn ascending(value: Typed) -> Self {
        Self { value, ascending: true, nulls_first: false }
    }

    pub fn to_sort(&self) -> Result<Sort> {
        Ok(Sort::new(compare::key(self.value.clone())?.expr, self.ascending, self.nulls_first))
    }
}

/// An OVER clause. Its expressions are already comparison keys.
#[derive(Debug, Clone)]
pub struct Window {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<Sort>,
    /// `None` when the query gives no frame.
    pub frame: Option<WindowFrame>,
}

impl Window {
    /// `fun(args)` over these partitions and in this order. The caller settles the frame, whose default varies.
    pub(super) fn apply(
        &self,
        fun: WindowFunctionDefinition,
        args: Vec<Expr>,
        frame: WindowFrame,
        distinct: bool,
    ) -> Expr {
        let params = WindowFunctionParams {
            args,
            partition_by: self.partition_by.clone(),
            order_by: self.order_by.clone(),
            window_frame: frame,
            filter: None,
            null_treatment: None,
            distinct,
        };
        WindowFunction { fun, params }.into()
    }
}

/// What was written around the arguments.
#[derive(Debug, Clone, Default)]
pub struct Modifiers {
    pub distinct: bool,
    pub within_group: Vec<SortKey>,
    pub ignore_nulls: bool,
    pub from_last: bool,
    pub over: Option<Window>,
}

#[derive(Debug)]
pub struct Call<'a> {
    /// The name that was used, in upper case.
    pub name: &'a str,
    pub args: Vec<Typed>,
    pub modifiers: Modifiers,
    pub environment: &'a Environment,
    kernels_made: Cell<u32>,
}

impl<'a> Call<'a> {
    pub fn new(name: &'a str, args: Vec<Typed>, environment: &'a Environment) -> Self {
        Self { name, args, modifiers: Modifiers::default(), environment, kernels_made: Cell::new(0) }
    }

    /// The same call, with an OVER clause.
    pub fn over(mut self, window: Window) -> Self {
        self.modifiers.over = Some(window);
        self
    }

    /// Calls another built-in function, for builders that are written in terms of it.
    pub fn invoke(name: &str, args: Vec<Typed>, environment: &Environment) -> Result<Typed> {
        Call::new(name, args, environment).build()
    }

    /// The result of this call, whose name is that of a built-in function.
    pub fn build(&self) -> Result<Typed> {
        super::lookup(self.name).ok_or_else(|| Error::internal(format!("no function {}", self.name)))?.build(self)
    }

    pub fn settings(&self) -> &'a Arc<Settings> {
        &self.environment.settings
    }

    pub fn expect_arity(&self, arity: RangeInclusive<usize>) -> Result<()> {
        let (name, given) = (self.name, self.args.len());
        if given > *arity.end() {
            let text = format!("too many arguments for function [{name}] expected {}, got {given}", arity.end());
            return Err(Error::positioned(Code::TOO_MANY_ARGUMENTS, text));
        }
        if given < *arity.start() {
            let text = format!("not enough arguments for function [{name}], expected {}, got {given}", arity.start());
            return Err(Error::positioned(Code::TOO_FEW_ARGUMENTS, text));
        }
        Ok(())
    }

    /// Whether this is the TRY_ form of a function, which gives NULL for a value that the plain one fails on.
    pub fn is_try(&self) -> bool {
        self.name.starts_with("TRY_")
    }

    pub fn has(&self, index: usize) -> bool {
        index < self.args.len()
    }

    /// The argument as given.
    pub fn arg(&self, index: usize) -> Result<Typed> {
        self.args.get(index).cloned().ok_or_else(|| self.invalid_types())
    }

    pub fn invalid_types(&self) -> Error {
        let types = self.args.iter().map(Typed::sql).join(", ");
        Error::positioned(
            Code::ARGUMENT_TYPES,
            format!("Invalid argument types for function '{}': ({types})", self.name),
        )
    }

    /// The argument as `target`, if Snowflake converts it without being asked.
    pub fn coerced(&self, index: usize, target: SqlType) -> Result<Typed> {
        let arg = self.arg(index)?;
        if !coercion::is_implicit(arg.sql(), target) {
            return Err(self.invalid_types());
        }
        cast::cast(arg, target, self.settings())
    }

    /// The argument as a VARCHAR. One that is text already keeps its length.
    pub fn text(&self, index: usize) -> Result<Typed> {
        self.arg(index).and_then(|arg| if arg.sql().is_text() { Ok(arg) } else { self.coerced(index, SqlType::TEXT) })
    }

    pub fn text_or(&self, index: usize, default: &str) -> Result<Typed> {
        if self.has(index) { self.text(index) } else { Ok(Typed::text(default)) }
    }

    /// The argument as a whole number, rounded. Read it with [`Row::integer`](super::Row::integer).
    pub fn integer(&self, index: usize) -> Result<Typed> {
        self.coerced(index, SqlType::INTEGER)
    }

    pub fn integer_or(&self, index: usize, default: i64) -> Result<Typed> {
        if self.has(index) { self.integer(index) } else { Ok(Typed::integer(default)) }
    }

    /// The argument as a NUMBER or a FLOAT, by the rules of arithmetic.
    pub fn numeric(&self, index: usize) -> Result<Typed> {
        coercion::numeric(self.arg(index)?, self.settings())?.ok_or_else(|| self.invalid_types())
    }

    pub fn float(&self, index: usize) -> Result<Typed> {
        self.coerced(index, SqlType::Float)
    }

    pub fn boolean(&self, index: usize) -> Result<Typed> {
        self.coerced(index, SqlType::Boolean)
    }

    pub fn boolean_or(&self, index: usize, default: bool) -> Result<Typed> {
        if self.has(index) { self.boolean(index) } else { Ok(Typed::boolean(default)) }
    }

    /// The argument as `target`, which must be known while binding.
    pub fn constant(&self, index: usize, target: SqlType) -> Result<Value<'static>> {
        let arg = self.arg(index)?;
        let Some(value) = arg.constant() else {
            let text = format!("argument {} to function {} needs to be constant", index + 1, self.name);
            return Err(Error::compilation(Code::NOT_CONSTANT, text));
        };
        if !coercion::is_implicit(arg.sql(), target) {
            return Err(self.invalid_types());
        }
        crate::types::convert::convert(value, arg.sql(), target, self.settings())
    }

    /// A constant text argument; `None` if it is absent or NULL.
    pub fn constant_text(&self, index: usize) -> Result<Option<String>> {
        let value = self.has(index).then(|| self.constant(index, SqlType::TEXT)).transpose()?;
        Ok(value.and_then(|value| value.as_text().map(str::to_owned)))
    }

    /// A constant whole-number argument; `None` if it is absent or NULL.
    pub fn constant_integer(&self, index: usize) -> Result<Option<i64>> {
        let value = self.has(index).then(|| self.constant(index, SqlType::INTEGER)).transpose()?;
        Ok(value.and_then(|value| value.as_count()).map(super::kernel::saturate))
    }

    /// A constant whole-number argument that must lie in `range`.
    pub fn constant_between(&self, index: usize, range: RangeInclusive<usize>) -> Result<usize> {
        let given = self.constant_integer(index)?.and_then(|given| usize::try_from(given).ok());
        given.filter(|given| range.contains(given)).ok_or_else(|| {
            let (name, least, most) = (self.name, range.start(), range.end());
            let text = format!("argument {} to function {name} needs to be between {least} and {most}", index + 1);
            Error::compilation(Code::INVALID_VALUE, text)
        })
    }

    /// Text that, with the call's name, covers what a builder's closure can capture: the arguments' types, collations
    /// and constants, and the modifiers but for OVER. It also counts its uses, to tell one builder's closures apart.
    pub fn identity(&self) -> String {
        let ordinal = self.kernels_made.replace(self.kernels_made.get() + 1);
        let Modifiers { distinct, within_group, ignore_nulls, from_last, over: _ } = &self.modifiers;
        let order = within_group.iter().map(|key| (key.value.value_type, key.ascending, key.nulls_first)).collect_vec();
        let args = self.args.iter().map(|arg| (arg.value_type, &arg.collation, arg.constant())).collect_vec();
        format!("{ordinal} {args:?} {distinct} {order:?} {ignore_nulls} {from_last}")
    }

    /// Starts a kernel over `args`, which need not be the call's own.
    pub fn kernel(&self, returns: impl Into<ValueType>, args: impl Into<Vec<Typed>>) -> Kernel {
        Kernel::new(self.name, self.identity(), returns, args)
    }

    /// Applies an aggregate: over the group, or over the window if the call has OVER.
    pub fn aggregate(&self, function: Arc<AggregateUDF>, args: Vec<Expr>, distinct: bool) -> Expr {
        let Some(over) = &self.modifiers.over else {
            return Expr::AggregateFunction(AggregateFunction::new_udf(function, args, distinct, None, vec![], None));
        };
        let implied = || WindowFrame::new((!over.order_by.is_empty()).then_some(false));
        let frame = over.frame.clone().unwrap_or_else(implied);
        over.apply(WindowFunctionDefinition::AggregateUDF(function), args, frame, distinct)
    }
}
