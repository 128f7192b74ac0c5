//! A CSV format's options, decoded and checked against each other.

use itertools::Itertools;

use crate::formats::format::Chosen;
use crate::syntax::options::{OptionValue, Options, invalid_value};
use crate::types::{Code, Error, Result};

const CONFLICTING_OPTIONS: Code = Code::new(1019, "22023");
const MAX_DELIMITER_CHARS: usize = 20;

#[derive(Debug, Clone)]
pub struct CsvFormat {
    pub record_delimiter: Option<String>,
    pub field_delimiter: Option<String>,
    pub enclosure: Option<u8>,
    pub escape: Option<u8>,
    pub escape_unenclosed: Option<u8>,
    pub skip_header: u64,
    pub skip_blank_lines: bool,
    pub parse_header: bool,
    pub multi_line: bool,
    pub trim_space: bool,
    pub null_if: Vec<String>,
    pub empty_field_as_null: bool,
    pub error_on_column_count_mismatch: bool,
    pub replace_invalid_characters: bool,
    /// Whether what a spreadsheet leaves is passed over: rows of empty fields, and empty fields at the end of a row.
    pub is_tidied: bool,
}

impl CsvFormat {
    /// From options that have been checked against `CSV_OPTIONS`.
    pub fn new(options: &Options) -> Result<Self> {
        let chosen = Chosen::new(options)?;
        if !chosen.flag("VALIDATE_UTF8") {
            return Err(Error::unsupported("VALIDATE_UTF8 = FALSE"));
        }
        let delimiter = |name| characters(&chosen, name, |text| text.chars().count() <= MAX_DELIMITER_CHARS);
        let byte = |name, is_valid| characters(&chosen, name, is_valid).map(|text| text?.bytes().next());
        let format = Self {
            record_delimiter: delimiter("RECORD_DELIMITER")?,
            field_delimiter: delimiter("FIELD_DELIMITER")?,
            enclosure: byte("FIELD_OPTIONALLY_ENCLOSED_BY", |quote| matches!(quote, "'" | "\""))?,
            escape: byte("ESCAPE", |escape| escape.len() == 1)?,
            escape_unenclosed: byte("ESCAPE_UNENCLOSED_FIELD", |escape| escape.len() == 1)?,
            skip_header: chosen.text("SKIP_HEADER").and_then(|lines| lines.parse().ok()).unwrap_or_default(),
            skip_blank_lines: chosen.flag("SKIP_BLANK_LINES"),
            parse_header: chosen.flag("PARSE_HEADER"),
            multi_line: chosen.flag("MULTI_LINE"),
            trim_space: chosen.flag("TRIM_SPACE"),
            null_if: chosen.list("NULL_IF"),
            empty_field_as_null: chosen.flag("EMPTY_FIELD_AS_NULL"),
            error_on_column_count_mismatch: chosen.flag("ERROR_ON_COLUMN_COUNT_MISMATCH"),
            replace_invalid_characters: chosen.flag("REPLACE_INVALID_CHARACTERS"),
            is_tidied: false,
        };
        if format.parse_header && format.skip_header > 0 {
            let text = "value [TRUE] for parameter 'PARSE_HEADER' conflict with parameter 'SKIP_HEADER'";
            return Err(Error::compilation(CONFLICTING_OPTIONS, text));
        }
        format.refuse_conflicts().map(|()| format)
    }

    /// What ends the lines that SKIP_HEADER counts.
    pub(super) fn line_end(&self) -> u8 {
        if self.record_delimiter.as_deref() == Some("\r") { b'\r' } else { b'\n' }
    }

    /// The reader could not tell apart two marks of which one contains the other.
    fn refuse_conflicts(&self) -> Result<()> {
        let text = |byte: Option<u8>| byte.map(|byte| char::from(byte).to_string());
        let marks = [
            ("FIELD_DELIMITER", self.field_delimiter.clone()),
            ("RECORD_DELIMITER", self.record_delimiter.clone()),
            ("FIELD_OPTIONALLY_ENCLOSED_BY", text(self.enclosure)),
            ("ESCAPE", text(self.escape)),
            ("ESCAPE_UNENCLOSED_FIELD", text(self.escape_unenclosed)),
        ];
        let marks = marks.iter().filter_map(|(name, mark)| Some((*name, mark.as_deref()?))).collect_vec();
        for (index, (name, mark)) in marks.iter().enumerate().filter(|(_, (name, _))| *name != "ESCAPE") {
            let clashes = |(other_name, other): &&(&str, &str)| match other_name.ends_with("DELIMITER") {
                true => mark.contains(other) || other.contains(mark),
                false => mark == other,
            };
            if let Some((other_name, _)) = marks[index + 1..].iter().find(clashes) {
                let text = format!("value [{mark}] for parameter '{name}' conflict with parameter '{other_name}'");
                return Err(Error::compilation(CONFLICTING_OPTIONS, text));
            }
        }
        Ok(())
    }
}

/// The characters that an option names, or `None` for NONE.
fn characters(chosen: &Chosen, name: &str, is_valid: fn(&str) -> bool) -> Result<Option<String>> {
    let written = chosen.text(name).unwrap_or_default();
    if written.is_empty() || written.eq_ignore_ascii_case("NONE") {
        return Ok(None);
    }
    let invalid = || invalid_value(name, &OptionValue::Text(written.into()));
    decode(written).filter(|text| is_valid(text)).map(Some).ok_or_else(invalid)
}

/// Reads `0x5e`, `\x5e`, `\136` and `\t`. `None` if they spell bytes that are not UTF-8.
fn decode(written: &str) -> Option<String> {
    if let Some(bytes) = written.strip_prefix("0x").or(written.strip_prefix("0X")).and_then(|it| hex::decode(it).ok()) {
        return String::from_utf8(bytes).ok().filter(|text| !text.is_empty());
    }
    // In `'\xC2\xA2'` the string's own escapes have already made two characters of the two bytes.
    let as_bytes = written.chars().map(|character| u8::try_from(character).ok()).collect::<Option<Vec<_>>>();
    let written = as_bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_else(|| written.to_owned());
    let (mut rest, mut bytes) = (written.as_bytes(), Vec::new());
    while let Some(first) = rest.first() {
        let (byte, length) = escape(rest).unwrap_or((*first, 1));
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8(bytes).ok()
}

/// The byte of the escape sequence that starts `text`, and the sequence's length.
fn escape(text: &[u8]) -> Option<(u8, usize)> {
    let number = |digits: Option<&[u8]>, radix| u8::from_str_radix(std::str::from_utf8(digits?).ok()?, radix).ok();
    match text.strip_prefix(b"\\")?.first()? {
        b'x' => Some((number(text.get(2..4), 16)?, 4)),
        b'0'..=b'3' => Some((number(text.get(1..4), 8)?, 4)),
        b't' => Some((b'\t', 2)),
        b'n' => Some((b'\n', 2)),
        b'r' => Some((b'\r', 2)),
        b'\\' => Some((b'\\', 2)),
        _ => None,
    }
}
