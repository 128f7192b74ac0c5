//! Storage and notification integrations. Which options one takes depends on its TYPE and its provider.

use async_trait::async_trait;
use itertools::Itertools;

use super::listing::{CREATED_ON, Entry, Field, NAME, tabulate, text};
use super::{Altered, Blank, Kind, Script, invalid_property};
use crate::catalog::{Definition, Object, ObjectKind};
use crate::engine::Execution;
use crate::engine::stages::integration::{fence, is_enabled};
use crate::syntax::ddl::{Action, Create};
use crate::syntax::options::OptionKind::{Any, Boolean, Choice, Text, TextList};
use crate::syntax::options::{OptionKind, OptionSpec, OptionValue, Options, check_options, invalid_value};
use crate::syntax::{Source, parse_name};
use crate::types::{ACCOUNT, Code, Error, Result, Rows};

const MISSING_OPTION: Code = Code::new(2029, "42601");

const fn option(name: &'static str, kind: OptionKind) -> OptionSpec {
    OptionSpec::new(name, kind, "")
}

const TYPE: OptionSpec = option("TYPE", Choice(&["EXTERNAL_STAGE", "QUEUE", "WEBHOOK", "EMAIL"]));
const ENABLED: OptionSpec = OptionSpec::new("ENABLED", Boolean, "true");
const PRIVATE_LINK: OptionSpec = OptionSpec::new("USE_PRIVATELINK_ENDPOINT", Boolean, "false");
const TENANT: OptionSpec = option("AZURE_TENANT_ID", Text);
const STORAGE_PROVIDER: OptionSpec = option("STORAGE_PROVIDER", Choice(&["S3", "S3GOV", "S3CHINA", "AZURE", "GCS"]));
const QUEUE_PROVIDER: OptionSpec = option(
    "NOTIFICATION_PROVIDER",
    Choice(&["AWS_SNS", "AWS_SQS", "AZURE_STORAGE_QUEUE", "AZURE_EVENT_GRID", "GCP_PUBSUB"]),
);

/// The options of the integrations with one value of TYPE, or of their provider.
struct Section {
    values: &'static [&'static str],
    required: &'static [OptionSpec],
    optional: &'static [OptionSpec],
}

const SECTIONS: &[Section] = &[
    Section {
        values: &["EXTERNAL_STAGE"],
        required: &[STORAGE_PROVIDER, option("STORAGE_ALLOWED_LOCATIONS", TextList)],
        optional: &[option("STORAGE_BLOCKED_LOCATIONS", TextList)],
    },
    Section {
        values: &["S3", "S3GOV", "S3CHINA"],
        required: &[option("STORAGE_AWS_ROLE_ARN", Text)],
        optional: &[
            option("STORAGE_AWS_EXTERNAL_ID", Text),
            option("STORAGE_AWS_OBJECT_ACL", Choice(&["BUCKET-OWNER-FULL-CONTROL"])),
            PRIVATE_LINK,
        ],
    },
    Section { values: &["AZURE"], required: &[TENANT], optional: &[PRIVATE_LINK] },
    Section {
        values: &["QUEUE"],
        required: &[QUEUE_PROVIDER],
        optional: &[OptionSpec::new("DIRECTION", Choice(&["INBOUND", "OUTBOUND"]), "INBOUND")],
    },
    Section {
        values: &["AWS_SNS"],
        required: &[option("AWS_SNS_TOPIC_ARN", Text), option("AWS_SNS_ROLE_ARN", Text)],
        optional: &[],
    },
    Section {
        values: &["AWS_SQS"],
        required: &[option("AWS_SQS_ARN", Text), option("AWS_SQS_ROLE_ARN", Text)],
        optional: &[],
    },
    Section {
        values: &["AZURE_STORAGE_QUEUE"],
        required: &[option("AZURE_STORAGE_QUEUE_PRIMARY_URI", Text), TENANT],
        optional: &[PRIVATE_LINK],
    },
    Section {
        values: &["AZURE_EVENT_GRID"],
        required: &[option("AZURE_EVENT_GRID_TOPIC_ENDPOINT", Text), TENANT],
        optional: &[],
    },
    Section {
        values: &["GCP_PUBSUB"],
        required: &[],
        optional: &[option("GCP_PUBSUB_SUBSCRIPTION_NAME", Text), option("GCP_PUBSUB_TOPIC_NAME", Text)],
    },
    Section {
        values: &["WEBHOOK"],
        required: &[option("WEBHOOK_URL", Text)],
        optional: &[
            option("WEBHOOK_SECRET", Any),
            option("WEBHOOK_BODY_TEMPLATE", Text),
            option("WEBHOOK_HEADERS", Any),
        ],
    },
    Section {
        values: &["EMAIL"],
        required: &[],
        optional: &[
            option("ALLOWED_RECIPIENTS", TextList),
            option("DEFAULT_RECIPIENTS", TextList),
            option("DEFAULT_SUBJECT", Text),
        ],
    },
];

