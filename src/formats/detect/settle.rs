//! `TYPE = AUTO`: chooses how one file is read, or names what cannot be told.

use std::sync::Arc;

use itertools::Itertools;

use super::describe::Description;
use super::dialect::{Dialect, Trial, bare_option, declared_delimiter, has_bare_returns, text_option};
use super::findings::{other_width, totals};
use super::head::{Encoding, Head, is_one_array, text_type};
use super::header::{Header, Search};
use super::names::{miscased, misplaced};
use super::table::Table;
use super::values::Values;
use super::{Finding, Inspection, excerpt, written_options};
use crate::formats::encoding::Charset;
use crate::formats::target::loose_name;
use crate::formats::{Cleaning, FileFormat, FileType, Matching, Place, RowError, Target, TargetColumn};
use crate::syntax::file_format::options_for_type;
use crate::syntax::options::Options;
use crate::types::{Error, SqlType};

type Settled<T = ()> = Result<T, RowError>;

fn refusal(line: u64, text: impl Into<String>) -> RowError {
    RowError::at(Error::bad_data(text), Place { line, character: 1 }, 1)
}

impl Inspection<'_> {
    /// Replaces the format and the target with those for this file.
    pub(super) fn settle(&mut self, head: &Head, wants_names: bool) -> Settled {
        let given = Arc::clone(&self.format.options);
        self.target.to_mut().has_loose_names = true;
        if let Some(why) = head.unreadable() {
            return Err(refusal(1, why));
        } else if let Some(kind) = head.binary_type() {
            self.adopt(kind, [bare_option("USE_LOGICAL_TYPE", "TRUE")].into(), &given)?;
            return self.settle_documents(&Values::default(), &given);
        }
        let encoding = if given.contains_key("ENCODING") { Encoding::Utf8 } else { head.encoding() };
        if let Some(doubt) = encoding.doubt() {
            return Err(refusal(1, doubt));
        }
        let charset = match encoding {
            Encoding::Utf8 => self.format.charset,
            Encoding::Western => Some(Charset::GuessedWestern),
            _ => Charset::named(encoding.name()).map_err(RowError::at_start)?,
        };
        let (text, mut found) = (head.text(charset), Options::new());
        found.extend((encoding != Encoding::Utf8).then(|| text_option("ENCODING", encoding.name())));
        match if given.contains_key("FIELD_DELIMITER") { "CSV" } else { text_type(&text) } {
            "CSV" => self.settle_csv(&text, head.is_whole, found, &given, wants_names)?,
            kind => {
                let wants_array = matches!(&self.target.columns[..], [only] if only.sql == SqlType::Array);
                if is_one_array(&text) && (self.target.is_by_name() || !wants_array) {
                    found.extend([bare_option("STRIP_OUTER_ARRAY", "TRUE")]);
                }
                self.adopt(kind, found, &given)?;
                self.settle_documents(&Values::of_json(&text, usize::MAX), &given)?;
            }
        }
        if let Some(detected) = self.detected.as_mut().filter(|_| self.format.as_csv().is_none()) {
            detected.is_foreign_text = charset.is_some();
        }
        self.format.charset = charset;
        Ok(())
    }

    /// Makes the format of this TYPE from what was found, under what was given.
    fn adopt(&mut self, kind: &str, mut options: Options, given: &Options) -> Settled {
        options.extend(given.clone());
        let options = options_for_type(&options, kind).map_err(RowError::at_start)?;
        self.format = FileFormat::new(&options).map_err(RowError::at_start)?;
        let target = self.target.to_mut();
        // Text that goes on to a cast is respelt by the given formats instead, since a cast would ignore them.
        if target.is_table() {
            target.settings = self.format.settings(&target.settings);
        }
        self.detected = Some(Description::new(options));
        Ok(())
    }

    fn settle_documents(&mut self, values: &Values, given: &Options) -> Settled {
        let (kind, target) = (self.format.kind.name(), self.target.to_mut());
        let is_one_document = matches!(&target.columns[..], [only] if only.sql.is_semi_structured());
        if target.matching == Matching::InOrder && !is_one_document {
            target.matching = Matching::Name { ignores_case: true };
        }
        let is_by_name = target.is_by_name();
        let is_text = |column: &&TargetColumn| column.sql.is_text();
        if is_by_name && kind == "XML" {
            return Err(refusal(1, "The file is XML, which needs a table with one VARIANT column"));
        } else if target.matching == Matching::Numbered
            && target.columns.iter().filter(is_text).any(|column| column.position > 1 || kind != "JSON")
        {
            let text = format!(
                "The file is {kind}, whose values are members such as $1:name. For all of $1, set TYPE = {kind}"
            );
            return Err(refusal(1, text));
        }
        target.cleaning = if is_by_name { self.format.cleaning.clone() } else { Cleaning::default() };
        target.spellings = values.spellings(target, given);
        let names = values.fields.iter().map(|field| field.name.clone()).collect_vec();
        if is_by_name && !names.is_empty() { check_names(target, &names, 1) } else { Ok(()) }
    }

    fn settle_csv(
        &mut self,
        text: &str,
        is_whole: bool,
        found: Options,
        given: &Options,
        wants_names: bool,
    ) -> Settled {
        if self.target.matching == Matching::Numbered && self.target.columns.iter().any(|it| it.sql == SqlType::Variant)
        {
            return match text.trim_ascii() {
                "" => self.adopt("JSON", found, given),
                _ => Err(refusal(1, "The file is CSV, whose fields are $1, $2 and so on, and have no members")),
            };
        }
        let mut fixed = options_for_type(given, "CSV").map_err(RowError::at_start)?;
        let skipped = fixed.remove("SKIP_HEADER").and_then(|lines| lines.as_integer()).map(i64::unsigned_abs);
        let parses = fixed.remove("PARSE_HEADER").and_then(|parses| parses.as_bool());
        // Of the lines that the user skips, the last may still name the fields.
        let titles = skipped.unwrap_or(0).saturating_sub(1);
        let line_end = if has_bare_returns(text) { '\r' } else { '\n' };
        let text = text.splitn(titles as usize + 1, line_end).nth(titles as usize).unwrap_or_default();
        let trial = Trial { text, is_whole, fixed: &fixed, preferred: None, target: &self.target };
        let mut dialect = trial.best().map_err(RowError::at_start)?;
        if let Some((one, other)) = dialect.format.field_delimiter.as_ref().zip(dialect.rival.as_ref()) {
            let choice = |it: &String| written_options(&[text_option("FIELD_DELIMITER", it)].into()).join("");
            return Err(refusal(1, format!("The delimiter is ambiguous: set {} or {}", choice(one), choice(other))));
        }
        if let Header::At(index) = dialect.header
            && Search::new(&dialect.table, &self.target).could_be_data(index)
        {
            dialect.header = Header::Unsure(index);
        }
        dialect.header = chosen_header(&dialect, skipped, parses, self.target.is_by_name(), wants_names)?;
        let declaration = u64::from(declared_delimiter(text).is_some());
        let (before, through) = dialect.header_row().map_or((0, declaration), |it| (it.lines_before, it.lines_through));
        let (before, through) = (titles + before, skipped.filter(|lines| *lines > 0).unwrap_or(through));

        let names = if parses == Some(false) { Vec::new() } else { dialect.names() };
        self.remarks = remarks(&dialect, &self.target, is_whole, skipped.is_some() || parses == Some(true));
        let mut options: Options = found.into_iter().chain(dialect.options.clone()).collect();
        options.extend((through > 0).then(|| bare_option("SKIP_HEADER", through)));
        let mut given = Options::clone(given);
        given.retain(|name, _| name != "PARSE_HEADER" && name != "SKIP_HEADER");
        self.adopt("CSV", options, &given)?;
        let (target, table) = (self.target.to_mut(), Table::read(&dialect.format, text, is_whole, usize::MAX));
        if !table.rows.is_empty() {
            match_fields(target, &names, dialect.width(), before + 1)?;
        }
        let body = &table.rows[table.rows.partition_point(|row| titles + row.lines_before < through)..];
        let values = Values::of_rows(body, &names, dialect.width(), dialect.format.field_delimiter.as_deref());
        target.spellings = values.spellings(target, &given);
        if let FileType::Csv(format) = &mut self.format.kind {
            format.is_tidied = true;
            if target.is_by_name() {
                (format.skip_header, format.parse_header) = (before, true);
            }
        }
        if let Some(detected) = self.detected.as_mut().filter(|_| wants_names) {
            detected.add_fields(&values, &target.spellings, &table, through - titles, is_whole);
        }
        Ok(())
    }
}

