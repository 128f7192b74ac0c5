//! The first bytes of a file, and what they say of its type and its encoding.

use std::io::{self, Cursor, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use itertools::Itertools;

use crate::formats::encoding::Charset;
use crate::formats::reader::Stream;
use crate::stage::RangeReader;
use crate::types::variant::JsonParser;

/// Bytes that tell a binary format from text.
pub const SIGNATURE_BYTES: usize = 64;
/// Bytes that are searched for the NULs of UTF-16, and bytes of lines from which a legacy encoding is guessed.
const ENCODING_EVIDENCE_BYTES: usize = 4096;

/// The start of a file, after decompression.
#[derive(Default)]
pub struct Head {
    pub bytes: Vec<u8>,
    pub is_whole: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    /// UTF-16 or UTF-32, by its name in the ENCODING option.
    Wide(&'static str),
    Western,
    /// A legacy set that is likelier than Windows-1252, and gives other text.
    Other(String),
}

/// Fails once, as the stream did that it stands in for.
struct Replay(Option<io::Error>);

impl Read for Replay {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}

/// Whether the file is in a format that is read from its footer.
pub fn has_footer(file: &RangeReader) -> bool {
    let start = file.read_range(0..file.size().min(SIGNATURE_BYTES as u64));
    start.is_ok_and(|start| {
        matches!(Head { bytes: start.into(), is_whole: false }.binary_type(), Some("PARQUET" | "ORC"))
    })
}

impl Head {
    /// Returns the stream as it was, with any error still to come at its own place.
    pub fn peek<'a>(mut stream: Stream<'a>, most: usize) -> (Self, Stream<'a>) {
        let mut bytes = Vec::new();
        let failure = stream.by_ref().take(most as u64).read_to_end(&mut bytes).err();
        let head = Self { is_whole: failure.is_none() && bytes.len() < most, bytes: bytes.clone() };
        (head, Box::new(Cursor::new(bytes).chain(Replay(failure)).chain(stream)))
    }

    /// The TYPE of a file that is not text. Text may start with the same letters, but has no control character next.
    pub fn binary_type(&self) -> Option<&'static str> {
        let is_binary = || {
            self.bytes.iter().take(SIGNATURE_BYTES).any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
        };
        match self.bytes.as_slice() {
            [b'P', b'A', b'R', b'1', ..] if is_binary() => Some("PARQUET"),
            [b'O', b'R', b'C', ..] if is_binary() => Some("ORC"),
            [b'O', b'b', b'j', 1, ..] => Some("AVRO"),
            _ => None,
        }
    }

    /// Why no format can read it, if none can.
    pub fn unreadable(&self) -> Option<&'static str> {
        let is_workbook = self.bytes.starts_with(b"PK\x03\x04") || self.bytes.starts_with(b"\xd0\xcf\x11\xe0");
        is_workbook.then_some("The file is a workbook or a ZIP archive: save it as CSV, or unpack it")
    }

    pub fn encoding(&self) -> Encoding {
        let start = &self.bytes[..self.bytes.len().min(ENCODING_EVIDENCE_BYTES)];
        let has_nuls_at =
            |parity| start.iter().skip(parity).step_by(2).filter(|it| **it == 0).count() * 6 > start.len();
        match start {
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Encoding::Wide("UTF32"),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Encoding::Wide("UTF16"),
            _ if has_nuls_at(1) && !has_nuls_at(0) => Encoding::Wide("UTF16LE"),
            _ if has_nuls_at(0) && !has_nuls_at(1) => Encoding::Wide("UTF16BE"),
            _ if self.is_mostly_utf8() => Encoding::Utf8,
            _ => self.legacy_encoding(),
        }
    }

    /// A few bad bytes among good characters are damage, and not another encoding.
    fn is_mostly_utf8(&self) -> bool {
        let length = match std::str::from_utf8(&self.bytes) {
            Ok(_) => return true,
            Err(error) if error.error_len().is_none() && !self.is_whole => return true,
            Err(_) => self.bytes.len(),
        };
        let valid = || self.bytes.utf8_chunks().map(|chunk| chunk.valid());
        let good = valid().flat_map(str::chars).filter(|character| !character.is_ascii()).count();
        good >= length - valid().map(str::len).sum::<usize>()
    }

    fn legacy_encoding(&self) -> Encoding {
        let lines = self.bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.is_ascii());
        let evidence: Vec<u8> = lines.flatten().copied().take(ENCODING_EVIDENCE_BYTES).collect();
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&evidence, false);
        let guess = detector.guess(None, Utf8Detection::Deny);
        let western = encoding_rs::WINDOWS_1252.decode_without_bom_handling(&evidence).0;
        if guess.decode_without_bom_handling(&evidence).0 == western || has_only_signs(&western) {
            return Encoding::Western;
        }
        Encoding::Other(match guess.name() {
            "GBK" => "GB18030".into(),
            "KOI8-U" => "KOI8R".into(),
            name => name.replace(['-', '_'], "").to_ascii_uppercase(),
        })
    }

    /// As text, without a byte order mark.
    pub fn text(&self, charset: Option<Charset>) -> String {
        let mut decoded = Vec::new();
        let decode = |charset: Charset| charset.decode(Box::new(&self.bytes[..]), true)?.read_to_end(&mut decoded);
        let bytes = if charset.map(decode).is_some_and(|read| read.is_ok()) { &decoded } else { &self.bytes };
        String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').to_owned()
    }
}

