//! The reports of finished runs. They are kept on disk, so that memory use does not grow with their number.

use std::fs::File;
use std::io::{self, BufReader, Seek, Write};
use std::path::Path;

use parking_lot::Mutex;
use reports::RunReport;

pub struct ReportSpool(Mutex<File>);

impl ReportSpool {
    /// The file has no name, and is gone with the command.
    pub fn new(folder: &Path) -> io::Result<Self> {
        tempfile::tempfile_in(folder).map(Mutex::new).map(Self)
    }

    pub fn add(&self, run: &RunReport) -> io::Result<()> {
        // A report's JSON leaves out `tests`.
        let entry = serde_json::to_vec(&(run, &run.tests))?;
        self.0.lock().write_all(&entry)
    }

    /// All the runs, in the order in which they ended.
    pub fn read(&self) -> io::Result<Vec<RunReport>> {
        let mut file = self.0.lock();
        file.rewind()?;
        let entries = serde_json::Deserializer::from_reader(BufReader::new(&*file)).into_iter();
        entries.map(|entry| Ok(entry.map(|(run, tests)| RunReport { tests, ..run })?)).collect()
    }
}
