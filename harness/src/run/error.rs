//! Failures within a run that are not the application's. Each is recorded, and makes the run inconclusive.

use std::io;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;

use boundary::Runtime;
use futures_util::FutureExt;
use scenarios::history::EntryKind;

use crate::app::trust::TrustError;
use crate::app::{ActionError, ServerError};
use crate::output::PANIC_MESSAGE;
use crate::process::limits::OutOfDescriptors;
use crate::process::scratch::ScratchError;
use crate::services::ServiceError;

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Action(#[from] ActionError),
    #[error(transparent)]
    Descriptors(#[from] OutOfDescriptors),
    #[error(transparent)]
    Scratch(#[from] ScratchError),
    #[error(transparent)]
    Server(#[from] ServerError),
    #[error(transparent)]
    Service(#[from] ServiceError),
    #[error(transparent)]
    Trust(#[from] TrustError),
    #[error("cannot copy {}: {error}", .folder.display())]
    Copy { folder: PathBuf, error: io::Error },
    #[error("cannot set up the clock that skips: {0}")]
    Clock(io::Error),
    #[error("cannot open a port: {0}")]
    Port(io::Error),
    #[error("{name}: {error}")]
    SupportActionNotPerformed { name: String, error: Box<ActionError> },
    #[error("{name} failed ({ending}){output}")]
    SupportActionFailed { name: String, ending: String, output: String },
    #[error("{name} gave no whole number but `{output}`; print only the number, or pick it out with `json`")]
    CountNotANumber { name: String, output: String },
    #[error("the run has no task")]
    NoTask,
    #[error("a user was to send before the first request")]
    SendBeforeFirstRequest,
    #[error("{PANIC_MESSAGE}")]
    Panic,
}

/// Awaits `work`, and records its error or its panic in the history.
pub async fn record_failure(runtime: &Runtime, work: impl Future<Output = Result<(), RunError>>) {
    if let Err(error) = AssertUnwindSafe(work).catch_unwind().await.unwrap_or(Err(RunError::Panic)) {
        runtime.record(EntryKind::Trouble { text: error.to_string() });
    }
}
