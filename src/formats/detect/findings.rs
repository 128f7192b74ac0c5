//! Compares what a file looks like with what its format says.

use itertools::Itertools;

use super::dialect::{Dialect, Trial, bare_option, has_bare_returns, holds_delimiter, text_option};
use super::head::{Encoding, is_one_array, text_type};
use super::names::{miscased, misplaced};
use super::values::Values;
use super::{Finding, Inspection, value_findings};
use crate::formats::csv::{Cell, SampleRow};
use crate::formats::encoding::{BYTE_ORDER_MARK, Charset};
use crate::formats::target::loose_name;
use crate::formats::{CsvFormat, FileType, Matching, RowError, Target};
use crate::syntax::options::Options;
use crate::types::SqlType;
use crate::types::limits::DETECTION_ROWS;

const TOTAL_WORDS: [&str; 4] = ["TOTAL", "TOTALS", "GRAND_TOTAL", "SUM"];

pub fn of(inspection: &Inspection, error: Option<&RowError>) -> Vec<Finding> {
    let Inspection { format, target, head, .. } = inspection;
    let other_type = |kind: &str| Finding::new(format!("The file looks like {kind}"), [bare_option("TYPE", kind)]);
    if let Some(why) = head.unreadable() {
        return vec![Finding::new(why, []).silent()];
    } else if let Some(kind) = head.binary_type() {
        return vec![other_type(kind).silent()];
    }
    let (finding, charset) = encoding(inspection);
    let mut findings = Vec::from_iter(finding);
    if head.bytes.starts_with(BYTE_ORDER_MARK) && !format.skip_byte_order_mark {
        let option = bare_option("SKIP_BYTE_ORDER_MARK", "TRUE");
        findings.push(Finding::new("The file starts with a byte order mark", [option]).silent());
    }
    let text = head.text(charset);
    match (&format.kind, text_type(&text)) {
        // Whole lines may hold anything.
        (FileType::Csv(csv), _) if csv.field_delimiter.is_none() && error.is_none() => {}
        (FileType::Csv(csv), "CSV") => findings.extend(of_csv(inspection, csv, &text, error)),
        (FileType::Json(json), "JSON") => {
            let is_objects = text.trim_ascii_start().trim_start_matches(['[', ' ', '\t', '\r', '\n']).starts_with('{');
            if !json.strips_outer_array() && is_objects && is_one_array(&text) {
                let mut finding =
                    Finding::new("The file is one JSON array", [bare_option("STRIP_OUTER_ARRAY", "TRUE")]);
                finding.is_silent = !format.options.contains_key("STRIP_OUTER_ARRAY")
                    && target.columns.iter().all(|column| column.sql != SqlType::Array);
                findings.push(finding);
            }
            if target.is_by_name() {
                let values = Values::of_json(&text, DETECTION_ROWS);
                findings.extend(of_names(target, &values));
                findings.extend(value_findings::of(&values, target, false));
            }
        }
        (FileType::Xml(_), "XML") => {}
        // JSON may be a number on each line, and CSV one column of documents.
        (FileType::Json(_) | FileType::Xml(_), "CSV") if !has_delimited_rows(&text, head.is_whole, target) => {}
        (_, kind) => findings.push(other_type(kind)),
    }
    findings
}

fn has_delimited_rows(text: &str, is_whole: bool, target: &Target) -> bool {
    let trial = Trial { text, is_whole, fixed: &Options::new(), preferred: None, target };
    trial.best().is_ok_and(|dialect| dialect.width() > 1 && dialect.table.faults() == 0)
}

/// What is wrong with the format's encoding, and the character set in which the file makes sense.
fn encoding(Inspection { format, head, .. }: &Inspection) -> (Option<Finding>, Option<Charset>) {
    let is_wide = matches!(format.charset, Some(Charset::Utf16 { .. } | Charset::Utf32 { .. }));
    let encoding = head.encoding();
    let cause = match &encoding {
        _ if is_wide => return (None, format.charset),
        Encoding::Wide(name) => format!("The file is in UTF-{}", &name[3..5]),
        Encoding::Utf8 if format.charset.is_some() && !head.bytes.is_ascii() => "The file looks like UTF-8".into(),
        Encoding::Western if format.charset.is_none() => "The file looks like Windows-1252".into(),
        Encoding::Other(_) if format.charset.is_none() => encoding.doubt().unwrap_or_default(),
        _ => return (None, format.charset),
    };
    let option = match &encoding {
        Encoding::Other(_) => None,
        _ if format.as_csv().is_some() => Some(text_option("ENCODING", encoding.name())),
        _ => Some(bare_option("TYPE", "AUTO")),
    };
    let cause = if format.as_csv().is_some() {
        cause
    } else {
        format!("{cause}, while Snowflake reads this type only as UTF-8")
    };
    (Some(Finding::new(cause, option).silent()), Charset::named(encoding.name()).ok().flatten())
}

