//! Runs the statements about objects.
//!
//! CREATE, ALTER, DROP, SHOW and DESC are each written once, against [`Kind`]. A kind of object is one
//! implementation of that trait, in a file of its own.
//!
//! DDL takes no lock. It works out the new object from the statement's snapshot, which may take a query, and
//! then checks inside the commit that what it relied on still holds.

mod account;
mod alter;
mod channel;
mod clone;
pub(super) mod columns;
mod container;
mod create;
mod drop;
mod dynamic_table;
pub(super) mod external_table;
mod file_format;
pub(super) mod function;
mod integration;
pub(super) mod keys;
mod kind;
pub(super) mod listing;
mod materialized;
mod parameters;
mod pipe;
mod place;
pub(super) mod procedure;
pub(super) mod routine;
mod script;
mod secret;
pub(super) mod sequence;
pub(super) mod show;
mod stage;
mod stream;
mod survey;
pub(super) mod table;
pub(super) mod tag;
pub(super) mod task;
mod undrop;
mod view;

use std::sync::Arc;

pub(super) use dynamic_table::SNOWFLAKE_MIN_LAG_SECONDS;
use itertools::Itertools;
use kind::{Altered, Blank, Kind};
pub(super) use script::Script;

use super::{Execution, Outcome, access, traps};
use crate::binder::Binder;
use crate::catalog::{INFORMATION_SCHEMA, Object, ObjectId, ObjectKind, Resolver};
use crate::syntax::Source;
use crate::syntax::ddl::{Ddl, Inspection, Target};
use crate::syntax::options::{Options, check_options};
use crate::types::{Code, Error, Result, Rows};

const NAME_OF_OTHER_KIND: Code = Code::new(1998, "42710");

fn declaration(kind: ObjectKind) -> &'static dyn Kind {
    match kind {
        ObjectKind::Account => &account::Accounts,
        ObjectKind::Warehouse => &account::Warehouses,
        ObjectKind::ResourceMonitor => &account::ResourceMonitors,
        ObjectKind::Role | ObjectKind::DatabaseRole => &account::Roles,
        ObjectKind::User => &account::Users,
        ObjectKind::Tag => &tag::Tags,
        ObjectKind::Database => &container::Databases,
        ObjectKind::Schema => &container::Schemas,
        ObjectKind::Table => &table::Tables,
        ObjectKind::DynamicTable => &dynamic_table::DynamicTables,
        ObjectKind::View => &view::Views { materialized: false },
        ObjectKind::MaterializedView => &view::Views { materialized: true },
        ObjectKind::Sequence => &sequence::Sequences,
        ObjectKind::Function => &function::Functions,
        ObjectKind::Procedure => &procedure::Procedures,
        ObjectKind::Task => &task::Tasks,
        ObjectKind::Stream => &stream::Streams,
        ObjectKind::FileFormat => &file_format::FileFormats,
        ObjectKind::Integration | ObjectKind::StorageIntegration | ObjectKind::NotificationIntegration => {
            &integration::Integrations
        }
        ObjectKind::Secret => &secret::Secrets,
        ObjectKind::ExternalTable => &external_table::ExternalTables,
        ObjectKind::Stage => &stage::Stages,
        ObjectKind::Pipe => &pipe::Pipes,
    }
}

pub(super) async fn run(execution: &mut Execution, source: &Source, statement: &Ddl) -> Result<Outcome> {
    let before = execution.snapshot.catalog.clone();
    let outcome = match statement {
        Ddl::Create(create) => create::run(execution, source, create).await,
        Ddl::Alter(alter) => alter::run(execution, source, alter).await,
        Ddl::Grant(grant) => access::grant::run(execution, grant).await,
        Ddl::Drop(drop) => drop::run(execution, drop).await,
        Ddl::Undrop(target) => undrop::run(execution, target).await,
    };
    outcome.inspect(|_| traps::notice(execution, &before, statement))
}

/// Checks each option by itself, for when the object's others are not known.
pub(super) fn check_each_option(kind: ObjectKind, given: &Options) -> Result<()> {
    check_options(given, declaration(kind).all_option_specs(given)).map(drop)
}

