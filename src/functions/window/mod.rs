//! Functions that need OVER. Aggregates, which may have it, are in [`aggregate`](super::aggregate).

mod events;
mod interpolation;
mod navigation;
mod ranking;
pub mod row_pattern;
mod udwf;

use std::sync::Arc;

use datafusion::logical_expr::{Expr, WindowFrame, WindowFunctionDefinition, WindowUDF};

use super::{Call, Function};
use crate::types::{Error, Result};

pub(super) const FUNCTIONS: &[&[Function]] =
    &[events::FUNCTIONS, interpolation::FUNCTIONS, navigation::FUNCTIONS, ranking::FUNCTIONS];

/// Which rows a function looks at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// Those that it picks by itself, from the start of the partition on.
    Partition,
    /// The frame, which unlike an aggregate's is the whole partition unless one is given.
    Frame,
}

/// Applies `function` over the call's window, which must be ordered.
fn over(call: &Call, function: Arc<WindowUDF>, args: Vec<Expr>, reach: Reach) -> Result<Expr> {
    let Some(over) = call.modifiers.over.as_ref().filter(|over| !over.order_by.is_empty()) else {
        let text = format!("Window function type [{}] requires ORDER BY in window specification.", call.name);
        return Err(Error::semantic(text));
    };
    let frame = match reach {
        Reach::Partition if over.frame.as_ref().is_some_and(|frame| !frame.start_bound.is_unbounded()) => {
            return Err(Error::unsupported(format!("{} over a frame whose start moves", call.name)));
        }
        // A frame that ends at the current row lets DataFusion stream the partition.
        Reach::Partition => WindowFrame::new(Some(true)),
        Reach::Frame => over.frame.clone().unwrap_or_else(|| WindowFrame::new(None)),
    };
    Ok(over.apply(WindowFunctionDefinition::WindowUDF(function), args, frame, false))
}
