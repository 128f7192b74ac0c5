//! The time as SQL, schedules and commits see it.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use super::time::NANOS_PER_MILLI;

/// The system clock plus an offset that tests can move forward. Nothing else reads the system clock.
#[derive(Debug, Default)]
pub struct Clock {
    offset_millis: AtomicI64,
}

impl Clock {
    /// Nanoseconds since 1970 in UTC, in whole milliseconds like Snowflake's clock.
    pub fn now(&self) -> i128 {
        self.real_now() + i128::from(self.offset_millis.load(Ordering::Acquire)) * NANOS_PER_MILLI
    }

    /// The same without the offset, for what is compared with other machines' clocks.
    pub fn real_now(&self) -> i128 {
        #[expect(clippy::disallowed_methods, reason = "this is the clock")]
        let real = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        real.as_millis() as i128 * NANOS_PER_MILLI
    }

    /// How far it is ahead of real time.
    pub fn offset_millis(&self) -> i64 {
        self.offset_millis.load(Ordering::Acquire)
    }

    /// Sets how far the clock is ahead of real time. It never moves back.
    pub fn run_ahead_by(&self, offset_millis: i64) {
        self.offset_millis.fetch_max(offset_millis, Ordering::AcqRel);
    }
}
