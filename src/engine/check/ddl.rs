//! DDL, which takes effect in the scratch catalog.

use std::sync::Arc;

use super::Checker;
use super::passage::{Passage, Place, word};
use crate::catalog::{Namespace, Object, ObjectKind};
use crate::engine::objects;
use crate::engine::tasks::schedule::Schedule;
use crate::storage::Change;
use crate::syntax::copy::CopyInto;
use crate::syntax::ddl::{Action, Alter, Body, Create, Ddl, Granted, OnConflict, Persistence, Target};
use crate::syntax::options::{OptionValue, Options};
use crate::syntax::{Source, Statement, parse_name};
use crate::types::Result;

/// Added to the name of an object that must not take the place of its namesake.
const TRIAL_SUFFIX: &str = " (trial)";

/// The kinds whose options can be judged without the object. Those of the others depend on its TYPE.
const FIXED_OPTION_KINDS: &[ObjectKind] = &[
    ObjectKind::Database,
    ObjectKind::DynamicTable,
    ObjectKind::Pipe,
    ObjectKind::Schema,
    ObjectKind::Stage,
    ObjectKind::Stream,
    ObjectKind::Table,
    ObjectKind::Task,
    ObjectKind::View,
];

/// A query that is stored as text is bound from that text.
pub(super) fn origin_of_errors(passage: &Passage, statement: &Statement) -> Place {
    // The query that is made of a COPY's transformation starts with its first item.
    let mut from_select = passage.tokens.iter().skip_while(|(token, _)| word(token) != Some("SELECT"));
    let first_item = from_select.nth(1).map_or(passage.place, |(_, place)| *place);
    let ddl = match statement {
        Statement::Copy(_) => return first_item,
        Statement::Ddl(ddl) => ddl,
        _ => return passage.place,
    };
    let Ddl::Create(create) = &**ddl else { return passage.place };
    match &create.body {
        Body::View(view) => passage.place.of_part(&passage.text, &view.query_text),
        Body::DynamicTable(table) => passage.place.of_part(&passage.text, &table.query_text),
        Body::Pipe { .. } => first_item,
        Body::Function(_) => passage.last_string().map_or(passage.place, |(_, place)| place),
        _ => passage.place,
    }
}

fn changes_only_data(action: &Action) -> bool {
    matches!(action, Action::Refresh | Action::RefreshPipe(_) | Action::RefreshWith(_) | Action::Files(_))
}

fn check_settings(kind: ObjectKind, given: &Options) -> Result<()> {
    given.get("SCHEDULE").and_then(OptionValue::as_str).map(Schedule::parse).transpose()?;
    // A name with a space is a switch, and not something that was written.
    let mut written = given.clone();
    written.retain(|name, _| !name.contains(' ') && name != "LAG");
    if FIXED_OPTION_KINDS.contains(&kind) { objects::check_each_option(kind, &written) } else { Ok(()) }
}

