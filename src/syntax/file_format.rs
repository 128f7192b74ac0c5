//! The options of a file format, whether it is an object or written out in a stage or a COPY.

use std::sync::LazyLock;

use itertools::Itertools;

use super::options::OptionKind::{Any, Boolean, Choice, Integer, Text, TextList};
use super::options::{OptionSpec, OptionValue, Options, check_options, invalid_value};
use crate::types::Result;

const fn flag(name: &'static str, default: bool) -> OptionSpec {
    OptionSpec::new(name, Boolean, if default { "true" } else { "false" })
}

const fn compression(choices: &'static [&'static str]) -> OptionSpec {
    OptionSpec::new("COMPRESSION", Choice(choices), "AUTO")
}

pub const FORMAT_NAME: OptionSpec = OptionSpec::new("FORMAT_NAME", Any, "");
const TYPE: OptionSpec =
    OptionSpec::new("TYPE", Choice(&["CSV", "JSON", "AVRO", "ORC", "PARQUET", "XML", "AUTO"]), "CSV");
const COMPRESSION: OptionSpec =
    compression(&["AUTO", "GZIP", "BZ2", "BROTLI", "ZSTD", "DEFLATE", "RAW_DEFLATE", "NONE"]);
const FILE_EXTENSION: OptionSpec = OptionSpec::new("FILE_EXTENSION", Text, "");
const DATE_FORMAT: OptionSpec = OptionSpec::new("DATE_FORMAT", Text, "AUTO");
const TIME_FORMAT: OptionSpec = OptionSpec::new("TIME_FORMAT", Text, "AUTO");
const TIMESTAMP_FORMAT: OptionSpec = OptionSpec::new("TIMESTAMP_FORMAT", Text, "AUTO");
const BINARY_FORMAT: OptionSpec = OptionSpec::new("BINARY_FORMAT", Choice(&["HEX", "BASE64", "UTF8", "UTF-8"]), "HEX");
const TRIM_SPACE: OptionSpec = flag("TRIM_SPACE", false);
const NULL_IF: OptionSpec = OptionSpec::new("NULL_IF", TextList, "");
const REPLACE_INVALID_CHARACTERS: OptionSpec = flag("REPLACE_INVALID_CHARACTERS", false);
const IGNORE_UTF8_ERRORS: OptionSpec = flag("IGNORE_UTF8_ERRORS", false);
const SKIP_BYTE_ORDER_MARK: OptionSpec = flag("SKIP_BYTE_ORDER_MARK", true);
const MULTI_LINE: OptionSpec = flag("MULTI_LINE", true);

/// Each list is in the order of DESC FILE FORMAT.
pub const CSV_OPTIONS: &[OptionSpec] = &[
    TYPE,
    OptionSpec::new("RECORD_DELIMITER", Text, "\n"),
    OptionSpec::new("FIELD_DELIMITER", Text, ","),
    FILE_EXTENSION,
    OptionSpec::new("SKIP_HEADER", Integer { min: 0, max: i32::MAX as i64 }, "0"),
    flag("PARSE_HEADER", false),
    DATE_FORMAT,
    TIME_FORMAT,
    TIMESTAMP_FORMAT,
    BINARY_FORMAT,
    OptionSpec::new("ESCAPE", Text, "NONE"),
    OptionSpec::new("ESCAPE_UNENCLOSED_FIELD", Text, "\\"),
    TRIM_SPACE,
    OptionSpec::new("FIELD_OPTIONALLY_ENCLOSED_BY", Text, "NONE"),
    OptionSpec::new("NULL_IF", TextList, "\\N"),
    COMPRESSION,
    flag("ERROR_ON_COLUMN_COUNT_MISMATCH", true),
    flag("VALIDATE_UTF8", true),
    flag("SKIP_BLANK_LINES", false),
    REPLACE_INVALID_CHARACTERS,
    flag("EMPTY_FIELD_AS_NULL", true),
    SKIP_BYTE_ORDER_MARK,
    OptionSpec::new("ENCODING", Text, "UTF8"),
    MULTI_LINE,
];

const JSON_OPTIONS: &[OptionSpec] = &[
    TYPE,
    FILE_EXTENSION,
    DATE_FORMAT,
    TIME_FORMAT,
    TIMESTAMP_FORMAT,
    BINARY_FORMAT,
    TRIM_SPACE,
    NULL_IF,
    COMPRESSION,
    flag("ENABLE_OCTAL", false),
    flag("ALLOW_DUPLICATE", false),
    flag("STRIP_OUTER_ARRAY", false),
    flag("STRIP_NULL_VALUES", false),
    IGNORE_UTF8_ERRORS,
    REPLACE_INVALID_CHARACTERS,
    SKIP_BYTE_ORDER_MARK,
    MULTI_LINE,
];

const AVRO_OPTIONS: &[OptionSpec] = &[
    TYPE,
    TRIM_SPACE,
    NULL_IF,
    compression(&["AUTO", "GZIP", "BROTLI", "ZSTD", "DEFLATE", "RAW_DEFLATE", "NONE"]),
    REPLACE_INVALID_CHARACTERS,
];

