//! Branches and loops.

use sqlparser::tokenizer::Token;

use super::Parser;
use crate::syntax::cursor::is_any_word;
use crate::syntax::scripting::{Action, Branch, Fragment, Loop, LoopKind, Step};
use crate::types::{Code, Error, Result};

impl Parser<'_> {
    /// `None` if the statement is of another kind.
    pub(super) fn control_flow(&mut self) -> Result<Option<Action>> {
        let words = ["IF", "CASE", "FOR", "WHILE", "REPEAT", "LOOP", "BREAK", "EXIT", "CONTINUE", "ITERATE"];
        let Some(word) = self.cursor.eat_any(&words) else { return Ok(None) };
        Ok(Some(match word {
            "IF" => self.if_statement()?,
            "CASE" => self.case_statement()?,
            "BREAK" | "EXIT" => Action::Break(self.jump(word)?),
            "CONTINUE" | "ITERATE" => Action::Continue(self.jump(word)?),
            _ => Action::Loop(self.loop_statement(word)?),
        }))
    }

    /// The condition of IF, WHILE or UNTIL, which needs parentheses.
    fn condition(&mut self, ends: &[&str]) -> Result<Fragment> {
        if *self.cursor.peek_token(0) == Token::LParen { self.expression(ends) } else { Err(self.cursor.unexpected()) }
    }

    fn branch(&mut self, condition: Fragment, next: &str) -> Result<Branch> {
        self.cursor.expect("THEN")?;
        Ok(Branch { condition, body: self.steps(&[next, "ELSE"])? })
    }

    fn otherwise(&mut self) -> Result<Vec<Step>> {
        if self.cursor.eat("ELSE") { self.steps(&[]) } else { Ok(Vec::new()) }
    }

    fn if_statement(&mut self) -> Result<Action> {
        let mut branches = Vec::new();
        while branches.is_empty() || self.cursor.eat("ELSEIF") {
            let condition = self.condition(&["THEN"])?;
            branches.push(self.branch(condition, "ELSEIF")?);
        }
        let otherwise = self.otherwise()?;
        self.cursor.expect("END IF").map(|()| Action::Choose { operand: None, branches, otherwise })
    }

    fn case_statement(&mut self) -> Result<Action> {
        let operand = (!self.cursor.peek("WHEN")).then(|| self.expression(&["WHEN"])).transpose()?;
        let mut branches = Vec::new();
        while branches.is_empty() || self.cursor.peek("WHEN") {
            self.cursor.expect("WHEN")?;
            let condition = self.expression(&["THEN"])?;
            branches.push(self.branch(condition, "WHEN")?);
        }
        let otherwise = self.otherwise()?;
        self.cursor.expect("END")?;
        self.cursor.eat("CASE");
        Ok(Action::Choose { operand, branches, otherwise })
    }

    fn jump(&mut self, word: &str) -> Result<Option<String>> {
        let label = self.optional_name()?;
        let outside = || Error::positioned(Code::SEMANTIC, format!("{word} is not within a loop."));
        self.jumps.last_mut().ok_or_else(outside)?.extend(label.clone());
        Ok(label)
    }

    fn loop_statement(&mut self, word: &'static str) -> Result<Loop> {
        let mut kind = match word {
            "FOR" => self.for_header()?,
            "WHILE" => LoopKind::While(self.condition(&["DO", "LOOP"])?),
            _ => LoopKind::Forever,
        };
        let closing = match word {
            "FOR" | "WHILE" if self.cursor.eat("LOOP") => "LOOP",
            "FOR" | "WHILE" => self.cursor.expect("DO").map(|()| word)?,
            _ => word,
        };
        self.jumps.push(Vec::new());
        let body = self.steps(&["UNTIL"])?;
        if word == "REPEAT" {
            self.cursor.expect("UNTIL")?;
            kind = LoopKind::Until(self.condition(&["END"])?);
        }
        self.cursor.expect(&format!("END {closing}"))?;
        let label = self.optional_name()?;
        self.close_loop(label.as_ref()).map(|()| Loop { kind, body, label })
    }

    /// Hands the jumps that are not to this loop on to the one around it.
    fn close_loop(&mut self, label: Option<&String>) -> Result<()> {
        let mut jumps = self.jumps.pop().unwrap_or_default();
        jumps.retain(|target| Some(target) != label);
        match (self.jumps.last_mut(), jumps.first()) {
            (Some(outer), _) => outer.extend(jumps),
            (None, Some(label)) => {
                return Err(Error::positioned(Code::SEMANTIC, format!("Label '{label}' not found.")));
            }
            (None, None) => {}
        }
        Ok(())
    }

    fn for_header(&mut self) -> Result<LoopKind> {
        let name = self.name()?;
        self.cursor.expect("IN")?;
        if is_any_word(self.cursor.peek_token(1), &["DO", "LOOP"]) {
            return Ok(LoopKind::Rows { row: name, source: self.name()? });
        }
        let (reverse, first) = (self.cursor.eat("REVERSE"), self.expression(&["TO", "DO", "LOOP"])?);
        if !reverse && first.text.starts_with('(') && !self.cursor.peek("TO") {
            return Ok(LoopKind::Query { row: name, query: first });
        }
        self.cursor.expect("TO")?;
        Ok(LoopKind::Count { counter: name, first, last: self.expression(&["DO", "LOOP"])?, reverse })
    }
}
