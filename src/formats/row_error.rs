//! An error in a file, with the place where it is.

use std::borrow::Cow;
use std::fmt::Write;
use std::io;
use std::ops::{Deref, DerefMut};

use crate::types::limits::MAX_ROW_ERROR_BYTES;
use crate::types::{Code, Error, Result};

const UNREADABLE_FILE: Code = Code::new(100_076, "22000");
const INVALID_UTF8: Code = Code::new(100_144, "22000");
const ON_ERROR_ADVICE: &str = "If you would like to continue loading when an error is encountered, use other values \
    such as 'SKIP_FILE' or 'CONTINUE' for the ON_ERROR option. For more information on loading options, please run \
    'info loading_data' in a SQL client.";

/// A line of a file and a character of that line, both counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub line: u64,
    pub character: u64,
}

impl Place {
    pub const START: Self = Self { line: 1, character: 1 };

    /// Where one is after reading `bytes` from here.
    pub fn after(self, bytes: &[u8]) -> Self {
        let characters = |bytes: &[u8]| bytes.iter().filter(|byte| **byte & 0xc0 != 0x80).count() as u64;
        match memchr::memrchr(b'\n', bytes) {
            Some(last) => Self {
                line: self.line + memchr::memchr_iter(b'\n', bytes).count() as u64,
                character: 1 + characters(&bytes[last + 1..]),
            },
            None => Self { line: self.line, character: self.character + characters(bytes) },
        }
    }
}

/// Whether a record could not be taken apart, or one of its values does not suit its column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Category {
    Parsing,
    Conversion,
}

#[derive(Debug, Clone)]
pub struct RowError(Box<Details>);

#[derive(Debug, Clone)]
pub struct Details {
    pub error: Error,
    pub category: Category,
    pub place: Place,
    /// Bytes before the place, after decompression.
    pub offset: u64,
    /// Counted from 1, after the header.
    pub row: u64,
    pub row_start_line: u64,
    /// As Snowflake spells it: `"ORDERS"["TOTAL":3]`.
    pub column: Option<String>,
    /// The whole record, in a format that is text.
    pub record: Option<String>,
}

impl Deref for RowError {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for RowError {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl RowError {
    pub(super) fn at(error: Error, place: Place, row: u64) -> Self {
        let (category, row_start_line) = (Category::Parsing, place.line);
        Self(Details { error, category, place, offset: 0, row, row_start_line, column: None, record: None }.into())
    }

    /// An error in the first row that is left, with no better place than the start of the file.
    pub fn at_start(error: Error) -> Self {
        Self::at(error, Place::START, 1)
    }

    pub(super) fn after_rows(mut self, rows: u64) -> Self {
        self.row += rows;
        self
    }

    /// The message alone, as result rows and load history show it. It quotes the value, so it is cut if very long.
    pub fn message(&self) -> String {
        let mut message = self.error.to_string();
        if message.len() > MAX_ROW_ERROR_BYTES {
            message.truncate(message.floor_char_boundary(MAX_ROW_ERROR_BYTES));
            message.push_str("...");
        }
        message
    }

    /// The error that aborts a statement which was reading `file`.
    pub fn raise(self, file: &str) -> Error {
        let (message, Place { line, character }) = (self.message(), self.place);
        let mut row = format!("Row {}", self.row);
        if self.row_start_line != line {
            row += &format!(" starts at line {}", self.row_start_line);
        }
        if let Some(column) = &self.column {
            row += &format!(", column {column}");
        }
        self.0.error.map_text(|_| {
            format!("{message}\n  File '{file}', line {line}, character {character}\n  {row}\n  {ON_ERROR_ADVICE}")
        })
    }
}

/// Decompressors make up their own errors, while those of the disk and of stores are passed on.
pub(super) fn unreadable_file(cause: &io::Error) -> Error {
    use io::ErrorKind::{InvalidData, InvalidInput, Other, UnexpectedEof};
    if let Some(ours) = cause.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) {
        return ours.clone();
    } else if cause.raw_os_error().is_some()
        || !matches!(cause.kind(), InvalidData | InvalidInput | Other | UnexpectedEof)
    {
        return Error::io("read the file", cause);
    }
    Error::new(UNREADABLE_FILE, format!("Invalid data encountered during decompression, cause: '{cause}'"))
}

/// The bytes as text, with U+FFFD for what is not UTF-8 if that is allowed.
pub(super) fn utf8(bytes: &[u8], replaces: bool) -> Result<Cow<'_, str>> {
    match String::from_utf8_lossy(bytes) {
        Cow::Owned(_) if !replaces => Err(invalid_utf8(bytes)),
        text => Ok(text),
    }
}

pub(super) fn invalid_utf8(bytes: &[u8]) -> Error {
    let mut shown = String::new();
    for chunk in bytes.utf8_chunks() {
        shown.push_str(chunk.valid());
        for byte in chunk.invalid() {
            _ = write!(shown, "0x{byte:02X}");
        }
    }
    Error::new(INVALID_UTF8, format!("Invalid UTF8 detected in string '{}'", shown.replace('\0', "0x00"))).with_hint(
        "Convert the file to UTF-8, name a CSV file's encoding, such as ENCODING = 'WINDOWS1252', or set \
             REPLACE_INVALID_CHARACTERS = TRUE.",
    )
}