fn chosen_header(
    dialect: &Dialect,
    skipped: Option<u64>,
    parses: Option<bool>,
    is_by_name: bool,
    wants_names: bool,
) -> Settled<Header> {
    let Some(first) = dialect.table.rows.first() else { return Ok(Header::Absent) };
    Ok(match (skipped, dialect.header) {
        (Some(1..), _) if first.lines_before == 0 && first.cells.len() >= dialect.table.used => Header::At(0),
        (None | Some(0), Header::Absent) if parses == Some(true) => Header::At(0),
        (Some(0), Header::At(0) | Header::Unsure(0)) if is_by_name || parses == Some(true) => Header::At(0),
        (Some(_), _) => Header::Absent,
        (None, Header::Unsure(index)) if is_by_name || wants_names || parses == Some(true) => Header::At(index),
        (None, Header::Unsure(index)) => {
            let row = &dialect.table.rows[index];
            let text = format!(
                "Line {} is ambiguous, as {} may be a header or data: set SKIP_HEADER = {} or SKIP_HEADER = 0",
                row.lines_before + 1,
                excerpt(&row.texts().join(", ")),
                row.lines_through
            );
            return Err(refusal(row.lines_before + 1, text));
        }
        (None, header) => header,
    })
}

/// Decides whether fields go to columns by name, and how many a record must have.
fn match_fields(target: &mut Target, names: &[String], width: usize, line: u64) -> Settled {
    if target.is_by_name() {
        if names.is_empty() {
            return Err(refusal(1, "MATCH_BY_COLUMN_NAME needs a header, and the file seems to have none"));
        }
        target.expected_fields = Some(width);
        return check_names(target, names, line);
    }
    target.expected_fields.get_or_insert(width);
    let Some((column, place)) = misplaced(target, names).filter(|_| target.matching == Matching::InOrder) else {
        return Ok(());
    };
    let is_named = |column: &str| names.iter().any(|name| loose_name(name) == loose_name(column));
    if !target.columns.iter().all(|column| is_named(&column.name)) {
        let text = format!(
            "The order of the fields is ambiguous, as the header has {column} as field {} but does not name every \
             column: set MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE, or PARSE_HEADER = FALSE to load them in order",
            place + 1
        );
        return Err(refusal(line, text));
    }
    target.matching = Matching::Name { ignores_case: true };
    Ok(())
}

