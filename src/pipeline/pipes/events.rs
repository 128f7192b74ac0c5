//! Reads the messages in which S3, SNS, Event Grid and Pub/Sub tell of new files.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use crate::engine::pipes::notification::Created;
use crate::types::{Error, Result};

/// The calls after which an Azure blob is whole. Data Lake also announces the empty file that it begins with.
const COMPLETING_AZURE_APIS: &[&str] = &["PutBlob", "PutBlockList", "CopyBlob", "FlushWithClose", "SftpCommit"];

#[derive(Debug)]
pub enum Message {
    /// Empty for an event of another kind, such as a deletion or a test.
    Files(Vec<Created>),
    /// SNS starts to deliver once this URL has been fetched.
    SnsHandshake { subscribe_url: String },
    /// Event Grid starts to deliver once it gets this code back.
    EventGridHandshake { code: String },
}

pub fn parse(body: &[u8]) -> Result<Message> {
    match json(body, "it")? {
        Value::Array(events) => event_grid(&events),
        message if message.get("specversion").is_some() => {
            Err(malformed("it is a CloudEvent, which Snowpipe does not read; subscribe with the Event Grid schema"))
        }
        message if message.get("eventType").is_some() => event_grid(&[message]),
        message if message.get("Type").is_some() => sns(&message),
        message if message.get("message").is_some() => pub_sub(&message).map(Message::Files),
        message => s3(&message).map(Message::Files),
    }
}

fn malformed(why: &str) -> Error {
    Error::bad_data(format!("The event cannot be read: {why}."))
}

fn json(text: &[u8], what: &str) -> Result<Value> {
    serde_json::from_slice(text).map_err(|cause| malformed(&format!("{what} is not JSON ({cause})")))
}

/// The string at a path such as `/s3/bucket/name`.
fn text<'a>(event: &'a Value, path: &str) -> Result<&'a str> {
    let missing = || malformed(&format!("it has no text at {}", path.trim_start_matches('/').replace('/', ".")));
    event.pointer(path).and_then(Value::as_str).ok_or_else(missing)
}

fn decode(key: &str) -> Result<String> {
    percent_decode_str(key).decode_utf8().map(String::from).map_err(|_| malformed("a file's name is not UTF-8"))
}

fn s3(event: &Value) -> Result<Vec<Created>> {
    if event.get("Event").is_some() {
        return Ok(Vec::new());
    }
    let records = event["Records"].as_array();
    let mut files = Vec::new();
    for record in records.ok_or_else(|| malformed("it is not from S3, SNS, Event Grid or Pub/Sub"))? {
        // MinIO puts `s3:` before the name.
        if text(record, "/eventName")?.trim_start_matches("s3:").starts_with("ObjectCreated:") {
            let key = decode(&text(record, "/s3/object/key")?.replace('+', " "))?;
            files.push(Created { cloud: "s3", path: format!("{}/{key}", text(record, "/s3/bucket/name")?) });
        }
    }
    Ok(files)
}

fn sns(message: &Value) -> Result<Message> {
    match text(message, "/Type")? {
        "Notification" => s3(&json(text(message, "/Message")?.as_bytes(), "its Message")?).map(Message::Files),
        "SubscriptionConfirmation" => {
            Ok(Message::SnsHandshake { subscribe_url: text(message, "/SubscribeURL")?.into() })
        }
        "UnsubscribeConfirmation" => Ok(Message::Files(Vec::new())),
        _ => Err(malformed("its Type is none that SNS sends")),
    }
}

fn event_grid(events: &[Value]) -> Result<Message> {
    let mut files = Vec::new();
    for event in events {
        match text(event, "/eventType")? {
            "Microsoft.EventGrid.SubscriptionValidationEvent" => {
                return Ok(Message::EventGridHandshake { code: text(event, "/data/validationCode")?.into() });
            }
            "Microsoft.Storage.BlobCreated" if COMPLETING_AZURE_APIS.contains(&text(event, "/data/api")?) => {
                files.push(blob(event)?);
            }
            _ => {}
        }
    }
    Ok(Message::Files(files))
}

fn blob(event: &Value) -> Result<Created> {
    let url = Url::parse(text(event, "/data/url")?).map_err(|_| malformed("data.url is not a URL"))?;
    let account = url.host_str().unwrap_or_default().replacen(".dfs.", ".blob.", 1);
    // The subject has the blob's name as it is, whereas the URL may or may not have it encoded.
    let subject =
        event["subject"].as_str().and_then(|subject| subject.strip_prefix("/blobServices/default/containers/"));
    let path = match subject.and_then(|subject| subject.split_once("/blobs/")) {
        Some((container, name)) => format!("{account}/{container}/{name}"),
        None => format!("{account}{}", decode(url.path())?),
    };
    Ok(Created { cloud: "azure", path })
}

fn pub_sub(push: &Value) -> Result<Vec<Created>> {
    let has_payload = push["message"]["attributes"]["payloadFormat"] != "NONE";
    let is_creation = text(push, "/message/attributes/eventType")? == "OBJECT_FINALIZE";
    let data = push["message"]["data"].as_str().filter(|data| is_creation && has_payload && !data.is_empty());
    // Snowflake too discards a notification without a payload.
    let Some(data) = data else { return Ok(Vec::new()) };
    let object = BASE64_STANDARD.decode(data).map_err(|_| malformed("message.data is not Base64"))?;
    let object = json(&object, "message.data")?;
    Ok(vec![Created { cloud: "gcs", path: format!("{}/{}", text(&object, "/bucket")?, text(&object, "/name")?) }])
}
