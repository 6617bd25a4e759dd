//! The `faultdrill` binary. Data moves one way: config, plan, run, history, findings, report.

mod app;
mod campaign;
mod cassettes;
mod cli;
mod clock;
mod commands;
mod control;
mod database;
mod demo;
mod http_client;
mod init;
mod output;
mod plan;
mod process;
mod project;
mod replay;
mod run;
mod services;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::Parser;
use scenarios::source::InputError;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format::debug_fn;

use cli::{Cli, Command};
use output::folder::OutFolder;

/// A quarter of the time of a served request went to the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Bad usage or input. The gate's own codes are those of [`reports::Outcome`].
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    if app::executor::is_this_process() {
        return app::executor::main();
    }
    if services::shim::is_this_process() {
        return services::shim::main();
    }
    let cli = Cli::parse();
    start_logging(cli.verbose);
    output::set_verbose(cli.verbose > 0);
    let result = match cli.command {
        Command::Desk(args) => return demo::desk(args),
        Command::Guardian { mark } => return process::cleanup::main(mark),
        command => perform(command),
    };
    process::guardian::shut_down();
    ExitCode::from(result.unwrap_or_else(|error| {
        let remedy =
            process::limits::remedy(error.as_ref()).map_or(String::new(), |remedy| format!("; {remedy}"));
        match error.downcast_ref::<InputError>() {
            Some(rendered) => output::eprint(&rendered.0),
            None => output::eprint(&format!("error: {}{remedy}", reports::printable(&format!("{error:#}")))),
        }
        BAD_INPUT
    }))
}

fn perform(command: Command) -> anyhow::Result<u8> {
    commands::out_folder(&command).map_or(Ok(()), |out| OutFolder::remove_reports(&out))?;
    process::limits::prepare()?;
    match command {
        Command::Init(args) => block_on_runs(commands::init::init(args)),
        Command::Completions { shell } => commands::completions::completions(shell),
        Command::Run(args) => block_on_runs(commands::run::run(args)),
        Command::Sweep(args) => block_on_runs(commands::sweep::sweep(args)),
        Command::Explore(args) => block_on_runs(commands::explore::explore(args)),
        Command::Replay(args) => block_on_runs(commands::replay::replay(args)),
        Command::Serve(args) => commands::serve::serve(&args),
        Command::Demo(args) => block_on_runs(commands::demo::demo(args)),
        Command::Report(args) => commands::report::report(&args),
        Command::Schemas { folder } => commands::schemas::schemas(&folder),
        Command::List(args) => commands::list::list(&args),
        Command::Cassettes { folder } => commands::cassettes::cassettes(&folder),
        Command::Desk(_) | Command::Guardian { .. } => unreachable!("these are programs of their own"),
    }
}

/// Runs a command that makes runs, unless none of them could have a folder.
fn block_on_runs(command: impl Future<Output = anyhow::Result<u8>>) -> anyhow::Result<u8> {
    process::scratch::check_writable()?;
    tokio::runtime::Runtime::new()?.block_on(services::dropping_databases(command))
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
