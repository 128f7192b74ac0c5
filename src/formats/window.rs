//! The part of a text file that is in memory.

use std::io::{self, Read};

use super::encoding::BYTE_ORDER_MARK;
use super::reader::Stream;
use super::row_error::{invalid_utf8, unreadable_file};
use super::{Place, RowError};
use crate::types::limits::MAX_RECORD_BYTES;
use crate::types::{Code, Error};

const FIRST_WINDOW_BYTES: usize = 16 << 10;
const RECORD_TOO_LONG: Code = Code::new(100_069, "22000");

/// Some bytes of a file, and where they start.
#[derive(Debug)]
pub struct Passage {
    pub bytes: Vec<u8>,
    pub place: Place,
    pub offset: u64,
}

/// Slides over a stream. It starts small, as most files are, and grows past a block only to hold one record.
pub struct Window<'a> {
    input: Stream<'a>,
    pub block_bytes: usize,
    buffer: Vec<u8>,
    /// `buffer[start..end]` is read but not consumed.
    start: usize,
    end: usize,
    reaches_end: bool,
    /// Kept until the records before it are used up, so that it is reported at its own row.
    failure: Option<io::Error>,
    place: Place,
    bytes_read: u64,
}

impl<'a> Window<'a> {
    pub fn open(input: Stream<'a>, block_bytes: usize, skips_byte_order_mark: bool) -> Result<Self, RowError> {
        let (buffer, place) = (Vec::new(), Place::START);
        let mut window = Self {
            input,
            block_bytes,
            buffer,
            start: 0,
            end: 0,
            reaches_end: false,
            failure: None,
            place,
            bytes_read: 0,
        };
        window.fill_to(BYTE_ORDER_MARK.len());
        // Skipped with a header, the mark would leave ASCII that is valid UTF-8, with a NUL after each character.
        if let Some(mark @ ([0xff, 0xfe] | [0xfe, 0xff])) = window.bytes().get(..2) {
            let hint = "The file is in UTF-16 or UTF-32. Convert it to UTF-8, or name a CSV file's ENCODING.";
            return Err(RowError::at_start(invalid_utf8(mark).with_hint(hint)));
        }
        if skips_byte_order_mark && window.bytes().starts_with(BYTE_ORDER_MARK) {
            // It takes up no characters of its line.
            window.start += BYTE_ORDER_MARK.len();
        }
        Ok(window)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Whether the file ends where [`Self::bytes`] do.
    pub fn reaches_end(&self) -> bool {
        self.reaches_end
    }

    pub fn consume(&mut self, length: usize) {
        self.place = self.place.after(&self.bytes()[..length]);
        self.start += length;
    }

    pub fn take(&mut self, length: usize) -> Passage {
        let passage = Passage { bytes: self.bytes()[..length].to_vec(), place: self.place, offset: self.offset() };
        self.consume(length);
        passage
    }

    /// Reads a block's worth, unless it holds most of one.
    pub fn top_up(&mut self) {
        if self.bytes().len() <= self.block_bytes / 2 {
            self.fill_to(self.block_bytes);
        }
    }

    /// Reads more of a record. The bytes at least double, so that scanning a long one anew each time stays linear.
    /// `hint` says why a record might be too long.
    pub fn extend(&mut self, hint: &str) -> Result<(), RowError> {
        let held = self.bytes().len();
        if let Some(cause) = &self.failure {
            return Err(self.fatal(unreadable_file(cause), held));
        }
        if held >= MAX_RECORD_BYTES {
            let text = format!("Max LOB size ({MAX_RECORD_BYTES}) exceeded by a record");
            return Err(self.fatal(Error::new(RECORD_TOO_LONG, text).with_hint(hint), 0));
        }
        self.fill_to((held * 2).clamp(self.block_bytes, MAX_RECORD_BYTES));
        Ok(())
    }

    pub fn skip_lines(&mut self, mut lines: u64, line_end: u8) -> Result<(), RowError> {
        while lines > 0 {
            if let Some(newline) = memchr::memchr(line_end, self.bytes()) {
                self.consume(newline + 1);
                lines -= 1;
            } else {
                self.consume(self.bytes().len());
                if self.reaches_end {
                    break;
                }
                self.extend("")?;
            }
        }
        Ok(())
    }

    /// An error in the record that starts the window, `at` bytes into it.
    pub fn fatal(&self, error: Error, at: usize) -> RowError {
        let mut error = RowError::at(error, self.place.after(&self.bytes()[..at]), 1);
        (error.row_start_line, error.offset) = (self.place.line, self.offset() + at as u64);
        error
    }

    fn offset(&self) -> u64 {
        self.bytes_read - self.bytes().len() as u64
    }

    /// Reads until it holds `length` bytes, or the file ends or fails.
    fn fill_to(&mut self, length: usize) {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        while self.end < length && !self.reaches_end && self.failure.is_none() {
            if self.end == self.buffer.len() {
                self.buffer.resize((self.end * 4).max(FIRST_WINDOW_BYTES).min(length), 0);
            }
            let room = self.buffer.len().min(length);
            match self.input.read(&mut self.buffer[self.end..room]) {
                Ok(0) => self.reaches_end = true,
                Ok(read) => (self.end, self.bytes_read) = (self.end + read, self.bytes_read + read as u64),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => self.failure = Some(error),
            }
        }
    }
}
