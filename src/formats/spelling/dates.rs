//! Dates of a day, a month and a year in any usual order, with or without a time.

use std::sync::LazyLock;

use chrono::NaiveDate;
use itertools::Itertools;

use crate::types::time::{Format, MONTH_NAMES, Moment, NANOS_PER_DAY, days_of, midnight};
use crate::types::{Code, Error, Result, SqlType};

const DATE_NOT_RECOGNIZED: Code = Code::new(100_040, "22007");
const TIMESTAMP_NOT_RECOGNIZED: Code = Code::new(100_035, "22007");
/// A leap year, in which any day that a two-digit year may have exists.
const ANY_YEAR: i32 = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// Text that is a date in at least one order.
#[derive(Debug, Clone, Copy)]
pub struct WrittenDate<'t> {
    parts: [&'t str; 3],
    /// What follows each part. The last is empty without a time.
    marks: [&'t str; 3],
    time: &'t str,
    clock: Option<Moment>,
}

/// How a column's dates are read.
#[derive(Debug, Clone)]
pub struct Dates {
    pub order: Option<DateOrder>,
    /// The formats that the user gave, which are tried first.
    pub given: Vec<Format>,
    /// The first year that two digits stand for in those.
    pub century_start: i32,
    /// Whether the column's type says that digits alone are a date.
    pub is_typed: bool,
    /// Whether it is a column of timestamps, if its type says.
    pub has_times: Option<bool>,
}

impl<'t> WrittenDate<'t> {
    pub fn parse(text: &'t str) -> Option<Self> {
        let (mut rest, mut parts, mut marks) = (text.trim_ascii(), [""; 3], [""; 3]);
        for index in 0..3 {
            let is_word = rest.starts_with(|first: char| first.is_ascii_alphabetic());
            parts[index] = take(&mut rest, |it| if is_word { it.is_ascii_alphabetic() } else { it.is_ascii_digit() });
            let signs = if index < 2 { "/.-, " } else { "T, " };
            marks[index] = take(&mut rest, |it| signs.contains(it));
            if parts[index].is_empty() || (marks[index].is_empty() && (index < 2 || !rest.is_empty())) {
                return None;
            }
        }
        let clock = if marks[2].is_empty() { None } else { Some(Moment::detect_time(rest)?) };
        let date = Self { parts, marks, time: rest, clock };
        let sign = marks[0].trim_ascii();
        let is_punctuated = date.names_month() || (sign == marks[1].trim_ascii() && ["/", ".", "-"].contains(&sign));
        // `1.2.10` is a version.
        let is_version = date.has_short_year() && sign == "." && parts.iter().any(|part| part.len() == 1);
        let exists = date.day(DateOrder::DayFirst).or(date.day(DateOrder::MonthFirst)).is_some();
        (is_punctuated && !is_version && exists).then_some(date)
    }

    fn names_month(&self) -> bool {
        self.parts.iter().any(|part| part.starts_with(|first: char| first.is_ascii_alphabetic()))
    }

    /// Which parts are the year, the month and the day.
    fn places(&self, order: DateOrder) -> [usize; 3] {
        let is_number = |index: usize| self.parts[index].starts_with(|first: char| first.is_ascii_digit());
        match order {
            _ if !is_number(0) => [2, 0, 1],
            _ if self.parts[0].len() == 4 => [0, 1, 2],
            DateOrder::MonthFirst if is_number(1) => [2, 0, 1],
            _ => [2, 1, 0],
        }
    }

    fn day(&self, order: DateOrder) -> Option<NaiveDate> {
        let [year, month, day] = self.places(order).map(|place| self.parts[place]);
        let number = |part: &str| part.parse::<u32>().ok().filter(|_| part.len() <= 2);
        let is_month =
            |name: &&str| month.len() >= 3 && name.get(..month.len()).is_some_and(|it| it.eq_ignore_ascii_case(month));
        let month = number(month).or_else(|| MONTH_NAMES.iter().position(is_month).map(|index| index as u32 + 1))?;
        let year = if year.len() == 4 { year.parse().ok()? } else { number(year).map(|_| ANY_YEAR)? };
        NaiveDate::from_ymd_opt(year, month, number(day)?)
    }

    /// Then nothing says its century, or even which part is its year.
    pub fn has_short_year(&self) -> bool {
        self.parts[self.places(DateOrder::DayFirst)[0]].len() != 4
    }

    pub fn has_time(&self) -> bool {
        self.clock.is_some()
    }

    pub fn has_offset(&self) -> bool {
        self.clock.is_some_and(|clock| clock.offset.is_some())
    }

    pub fn is_dotted(&self) -> bool {
        self.marks[0].starts_with('.')
    }

    /// The only order in which it is a date, if there is just one.
    pub fn proves(&self) -> Option<DateOrder> {
        [DateOrder::DayFirst, DateOrder::MonthFirst].into_iter().filter(|it| self.day(*it).is_some()).exactly_one().ok()
    }

    /// Whether the two orders make different dates of it: `03/04/2026`.
    pub fn is_ambiguous(&self) -> bool {
        self.day(DateOrder::DayFirst).zip(self.day(DateOrder::MonthFirst)).is_some_and(|(one, other)| one != other)
    }

    /// The format model that reads it in this order, unless it has an order of its own.
    pub fn model(&self, order: DateOrder) -> String {
        let [year, month, day] = self.places(self.proves().unwrap_or(order));
        let mut elements = [""; 3];
        elements[year] = if self.has_short_year() { "YY" } else { "YYYY" };
        elements[month] = match self.parts[month].len() {
            0..=2 => "MM",
            3 => "MON",
            _ => "MMMM",
        };
        elements[day] = "DD";
        let marks = self.marks.map(|mark| mark.replace('T', "\"T\""));
        let date: String = elements.iter().zip(marks).map(|(element, mark)| format!("{element}{mark}")).collect();
        if self.has_time() { date + &self.time_model() } else { date }
    }

    fn time_model(&self) -> String {
        let mut rest = self.time;
        let clock = take(&mut rest, |it| it.is_ascii_digit() || matches!(it, ':' | '.'));
        let gap = take(&mut rest, |it| it == ' ');
        let (hour, suffix) = match rest {
            "" => ("HH24", ""),
            _ if !self.has_offset() => ("HH12", "AM"),
            _ if rest.contains([':', 'Z', 'z']) => ("HH24", "TZH:TZM"),
            _ => ("HH24", if rest.len() > 3 { "TZHTZM" } else { "TZH" }),
        };
        let seconds = if clock.matches(':').count() > 1 { ":SS" } else { "" };
        format!("{hour}:MI{seconds}{}{gap}{suffix}", if clock.contains('.') { ".FF" } else { "" })
    }

    /// The formats that may read it, each as `OPTION = 'model'`.
    pub fn choices(&self, option: &str, order: Option<DateOrder>) -> String {
        let orders = order.map_or(vec![DateOrder::DayFirst, DateOrder::MonthFirst], |order| vec![order]);
        orders.into_iter().map(|order| format!("{option} = '{}'", self.model(order))).unique().join(" or ")
    }
}

/// Cuts off the start of `rest`, as far as its characters are `wanted`.
fn take<'t>(rest: &mut &'t str, wanted: impl Fn(char) -> bool) -> &'t str {
    let (taken, after) = rest.split_at(rest.find(|character| !wanted(character)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

/// The option that says how text is read as this type.
pub fn format_option(sql: SqlType) -> &'static str {
    if sql == SqlType::Date { "DATE_FORMAT" } else { "TIMESTAMP_FORMAT" }
}

/// The format of a date such as `20260304`, which a cast would take for a count since 1970.
pub fn compact_model(text: &str) -> Option<&'static Format> {
    static MODELS: LazyLock<[(usize, Format); 3]> = LazyLock::new(|| {
        [(8, "YYYYMMDD"), (12, "YYYYMMDDHH24MI"), (14, "YYYYMMDDHH24MISS")].map(|(size, it)| (size, Format::new(it)))
    });
    let (_, model) = MODELS.iter().find(|(digits, _)| *digits == text.len())?;
    ((text.starts_with("19") || text.starts_with("20")) && model.read(text, ANY_YEAR).is_some()).then_some(model)
}

