//! One renderer for each format. A new file format is a file and a line here.

mod json;
mod junit;
mod sweep;
pub mod terminal;

use crate::report::Report;

pub struct Format {
    /// The file's name in the output folder.
    pub file: &'static str,
    pub render: fn(&Report) -> String,
}

pub const FORMATS: &[Format] = &[
    Format { file: "junit.xml", render: junit::render },
    Format { file: "report.json", render: json::render },
];