impl Encoding {
    /// Its name in the ENCODING option.
    pub fn name(&self) -> &str {
        match self {
            Self::Utf8 => "UTF8",
            Self::Wide(name) => name,
            Self::Western => "WINDOWS1252",
            Self::Other(name) => name,
        }
    }

    /// What to say of a legacy set that is only a guess.
    pub fn doubt(&self) -> Option<String> {
        let Self::Other(name) = self else { return None };
        let choices = match Charset::named(name) {
            Ok(_) => format!("'{name}' or 'WINDOWS1252'"),
            Err(_) => "'WINDOWS1252'".into(),
        };
        Some(format!("The file is not UTF-8, and its encoding is ambiguous: set ENCODING, perhaps to {choices}"))
    }
}

/// Whether all that is not ASCII is signs, as in `£5`, from which no language can be told. Other sets have letters there.
fn has_only_signs(text: &str) -> bool {
    let is_sign = |character: char| "£€¥°§©®½–—‘’“”…•\u{a0}".contains(character);
    text.chars().chain([' ']).tuple_windows().all(|(one, next)| {
        one.is_ascii() || (is_sign(one) && next.is_ascii() && !(next.is_alphabetic() && "£¥©®".contains(one)))
    })
}

/// The TYPE of a text file. CSV may start with a bracket too: `[id],[name]`, `{"a":1},7`.
pub fn text_type(text: &str) -> &'static str {
    let text = text.trim_ascii_start();
    let first_line = text.lines().next().unwrap_or_default().trim_ascii_end();
    if text.starts_with("<?xml") || (text.starts_with('<') && first_line.ends_with('>') && text.contains("</")) {
        return "XML";
    } else if !text.starts_with(['{', '[']) {
        return "CSV";
    }
    let is_json = match JsonParser::default().view_first(text.as_bytes()) {
        Ok(Some((_, length))) => {
            let rest = text.get(length..).unwrap_or_default().trim_start_matches([' ', ',']);
            rest.is_empty() || rest.starts_with(['\r', '\n', '{', '['])
        }
        Err(error) if error.is_truncated => true,
        _ => text.trim_start_matches(['[', '{', ' ', '\t', '\r', '\n']).starts_with('"'),
    };
    if is_json { "JSON" } else { "CSV" }
}

/// Whether the text is one array, and not an array on each line.
pub fn is_one_array(text: &str) -> bool {
    let text = text.trim_ascii();
    text.starts_with('[')
        && JsonParser::default().view_first(text.as_bytes()).ok().flatten().is_none_or(|(_, end)| end == text.len())
}
