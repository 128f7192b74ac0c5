//! Splits the data of a COPY FROM STDIN into records, by PostgreSQL's rules for text, CSV and binary.

use std::io::{self, BufRead, ErrorKind, Read};
use std::ops::Range;

use super::syntax::{Layout, Options};
use super::{BINARY_HEADER, BINARY_TRAILER};
use crate::types::limits::MAX_RECORD_BYTES;
use crate::types::{Code, Error, Result};

const BAD_COPY_FORMAT: Code = Code::new(100_080, "22P04");
const END_MARKER: &[u8] = br"\.";

pub fn malformed(reason: impl Into<String>) -> Error {
    Error::new(BAD_COPY_FORMAT, reason)
}

fn unreadable(cause: io::Error) -> Error {
    if cause.kind() == ErrorKind::UnexpectedEof { malformed("unexpected EOF in COPY data") } else { Error::canceled() }
}

fn too_long() -> Error {
    malformed(format!("a record is longer than {MAX_RECORD_BYTES} bytes"))
}

/// Its buffers serve one record after another.
#[derive(Default)]
pub struct Record {
    bytes: Vec<u8>,
    /// `None` is NULL.
    fields: Vec<Option<Range<usize>>>,
}

impl Record {
    pub fn fields(&self) -> impl ExactSizeIterator<Item = Option<&[u8]>> {
        self.fields.iter().map(|range| range.clone().map(|range| &self.bytes[range]))
    }
}

pub struct Records<R> {
    input: R,
    options: Options,
    /// For each column, whether the text of NULL means NULL when it is bare, and when it is quoted.
    nulls: Vec<(bool, bool)>,
    line: Vec<u8>,
    has_started: bool,
}

impl<R: BufRead> Records<R> {
    pub fn new(input: R, options: Options, columns: &[&str]) -> Result<Self> {
        let bare = options.force_not_null.flags(columns)?.into_iter().map(|is_forced| !is_forced);
        let nulls = bare.zip(options.force_null.flags(columns)?).collect();
        Ok(Self { input, options, nulls, line: Vec::new(), has_started: false })
    }

