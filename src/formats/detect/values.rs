//! What the first values of a file show of how it writes numbers and dates.

use std::borrow::Cow;

use itertools::Itertools;

use super::header::is_void;
use crate::formats::csv::SampleRow;
use crate::formats::spelling::{DateOrder, Dates, DecimalMark, Numeral, Numerals, Spelling, WrittenDate};
use crate::formats::{Matching, Target};
use crate::syntax::file_format::DECIMAL_SEPARATOR;
use crate::syntax::options::{OptionValue, Options};
use crate::types::SqlType;
use crate::types::limits::{DETECTION_ROWS, MAX_REMEMBERED_KEYS};
use crate::types::time::Format;
use crate::types::variant::JsonParser;

/// A field of a CSV file, or a member of JSON objects.
#[derive(Default)]
pub struct Field<'t> {
    pub name: String,
    /// Without those that stand for no value.
    pub values: Vec<Cow<'t, str>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Numbers,
    Dates,
    Text,
    /// It has held nothing so far.
    Unknown,
}

/// The first values of a file.
#[derive(Default)]
pub struct Values<'t> {
    pub fields: Vec<Field<'t>>,
    /// `None` for documents.
    delimiter: Option<String>,
}

/// What all of the evidence points to. `Err` if some of it disagrees.
type Verdict<T> = Result<Option<T>, ()>;

fn verdict<T: PartialEq>(mut evidence: impl Iterator<Item = T>) -> Verdict<T> {
    let Some(first) = evidence.next() else { return Ok(None) };
    if evidence.all(|other| other == first) { Ok(Some(first)) } else { Err(()) }
}

/// What the fields together show, for one that shows nothing itself.
fn shared<T: PartialEq + Copy>(verdicts: &[Verdict<T>]) -> Option<T> {
    let all: Vec<_> = verdicts.iter().copied().try_collect().ok()?;
    verdict(all.into_iter().flatten()).ok()?
}

impl Field<'_> {
    pub fn numerals(&self) -> impl Iterator<Item = Numeral<'_>> {
        self.values.iter().filter_map(|value| Numeral::parse(value))
    }

    pub fn dates(&self) -> impl Iterator<Item = WrittenDate<'_>> {
        self.values.iter().filter_map(|value| WrittenDate::parse(value))
    }

    fn mark(&self) -> Verdict<DecimalMark> {
        verdict(self.numerals().filter_map(|numeral| numeral.proves))
    }

    pub fn order(&self) -> Verdict<DateOrder> {
        verdict(self.dates().filter_map(|date| date.proves()))
    }

    /// What most of its values are.
    pub fn content(&self) -> Content {
        let first = &self.values[..self.values.len().min(DETECTION_ROWS)];
        let are_most = |is_one: fn(&str) -> bool| first.iter().filter(|value| is_one(value)).count() * 2 > first.len();
        match first {
            [] => Content::Unknown,
            _ if are_most(|text| Numeral::parse(text).is_some_and(|it| !it.may_be_code())) => Content::Numbers,
            _ if are_most(|text| WrittenDate::parse(text).is_some()) => Content::Dates,
            _ => Content::Text,
        }
    }
}

impl<'t> Values<'t> {
    pub fn of_rows(rows: &'t [SampleRow], names: &[String], width: usize, delimiter: Option<&str>) -> Self {
        let field = |index: usize| Field {
            name: names.get(index).cloned().unwrap_or_default(),
            values: rows.iter().map(|row| row.text(index)).filter(|text| !is_void(text)).map(Cow::Borrowed).collect(),
        };
        Self { fields: (0..width).map(field).collect(), delimiter: Some(delimiter.unwrap_or_default().into()) }
    }

    /// The strings in the objects that are at the top of the text, or within its outer array.
    pub fn of_json(text: &str, most: usize) -> Self {
        let (mut parser, mut rest, mut fields) = (JsonParser::default(), text, Vec::<Field>::new());
        parser.allow_duplicates = true;
        for _ in 0..most {
            rest = rest.trim_start_matches(['[', ']', ',', ' ', '\t', '\r', '\n']);
            let Ok(Some((document, length))) = parser.view_first(rest.as_bytes()) else { break };
            for (key, value) in document.as_object().into_iter().flat_map(|object| object.iter()) {
                let place = fields.iter().position(|field| field.name == key).unwrap_or(fields.len());
                if place == fields.len() && place < MAX_REMEMBERED_KEYS {
                    fields.push(Field { name: key.into(), values: Vec::new() });
                }
                if let Some((field, text)) = fields.get_mut(place).zip(value.as_text().map(str::trim)) {
                    field.values.extend((!is_void(text)).then(|| text.to_owned().into()));
                }
            }
            rest = rest.get(length..).unwrap_or_default();
        }
        Self { fields, delimiter: None }
    }

    /// The index of the field that the target's column of this index takes.
    pub fn field_of(&self, target: &Target, index: usize) -> Option<usize> {
        let column = &target.columns[index];
        let field = match target.matching {
            Matching::Name { .. } => self.fields.iter().position(|it| target.names_match(&column.name, &it.name))?,
            _ if self.delimiter.is_none() => return None,
            Matching::InOrder => index,
            Matching::Numbered => column.position.checked_sub(1)?,
            Matching::Record => return None,
        };
        (field < self.fields.len()).then_some(field)
    }

