//! `thawdb demo`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::engine_flags::EngineFlags;
use super::output::{Format, Printer};
use super::process::Process;
use super::script::{Script, run_all};
use super::serve::{DEFAULT_DATA_FOLDER, DEFAULT_HTTP_ADDRESS};
use super::{Failure, local};
use crate::syntax::split;
use crate::types::Error;

macro_rules! embedded {
    ($path:literal) => {
        ($path, include_str!($path))
    };
}

const PIPELINE: (&str, &str) = embedded!("pipeline.sql");
/// A statement that follows a comment is shown under it. The others run quietly.
const TOUR: (&str, &str) = embedded!("tour.sql");
const SAMPLE_FOLDER: &str = "orders";
/// The tour leaves this one for the user to upload.
const SPARE_SAMPLE: (&str, &str) = embedded!("orders/thursday.csv");
const FILES: &[(&str, &str)] = &[
    PIPELINE,
    TOUR,
    embedded!("orders/monday.csv"),
    embedded!("orders/tuesday.csv"),
    embedded!("orders/wednesday.csv"),
    SPARE_SAMPLE,
];

pub async fn run(process: &Process) -> Result<(), Failure> {
    write_files()?;
    let (pipeline, tour) = (PIPELINE.0, TOUR.0);
    writeln!(io::stdout(), "Wrote {pipeline}, {tour} and {SAMPLE_FOLDER}/. Running both scripts.\n")?;

    let config = EngineFlags::default().into_config(Some(DEFAULT_DATA_FOLDER), None)?;
    let session = local::connect(&process.open_engine(config).await?)?;
    run_all(&[Script::new(pipeline, PIPELINE.1.into())], async |sql| local::run_quietly(&session, sql).await).await?;
    let (mut printer, mut captions) = (Printer::new(Format::Table), captions(TOUR.1));
    run_all(&[Script::new(tour, TOUR.1.into())], async |sql| match captions.next().flatten() {
        Some(caption) => {
            printer.status(caption)?;
            local::run(&session, sql, &mut printer).await
        }
        None => local::run_quietly(&session, sql).await,
    })
    .await?;

    Ok(writeln!(
        io::stdout(),
        "To see this pipeline in the console, run\n\n    thawdb serve --data {DEFAULT_DATA_FOLDER}\n\n\
         and open http://{DEFAULT_HTTP_ADDRESS}/\nThen upload {} to the stage LANDING, and watch it flow through.",
        SPARE_SAMPLE.0
    )?)
}

/// For each statement, the comment on the line above it.
fn captions(script: &str) -> impl Iterator<Item = Option<&str>> {
    split(script).into_iter().map(|statement| script[..statement.offset].lines().next_back()?.strip_prefix("-- "))
}

/// Writes nothing unless every name is free.
fn write_files() -> Result<(), Failure> {
    let names = [PIPELINE.0, TOUR.0, SAMPLE_FOLDER, DEFAULT_DATA_FOLDER];
    if let Some(taken) = names.iter().find(|name| Path::new(name).symlink_metadata().is_ok()) {
        return Err(Failure::new(format_args!(
            "{taken} is already here, and the demo overwrites nothing. Run it in an empty folder."
        )));
    }
    fs::create_dir(SAMPLE_FOLDER).map_err(|cause| Error::io(format_args!("create {SAMPLE_FOLDER}"), cause))?;
    for (path, text) in FILES {
        let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|cause| Error::io(format_args!("write {path}"), cause))?;
    }
    Ok(())
}
