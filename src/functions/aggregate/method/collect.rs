//! Aggregates that keep a group's records and compute their result from all of them at once.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field};
use itertools::Itertools;

use super::{Frame, Groups, Method, Record, for_each_record, heap_bytes, is_skipped, order_key, to_owned, udaf};
use crate::functions::{Call, Kernel, SortKey, Typed};
use crate::types::{ColumnBuilder, Result, Value, ValueType};

type Finish = dyn Fn(&[&Record]) -> Result<Value<'static>> + Send + Sync;

/// A collecting aggregate being made.
#[must_use]
pub struct Collect<'a> {
    call: &'a Call<'a>,
    values: Vec<Typed>,
    order_by: Vec<SortKey>,
    distinct_by: Option<Vec<Typed>>,
}

impl<'a> Collect<'a> {
    pub fn new(call: &'a Call<'a>, values: impl Into<Vec<Typed>>) -> Self {
        Self { call, values: values.into(), order_by: Vec::new(), distinct_by: None }
    }

    /// Sorts the records. Those that tie stay in the order that they came.
    pub fn order_by(self, keys: impl Into<Vec<SortKey>>) -> Self {
        Self { order_by: keys.into(), ..self }
    }

    /// With `Some`, keeps only the first of the rows in which those values are equal.
    pub fn distinct_by(self, values: Option<Vec<Typed>>) -> Self {
        Self { distinct_by: values, ..self }
    }

    /// Finishes with a closure from the records, of which there may be none, to the result.
    pub fn finish(
        self,
        returns: impl Into<ValueType>,
        finish: impl Fn(&[&Record]) -> Result<Value<'static>> + Send + Sync + 'static,
    ) -> Result<Typed> {
        let Self { call, values: mut args, order_by, distinct_by } = self;
        let width = args.len();
        let mut append_key = |keys: Vec<SortKey>| -> Result<Option<usize>> {
            if keys.is_empty() {
                return Ok(None);
            }
            args.push(order_key(&keys)?);
            Ok(Some(args.len() - 1))
        };
        let order_at = append_key(order_by)?;
        let distinct_at = append_key(distinct_by.into_iter().flatten().map(SortKey::ascending).collect())?;
        let types: Arc<[_]> = args.iter().map(|arg| arg.value_type).collect();
        let name = Kernel::unique_name(call.name, (call.identity(), &types));
        let layout = Layout { types, width, order_at, distinct_at, finish: Arc::new(finish) };
        Ok(udaf::apply(call, name, layout, returns.into(), args))
    }
}

/// A kept record is the builder's `width` values, followed by the keys that are needed.
#[derive(Clone)]
struct Layout {
    types: Arc<[ValueType]>,
    width: usize,
    order_at: Option<usize>,
    distinct_at: Option<usize>,
    finish: Arc<Finish>,
}

impl Layout {
    fn result<'a>(&self, records: impl Iterator<Item = &'a Record>) -> Result<Value<'static>> {
        let mut records = records.collect_vec();
        if let Some(at) = self.order_at {
            records.sort_by_key(|record| record[at].as_bytes());
        }
        records.iter_mut().for_each(|record| *record = &record[..self.width]);
        (self.finish)(&records)
    }
}

impl Method for Layout {
    fn state_types(&self) -> Vec<DataType> {
        // Not large lists, which Arrow Flight delivers as plain ones.
        self.types.iter().map(|value_type| DataType::new_list(value_type.arrow(), true)).collect()
    }

    fn groups(&self) -> Box<dyn Groups> {
        Box::new(Collections { layout: self.clone(), groups: Vec::new(), heap_bytes: 0 })
    }

    fn frame(&self) -> Option<Box<dyn Frame>> {
        Some(Box::new(Queue { layout: self.clone(), records: VecDeque::new() }))
    }
}

#[derive(Default)]
struct Collection {
    /// The records, end to end.
    values: Vec<Value<'static>>,
    seen: HashSet<Box<[u8]>>,
    heap_bytes: usize,
}