pub(super) fn inspect(execution: &Execution, statement: &Inspection) -> Result<Rows> {
    match statement {
        Inspection::Show(show) => show::run(execution, show),
        Inspection::Grants(show) => access::show_grants::run(execution, show),
        Inspection::Describe(target) => {
            let resolver = execution.resolver("DESCRIBE");
            let object = get(&resolver, &as_found(&resolver, target))?;
            declaration(object.kind()).describe(execution, &resolver.rights.as_shown(object))
        }
        Inspection::DescribeResult(query_id) => columns::describe_result(execution, query_id),
    }
}

/// The object that a statement names, if there is one.
fn find<'a>(resolver: &Resolver<'a>, target: &Target) -> Result<Option<&'a Arc<Object>>> {
    if target.signature.is_none() {
        return resolver.find(target.kind, &target.name);
    }
    let overloads = resolver.candidates(target.kind, &target.name)?;
    Ok(overloads.into_iter().find(|object| object.has_signature(target.signature.as_deref())))
}

pub(super) fn get<'a>(resolver: &Resolver<'a>, target: &Target) -> Result<&'a Arc<Object>> {
    let Some(signature) = &target.signature else { return resolver.get(target.kind, &target.name) };
    find(resolver, target)?.ok_or_else(|| {
        let (name, types) = (&target.name, signature.iter().map(|sql| sql.base_name()).join(", "));
        let text = format!("{} '{name}({types})' does not exist or not authorized.", target.kind.title());
        Error::compilation(Code::MISSING_OBJECT, text)
    })
}

/// For statements in which TABLE and VIEW are interchangeable: the target as the kind that it turns out to be.
pub(super) fn as_found(resolver: &Resolver, target: &Target) -> Target {
    let found = resolver
        .only_seeing()
        .candidates(target.kind, &target.name)
        .unwrap_or_default()
        .first()
        .map(|object| object.kind());
    let kind = found.filter(|found| [found, &target.kind].iter().all(|kind| show::RELATIONS.contains(kind)));
    Target { kind: kind.unwrap_or(target.kind), ..target.clone() }
}

/// The objects that a stored definition reads, found by binding it.
fn objects_read(execution: &Execution, bind: impl Fn(&Binder) -> Result<()> + Sync) -> Result<Vec<ObjectId>> {
    Ok(execution.bind_now_with_reads(&execution.source("".into())?, bind)?.1.objects)
}

/// TEMPORARY or TRANSIENT, unless the object is permanent.
fn persistence(object: &Object) -> Option<&'static str> {
    object.session.map(|_| "TEMPORARY").or(object.transient.then_some("TRANSIENT"))
}

/// Where an object of this name goes.
fn parent_for(resolver: &Resolver, target: &Target) -> Result<Option<ObjectId>> {
    let schema = match target.kind {
        kind if kind.is_account_level() => None,
        ObjectKind::DatabaseRole => None,
        ObjectKind::Schema => Some(target.name.name.as_str()),
        _ => target.name.schema.as_deref().or(resolver.schema),
    };
    if schema == Some(INFORMATION_SCHEMA) {
        let text = "SQL access control error:\nInsufficient privileges to operate on schema 'INFORMATION_SCHEMA'.";
        return Err(Error::new(Code::ACCESS_DENIED, text));
    }
    Ok(resolver.container(target.kind, &target.name)?.map(|container| container.id))
}

/// The object that already has the name. A temporary object only hides a permanent one, so it is no rival of it.
fn rival<'a>(resolver: &Resolver<'a>, target: &Target, session: Option<u64>) -> Result<Option<&'a Arc<Object>>> {
    let mut candidates = resolver.namesakes(target.kind, &target.name)?.into_iter();
    match candidates.find(|object| object.session == session && object.has_signature(target.signature.as_deref())) {
        Some(object) if object.kind() != target.kind => {
            let text = format!("Object '{}' already exists as {}", target.name, object.kind().keyword());
            Err(Error::compilation(NAME_OF_OTHER_KIND, text))
        }
        found => Ok(found),
    }
}

fn already_exists(target: &Target) -> Error {
    Error::compilation(Code::ALREADY_EXISTS, format!("Object '{}' already exists.", target.name))
}

/// For an option that the statement may not give or change. `kind` is spelt as Snowflake's message has it.
fn invalid_property(name: &str, kind: &str) -> Error {
    Error::compilation(Code::INVALID_PARAMETER, format!("invalid property '{name}' for '{kind}'"))
}

/// For a [`Kind`] that is handed the body or the definition of another.
fn wrong_kind() -> Error {
    Error::internal("an object reached the declaration of another kind")
}