/// What Snowflake makes up for a provider and DESC shows, for the cloud's side of the set-up. Nothing here uses them.
const IDENTITIES: &[(&[&str], &str, &str)] = &[
    (&["S3", "S3GOV", "S3CHINA"], "STORAGE_AWS_IAM_USER_ARN", "arn:aws:iam::000000000000:user/thawdb"),
    (&["AWS_SNS"], "SF_AWS_IAM_USER_ARN", "arn:aws:iam::000000000000:user/thawdb"),
    (&["AWS_SNS"], "SF_AWS_EXTERNAL_ID", ""),
    (&["AZURE", "AZURE_STORAGE_QUEUE", "AZURE_EVENT_GRID"], "AZURE_CONSENT_URL", ""),
    (&["AZURE", "AZURE_STORAGE_QUEUE", "AZURE_EVENT_GRID"], "AZURE_MULTI_TENANT_APP_NAME", ""),
    (&["GCS"], "STORAGE_GCP_SERVICE_ACCOUNT", ""),
    (&["GCP_PUBSUB"], "GCP_PUBSUB_SERVICE_ACCOUNT", ""),
];

/// These decide an integration's other options, so ALTER cannot change them.
const DECIDING: [&OptionSpec; 3] = [&TYPE, &STORAGE_PROVIDER, &QUEUE_PROVIDER];

fn is_among(values: &[&str], options: &Options) -> bool {
    let mut chosen = DECIDING.iter().filter_map(|spec| options.get(spec.name)?.as_str());
    chosen.any(|chosen| values.iter().any(|value| value.eq_ignore_ascii_case(chosen)))
}

fn sections(options: &Options) -> impl Iterator<Item = &'static Section> {
    SECTIONS.iter().filter(|section| is_among(section.values, options))
}

pub(super) fn missing_options(names: &[&str]) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    Err(Error::compilation(MISSING_OPTION, format!("Missing option(s): [{}]", names.join(", "))))
}

/// One row of DESC.
struct Property {
    name: &'static str,
    kind: &'static str,
    value: String,
    default: &'static str,
}

impl Property {
    fn new(spec: &OptionSpec, options: &Options) -> Self {
        let value = match (spec.kind, options.get(spec.name)) {
            (_, Some(OptionValue::List(items))) => items.iter().filter_map(OptionValue::as_str).join(","),
            (_, Some(OptionValue::Group(pairs))) => {
                format!(
                    "{{{}}}",
                    pairs.iter().map(|(name, it)| format!("{name}={}", it.as_str().unwrap_or_default())).join(", ")
                )
            }
            (Boolean, Some(value)) => value.to_string().to_lowercase(),
            (_, value) => value.and_then(OptionValue::as_str).unwrap_or(spec.default).to_owned(),
        };
        let (kind, default) = match spec.kind {
            Boolean => ("Boolean", spec.default),
            TextList => ("List", "[]"),
            _ => ("String", spec.default),
        };
        Self { name: spec.name, kind, value, default }
    }
}

pub(super) struct Integrations;

