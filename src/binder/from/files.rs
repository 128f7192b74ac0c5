//! Directory tables and external tables, which both start from a registry of files.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use crate::binder::expr::by_position;
use crate::binder::scope::{Names, Relation, Scope, ScopeColumn, Visibility};
use crate::binder::{Binder, BoundQuery, plan};
use crate::catalog::{ExternalTable, INFORMATION_SCHEMA, Object, ObjectKind, RegistryColumn};
use crate::functions::core::cast::cast;
use crate::functions::{Call, Kernel, Typed};
use crate::syntax::ddl::VirtualColumn;
use crate::syntax::parse_name;
use crate::syntax::stage::StagePath;
use crate::types::limits::ESTIMATED_ROW_BYTES;
use crate::types::{Code, Error, ObjectName, Result, SqlType, Value, ValueType};

const NO_DIRECTORY: Code = Code::new(93_690, "42601");
const FILE_NAME: &str = "METADATA$FILENAME";
const PARTITION: &str = "METADATA$EXTERNAL_TABLE_PARTITION";
/// No route serves these. They are Snowflake's form, for the queries that join on them or take them apart.
const FILE_URL_ROOT: &str = "https://localhost/api/files";

pub fn no_directory(stage: &Object) -> Error {
    Error::compilation(NO_DIRECTORY, format!("DIRECTORY not enabled for the stage {}", stage.name))
        .with_hint("Run ALTER STAGE ... SET DIRECTORY = (ENABLE = TRUE), and then ALTER STAGE ... REFRESH.")
}

fn value_of(registry: &Relation, column: RegistryColumn) -> Typed {
    registry.scope.columns[column as usize].value.clone()
}

