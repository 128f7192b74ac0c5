//! The protocols that clients speak. What a statement means is the engine's business alone.

mod console;
mod errors;
pub mod http;
mod metrics;
pub mod postgres;
mod snowflake;
mod snowpipe;
pub mod transport;
pub mod worker;
