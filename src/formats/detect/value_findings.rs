//! Finds the numbers and dates that a format cannot read, or may read wrongly.

use itertools::Itertools;

use super::dialect::{bare_option, text_option};
use super::values::{Content, Field, Values};
use super::{Finding, excerpt};
use crate::formats::spelling::{
    DateOrder, DecimalMark, Numeral, WrittenDate, compact_model, format_option, is_small_count,
};
use crate::formats::{Matching, Target};
use crate::syntax::file_format::DECIMAL_SEPARATOR;
use crate::types::time::Moment;
use crate::types::{Settings, SqlType};

/// The first finding for each option. `has_semicolons` says that the file may come from where decimals take a comma.
pub fn of(values: &Values, target: &Target, has_semicolons: bool) -> Vec<Finding> {
    let of_column = |index: usize| {
        let (column, field) = (&target.columns[index], &values.fields[values.field_of(target, index)?]);
        // A transformation takes text, so only the values say what it will be cast to.
        let sql = match (target.matching == Matching::Numbered).then(|| field.content()) {
            None => column.sql,
            Some(Content::Numbers) => SqlType::Float,
            Some(Content::Dates) if field.dates().any(|date| date.has_time()) => SqlType::TIMESTAMP_NTZ,
            Some(Content::Dates) => SqlType::Date,
            Some(_) => return None,
        };
        let (topic, finding) = match sql {
            SqlType::Number { .. } | SqlType::Float => ("numbers", numbers(&column.name, field, sql, has_semicolons)?),
            SqlType::Date | SqlType::Timestamp { .. } => {
                (format_option(sql), dates(&column.name, field, sql, &target.settings)?)
            }
            _ => return None,
        };
        Some((topic, Finding { concerns_cast: target.matching == Matching::Numbered, ..finding }))
    };
    let all = (0..target.columns.len()).filter_map(of_column);
    all.unique_by(|(topic, _)| *topic).map(|(_, finding)| finding).collect()
}

fn numbers(name: &str, field: &Field, sql: SqlType, has_semicolons: bool) -> Option<Finding> {
    let first =
        |is_wanted: fn(Numeral) -> bool| field.values.iter().find(|it| Numeral::parse(it).is_some_and(is_wanted));
    if let Some(text) = first(|numeral| numeral.is_foreign()) {
        let has_commas = field.numerals().any(|numeral| numeral.proves == Some(DecimalMark::Comma));
        let habit = match field.numerals().find_map(|numeral| numeral.proves) {
            _ if has_commas => "decimal commas",
            None if text.contains(',') => "decimal commas or thousands separators",
            _ => "thousands separators",
        };
        let cause = format!(
            "{name} has {habit}, as in {}, which Snowflake reads only through REPLACE in a transformation",
            excerpt(text)
        );
        return Some(Finding::new(cause, [bare_option("TYPE", "AUTO")]));
    }
    let is_rounded = has_semicolons && sql.is_number() && sql.scale() < 3;
    let is_undecided = is_rounded && field.numerals().all(|numeral| numeral.proves.is_none());
    let text = excerpt(is_undecided.then(|| first(|numeral| numeral.is_ambiguous()))??);
    let cause =
        format!("{text} in {name} is read with a decimal point and rounded, but the point may separate thousands");
    Some(Finding::new(cause, [bare_option("TYPE", "AUTO"), text_option(DECIMAL_SEPARATOR, ",")]).silent())
}

fn dates(name: &str, field: &Field, sql: SqlType, settings: &Settings) -> Option<Finding> {
    let (option, format, order) = (format_option(sql), settings.input_format(sql), field.order().ok().flatten());
    let texts = || field.values.iter().map(|text| &**text);
    let written = || texts().filter_map(|text| Some((text, WrittenDate::parse(text)?)));
    let is_read = |text: &str| match format.is_auto() {
        true => Moment::detect(text).is_some(),
        false => format.read(text, settings.two_digit_century_start as i32).is_some(),
    };
    let mend = |cause: String, date: WrittenDate| match order.or(date.proves()) {
        None if date.is_ambiguous() => Finding::new(format!("{cause}: set {}", date.choices(option, None)), []),
        order => Finding::new(cause, [text_option(option, &date.model(order.unwrap_or(DateOrder::DayFirst)))]),
    };
    if let Some((text, date)) = written().find(|(text, _)| !is_read(text)) {
        // Under a format of the user's, one stray value says nothing of the rest.
        let is_usual = format.is_auto() || written().all(|(text, date)| !is_read(text) || date.proves().is_none());
        let date =
            written().map(|(_, date)| date).find(|other| other.is_ambiguous() && order.is_none()).unwrap_or(date);
        return is_usual.then(|| mend(format!("{name} has dates such as {}", excerpt(text)), date));
    } else if !format.is_auto() {
        return None;
    }
    let finding = if let Some((text, date)) = written().find(|(_, date)| date.has_short_year()) {
        mend(format!("{} in {name} is read as a year of the first century", excerpt(text)), date)
    } else if let Some((text, date)) = written().find(|(_, date)| date.is_ambiguous()).filter(|_| order.is_none()) {
        let cause = format!("{} in {name} is read month-first, but may be day-first", excerpt(text));
        Finding::new(format!("{cause}: set {}", date.choices(option, None)), [])
    } else if let Some((text, model)) = texts().find_map(|text| Some((text, compact_model(text)?))) {
        Finding::new(
            format!("{} in {name} is read as a count since 1970", excerpt(text)),
            [text_option(option, model.model())],
        )
    } else {
        let text = excerpt(texts().find(|text| is_small_count(text))?);
        Finding::new(
            format!("{text} in {name} is taken for seconds since 1970, but may count a spreadsheet's days"),
            [],
        )
    };
    Some(finding.silent())
}
