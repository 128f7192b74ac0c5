//! Everything that detection finds out about a file: its format, its columns, and how it writes their values.

use itertools::Itertools;

use super::table::Table;
use super::values::{Content, Field, Values};
use crate::formats::spelling::{DateOrder, Dates, DecimalMark, Numerals, Spelling};
use crate::formats::{FileColumn, FileFormat, Input, RowError, Target};
use crate::syntax::options::Options;
use crate::types::Error;
use crate::types::time::Moment;

#[derive(Debug, Clone, Default)]
pub struct Description {
    /// A format that Snowflake has.
    pub options: Options,
    pub columns: Vec<FileColumn>,
    /// One for each field of a CSV file. Other types have none.
    pub habits: Vec<Habit>,
    /// A line with delimiters and nothing else, which no format of Snowflake's skips.
    pub bare_line: Option<u64>,
    /// Whether records end in empty fields that have no name.
    pub has_surplus_fields: bool,
    /// Whether it holds documents that are not in UTF-8, as no format of Snowflake's allows.
    pub is_foreign_text: bool,
}

/// How a field's values are written, where a cast would not read them as they are meant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Habit {
    Plain,
    /// The first rows had no value to judge.
    Unseen,
    /// Digits whose leading zeros matter.
    Code,
    Numbers {
        has_decimal_comma: bool,
        groupings: Vec<char>,
    },
    /// There are no models if a cast reads them.
    Dates {
        models: Vec<String>,
        has_offset: bool,
    },
}

impl Description {
    pub(super) fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    pub fn is_csv(&self) -> bool {
        self.options.get("TYPE").and_then(|kind| kind.as_str()) == Some("CSV")
    }

    pub(super) fn add_fields(
        &mut self,
        values: &Values,
        spellings: &[Option<Spelling>],
        table: &Table,
        skipped: u64,
        is_whole: bool,
    ) {
        let name = |(index, field): (usize, &Field)| match field.name.as_str() {
            "" => FileColumn::untyped(format!("c{}", index + 1)),
            name => FileColumn::untyped(name),
        };
        self.columns = values.fields.iter().enumerate().map(name).collect();
        self.habits =
            values.fields.iter().zip(spellings).map(|(field, it)| habit(field, it.as_ref(), is_whole)).collect();
        (self.bare_line, self.has_surplus_fields) =
            (table.bare_lines.iter().copied().find(|line| *line > skipped), table.width > values.fields.len());
    }
}

fn habit(field: &Field, spelling: Option<&Spelling>, is_whole: bool) -> Habit {
    let is_code = |text: &str| text.len() > 1 && text.starts_with('0') && text.bytes().all(|it| it.is_ascii_digit());
    match (field.content(), spelling) {
        (Content::Numbers, _) if field.values.iter().any(|value| is_code(value)) => Habit::Code,
        (Content::Numbers, _) if is_whole && field.values.iter().all(|it| it.parse::<i128>().is_ok()) => Habit::Plain,
        (Content::Unknown, _) => Habit::Unseen,
        (Content::Numbers, Some(Spelling { numerals: Some(numerals), .. })) => {
            let has_decimal_comma = *numerals == Numerals::Known(DecimalMark::Comma);
            let mark = if has_decimal_comma { DecimalMark::Comma } else { DecimalMark::Point };
            // A later `1.234` would not fail, but be read as decimals.
            let unseen = (has_decimal_comma && !is_whole).then_some('.');
            let groupings = field.numerals().flat_map(|numeral| numeral.groupings(mark)).chain(unseen);
            Habit::Numbers { has_decimal_comma, groupings: groupings.unique().collect() }
        }
        (Content::Dates, Some(Spelling { dates: Some(Dates { order, .. }), .. })) => {
            let is_iso = |text: &str| text.as_bytes().get(4) == Some(&b'-') && Moment::detect(text).is_some();
            let models = field.dates().map(|date| date.model(order.unwrap_or(DateOrder::MonthFirst))).unique();
            let models = if field.values.iter().all(|value| is_iso(value)) { Vec::new() } else { models.collect() };
            Habit::Dates { models, has_offset: field.dates().any(|date| date.has_offset()) }
        }
        _ => Habit::Plain,
    }
}

impl FileFormat {
    /// Detects the format of a file under `TYPE = AUTO`, and then finds its columns as [`Self::infer`] does.
    pub fn describe(
        &self,
        name: &str,
        input: Input,
        most_rows: u64,
        skips_bad_rows: bool,
    ) -> Result<Description, RowError> {
        let target = Target::of_records();
        let (inspection, input) = self.inspect_for(name, input, &target, true);
        let undetected = || RowError::at_start(Error::internal("only TYPE = AUTO describes a file"));
        if let Some(refusal) = &inspection.refusal {
            return Err(refusal.clone());
        }
        let mut description = inspection.detected.clone().ok_or_else(undetected)?;
        let found = inspection.format.infer_into(&inspection.target, name, input, most_rows, skips_bad_rows);
        let found = found.map_err(|error| inspection.explained(error))?;
        if description.is_csv() {
            description.columns.iter_mut().zip(found).for_each(|(column, found)| column.sql = found.sql);
        } else {
            description.columns = found;
        }
        Ok(description)
    }
}
