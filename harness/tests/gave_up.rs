//! A wait that reaches its limit leaves a `gave-up` entry in the history, and one that does not leaves none.

use std::fs;
use std::process::Command;

use scenarios::history::{EntryKind, History, Wait};

const BINARY: &str = env!("CARGO_BIN_EXE_faultdrill");
const TASK: &str = "tasks.hello = { message = 'Hi', model = [{ say = 'Hello' }] }";

/// Runs the baseline and, if there is one, a scenario with `fault`. Returns what the last run gave up on.
fn given_up(config: &str, task: &str, fault: Option<&str>) -> Vec<Wait> {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("faultdrill.toml", config);
    fault.inspect(|fault| write("one.toml", &format!("version = 1\n[[faults]]\n{fault}")));
    let (argument, run) = if fault.is_some() { ("one.toml", "one") } else { ("baseline", "baseline") };
    let output = Command::new(BINARY)
        .args(["run", argument])
        .current_dir(folder.path())
        .env_remove("GITHUB_ACTIONS")
        .output()
        .unwrap();
    let file = folder.path().join(format!("faultdrill-out/runs/{task}/{run}/history.jsonl"));
    let (history, _) = History::read(&file).unwrap_or_else(|error| panic!("{error}: {output:?}"));
    let wait = |what| match what {
        EntryKind::GaveUp { waiting_for } => Some(waiting_for),
        _ => None,
    };
    history.entries.into_iter().filter_map(|entry| wait(entry.what)).collect()
}

/// An application whose worker is this shell script, and whose one action creates the file `$0`.
fn worker(script: &str) -> String {
    format!(
        "version = 1\n{TASK}\n[app]\nstart = ['sh', '-c', '{script}', '{{state}}/asked']\nrun = ['touch', '{{state}}/asked']"
    )
}

#[test]
fn nothing_is_recorded_for_a_worker_that_idles_and_stops() {
    assert_eq!(given_up(&worker("exec sleep 600"), "hello", None), []);
}

#[test]
fn a_worker_that_ignores_sigterm() {
    assert_eq!(given_up(&worker(r#"trap "" TERM; exec sleep 600"#), "hello", None), [Wait::Exit]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_worker_that_is_busy_until_the_first_request() {
    let config = worker(r#"until [ -e "$0" ]; do :; done; exec sleep 600"#);
    assert_eq!(given_up(&config, "hello", None), [Wait::Idle]);
}

#[test]
fn a_second_message_that_waits_for_the_first() {
    let config = include_str!("../src/demo/desk.toml").replace("\"faultdrill\"", &format!("{BINARY:?}"));
    let fault = "do = 'send'\nat = { role = 'call', nth = 1 }\nhold = '100ms'";
    assert_eq!(given_up(&config, "refund", Some(fault)), [Wait::UserAction]);
}
