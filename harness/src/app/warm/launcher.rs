//! Recognises Python commands, and finds the interpreter that they run in.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::Command;

use crate::process::environment::{Environment, locate};

/// A Python command, split where the interpreter's part ends.
#[derive(Debug, PartialEq)]
pub struct PythonCommand {
    /// The interpreter and its options.
    pub python: Vec<String>,
    /// A script or `-m MODULE`, then the program's own arguments.
    pub arguments: Vec<String>,
}

impl PythonCommand {
    /// None for another language, and for forms that a fork cannot reproduce, such as `-c`.
    pub fn of(command: &[String], folder: &Path, environment: &Environment) -> Option<Self> {
        let program = command.first()?;
        if !is_python(program) {
            let script = locate(program, folder, environment)?;
            let mut command = [shebang(&script)?, command.to_vec()];
            command[1][0] = script.to_str()?.to_owned();
            return Self::split(&command.concat(), folder);
        }
        Self::split(command, folder)
    }

    fn split(command: &[String], folder: &Path) -> Option<Self> {
        let mut end = 1;
        loop {
            match command.get(end)?.as_str() {
                "-u" | "-B" | "-E" | "-I" | "-O" | "-OO" | "-P" | "-s" => end += 1,
                "-W" | "-X" => end += 2,
                "-m" if command.len() > end + 1 => break,
                script if !script.starts_with('-') && is_source(&folder.join(script)) => break,
                _ => return None,
            }
        }
        Some(Self { python: command[..end].to_vec(), arguments: command[end..].to_vec() })
    }
}

fn is_python(program: &str) -> bool {
    let version = program.rsplit('/').next().and_then(|name| name.strip_prefix("python"));
    version.is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || c == '.'))
}

fn is_source(path: &Path) -> bool {
    path.is_file() && path.extension().is_none_or(|extension| extension == "py")
}

/// The Python that a script such as `uvicorn` names in its first line.
fn shebang(script: &Path) -> Option<Vec<String>> {
    let mut line = String::new();
    BufReader::new(std::fs::File::open(script).ok()?.take(512)).read_line(&mut line).ok()?;
    let words = line.strip_prefix("#!")?.split_whitespace().skip_while(|word| word.ends_with("/env"));
    let python: Vec<String> = words.map(str::to_owned).collect();
    is_python(python.first()?).then_some(python)
}

/// Starts `python`, which is an interpreter with its options.
pub fn command(python: &[String], folder: &Path, environment: &Environment) -> Command {
    let program = &python[0];
    let mut command = Command::new(if program.contains('/') { folder.join(program) } else { program.into() });
    command.args(&python[1..]).current_dir(folder).env_clear();
    command.envs(environment.iter().map(|(name, value)| (name, value)));
    command
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn launch(line: &str) -> Option<(String, String)> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [("app.py", ""), ("serve", "#!/usr/bin/env python3\n"), ("run.sh", "#!/bin/sh\n")]
        {
            std::fs::write(folder.path().join(name), text).unwrap();
            std::fs::set_permissions(folder.path().join(name), PermissionsExt::from_mode(0o755)).unwrap();
        }
        let command: Vec<String> = line.split(' ').map(str::to_owned).collect();
        let launch =
            PythonCommand::of(&command, folder.path(), &vec![("PATH".into(), folder.path().into())])?;
        Some((launch.python.join(" "), launch.arguments.join(" ").replace(folder.path().to_str()?, "")))
    }

    #[test]
    fn splits_python_commands_where_the_program_begins() {
        for (line, python, arguments) in [
            ("python app.py -u", "python", "app.py -u"),
            (".venv/bin/python3.12 -u -X utf8 -m desk x", ".venv/bin/python3.12 -u -X utf8", "-m desk x"),
            ("serve --port 1", "python3", "/serve --port 1"),
        ] {
            assert_eq!(launch(line), Some((python.to_owned(), arguments.to_owned())));
        }
    }

    #[test]
    fn leaves_other_commands_alone() {
        for line in ["python -c pass", "python missing.py", "python -m", "python", "./run.sh", "node app.js"]
        {
            assert_eq!(launch(line), None, "{line}");
        }
    }
}
