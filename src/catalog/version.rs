//! The number of a commit.

use serde::{Deserialize, Serialize};

use crate::types::time::NANOS_PER_MILLI;

/// Commits that one millisecond has room for. More than that run into the next.
const PER_MILLI: u64 = 1000;

/// One rising sequence covers the whole store. A version is its commit's time in milliseconds, times a thousand, plus
/// a count, so time travel and retention need no table of times.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version(pub u64);

impl Version {
    /// After every commit.
    pub const LAST_COMMIT: Self = Self(u64::MAX - 1);
    /// What a transaction sees its own writes under.
    pub const MAX: Self = Self(u64::MAX);

    /// The last version within the millisecond of a time, which is in nanoseconds since 1970.
    pub fn at(time: i128) -> Self {
        Self(Self::first_at(time).0.saturating_add(PER_MILLI - 1).min(Self::LAST_COMMIT.0))
    }

    fn first_at(time: i128) -> Self {
        Self(u64::try_from(time.max(0) / NANOS_PER_MILLI).unwrap_or(u64::MAX).saturating_mul(PER_MILLI))
    }

    /// The version of a commit that follows this one.
    pub fn next(self, now: i128) -> Self {
        Self(self.0 + 1).max(Self::first_at(now))
    }

    pub fn time(self) -> i128 {
        i128::from(self.0 / PER_MILLI) * NANOS_PER_MILLI
    }
}
