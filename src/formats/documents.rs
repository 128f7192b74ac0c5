//! Turns documents into rows: each whole into the only column, or member by member into the columns of those names.

use std::collections::HashMap;

use super::chunk::Span;
use super::column::Column;
use super::window::Passage;
use super::{Chunk, Fault, Faults, Target};
use crate::types::{Error, Result, VariantRef};

/// A key that the documents of a block have used.
struct Key {
    text: Box<str>,
    columns: Vec<usize>,
}

pub struct Documents<'a> {
    target: &'a Target,
    columns: Vec<Column<'a>>,
    rows: usize,
    spans: Vec<Span>,
    faults: Faults,
    keys: Vec<Key>,
    key_ids: HashMap<Box<str>, usize>,
    /// The key that was last seen at each place of an object, and most likely comes there again.
    usual_keys: Vec<usize>,
    /// Whether two keys differ only in case, and so want the same column.
    has_rival_keys: bool,
    /// For each column, how many rows it has.
    filled: Vec<usize>,
    /// The leftmost column of this row that has failed.
    failure: Option<(usize, Error)>,
}

impl<'a> Documents<'a> {
    pub fn new(target: &'a Target) -> Self {
        Self {
            target,
            columns: (0..target.columns.len()).map(|index| Column::new(target, index, 0)).collect(),
            rows: 0,
            spans: Vec::new(),
            faults: Faults::default(),
            keys: Vec::new(),
            key_ids: HashMap::new(),
            usual_keys: Vec::new(),
            has_rival_keys: false,
            filled: vec![0; target.columns.len()],
            failure: None,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn is_full(&self) -> bool {
        self.rows >= self.target.block_rows()
    }

    pub fn matches_names(&self) -> bool {
        self.target.is_by_name()
    }

    /// Whether it matters in which order [`Self::push_member`] gets the members of an object.
    pub fn depends_on_order(&self) -> bool {
        self.has_rival_keys
    }

    pub fn push(&mut self, document: VariantRef) {
        if !self.matches_names() {
            (0..self.columns.len()).for_each(|index| self.fill(index, |column| column.push_variant(document)));
        } else if let Some(object) = document.as_object() {
            for (place, (key, value)) in object.iter().enumerate() {
                let key = self.key_id(place, key);
                self.push_member(key, |column| column.push_variant(value));
            }
        } else {
            let found = document.decode().type_name();
            let error =
                Error::bad_data(format!("MATCH_BY_COLUMN_NAME needs an object for each row, but found {found}"));
            let error = error.with_hint("If the rows are in one array, set STRIP_OUTER_ARRAY = TRUE.");
            return self.reject(Fault::conversion(error, None));
        }
        self.end_row();
    }

    /// Adds a bad row.
    pub fn reject(&mut self, fault: Fault) {
        self.faults.add(self.rows, fault);
        self.end_row();
    }

    /// Says which bytes of the block the last row was read from.
    pub fn place_last(&mut self, start: usize, end: usize) {
        self.spans.push(Span { start, end, number: self.rows as u64 });
    }

    /// A number for the key at this place of an object. They count up from 0.
    #[inline(always)]
    pub fn key_id(&mut self, place: usize, key: &str) -> usize {
        match self.usual_keys.get(place) {
            Some(id) if *self.keys[*id].text == *key => *id,
            _ => self.unusual_key_id(place, key),
        }
    }

    fn unusual_key_id(&mut self, place: usize, key: &str) -> usize {
        let id = self.key_ids.get(key).copied().unwrap_or_else(|| self.add_key(key));
        self.usual_keys.resize(self.usual_keys.len().max(place + 1), id);
        self.usual_keys[place] = id;
        id
    }

    /// Adds a member to the row that [`Self::end_row`] will end.
    #[inline(always)]
    pub(super) fn push_member(&mut self, key: usize, push: impl Fn(&mut Column<'a>) -> Result<()>) {
        if self.has_rival_keys {
            self.refuse_rival(key);
        }
        for place in 0..self.keys[key].columns.len() {
            self.fill(self.keys[key].columns[place], &push);
        }
    }

    pub fn end_row(&mut self) {
        (0..self.columns.len()).for_each(|index| self.fill(index, |column| column.push_text(None)));
        if let Some((index, error)) = self.failure.take() {
            self.faults.add(self.rows, Fault::conversion(error, Some(self.target.label(index))));
        }
        self.rows += 1;
    }

    /// `passage` is the text that the rows were read from, if the format is text.
    pub fn finish(self, passage: Option<Passage>) -> Chunk {
        let chunk = Chunk::new(self.columns.into_iter().map(Column::finish).collect(), self.rows, self.faults);
        match passage {
            Some(passage) => chunk.read_from(passage, self.spans),
            None => chunk,
        }
    }

    /// Fails the row if another key has given this one's column its value.
    fn refuse_rival(&mut self, key: usize) {
        let Key { text, columns } = &self.keys[key];
        if let Some(index) = columns.iter().copied().find(|index| self.filled[*index] > self.rows) {
            self.failure.get_or_insert_with(|| (index, self.target.rival_field(index, text)));
        }
    }

    fn add_key(&mut self, text: &str) -> usize {
        let target = self.target;
        let takes = |index: &usize| target.names_match(&target.columns[*index].name, text);
        let mut columns: Vec<_> = (0..self.columns.len()).filter(takes).collect();
        // Columns such as "id" and "ID" each keep to the key that is spelt like them.
        if columns.iter().any(|index| target.columns[*index].name == text) {
            columns.retain(|index| target.columns[*index].name == text);
        }
        self.has_rival_keys |= columns.iter().any(|index| self.keys.iter().any(|key| key.columns.contains(index)));
        self.keys.push(Key { text: text.into(), columns });
        self.key_ids.insert(text.into(), self.keys.len() - 1);
        self.keys.len() - 1
    }

    /// Gives a column its value for this row, unless it has one.
    #[inline(always)]
    fn fill(&mut self, index: usize, push: impl FnOnce(&mut Column<'a>) -> Result<()>) {
        if self.filled[index] > self.rows {
            return;
        }
        self.filled[index] += 1;
        if let Err(error) = push(&mut self.columns[index]) {
            self.columns[index].push_placeholder();
            if self.failure.as_ref().is_none_or(|(leftmost, _)| index < *leftmost) {
                self.failure = Some((index, error));
            }
        }
    }
}
