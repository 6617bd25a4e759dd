//! Output folders as input: their histories, and whether those are still what was recorded.

pub mod merge;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use reports::{RunReport, Verdict};
use scenarios::history::History;

use crate::output::folder::{HISTORY, Index, folders_in};
use crate::output::judge;

#[derive(Debug, thiserror::Error)]
#[error("the history {} cannot be read: {cause}", .file.display())]
pub struct UnreadableHistory {
    file: PathBuf,
    cause: String,
}

/// An output folder that some command has filled.
pub struct SavedFolder {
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

impl SavedFolder {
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

    /// Judges the run in `dir`, which the report lists as `merged_dir`. A history that has changed since it
    /// was recorded is inconclusive, unless it shows a violation.
    pub fn judge(&self, dir: &str, merged_dir: &str) -> Result<Judged, UnreadableHistory> {
        let file = self.path.join(dir).join(HISTORY);
        let unreadable = |cause| UnreadableHistory { file: file.clone(), cause };
        let (history, text) = History::read(&file).map_err(|cause| unreadable(cause.to_string()))?;
        let bytes = text.into_bytes();
        let mut report = RunReport { digest: reports::digest(&bytes), ..judge(&history, merged_dir) };
        if let Some(integrity_problem) = self.integrity_problem(dir, &report) {
            match (report.verdict, &report.reason) {
                (Verdict::Violated, _) => report.notes.push(integrity_problem),
                // Its own reason may say what happened to it, as when it was cut off.
                (Verdict::Inconclusive, Some(own)) => {
                    report.reason = Some(format!("{own}; {integrity_problem}"))
                }
                _ => (report.verdict, report.reason) = (Verdict::Inconclusive, Some(integrity_problem)),
            }
        }
        Ok(Judged { history, bytes, report })
    }

    /// Why the history that gave `report` cannot be trusted, if so.
    pub fn integrity_problem(&self, dir: &str, report: &RunReport) -> Option<String> {
        let cause = match self.index.as_ref()?.histories.get(dir) {
            Some(digest) if *digest == report.digest => return None,
            Some(_) => "no longer matches the digest that it was recorded with",
            None => "is not among those that were recorded there",
        };
        Some(format!("the history {} {cause}", self.path.join(dir).join(HISTORY).display()))
    }
}
