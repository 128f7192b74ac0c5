//! GENERATOR: any number of rows without columns, made a batch at a time.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;

use crate::binder::scope::{Relation, Scope};
use crate::binder::{plan, refuse};
use crate::functions::Call;
use crate::types::limits::BATCH_ROWS;
use crate::types::{Code, Error, Result};

pub(super) fn generator(call: &Call) -> Result<Relation> {
    refuse(&[(call.constant_integer(1)?.is_some(), "GENERATOR with TIMELIMIT")])?;
    let count = call.constant_integer(0)?.unwrap_or(0);
    let rows = usize::try_from(count).map_err(|_| {
        Error::compilation(Code::INVALID_VALUE, format!("invalid value [{count}] for parameter 'ROWCOUNT'"))
    })?;
    let schema = Arc::new(Schema::empty());
    let table = StreamingTable::try_new(Arc::clone(&schema), vec![Arc::new(EmptyRows { schema, rows })])?;
    Ok(Relation { plan: plan::scan("GENERATOR", table)?, scope: Scope::default() })
}

#[derive(Debug)]
struct EmptyRows {
    schema: SchemaRef,
    rows: usize,
}

impl PartitionStream for EmptyRows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (schema, rows) = (Arc::clone(&self.schema), self.rows);
        let batches = (0..rows).step_by(BATCH_ROWS).map(move |start| {
            let options = RecordBatchOptions::new().with_row_count(Some(BATCH_ROWS.min(rows - start)));
            RecordBatch::try_new_with_options(Arc::clone(&schema), Vec::new(), &options)
        });
        Box::pin(RecordBatchStreamAdapter::new(
            Arc::clone(&self.schema),
            futures::stream::iter(batches.map(|batch| Ok(batch?))),
        ))
    }
}
