//! THAW$DETECT_FORMAT: the statements that load a file on Snowflake as `TYPE = AUTO` loads it here.

use std::collections::HashSet;

use futures::FutureExt;
use itertools::Itertools;

use super::{blocking, file, format_options};
use crate::engine::Execution;
use crate::engine::system::Action;
use crate::formats::{Description, FileColumn, FileFormat, Habit, written_options};
use crate::functions::Call;
use crate::stage::Location;
use crate::syntax::file_format::options_for_type;
use crate::syntax::options::{OptionValue, Options};
use crate::syntax::spell;
use crate::syntax::stage::StagePath;
use crate::types::limits::{MAX_IDENTIFIER_CHARS, MAX_PRECISION};
use crate::types::{Error, Result, SqlType, quote_literal};

const SETTLING: &str = "To settle what is ambiguous, create a format with TYPE = AUTO and that option, and name it as \
    the second argument.";

/// A column of the table, and what fills it.
struct Field<'a> {
    name: String,
    sql: SqlType,
    habit: &'a Habit,
    /// How a query names it: `$3`.
    value: String,
}

pub(in crate::engine) fn detect_format(execution: &Execution, call: &Call) -> Result<Action> {
    call.expect_arity(1..=2)?;
    let written = call.constant_text(0)?.unwrap_or_default();
    let path = StagePath::from_text(&written, call.settings())?;
    let resolver = call.environment.resolver(&execution.snapshot.catalog, "COPY");
    let location = execution.engine.locate(&resolver, &call.environment.user, &path, &Options::new())?.location;
    let given = call.constant_text(1)?.map(|name| format_options(&resolver, &OptionValue::Text(name), call.settings()));
    let format = FileFormat::new(&options_for_type(&given.transpose()?.unwrap_or_default(), "AUTO")?)?;
    Ok(blocking(move |_| detect(&location, &format, &written)).boxed())
}

fn detect(location: &Location, format: &FileFormat, written: &str) -> Result<String> {
    let files = location.list(None)?;
    let first = files.iter().find(|file| file.stamp.size > 0);
    let path = &first.ok_or_else(|| Error::semantic(format!("No file with data is at '{written}'.")))?.stored_path;
    let name = location.path_in_errors(path);
    let description = format.describe(path, file::open(location, format, path)?, u64::MAX, false).map_err(|error| {
        let is_ambiguous = error.message().contains("is ambiguous");
        if is_ambiguous { error.raise(name).with_hint(SETTLING) } else { error.raise(name) }
    })?;
    let mut notes = Vec::new();
    if files.len() > 1 {
        notes.push(format!("This describes {name:?}, the first of {} files. The others may differ.", files.len()));
    }
    if let Some(line) = description.bare_line {
        notes.push(format!("Lines with only delimiters, such as line {line}, will load as rows of NULLs."));
    }
    for field in fields(&description).iter().filter(|it| *it.habit == Habit::Unseen && !it.sql.is_text()) {
        notes.push(format!("{} is empty in the first rows, so check how its values are written.", field.name));
    }
    if description.is_foreign_text {
        notes.push("Convert the file to UTF-8 first: Snowflake has ENCODING only for CSV.".into());
    }
    let stem = name.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default();
    let statements = statements(&description, &plain_name(stem, "T"), &source(written));
    Ok(notes.into_iter().map(|note| format!("-- {note}")).chain(statements).join("\n"))
}

/// The path as a statement must write it.
fn source(written: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "@~%_./=$".contains(character);
    if written.chars().all(is_plain) { written.to_owned() } else { quote_literal(written) }
}

/// `ORDER_ID` for ` Order ID`. `prefix` goes before one that does not start with a letter.
fn plain_name(text: &str, prefix: &str) -> String {
    let words = text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()).join("_");
    let name = if words.starts_with(char::is_alphabetic) { words } else { format!("{prefix}{words}") };
    // That leaves room for a suffix.
    name.to_uppercase().chars().take(MAX_IDENTIFIER_CHARS / 2).collect()
}

