use anyhow::Result;
use console::style;
use reports::printable;
use scenarios::fault::Kind;

use crate::cli::ConfigArg;
use crate::output::print;
use crate::project::Project;

pub fn list(args: &ConfigArg) -> Result<u8> {
    let scenarios = match args.config.is_some() || Project::exists_by_default() {
        true => Project::load(args.config.as_deref())?.all_scenarios()?,
        false => scenarios::catalogue::all(),
    };
    let scenarios = scenarios.into_iter().map(|scenario| {
        let group = scenario.group.map_or(String::new(), |group| format!("@{group}: "));
        (scenario.name, group + &scenario.about)
    });
    let faults =
        Kind::ALL.iter().map(|kind| (kind.to_string(), format!("{}: {}", kind.family(), kind.about())));
    let checks = reports::checks::ALL
        .iter()
        .map(|check| (check.name.to_owned(), format!("{}: {}", check.severity(), check.about)));
    print(
        &[section("Scenarios", scenarios), section("Faults", faults), section("Checks", checks)].join("\n"),
    )?;
    Ok(0)
}

fn section(title: &str, rows: impl Iterator<Item = (String, String)>) -> String {
    let lines: String =
        rows.map(|(name, about)| format!("  {:<26} {}\n", printable(&name), printable(&about))).collect();
    format!("{}\n{lines}", style(title).bold())
}
