//! Snowpipe Streaming's channels.
//!
//! A channel is a record of its pipe. An append parses its rows, and then one commit checks the writer's continuation
//! token against that record, adds the rows, and stores the new offset and the next token. So:
//!
//! - the rows in the table are exactly those up to the stored offset, whenever the process dies;
//! - a token is good for one append, and none is good once the channel has been opened again;
//! - nothing is buffered: the writer is answered when its rows are durable, and by then they are visible.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::queue::{OVERLOADED, WRONG_KIND_OF_PIPE};
use super::state::{NOT_RUNNING, definition, is_paused, table_of, unless_stopped};
use super::usage::{self, Amounts};
use crate::catalog::{Object, ObjectId};
use crate::engine::load::{Imported, Importer, Route, blocking};
use crate::engine::{Engine, Progress};
use crate::storage::{Change, Draft, Record, Snapshot, conflict};
use crate::types::limits::{CHANNEL_IDLE_DAYS, MAX_APPEND_ATTEMPTS, MAX_CHANNELS_PER_PIPE};
use crate::types::time::midnight;
use crate::types::{Code, Error, Result};

/// The channel that every pipe has. It needs no opening, and keeps counts but no offset.
pub const ELASTIC: &str = "ELASTIC";

pub const MISSING_CHANNEL: Code = Code::new(90_212, "02000");
pub const STALE_TOKEN: Code = Code::new(90_213, "55000");
pub const UNCOMMITTED_ROWS: Code = Code::new(90_214, "55006");

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Channel {
    /// Its name as the last opening spelt it. The record's key is that name in upper case.
    pub spelling: String,
    pub created_on: i128,
    used_on: i128,
    /// Tells this opening from every other, even of a channel that has been dropped since.
    opening: u64,
    /// Openings before this one.
    pub client_sequencer: u64,
    /// Appends since it.
    pub row_sequencer: u64,
    pub offset_token: Option<String>,
    pub rows_inserted: u64,
    pub rows_parsed: u64,
    pub rows_rejected: u64,
    pub last_error: Option<LastError>,
    /// What the last append's sender called it, so that it can ask again if it missed the answer.
    request_id: Option<String>,
    appends: u64,
    processing_nanos: i128,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LastError {
    pub on: i128,
    pub message: String,
    /// That of the append which held the row.
    pub offset_token: Option<String>,
}

impl Record for Channel {
    const KIND: &'static str = "channel";
}

/// Where an append goes. In the elastic channel it has no tokens.
#[derive(Debug, Clone, Default)]
pub struct Place {
    pub channel: String,
    pub continuation_token: String,
    pub offset_token: Option<String>,
    pub request_id: Option<String>,
}

impl Channel {
    /// What the next append must carry.
    pub fn continuation_token(&self) -> String {
        self.token_after(self.row_sequencer)
    }

    pub fn is_elastic(&self) -> bool {
        self.spelling == ELASTIC
    }

    pub fn average_latency_millis(&self) -> u64 {
        (self.processing_nanos / 1_000_000 / i128::from(self.appends.max(1))) as u64
    }

    fn token_after(&self, appends: u64) -> String {
        format!("{}_{appends}", self.opening)
    }

    fn has_lapsed(&self, now: i128) -> bool {
        now - self.used_on > midnight(CHANNEL_IDLE_DAYS)
    }

    /// Whether the append is the next one, rather than the last one sent again. Any other is refused.
    fn is_followed_by(&self, place: &Place) -> Result<bool> {
        if self.is_elastic() || place.continuation_token == self.continuation_token() {
            return Ok(true);
        }
        let last_token = self.row_sequencer.checked_sub(1).map(|appends| self.token_after(appends));
        if last_token.as_ref() == Some(&place.continuation_token)
            && self.request_id.is_some()
            && self.request_id == place.request_id
        {
            return Ok(false);
        }
        Err(Error::new(STALE_TOKEN, "Channel sequencer in the continuation token is stale. Please reopen the channel"))
    }

    fn advance(&mut self, place: &Place, imported: &Imported, received_on: i128, now: i128) {
        (self.used_on, self.request_id) = (now, place.request_id.clone());
        self.offset_token = place.offset_token.clone().or(self.offset_token.take());
        self.row_sequencer += 1;
        self.appends += 1;
        self.processing_nanos += (now - received_on).max(0);
        self.rows_inserted += imported.rows_loaded;
        self.rows_parsed += imported.rows_parsed;
        self.rows_rejected += imported.errors_seen;
        if let Some(error) = &imported.last_error {
            self.last_error =
                Some(LastError { on: now, message: error.message(), offset_token: place.offset_token.clone() });
        }
    }
}

/// The appends that are under way, by pipe and channel.
#[derive(Debug, Default)]
pub(super) struct Appends(Mutex<HashMap<(ObjectId, String), usize>>);

struct Appending<'a>(&'a Appends, (ObjectId, String));

