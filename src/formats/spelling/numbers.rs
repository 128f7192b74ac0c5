//! Numerals with a decimal comma, or with marks between their thousands.

use crate::syntax::file_format::DECIMAL_SEPARATOR;
use crate::types::{Code, Error, Result};

/// What may stand between thousands, beside whichever of the point and the comma is not the decimal mark.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// Text that is a number under at least one of the decimal marks.
#[derive(Debug, Clone, Copy)]
pub struct Numeral<'t> {
    text: &'t str,
    /// The only mark under which it is a number, if there is just one.
    pub proves: Option<DecimalMark>,
}

/// How a column's numerals are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Numerals {
    Known(DecimalMark),
    /// Nothing has shown the mark, but it is the kind of file in which `1.234` has decimals.
    PointPresumed,
    Unknown,
}

impl DecimalMark {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Point, Self::Comma].into_iter().find(|mark| name.chars().eq([mark.character()]))
    }

    pub fn character(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    /// Whether the text is a number that has this mark or none.
    fn reads(self, text: &str) -> bool {
        fn unsigned(text: &str) -> &str {
            text.strip_prefix(['-', '+']).unwrap_or(text)
        }
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let (mantissa, exponent) = unsigned(text).split_once(['e', 'E']).unwrap_or((unsigned(text), "0"));
        let (whole, fraction) = mantissa.split_once(self.character()).unwrap_or((mantissa, ""));
        let is_whole = match whole.chars().find(|character| !character.is_ascii_digit()) {
            None => !whole.is_empty() || !fraction.is_empty(),
            Some(mark) if mark == self.other().character() || SPACERS.contains(&mark) => {
                let mut groups = whole.split(mark);
                groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))
                    && groups.all(|group| group.len() == 3 && is_digits(group))
            }
            Some(_) => false,
        };
        is_whole && is_digits(fraction) && !unsigned(exponent).is_empty() && is_digits(unsigned(exponent))
    }
}

impl<'t> Numeral<'t> {
    pub fn parse(text: &'t str) -> Option<Self> {
        let text = text.trim_ascii();
        let proves = match (DecimalMark::Point.reads(text), DecimalMark::Comma.reads(text)) {
            (false, false) => return None,
            (true, true) => None,
            (true, false) => Some(DecimalMark::Point),
            (false, true) => Some(DecimalMark::Comma),
        };
        Some(Self { text, proves })
    }

    /// Whether the two marks make different numbers of it: `1,234`.
    pub fn is_ambiguous(self) -> bool {
        self.proves.is_none() && self.text.contains(['.', ','])
    }

    /// Whether a cast cannot read it, or reads what the text proves it not to be.
    pub fn is_foreign(self) -> bool {
        self.proves == Some(DecimalMark::Comma) || self.text.contains(',') || self.text.contains(SPACERS)
    }

    /// Whether it could as well be a telephone number or an IP address.
    pub fn may_be_code(self) -> bool {
        !self.text.contains(',')
            && match self.text.matches('.').count() {
                0 => self.text.contains(SPACERS),
                points => points == 3,
            }
    }

    /// The marks between its thousands.
    pub fn groupings(self, mark: DecimalMark) -> impl Iterator<Item = char> {
        self.text.chars().filter(move |character| is_grouping(*character, mark))
    }

    fn plain(self, mark: DecimalMark) -> String {
        let kept = self.text.chars().filter(|character| !is_grouping(*character, mark));
        kept.map(|character| if character == ',' { '.' } else { character }).collect()
    }

    /// Says what it may mean, and what settles that.
    pub fn ambiguity(self) -> String {
        format!(
            "'{}' is ambiguous: it is {} with {DECIMAL_SEPARATOR} = '.' and {} with {DECIMAL_SEPARATOR} = ','",
            self.text,
            self.plain(DecimalMark::Point),
            self.plain(DecimalMark::Comma)
        )
    }
}

fn is_grouping(character: char, mark: DecimalMark) -> bool {
    character == mark.other().character() || SPACERS.contains(&character)
}

impl Numerals {
    /// `None` if the text is to stay as it is.
    pub(super) fn respell(self, text: &str) -> Result<Option<String>> {
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(None);
        }
        let Some(numeral) = Numeral::parse(text) else { return Ok(None) };
        let refused = |why: String| Err(Error::new(Code::NUMBER_NOT_RECOGNIZED, format!("Numeric value {why}")));
        let mark = match (self, numeral.proves) {
            (Self::Known(mark), Some(own)) if own != mark => {
                return refused(format!("'{text}' does not have the file's decimal separator '{}'", mark.character()));
            }
            (Self::PointPresumed, Some(DecimalMark::Comma)) => {
                return refused(format!("'{text}' needs {DECIMAL_SEPARATOR} = ',', which the first rows do not show"));
            }
            (Self::Known(mark), _) | (_, Some(mark)) => mark,
            (Self::PointPresumed, None) if !text.contains(',') => DecimalMark::Point,
            (_, None) if numeral.is_ambiguous() => return refused(numeral.ambiguity()),
            (_, None) => DecimalMark::Point,
        };
        let is_plain = !text.contains(|character| character == ',' || is_grouping(character, mark));
        Ok((!is_plain).then(|| numeral.plain(mark)))
    }
}
