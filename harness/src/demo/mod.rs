//! The demo's refund desk: an ordinary application that runs as a child process and speaks HTTP.
//! The careful one has every safeguard, and the naive one lacks those that quick starts leave out.

mod agents;
mod api;
mod args;
mod desk;
mod generate;
mod safeguard;
mod tool_loop;
mod tools;
mod transcript;

use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use scenarios::config::Config;
use scenarios::source::Source;

use crate::project::Project;
pub use args::DeskArgs;
use args::Protocol;
use desk::{Desk, Ending};
use safeguard::Safeguard;

pub const CAREFUL: &str = "careful";
pub const NAIVE: &str = "naive";

pub fn desk(args: DeskArgs) -> ExitCode {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let ending = match (runtime, Desk::new(args)) {
        (Ok(runtime), Ok(desk)) => runtime.block_on(serve(&desk)),
        (Err(error), _) => Ending::Unknown(error.to_string()),
        (_, Err(cause)) => Ending::Unknown(cause.to_string()),
    };
    let (code, words) = match ending {
        Ending::Finished(answer) => (0, answer),
        Ending::Unknown(cause) => (1, format!("Outcome unknown: {cause}.")),
        Ending::Failed(cause) => (10, format!("Nothing was refunded: {cause}.")),
        Ending::Cancelled => (11, "Cancelled; nothing was refunded.".to_owned()),
    };
    println!("{words}");
    ExitCode::from(code)
}

async fn serve(desk: &Desk) -> Ending {
    // One request at a time in each case; one that arrives twice is then found to be done.
    let lock = std::fs::File::create(desk.file("lock"));
    if let Some(lock) = lock.as_ref().ok().filter(|_| desk.has(Safeguard::ReuseSession)) {
        lock.lock().ok();
    }
    let (Ok(ending) | Err(ending)) = match desk.args.protocol {
        Protocol::Agents if desk.is_refund() => desk.process_refund().await,
        Protocol::Agents => desk.answer_question().await,
        _ => desk.converse().await,
    };
    ending
}

/// The desk's project, whose one task is named `name`: [`CAREFUL`] or [`NAIVE`].
pub fn project(name: &str) -> Result<Project> {
    let mut config = Config::parse(&Source::new("desk.toml", include_str!("desk.toml")))?;
    config.tasks = config.tasks.into_values().map(|task| (name.to_owned(), task)).collect();
    let command = &mut config.app.run.0[0].command;
    command[0] = std::env::current_exe()?.to_string_lossy().into_owned();
    let lacking =
        Safeguard::NAIVE_LACKS.iter().filter(|_| name == NAIVE).filter_map(ValueEnum::to_possible_value);
    command.extend(lacking.map(|safeguard| format!("--without={}", safeguard.get_name())));
    Ok(Project { config, folder: std::env::temp_dir(), file: None })
}