#[async_trait]
impl Kind for Integrations {
    fn option_specs(&self, given: &Options) -> Vec<&'static OptionSpec> {
        let own = sections(given).flat_map(|section| section.required.iter().chain(section.optional));
        [&TYPE, &ENABLED].into_iter().chain(own).collect()
    }

    fn check_options(&self, given: &Options) -> Result<Options> {
        for spec in DECIDING {
            given.get(spec.name).map(|value| spec.check(value)).transpose()?;
        }
        let required = [&TYPE].into_iter().chain(sections(given).flat_map(|section| section.required));
        missing_options(&required.map(|spec| spec.name).filter(|name| !given.contains_key(*name)).collect_vec())?;
        let mut options = check_options(given, self.all_option_specs(given))?;
        options.entry(ENABLED.name.into()).or_insert_with(|| OptionValue::Bare("TRUE".into()));
        Ok(options)
    }

    async fn define(&self, execution: &mut Execution, _: &Source, create: &Create, blank: Blank) -> Result<Object> {
        let is_storage = blank.option(TYPE.name) == Some("EXTERNAL_STAGE");
        let mut object =
            blank.with(if is_storage { Definition::StorageIntegration } else { Definition::NotificationIntegration });
        if let Some(value) =
            object.options.get(TYPE.name).filter(|_| !create.target.kind.members().contains(&object.kind()))
        {
            return Err(invalid_value(TYPE.name, value).with_hint(format!("Write CREATE {}.", object.kind().keyword())));
        }
        if object.options.contains_key("STORAGE_AWS_ROLE_ARN") {
            let id = OptionValue::Text(format!("{ACCOUNT}_SFCRole={}", object.id.0));
            object.options.entry("STORAGE_AWS_EXTERNAL_ID".into()).or_insert(id);
        }
        qualify_secret(execution, &mut object)?;
        checked(execution, object)
    }

    async fn alter(&self, execution: &mut Execution, _: &Source, action: &Action, object: Object) -> Result<Altered> {
        let mut altered = self.alter_options(action, object.clone())?;
        if let Some(spec) = DECIDING.iter().find(|spec| altered.options.get(spec.name) != object.options.get(spec.name))
        {
            return Err(invalid_property(spec.name, "INTEGRATION"));
        }
        if altered.options.get("WEBHOOK_SECRET") != object.options.get("WEBHOOK_SECRET") {
            qualify_secret(execution, &mut altered)?;
        }
        checked(execution, altered).map(Altered::To)
    }

    fn show_fields(&self) -> &'static [Field] {
        const FIELDS: &[Field] = &[
            NAME,
            text("type", |entry| {
                [TYPE.name, QUEUE_PROVIDER.name].iter().filter_map(|it| entry.object.option(it)).join(" - ").into()
            }),
            text("category", |entry| {
                if entry.object.kind() == ObjectKind::StorageIntegration { "STORAGE" } else { "NOTIFICATION" }.into()
            }),
            text("enabled", |entry| is_enabled(entry.object).to_string().into()),
            text("comment", |entry| entry.object.comment().into()),
            CREATED_ON,
        ];
        FIELDS
    }

    fn describe(&self, execution: &Execution, object: &Object) -> Result<Rows> {
        const FIELDS: &[Field<Property>] = &[
            text("property", |entry| entry.item.name.into()),
            text("property_type", |entry| entry.item.kind.into()),
            text("property_value", |entry| entry.item.value.as_str().into()),
            text("property_default", |entry| entry.item.default.into()),
        ];
        let specs = self.all_option_specs(&object.options).into_iter().filter(|spec| spec.name != TYPE.name);
        let mut properties = specs.map(|spec| Property::new(spec, &object.options)).collect_vec();
        let comment = properties.pop();
        let identities = IDENTITIES.iter().filter(|(providers, ..)| is_among(providers, &object.options));
        let identities =
            identities.map(|(_, name, value)| Property { name, kind: "String", value: value.to_string(), default: "" });
        let properties = properties.into_iter().chain(identities).chain(comment);
        tabulate(FIELDS, &properties.map(|item| Entry { execution, object, item }).collect_vec())
    }

    fn ddl(&self, _: &Script, _: &Object) -> Result<String> {
        Err(Error::unsupported("GET_DDL of an INTEGRATION"))
    }
}

/// Checks the values that an option table cannot.
fn checked(execution: &Execution, object: Object) -> Result<Object> {
    if object.kind() == ObjectKind::StorageIntegration {
        fence(&object)?;
    }
    if object.option(QUEUE_PROVIDER.name) == Some("GCP_PUBSUB") {
        let is_outbound = object.option("DIRECTION") == Some("OUTBOUND");
        let needed = if is_outbound { "GCP_PUBSUB_TOPIC_NAME" } else { "GCP_PUBSUB_SUBSCRIPTION_NAME" };
        missing_options(Some(needed).filter(|name| object.option(name).is_none()).as_slice())?;
    }
    match object.options.get("WEBHOOK_HEADERS") {
        Some(OptionValue::Group(headers)) if headers.values().all(|value| value.as_str().is_some()) => {}
        Some(OptionValue::List(items)) if items.is_empty() => {}
        Some(_) => return Err(Error::semantic("WEBHOOK_HEADERS is a list of 'name' = 'value'.")),
        None => {}
    }
    match object.option("WEBHOOK_URL").map(|url| url.split_once("://").unwrap_or_default().0) {
        None | Some("https") => {}
        Some("http") => execution.notice("Snowflake allows only https:// in WEBHOOK_URL."),
        Some(_) => return Err(Error::compilation(Code::INVALID_VALUE, "WEBHOOK_URL must start with https://.")),
    }
    Ok(object)
}

/// Makes the name in WEBHOOK_SECRET mean the same from any schema.
fn qualify_secret(execution: &Execution, object: &mut Object) -> Result<()> {
    let Some(value) = object.options.get_mut("WEBHOOK_SECRET") else { return Ok(()) };
    let name = parse_name(value.as_str().ok_or_else(|| invalid_value("WEBHOOK_SECRET", value))?, execution.settings())?;
    let resolver = execution.resolver("CREATE INTEGRATION");
    *value = OptionValue::Text(resolver.catalog.full_name(resolver.get(ObjectKind::Secret, &name)?).to_string());
    Ok(())
}
