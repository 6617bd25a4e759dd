//! Output folders as input: their histories, and whether those are still what was recorded.

pub mod merge;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use reports::{RunReport, Verdict};
use scenarios::history::History;

use crate::out_folder::{HISTORY, Index, folders_in};
use crate::run::trouble;

/// An output folder that some command has filled.
pub struct Saved {
    pub path: PathBuf,
    pub index: Option<Index>,
    /// The folders of the runs that are there, in the index's order.
    pub dirs: Vec<String>,
}

/// One history, judged again.
pub struct Judged {
    pub history: History,
    pub bytes: Vec<u8>,
    pub report: RunReport,
}

impl Saved {
    pub fn open(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            bail!("there is no folder {}; name one that was given to --out", path.display());
        }
        let runs = folders_in(&path.join("runs")).flat_map(|task| folders_in(&task));
        let dir = |run: PathBuf| Some(run.strip_prefix(path).ok()?.to_str()?.to_owned());
        let mut dirs: Vec<String> = runs.filter(|run| run.join(HISTORY).is_file()).filter_map(dir).collect();
        let index = Index::read(path)?;
        if dirs.is_empty() && index.is_none() {
            let hint = match path.join(HISTORY).exists() {
                true => "that is one run; name the output folder above its runs/, or use `faultdrill replay`",
                false => "name a folder that was given to --out, which has runs/ in it",
            };
            bail!("{} holds no saved runs; {hint}", path.display());
        }
        let position = |dir: &String| index.as_ref().and_then(|index| index.histories.get_index_of(dir));
        dirs.sort_by_cached_key(|dir| (position(dir).unwrap_or(usize::MAX), dir.clone()));
        Ok(Self { path: path.to_owned(), index, dirs })
    }

    /// The digest that the run in `dir` was recorded with.
    pub fn recorded(&self, dir: &str) -> Option<&String> {
        self.index.as_ref()?.histories.get(dir)
    }

    /// The runs that the index lists and that are no longer there.
    pub fn missing(&self) -> impl Iterator<Item = &String> {
        let listed = self.index.iter().flat_map(|index| index.histories.keys());
        listed.filter(|dir| !self.path.join(dir).join(HISTORY).is_file())
    }

    /// Judges the run in `dir`, which the report is to know as `known_as`. One that is not what was
    /// recorded proves nothing, though a violation in it still counts.
    pub fn judge(&self, dir: &str, known_as: &str) -> Result<Judged, String> {
        let file = self.path.join(dir).join(HISTORY);
        let unreadable = |cause: String| format!("the history {} cannot be read: {cause}", file.display());
        let (history, text) = History::read(&file).map_err(unreadable)?;
        let bytes = text.into_bytes();
        let mut report = RunReport { digest: reports::digest(&bytes), ..trouble::judge(&history, known_as) };
        if let Some(doubt) = self.doubt(dir, &report) {
            match (report.verdict, &report.reason) {
                (Verdict::Violated, _) => report.notes.push(doubt),
                // Its own reason may say what happened to it, as when it was cut off.
                (Verdict::Inconclusive, Some(own)) => report.reason = Some(format!("{own}; {doubt}")),
                _ => (report.verdict, report.reason) = (Verdict::Inconclusive, Some(doubt)),
            }
        }
        Ok(Judged { history, bytes, report })
    }

    /// Why the history that gave `report` cannot be trusted, if so.
    pub fn doubt(&self, dir: &str, report: &RunReport) -> Option<String> {
        let cause = match self.index.as_ref()?.histories.get(dir) {
            Some(digest) if *digest == report.digest => return None,
            Some(_) => "no longer matches the digest that it was recorded with",
            None => "is not among those that were recorded there",
        };
        Some(format!("the history {} {cause}", self.path.join(dir).join(HISTORY).display()))
    }
}
