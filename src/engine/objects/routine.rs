//! What functions and procedures share.

use itertools::Itertools;

use crate::catalog::{Catalog, Object, Parameter, Returns, SqlFunction};
use crate::syntax::spell;
use crate::types::{Code, Error, Result, ResultColumn, Rows, SqlType};

const AMBIGUOUS_OVERLOAD: Code = Code::new(949, "42723");

pub fn has_hint(function: &SqlFunction, hint: &str) -> bool {
    function.hints.iter().any(|own| own == hint)
}

pub(super) fn required_types(function: &SqlFunction) -> Vec<&'static str> {
    let required = function.parameters.iter().filter(|parameter| parameter.default.is_none());
    required.map(|parameter| parameter.sql.base_name()).collect()
}

/// `(A NUMBER, B VARCHAR)`, with each type as `spell_type` gives it.
pub fn signature(function: &SqlFunction, spell_type: fn(&Parameter) -> String) -> String {
    let parameter = |parameter: &Parameter| format!("{} {}", spell(&parameter.name), spell_type(parameter));
    format!("({})", function.parameters.iter().map(parameter).join(", "))
}

pub fn result_type(function: &SqlFunction, spell_type: fn(&SqlType) -> String) -> String {
    match &function.returns {
        Returns::Value(sql) => spell_type(sql),
        Returns::Table(columns) => {
            let mut columns = columns.iter().map(|(name, sql)| format!("{} {}", spell(name), spell_type(sql)));
            format!("TABLE ({})", columns.join(", "))
        }
    }
}

pub(super) fn check_parameters(function: &SqlFunction) -> Result<()> {
    if let Some(name) = function.parameters.iter().map(|parameter| &parameter.name).duplicates().next() {
        return Err(Error::semantic(format!("Argument '{name}' repeats in the function's signature.")));
    }
    if !function.parameters.is_sorted_by_key(|parameter| parameter.default.is_some()) {
        return Err(Error::semantic("Optional arguments must come after the required ones."));
    }
    Ok(())
}

/// `None` if it returns a table.
pub fn scalar_type(object: &Object) -> Option<SqlType> {
    match object.as_routine()?.returns {
        Returns::Value(sql) => Some(sql),
        Returns::Table(_) => None,
    }
}

/// Optional parameters do not tell overloads apart.
pub(super) fn check_overloads(catalog: &Catalog, object: &Object) -> Result<()> {
    let key = |it: &Object| (it.session, it.as_routine().map(required_types));
    let overloads = catalog.named(object.parent, object.kind().namespace(), &object.name);
    if overloads.into_iter().any(|other| other.id != object.id && key(other) == key(object)) {
        let (kind, name) = (object.kind().keyword(), &object.name);
        let text = format!("Cannot overload {kind} '{name}' as it would cause ambiguous {kind} overloading.");
        return Err(Error::compilation(AMBIGUOUS_OVERLOAD, text));
    }
    Ok(())
}

/// The rows of DESC.
pub(super) fn property_rows<const N: usize>(properties: [(&'static str, String); N]) -> Result<Rows> {
    let columns = ["property", "value"].map(|name| ResultColumn::new(name, SqlType::VARCHAR)).into();
    Rows::from_values(columns, properties.map(|(property, value)| vec![property.into(), value.into()]))
}
