//! Finds the files that `@stage/path` or a URL means.

use std::sync::Arc;

use super::integration;
use super::stored::open_secrets;
use crate::catalog::{Object, ObjectKind, Resolver};
use crate::engine::{Engine, Execution};
use crate::stage::{Location, normalize_url};
use crate::syntax::options::Options;
use crate::syntax::stage::{StageName, StagePath, URL_OPTIONS};
use crate::types::privilege::OWNERSHIP;
use crate::types::{Code, Error, Result};

const EXTERNAL_STAGE: Code = Code::new(91_004, "42601");

pub struct Located {
    pub location: Location,
    /// For a named stage.
    pub stage: Option<Arc<Object>>,
    /// For the stage of a table.
    pub table: Option<Arc<Object>>,
}

impl Engine {
    /// `options` are the statement's, which say how to reach a URL. It reads and writes nothing.
    pub fn locate(&self, resolver: &Resolver, user: &str, path: &StagePath, options: &Options) -> Result<Located> {
        let for_url = URL_OPTIONS.iter().find(|spec| options.contains_key(spec.name));
        if let Some(spec) = for_url.filter(|_| !matches!(path.stage, StageName::Url(_))) {
            return Err(Error::semantic(format!("{} applies only to a URL, and not to a stage.", spec.name)));
        }
        let (location, stage, table) = match &path.stage {
            StageName::Named(name) => {
                let stage = resolver.get(ObjectKind::Stage, name)?;
                if stage.session.is_some() && stage.options.contains_key("URL") {
                    check_bare_url(resolver, &stage.options)?;
                }
                (self.location_in(stage, &path.path)?, Some(stage), None)
            }
            StageName::Table(name) => {
                let table = resolver.needing(&[OWNERSHIP]).get(ObjectKind::Table, name)?;
                (self.stages.of_object(table.id.0, &path.path), None, Some(table))
            }
            StageName::User => match resolver.catalog.account_object(ObjectKind::User, user) {
                Some(user) => (self.stages.of_object(user.id.0, &path.path), None, None),
                None => (self.stages.of_login(user, &path.path), None, None),
            },
            StageName::Url(url) => {
                check_bare_url(resolver, options)?;
                let url = normalize_url(url)?;
                let access = integration::access(&url, options, integration::named(resolver, options)?)?;
                (self.stages.external(&url, &path.path, access)?, None, None)
            }
        };
        Ok(Located { location, stage: stage.cloned(), table: table.cloned() })
    }

    /// The files under `path` in a named stage.
    pub fn location_in(&self, stage: &Object, path: &str) -> Result<Location> {
        let Some(url) = stage.option("URL").map(normalize_url).transpose()? else {
            return Ok(self.stages.internal(stage.id.0, &stage.name, path));
        };
        let (options, snapshot) = (open_secrets(&stage.options, &self.stages.key)?, self.store.snapshot());
        let access = integration::access(&url, &options, integration::of_stage(&snapshot.catalog, stage)?)?;
        self.stages.external(&url, path, access)
    }
}

/// With an integration, USAGE on that is the permission.
fn check_bare_url(resolver: &Resolver, options: &Options) -> Result<()> {
    if options.contains_key("STORAGE_INTEGRATION") { Ok(()) } else { resolver.rights.require_for_url() }
}

impl Execution {
    /// `operation` is the statement's verb, as for [`Self::resolver`].
    pub fn locate(&self, operation: &str, path: &StagePath, options: &Options) -> Result<Located> {
        self.engine.locate(&self.resolver(operation), &self.environment().user, path, options)
    }

    /// For PUT and GET, which serve only internal stages.
    pub(in crate::engine) fn locate_internal(&self, operation: &str, path: &StagePath) -> Result<Location> {
        let is_external = match &path.stage {
            StageName::Named(name) => self.resolver(operation).get(ObjectKind::Stage, name)?.option("URL").is_some(),
            other => matches!(other, StageName::Url(_)),
        };
        if is_external {
            return Err(Error::new(EXTERNAL_STAGE, "GET and PUT commands are not supported with external stage")
                .with_hint("Use the folder or the bucket behind the stage's URL, or COPY FILES."));
        }
        Ok(self.locate(operation, path, &Options::new())?.location)
    }
}
