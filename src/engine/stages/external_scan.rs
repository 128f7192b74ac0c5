//! Reads the files of an external table.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::{ExecutionPlan, collect};

use super::registry::Watched;
use crate::binder::StagedRelation;
use crate::catalog::{Object, Resolver};
use crate::engine::Execution;
use crate::engine::load::{FileScan, Files, format_options};
use crate::formats::FileFormat;
use crate::types::Result;

/// Finds out which files a query needs when it is planned, and then reads those.
#[derive(Debug)]
struct ExternalScan {
    /// One column of file names, called as in the scan's own columns.
    names: LogicalPlan,
    watched: Watched,
    scan: FileScan,
}

/// The rows of the files that `names` lists. The table's owner opens them, whoever runs the query.
pub fn external_files(execution: &Execution, table: &Object, names: LogicalPlan) -> Result<StagedRelation> {
    let (catalog, settings) = (&execution.snapshot.catalog, execution.settings());
    let format = table.options.get("FILE_FORMAT");
    let format = format.map(|format| format_options(&Resolver::as_owner(catalog, table, "SELECT"), format, settings));
    let format = FileFormat::new(&format.transpose()?.unwrap_or_default())?;
    let (watched, now) = (Watched::new(&execution.engine, catalog, table, "")?, execution.environment().now);
    let scan = FileScan::new(watched.location.clone(), Files::Registered(Vec::new()), format, settings, now);
    Ok(StagedRelation {
        columns: scan.columns(),
        starred: 1,
        provider: Arc::new(ExternalScan { names, watched, scan }),
    })
}

impl ExternalScan {
    fn reads_only_names(&self, filter: &Expr) -> bool {
        let has_subquery =
            |part: &Expr| Ok(matches!(part, Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_)));
        let is_name = |name: &str| self.names.schema().has_column_with_unqualified_name(name);
        filter.column_refs().iter().all(|column| is_name(&column.name))
            && !filter.is_volatile()
            && !filter.exists(has_subquery).unwrap_or(true)
    }
}

#[async_trait]
impl TableProvider for ExternalScan {
    fn schema(&self) -> SchemaRef {
        self.scan.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::{Exact, Unsupported};
        Ok(filters.iter().map(|filter| if self.reads_only_names(filter) { Exact } else { Unsupported }).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let names = match conjunction(filters.iter().cloned()) {
            Some(condition) => LogicalPlan::Filter(Filter::try_new(condition, self.names.clone().into())?),
            None => self.names.clone(),
        };
        let batches = collect(state.create_physical_plan(&names).await?, state.task_ctx()).await?;
        let names = batches.iter().flat_map(|batch| batch.column(0).as_string_view().iter().flatten());
        let mut paths: Vec<_> = names.map(|name| self.watched.stored_path(name)).collect();
        paths.sort_unstable();
        self.scan.of_registered(paths).scan(state, projection, &[], limit).await
    }
}