fn of_csv(inspection: &Inspection, own: &CsvFormat, text: &str, error: Option<&RowError>) -> Vec<Finding> {
    let (target, mut findings, mut fixed) = (&*inspection.target, Vec::new(), Options::new());
    match own.record_delimiter.as_deref() {
        Some("\n" | "\r\n" | "\r") => findings.extend(line_ends(own, text)),
        other => fixed.extend([text_option("RECORD_DELIMITER", other.unwrap_or("NONE"))]),
    }
    let marks = [("FIELD_OPTIONALLY_ENCLOSED_BY", own.enclosure), ("ESCAPE", own.escape)];
    fixed.extend(marks.into_iter().filter_map(|(name, mark)| Some(text_option(name, &char::from(mark?).to_string()))));
    let joined = with_record(text, error);
    let (text, is_whole) = joined.as_deref().map_or((text, inspection.head.is_whole), |joined| (joined, true));
    let trial = Trial { text, is_whole, fixed: &fixed, preferred: own.field_delimiter.as_deref(), target };
    let Ok(dialect) = trial.best() else { return findings };
    let (Dialect { format: found, table, .. }, names) = (&dialect, dialect.names());
    let body =
        &table.rows[dialect.body_start().max(table.rows.partition_point(|it| it.lines_before < own.skip_header))..];
    let values = Values::of_rows(body, &names, dialect.width(), found.field_delimiter.as_deref());

    if let Some(delimiter) = found.field_delimiter.as_ref().filter(|it| own.field_delimiter.as_ref() != Some(*it))
        && dialect.width() > 1
    {
        let cause = match delimiter.as_str() {
            ";" => "The file looks semicolon-separated".into(),
            "\t" => "The file looks tab-separated".into(),
            "," => "The file looks comma-separated".into(),
            other => format!("The file looks separated by '{other}'"),
        };
        // Where the format's own delimiter would be left in the fields, it may be the right one after all.
        let holds_own = |cell: &Cell| own.field_delimiter.iter().any(|own| holds_delimiter(cell, own));
        let is_clean = |row: &SampleRow| row.cells.len() == table.width && !row.cells.iter().any(holds_own);
        let is_silent = body.len() + dialect.body_start() > 1 && body.iter().all(is_clean);
        findings.push(Finding { is_silent, ..Finding::new(cause, [text_option("FIELD_DELIMITER", delimiter)]) });
    }
    findings.extend(quotes(own, &dialect, &values, target));
    findings.extend(header(own, &dialect, target));
    findings.extend(blank_rows(own, &dialect, error));
    let has_padded_name =
        own.parse_header && dialect.header_row().is_some_and(|row| row.cells.iter().any(Cell::is_padded));
    if !own.trim_space && (found.trim_space || has_padded_name) {
        let finding = Finding::new("Fields have spaces around them", [bare_option("TRIM_SPACE", "TRUE")]);
        findings.push(Finding { is_silent: found.trim_space && table.quoted_cells() > 0, ..finding });
    }
    findings.extend(of_names(target, &values));
    findings.extend(totals(&dialect, is_whole));
    if own.error_on_column_count_mismatch {
        findings.extend(other_width(&dialect, target));
    }
    // Values that reach the wrong columns say nothing of those.
    if target.matching != Matching::InOrder || misplaced(target, &names).is_none() {
        findings.extend(value_findings::of(&values, target, found.field_delimiter.as_deref() == Some(";")));
    }
    findings
}

/// The first lines and then the record of an error that lies beyond them.
fn with_record(text: &str, error: Option<&RowError>) -> Option<String> {
    let (error, record) = error.and_then(|error| Some((error, error.record.as_ref()?)))?;
    let (kept, (end, _)) = text.match_indices('\n').take(DETECTION_ROWS - 1).enumerate().last()?;
    (error.row_start_line > kept as u64 + 1).then(|| format!("{}\n{record}\n", &text[..end]))
}

fn line_ends(own: &CsvFormat, text: &str) -> Option<Finding> {
    let (name, delimiter) = match (own.record_delimiter.as_deref()?, has_bare_returns(text)) {
        ("\n" | "\r\n", true) => ("CR alone", "\r"),
        ("\r", false) if text.contains('\n') => ("LF or CRLF", "\n"),
        ("\r\n", false) if text.contains('\n') && !text.contains("\r\n") => ("LF alone", "\n"),
        _ => return None,
    };
    Some(Finding::new(format!("The lines end in {name}"), [text_option("RECORD_DELIMITER", delimiter)]).silent())
}

