//! The keys of `[app.claims]`, and an application's output.

use scenarios::claim::{Claim, Evidence, Interruption};
use scenarios::config::Config;
use scenarios::placeholders::Placeholders;
use scenarios::source::Source;

const CONFIG: &str = "version = 1\ntasks.it = { message = 'Hi', model = [{ say = 'Ho' }] }\n[app]\nrun = ['it']\n[app.claims]\n";

pub fn run(input: &str) {
    let (rules, output) = super::parts(input);
    let Ok(config) = Config::parse(&Source::new("it.toml", format!("{CONFIG}{rules}"))) else { return };
    let claims = &config.app.claims;
    let values = Placeholders::default().with("case", output.lines().next().unwrap_or_default());
    let read = |evidence: &Evidence| claims.read(evidence, &values);

    let exited =
        Evidence { exit: Some(0), stdout: output.to_owned(), log: output.to_owned(), ..Evidence::default() };
    let claim = read(&exited);
    assert!(claim.is_some() && output.lines().take(3).all(|line| exited.shows(line)));
    assert_eq!(read(&Evidence { stdout: String::new(), stderr: output.to_owned(), ..exited.clone() }), claim);

    let stopped = |how| Evidence { exit: None, status: Some(200), interrupted: Some(how), ..exited.clone() };
    assert_eq!(read(&stopped(Interruption::TimedOut)), None);
    assert!(!claims.finished.is_empty() || read(&stopped(Interruption::Cut)) != Some(Claim::Finished));
}
