//! `history.jsonl`: a line for the header, and one for each entry.

use std::io::{self, Write};
use std::path::Path;

use serde_json::Value;

use super::{Entry, EntryKind, History};
use crate::limits::HISTORY_ENTRIES;
use crate::{text_file, version};

impl History {
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut out, &self.header)?;
        for entry in &self.entries {
            out.write_all(b"\n")?;
            serde_json::to_writer(&mut out, entry)?;
        }
        out.write_all(b"\n")
    }

    /// The history, and its text as it was written.
    pub fn read(path: &Path) -> Result<(Self, String), String> {
        let text = text_file::read_lines(path).map_err(|error| error.to_string())?;
        Ok((Self::parse(&text)?, text))
    }

    /// What is not understood is refused, since the verdict might hang on it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let first = text.lines().next().unwrap_or_default();
        let header: Value = version::from_json("history", first)?;
        let advice = match header["provenance"]["faultdrill"].as_str() {
            Some(writer) if writer != env!("CARGO_PKG_VERSION") => {
                format!("; it was written by faultdrill {writer}, so use that or a newer one")
            }
            _ => String::new(),
        };
        let header = serde_json::from_value(header).map_err(|error| format!("line 1: {error}{advice}"))?;
        Ok(Self { header, entries: entries(text).map_err(|cause| cause + &advice)? })
    }
}

fn entries(text: &str) -> Result<Vec<Entry>, String> {
    let count = text.lines().count() - 1;
    if count > HISTORY_ENTRIES {
        return Err(format!("its {count} entries are over the limit of {HISTORY_ENTRIES}"));
    }
    let mut entries: Vec<Entry> = Vec::new();
    for (seq, line) in text.lines().skip(1).enumerate() {
        let number = seq + 2;
        entries.push(match serde_json::from_str::<Entry>(line) {
            Ok(entry) if entry.seq == seq => entry,
            Ok(_) => return Err(format!("line {number}: the entry is out of order")),
            Err(error) if error.is_eof() && seq + 1 == count => {
                let what = EntryKind::Trouble { text: format!("the history is cut off in line {number}") };
                Entry { seq, ms: entries.last().map_or(0, |last| last.ms), what }
            }
            Err(error) => return Err(format!("line {number}: {error}")),
        });
    }
    super::legacy::upgrade(&mut entries);
    Ok(entries)
}