const ORC_OPTIONS: &[OptionSpec] = &[TYPE, TRIM_SPACE, NULL_IF, REPLACE_INVALID_CHARACTERS];

const PARQUET_OPTIONS: &[OptionSpec] = &[
    TYPE,
    TRIM_SPACE,
    NULL_IF,
    // GZIP is not documented, but write_pandas sends it. A file says itself how its pages are compressed.
    compression(&["AUTO", "GZIP", "LZO", "SNAPPY", "NONE"]),
    flag("SNAPPY_COMPRESSION", true),
    flag("BINARY_AS_TEXT", true),
    REPLACE_INVALID_CHARACTERS,
    flag("USE_LOGICAL_TYPE", false),
    flag("USE_VECTORIZED_SCANNER", false),
];

const XML_OPTIONS: &[OptionSpec] = &[
    TYPE,
    COMPRESSION,
    IGNORE_UTF8_ERRORS,
    flag("PRESERVE_SPACE", false),
    flag("STRIP_OUTER_ELEMENT", false),
    flag("DISABLE_SNOWFLAKE_DATA", false),
    flag("DISABLE_AUTO_CONVERT", false),
    REPLACE_INVALID_CHARACTERS,
    SKIP_BYTE_ORDER_MARK,
];

/// Ours: under `TYPE = AUTO`, whether `1,234` has decimals.
pub const DECIMAL_SEPARATOR: &str = "THAW_DECIMAL_SEPARATOR";

/// `TYPE = AUTO` has the options of every type. Those that it detects have no default.
static AUTO_OPTIONS: LazyLock<Vec<OptionSpec>> = LazyLock::new(|| {
    const DETECTED: &str = "RECORD_DELIMITER FIELD_DELIMITER SKIP_HEADER PARSE_HEADER ESCAPE ESCAPE_UNENCLOSED_FIELD \
        TRIM_SPACE FIELD_OPTIONALLY_ENCLOSED_BY SKIP_BLANK_LINES ENCODING STRIP_OUTER_ARRAY USE_LOGICAL_TYPE";
    let all = [CSV_OPTIONS, JSON_OPTIONS, PARQUET_OPTIONS, XML_OPTIONS].into_iter().flatten().unique_by(|it| it.name);
    let own = |spec: &OptionSpec| match DETECTED.split(' ').contains(&spec.name) {
        true => OptionSpec { default: "", ..*spec },
        false => *spec,
    };
    all.map(own).chain([OptionSpec::new(DECIMAL_SEPARATOR, Text, "")]).collect()
});

/// The options that a format has, which depend on its TYPE.
pub fn format_specs(options: &Options) -> Result<&'static [OptionSpec]> {
    let format_type = options.get(TYPE.name).map(|value| TYPE.check(value)).transpose()?;
    Ok(match format_type.as_ref().and_then(OptionValue::as_str) {
        Some("JSON") => JSON_OPTIONS,
        Some("AVRO") => AVRO_OPTIONS,
        Some("ORC") => ORC_OPTIONS,
        Some("PARQUET") => PARQUET_OPTIONS,
        Some("XML") => XML_OPTIONS,
        Some("AUTO") => AUTO_OPTIONS.as_slice(),
        _ => CSV_OPTIONS,
    })
}

/// A format of this TYPE, with those of the options that it has.
pub fn options_for_type(options: &Options, format_type: &str) -> Result<Options> {
    let mut options = options.clone();
    options.insert(TYPE.name.into(), OptionValue::Bare(format_type.into()));
    let specs = format_specs(&options)?;
    options.retain(|name, _| specs.iter().any(|spec| spec.name == name));
    Ok(options)
}

/// Whether the options are those of a format with `TYPE = AUTO`, or hold such a format.
pub fn has_auto_type(options: &Options) -> bool {
    options.iter().any(|(name, value)| match value {
        OptionValue::Group(inner) => name.ends_with("FILE_FORMAT") && has_auto_type(inner),
        _ => name == TYPE.name && value.as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("AUTO")),
    })
}

/// The value of a FILE_FORMAT option as a checked group. A name alone, bracketed or not, is its FORMAT_NAME.
pub fn format_group(value: &OptionValue) -> Result<Options> {
    let named = |name: &OptionValue| Options::from([(FORMAT_NAME.name.to_owned(), name.clone())]);
    let options = match value {
        OptionValue::Group(options) => options.clone(),
        OptionValue::List(items) => match items.as_slice() {
            [] => Options::new(),
            [name] => named(name),
            _ => return Err(invalid_value("FILE_FORMAT", value)),
        },
        name => named(name),
    };
    if let Some(name) = options.get(FORMAT_NAME.name).filter(|name| name.as_str().is_none()) {
        return Err(invalid_value(FORMAT_NAME.name, name));
    }
    // What overrides a named format can be checked only against that format's TYPE.
    if options.contains_key(FORMAT_NAME.name) && !options.contains_key(TYPE.name) {
        return Ok(options);
    }
    check_options(&options, format_specs(&options)?.iter().chain([&FORMAT_NAME]))
}
