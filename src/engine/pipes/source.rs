//! The files that a pipe is about.

use super::state::stage_of;
use crate::catalog::{Catalog, Pipe};
use crate::engine::Engine;
use crate::stage::{Location, Pattern, StagedFile};
use crate::types::Result;

/// Unlike a loader it needs no table and no format, so a pipe can queue files that it cannot load yet.
#[derive(Debug)]
pub struct Source {
    pub location: Location,
    pattern: Option<Pattern>,
}

impl Source {
    pub fn of(engine: &Engine, catalog: &Catalog, pipe: &Pipe) -> Result<Self> {
        let stage = stage_of(catalog, pipe).map_err(|stop| stop.error)?;
        let path = pipe.copy.source.as_ref().map_or("", |source| source.path.as_str());
        Ok(Self { location: engine.location_in(stage, path)?, pattern: pipe.pattern().map(Pattern::new).transpose()? })
    }

    /// Unlike COPY's, a pipe's PATTERN sees only what follows the location's path.
    pub fn matches(&self, stored_path: &str) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| pattern.matches(self.location.path_from_here(stored_path)))
    }

    /// The matching files whose stored paths are `wanted`. It blocks.
    pub fn list(&self, wanted: impl Fn(&str) -> bool) -> Result<Vec<StagedFile>> {
        self.location.list_where(|stored_path| wanted(stored_path) && self.matches(stored_path))
    }

    /// The stored path of a file that a client names, from the stage if that leads here, or else from here.
    pub fn stored_path_of(&self, name: &str) -> String {
        let join = |start: &str| format!("{}/{}", start.trim_end_matches('/'), name.trim_start_matches('/'));
        let (here, from_stage) = (self.location.stored_path(""), join(self.location.stage_root()));
        if from_stage.starts_with(&here) { from_stage } else { join(&here) }
    }
}

/// Editors and copying tools write under such names before they rename.
pub fn is_hidden(stored_path: &str) -> bool {
    stored_path.rsplit('/').next().is_some_and(|name| name.starts_with('.'))
}
