//! Who may see a past statement, and its result.

use crate::catalog::{ACCOUNTADMIN, ObjectKind};
use crate::engine::Execution;
use crate::engine::history::QueryRecord;
use crate::engine::owner::SYSTEM_USER;
use crate::types::privilege::MONITOR;

impl Execution {
    /// A result is its user's alone, and only while the role that it was read with is active.
    pub(in crate::engine) fn may_read_result(&self, record: &QueryRecord) -> bool {
        let rights = self.rights();
        record.user == self.environment().user && (rights.has_role(&record.role) || rights.has_role(ACCOUNTADMIN))
    }

    pub(in crate::engine) fn may_see_statement(&self, record: &QueryRecord) -> bool {
        let rights = self.rights();
        let may_monitor = || match self.snapshot.catalog.account_object(ObjectKind::User, &record.user) {
            Some(user) => rights.has(user, MONITOR),
            None => record.user == SYSTEM_USER && rights.has_role(&record.role),
        };
        rights.has_role(ACCOUNTADMIN) || self.may_read_result(record) || may_monitor()
    }
}
