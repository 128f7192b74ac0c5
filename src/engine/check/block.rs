//! Snowflake Scripting. Every branch is read once, and no loop turns.

use futures::FutureExt;
use futures::future::BoxFuture;

use super::Checker;
use super::passage::Place;
use crate::engine::scripting::{BUILT_IN, BUILT_IN_EXCEPTIONS, undeclared};
use crate::syntax::scripting::{Action, Block, CursorSource, Declaration, Fragment, Initial, Loop, LoopKind, Step};
use crate::types::SqlType;

#[derive(Debug, Clone)]
pub(super) enum Symbol {
    /// Of type NULL if its declaration gives none.
    Variable(SqlType),
    /// The variable of a loop over rows, which may have any field.
    Row,
    ResultSet,
    /// Its query means what it does where the cursor is opened.
    Cursor(Option<(Place, Fragment)>),
    Procedure,
    Exception,
}

/// The text that a block's positions count from.
#[derive(Clone, Copy)]
struct Origin<'t> {
    place: Place,
    text: &'t str,
}

pub(super) fn find<'s>(symbols: &'s [(String, Symbol)], name: &str) -> Option<&'s Symbol> {
    symbols.iter().rfind(|(own, _)| own == name).map(|(_, symbol)| symbol)
}

/// The type of a variable, or of a field of a loop's row.
pub(super) fn type_of(symbols: &[(String, Symbol)], parts: &[String]) -> Option<SqlType> {
    let (name, fields) = parts.split_first()?;
    match (find(symbols, name), fields) {
        (Some(Symbol::Variable(sql)), []) => Some(*sql),
        (Some(Symbol::Row), [_]) => Some(SqlType::Null),
        (None, []) => BUILT_IN.iter().find(|(own, _)| own == name).map(|(_, sql)| *sql),
        _ => None,
    }
}