struct Collections {
    layout: Layout,
    groups: Vec<Collection>,
    heap_bytes: usize,
}

impl Collections {
    fn records(&self, group: usize) -> impl ExactSizeIterator<Item = &Record> {
        self.groups[group].values.chunks_exact(self.layout.types.len())
    }
}

impl Groups for Collections {
    fn grow_to(&mut self, count: usize) {
        self.groups.resize_with(count, Collection::default);
    }

    fn count(&self) -> usize {
        self.groups.len()
    }

    fn add_rows(&mut self, columns: &[ArrayRef], groups: &[usize]) -> Result<()> {
        for_each_record(columns, &self.layout.types, |row, record| {
            let group = &mut self.groups[groups[row]];
            let key = self.layout.distinct_at.and_then(|at| record[at].as_bytes());
            if is_skipped(record) || key.is_some_and(|key| group.seen.contains(key)) {
                return Ok(());
            }
            group.seen.extend(key.map(Box::from));
            group.values.extend(record.iter().map(|value| value.clone().into_owned()));
            let bytes = size_of_val(record) + heap_bytes(record) + key.map_or(0, <[u8]>::len);
            group.heap_bytes += bytes;
            self.heap_bytes += bytes;
            Ok(())
        })
    }

    fn add_states(&mut self, states: &[ArrayRef], groups: &[usize]) -> Result<()> {
        let offsets = states[0].as_list::<i32>().offsets();
        let groups = groups.iter().zip(offsets.lengths()).flat_map(|(group, rows)| std::iter::repeat_n(*group, rows));
        let groups = groups.collect_vec();
        let elements = |state: &ArrayRef| {
            let lists = state.as_list::<i32>();
            lists.values().slice(lists.value_offsets()[0] as usize, groups.len())
        };
        self.add_rows(&states.iter().map(elements).collect_vec(), &groups)
    }

    fn states(&self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        let offsets = OffsetBuffer::from_lengths(groups.clone().map(|group| self.records(group).len()));
        let lists = |(index, value_type): (usize, &ValueType)| {
            let mut elements = ColumnBuilder::new(*value_type, groups.len());
            groups
                .clone()
                .flat_map(|group| self.records(group))
                .try_for_each(|record| elements.push(&record[index]))?;
            let field = Arc::new(Field::new_list_field(value_type.arrow(), true));
            Ok(Arc::new(ListArray::try_new(field, offsets.clone(), elements.finish(), None)?) as ArrayRef)
        };
        self.layout.types.iter().enumerate().map(lists).collect()
    }

    fn result(&self, group: usize) -> Result<Value<'static>> {
        self.layout.result(self.records(group))
    }

    fn remove_first(&mut self, count: usize) {
        self.heap_bytes -= self.groups.drain(..count).map(|group| group.heap_bytes).sum::<usize>();
    }

    fn bytes_used(&self) -> usize {
        self.groups.capacity() * size_of::<Collection>() + self.heap_bytes
    }
}

struct Queue {
    layout: Layout,
    /// Every row of the frame, skipped and repeated ones too, since rows leave by number.
    records: VecDeque<Box<Record>>,
}

impl Frame for Queue {
    fn add_rows(&mut self, columns: &[ArrayRef]) -> Result<()> {
        for_each_record(columns, &self.layout.types, |_, record| {
            self.records.push_back(to_owned(record));
            Ok(())
        })
    }

    fn remove_oldest(&mut self, rows: usize) -> Result<()> {
        self.records.drain(..rows);
        Ok(())
    }

    fn result(&self) -> Result<Value<'static>> {
        let records = self.records.iter().map(Box::as_ref).filter(|record| !is_skipped(record));
        match self.layout.distinct_at {
            Some(at) => self.layout.result(records.unique_by(|record| record[at].as_bytes())),
            None => self.layout.result(records),
        }
    }
}
