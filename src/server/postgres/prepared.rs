//! The statements and portals that a connection holds.

use std::collections::HashMap;
use std::sync::Arc;

use pgwire::api::Type;

use super::rows::{Field, RowSender};
use crate::engine::Parameters;
use crate::server::errors::LIMIT_EXCEEDED;
use crate::syntax::Placeholders;
use crate::types::limits::MAX_PREPARED_OBJECTS;
use crate::types::{Code, Error, Result};

const NO_SUCH_STATEMENT: Code = Code::new(2003, "26000");
const NO_SUCH_PORTAL: Code = Code::new(2003, "34000");
const DUPLICATE_NAME: Code = Code::new(2002, "42P05");

/// `None` is the unnamed statement or portal, which the next one replaces.
pub type Name = Option<String>;

#[derive(Default)]
pub struct Prepared {
    pub statements: HashMap<Name, Arc<Statement>>,
    pub portals: HashMap<Name, Portal>,
    /// The portal whose Describe is not yet answered.
    pub awaiting_description: Option<Name>,
}

#[derive(Clone)]
pub struct Statement {
    /// As the client sent it: one statement, or none.
    pub text: String,
    pub placeholders: Placeholders,
    pub parameters: Vec<Type>,
    /// `None` if it has no rows.
    pub fields: Option<Vec<Field>>,
    pub is_described: bool,
}

pub enum Portal {
    Bound(Binding),
    /// One that DECLARE made WITH HOLD outlasts its transaction.
    Sending {
        rows: RowSender,
        is_held: bool,
    },
    Finished,
}

pub struct Binding {
    pub statement: Arc<Statement>,
    pub parameters: Parameters,
    pub format_codes: Vec<i16>,
    /// The fields that the client has been told to expect, if it has asked and there are rows.
    pub promised: Option<Vec<Field>>,
    pub is_described: bool,
}

impl Prepared {
    /// Portals end with their transaction.
    pub fn close_portals(&mut self) {
        self.portals.retain(|_, portal| matches!(portal, Portal::Sending { is_held: true, .. }));
    }

    /// A cursor is a portal that has started.
    pub fn cursor(&self, name: &str) -> Result<&RowSender> {
        let name = Some(name.to_owned());
        match self.portals.get(&name) {
            Some(Portal::Sending { rows, .. }) => Ok(rows),
            _ => Err(missing(NO_SUCH_PORTAL, "Cursor", &name)),
        }
    }

    pub fn statement(&mut self, name: &Name) -> Result<&mut Arc<Statement>> {
        self.statements.get_mut(name).ok_or_else(|| missing(NO_SUCH_STATEMENT, "Prepared statement", name))
    }

    /// A portal is put back only if its use succeeds.
    pub fn take_portal(&mut self, name: &Name) -> Result<Portal> {
        self.portals.remove(name).ok_or_else(|| missing(NO_SUCH_PORTAL, "Portal", name))
    }
}

fn missing(code: Code, kind: &str, name: &Name) -> Error {
    Error::new(code, format!("{kind} '{}' does not exist.", name.as_deref().unwrap_or_default()))
}

/// Frees a name for a new statement or portal.
pub fn make_room<T>(objects: &mut HashMap<Name, T>, name: &Name) -> Result<()> {
    match name {
        None => drop(objects.remove(name)),
        Some(text) if objects.contains_key(name) => {
            return Err(Error::new(DUPLICATE_NAME, format!("Object '{text}' already exists.")));
        }
        Some(_) if objects.len() >= MAX_PREPARED_OBJECTS => {
            let text = format!("A connection may have {MAX_PREPARED_OBJECTS} prepared statements and as many portals.");
            return Err(Error::new(LIMIT_EXCEEDED, text));
        }
        Some(_) => {}
    }
    Ok(())
}
