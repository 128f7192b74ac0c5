//! A file format's options, decoded.

use std::io::{self, Read};
use std::sync::Arc;

use itertools::Itertools;

use super::columnar::{self, ParquetFormat};
use super::csv::CsvCutter;
use super::encoding::Charset;
use super::json::{JsonCutter, JsonFormat};
use super::reader::{Cutter, Stream};
use super::row_error::unreadable_file;
use super::spelling::DecimalMark;
use super::window::Window;
use super::xml::{XmlCutter, XmlFormat};
use super::{Cleaning, Compression, CsvFormat, Input, Reader, RowError, Target, avro};
use crate::syntax::file_format::{DECIMAL_SEPARATOR, format_specs, options_for_type};
use crate::syntax::options::{OptionSpec, OptionValue, Options, invalid_value};
use crate::types::convert::BinaryFormat;
use crate::types::limits::READ_WINDOW_BYTES;
use crate::types::time::Format;
use crate::types::{Error, Result, Settings};

#[derive(Debug, Clone)]
pub enum FileType {
    Csv(CsvFormat),
    Json(JsonFormat),
    Xml(XmlFormat),
    Avro,
    Orc,
    Parquet(ParquetFormat),
    /// Each file has its own, which [`FileFormat::inspect`] finds.
    Auto,
}

#[derive(Debug, Clone)]
pub struct FileFormat {
    pub kind: FileType,
    /// TRIM_SPACE and NULL_IF, for the members of documents. CSV applies its own as it splits.
    pub cleaning: Cleaning,
    /// Those that it was made from.
    pub(super) options: Arc<Options>,
    /// `None` to detect it.
    pub(super) compression: Option<Compression>,
    /// `None` for UTF-8.
    pub(super) charset: Option<Charset>,
    replace_invalid_characters: bool,
    pub(super) skip_byte_order_mark: bool,
    /// `None` leaves a format to the session.
    date_format: Option<Format>,
    time_format: Option<Format>,
    timestamp_format: Option<Format>,
    binary_format: BinaryFormat,
}

/// The options that were given, and the defaults of the rest.
pub(super) struct Chosen<'a> {
    given: &'a Options,
    specs: &'static [OptionSpec],
}

impl<'a> Chosen<'a> {
    pub fn new(given: &'a Options) -> Result<Self> {
        Ok(Self { given, specs: format_specs(given)? })
    }

    /// `None` if the format's TYPE has no such option.
    pub fn text(&self, name: &str) -> Option<&'a str> {
        let default = || self.specs.iter().find(|spec| spec.name == name).map(|spec| spec.default);
        self.given.get(name).and_then(OptionValue::as_str).or_else(default)
    }

    pub fn has(&self, name: &str) -> bool {
        self.given.contains_key(name)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.text(name).is_some_and(|text| text.eq_ignore_ascii_case("TRUE"))
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        match self.given.get(name) {
            Some(OptionValue::List(items)) => items.iter().filter_map(OptionValue::as_str).map_into().collect(),
            _ => self.text(name).filter(|text| !text.is_empty()).into_iter().map_into().collect(),
        }
    }
}

impl FileType {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Csv(_) => "CSV",
            Self::Json(_) => "JSON",
            Self::Xml(_) => "XML",
            Self::Avro => "AVRO",
            Self::Orc => "ORC",
            Self::Parquet(_) => "PARQUET",
            Self::Auto => "AUTO",
        }
    }
}

impl FileFormat {
    /// From options that have been checked against those of their TYPE.
    pub fn new(options: &Options) -> Result<Self> {
        let chosen = Chosen::new(options)?;
        if let Some(mark) =
            options.get(DECIMAL_SEPARATOR).filter(|it| it.as_str().and_then(DecimalMark::named).is_none())
        {
            return Err(invalid_value(DECIMAL_SEPARATOR, mark).with_hint("It is '.' or ','."));
        }
        let kind = match chosen.text("TYPE").unwrap_or_default().to_ascii_uppercase().as_str() {
            "JSON" => FileType::Json(JsonFormat::new(&chosen)),
            "XML" => FileType::Xml(XmlFormat::new(&chosen)),
            "AVRO" => FileType::Avro,
            "ORC" if chosen.flag("REPLACE_INVALID_CHARACTERS") => {
                return Err(Error::unsupported("REPLACE_INVALID_CHARACTERS for ORC"));
            }
            "ORC" => FileType::Orc,
            "PARQUET" => FileType::Parquet(ParquetFormat::new(&chosen)),
            "AUTO" => CsvFormat::new(&options_for_type(options, "CSV")?).map(|_| FileType::Auto)?,
            _ => FileType::Csv(CsvFormat::new(options)?),
        };
        // Under AUTO they apply file by file, and what comes of that is in ISO's form.
        let has_formats = !matches!(kind, FileType::Auto);
        let time_format = |name| chosen.text(name).map(Format::new).filter(|it| has_formats && !it.is_auto());
        Ok(Self {
            cleaning: match kind {
                FileType::Csv(_) | FileType::Auto => Cleaning::default(),
                _ => Cleaning { trim_space: chosen.flag("TRIM_SPACE"), null_if: chosen.list("NULL_IF") },
            },
            kind,
            options: options.clone().into(),
            compression: chosen.text("COMPRESSION").and_then(Compression::from_name),
            charset: chosen
                .text("ENCODING")
                .filter(|name| has_formats || !name.is_empty())
                .map(Charset::named)
                .transpose()?
                .flatten(),
            replace_invalid_characters: chosen.flag("REPLACE_INVALID_CHARACTERS") || chosen.flag("IGNORE_UTF8_ERRORS"),
            skip_byte_order_mark: chosen.flag("SKIP_BYTE_ORDER_MARK"),
            date_format: time_format("DATE_FORMAT"),
            time_format: time_format("TIME_FORMAT"),
            timestamp_format: time_format("TIMESTAMP_FORMAT"),
            binary_format: chosen.text("BINARY_FORMAT").and_then(BinaryFormat::named).unwrap_or(BinaryFormat::Hex),
        })
    }

