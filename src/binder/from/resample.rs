//! RESAMPLE: the source's rows, and one more for each slice of a partition that no row stands at the start of.

use datafusion::logical_expr::JoinType;
use itertools::Itertools;
use sqlparser::ast;

use crate::binder::expr::{Offset, shown};
use crate::binder::scope::{Names, Relation, Scope, ScopeColumn};
use crate::binder::shared::{Variation, repeatable};
use crate::binder::{Binder, plan};
use crate::functions::core::arithmetic::Arithmetic;
use crate::functions::core::cast::cast;
use crate::functions::core::compare::comparable_pair;
use crate::functions::table::flatten;
use crate::functions::{Call, Typed};
use crate::syntax::table_clause::{Resample, ResampleMetadata};
use crate::types::time::{NANOS_PER_DAY, NANOS_PER_SECOND};
use crate::types::{Code, Error, Result, SqlType, TimestampKind, Value};

const INVALID_INCREMENT: Code = Code::new(9954, "42601");

/// The width of a slice: a number, or that many of a date or time part.
struct Width {
    count: Typed,
    unit: Option<&'static str>,
}

impl Binder<'_> {
    pub(super) fn resample(&self, source: Relation, clause: &Resample) -> Result<Relation> {
        let Resample { using, increment, partition_by, metadata } = clause;
        let source = Relation { plan: repeatable(source.plan, Variation::Ties)?, ..source };
        let own_column = |expr: &ast::Expr| {
            let value = self.row_expr(expr, Names::NONE.reading(&source.scope), "RESAMPLE")?;
            let invalid = || Error::semantic(format!("RESAMPLE takes column names, not {}.", shown(expr)));
            source.scope.values().contains(&value).then_some(value).ok_or_else(invalid)
        };
        let known: Vec<_> = std::iter::once(using).chain(partition_by).map(own_column).try_collect()?;
        let width = self.width(increment, known[0].sql())?;
        let gaps = self.missing_slices(&source, &known, &width)?;
        let (gap_values, columns) = (gaps.scope.values(), source.scope.starred().cloned().collect_vec());
        let generated = |own: &ScopeColumn| {
            let kept = known.iter().position(|value| *value == own.value).map(|index| gap_values[index].clone());
            Ok(ScopeColumn::new(&own.name, kept.map_or_else(|| Typed::null(SqlType::Null), Ok)?))
        };
        let with_metadata = |plan, mut scope: Scope, is_generated: bool, bucket: Typed| {
            scope.columns.extend(metadata.iter().map(|(name, metadata)| match metadata {
                ResampleMetadata::IsGenerated => ScopeColumn::new(name, Typed::boolean(is_generated)),
                ResampleMetadata::BucketStart => ScopeColumn::new(name, bucket.clone()),
            }));
            Relation { plan, scope }
        };
        let mut rows = self.union_all(vec![
            with_metadata(source.plan, columns.iter().cloned().collect(), false, self.slice_start(&known[0], &width)?),
            with_metadata(
                gaps.plan,
                columns.iter().map(generated).collect::<Result<_>>()?,
                true,
                gap_values[0].clone(),
            ),
        ])?;
        rows.scope.columns.iter_mut().zip(columns).for_each(|(new, old)| new.qualifier = old.qualifier);
        Ok(rows)
    }

    fn width(&self, increment: &ast::Expr, sql: SqlType) -> Result<Width> {
        let invalid =
            |rule: &str| Error::compilation(INVALID_INCREMENT, format!("RESAMPLE INCREMENT BY has to be {rule}."));
        let interval = match (increment, sql) {
            (ast::Expr::Interval(_), _) if sql.is_numeric() => {
                return Err(invalid("numeric type when USING parameter is numeric"));
            }
            _ if sql.is_numeric() => {
                let count = self.expr(increment, Names::NONE)?;
                let is_positive =
                    matches!(count.constant(), Some(Value::Number(1..) | Value::Float(f64::MIN_POSITIVE..)));
                return is_positive
                    .then_some(Width { count, unit: None })
                    .ok_or_else(|| invalid("a positive constant"));
            }
            (ast::Expr::Interval(interval), SqlType::Date | SqlType::Timestamp { kind: TimestampKind::Ntz, .. }) => {
                interval
            }
            (ast::Expr::Interval(_), _) => {
                return Err(Error::unsupported(format!("RESAMPLE USING a {}", sql.base_name())));
            }
            _ => return Err(invalid("an interval when USING parameter is not numeric")),
        };
        let (count, unit) = match self.interval_offset(interval)? {
            Offset::Months(months) => (months.into(), "month"),
            Offset::Fixed(length) => {
                let nanos = length.constant().and_then(|length| length.as_count()).unwrap_or_default();
                // Weeks start on their own weekday rather than on that of 1970-01-01. No other unit is spelt with a W.
                let (unit, length) = match sql {
                    _ if shown(&interval.value).contains('W') => ("week", 7 * NANOS_PER_DAY),
                    SqlType::Date => ("day", NANOS_PER_DAY),
                    _ => ("second", NANOS_PER_SECOND),
                };
                let is_whole = nanos % i128::from(length) == 0;
                (if is_whole { i64::try_from(nanos / i128::from(length)).unwrap_or(0) } else { 0 }, unit)
            }
        };
        if count <= 0 {
            return Err(invalid(&format!("a positive whole number of {unit}s")));
        }
        Ok(Width { count: Typed::integer(count), unit: Some(unit) })
    }

    fn slice_start(&self, time: &Typed, Width { count, unit }: &Width) -> Result<Typed> {
        if let Some(unit) = unit {
            return self.invoke("TIME_SLICE", vec![time.clone(), count.clone(), Typed::text(*unit)]);
        }
        let by_width = |value, operator: Arithmetic| operator.apply(value, count.clone(), self.environment);
        let signed = by_width(time.clone(), Arithmetic::Remainder)?;
        let past_start = by_width(by_width(signed, Arithmetic::Add)?, Arithmetic::Remainder)?;
        Arithmetic::Subtract.apply(time.clone(), past_start, self.environment)
    }

    /// The generated rows. Their columns are those of `known`: the time, then the keys of the partition.
    fn missing_slices(&self, source: &Relation, known: &[Typed], width: &Width) -> Result<Relation> {
        let Relation { plan, scope } = self.all_slices(source, known, width)?;
        let (mut slice, mut row) = (Vec::new(), Vec::new());
        for (generated, given) in scope.values().into_iter().zip(known.iter().cloned()) {
            let (generated, given) = comparable_pair(generated, given, self.settings())?;
            slice.push(generated);
            row.push(given);
        }
        Ok(Relation {
            plan: plan::join(plan, JoinType::LeftAnti, source.plan.clone(), [plan::same_row(slice, row)])?,
            scope,
        })
    }

    fn all_slices(&self, source: &Relation, known: &[Typed], width: &Width) -> Result<Relation> {
        let apply = |left, operator: Arithmetic, right| operator.apply(left, right, self.environment);
        let unnamed = |values: Vec<Typed>| values.into_iter().map(|value| (String::new(), value)).collect_vec();
        let end = |aggregate| self.slice_start(&self.invoke(aggregate, vec![known[0].clone()])?, width);
        let keys = known[1..].to_vec();
        let spans = self.aggregate_by(
            source.plan.clone(),
            keys.clone(),
            unnamed([vec![end("MIN")?, end("MAX")?], keys].concat()),
        )?;
        let mut values = spans.scope.values();
        let (last, first) = (values.remove(1), values[0].clone());
        let length = match width.unit {
            Some(unit) => self.invoke("DATEDIFF", vec![Typed::text(unit), first.clone(), last])?,
            None => apply(last, Arithmetic::Subtract, first.clone())?,
        };
        let count = apply(apply(length, Arithmetic::Divide, width.count.clone())?, Arithmetic::Add, Typed::integer(1))?;
        let numbers = self.invoke("ARRAY_GENERATE_RANGE", vec![Typed::integer(0), count])?;
        let slices = self.unnested(spans.plan, flatten(&Call::new("FLATTEN", vec![numbers], self.environment))?)?;
        let number = slices.scope.find(&[], "INDEX")?.ok_or_else(|| Error::internal("no INDEX"))?.value.clone();
        let offset = apply(number, Arithmetic::Multiply, width.count.clone())?;
        values[0] = match width.unit {
            Some(unit) => self.invoke("DATEADD", vec![Typed::text(unit), offset, first])?,
            None => cast(apply(first.clone(), Arithmetic::Add, offset)?, first.sql(), self.settings())?,
        };
        self.project(slices.plan, unnamed(values))
    }
}
