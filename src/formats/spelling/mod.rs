//! Numbers and dates as people write them, turned into the text that a cast reads.
//!
//! A file's first rows choose a [`Spelling`] for each column, and every value is then held to it. One that it does not
//! decide, or that contradicts it, is a bad row. So what lies beyond those rows can fail, but is never misread.

mod dates;
mod numbers;

use std::borrow::Cow;

pub(super) use dates::{DateOrder, Dates, WrittenDate, compact_model, format_option, is_small_count};
pub(super) use numbers::{DecimalMark, Numeral, Numerals};

use crate::types::Result;

#[derive(Debug, Clone, Default)]
pub struct Spelling {
    pub(super) numerals: Option<Numerals>,
    pub(super) dates: Option<Dates>,
}

impl Spelling {
    /// Text that is neither a number nor a date is left as it is.
    pub(super) fn respell<'t>(&self, text: Cow<'t, str>) -> Result<Cow<'t, str>> {
        if let Some(numerals) = &self.numerals
            && let Some(plain) = numerals.respell(&text)?
        {
            return Ok(plain.into());
        }
        let iso = self.dates.as_ref().map(|dates| dates.respell(&text)).transpose()?.flatten();
        Ok(iso.map_or(text, Cow::Owned))
    }
}
