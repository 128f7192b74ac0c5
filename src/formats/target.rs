//! The columns that a file is read into.

use super::Spelling;
use crate::types::limits::{BATCH_ROWS, MAX_CHUNK_FIELDS};
use crate::types::{Error, Result, Settings, SqlType};

#[derive(Debug, Clone)]
pub struct TargetColumn {
    pub name: String,
    pub sql: SqlType,
    pub nullable: bool,
    /// Its place in its table, from 1.
    pub position: usize,
}

impl TargetColumn {
    /// `$1`, `$2` and so on.
    pub fn numbered(position: usize, sql: SqlType) -> Self {
        Self { name: format!("${position}"), sql, nullable: true, position }
    }
}

/// How columns find their values. Unless it is by name, a document is one value, for the only column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Matching {
    /// The first column takes the first field, and so on.
    InOrder,
    /// Each column takes the field at its position.
    Numbered,
    /// Each column takes the field, or the member of a document, that has its name.
    Name { ignores_case: bool },
    /// The only column takes all the fields, as an object.
    Record,
}

/// TRIM_SPACE and NULL_IF, for the members of documents.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cleaning {
    pub trim_space: bool,
    pub null_if: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Target {
    pub table_name: String,
    pub columns: Vec<TargetColumn>,
    pub matching: Matching,
    /// How many fields each CSV record must have, if the format checks that.
    pub expected_fields: Option<usize>,
    /// What text is converted under: the session's settings, with the file format's own input formats.
    pub settings: Settings,
    pub cleaning: Cleaning,
    /// Whether a string that is too long for its column is cut, where otherwise it is an error.
    pub truncates: bool,
    /// Whether names match in spite of the space around them and, if case is ignored, as [`loose_name`] has them.
    pub has_loose_names: bool,
    /// How one file writes the values of each column, or of each field for [`Matching::Record`]. Usually empty.
    pub spellings: Vec<Option<Spelling>>,
}

/// `ORDER_ID` for ` Order ID`.
pub(super) fn loose_name(name: &str) -> String {
    name.trim().to_uppercase().replace([' ', '-'], "_")
}

impl Target {
    pub fn new(table_name: &str, columns: Vec<TargetColumn>, matching: Matching, settings: Settings) -> Self {
        let (table_name, cleaning) = (table_name.to_owned(), Cleaning::default());
        let (truncates, has_loose_names, spellings) = (false, false, Vec::new());
        Self {
            table_name,
            columns,
            matching,
            expected_fields: None,
            settings,
            cleaning,
            truncates,
            has_loose_names,
            spellings,
        }
    }

    /// For finding a file's columns: each record whole, as one VARIANT.
    pub(super) fn of_records() -> Self {
        Self::new("", vec![TargetColumn::numbered(1, SqlType::Variant)], Matching::Record, Settings::default())
    }

    pub(super) fn is_by_name(&self) -> bool {
        matches!(self.matching, Matching::Name { .. })
    }

    /// Whether its columns are a table's, whose names and types say something of the file. A query's do not.
    pub(super) fn is_table(&self) -> bool {
        matches!(self.matching, Matching::InOrder | Matching::Name { .. })
    }

    pub(super) fn spelling(&self, index: usize) -> Option<&Spelling> {
        self.spellings.get(index)?.as_ref()
    }

    /// How errors name the column of this index: `"ORDERS"["TOTAL":3]`.
    pub fn label(&self, index: usize) -> String {
        let TargetColumn { name, position, .. } = &self.columns[index];
        format!("\"{}\"[\"{name}\":{position}]", self.table_name)
    }

    /// Whether a column called `column` takes the field called `field`.
    pub fn names_match(&self, column: &str, field: &str) -> bool {
        let upper = |name| str::chars(name).flat_map(char::to_uppercase);
        match (self.matching == Matching::Name { ignores_case: true }, self.has_loose_names) {
            _ if column == field => true,
            (true, true) => loose_name(column) == loose_name(field),
            (true, false) => upper(column).eq(upper(field)),
            (false, is_loose) => is_loose && column == field.trim(),
        }
    }

    /// Whether any column takes the field called `field`.
    pub(super) fn takes(&self, field: &str) -> bool {
        self.columns.iter().any(|column| self.names_match(&column.name, field))
    }

    /// Which of a file's named fields the column of this index takes.
    pub(super) fn find(&self, index: usize, fields: &[String]) -> Result<Option<usize>> {
        let name = &self.columns[index].name;
        let matching: Vec<_> = (0..fields.len()).filter(|field| self.names_match(name, &fields[*field])).collect();
        // Columns such as "id" and "ID" each keep to the field that is spelt like them.
        let is_anothers = |field: &String| field != name && self.columns.iter().any(|column| column.name == *field);
        let mut own = matching.iter().copied().filter(|field| !is_anothers(&fields[*field]));
        match (own.next(), own.next()) {
            (Some(_), Some(second)) => Err(self.rival_field(index, &fields[second])),
            (only, _) => Ok(only.or(matching.first().copied())),
        }
    }

    /// The error for a second field that wants the column of this index, where either value would be lost.
    pub(super) fn rival_field(&self, index: usize, field: &str) -> Error {
        Error::bad_data(format!("Field '{field}' is the second that matches column '{}'", self.columns[index].name))
            .with_hint("Rename one of them. If they differ in case, use MATCH_BY_COLUMN_NAME = CASE_SENSITIVE.")
    }

    /// The most rows in a block, which is fewer for a very wide table.
    pub(super) fn block_rows(&self) -> usize {
        (MAX_CHUNK_FIELDS / self.columns.len().max(1)).clamp(1, BATCH_ROWS)
    }
}
