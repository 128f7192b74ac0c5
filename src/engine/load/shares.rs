//! A load in shares: what a worker reports of its files, and how the server makes that its own.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::rejected::Rejections;
use super::{Candidate, Loaded, Loader};
use crate::storage::{FileLoad, ShippedSegment};
use crate::syntax::copy::CopyInto;
use crate::types::{Error, Result};

#[derive(Serialize, Deserialize)]
pub struct LoadedShare {
    loads: Vec<Arc<FileLoad>>,
    segments: Vec<ShippedSegment>,
    rejections: Rejections,
    valueless_file: Option<String>,
    padded_field: Option<(String, String)>,
    notices: Vec<String>,
}

impl Loader {
    /// A table evolves by all of the files, and a sequence has one counter.
    pub fn can_be_shared(&self) -> bool {
        let shape = &self.importer.shape;
        let mut computed = shape.transformation.iter().chain(shape.defaults.iter().map(|(defaults, _)| defaults));
        self.importer.evolves.is_none() && !computed.any(|projection| projection.is_volatile())
    }

    /// On the worker, which then leaves the table files alone.
    pub fn hand_over(&self, loaded: Loaded, copy: &CopyInto) -> Result<LoadedShare> {
        let Loaded { loads, valueless_file, padded_field, doubts, segments, rejected, .. } = loaded;
        let segments = segments.iter().map(|segment| ShippedSegment::hand_over(segment)).try_collect()?;
        let notices = doubts.notices(self, copy);
        Ok(LoadedShare { loads, segments, rejections: rejected, valueless_file, padded_field, notices })
    }

    /// On the server. It fails unless the worker read the very files that the server listed, and it blocks.
    pub fn adopt(&self, share: LoadedShare, files: &[Candidate]) -> Result<Loaded> {
        let LoadedShare { loads, segments, rejections, valueless_file, padded_field, notices } = share;
        let store = &self.importer.store;
        // All are adopted before any error is raised, since dropping them is what deletes their files.
        let segments = segments.into_iter().map(|segment| segment.adopt(store)).collect_vec();
        let segments = segments.into_iter().try_collect()?;
        let read = loads.iter().map(|load| (&load.stored_path, load.content.as_ref().map(|content| content.stamp)));
        if !read.eq(files.iter().map(|file| (&file.stored_path, file.stamp))) {
            return Err(Error::io("use a worker's load", "it did not see the files as the server does"));
        }
        Ok(Loaded { loads, segments, rejected: rejections, valueless_file, padded_field, notices, ..Loaded::default() })
    }

    /// One load, under the server's own ids and time.
    pub fn joined(&self, shares: Vec<Loaded>) -> Result<Loaded> {
        let mut all = Loaded::default();
        shares.into_iter().for_each(|share| all.append(share));
        let (store, loads) = (&self.importer.store, all.loads.into_iter().map(Arc::unwrap_or_clone));
        let (loaded_on, loads) = (store.clock.now(), loads.sorted_by(|a, b| a.stored_path.cmp(&b.stored_path)));
        all.loads = loads.map(|load| FileLoad { id: store.counters.ids(1), loaded_on, ..load }.into()).collect();
        all.notices.sort();
        // Each names the first file that has its cause.
        let cause = |notice: &String| notice.split_once("': ").map(|(_, cause)| cause.to_owned());
        all.notices = all.notices.into_iter().unique_by(cause).collect();
        all.finish(self.table)
    }
}