    /// Reads the next record, or returns false once the client has ended the data.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        if !std::mem::replace(&mut self.has_started, true) {
            self.skip_header()?;
        }
        record.bytes.clear();
        record.fields.clear();
        let has_record =
            if self.options.layout == Layout::Binary { self.read_tuple(record)? } else { self.read_line()? };
        match self.options.layout {
            Layout::Text if has_record => self.split_text(record)?,
            Layout::Csv if has_record => self.split_csv(record)?,
            _ => {}
        }
        if !has_record && !self.input.fill_buf().map_err(unreadable)?.is_empty() {
            return Err(malformed("received data after the end-of-copy marker"));
        }
        Ok(has_record)
    }

    fn skip_header(&mut self) -> Result<()> {
        if self.options.layout == Layout::Binary && self.array::<{ BINARY_HEADER.len() }>()? != BINARY_HEADER {
            return Err(malformed("COPY file signature not recognized"));
        }
        if self.options.has_header { self.read_line().map(drop) } else { Ok(()) }
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.input.read_exact(&mut bytes).map(|()| bytes).map_err(unreadable)
    }

    fn read_tuple(&mut self, record: &mut Record) -> Result<bool> {
        if self.input.fill_buf().map_err(unreadable)?.is_empty() {
            return Ok(false);
        }
        let count = i16::from_be_bytes(self.array()?);
        for _ in 0..count {
            let (start, length) = (record.bytes.len(), usize::try_from(i32::from_be_bytes(self.array()?)).ok());
            let end = start + length.unwrap_or(0);
            if end > MAX_RECORD_BYTES {
                return Err(too_long());
            }
            record.bytes.resize(end, 0);
            self.input.read_exact(&mut record.bytes[start..]).map_err(unreadable)?;
            record.fields.push(length.map(|_| start..end));
        }
        Ok(count != BINARY_TRAILER)
    }

    /// Reads up to a line break that is neither escaped nor quoted, and drops it.
    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        let mut is_open = false;
        loop {
            let (start, room) = (self.line.len(), MAX_RECORD_BYTES - self.line.len());
            let count = self.input.by_ref().take(room as u64).read_until(b'\n', &mut self.line).map_err(unreadable)?;
            if self.line.len() == MAX_RECORD_BYTES {
                return Err(too_long());
            }
            is_open = self.continues(&self.line[start..], is_open);
            if count == 0 || !is_open {
                break;
            }
        }
        if self.line.is_empty() {
            return Ok(false);
        }
        for end in [b'\n', b'\r'] {
            self.line.pop_if(|last| *last == end);
        }
        Ok(self.line != END_MARKER)
    }

    /// Whether the line break at the end of `part` is data.
    fn continues(&self, part: &[u8], mut in_quotes: bool) -> bool {
        if self.options.layout == Layout::Text {
            let before_break = part.strip_suffix(b"\n").unwrap_or_default();
            return before_break.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
        }
        let (quote, escape, mut bytes) = (self.options.quote(), self.options.escape(), part.iter().peekable());
        while let Some(byte) = bytes.next() {
            let escapes =
                in_quotes && *byte == escape && bytes.next_if(|next| [quote, escape].contains(next)).is_some();
            in_quotes ^= !escapes && *byte == quote;
        }
        in_quotes
    }

    fn split_text(&self, record: &mut Record) -> Result<()> {
        let (delimiter, mut rest) = (self.options.delimiter(), &self.line[..]);
        loop {
            let (raw, start) = (rest, record.bytes.len());
            loop {
                let plain = memchr::memchr3(delimiter, b'\\', b'\r', rest).unwrap_or(rest.len());
                record.bytes.extend_from_slice(&rest[..plain]);
                rest = match &rest[plain..] {
                    [b'\\', escaped @ ..] => unescape(escaped, &mut record.bytes)?,
                    [b'\r', ..] => return Err(malformed(r"literal carriage return found in data; write it as \r")),
                    end => break rest = end,
                };
            }
            let is_null = raw[..raw.len() - rest.len()] == *self.options.null();
            record.fields.push((!is_null).then_some(start..record.bytes.len()));
            let Some(after_delimiter) = rest.get(1..) else { return Ok(()) };
            rest = after_delimiter;
        }
    }

    fn split_csv(&self, record: &mut Record) -> Result<()> {
        let (delimiter, quote, escape) = (self.options.delimiter(), self.options.quote(), self.options.escape());
        let mut bytes = self.line.iter().copied().peekable();
        let (mut start, mut in_quotes, mut was_quoted) = (0, false, false);
        loop {
            match bytes.next() {
                None if in_quotes => return Err(malformed("unterminated CSV quoted field")),
                Some(byte)
                    if in_quotes
                        && byte == escape
                        && let Some(next) = bytes.next_if(|next| [quote, escape].contains(next)) =>
                {
                    record.bytes.push(next);
                }
                Some(byte) if byte == quote => (in_quotes, was_quoted) = (!in_quotes, true),
                Some(b'\r') if !in_quotes => return Err(malformed("unquoted carriage return found in data")),
                Some(byte) if in_quotes || byte != delimiter => record.bytes.push(byte),
                end => {
                    let (if_bare, if_quoted) = self.nulls.get(record.fields.len()).copied().unwrap_or_default();
                    let is_null =
                        record.bytes[start..] == *self.options.null() && if was_quoted { if_quoted } else { if_bare };
                    record.fields.push((!is_null).then_some(start..record.bytes.len()));
                    if end.is_none() {
                        return Ok(());
                    }
                    (start, was_quoted) = (record.bytes.len(), false);
                }
            }
        }
    }
}

/// `text` follows a backslash. Appends the byte that the escape stands for, and returns what is left.
fn unescape<'a>(text: &'a [u8], out: &mut Vec<u8>) -> Result<&'a [u8]> {
    let number = |skipped: usize, most: usize, radix: u32| {
        let digits = text[skipped..].iter().take(most).map_while(|byte| char::from(*byte).to_digit(radix));
        let (value, length) = digits.fold((0, skipped), |(value, length), digit| (value * radix + digit, length + 1));
        (value as u8, length)
    };
    let (byte, length) = match text {
        [] => return Err(malformed("a line ends with a backslash")),
        [b'0'..=b'7', ..] => number(0, 3, 8),
        [b'x', digit, ..] if digit.is_ascii_hexdigit() => number(1, 2, 16),
        [other, ..] => (b"btnvfr".iter().position(|letter| letter == other).map_or(*other, |index| 8 + index as u8), 1),
    };
    out.push(byte);
    Ok(&text[length..])
}
