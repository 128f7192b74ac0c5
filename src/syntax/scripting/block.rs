//! The parts of a block.

use std::sync::Arc;

use super::Fragment;
use crate::syntax::ddl::Procedure;
use crate::types::{Position, SqlType};

#[derive(Debug, Default)]
pub struct Block {
    /// Each is an [`Action::Declare`].
    pub declarations: Vec<Step>,
    pub body: Vec<Step>,
    pub handlers: Vec<Handler>,
}

/// One WHEN clause of an EXCEPTION section.
#[derive(Debug)]
pub struct Handler {
    /// Declared exceptions, STATEMENT_ERROR, EXPRESSION_ERROR or OTHER.
    pub exceptions: Vec<String>,
    /// CONTINUE rather than EXIT.
    pub continues: bool,
    pub body: Vec<Step>,
}

#[derive(Debug)]
pub struct Step {
    pub position: Position,
    pub action: Action,
}

#[derive(Debug)]
pub enum Action {
    /// A SQL statement, without the INTO clause that names the variables for its row.
    Sql {
        statement: Fragment,
        into: Vec<String>,
    },
    Block(Block),
    Declare(String, Declaration),
    Assign(String, Initial),
    /// IF and CASE. With an `operand` the conditions are values to compare it with.
    Choose {
        operand: Option<Fragment>,
        branches: Vec<Branch>,
        otherwise: Vec<Step>,
    },
    Loop(Loop),
    /// With the label of its loop.
    Break(Option<String>),
    Continue(Option<String>),
    Return(Option<Fragment>),
    /// A RESULTSET, or all the rows of an open cursor.
    ReturnTable(String),
    /// Without a name it raises the exception that is being handled.
    Raise(Option<String>),
    Open {
        cursor: String,
        using: Vec<Fragment>,
    },
    Fetch {
        cursor: String,
        into: Vec<String>,
    },
    Close(String),
    Async(Fragment),
    /// A RESULTSET, or ALL.
    Await(Option<String>),
    Cancel(String),
    Null,
}

#[derive(Debug)]
pub enum Declaration {
    /// It has a type, an initial value or both.
    Variable(Option<SqlType>, Option<Initial>),
    ResultSet(Option<Initial>),
    Cursor(CursorSource),
    Procedure(Arc<Procedure>),
    Exception {
        number: i32,
        message: String,
    },
}

/// What stands to the right of `:=`.
#[derive(Debug)]
pub enum Initial {
    /// `(SELECT ...)` is one, and also serves as the query of a RESULTSET.
    Expression(Fragment),
    /// Any other statement in parentheses, such as `(CALL p())`.
    Statement(Fragment),
    Async(Fragment),
}

#[derive(Debug, Clone)]
pub enum CursorSource {
    Query(Fragment),
    ResultSet(String),
}

#[derive(Debug)]
pub struct Branch {
    pub condition: Fragment,
    pub body: Vec<Step>,
}

#[derive(Debug)]
pub struct Loop {
    pub kind: LoopKind,
    pub body: Vec<Step>,
    pub label: Option<String>,
}

#[derive(Debug)]
pub enum LoopKind {
    Forever,
    While(Fragment),
    Until(Fragment),
    Count {
        counter: String,
        first: Fragment,
        last: Fragment,
        reverse: bool,
    },
    /// Over a cursor or a RESULTSET.
    Rows {
        row: String,
        source: String,
    },
    /// Over a query in parentheses.
    Query {
        row: String,
        query: Fragment,
    },
}

impl Block {
    /// Whether some path through it returns a table.
    pub fn returns_table(&self) -> bool {
        returns_table(&self.body) || self.handlers.iter().any(|handler| returns_table(&handler.body))
    }

    /// The SQL statements on all of its paths.
    pub fn statements(&self) -> Vec<&Fragment> {
        let sections = [&self.declarations, &self.body].into_iter().chain(self.handlers.iter().map(|it| &it.body));
        sections.flat_map(|steps| statements(steps)).collect()
    }
}

fn statements(steps: &[Step]) -> Vec<&Fragment> {
    let each = steps.iter().flat_map(|step| match &step.action {
        Action::Sql { statement, .. }
        | Action::Async(statement)
        | Action::Assign(_, Initial::Statement(statement) | Initial::Async(statement))
        | Action::Declare(_, Declaration::ResultSet(Some(Initial::Statement(statement) | Initial::Async(statement)))) =>
        {
            vec![statement]
        }
        Action::Block(block) => block.statements(),
        Action::Loop(repeated) => statements(&repeated.body),
        Action::Choose { branches, otherwise, .. } => {
            branches.iter().map(|branch| &branch.body).chain([otherwise]).flat_map(|steps| statements(steps)).collect()
        }
        _ => Vec::new(),
    });
    each.collect()
}

fn returns_table(steps: &[Step]) -> bool {
    steps.iter().any(|step| match &step.action {
        Action::ReturnTable(_) => true,
        Action::Block(block) => block.returns_table(),
        Action::Loop(repeated) => returns_table(&repeated.body),
        Action::Choose { branches, otherwise, .. } => {
            returns_table(otherwise) || branches.iter().any(|branch| returns_table(&branch.body))
        }
        _ => false,
    })
}
