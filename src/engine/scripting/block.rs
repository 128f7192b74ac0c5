//! Control flow: blocks, branches, loops and exception handlers.
//!
//! An exception travels outwards as an `Err`. The innermost block with a matching handler takes it. An EXIT handler
//! runs once the exception has reached its block. A CONTINUE handler runs at the first place on the way where the
//! script can resume, which is the next statement of a block or the next turn of a loop.

use std::mem::replace;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::exception::{Cause, Exception, raised};
use super::variables::{Datum, Symbol, Variables, not_a};
use super::{Returned, evaluate, simple};
use crate::engine::Execution;
use crate::syntax::scripting::{Action, Block, Branch, CursorSource, Fragment, Handler, Loop, LoopKind, Step};
use crate::types::{Error, Position, Result, SqlType, Value};

pub(in crate::engine) const BUILT_IN_EXCEPTIONS: &[&str] = &["STATEMENT_ERROR", "EXPRESSION_ERROR", "OTHER"];

/// How a statement ended.
enum Flow<'b> {
    Next,
    /// With the label of its loop.
    Break(Option<&'b String>),
    Continue(Option<&'b String>),
    Return(Returned),
}

type Flowed<'b> = Result<Flow<'b>, Exception>;

/// A block whose body is running.
struct Frame<'b> {
    handlers: &'b [Handler],
    /// The height of the variables after its DECLARE section. Its handlers see no others.
    declared: usize,
}

struct Interpreter<'e, 'b> {
    execution: &'e mut Execution,
    frames: Vec<Frame<'b>>,
    /// The exceptions whose handlers are running, innermost last.
    handling: Vec<Exception>,
    /// The first error of a lone ASYNC statement, which waits for AWAIT ALL.
    unawaited: Option<Error>,
}

/// How far a loop has come.
enum Progress<'b> {
    Conditional,
    Counting {
        counter: &'b str,
        next: i128,
        left: i128,
        step: i128,
    },
    /// The position is the cursor's own, so a FETCH in the loop skips a row.
    Fetching {
        row: &'b str,
        cursor: &'b str,
    },
}

/// Names the cursor of a loop over a query or a RESULTSET. No script can spell it.
const LOOP_CURSOR: &str = "";

/// Runs a block within the variables that are declared now. No handler outside it takes part.
pub(super) async fn run(execution: &mut Execution, block: &Block) -> Result<Returned> {
    let mut interpreter = Interpreter { execution, frames: Vec::new(), handling: Vec::new(), unawaited: None };
    match (interpreter.block(block).await, interpreter.unawaited.take()) {
        (Err(exception), _) => Err(interpreter.or_interrupt(exception).await.uncaught()),
        (Ok(_), Some(error)) => Err(error),
        (Ok(Flow::Return(returned)), None) => Ok(returned),
        (Ok(_), None) => Ok(Returned::Value(Datum::null())),
    }
}

