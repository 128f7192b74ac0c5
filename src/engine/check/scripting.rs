//! CALL, EXECUTE IMMEDIATE and the expressions of blocks.

use sqlparser::ast::{Expr, Value, ValueWithSpan};

use super::Checker;
use super::block::{Symbol, find, type_of};
use super::passage::{Passage, Place};
use crate::binder::conversion_cost;
use crate::catalog::ObjectKind;
use crate::engine::scripting::CONTROL_FLOW;
use crate::engine::session::containing_panics;
use crate::functions::{self, Typed};
use crate::syntax::scripting::{Block, Call, Fragment, Scripting};
use crate::syntax::{Source, first_word, position_of};
use crate::types::{Result, SqlType};

impl Checker<'_> {
    pub(super) async fn scripting(&mut self, passage: &Passage, source: &Source, statement: &Scripting) {
        match statement {
            Scripting::Block(block) => {
                let outer = std::mem::take(&mut self.symbols);
                self.block(passage.place, &passage.text, block).await;
                self.symbols = outer;
            }
            Scripting::Call(call) => self.call(passage, source, call).await,
            Scripting::CallSystem { call, .. } => drop(self.values(passage, source, &[call]).await),
            Scripting::Immediate { text, using } => {
                self.values(passage, source, &using.iter().chain([text]).collect::<Vec<_>>()).await;
                match text {
                    Expr::Value(ValueWithSpan { value: Value::SingleQuotedString(sql), span }) => {
                        self.dynamic(passage.place.at(position_of(span.start)), sql).await;
                    }
                    _ => self.doubt_dynamic_sql(passage),
                }
            }
            // The file is in a stage, and could do anything.
            Scripting::File(_) => self.doubt_everything(),
        }
    }

    /// Text that sees none of the script's variables.
    async fn dynamic(&mut self, place: Place, sql: &str) {
        let outer = std::mem::take(&mut self.symbols);
        self.context.depth += 1;
        if first_word(sql).is_some_and(|word| CONTROL_FLOW.contains(&word.as_str())) {
            match Block::parse_checked(sql, self.execution.settings()) {
                Ok(block) => self.block(place, sql, &block).await,
                Err(error) => self.report.error(Passage::unparsed(place, sql).place_of_error(&error), &error),
            }
        } else {
            self.statement(place, sql, Vec::new()).await;
        }
        self.context.depth -= 1;
        self.symbols = outer;
    }

    async fn call(&mut self, passage: &Passage, source: &Source, call: &Call) {
        let exprs: Vec<_> = call.arguments.iter().map(|(_, expr)| expr).collect();
        let types = self.values(passage, source, &exprs).await;
        self.doubt_dynamic_sql(passage);
        if let Some(procedure) = &call.anonymous {
            let body = &procedure.routine.body;
            let (outer, place) = (std::mem::take(&mut self.symbols), passage.place.of_part(&passage.text, body));
            self.procedure(place, procedure).await;
            self.symbols = outer;
        } else if !matches!(find(&self.symbols, &call.name.name), Some(Symbol::Procedure)) {
            if let Some(Err(error)) =
                types.filter(|_| !passage.has_untyped).map(|types| self.check_arguments(call, &types))
                && error.absent().is_none()
                && !self.is_in_doubt(passage)
            {
                self.report.error(passage.place, &error);
            }
            self.try_named(ObjectKind::Procedure, &call.name).await;
        }
    }

    fn check_arguments(&self, call: &Call, types: &[SqlType]) -> Result<()> {
        let resolver = self.execution.resolver("CALL");
        let overloads = resolver.on_search_path(ObjectKind::Procedure, &call.name).unwrap_or_default();
        let arguments = call.arguments.iter().zip(types).map(|((name, _), sql)| Ok((name.clone(), Typed::null(*sql)?)));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        let mut routines = overloads.iter().filter_map(|object| object.as_routine());
        if overloads.is_empty() || routines.any(|routine| conversion_cost(routine, &arguments).is_some()) {
            return Ok(());
        }
        let given = arguments.into_iter().map(|(_, value)| value).collect();
        Err(functions::Call::new(&call.name.name, given, self.execution.environment()).invalid_types())
    }

    pub(super) async fn expression(&mut self, start: Place, fragment: &Fragment) {
        let Some((text, types)) = self.with_parameters(start, fragment) else { return };
        let (passage, source) = self.read(start.at(fragment.position), &text, types);
        self.doubt_dynamic_sql(&passage);
        match source.and_then(|source| Ok((source.expression()?, source))) {
            Ok((expr, source)) => drop(self.values(&passage, &source, &[&expr]).await),
            Err(error) => self.refuse(&passage, &error),
        }
    }

    /// Judges expressions in which the script's variables need no colon. Returns their types, if they work.
    async fn values(&mut self, passage: &Passage, source: &Source, exprs: &[&Expr]) -> Option<Vec<SqlType>> {
        if exprs.is_empty() {
            return Some(Vec::new());
        }
        let symbols = &self.symbols;
        let names = |parts: &[String]| type_of(symbols, parts).map(Typed::null);
        let bound = containing_panics(self.execution.bind(source, |binder| binder.script_row(exprs, &names))).await;
        let types = bound.map(|(row, _)| row.columns.iter().map(|column| column.sql()).collect::<Vec<_>>());
        // Any name in it may be a variable, for which a NULL has stood in.
        let context = self.context;
        self.context.is_guarded |= context.depth > 0;
        if !self.judge(passage, types.clone().map(drop)) {
            exprs.iter().for_each(|expr| self.check_calls_in(passage, *expr));
        }
        self.context = context;
        self.remark_on(passage, &[]);
        types.ok()
    }
}
