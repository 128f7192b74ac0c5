//! Reads files as a load would, to report on them: VALIDATION_MODE and VALIDATE.
//!
//! Load history keeps only a file's first error. VALIDATE finds the rest by reading the file again.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::metadata::FileFacts;
use super::projection::batch;
use super::{Loader, blocking, file, scan, unless_canceled};
use crate::catalog::{Object, ObjectKind};
use crate::engine::Execution;
use crate::engine::system::{Reading, ReadingFunction};
use crate::formats::{Category, RowError};
use crate::functions::Call;
use crate::storage::{Change, FileLoad, Record};
use crate::syntax::copy::CopyInto;
use crate::syntax::options::OptionValue;
use crate::syntax::stage::StageName;
use crate::syntax::{Statement, parse_name};
use crate::types::limits::{COPY_HISTORY_DAYS, MAX_VALIDATION_BYTES};
use crate::types::time::midnight;
use crate::types::{Code, Error, Result, ResultColumn, Rows, SqlType, Value};

const NO_SUCH_JOB: Code = Code::new(2018, "22023");
/// What it takes, beside the format, to read a COPY's files the same way again.
const JUDGING_OPTIONS: &[&str] =
    &["INCLUDE_METADATA", "MATCH_BY_COLUMN_NAME", "STORAGE_INTEGRATION", "TRUNCATECOLUMNS"];

pub(in crate::engine) const VALIDATE: ReadingFunction =
    ReadingFunction { name: "VALIDATE", parameters: &["TABLE", "JOB_ID"], read: validate };

/// A COPY that met errors, kept with its table under its query id.
#[derive(Debug, Serialize, Deserialize)]
pub(in crate::engine) struct CopyJob {
    /// With its stage and format spelt out, and no secrets.
    copy: CopyInto,
    stored_paths: Vec<String>,
    ran_on: i128,
}

impl Record for CopyJob {
    const KIND: &'static str = "copy_job";
}

impl CopyJob {
    /// The changes that remember this COPY if it met errors, and then forget those that are too old.
    pub fn record(
        execution: &Execution,
        loader: &Loader,
        copy: &CopyInto,
        loads: &[Arc<FileLoad>],
    ) -> Result<Vec<Change>> {
        let faulty = loads.iter().filter(|load| load.errors_seen > 0 && load.content.is_some());
        let stored_paths: Vec<_> = faulty.map(|load| load.stored_path.clone()).collect();
        if stored_paths.is_empty() {
            return Ok(Vec::new());
        }
        let importer = &loader.importer;
        let mut options = importer.options.clone();
        options.retain(|name, _| JUDGING_OPTIONS.contains(&name.as_str()));
        options.insert("FILE_FORMAT".into(), OptionValue::Group(importer.format_options.clone()));
        let mut copy = CopyInto { options, ..copy.clone() };
        let resolver = execution.resolver("COPY");
        match copy.source.as_mut().map(|source| &mut source.stage) {
            Some(StageName::Named(name)) => *name = resolver.catalog.full_name(resolver.get(ObjectKind::Stage, name)?),
            Some(StageName::Table(name)) => *name = resolver.catalog.full_name(resolver.get(ObjectKind::Table, name)?),
            _ => {}
        }
        let job = Self { copy, stored_paths, ran_on: execution.environment().now };
        let mut changes = vec![Change::put_record(loader.table, &execution.query_id, &job)?];
        for earlier in execution.snapshot.records::<Self>(loader.table) {
            let (id, earlier) = earlier?;
            let has_expired = job.ran_on - earlier.ran_on > midnight(COPY_HISTORY_DAYS);
            changes.extend(has_expired.then(|| Change::remove_record::<Self>(loader.table, id)));
        }
        Ok(changes)
    }
}

pub(in crate::engine) fn error_columns() -> Vec<ResultColumn> {
    const TEXT: SqlType = SqlType::VARCHAR;
    const COUNT: SqlType = SqlType::INTEGER;
    let columns = [
        ("ERROR", TEXT),
        ("FILE", TEXT),
        ("LINE", COUNT),
        ("CHARACTER", COUNT),
        ("BYTE_OFFSET", COUNT),
        ("CATEGORY", TEXT),
        ("CODE", COUNT),
        ("SQL_STATE", TEXT),
        ("COLUMN_NAME", TEXT),
        ("ROW_NUMBER", COUNT),
        ("ROW_START_LINE", COUNT),
        ("REJECTED_RECORD", TEXT),
    ];
    columns.map(|(name, sql)| ResultColumn::new(name, sql)).into()
}

fn error_row<'a>(file: &'a str, error: &'a RowError) -> Vec<Value<'a>> {
    let (code, is_parsing) = (error.error.code(), error.category == Category::Parsing);
    vec![
        error.message().into(),
        file.into(),
        error.place.line.into(),
        error.place.character.into(),
        error.offset.into(),
        if is_parsing { "parsing" } else { "conversion" }.into(),
        code.number.into(),
        code.state.into(),
        error.column.as_deref().into(),
        error.row.into(),
        error.row_start_line.into(),
        error.record.as_deref().into(),
    ]
}

