//! What a statement reads, calls and casts to, found without a catalog.

use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{
    self, DataType, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Query, Spanned, TableFactor, TableVersion,
    Visit, Visitor,
};

use super::ddl::{Body, Ddl};
use super::operator::SPREAD;
use super::stage::FileSource;
use super::unload::UnloadSource;
use super::{MergeAction, SessionStatement, Statement, fold, position_of};
use crate::types::{ObjectName, Position, Settings};

/// A call of a scalar, aggregate or window function.
pub struct CallReference {
    pub name: ObjectName,
    pub position: Position,
    /// `None` where a `*`, a `**` or a named argument hides it.
    pub argument_count: Option<usize>,
}

pub struct References<'a> {
    settings: &'a Settings,
    /// The tables, views and streams in its FROM and USING clauses.
    pub relations: Vec<ObjectName>,
    pub calls: Vec<CallReference>,
    pub casts: Vec<(DataType, Position)>,
    ctes: Vec<String>,
    /// The places of what has the form of a call and is something else: a table function, or `AT(...)`.
    lookalikes: Vec<Position>,
}

impl<'a> References<'a> {
    fn new(settings: &'a Settings) -> Self {
        Self { settings, relations: vec![], calls: vec![], casts: vec![], ctes: vec![], lookalikes: vec![] }
    }

    pub fn of_part(part: &impl Visit, settings: &'a Settings) -> Self {
        let mut found = Self::new(settings);
        found.read(part);
        found
    }

    /// It does not look into the bodies that are kept as text: those of tasks, pipes and routines.
    pub fn of(statement: &Statement, settings: &'a Settings) -> Self {
        let mut found = Self::new(settings);
        match statement {
            Statement::Query(query) => found.read(query),
            Statement::Insert(insert) => found.read(insert),
            Statement::Update(update) => found.read(update),
            Statement::Delete(delete) => found.read(delete),
            Statement::Merge(merge) => {
                found.read(&merge.source);
                found.read(&merge.on);
                for clause in &merge.clauses {
                    found.read(&clause.condition);
                    match &clause.action {
                        MergeAction::Update(assignments) => found.read(assignments),
                        MergeAction::Insert { values, .. } => found.read(values),
                        _ => {}
                    }
                }
            }
            Statement::Unload(unload) => {
                found.read(&unload.partition_by);
                match &unload.source {
                    UnloadSource::Table(name) => found.note_relation(name),
                    UnloadSource::Query(query) => found.read(query),
                }
            }
            Statement::CopyFiles(copy) if let FileSource::Query(query) = &copy.source => found.read(query),
            Statement::Session(SessionStatement::SetVariables { values, .. }) => found.read(values),
            Statement::Explain { statement, .. } => return Self::of(statement, settings),
            Statement::Ddl(ddl) if let Ddl::Create(create) = &**ddl => match &create.body {
                Body::Table(table) => found.read(&table.query),
                Body::View(view) => found.read(&view.query),
                Body::DynamicTable(table) => found.read(&table.query),
                _ => {}
            },
            _ => {}
        }
        found
    }

    fn read(&mut self, part: &impl Visit) {
        let ControlFlow::Continue(()) = part.visit(self);
    }

    fn name(&self, name: &ast::ObjectName) -> Option<ObjectName> {
        let parts = name.0.iter().map(|part| Some(fold(part.as_ident()?, self.settings)));
        ObjectName::from_parts(parts.collect::<Option<_>>()?)
    }

    fn note_relation(&mut self, name: &ast::ObjectName) {
        let name = self.name(name).filter(|name| name.schema.is_some() || !self.ctes.contains(&name.name));
        self.relations.extend(name);
    }

    fn pass_over(&mut self, lookalike: &Expr) {
        if let Expr::Function(call) = lookalike {
            self.lookalikes.push(position_of(call.name.span().start));
        }
    }
}

fn argument_count(arguments: &FunctionArguments) -> Option<usize> {
    let FunctionArguments::List(list) = arguments else { return None };
    let is_single = |argument: &FunctionArg| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => !matches!(value, Expr::UnaryOp { op: SPREAD, .. }),
        _ => false,
    };
    list.args.iter().all(is_single).then_some(list.args.len())
}

impl Visitor for References<'_> {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Infallible> {
        let ctes = query.with.iter().flat_map(|with| &with.cte_tables);
        self.ctes.extend(ctes.map(|cte| fold(&cte.alias.name, self.settings)));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Infallible> {
        match factor {
            TableFactor::Table { name, args: None, version, .. } => {
                self.note_relation(name);
                match version {
                    Some(TableVersion::Function(point)) => self.pass_over(point),
                    Some(TableVersion::Changes { changes, at, end }) => {
                        [changes, at].into_iter().chain(end).for_each(|clause| self.pass_over(clause));
                    }
                    _ => {}
                }
            }
            TableFactor::TableFunction { expr, .. } => self.pass_over(expr),
            TableFactor::Function { name, args, .. }
                if name.to_string().eq_ignore_ascii_case("TABLE")
                    && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(call))] = args.as_slice() =>
            {
                self.pass_over(call);
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Infallible> {
        match expr {
            Expr::Function(call) => {
                let (position, argument_count) = (position_of(call.name.span().start), argument_count(&call.args));
                let name = self.name(&call.name).filter(|_| !self.lookalikes.contains(&position));
                self.calls.extend(name.map(|name| CallReference { name, position, argument_count }));
            }
            Expr::Cast { expr, data_type, .. } => self.casts.push((data_type.clone(), position_of(expr.span().start))),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
