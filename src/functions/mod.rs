//! SQL functions and operators, as builders of DataFusion expressions.
//!
//! A function is one entry in its category's table: names, number of arguments, and a builder. The builder runs
//! while a statement is bound. It coerces the arguments of a [`Call`], decides the result type, and returns a
//! [`Typed`] expression: a native DataFusion one where the meaning agrees, or else a [`Kernel`].
//!
//! ```text
//! Function::scalar(&["REVERSE"], 1..=1, |call| {
//!     let text = call.text(0)?;
//!     call.kernel(text.sql(), [text]).map(|row| Ok(row.text(0).chars().rev().collect::<String>().into()))
//! })
//! ```

pub mod aggregate;
mod bitwise;
mod by_name;
mod call;
pub mod collation;
mod conditional;
mod context;
mod conversion;
pub mod core;
pub mod datetime;
pub mod document;
mod encryption;
mod environment;
pub mod generation;
mod hash;
mod kernel;
mod numeric;
mod regex;
mod registry;
pub mod semi_structured;
pub mod string;
pub mod table;
mod typed;
mod unbuilt;
pub mod window;

pub use call::{Call, Modifiers, SortKey, Window};
pub use context::CLOCK_FUNCTIONS;
pub use environment::Environment;
pub use kernel::{Kernel, Row};
pub use registry::{Accepts, CATEGORIES, Function, FunctionKind, MANY, Star, lookup};
pub use typed::{Collation, Typed};
pub use unbuilt::is_unbuilt;
