//! Staged files in a FROM clause, and the arguments of the table functions that read them.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, TableFactor};
use sqlparser::tokenizer::Token;

use crate::binder::plan::{self, column};
use crate::binder::scope::{Names, Relation, Scope, ScopeColumn, Visibility};
use crate::binder::{Binder, refuse};
use crate::functions::{Environment, Typed};
use crate::syntax::stage::StagePath;
use crate::types::limits::MAX_STAGED_COLUMNS;
use crate::types::{Code, Error, Result, ResultColumn};

/// `@stage/path (FILE_FORMAT => ..., PATTERN => ...)`.
#[derive(Debug)]
pub struct StageQuery<'a> {
    /// That of the text it is in, which may be a view's.
    pub environment: &'a Environment,
    pub path: StagePath,
    pub format: Option<String>,
    pub pattern: Option<String>,
    /// Each `$n` and each METADATA$ name that the statement mentions anywhere.
    pub positions: BTreeSet<usize>,
    pub metadata: BTreeSet<String>,
    /// Whether it has a path into `$1`, such as `$1:name` or `$1[0]`.
    pub takes_members: bool,
}

/// Rows that no table holds: those of staged files, or of an earlier result.
pub struct StagedRelation {
    pub provider: Arc<dyn TableProvider>,
    pub columns: Vec<ResultColumn>,
    /// How many of the columns `*` stands for.
    pub starred: usize,
}

/// The stage reference that a table's name is, quoted or not.
fn reference(name: &ast::ObjectName) -> Option<&str> {
    let [part] = name.0.as_slice() else { return None };
    let word = part.as_ident().filter(|word| word.quote_style != Some('"'))?;
    word.value.starts_with('@').then_some(&word.value)
}

pub fn is_stage(factor: &TableFactor) -> bool {
    matches!(factor, TableFactor::Table { name, .. } if reference(name).is_some())
}

impl Binder<'_> {
    pub(super) fn stage(&self, factor: &TableFactor) -> Result<Relation> {
        let TableFactor::Table {
            name,
            alias,
            args,
            version,
            sample,
            with_hints,
            with_ordinality,
            partitions,
            json_path,
            index_hints,
        } = factor
        else {
            return Err(Error::internal("not a stage"));
        };
        let has_hints = !with_hints.is_empty() || !index_hints.is_empty() || !partitions.is_empty();
        refuse(&[(
            version.is_some() || has_hints || *with_ordinality || json_path.is_some(),
            "this clause after a stage",
        )])?;
        let mut query = self.stage_query(StagePath::from_text(reference(name).unwrap_or_default(), self.settings())?);
        for argument in args.iter().flat_map(|written| &written.args) {
            let invalid = || Error::compilation(Code::INVALID_PARAMETER, format!("invalid parameter '{argument}'"));
            let FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), operator: _ } = argument else {
                return Err(invalid());
            };
            let text = self.name_or_value(value)?.constant().and_then(|value| value.as_text().map(str::to_owned));
            match (self.name(name).as_str(), text) {
                ("FILE_FORMAT", text @ Some(_)) => query.format = text,
                ("PATTERN", text @ Some(_)) => query.pattern = text,
                _ => return Err(invalid()),
            }
        }
        let relation = self.staged(self.context.host.staged_files(&query)?)?;
        self.sampled(self.aliased(relation, alias.as_ref())?, sample.as_ref())
    }

    fn stage_query(&self, path: StagePath) -> StageQuery<'_> {
        let (mut cursor, mut positions, mut metadata) = (self.source.cursor(), BTreeSet::new(), BTreeSet::new());
        let mut takes_members = false;
        loop {
            let word = match cursor.next_token() {
                Token::EOF => break,
                Token::Word(word) => word,
                _ => continue,
            };
            takes_members |= word.value == "$1" && matches!(cursor.peek_token(0), Token::Colon | Token::LBracket);
            let position = word.value.strip_prefix('$').and_then(|digits| digits.parse::<usize>().ok());
            positions.extend(position.filter(|position| (1..=MAX_STAGED_COLUMNS).contains(position)));
            metadata.extend(Some(word.value.to_uppercase()).filter(|name| name.starts_with("METADATA$")));
        }
        StageQuery {
            environment: self.environment,
            path,
            format: None,
            pattern: None,
            positions,
            metadata,
            takes_members,
        }
    }

    pub(in crate::binder) fn staged(&self, files: StagedRelation) -> Result<Relation> {
        self.context.reads.borrow_mut().uses_files = true;
        self.provided("FILES", files)
    }

    /// Rows that the engine reads. `label` is for EXPLAIN.
    pub(super) fn provided(&self, label: &str, rows: StagedRelation) -> Result<Relation> {
        let StagedRelation { provider, columns, starred } = rows;
        let scan = LogicalPlanBuilder::scan(label, provider_as_source(provider), None)?.build()?;
        let (mut exprs, mut scope) = (Vec::new(), Scope::default());
        for (index, (own, source)) in columns.iter().zip(scan.schema().columns()).enumerate() {
            let name = self.context.column_name(&own.name, own.value_type);
            exprs.push(Expr::Column(source).alias(&name));
            let visibility = if index < starred { Visibility::Everywhere } else { Visibility::IfNamed };
            let value = Typed::new(column(name), own.value_type);
            scope.columns.push(ScopeColumn { visibility, ..ScopeColumn::new(&own.name, value) });
        }
        Ok(Relation { plan: plan::project(scan, exprs)?, scope })
    }

    /// The arguments of VALIDATE and INFER_SCHEMA, which take names without quotes and lists in brackets.
    pub(super) fn file_arguments(&self, written: &[FunctionArg]) -> Result<Vec<(Option<String>, Typed)>> {
        let argument = |argument: &FunctionArg| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Ok((None, self.name_or_value(value)?)),
            FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), operator: _ } => {
                Ok((Some(self.name(name)), self.name_or_value(value)?))
            }
            _ => Err(Error::unsupported(format!("the argument {argument}"))),
        };
        written.iter().map(argument).collect()
    }

    fn name_or_value(&self, expr: &ast::Expr) -> Result<Typed> {
        match expr {
            ast::Expr::Identifier(word) if !word.value.starts_with('$') => Ok(Typed::text(word.to_string())),
            ast::Expr::CompoundIdentifier(_) => Ok(Typed::text(expr.to_string())),
            ast::Expr::Tuple(items) => {
                let items = items.iter().map(|item| self.expr(item, Names::NONE)).collect::<Result<_>>()?;
                self.invoke("ARRAY_CONSTRUCT", items)
            }
            _ => self.expr(expr, Names::NONE),
        }
    }
}
