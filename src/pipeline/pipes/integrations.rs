//! Sends a message to a notification integration: its webhook, or its SNS topic.

use std::sync::Arc;

use object_store::aws::AwsAuthorizer;
use reqwest::Method;

use super::outbound::{self, Call};
use crate::catalog::Object;
use crate::engine::Engine;
use crate::syntax::options::OptionValue;
use crate::types::{Error, Result};

/// What a webhook's template has in the place of the message.
const MESSAGE_PLACEHOLDER: &str = "SNOWFLAKE_WEBHOOK_MESSAGE";
const SECRET_PLACEHOLDER: &str = "SNOWFLAKE_WEBHOOK_SECRET";

/// `pipe` is the sender, whose stage may have the keys for SNS.
pub async fn send(engine: &Engine, integration: &Object, pipe: Option<&Arc<Object>>, payload: &str) -> Result<()> {
    let action = format!("send to integration {}", integration.name);
    match (integration.option("WEBHOOK_URL"), integration.option("AWS_SNS_TOPIC_ARN")) {
        (Some(url), _) => post(engine, &action, url, integration, payload).await,
        (_, Some(topic)) => publish(engine, &action, topic, pipe, payload).await,
        _ => Err(Error::io(action, "it has neither a webhook nor an SNS topic")),
    }
}

async fn post(engine: &Engine, action: &str, url: &str, integration: &Object, payload: &str) -> Result<()> {
    let secret =
        engine.webhook_secret(&engine.store.snapshot().catalog, integration)?.filter(|secret| !secret.is_empty());
    let reveal = |text: &str| text.replace(SECRET_PLACEHOLDER, secret.as_deref().unwrap_or(SECRET_PLACEHOLDER));
    let given: Vec<_> = match integration.options.get("WEBHOOK_HEADERS") {
        Some(OptionValue::Group(headers)) => {
            headers.iter().filter_map(|(name, value)| Some((name, reveal(value.as_str()?)))).collect()
        }
        _ => Vec::new(),
    };
    let mut headers = vec![("content-type", "application/json")];
    headers.extend(given.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    // The secret goes in first, so that no file's content can ask for it.
    let body = fill(&reveal(integration.option("WEBHOOK_BODY_TEMPLATE").unwrap_or(MESSAGE_PLACEHOLDER)), payload);
    let sent = Call { action, method: Method::POST, url: &reveal(url), headers, body, signer: None }.send(engine).await;
    let conceal = |text: &str| secret.as_ref().map_or_else(|| text.to_owned(), |secret| text.replace(secret, "****"));
    sent.map(drop).map_err(|error| error.map_text(conceal))
}

/// Puts the payload into the template as part of a JSON string, or, where that would not give JSON, as it is.
fn fill(template: &str, payload: &str) -> String {
    let is_json = |text: &String| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    let escaped = payload.replace('\\', "\\\\").replace('"', "\\\"");
    let as_value = template.replace(MESSAGE_PLACEHOLDER, payload);
    Some(template.replace(MESSAGE_PLACEHOLDER, &escaped)).filter(is_json).unwrap_or(as_value)
}

async fn publish(engine: &Engine, action: &str, topic: &str, pipe: Option<&Arc<Object>>, payload: &str) -> Result<()> {
    let is_region = |region: &&str| !region.is_empty() && region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let region = topic
        .split(':')
        .nth(3)
        .filter(is_region)
        .ok_or_else(|| Error::io(action, "its topic's ARN names no region"))?;
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    let arguments = [("Action", "Publish"), ("Version", "2010-03-31"), ("TopicArn", topic), ("Message", payload)];
    let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(arguments).finish();
    let credential = outbound::credential(engine, pipe.map_or(&[], std::slice::from_ref)).await?;
    let url = format!("https://sns.{region}.{domain}/");
    let headers = vec![("content-type", "application/x-www-form-urlencoded")];
    let signer = Some(AwsAuthorizer::new(&credential, "sns", region));
    Call { action, method: Method::POST, url: &url, headers, body, signer }.send(engine).await.map(drop)
}
