//! Single files that a protocol carries into or out of an internal stage.

use std::io::{Read, Write};
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};

use super::STRIDE_BYTES;
use crate::engine::access::roles::check_session;
use crate::engine::load::blocking;
use crate::engine::{Engine, Parameters, Session};
use crate::stage::{Location, UploadWriter};
use crate::syntax::stage::StagePath;
use crate::syntax::{SessionStatement, Statement};
use crate::types::{Error, Result};

/// A file on its way into a stage. Dropping it leaves the stage as it was.
pub struct StagedUpload {
    engine: Arc<Engine>,
    location: Arc<Location>,
    stored_path: String,
    overwrite: bool,
    /// `None` once a write has failed.
    writer: Option<UploadWriter>,
    /// Clients send a line at a time, which is too little to hand to another thread.
    pending: Vec<u8>,
}

impl Session {
    /// `file` is written as in SQL, with the file's name: `@stage/folder/name.csv`.
    pub async fn begin_upload(&self, file: &str) -> Result<StagedUpload> {
        let (engine, location) = self.locate_file("PUT", file).await?;
        let path = location.stored_path("");
        StagedUpload::begin(engine, location, path, true).await
    }

    pub async fn begin_download(&self, file: &str) -> Result<BoxStream<'static, Result<Bytes>>> {
        let (_, location) = self.locate_file("GET", file).await?;
        let path = location.stored_path("");
        download(location, path).await
    }

    async fn locate_file(&self, operation: &'static str, file: &str) -> Result<(Arc<Engine>, Arc<Location>)> {
        let located = self.on_engine(file, Parameters::default(), move |execution| {
            let location = execution.refresh_snapshot().and_then(|()| {
                check_session(execution, &Statement::Session(SessionStatement::UnsetVariables(Vec::new())))?;
                let path = StagePath::from_text(&execution.environment().statement_text, execution.settings())?;
                execution.locate_internal(operation, &path)
            });
            std::future::ready(location.map(|location| (Arc::clone(&execution.engine), location.into()))).boxed()
        });
        located.await
    }
}

pub(super) async fn download(location: Arc<Location>, path: String) -> Result<BoxStream<'static, Result<Bytes>>> {
    let opened = blocking(move |_| Ok((location.open(&path)?, location, path))).await?;
    let pieces = stream::try_unfold(opened, |(mut reader, location, path)| {
        blocking(move |_| {
            let mut piece = Vec::new();
            let read = reader.by_ref().take(STRIDE_BYTES).read_to_end(&mut piece);
            let length = read.map_err(|cause| location.failed("read", &path, cause))?;
            Ok((length > 0).then(|| (piece.into(), (reader, location, path))))
        })
    });
    Ok(pieces.boxed())
}

impl StagedUpload {
    pub(super) async fn begin(
        engine: Arc<Engine>,
        location: Arc<Location>,
        stored_path: String,
        overwrite: bool,
    ) -> Result<Self> {
        location.check_writable(&stored_path)?;
        let target = Arc::clone(&location);
        let writer = Some(blocking(move |_| target.begin_upload()).await?);
        Ok(Self { engine, location, stored_path, overwrite, writer, pending: Vec::new() })
    }

    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.pending.extend_from_slice(&bytes);
        if self.pending.len() as u64 >= STRIDE_BYTES {
            self.writer = Some(self.write_pending().await?);
        }
        Ok(())
    }

    /// Makes the file appear, unless one is there that is not to be overwritten, and returns its size.
    pub async fn finish(mut self) -> Result<u64> {
        let (writer, location) = (self.write_pending().await?, Arc::clone(&self.location));
        let (path, overwrite) = (self.stored_path.clone(), self.overwrite);
        let published = blocking(move |_| {
            let size = writer.size();
            let upload = writer.finish().map_err(|cause| location.failed("write", &path, cause))?;
            location.put(upload, &path, overwrite).map(|_| size)
        });
        published.await.inspect(|_| self.engine.announce_files())
    }

    async fn write_pending(&mut self) -> Result<UploadWriter> {
        let mut writer = self.writer.take().ok_or_else(Error::canceled)?;
        let (bytes, location) = (std::mem::take(&mut self.pending), Arc::clone(&self.location));
        let path = self.stored_path.clone();
        let failed = move |cause| location.failed("write", &path, cause);
        blocking(move |_| writer.write_all(&bytes).map(|()| writer).map_err(failed)).await
    }
}
