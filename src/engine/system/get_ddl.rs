//! GET_DDL. Each kind of object writes its own text.

use crate::engine::Execution;
use crate::engine::objects::{self, Script};
use crate::functions::{Call, Typed};
use crate::syntax::ddl::{Target, kind_named};
use crate::types::{Result, SqlType};

pub(super) fn get_ddl(execution: &Execution, call: &Call) -> Result<Typed> {
    call.expect_arity(2..=3)?;
    let (Some(kind), Some(name)) = (call.constant_text(0)?, call.constant_text(1)?) else {
        return Typed::null(SqlType::TEXT);
    };
    let qualified = super::is_true(call, 2)?;
    let source = execution.source(name.into())?;
    let mut cursor = source.cursor();
    let target = Target::parse(&mut cursor, kind_named(&kind)?)?;
    cursor.expect_end()?;
    let resolver = execution.resolver(call.name);
    let object = objects::get(&resolver, &objects::as_found(&resolver, &target))?;
    Typed::literal(&Script { execution, qualified }.of(object)?.into(), SqlType::TEXT)
}