impl Appends {
    fn begin(&self, pipe: ObjectId, channel: &str) -> Appending<'_> {
        let key = (pipe, key(channel));
        *self.0.lock().entry(key.clone()).or_default() += 1;
        Appending(self, key)
    }

    fn expect_none(&self, pipe: ObjectId, channel: &str) -> Result<()> {
        if self.0.lock().contains_key(&(pipe, key(channel))) {
            return Err(Error::new(
                UNCOMMITTED_ROWS,
                format!("Channel {channel} has rows that are not committed yet."),
            ));
        }
        Ok(())
    }
}

impl Drop for Appending<'_> {
    fn drop(&mut self) {
        let mut counts = self.0.0.lock();
        if let Some(others) = counts.remove(&self.1).map(|count| count - 1).filter(|others| *others > 0) {
            counts.insert(self.1.clone(), others);
        }
    }
}

/// The name under which a channel is kept and shown.
pub fn key(name: &str) -> String {
    name.to_uppercase()
}

pub fn find(snapshot: &Snapshot, pipe: ObjectId, name: &str, now: i128) -> Result<Option<Channel>> {
    let stored = snapshot.record::<Channel>(pipe, &key(name))?.filter(|channel| !channel.has_lapsed(now));
    let unused = || Channel { spelling: ELASTIC.to_owned(), created_on: now, ..Channel::default() };
    Ok(stored.or_else(|| (key(name) == ELASTIC).then(unused)))
}

/// The pipe's channels, by name.
pub fn all(snapshot: &Snapshot, pipe: ObjectId, now: i128) -> Result<Vec<(&str, Channel)>> {
    snapshot.records::<Channel>(pipe).filter(|found| !found.as_ref().is_ok_and(|(_, it)| it.has_lapsed(now))).collect()
}

fn get(snapshot: &Snapshot, pipe: ObjectId, name: &str, now: i128) -> Result<Channel> {
    let missing = || Error::new(MISSING_CHANNEL, format!("Channel {name} does not exist or is not authorized."));
    find(snapshot, pipe, name, now)?.ok_or_else(missing)
}

/// Fails unless the pipe, as it is in `snapshot`, takes streamed rows.
pub fn check_pipe(snapshot: &Snapshot, pipe: ObjectId) -> Result<&Arc<Object>> {
    let catalog = &snapshot.catalog;
    let object = catalog.get(pipe).ok_or_else(|| Error::new(Code::MISSING_OBJECT, "The pipe was dropped."))?;
    if !definition(object)?.is_streaming() {
        let text = format!("Pipe {} takes files, not streamed rows.", catalog.full_name(object));
        return Err(Error::new(WRONG_KIND_OF_PIPE, text));
    }
    unless_stopped(catalog, definition(object)?)?;
    if is_paused(catalog, object) {
        return Err(Error::new(NOT_RUNNING, format!("Pipe {} is paused.", catalog.full_name(object))));
    }
    Ok(object)
}

/// What a channel's status says of its pipe. After anything but SUCCESS a client opens the channel again.
pub fn status_code(snapshot: &Snapshot, pipe: &Object) -> &'static str {
    match pipe.as_pipe().and_then(|pipe| table_of(&snapshot.catalog, pipe)) {
        Some(_) => "SUCCESS",
        None => "ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED",
    }
}

/// Creates the channel, or takes it over from its last writer. An offset token replaces the stored one.
pub async fn open(
    engine: &Engine,
    pipe: ObjectId,
    name: &str,
    offset_token: Option<String>,
    if_idle: bool,
) -> Result<Channel> {
    let opening = engine.store.counters.ids(1);
    let take_over = |draft: &mut Draft| {
        check_pipe(draft.snapshot(), pipe)?;
        if if_idle {
            engine.pipes.appends.expect_none(pipe, name)?;
        }
        let now = draft.snapshot().time;
        let earlier = match find(draft.snapshot(), pipe, name, now)? {
            Some(earlier) => Channel { client_sequencer: earlier.client_sequencer + 1, ..earlier },
            None => make_room(draft, pipe).map(|()| Channel { created_on: now, ..Channel::default() })?,
        };
        let offset_token = offset_token.or_else(|| earlier.offset_token.clone());
        let channel =
            Channel { spelling: name.to_owned(), used_on: now, opening, row_sequencer: 0, offset_token, ..earlier };
        draft.apply(Change::put_record(pipe, key(name), &channel)?).map(|()| channel)
    };
    engine.store.commit(take_over).await
}

