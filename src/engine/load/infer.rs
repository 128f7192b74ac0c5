//! INFER_SCHEMA, and the tables that USING TEMPLATE makes of its rows.

use std::collections::HashMap;

use futures::FutureExt;
use itertools::Itertools;
use sqlparser::ast::Query;
use tokio_util::sync::CancellationToken;

use super::{blocking, file, file_format, unless_canceled};
use crate::engine::Execution;
use crate::engine::system::{Reading, ReadingFunction};
use crate::formats::{FileColumn, FileFormat, FileType};
use crate::functions::Call;
use crate::stage::Location;
use crate::syntax::Source;
use crate::syntax::ddl::ColumnDefinition;
use crate::syntax::options::{OptionValue, Options, invalid_value};
use crate::syntax::stage::{StageName, StagePath};
use crate::types::limits::MAX_NAMED_FILES;
use crate::types::variant::Decoded;
use crate::types::{Code, Error, Result, ResultColumn, Rows, SqlType, Value, VariantRef, quote_literal};

pub(in crate::engine) const INFER_SCHEMA: ReadingFunction = ReadingFunction {
    name: "INFER_SCHEMA",
    parameters: &[
        "LOCATION",
        "FILE_FORMAT",
        "FILES",
        "IGNORE_CASE",
        "MAX_FILE_COUNT",
        "MAX_RECORDS_PER_FILE",
        "KIND",
        "INFER_NESTED_TYPES",
    ],
    read: infer_schema,
};

struct Inference {
    location: Location,
    format: FileFormat,
    names: Option<Vec<String>>,
    ignores_case: bool,
    most_files: usize,
    most_rows: u64,
}

fn infer_schema(execution: &Execution, call: &Call) -> Result<Reading> {
    let name = |index: usize| INFER_SCHEMA.parameters[index];
    let required = |index| {
        let missing =
            || Error::compilation(Code::TOO_FEW_ARGUMENTS, format!("INFER_SCHEMA needs a value for {}.", name(index)));
        call.constant_text(index)?.ok_or_else(missing)
    };
    let flag = |index| Ok::<_, Error>(call.has(index) && call.constant(index, SqlType::Boolean)? == true.into());
    let limit = |index| match call.constant_integer(index)? {
        Some(count @ ..=0) => Err(invalid_value(name(index), &OptionValue::Bare(count.to_string()))),
        count => Ok(count.map_or(u64::MAX, i64::unsigned_abs)),
    };
    if let Some(kind) = call.constant_text(6)?.filter(|kind| !kind.eq_ignore_ascii_case("STANDARD")) {
        return Err(Error::unsupported(format!("INFER_SCHEMA with KIND => {}", quote_literal(&kind))));
    } else if flag(7)? {
        return Err(Error::unsupported("INFER_NESTED_TYPES => TRUE"));
    }
    let path = StagePath::from_text(&required(0)?, call.settings())?;
    if matches!(path.stage, StageName::Table(_) | StageName::Url(_)) {
        return Err(Error::semantic("INFER_SCHEMA reads only named stages and the user's stage."));
    }
    let resolver = call.environment.resolver(&execution.snapshot.catalog, "COPY");
    let inference = Inference {
        location: execution.engine.locate(&resolver, &call.environment.user, &path, &Options::new())?.location,
        format: file_format(&resolver, &OptionValue::Text(required(1)?), call.settings())?,
        names: file_names(call)?,
        ignores_case: flag(3)?,
        most_files: limit(4)? as usize,
        most_rows: limit(5)?,
    };
    if inference.format.is_auto() {
        execution.notice_auto_type();
    } else if matches!(inference.format.kind, FileType::Xml(_)) {
        return Err(Error::semantic("INFER_SCHEMA does not support XML."));
    }
    Ok(blocking(move |canceled| inference.run(canceled)).boxed())
}

fn file_names(call: &Call) -> Result<Option<Vec<String>>> {
    let Some(value) = call.args.get(2).and_then(|files| files.constant()) else { return Ok(None) };
    let names = match value.as_variant().and_then(VariantRef::as_array) {
        Some(names) => Some(names.iter().filter_map(VariantRef::as_text).unique().map_into().collect_vec()),
        None => value.as_text().map(|name| vec![name.to_owned()]),
    };
    if names.as_ref().is_some_and(|names| names.len() > MAX_NAMED_FILES) {
        return Err(Error::compilation(
            Code::INVALID_VALUE,
            format!("FILES may name at most {MAX_NAMED_FILES} files."),
        ));
    }
    Ok(names)
}

