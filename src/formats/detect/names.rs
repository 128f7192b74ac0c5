//! Finds the names in a file that are nearly those of the table's columns.

use itertools::Itertools;

use super::excerpt;
use crate::formats::Target;
use crate::formats::target::loose_name;

/// The first column that the header names at another place than its own, and that place.
pub fn misplaced<'t>(target: &'t Target, names: &[String]) -> Option<(&'t str, usize)> {
    let names = names.iter().map(|name| loose_name(name)).collect_vec();
    target.columns.iter().enumerate().find_map(|(index, column)| {
        let own = loose_name(&column.name);
        let place = names.iter().position(|name| *name == own).filter(|_| names.get(index) != Some(&own))?;
        Some((column.name.as_str(), place))
    })
}

/// What to say of a name that would fill an otherwise empty column if it were in another case.
pub fn miscased<'n>(target: &Target, names: impl Iterator<Item = &'n str> + Clone) -> Option<String> {
    let is_filled = |column: &str| names.clone().any(|name| target.names_match(column, name.trim()));
    let mut unfilled = target.columns.iter().filter(|column| !is_filled(&column.name));
    let name = unfilled.find_map(|column| {
        names
            .clone()
            .find(|name| name.trim().to_uppercase() == column.name.to_uppercase() && !target.takes(name.trim()))
    })?;
    let advice = "set MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE";
    Some(format!("Field {} differs in case from its column: {advice}", excerpt(name)))
}
