//! What a kind of object declares about itself.

use std::sync::Arc;

use async_trait::async_trait;

use super::Script;
use super::listing::Field;
use crate::catalog::{Definition, Object, ObjectId};
use crate::engine::{Execution, Outcome};
use crate::storage::{Draft, Snapshot};
use crate::syntax::Source;
use crate::syntax::ddl::{Action, Create};
use crate::syntax::options::{OptionKind, OptionSpec, Options, check_options};
use crate::types::{Error, Result, Rows};

/// Every kind has this option, so none lists it.
const COMMENT: OptionSpec = OptionSpec::new("COMMENT", OptionKind::Text, "");

/// A new object that lacks only its definition.
pub(super) struct Blank(pub(super) Object);

impl Blank {
    pub fn with(&self, definition: Definition) -> Object {
        Object { definition, ..self.0.clone() }
    }
}

/// Its id, parent and checked options can be read.
impl std::ops::Deref for Blank {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

/// What an ALTER action comes to.
pub(super) enum Altered {
    /// The object is stored, unless another statement has changed it meanwhile: then the action is tried again.
    To(Object),
    /// The same, for a table whose rows have been checked. A write meanwhile makes it try again too.
    ForTheseRows(Object),
    /// The action has done its own work.
    Done(Outcome),
}

#[async_trait]
pub(super) trait Kind: Sync {
    /// The options that it takes. They may depend on those `given`, as a file format's do on its TYPE.
    fn option_specs(&self, given: &Options) -> Vec<&'static OptionSpec>;

    /// Checks all the options that an object is to have, after CREATE or SET, and returns them in canonical form.
    fn check_options(&self, given: &Options) -> Result<Options> {
        check_options(given, self.all_option_specs(given))
    }

    /// Builds the object that a CREATE asks for. Whatever it stages is committed with the object.
    async fn define(&self, execution: &mut Execution, source: &Source, create: &Create, blank: Blank)
    -> Result<Object>;

    /// CREATE OR ALTER of an object that exists. `blank` is that object, with the statement's options.
    async fn redefine(
        &self,
        execution: &mut Execution,
        source: &Source,
        create: &Create,
        blank: Blank,
    ) -> Result<Altered> {
        self.define(execution, source, create, blank).await.map(Altered::To)
    }

    /// Runs inside the commit of a new, altered or renamed object. `snapshot` does not have that change yet.
    fn check_against(&self, _snapshot: &Snapshot, _object: &Object) -> Result<()> {
        Ok(())
    }

    /// Runs inside the commit, just before a new object is put into `draft`.
    fn on_create(&self, _execution: &Execution, _draft: &mut Draft, _object: &mut Object) -> Result<()> {
        Ok(())
    }

    /// Runs an ALTER action other than RENAME, SWAP and those on tags. An override leaves SET and UNSET to
    /// [`Self::alter_options`].
    async fn alter(
        &self,
        _execution: &mut Execution,
        _source: &Source,
        action: &Action,
        object: Object,
    ) -> Result<Altered> {
        self.alter_options(action, object).map(Altered::To)
    }

    /// Whether `CREATE kind ... CLONE` can copy it.
    fn is_cloned_alone(&self, _object: &Object) -> bool {
        false
    }

    /// Whether the clone of its schema has a copy of it.
    fn is_cloned_with_container(&self, _snapshot: &Snapshot, _object: &Object) -> bool {
        true
    }

    /// Runs inside the commit, once every clone is in `draft`. `clone_of` gives an id's clone, or else the same id.
    fn on_clone(
        &self,
        _draft: &mut Draft,
        _original: &Object,
        _clone: &Object,
        _clone_of: &dyn Fn(ObjectId) -> ObjectId,
    ) -> Result<()> {
        Ok(())
    }

    /// Refuses a DROP that would break another object.
    fn check_drop(&self, _snapshot: &Snapshot, _object: &Object, _restrict: Option<bool>) -> Result<()> {
        Ok(())
    }

    /// The columns of SHOW.
    fn show_fields(&self) -> &'static [Field];

    /// The columns of SHOW TERSE.
    fn terse_fields(&self) -> &'static [Field] {
        self.show_fields()
    }

    /// The rows of DESC.
    fn describe(&self, execution: &Execution, object: &Object) -> Result<Rows>;

    /// The objects that a script must create before this one.
    fn needs(&self, _execution: &Execution, _object: &Arc<Object>) -> Vec<ObjectId> {
        Vec::new()
    }

    /// The statement that would create the object again, with its semicolon.
    fn ddl(&self, script: &Script, object: &Object) -> Result<String>;

    fn all_option_specs(&self, given: &Options) -> Vec<&'static OptionSpec> {
        self.option_specs(given).into_iter().chain([&COMMENT]).collect()
    }

    /// SET and UNSET.
    fn alter_options(&self, action: &Action, mut object: Object) -> Result<Object> {
        match action {
            Action::Set(options) => object.options.extend(options.clone()),
            Action::Unset(names) => {
                for name in names {
                    OptionSpec::find(self.all_option_specs(&object.options), name)?;
                    object.options.remove(name);
                }
            }
            _ => return Err(Error::internal(format!("{action:?} reached a {}", object.kind().title()))),
        }
        object.options = self.check_options(&object.options)?;
        Ok(object)
    }
}
