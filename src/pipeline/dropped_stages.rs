//! Deletes the files of internal stages, and of the stages of tables and users, once their drop is durable and
//! cannot be undone.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::Service;
use crate::catalog::{Catalog, ObjectId, ObjectKind};
use crate::engine::Engine;
use crate::engine::load::blocking;

#[derive(Default)]
pub struct DroppedStages {
    seen: Mutex<Seen>,
}

/// What the last look found.
#[derive(Default)]
struct Seen {
    catalog: Catalog,
    /// How many drops could be undone.
    drops: usize,
    /// The objects that could have files.
    owners: BTreeSet<ObjectId>,
}

impl DroppedStages {
    /// Begins with those whose deletion a crash interrupted.
    pub fn start(engine: &Arc<Engine>) -> Arc<Self> {
        delete_files(engine);
        Arc::default()
    }
}

#[async_trait]
impl Service for DroppedStages {
    fn follow_commits(&self, engine: &Arc<Engine>) {
        let mut seen = self.seen.lock();
        let snapshot = engine.store.snapshot();
        let drops = snapshot.dropped().count();
        if seen.catalog.is_copy_of(&snapshot.catalog) && seen.drops == drops {
            return;
        }
        let kept = snapshot.catalog.objects().chain(snapshot.dropped().flat_map(|dropped| dropped.objects()));
        let kept = kept.filter(|it| matches!(it.kind(), ObjectKind::Stage | ObjectKind::Table | ObjectKind::User));
        let owners: BTreeSet<_> = kept.map(|it| it.id).collect();
        if !seen.owners.is_subset(&owners) {
            delete_files(engine);
        }
        *seen = Seen { catalog: snapshot.catalog.clone(), drops, owners };
    }
}

fn delete_files(engine: &Arc<Engine>) {
    let (runtime, engine) = (&engine.runtime, Arc::clone(engine));
    let delete = blocking(move |_| {
        // In this order: a stage is in the catalog before it has a folder.
        let (ids, snapshot) = (engine.stages.internal_ids(), engine.store.snapshot());
        let mut dropped = ids.into_iter().filter(|id| !snapshot.keeps(ObjectId(*id)));
        dropped.try_for_each(|id| engine.stages.delete_internal(id))
    });
    runtime.spawn(async { delete.await.unwrap_or_else(|error| tracing::warn!("{error}")) });
}
