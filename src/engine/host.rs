//! Binding, and the steps that the engine takes on the binder's behalf.
//!
//! The binder has no effects and cannot wait. When it needs something that takes either, such as the values
//! of a dynamic PIVOT or a call of THAW$SETTLE, binding stops; the engine takes that step and binds again,
//! this time with the answer in hand.

use std::cell::{Cell, RefCell};

use datafusion::logical_expr::LogicalPlan;
use futures::future::BoxFuture;

use super::Execution;
use super::system::{self, SystemFunction};
use crate::binder::{BindContext, Binder, BoundQuery, Host, Reads, StageQuery, StagedRelation};
use crate::catalog::{Object, Version};
use crate::functions::{Call, Typed};
use crate::storage::Past;
use crate::syntax::Source;
use crate::types::{Error, Result, ResultColumn, Rows, SqlType};

enum Step {
    Query(Box<BoundQuery>),
    Read(system::Reading),
    Action(BoxFuture<'static, Result<String>>),
}

struct EngineHost<'a> {
    execution: &'a Execution,
    allows_effects: bool,
    /// From the steps taken so far, in the order that binding asks for them.
    answers: &'a [Rows],
    asked: Cell<usize>,
    next_step: RefCell<Option<Step>>,
}

impl EngineHost<'_> {
    fn answer(&self, step: impl FnOnce() -> Result<Step>) -> Result<Rows> {
        if let Some(answer) = self.answers.get(self.asked.replace(self.asked.get() + 1)) {
            return Ok(answer.clone());
        }
        self.next_step.replace(Some(step()?));
        Err(Error::canceled())
    }
}

impl Host for EngineHost<'_> {
    fn function(&self, call: &Call) -> Option<Result<Typed>> {
        Some(match system::function(call.name)? {
            SystemFunction::Read(read) => read(self.execution, call),
            SystemFunction::Act(_) if self.execution.describes_only => Typed::null(SqlType::VARCHAR),
            SystemFunction::Act(_) if !self.allows_effects => {
                Err(Error::semantic(format!("{} has side effects, so only a plain SELECT may call it.", call.name)))
            }
            SystemFunction::Act(act) => self.answer(|| act(self.execution, call).map(Step::Action)).and_then(|rows| {
                let value = rows.values()?.into_iter().flatten().next();
                Typed::literal(&value.ok_or_else(|| Error::internal("an action has no answer"))?, SqlType::VARCHAR)
            }),
        })
    }

    fn table_function_parameters(&self, name: &str) -> Option<&'static [&'static str]> {
        let reading = system::reading_function(name).map(|function| function.parameters);
        reading.or(system::table_function(name).map(|function| function.parameters))
    }

    fn table_function(&self, call: &Call) -> Result<Rows> {
        if let Some(function) = system::reading_function(call.name) {
            return self.answer(|| (function.read)(self.execution, call).map(Step::Read));
        }
        let function = system::table_function(call.name).ok_or_else(|| Error::internal("no such table function"))?;
        (function.rows)(self.execution, call)
    }

    fn information_schema(&self, database: &Object, view: &str) -> Option<Result<Rows>> {
        system::view(view).map(|rows| rows(self.execution, database))
    }

    fn account_usage(&self, view: &str) -> Option<Result<Rows>> {
        system::account_usage(self.execution, view)
    }

    fn staged_files(&self, query: &StageQuery) -> Result<StagedRelation> {
        super::load::staged_files(self.execution, query)
    }

    fn external_files(&self, table: &Object, names: LogicalPlan) -> Result<StagedRelation> {
        super::stages::external_files(self.execution, table, names)
    }

    fn earlier_result(&self, call: &Call) -> Result<StagedRelation> {
        system::result_scan::earlier_result(self.execution, call)
    }

    fn piped_result(&self, steps_back: usize) -> Option<Rows> {
        self.execution.piped.iter().nth_back(steps_back.checked_sub(1)?).cloned()
    }

    fn statement_point(&self, query_id: &str, is_before: bool) -> Result<Option<Past>> {
        let engine = &self.execution.engine;
        let committed = query_id.parse().ok().map(|id| engine.store.commit_of(id)).transpose()?.flatten();
        Ok(match committed {
            Some(commit) => Some(Past { version: Version(commit.0 - u64::from(is_before)), time: Some(commit.time()) }),
            None => {
                engine.history.find(query_id).map(|record| Past { version: record.version, time: Some(record.started) })
            }
        })
    }

    fn evaluate(&self, query: BoundQuery) -> Result<Rows> {
        self.answer(|| Ok(Step::Query(query.into())))
    }
}

