//! One renderer for each format. A new file format is a file and a line here.

pub mod annotations;
mod caveats;
mod csv;
mod decision;
mod fragments;
mod json;
mod junit;
pub mod markdown;
mod outline;
mod page;
mod problems;
mod sign_off;
mod skips;
mod sweep;
pub mod terminal;
mod untested;

use std::io::{self, BufRead, Write};
use std::path::Path;

pub use page::sheet;

use crate::summary::report::Report;

/// What the formats are rendered from.
pub struct RenderInput<'a> {
    pub report: &'a Report,
    /// The output folder, as the user named it.
    pub out: &'a Path,
    /// Opens what [`sheet`] gave for each run, in any order. It is too much to keep in memory.
    pub sheets: &'a dyn Fn() -> io::Result<Box<dyn BufRead + 'a>>,
}

pub struct Format {
    /// The file's name in the output folder.
    pub file: &'static str,
    pub render: fn(&RenderInput<'_>, &mut dyn Write) -> io::Result<()>,
}

pub const FORMATS: &[Format] = &[
    Format { file: "junit.xml", render: junit::render },
    Format { file: "report.html", render: page::render },
    Format { file: "report.md", render: markdown::render },
    Format { file: "worksheet.csv", render: csv::render },
    Format { file: "report.json", render: json::render },
];
