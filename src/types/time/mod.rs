//! Dates, times and timestamps.
//!
//! Every temporal type is a view of a [`Moment`]: what a wall clock shows, and that clock's offset from UTC if it
//! has one. Reading text yields a moment, formats print one, and a cast takes a value to its moment and from there
//! to the other type. The calendar is the Gregorian one for all years, and days have no leap seconds.

mod auto;
mod calendar;
mod format;
mod moment;
mod read;
mod zone;

pub use auto::epoch_nanos;
pub use calendar::{MONTH_NAMES, WEEKDAY_NAMES, checked, civil, civil_date, days_of, midnight, out_of_range, split};
pub use format::Format;
pub use moment::Moment;
pub use zone::{instant_of, offset_at, zone_named};

/// As wide as the clock's times, which it divides.
pub const NANOS_PER_MILLI: i128 = 1_000_000;
pub const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub const NANOS_PER_MINUTE: i64 = 60 * NANOS_PER_SECOND;
pub const NANOS_PER_HOUR: i64 = 60 * NANOS_PER_MINUTE;
pub const NANOS_PER_DAY: i64 = 24 * NANOS_PER_HOUR;
