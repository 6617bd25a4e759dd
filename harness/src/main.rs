//! The `faultdrill` binary. Data moves one way: config, plan, run, history, findings, report.

mod app;
mod callouts;
mod campaign;
mod cli;
mod commands;
mod control;
mod demo;
mod gate_names;
mod github;
mod http_client;
mod init;
mod machine;
mod out_folder;
mod output;
mod plan;
mod project;
mod provenance;
mod replay;
mod run;
mod saved;
mod secrets;
mod services;
mod signals;
mod toml_text;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::Parser;
use scenarios::source::InputError;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format::debug_fn;

use cli::{Cli, Command};
use out_folder::OutFolder;

/// A quarter of the time of a served request went to the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Bad usage or input. The gate's own codes are those of [`reports::Outcome`].
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    if app::executor::is_this_process() {
        return app::executor::main();
    }
    let cli = Cli::parse();
    start_logging(cli.verbose);
    let result = match cli.command {
        Command::Desk(args) => return demo::desk(args),
        Command::Guardian { mark } => return app::guardian::stand_by(mark),
        command => perform(command),
    };
    app::guardian::dismiss();
    ExitCode::from(result.unwrap_or_else(|error| {
        let remedy = machine::remedy(error.as_ref()).map_or(String::new(), |remedy| format!("; {remedy}"));
        match error.downcast_ref::<InputError>() {
            Some(rendered) => output::say(&rendered.0),
            None => output::say(&format!("error: {}{remedy}", reports::printable(&format!("{error:#}")))),
        }
        BAD_INPUT
    }))
}

fn perform(command: Command) -> anyhow::Result<u8> {
    commands::out_folder(&command).map_or(Ok(()), |out| OutFolder::withdraw_reports(&out))?;
    machine::prepare()?;
    match command {
        Command::Init(args) => drill(commands::init::init(args)),
        Command::Completions { shell } => commands::completions::completions(shell),
        Command::Run(args) => drill(commands::run::run(args)),
        Command::Sweep(args) => drill(commands::sweep::sweep(args)),
        Command::Explore(args) => drill(commands::explore::explore(args)),
        Command::Replay(args) => drill(commands::replay::replay(args)),
        Command::Serve(args) => commands::serve::serve(&args),
        Command::Demo(args) => drill(commands::demo::demo(args)),
        Command::Report(args) => commands::report::report(&args),
        Command::Schemas { folder } => commands::schemas::schemas(&folder),
        Command::List(args) => commands::list::list(&args),
        Command::Desk(_) | Command::Guardian { .. } => unreachable!("these are programs of their own"),
    }
}

/// Runs a command that makes runs, unless none of them could have a folder.
fn drill(command: impl Future<Output = anyhow::Result<u8>>) -> anyhow::Result<u8> {
    app::scratch::try_writing().map_err(anyhow::Error::msg)?;
    tokio::runtime::Runtime::new()?.block_on(command)
}

fn start_logging(verbosity: u8) {
    let level = ["warn", "info", "debug", "trace"][usize::from(verbosity.min(3))];
    let ours = || EnvFilter::new(format!("faultdrill={level}"));
    let fields = debug_fn(|out, field, value| match reports::printable(&format!("{value:?}")) {
        text if field.name() == "message" => out.write_str(&text),
        text => write!(out, "{field}={text}"),
    });
    tracing_subscriber::fmt()
        .fmt_fields(fields.delimited(" "))
        .with_env_filter(EnvFilter::try_from_default_env().unwrap_or_else(|_| ours()))
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal() && console::colors_enabled_stderr())
        .with_target(false)
        // It would complain of a closed standard error there, and panic.
        .log_internal_errors(false)
        .init();
}
