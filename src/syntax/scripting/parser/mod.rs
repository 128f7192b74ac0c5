//! Parses a block: its sections, its declarations and its simple statements.

mod control;
mod sql;

use std::ops::RangeInclusive;
use std::sync::Arc;

use itertools::Itertools;
use sqlparser::tokenizer::{Location, Span, Token};

use super::nesting::begins_block;
use super::{Action, Block, CursorSource, Declaration, Handler, Step};
use crate::syntax::ddl::Procedure;
use crate::syntax::size::too_deep;
use crate::syntax::{Cursor, Source, fold};
use crate::types::limits::MAX_NESTING_DEPTH;
use crate::types::{Code, Error, Result, Settings};

const EXCEPTION_NUMBERS: RangeInclusive<i32> = -20_999..=-20_001;
const DEFAULT_EXCEPTION_NUMBER: i32 = -20_000;

struct Parser<'a> {
    source: &'a Source,
    cursor: Cursor<'a>,
    settings: Arc<Settings>,
    /// Whether to parse the SQL in the block too, so that a syntax error stops it before anything has run.
    checks_sql: bool,
    depth: usize,
    /// The labels that BREAK and CONTINUE have named in each open loop. A loop's own comes only at its end.
    jumps: Vec<Vec<String>>,
}

impl Block {
    /// Reads a block, or one statement of a block.
    pub fn parse_checked(text: &str, settings: &Settings) -> Result<Self> {
        Self::read(text, settings, true)
    }

    /// The same, for text that has been checked before.
    pub fn parse(text: &str, settings: &Settings) -> Result<Self> {
        Self::read(text, settings, false)
    }

    fn read(text: &str, settings: &Settings, checks_sql: bool) -> Result<Self> {
        let settings = Arc::new(settings.clone());
        let source = Source::verbatim(text.into(), Arc::clone(&settings))?;
        let mut parser =
            Parser { source: &source, cursor: source.cursor(), settings, checks_sql, depth: 0, jumps: Vec::new() };
        let step = parser.step()?;
        while parser.cursor.eat_token(&Token::SemiColon) {}
        parser.cursor.expect_end()?;
        Ok(match step.action {
            Action::Block(block) => block,
            _ => Self { body: vec![step], ..Self::default() },
        })
    }
}

