//! The OVER clause.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits};
use sqlparser::ast::{self, WindowSpec, WindowType};

use super::{has_window, shown};
use crate::binder::scope::Names;
use crate::binder::{Binder, refuse};
use crate::functions::core::compare::key;
use crate::functions::{SortKey, Window};
use crate::types::{Error, Result};

impl Binder<'_> {
    pub(super) fn window(&self, over: &WindowType, names: Names) -> Result<Window> {
        let WindowType::WindowSpec(WindowSpec { window_name: None, partition_by, order_by, window_frame }) = over
        else {
            return Err(Error::unsupported("named windows"));
        };
        let bind = |expr: &ast::Expr| match self.expr(expr, names)? {
            value if has_window(&value.expr) => Err(Error::semantic(format!(
                "Window function [{}] may not be nested inside another window function.",
                shown(expr)
            ))),
            value => Ok(value),
        };
        let partition_by = partition_by.iter().map(|expr| Ok(key(bind(expr)?)?.expr)).collect::<Result<_>>()?;
        let mut order =
            order_by.iter().map(|item| self.sort_key(item, bind(&item.expr)?)).collect::<Result<Vec<_>>>()?;
        let frame = window_frame.as_ref().map(|frame| self.frame(frame, &mut order)).transpose()?;
        Ok(Window { partition_by, order_by: order.iter().map(SortKey::to_sort).collect::<Result<_>>()?, frame })
    }

    pub(in crate::binder) fn frame(&self, frame: &ast::WindowFrame, order: &mut [SortKey]) -> Result<WindowFrame> {
        use ast::WindowFrameBound::{CurrentRow, Following, Preceding};
        let ast::WindowFrame { units, start_bound, end_bound } = frame;
        refuse(&[(*units == ast::WindowFrameUnits::Groups, "GROUPS frames")])?;
        if order.is_empty() {
            return Err(Error::semantic("Window frame requires an ORDER BY clause."));
        }
        let is_rows = *units == ast::WindowFrameUnits::Rows;
        let ends = [start_bound, end_bound.as_ref().unwrap_or(&CurrentRow)];
        let offsets = ends.map(|end| match end {
            Preceding(offset) | Following(offset) => offset.as_deref(),
            CurrentRow => None,
        });
        let [start, end] = if is_rows { self.row_offsets(offsets)? } else { self.range_offsets(offsets, order)? };
        let bound = |end: &ast::WindowFrameBound, offset| match end {
            Preceding(_) => WindowFrameBound::Preceding(offset),
            CurrentRow => WindowFrameBound::CurrentRow,
            Following(_) => WindowFrameBound::Following(offset),
        };
        let is_backwards = match ends {
            [Following(None), _]
            | [_, Preceding(None)]
            | [Following(_), CurrentRow | Preceding(_)]
            | [CurrentRow, Preceding(_)] => true,
            [Preceding(Some(_)), Preceding(Some(_))] => start < end,
            [Following(Some(_)), Following(Some(_))] => start > end,
            _ => false,
        };
        if is_backwards {
            return Err(Error::semantic("Invalid window frame: it ends before it starts."));
        }
        let units = if is_rows { WindowFrameUnits::Rows } else { WindowFrameUnits::Range };
        Ok(WindowFrame::new_bounds(units, bound(ends[0], start), bound(ends[1], end)))
    }

    fn row_offsets(&self, offsets: [Option<&ast::Expr>; 2]) -> Result<[ScalarValue; 2]> {
        let count = |offset: Option<&ast::Expr>| {
            let rows =
                offset.map(|offset| self.constant_count(offset, Names::NONE, "window frame offset")).transpose()?;
            match rows {
                Some(None) => Err(Error::semantic("Invalid window frame: its offset must be a number.")),
                _ => Ok(ScalarValue::UInt64(rows.flatten().map(|rows| rows as u64))),
            }
        };
        Ok([count(offsets[0])?, count(offsets[1])?])
    }
}