impl Checker<'_> {
    /// The positions in `block` count from the start of `text`, which is at `place`.
    pub(super) async fn block(&mut self, place: Place, text: &str, block: &Block) {
        let (height, context, origin) = (self.symbols.len(), self.context, Origin { place, text });
        self.context.depth += 1;
        self.steps(origin, &block.declarations).await;
        if block.handlers.is_empty() {
            self.steps(origin, &block.body).await;
        } else {
            self.context.is_guarded = true;
            self.branch(origin, &block.body).await;
            self.context.is_guarded = context.is_guarded;
        }
        for handler in &block.handlers {
            let at = handler.body.first().map_or(place, |first| place.at(first.position));
            let declared = handler.exceptions.iter().filter(|name| !BUILT_IN_EXCEPTIONS.contains(&name.as_str()));
            declared.for_each(|name| self.expect_declared(at, name));
            self.branch(origin, &handler.body).await;
        }
        self.symbols.truncate(height);
        self.context = context;
    }

    async fn steps(&mut self, origin: Origin<'_>, steps: &[Step]) {
        for step in steps {
            self.step(origin, step).await;
        }
    }

    /// Steps in a scope of their own, which may not run.
    async fn branch(&mut self, origin: Origin<'_>, steps: &[Step]) {
        let (height, supposition) = (self.symbols.len(), self.suppose());
        self.steps(origin, steps).await;
        self.symbols.truncate(height);
        self.retract(supposition).await;
    }

    fn step<'s>(&'s mut self, origin: Origin<'s>, step: &'s Step) -> BoxFuture<'s, ()> {
        let (start, here) = (origin.place, origin.place.at(step.position));
        let check = async move {
            match &step.action {
                Action::Sql { statement, into } => {
                    self.sql(start, statement).await;
                    into.iter().for_each(|name| self.expect_declared(here, name));
                }
                Action::Async(statement) => self.sql(start, statement).await,
                Action::Block(block) => self.block(start, origin.text, block).await,
                Action::Declare(name, declaration) => self.declare(origin, name, declaration).await,
                Action::Assign(name, initial) => {
                    self.expect_declared(here, name);
                    let is_query = matches!(find(&self.symbols, name), Some(Symbol::ResultSet));
                    self.initial(start, initial, is_query).await;
                }
                Action::Choose { operand, branches, otherwise } => {
                    self.expressions(start, operand.as_slice()).await;
                    for branch in branches {
                        self.expression(start, &branch.condition).await;
                        self.branch(origin, &branch.body).await;
                    }
                    self.branch(origin, otherwise).await;
                }
                Action::Loop(repeated) => self.repeat(origin, here, repeated).await,
                Action::Return(value) => self.expressions(start, value.as_slice()).await,
                Action::Open { cursor, using } => {
                    self.expressions(start, using).await;
                    self.open(here, cursor).await;
                }
                Action::Fetch { cursor, into } => {
                    into.iter().chain([cursor]).for_each(|name| self.expect_declared(here, name));
                }
                Action::ReturnTable(name)
                | Action::Raise(Some(name))
                | Action::Close(name)
                | Action::Await(Some(name))
                | Action::Cancel(name) => self.expect_declared(here, name),
                Action::Break(_) | Action::Continue(_) | Action::Raise(None) | Action::Await(None) | Action::Null => {}
            }
        };
        check.boxed()
    }

    fn expect_declared(&mut self, place: Place, name: &String) {
        if find(&self.symbols, name).is_none() && type_of(&[], std::slice::from_ref(name)).is_none() {
            self.report.error(place, &undeclared(name));
        }
    }

    async fn declare(&mut self, origin: Origin<'_>, name: &str, declaration: &Declaration) {
        let symbol = match declaration {
            Declaration::Variable(sql, _) => Symbol::Variable(sql.unwrap_or(SqlType::Null)),
            Declaration::ResultSet(_) => Symbol::ResultSet,
            Declaration::Cursor(CursorSource::Query(query)) => Symbol::Cursor(Some((origin.place, query.clone()))),
            Declaration::Cursor(CursorSource::ResultSet(_)) => Symbol::Cursor(None),
            Declaration::Procedure(_) => Symbol::Procedure,
            Declaration::Exception { .. } => Symbol::Exception,
        };
        if let Declaration::Variable(_, Some(initial)) | Declaration::ResultSet(Some(initial)) = declaration {
            self.initial(origin.place, initial, matches!(symbol, Symbol::ResultSet)).await;
        }
        self.symbols.push((name.to_owned(), symbol));
        if let Declaration::Procedure(procedure) = declaration {
            let supposition = self.suppose();
            self.procedure(origin.place.of_part(origin.text, &procedure.routine.body), procedure).await;
            self.retract(supposition).await;
        }
    }

    async fn initial(&mut self, start: Place, initial: &Initial, is_query: bool) {
        match initial {
            Initial::Expression(value) if !is_query => self.expression(start, value).await,
            Initial::Expression(other) if find(&self.symbols, &other.text.to_uppercase()).is_some() => {}
            Initial::Expression(sql) | Initial::Statement(sql) | Initial::Async(sql) => self.sql(start, sql).await,
        }
    }

    async fn repeat(&mut self, origin: Origin<'_>, here: Place, repeated: &Loop) {
        let (start, height) = (origin.place, self.symbols.len());
        match &repeated.kind {
            LoopKind::Forever => {}
            LoopKind::While(condition) | LoopKind::Until(condition) => self.expression(start, condition).await,
            LoopKind::Count { counter, first, last, .. } => {
                self.expression(start, first).await;
                self.expression(start, last).await;
                self.symbols.push((counter.clone(), Symbol::Variable(SqlType::INTEGER)));
            }
            LoopKind::Rows { row, source } => {
                self.open(here, source).await;
                self.symbols.push((row.clone(), Symbol::Row));
            }
            LoopKind::Query { row, query } => {
                self.sql(start, query).await;
                self.symbols.push((row.clone(), Symbol::Row));
            }
        }
        self.branch(origin, &repeated.body).await;
        self.symbols.truncate(height);
    }

    async fn open(&mut self, here: Place, name: &String) {
        self.expect_declared(here, name);
        if let Some(Symbol::Cursor(Some((start, query)))) = find(&self.symbols, name).cloned() {
            self.sql(start, &query).await;
        }
    }

    /// The text with a parameter for each `:variable`, and the parameters' types. `None` if one is not declared.
    pub(super) fn with_parameters(&mut self, start: Place, fragment: &Fragment) -> Option<(String, Vec<SqlType>)> {
        let mut types = vec![SqlType::Null; fragment.placeholders];
        let text = fragment.bind(|binding| match type_of(&self.symbols, std::slice::from_ref(&binding.name)) {
            Some(sql) => {
                types.push(sql);
                Ok(Some(format!(":{}", types.len())))
            }
            None if binding.may_be_path => Ok(None),
            None => Err(undeclared(&binding.name)),
        });
        if let Err(error) = &text {
            let passage = super::passage::Passage::unparsed(start.at(fragment.position), &fragment.text);
            self.report.error(passage.place_of_error(error), error);
            self.doubt_target(&passage);
        }
        Some((text.ok()?, types))
    }

    async fn sql(&mut self, start: Place, fragment: &Fragment) {
        if let Some((text, types)) = self.with_parameters(start, fragment) {
            self.statement(start.at(fragment.position), &text, types).await;
        }
    }

    async fn expressions(&mut self, start: Place, fragments: &[Fragment]) {
        for fragment in fragments {
            self.expression(start, fragment).await;
        }
    }
}
