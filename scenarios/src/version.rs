//! The version that every config, scenario, history and report carries.
//!
//! A format grows within its version by optional keys and new names. Anything else takes a new
//! version, and the old ones are still read: tests/formats holds a file of each.

use serde::Deserialize;

/// The version that this faultdrill writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// Why a file is not one that this faultdrill reads. A message on a version is a cause and a fix,
/// separated by a semicolon.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("there is no {format} version {version}; write `version = {FORMAT_VERSION}`")]
    NoSuchVersion { format: String, version: i64 },
    #[error(
        "this is {format} version {version}, and faultdrill {} reads up to version {FORMAT_VERSION}; upgrade faultdrill",
        env!("CARGO_PKG_VERSION")
    )]
    NewerVersion { format: String, version: i64 },
    #[error("this is no {format} of faultdrill's: {cause}")]
    Malformed { format: String, cause: serde_json::Error },
}

/// Refuses a `format` of an unknown version.
pub fn check(format: &str, version: i64) -> Result<(), FormatError> {
    match version {
        ..1 => Err(FormatError::NoSuchVersion { format: format.to_owned(), version }),
        _ if version <= FORMAT_VERSION.into() => Ok(()),
        _ => Err(FormatError::NewerVersion { format: format.to_owned(), version }),
    }
}

/// Parses a JSON document once its version is known to be ours, since a newer one would otherwise
/// fail on some key, or be misread.
pub fn from_json<'a, T: Deserialize<'a>>(format: &str, text: &'a str) -> Result<T, FormatError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: i64,
    }

    let malformed = |cause| FormatError::Malformed { format: format.to_owned(), cause };
    check(format, serde_json::from_str::<Versioned>(text).map_err(malformed)?.version)?;
    serde_json::from_str(text).map_err(malformed)
}
