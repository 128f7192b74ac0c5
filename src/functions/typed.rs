//! An expression together with its SQL type.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, cast, lit};
use serde::{Deserialize, Serialize};

use crate::types::number::Decimal;
use crate::types::{Bounds, ColumnBuilder, ColumnReader, Result, SqlType, Value, ValueType};

/// How a string compares, such as `en-ci`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Collation {
    pub specification: Arc<str>,
    /// Given by COLLATE in the query, which outranks a column's own.
    pub explicit: bool,
}

/// A bound expression. Its Arrow type is always `value_type.arrow()`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Typed {
    pub expr: Expr,
    pub value_type: ValueType,
    pub collation: Option<Collation>,
}

impl Typed {
    pub fn new(expr: Expr, value_type: impl Into<ValueType>) -> Self {
        Self { expr, value_type: value_type.into(), collation: None }
    }

    /// A condition, from a native expression.
    pub fn condition(expr: Expr) -> Self {
        Self::new(expr, SqlType::Boolean)
    }

    /// A constant of the given type.
    pub fn literal(value: &Value, sql: SqlType) -> Result<Self> {
        if let Value::Text(text) = value {
            return Ok(Self::new(lit(ScalarValue::Utf8View(Some(text.to_string()))), sql));
        }
        let value_type = ValueType::bounded(sql, Bounds::exactly(value.as_count().unwrap_or_default()));
        match (value, value_type.arrow()) {
            (Value::Number(count), DataType::Int64) if value_type.bounds.contains(*count) => {
                return Ok(Self::new(lit(*count as i64), value_type));
            }
            (Value::Date(days), DataType::Date32) => return Ok(Self::new(lit(ScalarValue::Date32(Some(*days))), sql)),
            _ => {}
        }
        let mut builder = ColumnBuilder::new(value_type, 1);
        builder.push(value)?;
        Ok(Self::new(lit(ScalarValue::try_from_array(&builder.finish(), 0)?), value_type))
    }

    pub fn null(sql: SqlType) -> Result<Self> {
        Self::literal(&Value::Null, sql)
    }

    pub fn boolean(flag: bool) -> Self {
        Self::condition(lit(flag))
    }

    pub fn integer(integer: i64) -> Self {
        let sql = Decimal { digits: integer.into(), scale: 0 }.sql_type();
        Self::new(lit(integer), ValueType::bounded(sql, Bounds::exactly(integer.into())))
    }

    pub fn float(float: f64) -> Self {
        Self::new(lit(float), SqlType::Float)
    }

    pub fn text(text: impl Into<String>) -> Self {
        let text = text.into();
        let length = u32::try_from(text.chars().count()).unwrap_or(u32::MAX).max(1);
        Self::new(lit(ScalarValue::Utf8View(Some(text))), SqlType::Varchar { length })
    }

    pub fn sql(&self) -> SqlType {
        self.value_type.sql
    }

    pub fn bounds(&self) -> Bounds {
        self.value_type.bounds
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.expr, Expr::Literal(..))
    }

    /// The value, if it is known while binding. Kernels over constants are evaluated at once, so most are.
    pub fn constant(&self) -> Option<Value<'static>> {
        let Expr::Literal(scalar, _) = &self.expr else { return None };
        match scalar {
            ScalarValue::Int64(Some(count)) if self.sql().is_number() => return Some(Value::Number((*count).into())),
            ScalarValue::Utf8View(Some(text)) => return Some(text.clone().into()),
            ScalarValue::Date32(Some(days)) => return Some(Value::Date(*days)),
            _ => {}
        }
        let array = scalar.to_array().ok()?;
        Some(ColumnReader::new(&array, self.sql()).ok()?.value(0).into_owned())
    }

    /// Another expression that yields the same kind of values, such as the column that this one was stored in.
    pub fn with_expr(&self, expr: Expr) -> Self {
        Self { expr, value_type: self.value_type, collation: self.collation.clone() }
    }

    pub fn with_collation(self, collation: Option<Collation>) -> Self {
        Self { collation, ..self }
    }

    /// The same values under another type, whose bounds hold them and whose scale is the same.
    pub fn held_as(self, value_type: ValueType) -> Self {
        let arrow = value_type.arrow();
        let expr = match self.expr {
            expr if arrow == self.value_type.arrow() => expr,
            Expr::Literal(scalar, _) => scalar.cast_to(&arrow).map_or_else(|_| cast(lit(scalar), arrow), lit),
            expr => cast(expr, arrow),
        };
        Self { expr, value_type, collation: self.collation }
    }

    /// The same values in 128 bits, if they are counts.
    pub fn widened(self) -> Self {
        if !self.value_type.is_count() {
            return self;
        }
        let wide = ValueType { sql: self.sql(), bounds: self.bounds().union(Bounds::digits(19)) };
        self.held_as(wide)
    }
}
