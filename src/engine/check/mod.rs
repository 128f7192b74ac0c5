//! `thawdb check`: what is wrong with scripts, found without running them.
//!
//! The scripts are played on a scratch engine that computes no rows and has no pipeline. DDL takes effect there, so
//! that its options are judged by the real code and later statements find the objects. Everything else is only bound.
//!
//! The scripts may rely on much that they do not show, and an error that could come from that is never reported.
//!
//! | Unknown | What is done |
//! |---|---|
//! | A database, a schema, a warehouse or a role | An empty one is made, and the statement is tried again |
//! | Any other object | The statement gets only the checks that need no catalog |
//! | What a failed statement, a branch or dynamic SQL did to an object | Its name is [in doubt](doubts) |
//! | The value of a variable | A NULL stands in, and only errors in the statement's structure count |
//! | When the body of a task or a procedure runs | It is [tried at several points](bodies), and passes if one suits it |

mod block;
mod bodies;
mod calls;
mod ddl;
mod doubts;
mod extensions;
mod files;
mod passage;
mod report;
mod scripting;
mod statement;
mod verdict;

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::Ordering;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;
use futures::FutureExt;
use passage::Place;
pub use report::{Finding, Severity};

use super::{Engine, EngineConfig, Execution, Parameters, Session};
use crate::catalog::ObjectId;
use crate::stage::{Cloud, StageConfig};
use crate::syntax::postgres::{Surroundings, may_need_respelling, respell};
use crate::syntax::split;
use crate::types::{Error, Result};

impl EngineConfig {
    /// For [`Session::check`]. The empty folder stands for every bucket.
    pub fn for_check(empty_folder: &Path) -> Self {
        let mounts = Cloud::SCHEMES.map(|scheme| (format!("{scheme}://"), empty_folder.to_owned())).into();
        Self { stages: StageConfig { mounts, ..StageConfig::default() }, ..Self::default() }
    }
}

impl Engine {
    pub(super) fn only_checks(&self) -> bool {
        self.only_checks.load(Ordering::Relaxed)
    }
}

impl Session {
    /// Takes the scripts in order, as one session would. The findings are in the order of their lines.
    pub async fn check(&self, scripts: Vec<String>) -> Result<Vec<Finding>> {
        self.on_engine("", Parameters::default(), move |execution| check(execution, scripts).boxed()).await
    }
}

/// Whether the plan only computes expressions. A check runs no other, since any other could be endless.
pub(super) fn is_one_row(plan: &LogicalPlan) -> bool {
    let walk = plan.apply_with_subqueries(|node| match node {
        LogicalPlan::Projection(_) | LogicalPlan::EmptyRelation(_) => Ok(TreeNodeRecursion::Continue),
        _ => Ok(TreeNodeRecursion::Stop),
    });
    matches!(walk, Ok(TreeNodeRecursion::Continue))
}

struct Checker<'e> {
    execution: &'e mut Execution,
    report: report::Report,
    doubts: doubts::Doubts,
    /// The names of the functions that the scripts create, anywhere and in any language.
    functions: HashSet<String>,
    /// What the current script has created. Only these are sure to be in the way of another CREATE.
    created: HashSet<ObjectId>,
    bodies: bodies::Bodies,
    symbols: Vec<(String, block::Symbol)>,
    context: Context,
}

/// What surrounds the statement that is being checked.
#[derive(Debug, Clone, Copy, Default)]
struct Context {
    /// The blocks, bodies and strings around it.
    depth: usize,
    /// A handler would catch its error, which may be the plan.
    is_guarded: bool,
    /// Set in code that may not run here. That may change only the objects above this id, which it has made itself.
    supposed_from: Option<ObjectId>,
}

async fn check(execution: &mut Execution, scripts: Vec<String>) -> Result<Vec<Finding>> {
    if execution.engine.config.data_folder.is_some() || execution.engine.background.get().is_some() {
        return Err(Error::internal("a check needs an engine of its own"));
    }
    execution.engine.only_checks.store(true, Ordering::Relaxed);
    execution.describes_only = true;
    let mut checker = Checker {
        execution,
        report: Default::default(),
        doubts: Default::default(),
        functions: scripts.iter().flat_map(|script| calls::created_functions(script)).collect(),
        created: HashSet::new(),
        bodies: Default::default(),
        symbols: Vec::new(),
        context: Context::default(),
    };
    for (index, script) in scripts.iter().enumerate() {
        checker.created.clear();
        let (mut place, mut offset) = (Place { script: index, line: 1 }, 0);
        for statement in split(script) {
            (place, offset) = (place.after(&script[offset..statement.offset]), statement.offset);
            let respelt = checker.respelt(place, statement.text);
            checker.bodies.start_statement();
            checker.statement(place, respelt.as_deref().unwrap_or(statement.text), Vec::new()).await;
        }
    }
    checker.try_remaining_bodies().await;
    Ok(checker.report.into_findings())
}

impl Checker<'_> {
    /// The statement as the PostgreSQL port would rewrite it, if it would.
    fn respelt(&mut self, place: Place, sql: &str) -> Option<String> {
        let is_defined = |name: &str| self.functions.contains(name);
        let around = Surroundings { is_defined: &is_defined, setting: &|_| Some(String::new()), version: "" };
        let respelt = may_need_respelling(sql).then(|| respell(sql, &around)).flatten()?;
        let text = format!(
            "Snowflake lacks PostgreSQL's spelling {}, and only thawdb's PostgreSQL port takes it.",
            respelt.example
        );
        self.report.remark(place, Severity::Extension, text);
        Some(respelt.text)
    }
}
