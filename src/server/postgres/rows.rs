//! Describes a result's columns and encodes its rows.

use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::{BufMut, BytesMut};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use pgwire::api::Type;
use pgwire::messages::data::{FieldDescription, MESSAGE_TYPE_BYTE_DATA_ROW, RowDescription};
use tokio::sync::Mutex;

use super::pg_type::{self, Format, can_send_as, pg_type};
use super::report::{Failure, without_zeros};
use super::wire::Wire;
use super::{binary, text};
use crate::engine::RowStream;
use crate::server::errors::LIMIT_EXCEEDED;
use crate::types::{ColumnReader, Error, Result, ResultColumn, Settings, SqlType, Value};

/// This column is described as text, since its type is known only once the block has run.
const ANONYMOUS_BLOCK: &str = "anonymous block";
const NULL_LENGTH: i32 = -1;

/// A column as it is sent.
#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub sql: SqlType,
    pg: Type,
    format: Format,
}

impl Field {
    /// A column of type `pg` whose values are held in their text form.
    pub fn from_text(name: &str, pg: Type) -> Self {
        Self { name: without_zeros(name), sql: SqlType::TEXT, pg, format: Format::Text }
    }
}

/// The fields for these columns, as text.
pub fn fields(columns: &[ResultColumn], settings: &Settings) -> Result<Vec<Field>> {
    if i16::try_from(columns.len()).is_err() {
        return Err(Error::new(LIMIT_EXCEEDED, "The result has too many columns for the PostgreSQL protocol."));
    }
    let field = |column: &ResultColumn| Field {
        sql: column.sql(),
        ..Field::from_text(&column.name, pg_type(column.sql(), settings))
    };
    Ok(columns.iter().map(field).collect())
}

/// The same columns as the types in an earlier description. `None` if they no longer fit it.
pub fn as_promised(fields: &[Field], promised: &[Field], settings: &Settings) -> Option<Vec<Field>> {
    let keep = |(field, promised): (&Field, &Field)| {
        let fits = field.pg == promised.pg
            || (promised.name == ANONYMOUS_BLOCK && is_text(&promised.pg))
            || can_send_as(field.sql, &promised.pg, settings);
        fits.then(|| Field { sql: field.sql, ..promised.clone() })
    };
    (fields.len() == promised.len()).then(|| fields.iter().zip(promised).map(keep).collect())?
}

fn is_text(pg: &Type) -> bool {
    matches!(*pg, Type::TEXT | Type::VARCHAR)
}

/// Gives the fields the formats that a Bind message's codes ask for.
pub fn set_formats(fields: &mut [Field], format_codes: &[i16]) -> Result<()> {
    let formats = Format::from_codes(format_codes, fields.len())?;
    fields.iter_mut().zip(formats).for_each(|(field, format)| field.format = format);
    Ok(())
}

pub fn description(fields: &[Field]) -> RowDescription {
    let describe = |Field { name, sql, pg, format }: &Field| {
        let (size, modifier) = (pg_type::size(pg), pg_type::modifier(*sql, pg));
        FieldDescription::new(name.clone(), 0, 0, pg.oid(), size, modifier, *format as i16)
    };
    RowDescription::new(fields.iter().map(describe).collect())
}

/// A result on its way to the client, which may take it in several turns.
pub struct RowSender {
    pub fields: Vec<Field>,
    /// The first word of its command tag.
    pub command: &'static str,
    pub settings: Arc<Settings>,
    /// Shared by a cursor and each FETCH from it.
    batches: Arc<Mutex<Batches>>,
    /// How many more rows are this sender's to take.
    allowance: usize,
}

struct Batches {
    /// `None` after the last batch. A failure is kept, so that what follows it never looks like the end.
    stream: Result<Option<BoxStream<'static, Result<RecordBatch>>>>,
    /// The rows of a batch that were beyond the last turn's limit.
    unsent: Option<RecordBatch>,
}

impl Batches {
    /// Up to `limit` rows.
    async fn next(&mut self, wire: &mut Wire, limit: usize) -> Result<Option<RecordBatch>, Failure> {
        let batch = match (self.unsent.take(), self.stream.as_mut().map_err(|error| error.clone())?) {
            (None, Some(stream)) => wire.while_connected(stream.try_next()).await??,
            (unsent, _) => unsent,
        };
        let Some(batch) = batch else {
            self.stream = Ok(None);
            return Ok(None);
        };
        let count = batch.num_rows().min(limit);
        self.unsent = (count < batch.num_rows()).then(|| batch.slice(count, batch.num_rows() - count));
        Ok(Some(batch.slice(0, count)))
    }
}

