//! MATCH_RECOGNIZE, as three rounds of window functions.
//!
//! 1. Over each partition, DEFINE says which symbols a row fits.
//! 2. Over each partition, the search gives a row one copy for every match that it is part of.
//! 3. Over each match, the measures are computed. A row that `a.price` should not see has NULL in its place.

mod navigation;

use datafusion::logical_expr::Expr;
use itertools::Itertools;
use navigation::{Matched, Matching};
use sqlparser::ast;

use crate::binder::expr::shown;
use crate::binder::scope::{Names, Relation, Scope, ScopeColumn, Visibility};
use crate::binder::{Binder, plan};
use crate::functions::core::branch::case;
use crate::functions::core::compare::key;
use crate::functions::window::row_pattern::{Program, Search};
use crate::functions::{Call, SortKey, Typed, Window};
use crate::syntax::table_clause::{AfterMatch, MatchRecognize, RowsPerMatch};
use crate::types::{Error, ObjectName, Result};

impl Binder<'_> {
    pub(super) fn match_recognize(&self, source: Relation, clause: MatchRecognize, outer: Names) -> Result<Relation> {
        let search = search_of(&clause)?;
        let MatchRecognize { partition_by, order_by, measures, rows, after_match: _, pattern: _, definitions } = clause;
        let symbols = search.program.symbols.clone();
        let scope = with_symbols(&source.scope, &symbols);
        let names = outer.inner(&scope);
        let bind = |expr: &ast::Expr| self.row_expr(expr, names, "MATCH_RECOGNIZE");
        let keys: Vec<_> = partition_by.iter().map(bind).try_collect()?;
        let mut order: Vec<_> = order_by.iter().map(|item| self.sort_key(item, bind(&item.expr)?)).try_collect()?;
        order.extend(order.is_empty().then(|| SortKey::ascending(Typed::integer(0))));
        let matching = Matching { binder: self, names, symbols: &symbols, partition: window(&keys, &order)? };

        let Relation { plan, scope: found } = {
            let fits = matching.fits(&definitions)?;
            let call = Call::new("MATCH_RECOGNIZE", fits, self.environment).over(matching.partition.clone());
            // A measure that looks past its match must see each row once, so it goes before the search.
            let mut ahead = matching.looking_ahead(&measures)?;
            let input =
                self.hoist(source.plan, &mut ahead.iter_mut().map(|(_, value)| &mut value.expr).collect_vec())?;
            let found = self.unnested(input, search.over(&call)?)?;
            Relation { scope: Scope { computed: ahead, ..found.scope }, ..found }
        };
        let [number, position, symbol, hidden] = [0, 1, 2, 3].map(|index| found.columns[index].value.clone());
        let matched = Matched { number, position, symbol, is_final: rows == RowsPerMatch::One };
        let mut columns = match rows {
            RowsPerMatch::One => partition_by
                .iter()
                .map(|expr| self.column_name(expr).unwrap_or_else(|| shown(expr)))
                .zip(keys)
                .collect_vec(),
            _ => source.scope.starred().map(ScopeColumn::named_value).collect(),
        };
        for (name, expr) in &measures {
            let value = matching.bind(expr, &found.computed, |call| matching.measure(call, &matched))?;
            columns.push((name.clone(), self.only_where(matched.number.expr.clone().is_not_null(), value)?));
        }
        let plan = self.hoist(plan, &mut columns.iter_mut().map(|(_, value)| &mut value.expr).collect_vec())?;
        self.project(plan::filter(plan, [!hidden.expr])?, columns)
    }

    fn only_where(&self, condition: Expr, value: Typed) -> Result<Typed> {
        case(vec![(Typed::condition(condition), value)], None, self.settings())
    }
}

fn search_of(clause: &MatchRecognize) -> Result<Search> {
    let program = Program::new(&clause.pattern)?;
    let skipped_to = match &clause.after_match {
        AfterMatch::ToFirst(symbol) | AfterMatch::ToLast(symbol) => Some(symbol),
        AfterMatch::PastLastRow | AfterMatch::ToNextRow => None,
    };
    let defined = || clause.definitions.iter().map(|(symbol, _)| symbol);
    if let Some(unknown) = defined().chain(skipped_to).find(|symbol| !program.symbols.contains(symbol)) {
        return Err(Error::semantic(format!("Symbol {unknown} is not used in the PATTERN.")));
    }
    if let Some(repeated) = defined().duplicates().next() {
        return Err(Error::semantic(format!("Symbol {repeated} is defined more than once.")));
    }
    if clause.rows == RowsPerMatch::AllWithUnmatched && program.has_exclusions() {
        return Err(Error::semantic("WITH UNMATCHED ROWS cannot be used with exclusions in the PATTERN."));
    }
    Ok(Search { program, rows: clause.rows, after_match: clause.after_match.clone() })
}

fn with_symbols(source: &Scope, symbols: &[String]) -> Scope {
    let copies = symbols
        .iter()
        .flat_map(|symbol| source.starred().cloned().collect::<Scope>().qualified(ObjectName::bare(symbol)).columns);
    let copies = copies.map(|copy| ScopeColumn { visibility: Visibility::IfQualified, ..copy });
    source.columns.iter().cloned().chain(copies).collect()
}

fn window(keys: &[Typed], order: &[SortKey]) -> Result<Window> {
    let partition_by = keys.iter().map(|value| Ok(key(value.clone())?.expr)).collect::<Result<_>>()?;
    Ok(Window { partition_by, order_by: order.iter().map(SortKey::to_sort).try_collect()?, frame: None })
}
