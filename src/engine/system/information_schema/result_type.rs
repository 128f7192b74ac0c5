//! The columns of FUNCTIONS and PROCEDURES that describe the type of a routine's result.

use super::{character_length, numeric};
use crate::engine::objects::columns::byte_length;
use crate::engine::objects::listing::{Field, number};
use crate::engine::objects::routine::scalar_type;

pub const LENGTH: Field =
    number("CHARACTER_MAXIMUM_LENGTH", |entry| scalar_type(entry.object).and_then(character_length).into());
pub const OCTET_LENGTH: Field =
    number("CHARACTER_OCTET_LENGTH", |entry| scalar_type(entry.object).and_then(byte_length).into());
pub const PRECISION: Field = number("NUMERIC_PRECISION", |entry| {
    scalar_type(entry.object).and_then(numeric).map(|[precision, ..]| precision).into()
});
pub const RADIX: Field = number("NUMERIC_PRECISION_RADIX", |entry| {
    scalar_type(entry.object).and_then(numeric).map(|[_, radix, _]| radix).into()
});
pub const SCALE: Field =
    number("NUMERIC_SCALE", |entry| scalar_type(entry.object).and_then(numeric).map(|[.., scale]| scale).into());
