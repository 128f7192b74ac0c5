//! Reads JSON: a row for each value at the top of the file, or within its outer array.
//!
//! No string holds a raw newline, and only at the top can `{` follow `}` without a comma. So a line that ends with `}`
//! and one that starts with `{` have a *seam* between them, where a block can be cut without reading what comes
//! before. A stretch with no seam is parsed as it is cut.

mod flat;
mod walk;

use walk::Walk;

use super::documents::Documents;
use super::format::Chosen;
use super::reader::{Cutter, Work, finished};
use super::window::Window;
use super::{RowError, Target};
use crate::types::{Code, Error};

const INVALID_JSON: Code = Code::new(100_069, "22P02");

#[derive(Debug, Clone)]
pub struct JsonFormat {
    enable_octal: bool,
    allow_duplicate: bool,
    strip_outer_array: bool,
    strip_null_values: bool,
    multi_line: bool,
}

impl JsonFormat {
    pub(super) fn new(chosen: &Chosen) -> Self {
        Self {
            enable_octal: chosen.flag("ENABLE_OCTAL"),
            allow_duplicate: chosen.flag("ALLOW_DUPLICATE"),
            strip_outer_array: chosen.flag("STRIP_OUTER_ARRAY"),
            strip_null_values: chosen.flag("STRIP_NULL_VALUES"),
            multi_line: chosen.flag("MULTI_LINE"),
        }
    }

    pub(super) fn strips_outer_array(&self) -> bool {
        self.strip_outer_array
    }
}

pub struct JsonCutter<'a> {
    format: &'a JsonFormat,
    target: &'a Target,
    window: Window<'a>,
    walk: Walk<'a>,
}

impl<'a> JsonCutter<'a> {
    pub fn new(window: Window<'a>, format: &'a JsonFormat, target: &'a Target) -> Self {
        Self { format, target, window, walk: Walk::new(format) }
    }

    /// The last seam that leaves a block of few enough lines before it.
    fn last_seam(&self) -> Option<usize> {
        let bytes = self.window.bytes();
        let last_line = memchr::memchr_iter(b'\n', bytes).nth(self.target.block_rows() - 1);
        let line_ends = memchr::memrchr_iter(b'\n', &bytes[..last_line.map_or(bytes.len(), |end| end + 1)]);
        let mut starts = line_ends.map(|end| end + 1);
        starts.find(|start| bytes.get(*start) == Some(&b'{') && bytes[..*start].trim_ascii_end().ends_with(b"}"))
    }

    fn parse_here(&mut self) -> Result<Option<Work<'a>>, RowError> {
        loop {
            let (mut rows, is_last) = (Documents::new(self.target), self.window.reaches_end());
            let length = self.walk.read(self.window.bytes(), is_last, self.target.block_rows(), &mut rows);
            if rows.rows() > 0 {
                return Ok(Some(finished(rows.finish(Some(self.window.take(length))))));
            }
            self.window.consume(length);
            if is_last && self.walk.is_in_array() {
                let error = invalid_json("incomplete array value");
                return Err(self.window.fatal(error, self.window.bytes().len()));
            } else if is_last {
                return Ok(None);
            }
            self.window.extend("If the rows are in one array, set STRIP_OUTER_ARRAY = TRUE.")?;
        }
    }
}

impl<'a> Cutter<'a> for JsonCutter<'a> {
    fn cut(&mut self) -> Result<Option<Work<'a>>, RowError> {
        self.window.top_up();
        let is_worth_a_seam = !self.format.strip_outer_array && !self.window.reaches_end();
        let Some(seam) = is_worth_a_seam.then(|| self.last_seam()).flatten() else { return self.parse_here() };
        let (format, target, passage) = (self.format, self.target, self.window.take(seam));
        Ok(Some(Box::new(move || {
            let mut rows = Documents::new(target);
            Walk::new(format).read(&passage.bytes, true, usize::MAX, &mut rows);
            Ok(rows.finish(Some(passage)))
        })))
    }
}

fn invalid_json(reason: &str) -> Error {
    Error::new(INVALID_JSON, format!("Error parsing JSON: {reason}"))
}