/// Whether it is a number that, as seconds since 1970, would not reach 1974. A spreadsheet's count of days is one.
pub fn is_small_count(text: &str) -> bool {
    !text.contains(['e', 'E']) && text.parse::<f64>().is_ok_and(|count| (0.0..1e8).contains(&count))
}

impl Dates {
    /// The date in ISO's form. `None` if the text is to stay as it is.
    pub(super) fn respell(&self, text: &str) -> Result<Option<String>> {
        let text = text.trim_ascii();
        let compact = compact_model(text).filter(|_| self.is_typed);
        // A format reads `26` as the year 26 even where it asks for four digits.
        let suits = |format: &&Format| {
            !format.model().to_ascii_uppercase().contains("YYYY")
                || WrittenDate::parse(text).is_none_or(|date| !date.has_short_year())
        };
        if let Some(moment) =
            self.given.iter().filter(suits).chain(compact).find_map(|it| it.read(text, self.century_start))
        {
            return iso(moment).map(Some);
        } else if text.as_bytes().get(4) == Some(&b'-') && Moment::detect(text).is_some() {
            return Ok(None);
        }
        let date = WrittenDate::parse(text);
        let (noun, code, option) = match self.has_times.unwrap_or(date.is_some_and(|date| date.has_time())) {
            true => ("Timestamp", TIMESTAMP_NOT_RECOGNIZED, "TIMESTAMP_FORMAT"),
            false => ("Date", DATE_NOT_RECOGNIZED, "DATE_FORMAT"),
        };
        let refused = |why: String| Err(Error::new(code, format!("{noun} '{text}' {why}")));
        let date = match date {
            Some(date) => date,
            None if self.is_typed && is_small_count(text) => {
                return refused("is ambiguous: it may count a spreadsheet's days, or seconds since 1970".into());
            }
            None => return Ok(None),
        };
        if date.has_short_year() {
            return refused(format!(
                "is ambiguous, as its year has two digits: set {}",
                date.choices(option, self.order)
            ));
        } else if self.order.is_none() && date.is_ambiguous() {
            return refused(format!("is ambiguous: set {}", date.choices(option, None)));
        }
        let Some(day) = date.day(self.order.or(date.proves()).unwrap_or(DateOrder::DayFirst)) else {
            return refused("does not have its day and month in the order of the file's other dates".into());
        };
        let clock = date.clock.unwrap_or(Moment::unzoned(0));
        let moment = Moment { wall: midnight(days_of(day)) + clock.wall, ..clock };
        print(moment, date.has_time()).map(Some)
    }
}

fn iso(moment: Moment) -> Result<String> {
    print(moment, moment.offset.is_some() || moment.wall % i128::from(NANOS_PER_DAY) != 0)
}

fn print(moment: Moment, has_time: bool) -> Result<String> {
    static MODELS: LazyLock<[Format; 3]> =
        LazyLock::new(|| ["YYYY-MM-DD", "YYYY-MM-DD HH24:MI:SS.FF9", "TZH:TZM"].map(Format::new));
    let [date, timestamp, offset] = &*MODELS;
    if !has_time {
        return date.print(moment);
    }
    let offset = if moment.offset.is_some() { offset.print(moment)? } else { String::new() };
    let padded = timestamp.print(moment)?;
    Ok(format!("{}{offset}", padded.trim_end_matches('0').trim_end_matches('.')))
}
