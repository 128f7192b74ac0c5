//! The pipeline as a whole: its objects, how data flows between them, and how each is doing.
//!
//! It is read from one snapshot, touches no file and no row, and shows a session only what SHOW and the history
//! functions would.

mod function;
mod links;
mod loads;
mod vitals;

pub(super) use function::PIPELINE_GRAPH;
use serde::Serialize;
use vitals::Vitals;

use super::Execution;
use super::access::roles::check_session;
use crate::catalog::{Object, ObjectId, ObjectKind};
use crate::syntax::{SessionStatement, Statement, spell};
use crate::types::Result;
use crate::types::time::NANOS_PER_MILLI;

const KINDS: &[ObjectKind] = &[
    ObjectKind::Stage,
    ObjectKind::Pipe,
    ObjectKind::Table,
    ObjectKind::ExternalTable,
    ObjectKind::View,
    ObjectKind::MaterializedView,
    ObjectKind::Stream,
    ObjectKind::Task,
    ObjectKind::DynamicTable,
];

/// Times here are milliseconds since 1970, on the engine's clock.
#[derive(Debug, Serialize)]
pub struct Overview {
    now: i64,
    nodes: Vec<Node>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    id: ObjectId,
    kind: String,
    name: String,
    /// With its database. This and the next are spelt for SQL.
    schema: String,
    full_name: String,
    /// What it takes data from, or runs after.
    inputs: Vec<ObjectId>,
    #[serde(flatten)]
    vitals: Vitals,
}

fn millis(nanos: i128) -> i64 {
    (nanos / NANOS_PER_MILLI) as i64
}

impl Execution {
    pub fn overview(&self) -> Result<Overview> {
        let objects = self.pipeline_objects()?;
        let (mut inputs, vitals) = (links::inputs(self, &objects), vitals::Reader::new(self));
        let node = |object: &&Object| {
            let schema = self.spelt_schema(object);
            Ok(Node {
                id: object.id,
                kind: object.kind().keyword(),
                name: object.name.clone(),
                full_name: format!("{schema}.{}", spell(&object.name)),
                schema,
                inputs: inputs.remove(&object.id).unwrap_or_default(),
                vitals: vitals.of(object)?,
            })
        };
        Ok(Overview { now: millis(self.environment().now), nodes: objects.iter().map(node).collect::<Result<_>>()? })
    }

    /// The permanent ones that the session can see, oldest first.
    fn pipeline_objects(&self) -> Result<Vec<&Object>> {
        // This stands for any statement that a user who is disabled, or must change its password, is refused.
        check_session(self, &Statement::Session(SessionStatement::UnsetVariables(Vec::new())))?;
        let (rights, objects) = (self.rights(), self.snapshot.catalog.objects().map(AsRef::as_ref));
        Ok(objects
            .filter(|it: &&Object| KINDS.contains(&it.kind()) && it.session.is_none() && rights.can_see(it))
            .collect())
    }

    fn spelt_schema(&self, object: &Object) -> String {
        let name = self.snapshot.catalog.full_name(object);
        [name.database, name.schema].map(|part| spell(&part.unwrap_or_default())).join(".")
    }
}
