//! Text files as editors, shells and git save them: UTF-8 or marked UTF-16, with any line end.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use crate::limits::{SAVED_FILE, Size};

/// The text of a file, with `\n` for each line end.
pub fn read(path: &Path, limit: Size) -> io::Result<String> {
    let (text, malformed) = decode(path, limit)?;
    let not_text = |c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER);
    match text.split('\n').position(|line| line.contains(not_text)) {
        Some(index) => Err(io::Error::new(
            ErrorKind::InvalidData,
            format!("line {} is not UTF-8 text; save the file as UTF-8", index + 1),
        )),
        None => Ok(text),
    }
}

/// A file of JSON Lines as faultdrill wrote it, whatever has since been done to its encoding and to
/// the space between its lines. It may end inside a character.
pub fn read_lines(path: &Path) -> io::Result<String> {
    let (text, _) = decode(path, SAVED_FILE)?;
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    Ok(lines.flat_map(|line| [line, "\n"]).collect())
}

/// The text, and whether it had invalid bytes.
fn decode(path: &Path, limit: Size) -> io::Result<(String, bool)> {
    let file = File::open(path)?;
    let (most, mut bytes) = (limit.bytes() as u64, Vec::new());
    // A pipe or a device reports no length.
    if file.metadata()?.len() > most || file.take(most + 1).read_to_end(&mut bytes)? > limit.bytes() {
        return Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is over the limit of {limit}")));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    Ok((text.replace("\r\n", "\n").replace('\r', "\n"), malformed))
}