/// Lapsed channels are hidden at once, and deleted when their room is needed.
fn make_room(draft: &mut Draft, pipe: ObjectId) -> Result<()> {
    let snapshot = draft.snapshot();
    if snapshot.record_keys::<Channel>(pipe).count() < MAX_CHANNELS_PER_PIPE {
        return Ok(());
    }
    let lapsed = snapshot.records::<Channel>(pipe).flatten().filter(|(_, channel)| channel.has_lapsed(snapshot.time));
    let removals: Vec<_> = lapsed.map(|(name, _)| Change::remove_record::<Channel>(pipe, name)).collect();
    if removals.is_empty() {
        let text = format!("A pipe can have at most {MAX_CHANNELS_PER_PIPE} channels. Drop one, or use another pipe.");
        return Err(Error::new(Code::INVALID_VALUE, text));
    }
    removals.into_iter().try_for_each(|change| draft.apply(change))
}

/// Deletes the channel with its offset, and returns how it was.
pub async fn remove(engine: &Engine, pipe: ObjectId, name: &str, if_idle: bool) -> Result<Channel> {
    let delete = |draft: &mut Draft| {
        if if_idle {
            engine.pipes.appends.expect_none(pipe, name)?;
        }
        let channel = get(draft.snapshot(), pipe, name, draft.snapshot().time)?;
        draft.apply(Change::remove_record::<Channel>(pipe, key(name))).map(|()| channel)
    };
    engine.store.commit(delete).await
}

/// Durably adds the good rows of `ndjson`, and returns the channel as that leaves it.
pub async fn append(engine: &Arc<Engine>, pipe: ObjectId, place: &Place, ndjson: Bytes) -> Result<Channel> {
    let _appending = engine.pipes.appends.begin(pipe, &place.channel);
    let received_on = engine.store.clock.now();
    for _ in 0..MAX_APPEND_ATTEMPTS {
        let imported = import(engine, pipe, key(&place.channel), ndjson.clone()).await?;
        let bytes = ndjson.len() as u64;
        let amounts = Amounts { files_inserted: 0, bytes_inserted: bytes, bytes_billed: bytes };
        match engine.store.commit(|draft| commit(draft, pipe, place, imported, amounts, received_on)).await {
            // The table was altered meanwhile, so the rows must be read for its new columns.
            Err(error) if error.code() == conflict("").code() => {}
            outcome => return outcome,
        }
    }
    Err(Error::new(OVERLOADED, "The rows were not added, because other statements kept changing the table."))
}

/// A default pipe loads as whoever owns its table now.
pub(super) fn importer(engine: &Engine, snapshot: &Snapshot, object: &Object) -> Result<Importer> {
    let pipe = definition(object)?;
    let table = pipe.default_for.and_then(|table| snapshot.catalog.get(table));
    Importer::for_pipe(engine, snapshot, table.map_or(object, Arc::as_ref), &pipe.copy)
}

async fn import(engine: &Arc<Engine>, pipe: ObjectId, channel: String, ndjson: Bytes) -> Result<Imported> {
    let engine = Arc::clone(engine);
    blocking(move |canceled| {
        let snapshot = engine.store.snapshot();
        let object = check_pipe(&snapshot, pipe)?;
        let route = Route { pipe: Some(object.name.clone()), channel: Some(channel), file: None };
        let importer = importer(&engine, &snapshot, object)?;
        importer.import_bytes(&object.name, &route, &ndjson, &Progress::default(), canceled)
    })
    .await
}

fn commit(
    draft: &mut Draft,
    pipe: ObjectId,
    place: &Place,
    imported: Imported,
    amounts: Amounts,
    received_on: i128,
) -> Result<Channel> {
    let (object, now) = (Arc::clone(check_pipe(draft.snapshot(), pipe)?), draft.snapshot().time);
    let mut channel = get(draft.snapshot(), pipe, &place.channel, now)?;
    if !channel.is_followed_by(place)? {
        return Ok(channel);
    }
    channel.advance(place, &imported, received_on, now);
    draft.apply(Change::put_record(pipe, key(&place.channel), &channel)?)?;
    imported.changes.into_iter().try_for_each(|change| draft.apply(change))?;
    usage::add(draft, &object, amounts).map(|()| channel)
}
