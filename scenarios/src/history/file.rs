//! `history.jsonl`: a line for the header, and one for each entry.

use std::io;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::{Entry, EntryKind, History};
use crate::limits::HISTORY_ENTRIES;
use crate::{text_file, version};

/// Of an entry's line, apart from its bodies.
const USUAL_ENTRY_BYTES: usize = 256;

/// Why a history cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    File(#[from] io::Error),
    #[error(transparent)]
    Format(#[from] version::FormatError),
    #[error("its {count} entries are over the limit of {HISTORY_ENTRIES}")]
    TooManyEntries { count: usize },
    #[error("line {number}: {cause}")]
    Line { number: usize, cause: serde_json::Error },
    #[error("line {number}: the entry is out of order")]
    OutOfOrder { number: usize },
    #[error("{cause}; it was written by faultdrill {writer}, so use that or a newer one")]
    OtherWriter { cause: Box<ReadError>, writer: String },
}

impl History {
    /// The text of its file.
    pub fn to_jsonl(&self) -> String {
        // A buffer that grows by doubling leaves as much garbage as it holds.
        let size = self.entries.iter().map(|entry| USUAL_ENTRY_BYTES + entry.what.text_bytes() * 5 / 4);
        let mut text = Vec::with_capacity(size.sum());
        write_line(&mut text, &self.header);
        self.entries.iter().for_each(|entry| write_line(&mut text, entry));
        String::from_utf8(text).expect("JSON is UTF-8")
    }

    /// The history, and its text as it was written.
    pub fn read(path: &Path) -> Result<(Self, String), ReadError> {
        let text = text_file::read_lines(path)?;
        Ok((Self::parse(&text)?, text))
    }

    /// What is not understood is refused, since the verdict might depend on it.
    pub fn parse(text: &str) -> Result<Self, ReadError> {
        let first = text.lines().next().unwrap_or_default();
        let header: Value = version::from_json("history", first)?;
        let writer = header["provenance"]["faultdrill"].as_str().map(str::to_owned);
        let with_writer = |cause: ReadError| match &writer {
            Some(writer) if writer != env!("CARGO_PKG_VERSION") => {
                ReadError::OtherWriter { cause: Box::new(cause), writer: writer.clone() }
            }
            _ => cause,
        };
        let mut header = serde_json::from_value(header)
            .map_err(|cause| with_writer(ReadError::Line { number: 1, cause }))?;
        super::legacy::upgrade_header(&mut header);
        Ok(Self { header, entries: entries(text).map_err(with_writer)? })
    }
}

fn write_line(text: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *text, value).expect("a history's types all have a JSON form");
    text.push(b'\n');
}

fn entries(text: &str) -> Result<Vec<Entry>, ReadError> {
    let count = text.lines().count() - 1;
    if count > HISTORY_ENTRIES {
        return Err(ReadError::TooManyEntries { count });
    }
    let mut entries: Vec<Entry> = Vec::new();
    for (seq, line) in text.lines().skip(1).enumerate() {
        let number = seq + 2;
        entries.push(match serde_json::from_str::<Entry>(line) {
            Ok(entry) if entry.seq == seq => entry,
            Ok(_) => return Err(ReadError::OutOfOrder { number }),
            Err(error) if error.is_eof() && seq + 1 == count => {
                let what = EntryKind::Trouble { text: format!("the history is cut off in line {number}") };
                Entry { seq, ms: entries.last().map_or(0, |last| last.ms), what }
            }
            Err(cause) => return Err(ReadError::Line { number, cause }),
        });
    }
    super::legacy::upgrade(&mut entries);
    Ok(entries)
}
