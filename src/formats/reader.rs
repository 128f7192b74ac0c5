//! Hands out a file's records in blocks, which any thread may parse.

use std::io::Read;
use std::sync::{Arc, OnceLock};

use super::{Chunk, FileColumn, Finding, RowError, Target};
use crate::stage::RangeReader;

pub(super) type Stream<'a> = Box<dyn Read + Send + 'a>;

/// The bytes of a file.
pub enum Input<'a> {
    Stream(Stream<'a>),
    Ranges(RangeReader),
}

impl<'a> Input<'a> {
    pub fn stream(bytes: impl Read + Send + 'a) -> Self {
        Self::Stream(Box::new(bytes))
    }

    pub(super) fn into_stream(self) -> Stream<'a> {
        match self {
            Self::Stream(stream) => stream,
            Self::Ranges(file) => Box::new(file.stream_from(0)),
        }
    }
}

/// What is left to do for a block. Its rows are numbered from 1.
pub(super) type Work<'a> = Box<dyn FnOnce() -> Result<Chunk, RowError> + Send + 'a>;

pub(super) fn finished<'a>(chunk: Chunk) -> Work<'a> {
    Box::new(move || Ok(chunk))
}

/// The part of reading a file that one thread must do, in order.
pub(super) trait Cutter<'a>: Send {
    /// `None` at the end. An error means that the rest of the file cannot be read.
    fn cut(&mut self) -> Result<Option<Work<'a>>, RowError>;

    /// The columns that the file's header or footer names.
    fn declared(&self) -> Vec<FileColumn> {
        Vec::new()
    }

    /// What the file's footer shows to be amiss with the format.
    fn finding(&self) -> Option<Finding> {
        None
    }
}

pub struct Reader<'a> {
    /// `None` after the last block.
    cutter: Option<Result<Box<dyn Cutter<'a> + 'a>, RowError>>,
    rows_so_far: Arc<OnceLock<u64>>,
}

/// Some whole records of a file. A thread must parse or drop its blocks in order, since each waits to hear from the
/// one before how many rows precede it.
pub struct Block<'a> {
    work: Work<'a>,
    rows_before: Arc<OnceLock<u64>>,
    rows_through: Baton,
}

/// Tells the next block where it starts, even if this one is abandoned.
struct Baton(Arc<OnceLock<u64>>);

impl Drop for Baton {
    fn drop(&mut self) {
        self.0.get_or_init(|| 0);
    }
}

impl<'a> Reader<'a> {
    pub(super) fn new(cutter: Result<Box<dyn Cutter<'a> + 'a>, RowError>) -> Self {
        Self { cutter: Some(cutter), rows_so_far: Arc::new(0.into()) }
    }

    /// What the file's footer shows to be amiss with the format.
    pub fn finding(&self) -> Option<Finding> {
        self.cutter.as_ref()?.as_ref().ok()?.finding()
    }

    /// The names in the file's header or footer.
    pub(super) fn names(&self) -> Vec<String> {
        let cutter = self.cutter.iter().flatten();
        cutter.flat_map(|cutter| cutter.declared()).map(|column| column.name).collect()
    }

    /// A field of the header that a column would take, but for the spaces or quotes around its name.
    pub fn padded_field(&self, target: &Target) -> Option<String> {
        let is_padded = |name: &String| {
            let bare = name.trim_matches(|c: char| c.is_whitespace() || c == '"');
            bare != name && target.takes(bare) && !target.takes(name)
        };
        self.names().into_iter().find(is_padded)
    }
}

impl<'a> Iterator for Reader<'a> {
    type Item = Block<'a>;

    fn next(&mut self) -> Option<Block<'a>> {
        let cut = self.cutter.take()?.and_then(|mut cutter| Ok((cutter.cut()?, cutter)));
        let work: Work<'a> = match cut {
            Ok((work, cutter)) => work.inspect(|_| self.cutter = Some(Ok(cutter)))?,
            Err(error) => Box::new(move || Err(error)),
        };
        let rows_before = std::mem::take(&mut self.rows_so_far);
        Some(Block { work, rows_before, rows_through: Baton(Arc::clone(&self.rows_so_far)) })
    }
}

impl Block<'_> {
    /// An error means that the file cannot be read past this point.
    pub fn parse(self) -> Result<Chunk, RowError> {
        let parsed = (self.work)();
        let rows_before = *self.rows_before.wait();
        let mut chunk = parsed.map_err(|error| error.after_rows(rows_before))?;
        chunk.rows_before = rows_before;
        self.rows_through.0.get_or_init(|| rows_before + chunk.rows_parsed);
        Ok(chunk)
    }
}
