//! The rows of one table, at every version that is kept.

use std::collections::VecDeque;
use std::sync::Arc;

use itertools::Itertools;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::placement::{Death, Placement};
use super::{Move, ScanPart, Segment, SegmentId, Selection, conflict};
use crate::catalog::{Column, ColumnId, Version};
use crate::types::{Bounds, Error, Result, ValueType};

/// What a table's placements do not tell. Stored as JSON.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct TableHead {
    pub created: Version,
    /// The oldest version that can still be read.
    pub history_start: Version,
    /// When CHANGE_TRACKING was turned on, if it is on.
    pub tracked_since: Option<Version>,
    /// Saved only when the placements that would tell it expire.
    pub last_write: Option<Version>,
}

/// A step in a change to a table, which the metadata file repeats.
#[derive(Debug)]
pub(super) enum Step {
    Head(TableHead),
    Place(Arc<Placement>),
    Unplace(Arc<Segment>),
    Delete(SegmentId, Death),
}

#[derive(Debug, Clone, Default)]
pub struct TableData {
    pub(super) head: TableHead,
    pub(super) placements: imbl::OrdMap<SegmentId, Arc<Placement>>,
    /// Over deleted rows too, so that they hold for changes and old versions.
    pub(super) bounds: imbl::HashMap<ColumnId, Bounds>,
    row_count: u64,
}

impl TableData {
    pub fn row_count(&self) -> u64 {
        self.row_count
    }

    /// The size of the segments that hold its rows.
    pub fn bytes(&self) -> u64 {
        self.placements.values().filter(|it| it.live_rows() > 0).map(|it| it.segment.summary.bytes).sum()
    }

    /// The last commit that wrote to the table.
    pub fn last_write(&self) -> Option<Version> {
        self.head.last_write
    }

    /// The time of that commit, or 0 if there is none or it is still to come.
    pub fn written_on(&self) -> i128 {
        self.last_write().filter(|version| *version != Version::MAX).map_or(0, Version::time)
    }

    pub fn created(&self) -> Version {
        self.head.created
    }

    /// The oldest version that can still be read.
    pub fn history_start(&self) -> Version {
        self.head.history_start
    }

    /// Whether the changes after this version were tracked and are still kept.
    pub fn has_changes_after(&self, version: Version) -> bool {
        self.head.tracked_since.is_some_and(|since| since <= version) && self.head.history_start <= version
    }

    /// The column's type, with bounds that hold for every value it has had.
    pub fn value_type(&self, column: &Column) -> ValueType {
        let initial = column.initial.as_count().map(Bounds::exactly);
        let bounds = self.bounds.get(&column.id).copied().into_iter().chain(initial).reduce(Bounds::union);
        ValueType::bounded(column.sql, bounds.unwrap_or(Bounds::exactly(0)))
    }

    /// The current rows, oldest segment first.
    pub fn parts(&self) -> Vec<ScanPart> {
        self.parts_at(Version::MAX)
    }

    /// The rows at a version, which must not be before [`Self::history_start`].
    pub fn parts_at(&self, version: Version) -> Vec<ScanPart> {
        self.in_order().filter_map(|it| it.part(Selection::Except(it.absent_at(version)))).collect()
    }

    pub fn live_segment(&self, id: SegmentId) -> Option<&Arc<Segment>> {
        self.placements.get(&id).map(|placement| &placement.segment)
    }

    /// Whether expiring the versions before `horizon` would free anything.
    pub fn has_history_before(&self, horizon: Version) -> bool {
        horizon > self.head.history_start && self.placements.values().any(|it| it.expired(horizon).is_some())
    }

    pub(super) fn in_order(&self) -> impl Iterator<Item = &Arc<Placement>> {
        self.placements.values().sorted_by_key(|placement| placement.rank)
    }

    pub(super) fn segments(&self) -> impl Iterator<Item = &Arc<Segment>> {
        self.placements.values().map(|placement| &placement.segment)
    }

