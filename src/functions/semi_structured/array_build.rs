//! Functions that make an array from values, or from positions in other arrays.

use std::iter::{once, repeat_n};

use itertools::Itertools;

use crate::functions::string::sequence::at_least_zero;
use crate::functions::{Accepts, Call, Function, MANY, Row, Star, Typed};
use crate::types::convert::convert;
use crate::types::number::Decimal;
use crate::types::variant::VariantBuilder;
use crate::types::{Code, Error, Result, SqlType, Value, Variant, VariantRef, check_value_size};

const NOT_AN_ARRAY: Code = Code::new(100_107, "22000");

pub(super) const FUNCTIONS: &[Function] = &[
    Function::scalar(&["ARRAY_CONSTRUCT"], 0..=MANY, |call| construct(call, true))
        .accepting(&[Accepts::Star(Star::Values)]),
    Function::scalar(&["ARRAY_CONSTRUCT_COMPACT"], 0..=MANY, |call| construct(call, false))
        .accepting(&[Accepts::Star(Star::Values)]),
    Function::scalar(&["ARRAY_APPEND"], 2..=2, |call| insert(call, call.arg(1)?, None)),
    Function::scalar(&["ARRAY_PREPEND"], 2..=2, |call| insert(call, call.arg(1)?, Some(Typed::integer(0)))),
    Function::scalar(&["ARRAY_INSERT"], 3..=3, |call| insert(call, call.arg(2)?, Some(call.integer(1)?))),
    Function::scalar(&["ARRAY_CAT"], 2..=2, |call| {
        call.kernel(SqlType::Array, [call.array(0)?, call.array(1)?])
            .map(|row| array_of(row.array(0)?.iter().chain(row.array(1)?.iter())))
    }),
    Function::scalar(&["ARRAY_COMPACT"], 1..=1, |call| {
        call.kernel(SqlType::Array, [call.array(0)?])
            .map(|row| array_of(row.array(0)?.iter().filter(|element| !is_either_null(*element))))
    }),
    Function::scalar(&["ARRAY_FLATTEN"], 1..=1, |call| call.kernel(SqlType::Array, [call.array(0)?]).map(flatten)),
    Function::scalar(&["ARRAY_GENERATE_RANGE"], 2..=3, |call| {
        call.kernel(SqlType::Array, [call.integer(0)?, call.integer(1)?, call.integer_or(2, 1)?]).map_with(range)
    }),
    Function::scalar(&["ARRAY_REMOVE_AT"], 2..=2, |call| {
        call.kernel(SqlType::Array, [call.array(0)?, call.integer(1)?]).map(|row| {
            let array = row.array(0)?;
            let removed = from_front(row.integer(1), array.len());
            array_of((0..).zip(array.iter()).filter(|(index, _)| *index != removed).map(|(_, element)| element))
        })
    }),
    Function::scalar(&["ARRAY_REPEAT"], 2..=2, |call| {
        call.kernel(SqlType::Array, [call.arg(0)?, call.integer(1)?]).with_nulls().map(|row| match row.is_null(1) {
            true => Ok(Value::Null),
            false => array_of(repeat_n(row.element(0)?.view(), at_least_zero(row.integer(1)))),
        })
    }),
    Function::scalar(&["ARRAY_REVERSE"], 1..=1, |call| {
        call.kernel(SqlType::Array, [call.array(0)?]).map(|row| array_of(row.array(0)?.iter().rev()))
    }),
    Function::scalar(&["ARRAY_SLICE"], 3..=3, |call| {
        call.kernel(SqlType::Array, [call.array(0)?, call.integer(1)?, call.integer(2)?]).map(|row| {
            let array = row.array(0)?;
            let [start, end] = [1, 2].map(|argument| at_least_zero(from_front(row.integer(argument), array.len())));
            array_of(array.iter().take(end).skip(start))
        })
    }),
    Function::scalar(&["ARRAY_TO_STRING"], 2..=2, join),
    Function::scalar(&["ARRAYS_ZIP"], 1..=MANY, zip),
];

pub(super) fn array_of<'a>(elements: impl IntoIterator<Item = VariantRef<'a>>) -> Result<Value<'static>> {
    Variant::array(elements).map(Value::Variant)
}

pub(super) fn is_either_null(element: VariantRef) -> bool {
    element.is_undefined() || element.is_json_null()
}

/// A position that counts from the back if it is negative. The result may still lie outside the array.
fn from_front(position: i64, length: usize) -> i64 {
    if position < 0 { position + length as i64 } else { position }
}

