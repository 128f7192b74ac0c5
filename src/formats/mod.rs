//! Reads files into the columns of a table. It knows nothing of transactions or ON_ERROR: a reader hands back good
//! rows and bad ones, and its caller decides what the bad ones cost.
//!
//! ```text
//! file --Reader--> Block --parse, on any thread--> Chunk --sort_out--> good columns, RowErrors
//! ```
//!
//! A [`Reader`] goes through a file once, in bounded memory, and cuts it into blocks of whole records. For CSV and
//! for JSON with a document on each line that is all it does, so several threads can parse one file. The other
//! formats are decoded as they are cut. Where the cuts fall never changes a row, an error or its place.
//!
//! Before that, an [`Inspection`] of the file's first bytes settles the format under `TYPE = AUTO`, and under any other
//! type explains errors.
//!
//! [`unload`] goes the other way, from rows to files.

mod avro;
mod chunk;
mod column;
mod columnar;
mod compression;
mod counts;
mod csv;
mod detect;
mod documents;
mod encoding;
mod fit;
mod format;
mod infer;
mod json;
mod plain_text;
mod reader;
mod row_error;
mod spelling;
mod target;
pub mod unload;
mod window;
mod xml;

pub use chunk::{Chunk, Fault, Faults};
pub use compression::Compression;
pub use csv::CsvFormat;
pub use detect::{Description, Finding, Habit, Inspection, has_footer, written_options};
pub use fit::{Origin, fit};
pub use format::{FileFormat, FileType};
pub use infer::FileColumn;
pub use reader::{Block, Input, Reader};
pub use row_error::{Category, Place, RowError};
pub use spelling::Spelling;
pub use target::{Cleaning, Matching, Target, TargetColumn};
