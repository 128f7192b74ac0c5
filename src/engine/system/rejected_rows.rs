//! THAW$REJECTED_ROWS.

use itertools::Itertools;

use super::SystemTableFunction;
use crate::catalog::ObjectKind;
use crate::engine::Execution;
use crate::engine::load::RejectedRow;
use crate::engine::objects::listing::{Entry, Field, instant, number, tabulate, text, timestamp};
use crate::functions::Call;
use crate::types::{Result, Rows};

pub(super) const FUNCTION: SystemTableFunction =
    SystemTableFunction { name: "THAW$REJECTED_ROWS", parameters: &["TABLE_NAME"], rows };

const FIELDS: &[Field<RejectedRow>] = &[
    timestamp("REJECTED_AT", |it| instant(it.item.on)),
    text("PIPE_NAME", |it| it.item.route.pipe.as_deref().into()),
    text("CHANNEL_NAME", |it| it.item.route.channel.as_deref().into()),
    text("FILE_NAME", |it| it.item.route.file.as_deref().into()),
    number("LINE", |it| it.item.row.line.into()),
    text("COLUMN_NAME", |it| it.item.row.column.as_deref().into()),
    text("ERROR", |it| it.item.row.error.as_str().into()),
    text("RAW_TEXT", |it| it.item.row.text.as_deref().into()),
];

/// They are data that was meant for the table, so they are for those who may read that.
fn rows(execution: &Execution, call: &Call) -> Result<Rows> {
    let object = execution.resolver("SELECT").get(ObjectKind::Table, &super::required_name(call)?)?;
    let rows = execution.snapshot.records::<RejectedRow>(object.id);
    let entries: Vec<_> = rows.map_ok(|(_, item)| Entry { execution, object, item }).try_collect()?;
    tabulate(FIELDS, &entries)
}
