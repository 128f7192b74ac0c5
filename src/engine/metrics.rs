//! What an operator watches, in Prometheus's text format. Lags and backlogs are read from a snapshot at each scrape.

use prometheus::{GaugeVec, Opts, Registry, TextEncoder};

use super::{Engine, Identity};
use crate::catalog::{Definition, Object, Rights};
use crate::storage::{LoadStatus, Snapshot};
use crate::types::privilege::MONITOR_USAGE;
use crate::types::{Error, Result};

/// A figure for each object that has one.
struct PerObject {
    name: &'static str,
    help: &'static str,
    /// The name of the label that holds the object's name.
    label: &'static str,
    value: fn(&Snapshot, &Object, i128) -> Option<f64>,
}

const PER_OBJECT: &[PerObject] = &[
    PerObject {
        name: "thawdb_pipe_pending_files",
        help: "Files in the pipe's queue.",
        label: "pipe",
        value: |snapshot, pipe, _| pipe.as_pipe().map(|_| snapshot.pipe_files(pipe.id).queue_length() as f64),
    },
    PerObject {
        name: "thawdb_pipe_lag_seconds",
        help: "How long the oldest file in the pipe's queue has waited.",
        label: "pipe",
        value: |snapshot, pipe, now| {
            let oldest = pipe.as_pipe().map(|_| snapshot.pipe_files(pipe.id).queue().next())?;
            Some(oldest.map_or(0.0, |(received_on, _)| seconds(now - received_on)))
        },
    },
    PerObject {
        name: "thawdb_failed_files",
        help: "Loads in the table's load history that failed, wholly or in part.",
        label: "table",
        value: |snapshot, table, _| {
            let mut loads = snapshot.load_history(table.id).loads().peekable();
            loads.peek().is_some().then(|| loads.filter(|load| load.status != LoadStatus::Loaded).count() as f64)
        },
    },
    PerObject {
        name: "thawdb_stream_lag_seconds",
        help: "How long ago the oldest write was made that lies after the stream's offset.",
        label: "stream",
        value: |snapshot, object, now| {
            let Definition::Stream(stream) = &object.definition else { return None };
            let writes =
                stream.reads.iter().filter_map(|table| snapshot.table(*table).first_write_after(stream.offset));
            Some(writes.min().map_or(0.0, |oldest| seconds(now - oldest.time())))
        },
    },
    PerObject {
        name: "thawdb_refresh_lag_seconds",
        help: "How far the dynamic table's data timestamp is behind.",
        label: "table",
        value: |snapshot, table, now| {
            let frontier = table.as_dynamic().and_then(|_| snapshot.frontier(table.id).ok()?)?;
            Some(seconds(now - frontier.data_timestamp))
        },
    },
];

fn seconds(nanos: i128) -> f64 {
    (nanos.max(0) / 1_000_000) as f64 / 1e3
}

impl Engine {
    /// They name objects all over the account, so they take a privilege on it.
    pub fn metrics(&self, caller: &Identity) -> Result<String> {
        let snapshot = self.store.snapshot();
        let authority = caller.authority(&snapshot.catalog, None)?;
        Rights::new(&snapshot.catalog, &authority).require_administrator_or(MONITOR_USAGE)?;
        self.encode_metrics(&snapshot).map_err(Error::internal)
    }

    fn encode_metrics(&self, snapshot: &Snapshot) -> prometheus::Result<String> {
        let (registry, now) = (Registry::new(), self.store.clock.now());
        let gauges = |name: &str, help: &str, labels: &[&str]| {
            let gauges = GaugeVec::new(Opts::new(name, help), labels)?;
            registry.register(Box::new(gauges.clone())).map(|()| gauges)
        };
        for metric in PER_OBJECT {
            let gauges = gauges(metric.name, metric.help, &[metric.label])?;
            for object in snapshot.catalog.objects() {
                if let Some(value) = (metric.value)(snapshot, object, now) {
                    gauges.with_label_values(&[snapshot.catalog.full_name(object).to_string()]).set(value);
                }
            }
        }
        for (name, help, value) in [
            ("thawdb_running_statements", "Statements that are running.", self.history.running.ids().len()),
            ("thawdb_query_memory_bytes", "What running queries hold of the budget.", self.executor.reserved_bytes()),
        ] {
            gauges(name, help, &[])?.with_label_values::<&str>(&[]).set(value as f64);
        }
        let commits = self.store.commit_metrics();
        registry.register(Box::new(commits.seconds.clone()))?;
        registry.register(Box::new(commits.failures.clone()))?;
        registry.register(Box::new(self.cluster.statements.clone()))?;
        TextEncoder::new().encode_to_string(&registry.gather())
    }
}
