//! Why a program is started cold although `warm` is set. Each message follows "because".

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum ColdReason {
    #[error("no command in [app] is `python SCRIPT`, `python -m MODULE` or a Python script")]
    NoPython,
    #[error("`{python}` does not start: {error}")]
    Spawn { python: String, error: io::Error },
    #[error("`{python}` did not get through the imports")]
    Imports { python: String },
    /// The fork server's own words on how a fork would differ from a cold start.
    #[error("{0}")]
    Unsafe(String),
    #[error("{0} is read during the imports, and each run has its own value")]
    StaleVariable(String),
    #[error("a fork failed: {0}")]
    Fork(io::Error),
    #[error("the fork server has ended")]
    ServerEnded,
}