/// Refuses names that would leave columns NULL by mistake.
pub fn check_names(target: &Target, names: &[String], line: u64) -> Settled {
    if let Some(text) = miscased(target, names.iter().map(String::as_str)) {
        Err(refusal(line, text))
    } else if !names.iter().any(|name| target.takes(name)) {
        Err(refusal(line, format!("No column matches any of the file's names {}", excerpt(&names.join(", ")))))
    } else {
        Ok(())
    }
}

/// `is_told` says that the user has placed the header.
fn remarks(dialect: &Dialect, target: &Target, is_whole: bool, is_told: bool) -> Vec<Finding> {
    let mut causes = Vec::new();
    if let Some(row) = dialect.header_row().filter(|_| !is_told) {
        let line = row.lines_before + 1;
        if dialect.body_start() > 1 {
            causes.push(format!("The lines above the header in line {line} were skipped as a title"));
        } else if target.matching == Matching::InOrder && Search::new(&dialect.table, target).matches(row) == 0 {
            causes.push(format!("Line {line} was skipped as a header, though it names no column"));
        }
    }
    let guesses = causes.into_iter().map(|cause| Finding::new(cause, []).silent());
    guesses
        .chain(totals(dialect, is_whole).map(Finding::silent))
        .chain(other_width(dialect, target).filter(|it| it.options.is_empty()))
        .collect()
}
