//! Spreads large statements over workers. `datafusion-distributed` cuts a plan into stages and moves their rows.
//!
//! Our functions are closures, which cannot travel. So the server first sends each worker a [`Brief`](brief::Brief): the
//! statement, its session and its snapshot. The worker binds and optimizes it as the server did, and keeps the functions
//! that this makes. A function's name covers all that it captured, so the stages that follow call them by name. If a
//! worker ends up without one of them, the statement stays on the server.
//!
//! ```text
//! server                                    worker
//!   brief, held open for the statement  ->  binds it, and keeps its functions and segments
//!   stages                              ->  runs them, reading files itself and rows from other workers
//!   "did all go well?"                  ->  answers, as a stream of rows looks whole even if a panic ended it
//! ```

mod brief;
mod cluster;
mod codec;
mod functions;
mod link;
mod load;
mod order;
mod planner;
mod query;
mod remote_error;
mod site;
mod worker;

pub(super) use brief::Recipe;
pub(super) use cluster::Cluster;
pub use link::{LOADS_PATH, Link, STATEMENTS_PATH, is_loopback};
pub(super) use load::load;
pub(super) use planner::{NetworkStage, network_stages};
pub(super) use query::run;
pub(super) use site::Site;
pub use worker::Worker;