impl<'b> Interpreter<'_, 'b> {
    fn variables(&mut self) -> &mut Variables {
        &mut self.execution.script.variables
    }

    /// Fails once the statement is canceled or out of time. It also lets other work have the thread.
    async fn check_interrupt(&mut self, position: Position) -> Result<(), Exception> {
        let pause = tokio::task::yield_now().map(Ok);
        self.execution.interrupt.guard(pause).await.map_err(raised(Cause::Interrupt, position))
    }

    /// A statement that was canceled fails like any other, but that is no exception to catch.
    async fn or_interrupt(&mut self, exception: Exception) -> Exception {
        self.check_interrupt(exception.position).await.err().unwrap_or(exception)
    }

    async fn block(&mut self, block: &'b Block) -> Flowed<'b> {
        let height = self.variables().height();
        let flow = self.declare_and_run(block).await;
        self.variables().cut_to(height);
        flow
    }

    async fn declare_and_run(&mut self, block: &'b Block) -> Flowed<'b> {
        for declaration in &block.declarations {
            self.step(declaration).await?;
        }
        self.check_handlers(block)?;
        let (level, declared) = (self.frames.len(), self.variables().height());
        self.frames.push(Frame { handlers: &block.handlers, declared });
        let mut flow = Ok(Flow::Next);
        for step in &block.body {
            flow = self.step(step).await;
            flow = self.resume(flow).await;
            if !matches!(flow, Ok(Flow::Next)) {
                break;
            }
        }
        if let Err(exception) = &flow
            && let Some((_, handler)) = self.handler_for(exception).filter(|(found, _)| *found == level)
        {
            flow = self.handle(level, handler, exception.clone()).await;
        }
        self.frames.pop();
        flow
    }

    fn check_handlers(&mut self, block: &Block) -> Result<(), Exception> {
        for (handler, name) in block.handlers.iter().flat_map(|it| it.exceptions.iter().map(move |name| (it, name))) {
            let is_known = BUILT_IN_EXCEPTIONS.contains(&name.as_str())
                || matches!(self.variables().find(name), Some(Symbol::Exception(_)));
            if let Some(first) = handler.body.first().filter(|_| !is_known) {
                return Err(raised(Cause::Statement, first.position)(not_a(name, "declared exception")));
            }
        }
        Ok(())
    }

    /// The handler that catches the exception, with the level of its block.
    fn handler_for(&self, exception: &Exception) -> Option<(usize, &'b Handler)> {
        let variables = &self.execution.script.variables;
        self.frames.iter().enumerate().take(exception.catchers).rev().find_map(|(level, frame)| {
            let catches = |name: &String| exception.is_named(name, variables.find_below(frame.declared, name));
            Some((level, frame.handlers.iter().find(|handler| handler.exceptions.iter().any(catches))?))
        })
    }

    /// Runs a CONTINUE handler, if the flow is an exception that one catches.
    async fn resume(&mut self, flow: Flowed<'b>) -> Flowed<'b> {
        let Err(exception) = flow else { return flow };
        match self.handler_for(&exception) {
            Some((level, handler)) if handler.continues => self.handle(level, handler, exception).await,
            _ => Err(exception),
        }
    }

    /// Runs a handler as if the blocks within its own had ended.
    async fn handle(&mut self, level: usize, handler: &'b Handler, exception: Exception) -> Flowed<'b> {
        let declared = self.frames[level].declared;
        let (frames, hidden) = (self.frames.split_off(level), self.variables().cut_to(declared));
        exception.declare_for_handler(self.variables());
        self.handling.push(exception);
        let flow = self.steps(&handler.body).await;
        self.handling.pop();
        self.variables().cut_to(declared);
        self.variables().put_back(hidden);
        self.frames.extend(frames);
        flow.map_err(|exception| Exception { catchers: exception.catchers.min(level), ..exception })
    }

    /// Runs statements in a scope of their own.
    async fn steps(&mut self, steps: &'b [Step]) -> Flowed<'b> {
        let (height, mut flow) = (self.variables().height(), Ok(Flow::Next));
        for step in steps {
            flow = self.step(step).await;
            if !matches!(flow, Ok(Flow::Next)) {
                break;
            }
        }
        self.variables().cut_to(height);
        flow
    }

    fn step<'s>(&'s mut self, step: &'b Step) -> BoxFuture<'s, Flowed<'b>> {
        let run = async move {
            self.check_interrupt(step.position).await?;
            let failed = raised(Cause::Statement, step.position);
            match &step.action {
                Action::Block(block) => self.block(block).await,
                Action::Choose { operand, branches, otherwise } => {
                    self.choose(operand.as_ref(), branches, otherwise).await
                }
                Action::Loop(repeated) => self.repeat(repeated, step.position).await,
                Action::Break(label) => Ok(Flow::Break(label.as_ref())),
                Action::Continue(label) => Ok(Flow::Continue(label.as_ref())),
                Action::Return(None) => Ok(Flow::Return(Returned::Value(Datum::null()))),
                Action::Return(Some(value)) => Ok(Flow::Return(Returned::Value(self.value(value).await?))),
                Action::ReturnTable(name) => {
                    Ok(Flow::Return(Returned::Table(simple::table(self.variables(), name).map_err(failed)?)))
                }
                Action::Raise(name) => Err(self.exception(name.as_deref(), step.position).unwrap_or_else(failed)),
                _ => simple::run(self.execution, step, &mut self.unawaited).await.map(|()| Flow::Next),
            }
        };
        run.boxed()
    }

    fn exception(&mut self, name: Option<&str>, position: Position) -> Result<Exception> {
        let Some(name) = name else {
            let again = self.handling.last().map(|handled| Exception { catchers: usize::MAX, ..handled.clone() });
            return again.ok_or_else(|| Error::semantic("RAISE without a name can be used only in a handler."));
        };
        match self.variables().find(name) {
            Some(Symbol::Exception(exception)) => Ok(Exception::declared(exception, position)),
            _ => Err(not_a(name, "declared exception")),
        }
    }

    async fn value(&mut self, expression: &Fragment) -> Result<Datum, Exception> {
        evaluate::expression(self.execution, expression).await.map_err(raised(Cause::Expression, expression.position))
    }

    /// Whether the condition is true, or with an operand whether it equals that.
    async fn holds(&mut self, condition: &Fragment, operand: Option<&Datum>) -> Result<bool, Exception> {
        let value = match operand {
            Some(operand) => evaluate::equals(self.execution, operand, condition).await,
            None => evaluate::expression(self.execution, condition).await,
        };
        let holds = value.and_then(|value| evaluate::is_true(self.execution, value));
        holds.map_err(raised(Cause::Expression, condition.position))
    }

    async fn choose(
        &mut self,
        operand: Option<&Fragment>,
        branches: &'b [Branch],
        otherwise: &'b [Step],
    ) -> Flowed<'b> {
        let operand = match operand {
            Some(operand) => Some(self.value(operand).await?),
            None => None,
        };
        for branch in branches {
            if self.holds(&branch.condition, operand.as_ref()).await? {
                return self.steps(&branch.body).await;
            }
        }
        self.steps(otherwise).await
    }

    async fn repeat(&mut self, repeated: &'b Loop, position: Position) -> Flowed<'b> {
        let height = self.variables().height();
        let flow = self.turns(repeated, position).await;
        self.variables().cut_to(height);
        flow
    }

    async fn turns(&mut self, repeated: &'b Loop, position: Position) -> Flowed<'b> {
        let (mut progress, opened) = self.start_loop(&repeated.kind, position).await?;
        let (height, mut is_first) = (self.variables().height(), true);
        let is_own = |label: Option<&String>| label.is_none() || label == repeated.label.as_ref();
        let flow = loop {
            self.variables().cut_to(height);
            let goes_on = match &repeated.kind {
                LoopKind::While(condition) => self.holds(condition, None).await?,
                LoopKind::Until(condition) => replace(&mut is_first, false) || !self.holds(condition, None).await?,
                _ => progress.advance(self.variables()).map_err(raised(Cause::Statement, position))?,
            };
            if !goes_on {
                break Ok(Flow::Next);
            }
            let flow = self.steps(&repeated.body).await;
            match self.resume(flow).await {
                Ok(Flow::Next) => {}
                Ok(Flow::Continue(label)) if is_own(label) => {}
                Ok(Flow::Break(label)) if is_own(label) => break Ok(Flow::Next),
                flow => break flow,
            }
        };
        if let Some(cursor) = opened {
            self.variables().cut_to(height);
            simple::close(self.variables(), cursor).ok();
        }
        flow
    }

    /// Also returns the cursor that the loop opened, and so must close.
    async fn start_loop(
        &mut self,
        kind: &'b LoopKind,
        position: Position,
    ) -> Result<(Progress<'b>, Option<&'b str>), Exception> {
        let (row, source) = match kind {
            LoopKind::Forever | LoopKind::While(_) | LoopKind::Until(_) => return Ok((Progress::Conditional, None)),
            LoopKind::Count { counter, first, last, reverse } => {
                let (first, last) = (self.bound(first).await?, self.bound(last).await?);
                let (next, step) = if *reverse { (last, -1) } else { (first, 1) };
                return Ok((Progress::Counting { counter, next, left: last.saturating_sub(first), step }, None));
            }
            LoopKind::Query { row, query } => (row, CursorSource::Query(query.clone())),
            LoopKind::Rows { row, source } => match self.variables().find(source) {
                Some(Symbol::Cursor(cursor)) => {
                    let opened = cursor.open.is_none().then_some(source.as_str());
                    if opened.is_some() {
                        let opening = simple::open(self.execution, source, Vec::new()).await;
                        opening.map_err(raised(Cause::Statement, position))?;
                    }
                    return Ok((Progress::Fetching { row, cursor: source }, opened));
                }
                _ => (row, CursorSource::ResultSet(source.clone())),
            },
        };
        simple::declare_cursor(self.variables(), LOOP_CURSOR, source);
        simple::open(self.execution, LOOP_CURSOR, Vec::new()).await.map_err(raised(Cause::Statement, position))?;
        Ok((Progress::Fetching { row, cursor: LOOP_CURSOR }, None))
    }

    async fn bound(&mut self, expression: &Fragment) -> Result<i128, Exception> {
        let integer = self.value(expression).await?.converted(SqlType::INTEGER, self.execution.settings());
        let bound = integer.and_then(|integer| {
            integer.value.as_count().ok_or_else(|| Error::bad_data("The bounds of a FOR loop cannot be NULL."))
        });
        bound.map_err(raised(Cause::Expression, expression.position))
    }
}

impl Progress<'_> {
    /// Declares the loop's variable for its next turn. Returns false if there is none.
    fn advance(&mut self, variables: &mut Variables) -> Result<bool> {
        match self {
            Self::Conditional => {}
            Self::Counting { left: ..0, .. } => return Ok(false),
            Self::Counting { counter, next, left, step } => {
                variables.declare(counter, Symbol::Variable(Datum::new(Value::Number(*next), SqlType::INTEGER)));
                (*next, *left) = (*next + *step, *left - 1);
            }
            Self::Fetching { row, cursor } => match simple::next_row(variables, cursor)? {
                Some(fields) => variables.declare(row, Symbol::Row(fields)),
                None => return Ok(false),
            },
        }
        Ok(true)
    }
}