fn quotes(own: &CsvFormat, dialect: &Dialect, values: &Values, target: &Target) -> Option<Finding> {
    let quote = char::from(dialect.format.enclosure.filter(|_| own.enclosure.is_none())?).to_string();
    let rows = dialect.table.rows.iter().filter(|row| row.lines_before >= own.skip_header && !row.is_malformed);
    let quoted = rows.flat_map(|row| row.cells.iter().positions(|cell| cell.is_quoted)).unique().collect_vec();
    // In a VARIANT column the quotes are those of a JSON string.
    let is_json = |field: &usize| {
        let mut own = (0..target.columns.len()).filter(|index| values.field_of(target, *index) == Some(*field));
        own.any(|index| target.columns[index].sql.is_semi_structured())
    };
    let option = text_option("FIELD_OPTIONALLY_ENCLOSED_BY", &quote);
    (!quoted.iter().all(is_json)).then(|| Finding::new("Quotes around fields are kept as data", [option]).silent())
}

fn header(own: &CsvFormat, dialect: &Dialect, target: &Target) -> Option<Finding> {
    let row = dialect.header_row()?;
    let line = row.lines_before + 1;
    if own.parse_header {
        let cause =
            format!("A title stands above the header in line {line}, which Snowflake's PARSE_HEADER cannot skip");
        return (dialect.body_start() > 1).then(|| Finding::new(cause, [bare_option("TYPE", "AUTO")]).silent());
    } else if own.skip_header < row.lines_through {
        let cause = match dialect.body_start() {
            1 => format!("Line {line} looks like a header, and is read as a row"),
            _ => format!("A title stands above the header in line {line}"),
        };
        return Some(Finding::new(cause, [bare_option("SKIP_HEADER", row.lines_through)]).silent());
    }
    let (column, place) = misplaced(target, &dialect.names()).filter(|_| target.matching == Matching::InOrder)?;
    let cause = format!(
        "The header has {column} as field {}, but fields load in the table's order: use PARSE_HEADER = TRUE with \
         MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE",
        place + 1
    );
    Some(Finding::new(cause, []).silent())
}

fn blank_rows(own: &CsvFormat, dialect: &Dialect, error: Option<&RowError>) -> Vec<Finding> {
    let table = &dialect.table;
    let start = dialect.header_row().map_or(0, |row| row.lines_through).max(own.skip_header);
    let first = |lines: &[u64]| lines.iter().copied().find(|line| *line > start);
    let is_explained = error.is_some_and(|error| error.record.as_deref() == Some("") && error.error.hint().is_some());
    let blank = first(&table.blank_lines).filter(|_| !own.skip_blank_lines && table.width > 1 && !is_explained);
    let blank = blank.map(|_| Finding::new("The file has blank lines", [bare_option("SKIP_BLANK_LINES", "TRUE")]));
    let bare = first(&table.bare_lines).map(|_| {
        let cause = "Lines with only delimiters load as rows of NULLs, which no option of Snowflake's skips";
        Finding::new(cause, [bare_option("TYPE", "AUTO")])
    });
    blank.into_iter().chain(bare).map(Finding::silent).collect()
}

pub fn totals(dialect: &Dialect, is_whole: bool) -> Option<Finding> {
    let last = dialect.table.rows.last().filter(|_| is_whole && dialect.table.rows.len() > dialect.body_start() + 1)?;
    let cause = format!("Line {} looks like a row of totals, and is read as data", last.lines_before + 1);
    TOTAL_WORDS.contains(&loose_name(last.text(0)).as_str()).then(|| Finding::new(cause, []))
}

/// A header of another width than the table, whose fields are to load in order.
pub fn other_width(dialect: &Dialect, target: &Target) -> Option<Finding> {
    let columns = target.expected_fields.filter(|_| target.matching == Matching::InOrder)?;
    let (names, width) = (dialect.header_row()?.used(), dialect.table.width);
    if names == columns {
        let option = bare_option("ERROR_ON_COLUMN_COUNT_MISMATCH", "FALSE");
        let has_surplus = width > columns && dialect.table.used <= columns;
        return has_surplus.then(|| Finding::new("The lines end in a delimiter", [option]));
    }
    let advice = "to load those that match, use MATCH_BY_COLUMN_NAME";
    Some(Finding::new(format!("The header names {names} fields for {columns} columns: {advice}"), []))
}

fn of_names(target: &Target, values: &Values) -> Option<Finding> {
    let names = values.fields.iter().map(|field| field.name.as_str());
    let cause = (target.matching == Matching::Name { ignores_case: false }).then(|| miscased(target, names))??;
    Some(Finding::new(cause, []).silent())
}