    /// How to read each of the target's columns, or each field if the target takes whole CSV records.
    pub fn spellings(&self, target: &Target, given: &Options) -> Vec<Option<Spelling>> {
        let has_types = target.is_table();
        let columns = (0..target.columns.len()).map(|it| (self.field_of(target, it), target.columns[it].sql));
        // Each field that is read, and its column's type.
        let wanted: Vec<(Option<usize>, Option<SqlType>)> = match target.matching {
            _ if !has_types && self.delimiter.is_none() => return Vec::new(),
            Matching::Record => (0..self.fields.len()).map(|field| (Some(field), None)).collect(),
            _ => columns.map(|(field, sql)| (field, has_types.then_some(sql))).collect(),
        };
        let content = |field: Option<usize>, sql: Option<SqlType>| match sql {
            Some(SqlType::Number { .. } | SqlType::Float) => Content::Numbers,
            Some(SqlType::Date | SqlType::Timestamp { .. }) => Content::Dates,
            Some(_) => Content::Text,
            None => field.map_or(Content::Unknown, |field| self.fields[field].content()),
        };
        let type_of = |field| wanted.iter().find(|(own, _)| *own == Some(field)).and_then(|(_, sql)| *sql);
        let (mut marks, mut orders) = (Vec::new(), Vec::new());
        for (index, field) in self.fields.iter().enumerate() {
            let content = content(Some(index), type_of(index));
            marks.push(if content == Content::Numbers { field.mark() } else { Ok(None) });
            orders.push(if content == Content::Dates { field.order() } else { Ok(None) });
        }
        let (file_mark, file_order) = (shared(&marks), shared(&orders));
        let spelling = |&(field, sql): &(Option<usize>, Option<SqlType>)| {
            let mark = field.map_or(Ok(None), |field| marks[field]).map(|own| own.or(file_mark));
            let order = field.map_or(Ok(None), |field| orders[field]).map(|own| own.or(file_order));
            let numerals = || Some(self.numerals(mark, sql, given));
            let dates = || self.dates(field, order, sql, target, given);
            match content(field, sql) {
                Content::Numbers => Some(Spelling { numerals: numerals(), dates: None }),
                Content::Dates => Some(Spelling { numerals: None, dates: Some(dates()?) }),
                Content::Unknown => Some(Spelling { numerals: numerals(), dates: dates() }),
                Content::Text => None,
            }
        };
        wanted.iter().map(spelling).collect()
    }

    fn numerals(&self, mark: Verdict<DecimalMark>, sql: Option<SqlType>, given: &Options) -> Numerals {
        let given = given.get(DECIMAL_SEPARATOR).and_then(OptionValue::as_str).and_then(DecimalMark::named);
        // Where decimals take the comma, spreadsheets separate fields by semicolons or tabs.
        let may_be_grouped = matches!(self.delimiter.as_deref(), Some(";" | "\t"))
            || matches!(sql, Some(SqlType::Number { scale: 0, .. }));
        match (given, mark) {
            (Some(mark), _) | (None, Ok(Some(mark))) => Numerals::Known(mark),
            (None, Ok(None)) if !may_be_grouped => Numerals::PointPresumed,
            _ => Numerals::Unknown,
        }
    }

    /// `None` where a format that the user gave reads the text as it stands.
    fn dates(
        &self,
        field: Option<usize>,
        order: Verdict<DateOrder>,
        sql: Option<SqlType>,
        target: &Target,
        given: &Options,
    ) -> Option<Dates> {
        let types = sql.map_or(vec![SqlType::Date, SqlType::TIMESTAMP_NTZ], |sql| vec![sql]);
        if types.iter().any(|sql| !target.settings.input_format(*sql).is_auto()) {
            return None;
        }
        let models = ["DATE_FORMAT", "TIMESTAMP_FORMAT"].into_iter().filter_map(|name| given.get(name)?.as_str());
        let given = models.map(Format::new).filter(|format| !format.is_auto()).collect_vec();
        // A format for dates also says in which order the timestamps are, and the reverse.
        let order_of = |format: &Format| {
            let model = format.model().to_ascii_uppercase();
            let is_day_first = model.find("DD")? < model.find("MM")?;
            (!model.starts_with('Y')).then_some(if is_day_first { DateOrder::DayFirst } else { DateOrder::MonthFirst })
        };
        // No country that separates fields by semicolons writes `03.04.2026` for March.
        let is_dotted = field.and_then(|field| self.fields[field].dates().next()).is_some_and(|date| date.is_dotted());
        let by_custom = (is_dotted && self.delimiter.as_deref() == Some(";")).then_some(DateOrder::DayFirst);
        let order = match order {
            Ok(shown) => given.iter().find_map(order_of).or(shown).or(by_custom),
            Err(()) => given.iter().find_map(order_of),
        };
        Some(Dates {
            order,
            given,
            century_start: target.settings.two_digit_century_start as i32,
            is_typed: sql.is_some(),
            has_times: sql.map(|sql| sql != SqlType::Date),
        })
    }
}
