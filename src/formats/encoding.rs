//! The ENCODING option: turns a stream in another character set into UTF-8.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{self as web, Decoder, DecoderResult, Encoding};

use super::reader::Stream;
use crate::syntax::options::{OptionValue, invalid_value};
use crate::types::{Error, Result};

/// In UTF-8.
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const BUFFER_BYTES: usize = 32 << 10;
/// Never valid in UTF-8, so the field that holds it is a bad row, and the rest of the file is not.
const INVALID_MARK: &[u8] = b"\xff";

#[derive(Debug, Clone, Copy)]
pub enum Charset {
    Standard(&'static Encoding),
    /// An ISO set that the web's standard replaces by a Windows one, which differs only from 0x80 to 0x9F.
    IsoPartOf(&'static Encoding),
    /// Windows-1252 that was detected and not named. Text that is valid UTF-8 refutes the guess, and so is invalid.
    GuessedWestern,
    /// `None` takes the order from the mark, and is big-endian without one.
    Utf16 {
        is_little_endian: Option<bool>,
    },
    Utf32 {
        is_little_endian: Option<bool>,
    },
}

impl Charset {
    pub const UTF8: Self = Self::Standard(&web::UTF_8_INIT);

    /// `None` for UTF-8, which needs no decoding.
    pub fn named(name: &str) -> Result<Option<Self>> {
        let plain = name.replace(['-', '_'], "").to_ascii_uppercase();
        let is_little_endian = ["BE", "LE"].iter().position(|order| plain.ends_with(order)).map(|order| order == 1);
        let encoding = match plain.as_str() {
            "UTF8" => return Ok(None),
            "UTF16" | "UTF16BE" | "UTF16LE" => return Ok(Some(Self::Utf16 { is_little_endian })),
            "UTF32" | "UTF32BE" | "UTF32LE" => return Ok(Some(Self::Utf32 { is_little_endian })),
            "ISO88591" => return Ok(Some(Self::IsoPartOf(web::WINDOWS_1252))),
            "ISO88599" => return Ok(Some(Self::IsoPartOf(web::WINDOWS_1254))),
            "BIG5" => web::BIG5,
            "EUCJP" => web::EUC_JP,
            "EUCKR" | "WINDOWS949" => web::EUC_KR,
            "GB18030" => web::GB18030,
            "ISO2022JP" => web::ISO_2022_JP,
            "ISO88592" => web::ISO_8859_2,
            "ISO88595" => web::ISO_8859_5,
            "ISO88596" => web::ISO_8859_6,
            "ISO88597" => web::ISO_8859_7,
            "ISO88598" => web::ISO_8859_8,
            "ISO885915" => web::ISO_8859_15,
            "KOI8R" => web::KOI8_R,
            "SHIFTJIS" => web::SHIFT_JIS,
            "WINDOWS874" => web::WINDOWS_874,
            "WINDOWS1250" => web::WINDOWS_1250,
            "WINDOWS1251" => web::WINDOWS_1251,
            "WINDOWS1252" => web::WINDOWS_1252,
            "WINDOWS1253" => web::WINDOWS_1253,
            "WINDOWS1254" => web::WINDOWS_1254,
            "WINDOWS1255" => web::WINDOWS_1255,
            "WINDOWS1256" => web::WINDOWS_1256,
            "IBM420" | "IBM424" | "IBM949" | "ISO2022CN" | "ISO2022KR" => {
                return Err(Error::unsupported(format!("ENCODING = {name}")));
            }
            _ => return Err(invalid_value("ENCODING", &OptionValue::Text(name.into()))),
        };
        Ok(Some(Self::Standard(encoding)))
    }

    /// A byte order mark is decoded like any other character.
    pub fn decode<'a>(self, mut input: Stream<'a>, replaces_invalid: bool) -> io::Result<Stream<'a>> {
        let mut head = Vec::new();
        input.by_ref().take(2).read_to_end(&mut head)?;
        let is_little = |named: Option<bool>| named.unwrap_or(head == [0xff, 0xfe]);
        let standard = |encoding: &'static Encoding| Method::Standard(encoding.new_decoder_without_bom_handling());
        let method = match self {
            Self::Standard(encoding) => standard(encoding),
            Self::Utf16 { is_little_endian } if is_little(is_little_endian) => standard(web::UTF_16LE),
            Self::Utf16 { .. } => standard(web::UTF_16BE),
            Self::Utf32 { is_little_endian } => Method::Utf32 { is_little: is_little(is_little_endian), held: vec![] },
            Self::GuessedWestern => Method::Western { held: Vec::new() },
            Self::IsoPartOf(windows) => Method::Table((0..=u8::MAX).map(|byte| iso_character(windows, byte)).collect()),
        };
        Ok(Box::new(Transcoder {
            input: BufReader::with_capacity(BUFFER_BYTES, Box::new(Cursor::new(head).chain(input))),
            method,
            invalid: if replaces_invalid { "\u{fffd}".as_bytes() } else { INVALID_MARK },
            output: Cursor::default(),
            has_ended: false,
        }))
    }
}

