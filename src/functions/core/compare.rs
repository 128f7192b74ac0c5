//! Comparison. Values are compared, grouped, joined and sorted by their *key*.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, Operator, binary_expr};

use super::coercion::{common_type_of, unify_as};
use crate::functions::{Kernel, Typed, collation};
use crate::types::limits::MAX_PRECISION;
use crate::types::number::shift_wide;
use crate::types::{Result, Settings, SqlType, TimestampKind, Value};

/// Whether equal values of this expression can differ in Arrow, or order differently there than in SQL.
pub fn needs_key(value: &Typed) -> bool {
    let sql = value.sql();
    sql.is_semi_structured()
        || matches!(sql, SqlType::Timestamp { kind: TimestampKind::Tz, .. })
        || value.collation.is_some()
}

/// An expression whose Arrow order and equality are the SQL order and equality of `value`.
pub fn key(value: Typed) -> Result<Typed> {
    match value.sql() {
        _ if !needs_key(&value) => Ok(value),
        SqlType::Varchar { .. } => collation::key(value),
        SqlType::Timestamp { .. } => {
            let instant = Kernel::new("INSTANT", (), SqlType::TIMESTAMP_LTZ, [value]);
            // A constant comes back narrower than the keys that it is compared with.
            Ok(instant.map(|row| Ok(Value::Timestamp(row.count(0))))?.held_as(SqlType::TIMESTAMP_LTZ.into()))
        }
        sql if sql.is_semi_structured() => {
            Kernel::new("VARIANT_KEY", (), SqlType::BYTES, [value]).map(|row| Ok(row.variant(0).sort_key().into()))
        }
        _ => Ok(value),
    }
}

/// Keys for values that are compared with each other, all of one Arrow type.
fn comparable_keys(values: Vec<Typed>, settings: &Arc<Settings>) -> Result<Vec<Expr>> {
    let common = common_type_of(&values)?;
    // Beside NUMBER(38,0), a fraction leaves no common type that holds both, yet the comparison must not fail.
    let overflows = |value: &Typed| {
        let digits = value.bounds().magnitude().checked_ilog10().map_or(0, |log| log as u8 + 1);
        value.sql().is_number() && digits + common.scale() > MAX_PRECISION + value.sql().scale()
    };
    if common.is_number() && values.iter().any(overflows) {
        return values.into_iter().map(|value| oversized_key(value, common, settings)).collect();
    }
    unify_as(values, common, settings)?.into_iter().map(|value| Ok(key(value)?.expr)).collect()
}

/// The same for two values.
pub fn comparable_pair(left: Typed, right: Typed, settings: &Arc<Settings>) -> Result<(Expr, Expr)> {
    let mut keys = comparable_keys(vec![left, right], settings)?;
    let right = keys.swap_remove(1);
    Ok((keys.swap_remove(0), right))
}

/// The digits at the common scale in 256 bits, as bytes that sort like the number.
fn oversized_key(value: Typed, common: SqlType, settings: &Arc<Settings>) -> Result<Expr> {
    let value = if value.sql().is_number() { value } else { super::cast::cast(value, common, settings)? };
    let shift = common.scale() - value.sql().scale();
    let key = Kernel::new("NUMBER_KEY", shift, SqlType::BYTES, [value]).map(move |row| {
        let mut bytes = shift_wide(row.count(0), shift).unwrap_or_default().to_be_bytes();
        bytes[0] ^= 0x80;
        Ok(bytes.to_vec().into())
    });
    Ok(key?.expr)
}

/// `left operator right`, for the six comparisons and IS [NOT] DISTINCT FROM.
pub fn compare(left: Typed, operator: Operator, right: Typed, settings: &Arc<Settings>) -> Result<Typed> {
    let (left, right) = comparable_pair(left, right, settings)?;
    Ok(Typed::condition(binary_expr(left, operator, right)))
}

/// `value IN (candidates)`.
pub fn in_list(value: Typed, candidates: Vec<Typed>, settings: &Arc<Settings>) -> Result<Typed> {
    let mut keys = comparable_keys(std::iter::once(value).chain(candidates).collect(), settings)?;
    Ok(Typed::condition(keys.remove(0).in_list(keys, false)))
}