impl Inference {
    fn run(&self, canceled: &CancellationToken) -> Result<Rows> {
        let Self { location, format, .. } = self;
        let paths = match &self.names {
            Some(names) => names.iter().map(|name| location.stored_path(name)).collect_vec(),
            None => location.list(None)?.into_iter().map(|file| file.stored_path).collect(),
        };
        let (mut columns, mut places) = (Vec::<(FileColumn, Vec<&str>)>::new(), HashMap::new());
        let (mut files_with_columns, mut is_csv) = (0, format.as_csv().is_some());
        for path in paths.iter().take(self.most_files) {
            unless_canceled(canceled)?;
            let name = location.path_in_errors(path);
            let input = file::open(location, format, path)?;
            let found = if format.is_auto() {
                let description = format.describe(path, input, self.most_rows, false);
                description.inspect(|it| is_csv |= it.is_csv() && !it.columns.is_empty()).map(|it| it.columns)
            } else {
                format.infer(path, input, self.most_rows, false)
            };
            let found = found.map_err(|error| error.raise(name))?;
            files_with_columns += usize::from(!found.is_empty());
            for mut column in found {
                column.name = if self.ignores_case { column.name.to_uppercase() } else { column.name };
                let place = *places.entry(column.name.clone()).or_insert(columns.len());
                let Some((known, files)) = columns.get_mut(place) else {
                    columns.push((column, vec![name]));
                    continue;
                };
                (known.sql, known.nullable) =
                    (format.common_type(known.sql, column.sql), known.nullable || column.nullable);
                files.extend((files.last() != Some(&name)).then_some(name));
            }
        }
        columns.iter_mut().for_each(|(column, files)| column.nullable |= files.len() < files_with_columns);
        let rows = columns.iter().enumerate().map(|(place, (column, files))| self.row(place, column, files, is_csv));
        let text = |name| ResultColumn::new(name, SqlType::VARCHAR);
        let (nullable, order) =
            (ResultColumn::new("NULLABLE", SqlType::Boolean), ResultColumn::new("ORDER_ID", SqlType::INTEGER));
        Rows::from_values(
            vec![text("COLUMN_NAME"), text("TYPE"), nullable, text("EXPRESSION"), text("FILENAMES"), order],
            rows,
        )
    }

    fn row(&self, place: usize, column: &FileColumn, files: &[&str], is_csv: bool) -> Vec<Value<'static>> {
        let (name, sql) = (&column.name, spelt(column.settled_type()));
        let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
        let value = match is_csv {
            true => format!("${}", place + 1),
            false if self.ignores_case => format!("GET_IGNORE_CASE($1, {})", quote_literal(name)),
            false if is_plain => format!("$1:{name}"),
            false => format!("$1:\"{}\"", name.replace('"', "\"\"")),
        };
        let expression = format!("{value}::{sql}");
        vec![
            name.clone().into(),
            sql.into(),
            column.nullable.into(),
            expression.into(),
            files.join(", ").into(),
            place.into(),
        ]
    }
}

fn spelt(sql: SqlType) -> String {
    match sql {
        SqlType::Number { precision, scale } => format!("NUMBER({precision}, {scale})"),
        SqlType::Varchar { .. } => "TEXT".into(),
        SqlType::Float => "REAL".into(),
        _ => sql.base_name().into(),
    }
}

/// The columns that the query of USING TEMPLATE describes, in one array of objects.
pub(in crate::engine) async fn template_columns(
    execution: &mut Execution,
    source: &Source,
    query: &Query,
) -> Result<Vec<ColumnDefinition>> {
    let (bound, reads) = execution.bind(source, |binder| binder.query(query)).await?;
    let rows = execution.collect(bound, &reads).await?;
    let invalid = |why: &str| Error::semantic(format!("Invalid template: {why}."));
    let values = rows.values()?;
    let array = values.iter().flatten().exactly_one().ok().and_then(|value| value.as_variant()?.as_array());
    let array =
        array.filter(|array| !array.is_empty()).ok_or_else(|| invalid("template must be a non-null JSON array"))?;
    let column = |entry: VariantRef| {
        let member =
            |key: &str| entry.as_object()?.iter().find(|(own, _)| own.eq_ignore_ascii_case(key)).map(|it| it.1);
        let text =
            |key| member(key).and_then(VariantRef::as_text).ok_or_else(|| invalid(&format!("{key} field is missing")));
        let Some(Decoded::Boolean(nullable)) = member("NULLABLE").map(VariantRef::decode) else {
            return Err(invalid("NULLABLE field is missing"));
        };
        let written = execution.source(text("TYPE")?.into())?;
        let mut cursor = written.cursor();
        let sql = cursor.data_type().and_then(|sql| cursor.expect_end().map(|()| sql))?;
        let name = text("COLUMN_NAME")?;
        let name = if execution.settings().quoted_identifiers_ignore_case { name.to_uppercase() } else { name.into() };
        Ok(ColumnDefinition { name, sql: Some(sql), not_null: !nullable, ..ColumnDefinition::default() })
    };
    array.iter().map(column).collect()
}
