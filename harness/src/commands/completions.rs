use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;
use crate::output::print;

pub fn completions(shell: Shell) -> Result<u8> {
    // The generator would offer the hidden commands too.
    let full = Cli::command();
    let public = full.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new("faultdrill")
        .version(env!("CARGO_PKG_VERSION"))
        .args(full.get_arguments().cloned())
        .subcommands(public);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "faultdrill", &mut script);
    print(&String::from_utf8_lossy(&script))?;
    Ok(0)
}