    pub fn as_csv(&self) -> Option<&CsvFormat> {
        match &self.kind {
            FileType::Csv(format) => Some(format),
            _ => None,
        }
    }

    pub fn is_auto(&self) -> bool {
        matches!(self.kind, FileType::Auto)
    }

    /// Whether its files are read out of order, from a footer.
    pub fn reads_ranges(&self) -> bool {
        matches!(self.kind, FileType::Orc | FileType::Parquet(_))
    }

    /// Whether its files are text, whose size counts after decompression.
    pub fn is_text(&self) -> bool {
        matches!(self.kind, FileType::Csv(_) | FileType::Json(_) | FileType::Xml(_) | FileType::Auto)
    }

    /// The settings under which its values are converted.
    pub fn settings(&self, session: &Settings) -> Settings {
        let own_or = |own: &Option<Format>, otherwise: &Format| own.as_ref().unwrap_or(otherwise).clone();
        let mut settings = session.clone();
        settings.date_input_format = own_or(&self.date_format, &session.date_input_format);
        settings.time_input_format = own_or(&self.time_format, &session.time_input_format);
        settings.timestamp_input_format = own_or(&self.timestamp_format, &session.timestamp_input_format);
        settings.binary_input_format = self.binary_format;
        settings
    }

    /// Reads the file called `name`. A format that may be AUTO is read through [`Self::inspect`].
    pub fn read<'a>(&'a self, name: &str, input: Input<'a>, target: &'a Target) -> Reader<'a> {
        self.read_in_blocks(name, input, target, READ_WINDOW_BYTES)
    }

    /// The same, in blocks of about this many bytes.
    pub fn read_in_blocks<'a>(&'a self, name: &str, input: Input<'a>, target: &'a Target, bytes: usize) -> Reader<'a> {
        Reader::new(self.cutter(name, input, target, bytes))
    }

    pub(super) fn cutter<'a>(
        &'a self,
        name: &str,
        input: Input<'a>,
        target: &'a Target,
        block_bytes: usize,
    ) -> Result<Box<dyn Cutter<'a> + 'a>, RowError> {
        let unreadable = |cause: io::Error| RowError::at_start(unreadable_file(&cause));
        let text = |input| {
            let text = self.decoded(name, input).map_err(unreadable)?;
            Window::open(text, block_bytes, self.skip_byte_order_mark)
        };
        let replaces = self.replace_invalid_characters;
        Ok(match &self.kind {
            FileType::Csv(format) => Box::new(CsvCutter::open(text(input)?, format, target)?),
            FileType::Json(format) => Box::new(JsonCutter::new(text(input)?, format, target)),
            FileType::Xml(format) => Box::new(XmlCutter::new(text(input)?, format, target)),
            FileType::Avro => {
                let input = self.decompressed(name, input).map_err(unreadable)?;
                Box::new(avro::open(input, target, replaces).map_err(RowError::at_start)?)
            }
            FileType::Orc => Box::new(columnar::open_orc(input, target).map_err(RowError::at_start)?),
            FileType::Parquet(format) => Box::new(format.open(input, target, replaces).map_err(RowError::at_start)?),
            FileType::Auto => return Err(RowError::at_start(Error::internal("a file was read without an inspection"))),
        })
    }

    pub(super) fn decompressed<'a>(&self, name: &str, input: Input<'a>) -> io::Result<Stream<'a>> {
        let file = input.into_stream();
        match self.compression {
            Some(compression) => compression.decompress(file),
            None => Compression::detect(name, file).and_then(|(compression, file)| compression.decompress(file)),
        }
    }

    /// The file as UTF-8. CSV replaces bad bytes itself, field by field.
    fn decoded<'a>(&self, name: &str, input: Input<'a>) -> io::Result<Box<dyn Read + Send + 'a>> {
        let (bytes, replaces) = (self.decompressed(name, input)?, self.replace_invalid_characters);
        match self.charset.or((replaces && self.as_csv().is_none()).then_some(Charset::UTF8)) {
            Some(charset) => charset.decode(bytes, replaces),
            None => Ok(bytes),
        }
    }
}