impl Checker<'_> {
    pub(super) fn namesake(&self, target: &Target) -> Option<Arc<Object>> {
        let found = self.execution.resolver("SHOW").namesakes(target.kind, &target.name).ok()?;
        found.into_iter().find(|object| object.has_signature(target.signature.as_deref())).cloned()
    }

    /// Code that may not run leaves alone what was there before it.
    fn may_change(&self, target: &Target) -> bool {
        self.context.supposed_from.is_none_or(|first| self.namesake(target).is_none_or(|object| object.id > first))
    }

    pub(super) async fn attempt_ddl(&mut self, source: &Source, ddl: &mut Ddl) -> Result<()> {
        let runs = match ddl {
            Ddl::Create(_) => return self.attempt_create(source, ddl).await,
            Ddl::Alter(Alter { target, action, .. }) => {
                let is_elsewhere = self.namesake(target).is_none() || !self.may_change(target);
                if let Action::Set(options) = action
                    && is_elsewhere
                {
                    check_settings(target.kind, options)?;
                }
                let moves = matches!(action, Action::Swap(_)) && self.context.supposed_from.is_some();
                !changes_only_data(action) && !moves && self.may_change(target)
            }
            Ddl::Drop(drop) => self.may_change(&drop.target),
            Ddl::Undrop(_) => self.context.supposed_from.is_none(),
            // A new owner would hide the object from the check.
            Ddl::Grant(grant) => matches!(grant.granted, Granted::Privileges(..)),
        };
        if runs { objects::run(self.execution, source, ddl).await.map(drop) } else { Ok(()) }
    }

    async fn attempt_create(&mut self, source: &Source, ddl: &mut Ddl) -> Result<()> {
        let Ddl::Create(create) = ddl else { return Ok(()) };
        let warehouse = create.options.get("WAREHOUSE").and_then(OptionValue::as_str);
        if let Some(Ok(name)) = warehouse.map(|name| parse_name(name, self.execution.settings()))
            && self.execution.snapshot.catalog.account_object(ObjectKind::Warehouse, &name.name).is_none()
        {
            self.assume(ObjectKind::Warehouse, &name).await;
        }
        let is_temporary = create.persistence == Persistence::Temporary;
        let rival = self.namesake(&create.target).filter(|rival| rival.session.is_some() == is_temporary);
        let written = (create.target.name.name.clone(), create.on_conflict);
        let mut is_quiet = false;
        match rival {
            Some(_) if !self.may_change(&create.target) => {
                create.target.name.name += TRIAL_SUFFIX;
                (create.on_conflict, is_quiet) = (OnConflict::Replace, true);
            }
            // It was assumed, or it belongs to a script that need not run before this one.
            Some(rival)
                if (create.on_conflict == OnConflict::Fail || rival.kind() != create.target.kind)
                    && (self.context.depth > 0 || !self.created.contains(&rival.id)) =>
            {
                self.execution.engine.store.commit_changes([Change::Remove(rival.id)]).await?;
                self.execution.refresh_snapshot()?;
                is_quiet = true;
            }
            _ => {}
        }
        let outcome = objects::run(self.execution, source, ddl).await.map(drop);
        if let Ddl::Create(create) = ddl {
            (create.target.name.name, create.on_conflict) = written;
        }
        if is_quiet {
            self.take_notices();
        }
        outcome
    }

    /// Notes what is known of the statement's object from now on.
    pub(super) fn follow_ddl(&mut self, passage: &Passage, ddl: &Ddl, works: bool) {
        match ddl {
            Ddl::Create(create) => self.follow_create(passage, create, works),
            Ddl::Alter(alter) if changes_only_data(&alter.action) => {}
            Ddl::Alter(Alter { target, .. }) | Ddl::Undrop(target) => {
                let is_known = works && self.may_change(target) && !self.is_in_doubt(passage);
                let moves = matches!(ddl, Ddl::Alter(Alter { action: Action::Swap(_) | Action::Rename(_), .. }));
                if !is_known || (moves && self.context.supposed_from.is_some()) {
                    self.doubt_target(passage);
                }
            }
            Ddl::Drop(drop) if self.namesake(&drop.target).is_some() => self.doubt_target(passage),
            Ddl::Drop(_) | Ddl::Grant(_) => {}
        }
    }

    fn follow_create(&mut self, passage: &Passage, create: &Create, works: bool) {
        let target = &create.target;
        match &create.body {
            Body::Pipe { copy, .. } if copy.source.is_some() => {
                let outcome = self.check_copy(copy);
                if !works {
                    if outcome.is_err() {
                        self.judge(passage, outcome);
                    }
                    self.check_transformation(passage, copy);
                }
            }
            Body::Function(function) => {
                self.find_own_functions(&Passage::unparsed(passage.origin, &function.body));
                if !works {
                    self.check_calls_in_text(passage, &function.body);
                }
            }
            _ => {}
        }
        if create.on_conflict == OnConflict::Keep && works && !self.may_change(target) {
            return;
        }
        if !works || !self.may_change(target) {
            return self.doubt_target(passage);
        }
        self.created.extend(self.namesake(target).map(|object| object.id));
        let is_new = matches!(create.on_conflict, OnConflict::Fail | OnConflict::Replace);
        if is_new && passage.words().filter(|word| *word == target.name.name).count() == 1 {
            self.trust(&target.name);
        }
        let takes_shape = target.kind.namespace() == Namespace::Relation || matches!(create.body, Body::Clone(_));
        // A dynamic table that is altered gets its new columns at its next refresh.
        let is_pending = target.kind == ObjectKind::DynamicTable && create.on_conflict == OnConflict::Alter;
        if is_pending || (takes_shape && (passage.has_untyped || self.is_in_doubt(passage))) {
            self.doubt(&target.name);
        }
    }

    pub(super) fn check_transformation(&mut self, passage: &Passage, copy: &CopyInto) {
        if let Some(transformation) = &copy.transformation {
            self.check_calls_in_text(passage, &transformation.query());
        }
    }
}
