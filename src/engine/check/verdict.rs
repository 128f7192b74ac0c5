//! Which errors would happen in the scripts' real account too.

use super::Checker;
use super::passage::{Passage, Place, UNKNOWN_NAME};
use crate::types::{Code, Error, Result};

const UNKNOWN_TABLE_FUNCTION: i32 = 2143;
/// Errors from this number on are about values, and not about text.
const FIRST_DATA_ERROR: i32 = 100_000;

/// The numbers of the errors that the real account's objects, history or grants could avert.
const ACCOUNT_ERRORS: &[i32] = &[
    707,    // time travel: no longer kept
    708,    // time travel: not yet there
    709,    // no such statement
    2018,   // no such COPY to validate
    2037,   // a view that reads what is gone
    2043,   // no such object to use or to list
    2141,   // no such function in that schema
    2741,   // a dynamic table before its first refresh
    3001,   // privileges
    3036,   // dependent grants
    90_105, // no current database
    90_106, // no current schema
    91_016, // no such staged file
    91_083, // no such warehouse
    91_085, // no such predecessor
    91_930, // changes were not tracked then
];

/// Those that no object's definition has a part in.
const TEXT_ERRORS: &[i32] = &[
    Code::UNSUPPORTED.number,
    Code::INVALID_PARAMETER.number,
    Code::INVALID_VALUE.number,
    Code::TOO_MANY_ARGUMENTS.number,
    Code::UNKNOWN_FUNCTION.number,
    UNKNOWN_TABLE_FUNCTION,
    91_080, // an invalid schedule
];

/// Those that no variable's value has a part in.
const STRUCTURE_ERRORS: &[i32] = &[
    Code::UNSUPPORTED.number,
    Code::INVALID_PARAMETER.number,
    Code::INVALID_IDENTIFIER.number,
    Code::TOO_MANY_ARGUMENTS.number,
    Code::UNKNOWN_FUNCTION.number,
    UNKNOWN_TABLE_FUNCTION,
    979,  // not a valid GROUP BY expression
    1104, // a column that is not grouped
    1789, // sides of a set operator that differ in width
    2020, // more or fewer values than columns
    2028, // an ambiguous column
];

/// Those that a variable's type has a part in, but not its value.
const TYPE_ERRORS: &[i32] = &[
    Code::ARGUMENT_TYPES.number,
    Code::CANNOT_CONVERT.number,
    1007, // a cast that does not exist
    2023, // a value of another type than its column
];

/// Whether it says that there is no table, view or table function of some name.
pub(super) fn is_about_a_name(error: &Error) -> bool {
    error.code() == Code::MISSING_RELATION || error.code().number == UNKNOWN_TABLE_FUNCTION
}

impl Checker<'_> {
    /// Records how a passage fared. Returns whether it is known to work.
    pub(super) fn judge(&mut self, passage: &Passage, outcome: Result<()>) -> bool {
        match &outcome {
            Ok(()) if self.context.depth > 0 => self.report.pass(passage),
            Err(error) if self.is_certain(passage, error) => self.blame(passage, passage.place_of_error(error), error),
            // Binding has come past the names that an earlier try may have blamed.
            Err(error) if error.code().number >= FIRST_DATA_ERROR => self.report.withdraw(passage),
            _ => {}
        }
        outcome.is_ok()
    }

    fn is_certain(&self, passage: &Passage, error: &Error) -> bool {
        let number = error.code().number;
        let needs_the_account = error.absent().is_some()
            || error.code() == Code::MISSING_OBJECT
            || ACCOUNT_ERRORS.contains(&number)
            || (error.code() == Code::INVALID_IDENTIFIER && error.text().ends_with(".NEXTVAL'"))
            || self.may_be_own_function(error);
        let needs_objects = (self.is_in_doubt(passage) || self.blames_a_doubt(error)) && !TEXT_ERRORS.contains(&number);
        let is_structural =
            STRUCTURE_ERRORS.contains(&number) || (TYPE_ERRORS.contains(&number) && !passage.has_untyped);
        let needs_values = (passage.has_stand_ins || self.context.is_guarded) && !is_structural;
        // A script may divide by zero in order to fail, and a task's functions have no value outside its run.
        let may_be_meant = self.context.depth > 0 && number >= FIRST_DATA_ERROR;
        !(needs_the_account || needs_objects || needs_values || may_be_meant)
    }

    /// Whether the error is about a function that the scripts create, or that is named with a schema of the user's.
    fn may_be_own_function(&self, error: &Error) -> bool {
        let name = error.text().trim_end_matches('.').rsplit(' ').next().unwrap_or_default();
        [Code::UNKNOWN_FUNCTION.number, UNKNOWN_TABLE_FUNCTION].contains(&error.code().number)
            && (self.functions.contains(&name.trim_matches('"').to_uppercase())
                || name.contains(UNKNOWN_NAME)
                || (name.contains('.') && !name.contains("INFORMATION_SCHEMA.")))
    }

    /// Only nested code is tried more than once.
    pub(super) fn blame(&mut self, passage: &Passage, place: Place, error: &Error) {
        let error = match error.code() {
            Code::UNKNOWN_FUNCTION if error.hint().is_none() => {
                error.clone().with_hint("If it is yours, name its schema, or also check the script that creates it.")
            }
            _ => error.clone(),
        };
        if self.context.depth > 0 { self.report.fail(passage, place, &error) } else { self.report.error(place, &error) }
    }
}
