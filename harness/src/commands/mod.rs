//! One file for each command. Each returns its exit code.

pub mod cassettes;
pub mod completions;
pub mod demo;
pub mod explore;
pub mod init;
pub mod list;
pub mod replay;
pub mod report;
pub mod run;
pub mod schemas;
pub mod serve;
pub mod sweep;

use std::path::PathBuf;

use crate::cli::{Command, DrillArgs, ExploreArgs, RunArgs, SweepArgs};

/// The folder whose reports `command` is to replace, unless it has to read them first.
pub fn out_folder(command: &Command) -> Option<PathBuf> {
    match command {
        Command::Run(RunArgs { edit_loop, .. }) | Command::Sweep(SweepArgs { edit_loop, .. })
            if edit_loop.failed =>
        {
            None
        }
        Command::Demo(drill)
        | Command::Run(RunArgs { drill, .. })
        | Command::Sweep(SweepArgs { drill, .. })
        | Command::Explore(ExploreArgs { drill, .. }) => Some(drill.out.clone()),
        Command::Replay(args) => Some(replay::out(args)),
        Command::Report(args) => {
            let out = args.out.canonicalize().ok()?;
            let mut inputs =
                args.folders.iter().chain(&args.against).filter_map(|path| path.canonicalize().ok());
            let is_read = |input: PathBuf| input == out || input == out.join("report.json");
            (!inputs.any(is_read)).then(|| args.out.clone())
        }
        _ => None,
    }
}

/// Ends a command with `--failed` that has nothing to make. The last reports stay as they are.
fn none_failed(args: &DrillArgs) -> anyhow::Result<u8> {
    let out = reports::printable(&args.out.to_string_lossy());
    crate::output::print(&format!(
        "No run failed last time in {out}, of those asked for, so none was made.\n"
    ))
    .map(|()| 0)
}
