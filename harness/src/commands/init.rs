//! Watches an application with no script, writes its config, and tries that config's baseline.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use reports::{Outcome, RunReport, Verdict, printable};
use scenarios::config::Config;
use scenarios::history::{Happening, History};
use scenarios::point::Role;
use scenarios::script::LEARNING_TASK;
use scenarios::source::{Source, suggest};
use serde_json::{Map, Value};

use super::print;
use crate::campaign::{Subject, interruption};
use crate::cli::InitArgs;
use crate::init::{Draft, Invocation, Lesson, SCHEMA_FILE, Turn};
use crate::plan::{self, Planned};
use crate::project::Project;

const TASK: &str = "main";
/// Sent where the command says `{message}`, unless a transcript has one.
const GREETING: &str = "Hello, can you help me today?";
const HINTS_SHOWN: usize = 8;

type Calls = Vec<(String, Map<String, Value>)>;

pub async fn init(args: InitArgs) -> Result<u8> {
    let mut file = args.config.clone();
    if file.is_dir() {
        file.push("faultdrill.toml");
    }
    if file.symlink_metadata().is_ok() {
        bail!("{} exists, and init never overwrites; move it, or name another with --config", file.display());
    }
    let folder = std::path::absolute(&file)?.parent().map(Path::to_owned).unwrap_or_default();
    if !folder.is_dir() {
        bail!("there is no folder {}; the config belongs where the command runs", folder.display());
    }
    let init =
        Init { calls: args.call.iter().map(|call| asked_call(call)).collect::<Result<_>>()?, file, folder };
    let turn = args.from.as_deref().map(Turn::read).transpose()?;
    match turn {
        Some(turn) if args.command.is_empty() => {
            let mut draft = Draft::new(None, TASK, turn.message);
            draft.steps = turn.steps;
            init.save(&draft)?;
            print(
                "It has a task and no [app]. `faultdrill serve` plays it; add [app] for `faultdrill run`.\n",
            )?;
            Ok(0)
        }
        turn => {
            let (interrupted, work) = (interruption()?, init.watch(Invocation::of(&args)?, turn));
            interrupted.run_until_cancelled(work).await.unwrap_or(Ok(Outcome::Unproven.exit_code()))
        }
    }
}