fn iso_character(windows: &'static Encoding, byte: u8) -> char {
    let decoded = windows.decode_without_bom_handling(&[byte]).0.chars().next();
    decoded.filter(|_| byte >= 0xa0).unwrap_or(byte.into())
}

enum Method {
    Standard(Decoder),
    Table(Vec<char>),
    /// These two hold the bytes of a character that is not yet whole.
    Western {
        held: Vec<u8>,
    },
    Utf32 {
        is_little: bool,
        held: Vec<u8>,
    },
}

impl Method {
    /// No `bytes` mean that the input has ended.
    fn decode(&mut self, mut bytes: &[u8], invalid: &[u8], output: &mut Vec<u8>) {
        let is_last = bytes.is_empty();
        let mut push = |character: Option<char>| match character {
            Some(character) => output.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            None => output.extend_from_slice(invalid),
        };
        match self {
            Self::Table(table) => bytes.iter().for_each(|byte| push(Some(table[usize::from(*byte)]))),
            Self::Western { held } => {
                held.extend_from_slice(bytes);
                let unfinished = held.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
                let rest = held.split_off(held.len() - if is_last { 0 } else { unfinished });
                for chunk in held.utf8_chunks() {
                    chunk.valid().chars().for_each(|character| push(character.is_ascii().then_some(character)));
                    web::WINDOWS_1252
                        .decode_without_bom_handling(chunk.invalid())
                        .0
                        .chars()
                        .map(Some)
                        .for_each(&mut push);
                }
                *held = rest;
            }
            Self::Utf32 { is_little, held } => {
                held.extend_from_slice(bytes);
                let (units, rest) = held.as_chunks();
                let code = if *is_little { u32::from_le_bytes } else { u32::from_be_bytes };
                units.iter().for_each(|unit| push(char::from_u32(code(*unit))));
                if is_last && !rest.is_empty() {
                    push(None);
                }
                *held = rest.to_vec();
            }
            Self::Standard(decoder) => {
                let mut piece = [0; 4096];
                loop {
                    let (result, read, written) =
                        decoder.decode_to_utf8_without_replacement(bytes, &mut piece, is_last);
                    output.extend_from_slice(&piece[..written]);
                    bytes = &bytes[read..];
                    match result {
                        DecoderResult::InputEmpty => break,
                        DecoderResult::OutputFull => {}
                        DecoderResult::Malformed(..) => output.extend_from_slice(invalid),
                    }
                }
            }
        }
    }
}

struct Transcoder<'a> {
    input: BufReader<Stream<'a>>,
    method: Method,
    /// What stands for bytes that the character set does not have.
    invalid: &'static [u8],
    output: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Read for Transcoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.output.fill_buf()?.is_empty() && !self.has_ended {
            let bytes = self.input.fill_buf()?;
            let length = bytes.len();
            self.output.get_mut().clear();
            self.output.set_position(0);
            self.method.decode(bytes, self.invalid, self.output.get_mut());
            self.input.consume(length);
            self.has_ended = length == 0;
        }
        self.output.read(buffer)
    }
}
