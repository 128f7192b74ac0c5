//! Functions that make objects, or list their keys.

use itertools::Itertools;

use super::array_build::is_either_null;
use super::duplicate_key;
use crate::functions::{Accepts, Call, Function, MANY, Row, Star, Typed};
use crate::types::variant::VariantBuilder;
use crate::types::{Code, Error, Result, SqlType, Value, Variant, VariantRef};

const KEY_TYPE: Code = Code::new(2270, "22023");
const UNEQUAL_LENGTHS: Code = Code::new(215_001, "22000");
const KEY_NOT_TEXT: Code = Code::new(215_002, "22000");

pub(super) const FUNCTIONS: &[Function] = &[
    Function::scalar(&["OBJECT_CONSTRUCT"], 0..=MANY, |call| construct(call, false))
        .accepting(&[Accepts::Star(Star::Pairs)]),
    Function::scalar(&["OBJECT_CONSTRUCT_KEEP_NULL"], 0..=MANY, |call| construct(call, true))
        .accepting(&[Accepts::Star(Star::Pairs)]),
    Function::scalar(&["OBJECT_INSERT"], 3..=4, |call| {
        let updates = call.boolean_or(3, false)?;
        call.kernel(SqlType::Object, [call.object(0)?, call.text(1)?, call.arg(2)?, updates]).with_nulls().map(insert)
    }),
    Function::scalar(&["OBJECT_DELETE"], 2..=MANY, |call| select_fields(call, false)),
    Function::scalar(&["OBJECT_PICK"], 2..=MANY, |call| select_fields(call, true)),
    Function::scalar(&["OBJECT_KEYS"], 1..=1, |call| {
        call.kernel(SqlType::Array, [call.object(0)?]).map_with(|builder: &mut VariantBuilder, row| {
            builder.begin_array()?;
            row.object(0)?.iter().try_for_each(|(key, _)| builder.push_text(key))?;
            builder.end();
            Ok(builder.finish().into())
        })
    }),
    Function::scalar(&["ARRAYS_TO_OBJECT"], 2..=2, |call| {
        call.kernel(SqlType::Object, [call.array(0)?, call.array(1)?]).map_with(from_arrays)
    }),
];

fn construct(call: &Call, keeps_nulls: bool) -> Result<Typed> {
    let (name, given) = (call.name, call.args.len());
    if given % 2 == 1 {
        let text = format!("not enough arguments for function [{name}], expected {}, got {given}", given + 1);
        return Err(Error::positioned(Code::TOO_FEW_ARGUMENTS, text));
    }
    let args = call.args.iter().enumerate().map(|(index, arg)| match arg.sql() {
        _ if index % 2 == 1 => Ok(arg.clone()),
        SqlType::Varchar { .. } | SqlType::Variant | SqlType::Null => call.text(index),
        sql => {
            Err(Error::compilation(KEY_TYPE, format!("Function {name} does not support {sql} argument type for keys")))
        }
    });
    let kernel = call.kernel(SqlType::Object, args.collect::<Result<Vec<_>>>()?);
    kernel.with_nulls().map_with(move |builder: &mut VariantBuilder, row| {
        builder.begin_object()?;
        for (key, value) in (0..row.width()).tuples() {
            if row.is_null(key) || (row.is_null(value) && !keeps_nulls) {
                continue;
            }
            new_field(builder, row.text(key))?;
            match row.value(value) {
                Value::Null => builder.push_variant(VariantRef::JSON_NULL)?,
                present => builder.push(&present, row.sql_type(value))?,
            }
        }
        builder.end();
        Ok(builder.finish().into())
    })
}

fn new_field(builder: &mut VariantBuilder, key: &str) -> Result<()> {
    if builder.key(key) { Ok(()) } else { Err(duplicate_key(key)) }
}

/// A NULL value leaves its key out of the result, so updating with one removes the field.
fn insert(row: Row<'_>) -> Result<Value<'_>> {
    if row.is_null(0) || row.is_null(1) {
        return Ok(row.value(0));
    }
    let (object, key, value) = (row.object(0)?, row.text(1), row.element(2)?);
    if object.get(key).is_some() && row.value(3) != Value::Boolean(true) {
        return Err(duplicate_key(key));
    }
    Ok(Variant::object(object.iter().filter(|(other, _)| *other != key).chain([(key, value.view())]))?.into())
}

/// Keeps either the fields that the arguments name or the others. OBJECT_PICK also takes one array of names.
fn select_fields(call: &Call, keeps_named: bool) -> Result<Typed> {
    let takes_array = keeps_named && call.args.len() == 2 && call.arg(1)?.sql().is_semi_structured();
    let names = (1..call.args.len()).map(|index| if takes_array { call.array(index) } else { call.text(index) });
    let args: Vec<_> = [call.object(0)].into_iter().chain(names).try_collect()?;
    call.kernel(SqlType::Object, args).with_nulls().map(move |row| {
        if row.is_null(0) {
            return Ok(Value::Null);
        }
        let mut names = match takes_array && !row.is_null(1) {
            true => row.array(1)?.iter().filter_map(VariantRef::as_text).collect_vec(),
            false => (1..row.width()).filter(|name| !row.is_null(*name)).map(|name| row.text(name)).collect_vec(),
        };
        names.sort_unstable();
        let fields = row.object(0)?.iter().filter(|(key, _)| names.binary_search(key).is_ok() == keeps_named);
        Ok(Variant::object(fields)?.into())
    })
}

fn from_arrays<'a>(builder: &mut VariantBuilder, row: Row<'a>) -> Result<Value<'a>> {
    let (keys, values) = (row.array(0)?, row.array(1)?);
    if keys.len() != values.len() {
        return Err(Error::new(UNEQUAL_LENGTHS, "Key array and value array had unequal lengths in ARRAYS_TO_OBJECT"));
    }
    builder.begin_object()?;
    for (key, value) in keys.iter().zip(values.iter()).filter(|(key, _)| !is_either_null(*key)) {
        let not_text = || Error::new(KEY_NOT_TEXT, "Key supplied for ARRAYS_TO_OBJECT does not have string type");
        new_field(builder, key.as_text().ok_or_else(not_text)?)?;
        builder.push_variant(value.or_json_null())?;
    }
    builder.end();
    Ok(builder.finish().into())
}
