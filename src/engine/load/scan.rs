//! Staged files as a relation: `SELECT $1, METADATA$FILENAME FROM @stage`.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};

use super::doubts::about_file;
use super::metadata::{FileFacts, Metadata};
use super::options::chosen_format;
use super::projection::batch;
use super::{blocking, file};
use crate::binder::{StageQuery, StagedRelation};
use crate::engine::Execution;
use crate::engine::session::Signals;
use crate::formats::{FileFormat, Matching, Target, TargetColumn};
use crate::stage::{Location, Pattern, is_store_failure};
use crate::syntax::options::{OptionValue, Options};
use crate::types::limits::MAX_QUEUED_CHUNKS;
use crate::types::{Error, Result, ResultColumn, Settings, SqlType};

/// What errors call the files that a query reads.
const TABLE_NAME: &str = "TRANSIENT_STAGE_TABLE";

#[derive(Debug, Clone)]
pub enum Files {
    Matching(Option<Pattern>),
    /// By stored path, for an external table, which passes over a file that has gone, and the rest of one with a fault.
    Registered(Vec<String>),
}

/// The columns that a query of files can name. A CSV file has any number, so only those that it mentions exist.
#[derive(Debug, Clone, Default)]
pub(super) struct Offer {
    pub fields: Vec<TargetColumn>,
    pub metadata: Vec<Metadata>,
}

/// Reads files in the order of their paths. A bad row fails the query.
#[derive(Debug, Clone)]
pub struct FileScan {
    location: Location,
    files: Files,
    format: FileFormat,
    target: Target,
    metadata: Vec<Metadata>,
    now: i128,
    /// Those of the session that is told what is amiss with the first file.
    signals: Option<Arc<Signals>>,
}

impl Offer {
    pub fn new(format: &FileFormat, query: &StageQuery) -> Self {
        // No file is open yet, so under AUTO it is the query that says what `$1` is.
        let fields = match format.as_csv().is_some() || (format.is_auto() && !query.takes_members) {
            true => query.positions.iter().map(|it| TargetColumn::numbered(*it, SqlType::VARCHAR)).collect(),
            false => vec![TargetColumn::numbered(1, SqlType::Variant)],
        };
        Self { fields, metadata: query.metadata.iter().filter_map(|name| Metadata::named(name)).collect() }
    }

    pub fn columns(&self) -> Vec<ResultColumn> {
        let fields = self.fields.iter().map(|field| ResultColumn::new(&field.name, field.sql));
        fields.chain(self.metadata.iter().map(|metadata| metadata.column())).collect()
    }

    pub fn relation(&self, provider: impl TableProvider) -> StagedRelation {
        let has_document = self.fields.iter().any(|field| field.sql == SqlType::Variant);
        StagedRelation { provider: Arc::new(provider), columns: self.columns(), starred: has_document.into() }
    }
}

