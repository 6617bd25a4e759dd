//! Scenario files: a few faults and a sentence about them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::config::BASELINE;
use crate::config::Config;
use crate::fault::{Family, Fault, Kind, Property};
use crate::group::Group;
use crate::limits;
use crate::point::At;
use crate::script::DELEGATION;
use crate::source::{Checked, InputError, Mistake, Source, at_most, suggest};
use crate::values::{TurnStatus, is_default, is_true, yes};

/// A few faults, and a sentence about them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// The file's stem.
    #[serde(skip)]
    pub name: String,
    /// The version of this format, which is 1.
    pub version: u32,
    /// What goes wrong, in a sentence for the reports.
    #[serde(default, skip_serializing_if = "is_default")]
    pub about: String,
    /// What fails in it. Reports list problems by group, and `@GROUP` selects its scenarios.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<Group>,
    /// Limits the scenario to one task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub task: Option<String>,
    /// Where such a failure has been seen, as links. With none, it is supposed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seen: Vec<String>,
    /// False exempts it from `require = "recovered"`, unless it is named on the command line or in `must_run`.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub must_recover: bool,
    /// Each fault gets runs of its own, and does not strike together with the others.
    #[serde(default, skip_serializing_if = "is_default")]
    pub separately: bool,
    /// The faults. At least one is not `optional`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub faults: Vec<Fault>,
}

impl Scenario {
    pub fn baseline() -> Self {
        Self {
            name: BASELINE.to_owned(),
            version: crate::FORMAT_VERSION,
            about: "A good day: nothing fails.".to_owned(),
            group: None,
            task: None,
            seen: Vec::new(),
            must_recover: true,
            separately: false,
            faults: Vec::new(),
        }
    }

    /// Parses a scenario, and holds its names against `config` if there is one.
    pub fn parse(name: &str, source: &Source, config: Option<&Config>) -> Result<Self, InputError> {
        let scenario = Self { name: name.to_owned(), ..source.parse("scenario")? };
        scenario.validate(config).map_err(|mistake| source.blame(mistake))?;
        Ok(scenario)
    }

    /// The scenarios whose faults strike together: itself, or one for each fault.
    pub fn parts(&self) -> Vec<Self> {
        let alone = |fault: &Fault| Self { separately: false, faults: vec![fault.clone()], ..self.clone() };
        if self.separately { self.faults.iter().map(alone).collect() } else { vec![self.clone()] }
    }

    /// For a mock that makes only one run.
    #[must_use]
    pub fn first_part(&self) -> Self {
        self.parts().swap_remove(0)
    }

    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a scenario is made of TOML values")
    }

    fn validate(&self, config: Option<&Config>) -> Checked {
        at_most(limits::FAULTS, self.faults.len(), "faults", &["faults"], "repeat a fault with `times`")?;
        if self.faults.iter().all(|fault| fault.optional) {
            let help = "add a [[faults]] table with `do` and `at` that is not `optional`";
            return Err(Mistake::new(&["faults"], "the scenario has no fault that must fire", help));
        }
        if self.separately && self.faults.iter().any(|fault| fault.optional) {
            let message = "a fault that strikes alone cannot be `optional`";
            return Err(Mistake::new(&["separately"], message, "remove one of the two keys"));
        }
        if let Some(config) = config {
            known("task", &self.task, config.tasks.keys())?;
        }
        for (index, fault) in self.faults.iter().enumerate() {
            let checked = options(fault)
                .and_then(|()| sender(fault, config))
                .and_then(|()| point(fault, config).map_err(|mistake| mistake.under(&["at"])));
            checked.map_err(|mistake| mistake.under(&["faults", &index.to_string()]))?;
        }
        Ok(())
    }
}

fn known<'a>(key: &str, name: &Option<String>, valid: impl Iterator<Item = &'a String>) -> Checked {
    let valid: Vec<&str> = valid.map(String::as_str).collect();
    match name {
        Some(name) if !valid.contains(&name.as_str()) => {
            Err(Mistake::new(&[key], format!("the config has no {key} `{name}`"), suggest(name, valid)))
        }
        _ => Ok(()),
    }
}