impl Parser<'_> {
    /// Any word: labels, exceptions and variables often have names such as OUTER or VALUE.
    fn name(&mut self) -> Result<String> {
        let settings = self.cursor.settings;
        self.cursor.take(|token| match token {
            Token::Word(word) if !word.value.starts_with(['$', '@']) => {
                Some(fold(&word.to_ident(Span::empty()), settings))
            }
            _ => None,
        })
    }

    /// How many tokens have been read.
    fn token_index(&self) -> usize {
        match (self.cursor.peek_token(0), self.cursor.position()) {
            (Token::EOF, _) => self.source.token_index(Location::new(u64::MAX, 0)),
            (_, position) => self.source.token_index(Location::new(position.line, position.column + 1)),
        }
    }

    fn optional_name(&mut self) -> Result<Option<String>> {
        (!self.cursor.at_end()).then(|| self.name()).transpose()
    }

    /// Variables that receive a row. Their colons are optional.
    fn targets(&mut self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        while names.is_empty() || self.cursor.eat_token(&Token::Comma) {
            self.cursor.eat_token(&Token::Colon);
            names.push(self.name()?);
        }
        Ok(names)
    }

    fn at_block(&self) -> bool {
        let cursor = &self.cursor;
        cursor.peek("DECLARE") || (cursor.peek("BEGIN") && begins_block(cursor.peek_token(1), cursor.peek_token(2)))
    }

    fn block(&mut self) -> Result<Block> {
        let mut declarations = Vec::new();
        if self.cursor.eat("DECLARE") {
            while !self.cursor.peek("BEGIN") {
                declarations.push(Step { position: self.cursor.position(), action: self.declaration()? });
                self.cursor.expect_token(&Token::SemiColon)?;
            }
        }
        check_distinct(&declarations)?;
        self.cursor.expect("BEGIN")?;
        let (body, mut handlers) = (self.steps(&["EXCEPTION"])?, Vec::new());
        if self.cursor.eat("EXCEPTION") {
            while handlers.is_empty() || self.cursor.peek("WHEN") {
                handlers.push(self.handler()?);
            }
        }
        self.cursor.expect("END")?;
        Ok(Block { declarations, body, handlers })
    }

    fn handler(&mut self) -> Result<Handler> {
        self.cursor.expect("WHEN")?;
        let mut exceptions = vec![self.name()?];
        while self.cursor.eat("OR") {
            exceptions.push(self.name()?);
        }
        let continues = self.cursor.eat_any(&["EXIT", "CONTINUE"]) == Some("CONTINUE");
        self.cursor.expect("THEN")?;
        Ok(Handler { exceptions, continues, body: self.steps(&["WHEN"])? })
    }

    /// One or more statements, up to END or one of `ends`.
    fn steps(&mut self, ends: &[&str]) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        while !self.cursor.peek("END") && !ends.iter().any(|word| self.cursor.peek(word)) {
            steps.push(self.step()?);
            self.cursor.expect_token(&Token::SemiColon)?;
        }
        if steps.is_empty() { Err(self.cursor.unexpected()) } else { check_distinct(&steps).map(|()| steps) }
    }

    fn step(&mut self) -> Result<Step> {
        let position = self.cursor.position();
        if self.depth >= MAX_NESTING_DEPTH {
            return Err(too_deep().at(position));
        }
        self.depth += 1;
        let action = self.action().map_err(|error| error.at(position))?;
        self.depth -= 1;
        Ok(Step { position, action })
    }

    fn action(&mut self) -> Result<Action> {
        if *self.cursor.peek_token(1) == Token::Assignment {
            let name = self.name()?;
            self.cursor.next_token();
            return Ok(Action::Assign(name, self.initial()?));
        }
        if self.at_block() {
            return self.block().map(Action::Block);
        }
        if let Some(action) = self.control_flow()? {
            return Ok(action);
        }
        let words =
            ["LET", "RETURN", "RAISE", "OPEN", "FETCH", "CLOSE", "ASYNC", "AWAIT ALL", "AWAIT", "CANCEL", "NULL"];
        Ok(match self.cursor.eat_any(&words) {
            Some("LET") => self.declaration()?,
            Some("RETURN") => self.returned()?,
            Some("RAISE") => Action::Raise(self.optional_name()?),
            Some("OPEN") => Action::Open { cursor: self.name()?, using: self.using()? },
            Some("FETCH") => {
                let cursor = self.name()?;
                self.cursor.expect("INTO")?;
                Action::Fetch { cursor, into: self.targets()? }
            }
            Some("CLOSE") => Action::Close(self.name()?),
            Some("ASYNC") => Action::Async(self.enclosed_statement()?),
            Some("AWAIT ALL") => Action::Await(None),
            Some("AWAIT") => Action::Await(Some(self.name()?)),
            Some("CANCEL") => Action::Cancel(self.name()?),
            Some(_) => Action::Null,
            None => self.statement_with_targets()?,
        })
    }

    fn returned(&mut self) -> Result<Action> {
        if self.cursor.at_end() {
            return Ok(Action::Return(None));
        }
        if !self.cursor.eat("TABLE") {
            return Ok(Action::Return(Some(self.expression(&[])?)));
        }
        self.cursor.expect_token(&Token::LParen)?;
        let is_cursor = self.cursor.eat("RESULTSET_FROM_CURSOR") && self.cursor.eat_token(&Token::LParen);
        let name = self.name()?;
        (0..=usize::from(is_cursor)).try_for_each(|_| self.cursor.expect_token(&Token::RParen))?;
        Ok(Action::ReturnTable(name))
    }

    fn declaration(&mut self) -> Result<Action> {
        let name = self.name()?;
        let declaration = match self.cursor.eat_any(&["CURSOR FOR", "RESULTSET", "EXCEPTION", "PROCEDURE"]) {
            Some("CURSOR FOR") if self.cursor.ends_after(1) => {
                Declaration::Cursor(CursorSource::ResultSet(self.name()?))
            }
            Some("CURSOR FOR") => Declaration::Cursor(CursorSource::Query(self.statement()?)),
            Some("RESULTSET") => Declaration::ResultSet(self.optional_initial()?),
            Some("EXCEPTION") => self.exception()?,
            Some(_) => Declaration::Procedure(self.nested_procedure()?.into()),
            None => {
                let is_untyped = self.cursor.peek("DEFAULT") || *self.cursor.peek_token(0) == Token::Assignment;
                let sql = (!is_untyped).then(|| self.cursor.data_type()).transpose()?;
                Declaration::Variable(sql, self.optional_initial()?)
            }
        };
        Ok(Action::Declare(name, declaration))
    }

    fn nested_procedure(&mut self) -> Result<Procedure> {
        let mut procedure = Procedure::parse_head(&mut self.cursor, |_| Ok(()))?;
        let has_default = procedure.routine.parameters.iter().any(|parameter| parameter.default.is_some());
        if !self.jumps.is_empty() || has_default || !procedure.outputs.is_empty() {
            return Err(Error::semantic("A nested procedure cannot be in a loop, or have OUT or DEFAULT arguments."));
        }
        let start = self.token_index();
        if !self.at_block() {
            return Err(self.cursor.unexpected());
        }
        self.step()?;
        procedure.routine.body = self.source.slice(start..self.token_index()).to_owned();
        Ok(Procedure { as_caller: true, ..procedure })
    }

    fn exception(&mut self) -> Result<Declaration> {
        if !self.cursor.eat_token(&Token::LParen) {
            return Ok(Declaration::Exception { number: DEFAULT_EXCEPTION_NUMBER, message: String::new() });
        }
        let (position, written) = (self.cursor.position(), self.cursor.integer()?);
        let number = i32::try_from(written).ok().filter(|number| EXCEPTION_NUMBERS.contains(number));
        let number = number.ok_or_else(|| {
            let text = format!("Invalid error code '{written}'. Must be between -20,999 and -20,000");
            Error::positioned(Code::INVALID_VALUE, text).at(position)
        })?;
        self.cursor.expect_token(&Token::Comma)?;
        let message = self.cursor.string()?;
        self.cursor.expect_token(&Token::RParen).map(|()| Declaration::Exception { number, message })
    }
}

fn check_distinct(steps: &[Step]) -> Result<()> {
    let declared = steps.iter().filter_map(|step| match &step.action {
        Action::Declare(name, _) => Some((name, step.position)),
        _ => None,
    });
    declared.duplicates_by(|(name, _)| *name).next().map_or(Ok(()), |(name, position)| {
        Err(Error::positioned(Code::SEMANTIC, format!("Variable with name '{name}' declared twice.")).at(position))
    })
}
