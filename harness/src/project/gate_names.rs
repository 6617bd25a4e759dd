//! Validates the names in `[gate]` and `[worksheet]` that the config parser cannot. A typo in one would
//! silently weaken the gate.

use anyhow::{Result, bail};
use reports::checks::{self, Severity};
use scenarios::config::Config;
use scenarios::fault::Kind;
use scenarios::group::Group;
use scenarios::scenario::{BASELINE, Scenario};
use scenarios::source::{Mistake, suggest};

pub fn checks(config: &Config) -> Result<(), Mistake> {
    let violations =
        || checks::ALL.iter().filter(|check| check.severity() == Severity::Violation).map(|check| check.name);
    let mut allowances = config.gate.allow.iter().enumerate();
    let Some((index, allowance)) = allowances.find(|(_, each)| violations().all(|name| name != each.check))
    else {
        return Ok(());
    };
    let (name, path) = (&allowance.check, ["gate", "allow", &index.to_string(), "check"]);
    Err(match checks::ALL.iter().any(|check| check.name == name) {
        true => Mistake::new(
            &path,
            format!("`{name}` is a warning, which never fails the gate"),
            "remove this allowance",
        ),
        false => Mistake::new(&path, format!("there is no check `{name}`"), suggest(name, violations())),
    })
}

pub fn scenarios<'a>(config: &Config, known: impl Iterator<Item = &'a Scenario>) -> Result<()> {
    let known: Vec<&str> = known.map(|scenario| scenario.name.as_str()).chain([BASELINE]).collect();
    // A sweep names its runs after their faults, and an error also after its status.
    let is_swept = |name: &str| {
        Kind::ALL.iter().any(|kind| kind.to_string() == name)
            || name.starts_with(&format!("{}-", Kind::Error))
    };
    let must_run = config.gate.must_run.iter().map(|name| {
        let of_task = name.rsplit_once('/').filter(|(task, _)| config.tasks.contains_key(*task));
        ("`must_run` in [gate]".to_owned(), of_task.map_or(name.as_str(), |(_, scenario)| scenario))
    });
    let evidence = config.worksheet.iter().flat_map(|(row, entry)| {
        entry.evidence.iter().map(move |name| (format!("`evidence` in [worksheet.{row}]"), name.as_str()))
    });
    for (key, name) in must_run.chain(evidence).filter(|(_, name)| !known.contains(name) && !is_swept(name)) {
        match Group::selected_by(name) {
            Ok(Some(_)) => {}
            Ok(None) => {
                bail!("{key} names `{name}`, and there is no such scenario; {}", suggest(name, known))
            }
            Err(help) => bail!("{key} names `{name}`, and there is no such group; {help}"),
        }
    }
    Ok(())
}
