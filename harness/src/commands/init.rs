//! `init`: observes an application with no script, writes its config, and tries that config's baseline.

use std::io::Write;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use mock_provider::SavedTurn;
use reports::{Outcome, printable};
use scenarios::history::History;
use scenarios::source::suggest;
use serde_json::{Map, Value};

use crate::cli::InitArgs;
use crate::init::summary::{describe, describe_calls, describe_speed, next_steps, shortfall};
use crate::init::{Draft, Invocation, SCHEMA_FILE, TASK, baseline, read_turn, speed, trial};
use crate::output::print;
use crate::process::signals::interruption;

/// What `--call` names to let the voice delegate.
const DELEGATE: &str = "delegate";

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
    let turn = args.from.as_deref().map(read_turn).transpose()?;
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
            let invocation = Invocation::of(&args, &init.folder)?;
            invocation.wiring.notes.iter().try_for_each(|note| print(&format!("{}\n", printable(note))))?;
            let (interrupted, unproven) = (interruption()?, Outcome::Unproven.exit_code());
            let watched = interrupted.run_until_cancelled(init.watch(invocation, turn)).await;
            let (mut draft, history) = match watched.transpose()?.unwrap_or(Break(unproven)) {
                Continue(passed) => passed,
                Break(code) => return Ok(code),
            };
            // The config works by now, so it is saved even if these trials are interrupted.
            let choice = speed::choose(&init.folder, &mut draft, &history);
            let is_whole = interrupted.run_until_cancelled(choice).await.transpose()?.is_some();
            print(&describe_speed(&draft.speed))?;
            init.save(&draft)?;
            let subject = trial::subject(&init.folder, &draft)?;
            print(&next_steps(&subject, &history, &draft.observation, &init.config_flag()))?;
            Ok(if is_whole { 0 } else { unproven })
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
    /// Returns a draft and the baseline that it passed, or else the exit code.
    async fn watch(
        &self,
        invocation: Invocation,
        turn: Option<SavedTurn>,
    ) -> Result<ControlFlow<u8, (Draft, History)>> {
        let Some(mut draft) = trial::observe(&self.folder, invocation, turn.as_ref()).await? else {
            return Ok(Break(Outcome::Unproven.exit_code()));
        };
        let (observation, is_asked) =
            (&draft.observation, |tool: &str| self.calls.iter().any(|(name, _)| name == tool));
        let delegation = observation.main.delegates.then_some(DELEGATE);
        let offered: Vec<&str> =
            observation.tools.iter().map(|tool| tool.name.as_str()).chain(delegation).collect();
        print(&describe(&draft, &offered))?;
        let in_turn: Vec<&str> = turn.iter().flat_map(SavedTurn::tools).collect();
        // An agent behind a delegation has offered no tools yet, since the first trial did not delegate.
        // Nor has one that was saved at the provider before the run.
        let may_have_more = delegation.is_some_and(is_asked) || observation.has_unseen_agent();
        for (name, _) in self.calls.iter().filter(|(name, _)| !in_turn.contains(&name.as_str())) {
            if !offered.contains(&name.as_str()) && !may_have_more {
                bail!("the application offers no tool `{name}`; {}", suggest(name, offered));
            }
        }
        // Frameworks take a structured answer through a tool of this name, which does nothing.
        let forced = observation.main.forced.clone();
        let forced_calls = forced.as_deref().filter(|name| !name.starts_with("final_result"));
        let unasked =
            in_turn.iter().copied().chain(forced_calls).find(|tool| !is_asked(tool)).map(str::to_owned);
        let added = self
            .calls
            .iter()
            .filter(|(name, _)| !in_turn.contains(&name.as_str()) && Some(name) != forced.as_ref());
        for (name, given) in added {
            match delegation == Some(name) {
                true => draft.delegate(),
                false => draft.call(name, given.clone()),
            }
        }
        draft.steps.extend(turn.map(|turn| turn.steps).unwrap_or_default());
        if let Some(tool) = unasked {
            self.save(&draft)?;
            let tool = printable(&tool);
            print(&format!(
                "Its baseline calls `{tool}`, so it has not been tried. When that is safe, run `faultdrill run baseline{}`.\n",
                self.config_flag()
            ))?;
            return Ok(Break(0));
        }
        let history = baseline::complete(&self.folder, &mut draft).await?;
        print(&describe_calls(&draft, &history))?;
        if let Some(causes) = shortfall(&draft, &history) {
            self.save(&draft)?;
            print(&format!("Its baseline does not pass yet:\n{causes}"))?;
            return Ok(Break(Outcome::Unproven.exit_code()));
        }
        Ok(Continue((draft, history)))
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
}
