//! The reports of finished runs. They wait on disk, so that a command does not grow as it goes.

use std::fs::File;
use std::io::{self, BufReader, Seek, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use reports::RunReport;

pub struct Ledger(Mutex<File>);

impl Ledger {
    /// The file has no name, and is gone with the command.
    pub fn new(folder: &Path) -> io::Result<Self> {
        tempfile::tempfile_in(folder).map(Mutex::new).map(Self)
    }

    pub fn add(&self, run: &RunReport) -> io::Result<()> {
        // A report's JSON leaves out `tests`.
        let entry = serde_json::to_vec(&(run, &run.tests))?;
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write_all(&entry)
    }

    /// All the runs, in the order in which they ended.
    pub fn read(&self) -> io::Result<Vec<RunReport>> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        file.rewind()?;
        let entries = serde_json::Deserializer::from_reader(BufReader::new(&*file)).into_iter();
        entries.map(|entry| Ok(entry.map(|(run, tests)| RunReport { tests, ..run })?)).collect()
    }
}