fn construct(call: &Call, keeps_nulls: bool) -> Result<Typed> {
    call.kernel(SqlType::Array, call.args.clone()).with_nulls().map_with(move |builder: &mut VariantBuilder, row| {
        builder.begin_array()?;
        for argument in (0..row.width()).filter(|argument| keeps_nulls || !row.is_null(*argument)) {
            builder.push(&row.value(argument), row.sql_type(argument))?;
        }
        builder.end();
        Ok(builder.finish().into())
    })
}

/// Inserts at `position`, or else at the end. A position outside the array leaves a gap of `undefined`.
fn insert(call: &Call, element: Typed, position: Option<Typed>) -> Result<Typed> {
    let args = [call.array(0)?, element].into_iter().chain(position).collect_vec();
    call.kernel(SqlType::Array, args).with_nulls().map(|row| {
        let has_position = row.width() > 2;
        if row.is_null(0) || (has_position && row.is_null(2)) {
            return Ok(Value::Null);
        }
        let (array, element) = (row.array(0)?, row.element(1)?);
        let at = if has_position { from_front(row.integer(2), array.len()) } else { array.len() as i64 };
        let gap = |size: usize| repeat_n(VariantRef::UNDEFINED, size);
        let before = array.iter().take(at_least_zero(at)).chain(gap(at_least_zero(at).saturating_sub(array.len())));
        let after = gap(at_least_zero(at.saturating_neg())).chain(array.iter().skip(at_least_zero(at)));
        array_of(before.chain(once(element.view())).chain(after))
    })
}

fn flatten(row: Row<'_>) -> Result<Value<'_>> {
    let mut arrays = Vec::new();
    for element in row.array(0)?.iter() {
        if is_either_null(element) {
            return Ok(Value::Null);
        }
        arrays.push(element.as_array().ok_or_else(|| {
            Error::new(NOT_AN_ARRAY, "Not an array: 'Input argument to ARRAY_FLATTEN is not an array of arrays'")
        })?);
    }
    array_of(arrays.into_iter().flat_map(|array| array.iter()))
}

fn range<'a>(builder: &mut VariantBuilder, row: Row<'a>) -> Result<Value<'a>> {
    let (start, stop, step) = (row.count(0), row.count(1), row.count(2));
    if step == 0 {
        return Err(Error::bad_data("The step of ARRAY_GENERATE_RANGE cannot be 0"));
    }
    let length = if (start < stop) == (step > 0) { start.abs_diff(stop).div_ceil(step.unsigned_abs()) } else { 0 };
    builder.begin_array()?;
    builder.expect_members(usize::try_from(length).unwrap_or(usize::MAX))?;
    let mut digits = start;
    for _ in 0..length {
        builder.push_number(Decimal { digits, scale: 0 })?;
        digits = digits.saturating_add(step);
    }
    builder.end();
    Ok(builder.finish().into())
}

fn join(call: &Call) -> Result<Typed> {
    let settings = call.settings().clone();
    call.kernel(SqlType::TEXT, [call.array(0)?, call.text(1)?]).map(move |row| {
        let mut joined = String::new();
        for (index, element) in row.array(0)?.iter().enumerate() {
            let text = convert(element.to_value(), SqlType::Variant, SqlType::TEXT, &settings)?;
            joined.extend([if index == 0 { "" } else { row.text(1) }, text.as_text().unwrap_or_default()]);
            check_value_size(joined.len())?;
        }
        Ok(joined.into())
    })
}

fn zip(call: &Call) -> Result<Typed> {
    let args: Vec<_> = (0..call.args.len()).map(|index| call.array(index)).try_collect()?;
    let keys = (1..=args.len()).map(|position| format!("${position}")).collect_vec();
    call.kernel(SqlType::Array, args).map_with(move |builder: &mut VariantBuilder, row| {
        let arrays: Vec<_> = (0..row.width()).map(|argument| row.array(argument)).try_collect()?;
        let longest = arrays.iter().map(|array| array.len()).max().unwrap_or(0);
        builder.begin_array()?;
        // Arrays that are all empty give one empty object.
        for index in 0..longest.max(1) {
            builder.begin_object()?;
            for (key, array) in keys.iter().zip(&arrays).filter(|_| longest > 0) {
                builder.key(key);
                builder.push_variant(array.get(index).map_or(VariantRef::JSON_NULL, VariantRef::or_json_null))?;
            }
            builder.end();
        }
        builder.end();
        Ok(builder.finish().into())
    })
}
