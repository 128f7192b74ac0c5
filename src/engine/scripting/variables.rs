//! The names that a script has declared, and their values.

use std::sync::Arc;

use crate::functions::Typed;
use crate::syntax::ddl::Procedure;
use crate::syntax::scripting::CursorSource;
use crate::types::convert::convert;
use crate::types::{Code, Error, Result, ResultColumn, Rows, Settings, SqlType, Value, quote_identifier};

/// The variables that every script has. SQLCODE, SQLERRM and SQLSTATE are declared anew in each handler.
pub(in crate::engine) const BUILT_IN: &[(&str, SqlType)] = &[
    ("ACTIVITY_COUNT", SqlType::INTEGER),
    ("SQLCODE", SqlType::INTEGER),
    ("SQLERRM", SqlType::VARCHAR),
    ("SQLFOUND", SqlType::Boolean),
    ("SQLID", SqlType::VARCHAR),
    ("SQLNOTFOUND", SqlType::Boolean),
    ("SQLROWCOUNT", SqlType::INTEGER),
    ("SQLSTATE", SqlType::VARCHAR),
];

#[derive(Debug, Clone)]
pub(super) struct Datum {
    pub value: Value<'static>,
    pub sql: SqlType,
}

impl Datum {
    pub fn new(value: impl Into<Value<'static>>, sql: SqlType) -> Self {
        Self { value: value.into(), sql }
    }

    pub fn null() -> Self {
        Self::new(Value::Null, SqlType::Null)
    }

    pub fn converted(self, sql: SqlType, settings: &Settings) -> Result<Self> {
        let value = if sql == self.sql { self.value } else { convert(self.value, self.sql, sql, settings)? };
        Ok(Self { value, sql })
    }

    pub fn typed(&self) -> Result<Typed> {
        Typed::literal(&self.value, self.sql)
    }

    pub fn into_rows(self, column: &str) -> Result<Rows> {
        let sql = if self.sql == SqlType::Null { SqlType::VARCHAR } else { self.sql };
        Rows::from_values(vec![ResultColumn::new(column, sql)], [vec![self.value]])
    }
}

/// The row at `index`, unless there are fewer.
pub(super) fn row_at(rows: &Rows, mut index: usize) -> Result<Option<Vec<Datum>>> {
    for batch in &rows.batches {
        if index < batch.num_rows() {
            let row = Rows { columns: rows.columns.clone(), batches: vec![batch.slice(index, 1)] };
            let values = row.values()?.into_iter().flatten().zip(&rows.columns);
            return Ok(Some(values.map(|(value, column)| Datum::new(value.into_owned(), column.sql())).collect()));
        }
        index -= batch.num_rows();
    }
    Ok(None)
}

#[derive(Debug, Clone)]
pub(super) enum Symbol {
    Variable(Datum),
    /// The variable of a FOR loop over rows.
    Row(Vec<(String, Datum)>),
    ResultSet(ResultSet),
    Cursor(Cursor),
    Procedure(Arc<Procedure>),
    Exception(Arc<DeclaredException>),
}

#[derive(Debug, Clone)]
pub(super) enum ResultSet {
    Unassigned,
    /// From ASYNC. The statement has run, but its rows or its error wait for AWAIT.
    Pending(Result<Arc<Rows>>),
    Ready(Arc<Rows>),
}

#[derive(Debug, Clone)]
pub(super) struct Cursor {
    pub source: CursorSource,
    /// While it is open, its rows and the position of the next.
    pub open: Option<(Arc<Rows>, usize)>,
}

/// Two declarations are different exceptions even if they are spelt alike, so it is compared by address.
#[derive(Debug)]
pub(super) struct DeclaredException {
    pub name: String,
    pub number: i32,
    pub message: String,
}

/// A stack of declarations. A later one hides an earlier one of the same name, and a scope ends by cutting it back.
#[derive(Debug, Default)]
pub(super) struct Variables {
    symbols: Vec<(String, Symbol)>,
    /// The variable behind each parameter of the running statement, so that CALL can assign to OUT arguments.
    pub bound: Vec<Option<String>>,
}

impl Variables {
    pub fn for_script() -> Self {
        let symbol =
            |(name, sql): &(&str, SqlType)| (name.to_string(), Symbol::Variable(Datum::new(Value::Null, *sql)));
        Self { symbols: BUILT_IN.iter().map(symbol).collect(), bound: Vec::new() }
    }

    pub fn declare(&mut self, name: &str, symbol: Symbol) {
        self.symbols.push((name.to_owned(), symbol));
    }

    pub fn height(&self) -> usize {
        self.symbols.len()
    }

    /// Removes and returns what was declared since the stack had this height.
    pub fn cut_to(&mut self, height: usize) -> Vec<(String, Symbol)> {
        self.symbols.split_off(height)
    }

    pub fn put_back(&mut self, symbols: Vec<(String, Symbol)>) {
        self.symbols.extend(symbols);
    }

    pub fn find(&self, name: &str) -> Option<&Symbol> {
        self.find_below(self.height(), name)
    }

    /// What the name meant when the stack had this height.
    pub fn find_below(&self, height: usize, name: &str) -> Option<&Symbol> {
        self.symbols[..height].iter().rfind(|(own, _)| own == name).map(|(_, symbol)| symbol)
    }

    pub fn get_mut(&mut self, name: &str) -> Result<&mut Symbol> {
        self.symbols.iter_mut().rfind(|(own, _)| own == name).map(|(_, symbol)| symbol).ok_or_else(|| undeclared(name))
    }

    /// A nested procedure, and the height of the stack that it sees: itself, and what was declared before it.
    pub fn procedure(&self, name: &str) -> Option<(&Procedure, usize)> {
        self.symbols.iter().enumerate().rev().find_map(|(index, (own, symbol))| match symbol {
            Symbol::Procedure(procedure) if own == name => Some((procedure.as_ref(), index + 1)),
            _ => None,
        })
    }

    pub fn result_sets(&mut self) -> impl Iterator<Item = &mut ResultSet> {
        self.symbols.iter_mut().filter_map(|(_, symbol)| match symbol {
            Symbol::ResultSet(result) => Some(result),
            _ => None,
        })
    }

    /// The value of a variable, or of a field of a loop's row.
    pub fn value(&self, parts: &[String]) -> Option<&Datum> {
        match (self.find(parts.first()?)?, &parts[1..]) {
            (Symbol::Variable(value), []) => Some(value),
            (Symbol::Row(fields), [field]) => fields.iter().find(|(name, _)| name == field).map(|(_, value)| value),
            _ => None,
        }
    }

    /// Converts the value to the variable's type.
    pub fn assign(&mut self, name: &str, value: Datum, settings: &Settings) -> Result<()> {
        let Symbol::Variable(variable) = self.get_mut(name)? else { return Err(not_a(name, "variable")) };
        *variable = value.converted(variable.sql, settings)?;
        Ok(())
    }

    /// Sets a built-in variable, whatever hides it.
    pub fn set_built_in(&mut self, name: &str, value: Value<'static>) {
        if let Some((_, Symbol::Variable(variable))) = self.symbols.iter_mut().find(|(own, _)| own == name) {
            variable.value = value;
        }
    }
}

pub(in crate::engine) fn undeclared(name: &str) -> Error {
    Error::positioned(Code::INVALID_IDENTIFIER, format!("invalid identifier '{}'", quote_identifier(name)))
}

pub(super) fn not_a(name: &str, kind: &str) -> Error {
    Error::semantic(format!("'{name}' is not a {kind}."))
}