fn statements(description: &Description, table: &str, source: &str) -> [String; 3] {
    let (mut options, fields) = (description.options.clone(), fields(description));
    let (from, matching) = if description.is_csv() {
        if description.has_surplus_fields {
            options.insert("ERROR_ON_COLUMN_COUNT_MISMATCH".into(), OptionValue::Bare("FALSE".into()));
        }
        add_date_formats(&mut options, &fields);
        let values = fields.iter().map(|field| field.converted(&options)).collect_vec();
        let is_plain = fields.iter().zip(&values).all(|(field, value)| field.value == *value);
        let query = format!("(\n  SELECT\n    {}\n  FROM {source}\n)", values.join(",\n    "));
        (if is_plain { source.to_owned() } else { query }, "")
    } else {
        let by_name = if fields.is_empty() { "" } else { " MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE" };
        add_date_formats(&mut options, &fields);
        (source.to_owned(), by_name)
    };
    let columns = match fields.is_empty() {
        true => "V VARIANT".to_owned(),
        false => fields.iter().map(|field| format!("{} {}", spell(&field.name), spelt(field.sql))).join(",\n  "),
    };
    let (format, table) = (spell(&format!("{table}_FORMAT")), spell(table));
    [
        format!("CREATE FILE FORMAT {format}\n  {};", written_options(&options).join("\n  ")),
        format!("CREATE TABLE {table} (\n  {columns}\n);"),
        format!("COPY INTO {table} FROM {from} FILE_FORMAT = (FORMAT_NAME = {format}){matching};"),
    ]
}

fn fields(description: &Description) -> Vec<Field<'_>> {
    let mut taken = HashSet::new();
    let field = |(index, column): (usize, &FileColumn)| {
        let habit = description.habits.get(index).unwrap_or(&Habit::Plain);
        // Members of documents find their columns by name.
        let wanted = if description.is_csv() { plain_name(&column.name, "C") } else { column.name.to_uppercase() };
        let mut names =
            std::iter::once(wanted.clone()).chain((2..=usize::MAX).map(|count| format!("{wanted}_{count}")));
        let name = names.find(|name| taken.insert(name.clone())).unwrap_or_default();
        let sql = match (column.settled_type(), habit) {
            (_, Habit::Code) => SqlType::VARCHAR,
            // Later files will have larger numbers.
            (SqlType::Number { scale, .. }, _) => SqlType::Number { precision: MAX_PRECISION, scale },
            (SqlType::Timestamp { .. }, Habit::Dates { has_offset: true, .. }) => SqlType::TIMESTAMP_TZ,
            (sql, _) => sql,
        };
        Field { name, sql, habit, value: format!("${}", index + 1) }
    };
    description.columns.iter().enumerate().map(field).collect()
}

/// Sets DATE_FORMAT if one model reads every date, and TIMESTAMP_FORMAT likewise.
fn add_date_formats(options: &mut Options, fields: &[Field]) {
    for option in ["DATE_FORMAT", "TIMESTAMP_FORMAT"] {
        let own = fields.iter().filter(|field| field.format_option() == Some(option));
        match own.map(Field::models).all_equal_value() {
            Ok([model]) => options.insert(option.into(), OptionValue::Text(model.clone())),
            _ => options.remove(option),
        };
    }
}

impl Field<'_> {
    fn format_option(&self) -> Option<&'static str> {
        match self.sql {
            SqlType::Date => Some("DATE_FORMAT"),
            SqlType::Timestamp { .. } => Some("TIMESTAMP_FORMAT"),
            _ => None,
        }
    }

    fn models(&self) -> &[String] {
        if let Habit::Dates { models, .. } = self.habit { models } else { &[] }
    }

    /// Its value, with whatever a format of these options cannot do to it.
    fn converted(&self, options: &Options) -> String {
        let replace = |text: String, from: char, to: &str| {
            format!("REPLACE({text}, {}, '{to}')", quote_literal(&from.to_string()))
        };
        match (self.habit, self.models().split_last()) {
            (Habit::Numbers { has_decimal_comma, groupings }, _) if self.sql.is_numeric() => {
                let digits = groupings.iter().fold(self.value.clone(), |text, mark| replace(text, *mark, ""));
                if *has_decimal_comma { replace(digits, ',', ".") } else { digits }
            }
            (_, Some((last, others))) if self.format_option().is_some_and(|option| !options.contains_key(option)) => {
                let read =
                    |model: &str| format!("TO_{}({}, {})", self.sql.base_name(), self.value, quote_literal(model));
                others.iter().rev().fold(read(last), |rest, model| format!("NVL(TRY_{}, {rest})", read(model)))
            }
            _ => self.value.clone(),
        }
    }
}

fn spelt(sql: SqlType) -> String {
    match sql {
        SqlType::Number { precision, scale } => format!("NUMBER({precision}, {scale})"),
        _ => sql.base_name().into(),
    }
}