type Bind<'a, T> = &'a (dyn Fn(&Binder) -> Result<T> + Sync);

impl Execution {
    /// Binds part of `source` against the statement's snapshot.
    pub async fn bind<T>(&mut self, source: &Source, bind: impl Fn(&Binder) -> Result<T> + Sync) -> Result<(T, Reads)> {
        self.bind_in_steps(source, false, &bind).await
    }

    /// Like [`Self::bind`], and runs the system functions that have side effects.
    pub(super) async fn bind_with_effects<T>(
        &mut self,
        source: &Source,
        bind: impl Fn(&Binder) -> Result<T> + Sync,
    ) -> Result<(T, Reads)> {
        self.bind_in_steps(source, true, &bind).await
    }

    /// Binds what needs no step, for callers that cannot wait.
    pub fn bind_now<T>(&self, source: &Source, bind: impl Fn(&Binder) -> Result<T> + Sync) -> Result<T> {
        self.bind_now_with_reads(source, bind).map(|(bound, _)| bound)
    }

    pub(super) fn bind_now_with_reads<T>(
        &self,
        source: &Source,
        bind: impl Fn(&Binder) -> Result<T> + Sync,
    ) -> Result<(T, Reads)> {
        self.attempt(source, false, &[], &bind)?
            .map_err(|_| Error::unsupported("a dynamic PIVOT, or a function that reads files, here"))
    }

    async fn bind_in_steps<T>(
        &mut self,
        source: &Source,
        allows_effects: bool,
        bind: Bind<'_, T>,
    ) -> Result<(T, Reads)> {
        let mut answers = Vec::new();
        loop {
            let step = match self.attempt(source, allows_effects, &answers, bind)? {
                Ok((bound, reads)) => {
                    if reads.uses_clock && allows_effects {
                        self.engine.store.close_millisecond(self.environment().now);
                    }
                    reads.notices.iter().for_each(|text| self.notice_once(text));
                    return Ok((bound, reads));
                }
                Err(step) => step,
            };
            answers.push(match step {
                Step::Query(query) => self.collect(*query, &Reads::default()).await?,
                Step::Read(rows) => self.interrupt.guard(rows).await?,
                Step::Action(action) => {
                    let answer = self.interrupt.guard(action).await?;
                    self.session.environment.now = self.engine.store.clock.now();
                    self.refresh_snapshot()?;
                    Rows::from_values(vec![ResultColumn::new("", SqlType::VARCHAR)], [vec![answer.into()]])?
                }
            });
        }
    }

    /// A statement may be described before it runs, and bound more than once when it does.
    fn notice_once(&self, text: &String) {
        let is_told = self.session.signals.notices.lock().contains(text);
        if !is_told && (!self.describes_only || self.engine.only_checks()) {
            self.notice(text);
        }
    }

    fn attempt<T>(
        &self,
        source: &Source,
        allows_effects: bool,
        answers: &[Rows],
        bind: Bind<T>,
    ) -> Result<Result<(T, Reads), Step>> {
        let host =
            EngineHost { execution: self, allows_effects, answers, asked: Cell::new(0), next_step: RefCell::new(None) };
        let context =
            BindContext::new(&self.engine.store, &self.snapshot, self.stream_horizon(), &self.arguments, &host);
        let bound = bind(&Binder::new(&context, self.environment(), source));
        match host.next_step.take() {
            Some(step) => Ok(Err(step)),
            None => Ok(Ok((bound?, context.into_reads()))),
        }
    }
}