pub(super) fn schema(columns: &[ResultColumn]) -> SchemaRef {
    let fields = columns.iter().map(|column| Field::new(&column.name, column.value_type.arrow(), true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

pub(super) fn refuse_header(format: &FileFormat) -> Result<()> {
    if format.as_csv().is_some_and(|csv| csv.parse_header) {
        let text = "Invalid file format: PARSE_HEADER is only allowed for CSV INFER_SCHEMA and MATCH_BY_COLUMN_NAME.";
        return Err(Error::semantic(text).with_hint("To pass over a header, use SKIP_HEADER = 1."));
    }
    Ok(())
}

/// What `FROM @stage (FILE_FORMAT => ..., PATTERN => ...)` reads.
pub(in crate::engine) fn staged_files(execution: &Execution, query: &StageQuery) -> Result<StagedRelation> {
    let environment = query.environment;
    let (resolver, settings) = (environment.resolver(&execution.snapshot.catalog, "COPY"), &environment.settings);
    let located = execution.engine.locate(&resolver, &environment.user, &query.path, &Options::new())?;
    let (stage, table) = (located.stage.as_deref(), located.table.as_deref());
    let own = query.format.clone().map(OptionValue::Text);
    let format = FileFormat::new(&chosen_format(&resolver, own.as_ref(), stage, table, settings)?)?;
    refuse_header(&format)?;
    if format.is_auto() {
        execution.notice_auto_type();
    }
    let offer = Offer::new(&format, query);
    let scan = FileScan {
        location: located.location,
        files: Files::Matching(query.pattern.as_deref().map(Pattern::new).transpose()?),
        target: Target::new(TABLE_NAME, offer.fields.clone(), Matching::Numbered, format.settings(settings)),
        metadata: offer.metadata.clone(),
        now: environment.now,
        format,
        signals: Some(Arc::clone(&execution.session.signals)),
    };
    Ok(offer.relation(scan))
}

impl FileScan {
    /// Each record as one VARIANT, and every METADATA$ column. A CSV record is an object with the keys `c1`, `c2` and so on.
    pub fn new(location: Location, files: Files, format: FileFormat, settings: &Settings, now: i128) -> Self {
        let columns = vec![TargetColumn::numbered(1, SqlType::Variant)];
        let target = Target::new(TABLE_NAME, columns, Matching::Record, format.settings(settings));
        Self { location, files, format, target, metadata: Metadata::ALL.into(), now, signals: None }
    }

    pub fn of_registered(&self, stored_paths: Vec<String>) -> Self {
        Self { files: Files::Registered(stored_paths), ..self.clone() }
    }

    pub fn columns(&self) -> Vec<ResultColumn> {
        Offer { fields: self.target.columns.clone(), metadata: self.metadata.clone() }.columns()
    }

    fn stored_paths(&self) -> Result<Vec<String>> {
        match &self.files {
            Files::Registered(paths) => Ok(paths.clone()),
            Files::Matching(pattern) => {
                Ok(self.location.list(pattern.as_ref())?.into_iter().map(|file| file.stored_path).collect())
            }
        }
    }
}

#[async_trait]
impl TableProvider for FileScan {
    fn schema(&self) -> SchemaRef {
        schema(&self.columns())
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let projection = projection.cloned().unwrap_or_else(|| (0..self.columns().len()).collect());
        let (scan, schema) = (Arc::new(self.clone()), Arc::new(self.schema().project(&projection)?));
        let listing = Arc::clone(&scan);
        let paths = blocking(move |_| listing.stored_paths()).await?;
        let share = paths.len().div_ceil(state.config().target_partitions()).max(1);
        let first_path = paths.first();
        let part = |paths: &[String]| -> Arc<dyn PartitionStream> {
            let (scan, schema, projection) = (Arc::clone(&scan), Arc::clone(&schema), projection.clone());
            Arc::new(Part { scan, schema, projection, paths: paths.into(), first_path: first_path.cloned() })
        };
        let parts = if paths.is_empty() { vec![part(&[])] } else { paths.chunks(share).map(part).collect() };
        Ok(Arc::new(StreamingTableExec::try_new(Arc::clone(&schema), parts, None, [], false, limit)?))
    }
}

/// Some columns of some of the files.
#[derive(Debug, Clone)]
struct Part {
    scan: Arc<FileScan>,
    schema: SchemaRef,
    projection: Vec<usize>,
    paths: Arc<[String]>,
    /// The first of the whole scan.
    first_path: Option<String>,
}

impl Part {
    /// Stops when `send` returns false.
    fn read(&self, mut send: impl FnMut(RecordBatch) -> bool) -> Result<()> {
        let is_registered = matches!(self.scan.files, Files::Registered(_));
        for path in self.paths.iter() {
            match self.read_file(path, &mut send) {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) if is_registered && !is_store_failure(&error) => {
                    tracing::warn!("an external table passes over the rest of {path} (error {})", error.code().number);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Sends the rows before the first fault. Returns whether more rows are wanted.
    fn read_file(&self, path: &str, send: &mut impl FnMut(RecordBatch) -> bool) -> Result<bool> {
        let FileScan { location, format, target, metadata, now, files, signals } = &*self.scan;
        let metadata_at = |index: &usize| index.checked_sub(target.columns.len()).map(|index| metadata[index]);
        let wanted: Vec<_> = self.projection.iter().filter_map(metadata_at).collect();
        let (facts, name) = (FileFacts::of(location, path, &wanted, *now)?, location.path_in_errors(path));
        let mut rows_before = 0;
        let (inspection, input) = format.inspect(path, file::open(location, format, path)?, target);
        let (blocks, raise) = (inspection.read(input), |error| inspection.explained(error).raise(name));
        if let Some(signals) = signals.as_ref().filter(|_| self.first_path.as_deref() == Some(path)) {
            // A query of a text file shows its fields as they are, so only guesses need telling.
            let guesses = if format.is_auto() { inspection.findings(None) } else { Vec::new() };
            signals.notices.lock().extend(blocks.finding().iter().chain(&guesses).map(|it| about_file(name, it)));
        }
        for block in blocks {
            let mut chunk = block.parse().map_err(raise)?;
            let column = |index: &usize| match metadata_at(index) {
                Some(metadata) => metadata.array(&facts, &chunk),
                None => Ok(Arc::clone(&chunk.columns[*index])),
            };
            chunk.columns = self.projection.iter().map(column).collect::<Result<_>>()?;
            let rows = chunk.rows;
            let (columns, errors) = chunk.sort_out()?;
            let good = batch(&self.schema, &columns, rows - errors.len())?;
            if let Some(error) = errors.into_iter().next() {
                if matches!(files, Files::Registered(_)) {
                    send(good.slice(0, (error.row as usize).saturating_sub(rows_before + 1).min(good.num_rows())));
                }
                return Err(raise(error));
            } else if !send(good) {
                return Ok(false);
            }
            rows_before += rows;
        }
        Ok(true)
    }
}

impl PartitionStream for Part {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStream::builder(Arc::clone(&self.schema), MAX_QUEUED_CHUNKS);
        let (part, sender) = (self.clone(), stream.tx());
        stream.spawn_blocking(move || Ok(part.read(|batch| sender.blocking_send(Ok(batch)).is_ok())?));
        stream.build()
    }
}