impl Binder<'_> {
    /// `DIRECTORY(@stage)` or EXTERNAL_TABLE_FILES. `None` for any other function.
    pub(super) fn registry_call(&self, name: &ObjectName, written: &[FunctionArg]) -> Result<Option<Relation>> {
        match (name.schema.as_deref(), name.name.as_str()) {
            (None, "DIRECTORY") => self.object_relation(self.directory_stage(written)?).map(Some),
            (None | Some(INFORMATION_SCHEMA), "EXTERNAL_TABLE_FILES") => self.external_table_files(written).map(Some),
            _ => Ok(None),
        }
    }

    fn directory_stage(&self, written: &[FunctionArg]) -> Result<&Object> {
        let invalid = || Error::semantic("DIRECTORY takes a named stage with no path, as in DIRECTORY(@stage).");
        let reference = match written {
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Identifier(word)))]
                if word.value.starts_with('@') =>
            {
                word.value.clone()
            }
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(text))] => self
                .expr(text, Names::NONE)?
                .constant()
                .as_ref()
                .and_then(Value::as_text)
                .ok_or_else(invalid)?
                .to_owned(),
            _ => return Err(invalid()),
        };
        let path = StagePath::from_text(&reference, self.settings())?;
        let name = path.stage.named().filter(|_| path.path.is_empty()).ok_or_else(invalid)?;
        Ok(self.resolver("SELECT").get(ObjectKind::Stage, name)?)
    }

    /// The registered files of a stage or an external table, with a column for each [`RegistryColumn`].
    fn registry(&self, owner: &Object) -> Result<Relation> {
        if self.context.past.get().is_some() {
            return Err(Error::semantic("Time travel is not supported on external or directory tables."));
        }
        let registry = self.registry_of(owner)?;
        Ok(self.scan(registry, self.context.snapshot.table(registry.id).parts())?.relation)
    }

    pub(super) fn registry_of(&self, owner: &Object) -> Result<&Object> {
        Ok(self.context.snapshot.catalog.registry_of(owner).ok_or_else(|| no_directory(owner))?)
    }

    /// A registry's rows, each followed by its segment and its position, for a refresh to compare and delete.
    pub fn registered_files(&self, registry: &Object) -> Result<BoundQuery> {
        let mut scanned = self.scan(registry, self.context.snapshot.table(registry.id).parts())?;
        let place = [scanned.segment, scanned.position].map(|it| ScopeColumn::new("", Typed::new(it, ValueType::I64)));
        scanned.relation.scope.columns.extend(place);
        self.finish(scanned.relation)
    }

    pub(in crate::binder) fn directory(&self, stage: &Object) -> Result<Relation> {
        self.directory_rows(stage, self.registry(stage)?)
    }

    pub(super) fn directory_rows(&self, stage: &Object, files: Relation) -> Result<Relation> {
        let name = self.context.snapshot.catalog.full_name(stage);
        let [database, schema] = [name.database, name.schema].map(Option::unwrap_or_default);
        let root = Typed::text(format!("{FILE_URL_ROOT}/{database}/{schema}/{}/", name.name));
        let columns = [
            ("RELATIVE_PATH", value_of(&files, RegistryColumn::Name)),
            ("SIZE", value_of(&files, RegistryColumn::Size)),
            ("LAST_MODIFIED", value_of(&files, RegistryColumn::LastModified)),
            ("MD5", value_of(&files, RegistryColumn::Md5)),
            ("ETAG", value_of(&files, RegistryColumn::Md5)),
            ("FILE_URL", self.invoke("CONCAT", vec![root, value_of(&files, RegistryColumn::Name)])?),
        ];
        self.project(files.plan, columns.map(|(name, value)| (name.to_owned(), value)))
    }

    fn external_table_files(&self, written: &[FunctionArg]) -> Result<Relation> {
        const NAME: &str = "EXTERNAL_TABLE_FILES";
        let call = Call::new(
            NAME,
            by_position(NAME, self.row_arguments(written, Names::NONE)?, &["TABLE_NAME"])?,
            self.environment,
        );
        call.expect_arity(1..=1)?;
        let name = parse_name(&call.constant_text(0)?.unwrap_or_default(), self.settings())?;
        let files = self.registry(self.resolver("MONITOR").get(ObjectKind::ExternalTable, &name)?)?;
        let modified = cast(value_of(&files, RegistryColumn::LastModified), SqlType::TIMESTAMP_LTZ, self.settings())?;
        let columns = [
            ("FILE_NAME", value_of(&files, RegistryColumn::Name)),
            ("REGISTERED_ON", value_of(&files, RegistryColumn::RegisteredOn)),
            ("FILE_SIZE", value_of(&files, RegistryColumn::Size)),
            ("LAST_MODIFIED", modified),
            ("ETAG", value_of(&files, RegistryColumn::Md5)),
            ("MD5", value_of(&files, RegistryColumn::Md5)),
        ];
        self.project(files.plan, columns.map(|(name, value)| (name.to_owned(), value)))
    }

    pub(in crate::binder) fn external_table(&self, object: &Object, table: &ExternalTable) -> Result<Relation> {
        self.external_rows(object, table, self.registry(object)?)
    }

    /// The rows of those of an external table's files that `files` lists, which has the columns of its registry.
    ///
    /// A partition column is an expression over the file's name. So a filter on one reaches the scan as a filter on
    /// that name, which the scan applies to the registry before it opens any file.
    pub(super) fn external_rows(&self, object: &Object, table: &ExternalTable, files: Relation) -> Result<Relation> {
        let largest = value_of(&files, RegistryColumn::Size).value_type.bounds.max.clamp(0, i64::MAX.into()) as u64;
        let registry = self.context.snapshot.catalog.registry_of(object);
        let count = registry.map_or(0, |registry| self.context.snapshot.table(registry.id).row_count());
        self.context.reads.borrow_mut().input_rows += (largest / ESTIMATED_ROW_BYTES).min(u32::MAX.into()) * count;

        let name = value_of(&files, RegistryColumn::Name).expr.alias(FILE_NAME);
        let mut rows =
            self.staged(self.context.host.external_files(object, plan::project(files.plan, vec![name])?)?)?;
        rows.scope.columns[0].name = ExternalTable::VALUE.into();
        if object.option("PARTITION_TYPE").is_some() {
            let name = rows.scope.find(&[], FILE_NAME)?.ok_or_else(|| Error::internal("a scan without file names"))?;
            let partition = ScopeColumn::new(PARTITION, partition_of(table, name.value.clone())?);
            rows.scope.columns.push(ScopeColumn { visibility: Visibility::IfNamed, ..partition });
        }
        self.with_virtual_columns(object, table, rows)
    }

    fn with_virtual_columns(&self, object: &Object, table: &ExternalTable, rows: Relation) -> Result<Relation> {
        let is_of_path = |column: &&ScopeColumn| [FILE_NAME, PARTITION].contains(&column.name.as_str());
        let of_path: Scope = rows.scope.columns.iter().filter(is_of_path).cloned().collect();
        let (starred, pseudocolumns) = rows.scope.columns.split_at(1);
        let mut columns: Vec<_> = starred.iter().map(ScopeColumn::named_value).collect();
        for column in &table.columns {
            let value = self.virtual_column(object, column, &rows.scope)?;
            if table.partition_by.contains(&column.name) && self.virtual_column(object, column, &of_path).is_err() {
                let text = format!("Defining expression for partition column {} is invalid.", column.name);
                return Err(Error::semantic(text).with_hint(format!("It may read only {FILE_NAME}, or {PARTITION}.")));
            }
            columns.push((column.name.clone(), value));
        }
        let visible = columns.len();
        let mut all =
            self.project(rows.plan, columns.into_iter().chain(pseudocolumns.iter().map(ScopeColumn::named_value)))?;
        all.scope.columns[visible..].iter_mut().for_each(|column| column.visibility = Visibility::IfNamed);
        Ok(all)
    }

    fn virtual_column(&self, object: &Object, column: &VirtualColumn, scope: &Scope) -> Result<Typed> {
        let value = self.within(object, &column.expression, |binder, source| {
            binder.row_expr(&source.expression()?, Names::NONE.inner(scope), "virtual column")
        })?;
        if value.sql() != SqlType::Null && value.sql().base_name() != column.sql.base_name() {
            let (name, expected, found) = (&column.name, column.sql, value.sql());
            let text = format!(
                "Data type of virtual column does not match the data type of its expression for column '{name}'. \
                 Expected {expected}, found {found}."
            );
            return Err(Error::semantic(text).with_hint(format!("Cast the expression with ::{expected}.")));
        }
        cast(value, column.sql, self.settings())
    }

    /// Checks the columns of an external table that is not in the catalog yet.
    pub fn check_external_table(&self, object: &Object, table: &ExternalTable, registry: &Object) -> Result<()> {
        self.external_rows(object, table, self.scan(registry, Vec::new())?.relation).map(drop)
    }
}

/// The values of the innermost partition that was added by hand around the file with this name.
fn partition_of(table: &ExternalTable, name: Typed) -> Result<Typed> {
    let partitions = table.partitions.clone();
    Kernel::new(PARTITION, &table.partitions, SqlType::VARCHAR, [name]).map(move |row| {
        let around = partitions.iter().filter(|partition| row.text(0).starts_with(&partition.prefix));
        Ok(around.max_by_key(|partition| partition.prefix.len()).map(|partition| partition.values.clone()).into())
    })
}
