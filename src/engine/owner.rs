//! Work that runs as an object's owner, in the object's schema.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::session_state::SessionState;
use super::{Engine, Execution, Identity, Login, Parameters};
use crate::catalog::{Authority, Catalog, Object};
use crate::functions::Environment;
use crate::types::{Error, Result};

/// Snowflake's name for the user of background work.
pub(super) const SYSTEM_USER: &str = "SYSTEM";

impl Execution {
    /// A session of its own for background work on `object`, which `cancel` interrupts. Its CURRENT_TIMESTAMP is
    /// `session.environment.now`.
    pub fn as_owner(engine: &Arc<Engine>, object: &Object, cancel: CancellationToken) -> Result<Self> {
        let identity = Identity::Owner(object.owner.clone());
        let settings = engine.default_settings(&identity)?.into();
        let login = Login { user: SYSTEM_USER.into(), identity, settings, ..Login::default() };
        let mut state = SessionState::new(engine, login)?;
        act_as_owner(&mut state.environment, &engine.store.snapshot().catalog, object);
        let state = Arc::new(tokio::sync::Mutex::new(state)).try_lock_owned().map_err(Error::internal)?;
        Ok(Self::new(Arc::clone(engine), state, "".into(), Parameters::default(), cancel))
    }
}

pub(super) fn act_as_owner(environment: &mut Environment, catalog: &Catalog, object: &Object) {
    let home = catalog.full_name(object);
    (environment.database, environment.schema) = (home.database, home.schema);
    environment.authority = Authority::of_role(&object.owner);
}