    /// Adds a placement, unless it holds nothing.
    pub(super) fn place(&mut self, placement: Placement) -> Option<Step> {
        if placement.is_all_void() {
            return None;
        }
        for (column, summary) in &placement.segment.summary.columns {
            if let Some(bounds) = summary.bounds {
                self.bounds.entry(*column).and_modify(|all| *all = all.union(bounds)).or_insert(bounds);
            }
        }
        self.row_count += placement.live_rows();
        self.head.last_write = self.head.last_write.max(Some(placement.last_change()));
        let placement = Arc::new(placement);
        self.placements.insert(placement.segment.id, Arc::clone(&placement));
        Some(Step::Place(placement))
    }

    fn replace(&mut self, placement: Placement) -> impl Iterator<Item = Step> + use<> {
        let old = self.placements.remove(&placement.segment.id);
        self.row_count -= old.as_ref().map_or(0, |old| old.live_rows());
        old.map(|old| Step::Unplace(Arc::clone(&old.segment))).into_iter().chain(self.place(placement))
    }

    /// Applies one write. Deleting a row that is not there means that a table lock was not held.
    pub(super) fn write(
        &mut self,
        version: Version,
        added: &[Arc<Segment>],
        deleted: &[(SegmentId, RoaringBitmap)],
    ) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for (id, positions) in deleted {
            let placement = self.placements.get_mut(id).filter(|placement| placement.holds(positions));
            let placement = placement.ok_or_else(|| Error::internal(format!("rows of {id:?} were deleted twice")))?;
            let death = (version, Arc::new(positions.clone()));
            Arc::make_mut(placement).delete(death.clone());
            self.row_count -= positions.len();
            steps.push(Step::Delete(*id, death));
        }
        steps.extend(added.iter().filter_map(|segment| self.place(Placement::written(Arc::clone(segment), version))));
        self.head.last_write = Some(version);
        Ok(steps)
    }

    /// Takes the rows that `source` had at version `at`, sharing its segments.
    pub(super) fn fill_from(&mut self, source: &Self, at: Version, version: Version) -> Vec<Step> {
        source.placements.values().filter_map(|placement| self.place(placement.cloned(at, version))).collect()
    }

    /// Makes the copies of rows stand for the originals, with whatever has happened to those since they were read.
    pub(super) fn move_rows(&mut self, moved: &Move) -> Result<Vec<Step>> {
        let source = |(id, positions): &(SegmentId, RoaringBitmap)| {
            let placement = self.placements.get(id).ok_or_else(|| conflict("the rows that it moved expired"))?;
            Ok((Arc::clone(placement), positions.iter().collect_vec()))
        };
        let sources: Vec<_> = moved.sources.iter().map(source).collect::<Result<_>>()?;
        let rank = sources.first().map_or(0, |(first, _)| first.rank);
        let mut unread: VecDeque<_> = sources.iter().map(|(it, positions)| (it.as_ref(), &positions[..])).collect();
        let mut steps = Vec::new();
        for copy in &moved.copies {
            let taken = take_rows(&mut unread, copy.row_count() as usize)?;
            steps.extend(self.place(Placement::moved(Arc::clone(copy), rank, &taken)));
        }
        if !unread.is_empty() {
            return Err(Error::internal("compaction wrote fewer rows than it moves"));
        }
        for ((source, _), (_, positions)) in sources.iter().zip(&moved.sources) {
            steps.extend(self.replace(source.without(positions)));
        }
        Ok(steps)
    }

    /// Gives up the versions before `horizon`.
    pub(super) fn expire(&mut self, horizon: Version) -> Vec<Step> {
        self.head.history_start = self.head.history_start.max(horizon);
        let expired = self.placements.values().filter_map(|placement| placement.expired(horizon)).collect_vec();
        let mut steps = expired.into_iter().flat_map(|placement| self.replace(placement)).collect_vec();
        steps.push(Step::Head(self.head));
        steps
    }
}

type Positions<'a> = (&'a Placement, &'a [u32]);

fn take_rows<'a>(unread: &mut VecDeque<Positions<'a>>, mut count: usize) -> Result<Vec<Positions<'a>>> {
    let mut taken = Vec::new();
    while count > 0 {
        let next = unread.pop_front();
        let (source, positions) = next.ok_or_else(|| Error::internal("compaction wrote more rows than it moves"))?;
        let (own, rest) = positions.split_at(count.min(positions.len()));
        if !rest.is_empty() {
            unread.push_front((source, rest));
        }
        count -= own.len();
        taken.push((source, own));
    }
    Ok(taken)
}