/// `NAME`, or `NAME=JSON` with some of its arguments.
fn asked_call(text: &str) -> Result<(String, Map<String, Value>)> {
    let (name, args) = text.split_once('=').unwrap_or((text, "{}"));
    let help = || format!(r#"the arguments of --call {name} are no JSON object; write '{name}={{"id": 1}}'"#);
    Ok((name.to_owned(), serde_json::from_str(args).with_context(help)?))
}

struct Init {
    file: PathBuf,
    folder: PathBuf,
    calls: Calls,
}

impl Init {
    async fn watch(&self, invocation: Invocation, turn: Option<Turn>) -> Result<u8> {
        let Some(mut draft) = self.learn(invocation, turn.as_ref()).await? else {
            return Ok(Outcome::Unproven.exit_code());
        };
        let (lesson, is_asked) =
            (&draft.lesson, |tool: &str| self.calls.iter().any(|(name, _)| name == tool));
        let offered: Vec<&str> = lesson.tools.iter().map(|tool| tool.name.as_str()).collect();
        print(&describe(&draft, &offered))?;
        let in_turn: Vec<&str> = turn.iter().flat_map(Turn::tools).collect();
        for (name, _) in self.calls.iter().filter(|(name, _)| !in_turn.contains(&name.as_str())) {
            if !offered.contains(&name.as_str()) {
                bail!("the application offers no tool `{name}`; {}", suggest(name, offered));
            }
        }
        // Frameworks take a structured answer through a tool of this name, which does nothing.
        let forced = lesson.main.forced.clone();
        let forced_calls = forced.as_deref().filter(|name| !name.starts_with("final_result"));
        let unasked =
            in_turn.iter().copied().chain(forced_calls).find(|tool| !is_asked(tool)).map(str::to_owned);
        let added = self
            .calls
            .iter()
            .filter(|(name, _)| !in_turn.contains(&name.as_str()) && Some(name) != forced.as_ref());
        added.for_each(|(name, given)| draft.call(name, given.clone()));
        draft.steps.extend(turn.map(|turn| turn.steps).unwrap_or_default());
        if let Some(tool) = unasked {
            self.save(&draft)?;
            let tool = printable(&tool);
            print(&format!(
                "Its baseline calls `{tool}`, so it has not been tried. When that is safe, run `faultdrill run baseline{}`.\n",
                self.config_flag()
            ))?;
            return Ok(0);
        }
        let (mut subject, mut history) = self.run(&draft).await?;
        if draft.learn_effects(&history) {
            (subject, history) = self.run(&draft).await?;
        }
        self.save(&draft)?;
        let report = reports::judge(&history, "");
        if report.verdict != Verdict::Recovered {
            print(&format!("Its baseline does not pass yet:\n{}", diagnosis(&report)))?;
            return Ok(Outcome::Unproven.exit_code());
        }
        print(&self.outlook(&subject, &history, &draft.lesson))?;
        Ok(0)
    }

    /// None if the application did not reach the model, which has then been explained.
    async fn learn(&self, mut invocation: Invocation, turn: Option<&Turn>) -> Result<Option<Draft>> {
        let sent = turn.map_or(GREETING, |turn| turn.message.as_str()).to_owned();
        let mut look = Draft::new(Some(invocation.clone()), LEARNING_TASK, sent.clone());
        let (_, mut history) = self.run(&look).await?;
        if let Some(guardrail) = Lesson::guardrail(&history).filter(|_| was_stopped(&history)) {
            look.lesson.sides.push(guardrail);
            let (_, second) = self.run(&look).await?;
            match second.sightings().len() > history.sightings().len()
                || (succeeded(&second) && !succeeded(&history))
            {
                true => history = second,
                false => look.lesson.sides.clear(),
            }
        }
        let seen = history.sightings();
        let said: Vec<&str> = seen.iter().flat_map(|each| &each.said).map(String::as_str).collect();
        let own =
            if invocation.mentions("message") { Some(sent.clone()) } else { invocation.take_message(&said) };
        let Some(lesson) = Lesson::from(&history, own.as_deref(), &look.lesson.sides) else {
            let report = reports::judge(&history, "");
            eprint!("No message reached the model, so nothing was written:\n{}", diagnosis(&report));
            return Ok(None);
        };
        let message = match own {
            Some(own) => turn.map_or(own, |_| sent),
            // A template around the user's words tends to come first, and to change from run to run.
            None => lesson
                .main
                .said
                .last()
                .and_then(|text| text.trim().lines().last())
                .unwrap_or_default()
                .to_owned(),
        };
        let mut draft = Draft::new(Some(invocation), TASK, message);
        draft.lesson = lesson;
        Ok(Some(draft))
    }

    async fn run(&self, draft: &Draft) -> Result<(Subject, History)> {
        let config = Config::parse(&Source::new("the config made from your options", draft.text()))?;
        let project = Arc::new(Project { config, folder: self.folder.clone(), file: None });
        let subject = Subject { project, task: draft.task.to_owned() };
        let history = crate::run::run(&Planned::baseline(subject.clone()), rand::random()).await;
        Ok((subject, history))
    }

    fn save(&self, draft: &Draft) -> Result<()> {
        let create = |path: &Path, text: &str| std::fs::File::create_new(path)?.write_all(text.as_bytes());
        create(&self.file, &draft.text()).with_context(|| format!("cannot write {}", self.file.display()))?;
        let schema = reports::schemas().into_iter().find(|(name, _)| name.starts_with("config."));
        let with_schema =
            schema.is_some_and(|(_, text)| create(&self.folder.join(SCHEMA_FILE), &text).is_ok());
        let also = if with_schema { format!(", and {SCHEMA_FILE} for your editor") } else { String::new() };
        print(&format!("Wrote {}{also}.\n", printable(&self.file.to_string_lossy())))
    }

    fn config_flag(&self) -> String {
        let path = self.file.to_string_lossy();
        match shlex::try_quote(&path) {
            Ok(quoted) if path != "faultdrill.toml" => format!(" --config {}", printable(&quoted)),
            _ => String::new(),
        }
    }

    /// How much of the catalogue applies, and what would let more of it run.
    fn outlook(&self, subject: &Subject, baseline: &History, lesson: &Lesson) -> String {
        let plan = plan::catalogue(subject, baseline, &scenarios::catalogue::all());
        let mut hints: IndexMap<&str, Vec<&str>> = IndexMap::new();
        // Advice on parts of the API that the application does not use would bury the rest.
        let is_foreign = |role: &Role| match role {
            Role::Write | Role::Download => !lesson.has_workspace,
            Role::Call | Role::Result | Role::Effect => lesson.tools.is_empty(),
            role => matches!(role, Role::Spawn | Role::Mcp | Role::Webhook),
        };
        for run in &plan {
            let mut roles = run.scenario.faults.iter().flat_map(|fault| fault.at.role.iter());
            let reason = run.skipped.as_ref().filter(|reason| reason.contains("; "));
            if let Some(reason) = reason.filter(|_| !roles.all(is_foreign)) {
                hints.entry(reason).or_default().push(&run.scenario.name);
            }
        }
        hints.sort_by_key(|_, names| std::cmp::Reverse(names.len()));
        let runs = plan.iter().filter(|run| run.skipped.is_none()).count();
        let mut text = format!(
            "Its baseline passes. `faultdrill run{}` will now make {runs} runs with faults.\n",
            self.config_flag()
        );
        if !hints.is_empty() {
            text += "\nTo unlock more scenarios:\n";
        }
        for (reason, names) in hints.iter().take(HINTS_SHOWN) {
            let more = if names.len() > 2 { format!(" and {} more", names.len() - 2) } else { String::new() };
            text += &format!("  {}{more}: {reason}\n", names[..names.len().min(2)].join(", "));
        }
        text
    }
}

fn succeeded(history: &History) -> bool {
    history
        .entries
        .iter()
        .any(|entry| matches!(&entry.what, Happening::Outcome { evidence, .. } if evidence.succeeded()))
}

/// Whether the application failed, or asked the model for nothing but structured answers.
fn was_stopped(history: &History) -> bool {
    !succeeded(history)
        || history.sightings().iter().all(|each| each.schema.is_some() && each.tools.is_empty())
}

fn describe(draft: &Draft, tools: &[&str]) -> String {
    let lesson = &draft.lesson;
    let fixed = draft.invocation.as_ref().is_some_and(|invocation| !invocation.mentions("message"));
    let rows = [
        ("protocol", lesson.protocol().to_owned()),
        (
            "message",
            format!(
                "{:?}{}",
                draft.message,
                if fixed { ", which the application supplies itself" } else { "" }
            ),
        ),
        ("tools", if tools.is_empty() { "none".to_owned() } else { tools.join(", ") }),
        ("side requests", lesson.sides.len().to_string()),
    ];
    rows.iter().map(|(name, value)| format!("  {name:<14} {}\n", printable(value))).collect()
}

fn diagnosis(report: &RunReport) -> String {
    let findings = report.findings.iter().map(|finding| format!("{}: {}", finding.check, finding.message));
    let reasons = report.reason.iter().flat_map(|reason| reason.lines()).map(str::to_owned).chain(findings);
    let output = report.output.iter().map(|line| format!("  | {line}"));
    reasons.chain(output).map(|line| format!("  {}\n", printable(&line))).collect()
}
