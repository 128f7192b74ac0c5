//! Judges a file by its first bytes.
//!
//! Under `TYPE = AUTO` the judgement is how the file is read ([`settle`]). Under any other format the file is read as
//! that format says, and the judgement only explains what went wrong, or may have ([`findings`]).
//!
//! ```text
//! head --> type, encoding --> dialect, header --> values --> a spelling for each column
//! ```

mod describe;
mod dialect;
mod findings;
mod head;
mod header;
mod names;
mod settle;
mod table;
mod value_findings;
mod values;

use std::borrow::Cow;
use std::fmt::{self, Display};

pub use describe::{Description, Habit};
pub use head::has_footer;
use head::{Head, SIGNATURE_BYTES};
use itertools::Itertools;

use super::row_error::unreadable_file;
use super::{Compression, FileFormat, Input, Reader, RowError, Target};
use crate::syntax::options::{OptionValue, Options};
use crate::types::limits::{DETECTION_BYTES, DIAGNOSIS_BYTES};

/// A way in which a file is not what its format says. It displays as a sentence: the cause, then what to set.
#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    /// Such as `The file looks semicolon-separated`. Where there are no options, it also says what to do.
    pub cause: String,
    /// The options that mend it, to be laid over the format's. Empty if none does, or if only the user can choose.
    /// A TYPE other than AUTO replaces the whole format.
    pub options: Options,
    /// Whether a load can succeed in spite of it, with wrong rows.
    pub is_silent: bool,
    /// Whether it is about text that a transformation takes, and so matters only if that casts it without a format.
    pub concerns_cast: bool,
}

/// One file, and how it is to be read.
pub struct Inspection<'a> {
    name: String,
    format: FileFormat,
    target: Cow<'a, Target>,
    /// Kept only where the format was not detected.
    head: Head,
    /// Why it cannot be read at all.
    refusal: Option<RowError>,
    /// What detection decided that the user may want to check.
    remarks: Vec<Finding>,
    /// Set if the format was detected.
    detected: Option<Description>,
}

impl Finding {
    pub(super) fn new(cause: impl Into<String>, options: impl IntoIterator<Item = (String, OptionValue)>) -> Self {
        Self { cause: cause.into(), options: options.into_iter().collect(), is_silent: false, concerns_cast: false }
    }

    pub(super) fn silent(self) -> Self {
        Self { is_silent: true, ..self }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.options.is_empty() {
            true => write!(f, "{}.", self.cause),
            false => write!(f, "{}: set {}.", self.cause, written_options(&self.options).join(" ")),
        }
    }
}

/// Each as `NAME = value`, with TYPE first and with escapes for tabs and line ends.
pub fn written_options(options: &Options) -> impl Iterator<Item = String> {
    let ordered = options.iter().sorted_by_key(|(name, _)| *name != "TYPE");
    ordered
        .map(|(name, value)| format!("{name} = {value}").replace('\t', "\\t").replace('\r', "\\r").replace('\n', "\\n"))
}

/// A file's text as a message may quote it.
fn excerpt(text: &str) -> String {
    const MOST_CHARS: usize = 60;
    let shown = text.chars().take(MOST_CHARS).map(|character| if character.is_control() { ' ' } else { character });
    format!("'{}{}'", shown.collect::<String>(), if text.chars().nth(MOST_CHARS).is_some() { "..." } else { "" })
}

impl FileFormat {
    /// Looks at the start of the file called `name`. The input that it returns is for [`Inspection::read`].
    pub fn inspect<'a, 'i>(&self, name: &str, input: Input<'i>, target: &'a Target) -> (Inspection<'a>, Input<'i>) {
        self.inspect_for(name, input, target, false)
    }

    /// Says why a file fails to load into `target`, or loads wrongly, from its first bytes. `error` is the load's first,
    /// if it is at hand: its record is then judged too, however far into the file it lies.
    pub fn diagnose(&self, name: &str, input: Input, target: &Target, error: Option<&RowError>) -> Vec<Finding> {
        self.inspect(name, input, target).0.findings(error)
    }

    /// With `wants_names`, a first row that may be a header is one.
    fn inspect_for<'a, 'i>(
        &self,
        name: &str,
        input: Input<'i>,
        target: &'a Target,
        wants_names: bool,
    ) -> (Inspection<'a>, Input<'i>) {
        let mut inspection = Inspection {
            name: name.into(),
            format: self.clone(),
            target: Cow::Borrowed(target),
            head: Head::default(),
            refusal: None,
            remarks: Vec::new(),
            detected: None,
        };
        let (head, input) = match input {
            _ if !self.is_text() => return (inspection, input),
            Input::Ranges(file) if self.is_auto() && has_footer(&file) => {
                (Head::peek(Box::new(file.stream_from(0)), SIGNATURE_BYTES).0, Input::Ranges(file))
            }
            input => match self.decompressed(name, input) {
                Ok(stream) => {
                    let (head, stream) =
                        Head::peek(stream, if self.is_auto() { DETECTION_BYTES } else { DIAGNOSIS_BYTES });
                    (head, Input::Stream(stream))
                }
                Err(cause) => {
                    inspection.refusal = Some(RowError::at_start(unreadable_file(&cause)));
                    return (inspection, Input::stream(std::io::empty()));
                }
            },
        };
        if self.is_auto() {
            inspection.refusal = inspection.settle(&head, wants_names).err();
        } else {
            inspection.head = head;
        }
        inspection.format.compression = Some(Compression::None);
        (inspection, input)
    }
}

impl Inspection<'_> {
    pub fn read<'r>(&'r self, input: Input<'r>) -> Reader<'r> {
        if let Some(refusal) = &self.refusal {
            return Reader::new(Err(refusal.clone()));
        }
        let reader = self.format.read(&self.name, input, &self.target);
        // The names in a binary file are known only now.
        let is_unchecked = self.detected.is_some() && !self.format.is_text();
        let names =
            (is_unchecked && self.target.is_by_name()).then(|| reader.names()).filter(|names| !names.is_empty());
        match names.map(|names| settle::check_names(&self.target, &names, 1)) {
            Some(Err(refusal)) => Reader::new(Err(refusal)),
            _ => reader,
        }
    }

    /// The columns as this file fills them.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// See [`FileFormat::diagnose`]. Under `TYPE = AUTO` they are the guesses that are worth a look.
    pub fn findings(&self, error: Option<&RowError>) -> Vec<Finding> {
        if self.head.bytes.is_empty() { self.remarks.clone() } else { findings::of(self, error) }
    }

    /// The error with a hint that names its likely cause.
    pub fn explained(&self, mut error: RowError) -> RowError {
        let hint = match &self.detected {
            Some(_) if self.refusal.is_some() => String::new(),
            Some(detected) => format!(
                "{}The file was read as {}. Options beside TYPE = AUTO override these.",
                self.remarks.iter().map(|remark| remark.to_string() + " ").join(""),
                written_options(&detected.options).join(" ")
            ),
            None => self.findings(Some(&error)).iter().join(" "),
        };
        // The reader's own hint for a blank line is exact, while its others are guesses that these improve on.
        let own = error.error.hint().filter(|_| error.record.as_deref() == Some("") && self.detected.is_none());
        let hint = own.into_iter().chain([hint.as_str()]).filter(|part| !part.is_empty()).join(" ");
        if !hint.is_empty() {
            error.error = error.error.clone().with_hint(hint);
        }
        error
    }
}
