//! The version that every config, scenario, history and report carries.
//!
//! A format grows within its version by optional keys and new names. Anything else takes a new
//! version, and the old ones are still read: tests/formats holds a file of each.

use serde::Deserialize;

/// The version that this faultdrill writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// Refuses a `format` of an unknown version. The error is a cause and a fix, parted by a semicolon.
pub fn check(format: &str, version: i64) -> Result<(), String> {
    match version {
        ..1 => Err(format!("there is no {format} version {version}; write `version = {FORMAT_VERSION}`")),
        _ if version <= FORMAT_VERSION.into() => Ok(()),
        _ => Err(format!(
            "this is {format} version {version}, and faultdrill {} reads up to version {FORMAT_VERSION}; upgrade faultdrill",
            env!("CARGO_PKG_VERSION")
        )),
    }
}

/// Parses a JSON document once its version is known to be ours, since a newer one would otherwise
/// fail on some key, or be misread.
pub fn from_json<'a, T: Deserialize<'a>>(format: &str, text: &'a str) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: i64,
    }

    let misfit = |error| format!("this is no {format} of faultdrill's: {error}");
    check(format, serde_json::from_str::<Versioned>(text).map_err(misfit)?.version)?;
    serde_json::from_str(text).map_err(misfit)
}