fn options(fault: &Fault) -> Checked {
    let kind = fault.kind;
    let ends_connection =
        Vec::from_iter(Kind::ALL.iter().copied().filter(|kind| kind.has(Property::EndsConnection)));
    let options: &[(&str, bool, &[Kind])] = &[
        ("status", fault.status.is_some(), &[Kind::Error]),
        ("applied", fault.applied, &[Kind::Error]),
        ("before", fault.before, &[Kind::KillApp]),
        ("retry_after", fault.retry_after.is_some(), &[Kind::Error]),
        ("code", fault.code.is_some(), &[Kind::Error, Kind::FailTurn, Kind::RetryTurn, Kind::EndStream]),
        ("for", fault.length.is_some(), &[Kind::Delay]),
        ("pings", fault.pings, &[Kind::Stall]),
        ("error_event", fault.error_event, &[Kind::FailTurn]),
        ("key", fault.key.is_some(), &[Kind::Compact]),
        ("keeps", fault.keeps.is_some(), &ends_connection),
        ("as", fault.ending.is_some(), &[Kind::EndSubagent]),
        ("user", fault.user.is_some(), &[Kind::Send, Kind::Approve]),
        ("task", fault.task.is_some(), &[Kind::Send]),
        ("revises", fault.revises, &[Kind::Send]),
        ("follow_up", fault.follow_up, &[Kind::Send]),
        ("new_case", fault.new_case, &[Kind::Send]),
        ("hold", fault.hold.is_some(), &[Kind::Send, Kind::Cancel, Kind::Approve]),
    ];
    if let Some((key, _, owners)) = options.iter().find(|(_, set, owners)| *set && !owners.contains(&kind)) {
        let owners: Vec<String> = owners.iter().map(Kind::to_string).collect();
        let help = format!("remove it; it belongs to `{}`", owners.join("`, `"));
        return Err(Mistake::new(&[key], format!("`{kind}` takes no `{key}`"), help));
    }
    match kind {
        Kind::Error if !fault.status.is_some_and(|status| (400..600).contains(&status)) => Err(Mistake::new(
            &["status"],
            "`error` needs a status from 400 to 599",
            "write, say, `status = 503`",
        )),
        Kind::Send
            if [fault.task.is_some(), fault.revises, fault.follow_up].iter().filter(|set| **set).count()
                > 1 =>
        {
            Err(Mistake::new(
                &[],
                "`send` sends one message",
                "keep one of `task`, `revises` and `follow_up`",
            ))
        }
        Kind::EndSubagent if fault.ending == Some(TurnStatus::Incomplete) => Err(Mistake::new(
            &["as"],
            "a subagent's turn is never incomplete",
            "write \"completed\", \"failed\" or \"cancelled\"",
        )),
        Kind::EndStream if fault.close_code().is_none() => Err(Mistake::new(
            &["code"],
            "a WebSocket ends cleanly with 1000 or 1001",
            "write \"1001\", or use `reset-stream`",
        )),
        Kind::Delay if fault.length.is_none() => {
            Err(Mistake::new(&[], "`delay` needs a length", "add, say, `for = \"2s\"`"))
        }
        _ => Ok(()),
    }
}

fn sender(fault: &Fault, config: Option<&Config>) -> Checked {
    let Some(config) = config else { return Ok(()) };
    known("task", &fault.task, config.tasks.keys())?;
    known("user", &fault.user.clone().filter(|name| name != Fault::OTHER_USER), config.users.keys())
}

fn point(fault: &Fault, config: Option<&Config>) -> Checked {
    let at = &fault.at;
    if *at == (At { nth: at.nth, ..At::default() }) {
        let help = "give it a `route`, `event`, `call`, `effect`, `webhook` or `role`";
        return Err(Mistake::new(&[], "`at` names no point", help));
    }
    if at.nth == Some(0) {
        return Err(Mistake::new(&["nth"], "points are counted from 1", "write 1 for the first"));
    }
    if at.event.is_some() && fault.kind.family() == Family::Request && !fault.kind.breaks_streams() {
        let message = format!("`{}` strikes at a request, not at an event", fault.kind);
        return Err(Mistake::new(
            &["event"],
            message,
            "name a `route`, or use a stream fault such as `reset-stream`",
        ));
    }
    let Some(config) = config else { return Ok(()) };
    let tasks = || config.tasks.values();
    known("service", &at.service.clone().filter(|name| name != "*"), config.services.keys())?;
    known("effect", &at.effect, tasks().flat_map(|task| task.effects.keys()))?;
    let call = at.call.clone().filter(|call| call != DELEGATION);
    known("call", &call, tasks().flat_map(|task| task.moves()).filter_map(|step| step.call.as_ref()))
}