impl Loader {
    /// Every error in these files, in order. It blocks.
    pub fn errors_in(&self, stored_paths: &[String], canceled: &CancellationToken) -> Result<Rows> {
        let (mut all, mut bytes) = (Rows { columns: error_columns(), batches: Vec::new() }, 0);
        self.dry_run(stored_paths, canceled, |file, _, errors| {
            if !errors.is_empty() {
                let rows = Rows::from_values(error_columns(), errors.iter().map(|error| error_row(file, error)))?;
                bytes += errors
                    .iter()
                    .map(|it| size_of::<Value>() * 12 + it.record.as_ref().map_or(0, String::len))
                    .sum::<usize>();
                all.batches.extend(rows.batches);
            }
            if bytes > MAX_VALIDATION_BYTES {
                let text = format!("The files have more than {} MiB of errors.", MAX_VALIDATION_BYTES >> 20);
                return Err(Error::new(Code::OUT_OF_MEMORY, text).with_hint("RETURN_10_ROWS shows the first."));
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(all)
    }

    /// The first rows that these files would load, unless a bad row comes before them. It blocks.
    pub fn first_rows(&self, stored_paths: &[String], mut wanted: usize, canceled: &CancellationToken) -> Result<Rows> {
        let mut all = Rows { columns: self.table_columns(), batches: Vec::new() };
        let schema = scan::schema(&all.columns);
        self.dry_run(stored_paths, canceled, |file, (columns, good_before_error), errors| {
            if let Some(error) = errors.into_iter().next().filter(|_| good_before_error < wanted) {
                return Err(error.raise(file));
            }
            let rows = batch(&schema, &columns, columns[0].len())?;
            let taken = rows.num_rows().min(wanted);
            all.batches.push(rows.slice(0, taken));
            wanted -= taken;
            Ok(if wanted == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(all)
    }

    pub fn table_columns(&self) -> Vec<ResultColumn> {
        self.importer.definition.columns.iter().map(|column| ResultColumn::new(&column.name, column.sql)).collect()
    }

    /// Shows `visit` each block: its file, its good rows with how many precede its first bad one, and its errors.
    fn dry_run(
        &self,
        stored_paths: &[String],
        canceled: &CancellationToken,
        mut visit: impl FnMut(&str, (Vec<ArrayRef>, usize), Vec<RowError>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (format, shape, location) = (&self.importer.format, &self.importer.shape, &self.location);
        for path in stored_paths {
            let facts = FileFacts::of(location, path, shape.metadata(), self.importer.store.clock.now())?;
            let (inspection, input) = format.inspect(path, file::open(location, format, path)?, shape.target());
            let mut is_explained = false;
            for block in inspection.read(input) {
                unless_canceled(canceled)?;
                let (rows, mut errors) = match block.parse() {
                    Ok(chunk) => {
                        let numbers: Vec<_> = (0..chunk.rows).map(|row| chunk.row_number(row)).collect();
                        let (columns, errors) = shape.apply(chunk, &facts)?;
                        let first_bad = errors.first().map_or(u64::MAX, |error| error.row);
                        ((columns, numbers.partition_point(|number| *number < first_bad)), errors)
                    }
                    Err(error) => ((Vec::new(), 0), vec![error]),
                };
                if let Some(first) = errors.first_mut().filter(|_| !std::mem::replace(&mut is_explained, true)) {
                    *first = inspection.explained(first.clone());
                }
                if visit(location.path_in_errors(path), rows, errors)?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

fn validate(execution: &Execution, call: &Call) -> Result<Reading> {
    let (Some(name), Some(id)) = (call.constant_text(0)?, call.constant_text(1)?) else {
        return Err(Error::compilation(Code::TOO_FEW_ARGUMENTS, "VALIDATE needs a table and a JOB_ID."));
    };
    let table = execution.resolver("SELECT").get(ObjectKind::Table, &parse_name(&name, call.settings())?)?;
    let Some((copy, stored_paths)) = find_job(execution, table, &id)? else {
        return Ok(async { Rows::from_values(error_columns(), []) }.boxed());
    };
    let loader = Loader::for_copy(execution, &CopyInto { table: execution.snapshot.catalog.full_name(table), ..copy })?;
    Ok(blocking(move |canceled| loader.errors_in(&stored_paths, canceled)).boxed())
}

/// The COPY with this id and its files that had errors. `None` if it met none, or was aborted.
fn find_job(execution: &Execution, table: &Object, id: &str) -> Result<Option<(CopyInto, Vec<String>)>> {
    let copy_in = |text: &str| match execution.source(text.into()).ok()?.statements().ok()?.pop()? {
        Statement::Copy(copy) => Some(copy),
        _ => None,
    };
    let (is_last, session) = (id.eq_ignore_ascii_case("_last"), execution.environment().session_id);
    let ran = execution.engine.history.latest(1, |query| {
        (if is_last { query.session_id == session } else { query.id == id }) && copy_in(&query.text).is_some()
    });
    let id = ran.first().map_or(id, |query| &query.id);
    let job = execution.snapshot.record::<CopyJob>(table.id, id)?;
    let copy = job.as_ref().map(|job| job.copy.clone()).or_else(|| copy_in(&ran.first()?.text));
    match copy.filter(|copy| job.is_some() || copy.table.name == table.name) {
        None => Err(Error::compilation(
            NO_SUCH_JOB,
            format!("Invalid argument [{id}] for table function VALIDATE: no such COPY into this table."),
        )),
        Some(copy) if copy.transformation.is_some() => {
            Err(Error::semantic("VALIDATE does not support COPY with transform."))
        }
        Some(_) => Ok(job.map(|job| (job.copy, job.stored_paths))),
    }
}
