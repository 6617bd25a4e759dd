//! The demo's refund desk: an ordinary application that runs as a child process and speaks HTTP.
//! The careful one has every safeguard, and the naive one lacks those that quick starts leave out.

mod api;
mod desk;
mod generate;
mod safeguard;
mod tools;
mod transcript;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use scenarios::config::Config;
use scenarios::source::Source;

use crate::project::Project;
use desk::{Desk, Ending};
use safeguard::Safeguard;
use transcript::Protocol;

pub const CAREFUL: &str = "careful";
pub const NAIVE: &str = "naive";

#[derive(Args)]
pub struct DeskArgs {
    #[arg(long)]
    request: String,
    /// The conversation, if it is to outlive the request
    #[arg(long)]
    case: Option<String>,
    #[arg(long, default_value = "agents")]
    protocol: Protocol,
    /// On Responses and Chat Completions, asks for whole replies
    #[arg(long)]
    unstreamed: bool,
    #[arg(long)]
    state: PathBuf,
    #[arg(long)]
    payments: String,
    #[arg(long, value_delimiter = ',')]
    without: Vec<Safeguard>,
    /// The pause before a request is repeated
    #[arg(long, default_value_t = 20)]
    backoff_ms: u64,
    message: String,
}

pub fn desk(args: DeskArgs) -> ExitCode {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let ending = match (runtime, Desk::new(args)) {
        (Ok(runtime), Ok(desk)) => runtime.block_on(desk.serve()),
        (Err(error), _) => Ending::Unknown(error.to_string()),
        (_, Err(cause)) => Ending::Unknown(cause),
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