impl RowSender {
    pub fn new(rows: RowStream, fields: Vec<Field>, settings: Arc<Settings>) -> Self {
        let batches = Arc::new(Mutex::new(Batches { stream: Ok(Some(rows.batches)), unsent: None }));
        Self { fields, command: "SELECT", settings, batches, allowance: usize::MAX }
    }

    /// The next `count` rows, as a result of their own.
    pub fn fetch(&self, count: usize) -> Self {
        let (fields, settings, batches) = (self.fields.clone(), Arc::clone(&self.settings), Arc::clone(&self.batches));
        Self { fields, command: "FETCH", settings, batches, allowance: count }
    }

    /// Sends at most `limit` rows as DataRow messages, and returns how many there were.
    pub async fn send(&mut self, wire: &mut Wire, limit: usize) -> Result<usize, Failure> {
        let data_row = |sender: &Self, row: Row, out: &mut BytesMut| {
            message(MESSAGE_TYPE_BYTE_DATA_ROW, out, |out| sender.write_tuple(row, out))
        };
        self.send_as(wire, limit, data_row).await
    }

    /// Computes the rows, and only counts them.
    pub async fn skip(&mut self, wire: &mut Wire) -> Result<u64, Failure> {
        Ok(self.send_as(wire, usize::MAX, |_, _, _| Ok(())).await? as u64)
    }

    /// Like [`Self::send`], with `encode` writing each row straight into the socket's buffer.
    pub async fn send_as(
        &mut self,
        wire: &mut Wire,
        limit: usize,
        mut encode: impl FnMut(&Self, Row, &mut BytesMut) -> Result<()>,
    ) -> Result<usize, Failure> {
        let (shared, limit) = (Arc::clone(&self.batches), limit.min(self.allowance));
        let mut batches = shared.lock().await;
        let mut sent = 0;
        let sending = async {
            while sent < limit
                && let Some(batch) = batches.next(wire, limit - sent).await?
            {
                let reader = |(array, field): (_, &Field)| ColumnReader::new(Arc::as_ref(array), field.sql);
                let readers = batch.columns().iter().zip(&self.fields).map(reader).collect::<Result<Vec<_>>>()?;
                for index in 0..batch.num_rows() {
                    encode(self, Row { readers: &readers, index }, wire.output())?;
                    wire.flush_if_full().await?;
                }
                sent += batch.num_rows();
            }
            Ok(())
        };
        let outcome: Result<(), Failure> = sending.await;
        if let Err(Failure::Request { error, .. }) = &outcome {
            *batches = Batches { stream: Err(error.clone()), unsent: None };
        }
        self.allowance -= sent;
        outcome.map(|()| sent)
    }

    /// A count of values, then each after its length. DataRow and binary COPY share this form.
    pub fn write_tuple(&self, row: Row, out: &mut BytesMut) -> Result<()> {
        out.put_i16(self.fields.len() as i16);
        for (value, field) in row.values().zip(&self.fields) {
            let cell = out.len();
            out.put_i32(NULL_LENGTH);
            match field.format {
                _ if value.is_null() => continue,
                Format::Binary if !is_text(&field.pg) => {
                    binary::write(&value, field.sql, &field.pg, &self.settings, out)?
                }
                _ => text::write(&value, field.sql, &self.settings, out)?,
            }
            fill_in_length(out, cell, cell + 4)?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    readers: &'a [ColumnReader<'a>],
    index: usize,
}

impl<'a> Row<'a> {
    pub fn values(self) -> impl Iterator<Item = Value<'a>> {
        self.readers.iter().map(move |reader| reader.value(self.index))
    }
}

/// Appends a whole message, or nothing if its `body` fails.
pub fn message(tag: u8, out: &mut BytesMut, body: impl FnOnce(&mut BytesMut) -> Result<()>) -> Result<()> {
    let start = out.len();
    out.put_slice(&[tag, 0, 0, 0, 0]);
    body(out).and_then(|()| fill_in_length(out, start + 1, start + 1)).inspect_err(|_| out.truncate(start))
}

/// Overwrites the four bytes at `slot` with the length of everything from `start` on.
fn fill_in_length(out: &mut BytesMut, slot: usize, start: usize) -> Result<()> {
    let length = i32::try_from(out.len() - start)
        .map_err(|_| Error::new(LIMIT_EXCEEDED, "A row is too large for the PostgreSQL protocol."))?;
    out[slot..slot + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}
