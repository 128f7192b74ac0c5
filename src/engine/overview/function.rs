//! THAW$PIPELINE_GRAPH.

use super::{NANOS_PER_MILLI, Node};
use crate::engine::objects::listing::{
    Entry, Field, database, instant, name, number, schema, tabulate, text, timestamp,
};
use crate::engine::system::SystemTableFunction;
use crate::types::Value;

pub(in crate::engine) const PIPELINE_GRAPH: SystemTableFunction = SystemTableFunction {
    name: "THAW$PIPELINE_GRAPH",
    parameters: &[],
    rows: |execution, _| {
        let (nodes, catalog) = (execution.overview()?.nodes, &execution.snapshot.catalog);
        let entry = |item: Node| Some(Entry { execution, object: catalog.get(item.id)?, item });
        tabulate(FIELDS, &nodes.into_iter().filter_map(entry).collect::<Vec<_>>())
    },
};

const FIELDS: &[Field<Node>] = &[
    text("KIND", |it| it.item.kind.as_str().into()),
    name("NAME"),
    database("DATABASE_NAME"),
    schema("SCHEMA_NAME"),
    text("INPUTS", |it| {
        let inputs = it.item.inputs.iter().filter_map(|id| it.catalog().get(*id));
        serde_json::Value::from_iter(inputs.map(|input| it.catalog().full_name(input).to_string())).to_string().into()
    }),
    text("STATE", |it| it.item.vitals.state.as_deref().into()),
    number("ROW_COUNT", |it| it.item.vitals.rows.into()),
    number("BACKLOG", |it| it.item.vitals.backlog.into()),
    number("LAG_SEC", |it| it.item.vitals.lag.into()),
    number("TARGET_LAG_SEC", |it| it.item.vitals.target_lag.into()),
    number("FAILURES", |it| it.item.vitals.failures.into()),
    text("PROBLEM", |it| it.item.vitals.problem.as_deref().into()),
    timestamp("LAST_ACTIVE_TIME", |it| {
        it.item.vitals.last_active.map_or(Value::Null, |time| instant(i128::from(time) * NANOS_PER_MILLI))
    }),
];
