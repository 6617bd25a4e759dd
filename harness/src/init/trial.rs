//! Trial runs of the application, from which `init` drafts its config.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use mock_provider::SavedTurn;
use scenarios::config::Config;
use scenarios::history::{EntryKind, History};
use scenarios::script::LEARNING_TASK;
use scenarios::source::Source;

use super::summary::diagnosis;
use super::{Draft, Invocation, Observation, TASK};
use crate::output::eprint;
use crate::plan::PlannedRun;
use crate::project::{Project, Subject};

/// Sent where the command says `{message}`, unless a transcript has one.
const GREETING: &str = "Hello, can you help me today?";

/// None if the application did not reach the model, which has then been explained.
pub async fn observe(
    folder: &Path,
    mut invocation: Invocation,
    turn: Option<&SavedTurn>,
) -> Result<Option<Draft>> {
    let sent = turn.map_or(GREETING, |turn| turn.message.as_str()).to_owned();
    let mut draft = Draft::new(Some(invocation.clone()), LEARNING_TASK, sent.clone());
    let (_, mut history) = run(folder, &draft).await?;
    if let Some(guardrail) = Observation::guardrail(&history).filter(|_| was_stopped(&history)) {
        draft.observation.sides.push(guardrail);
        let (_, second) = run(folder, &draft).await?;
        match second.model_requests().len() > history.model_requests().len()
            || (succeeded(&second) && !succeeded(&history))
        {
            true => history = second,
            false => draft.observation.sides.clear(),
        }
    }
    let seen = history.model_requests();
    let said: Vec<&str> = seen.iter().flat_map(|(_, model)| model.user_texts()).collect();
    let own =
        if invocation.mentions("message") { Some(sent.clone()) } else { invocation.take_message(&said) };
    let Some(observation) = Observation::of(&history, own.as_deref(), &draft.observation.sides) else {
        let report = reports::judge(&history, "");
        eprint(&format!("No message reached the model, so nothing was written:\n{}", diagnosis(&report)));
        return Ok(None);
    };
    let message = match own {
        Some(own) => turn.map_or(own, |_| sent),
        // Take the last line: a template tends to come before the user's words, and to change from run to
        // run.
        None => observation
            .main
            .user_texts()
            .next_back()
            .and_then(|text| text.trim().lines().last())
            .unwrap_or_default()
            .to_owned(),
    };
    let mut draft = Draft::new(Some(invocation), TASK, message);
    draft.observation = observation;
    Ok(Some(draft))
}

pub async fn run(folder: &Path, draft: &Draft) -> Result<(Subject, History)> {
    let config = Config::parse(&Source::new("the config made from your options", draft.text()))?;
    let project = Arc::new(Project { config, folder: folder.to_owned(), file: None });
    let subject = Subject { project, task: draft.task.to_owned() };
    let history = crate::run::run(&PlannedRun::baseline(subject.clone()), rand::random()).await;
    Ok((subject, history))
}

fn succeeded(history: &History) -> bool {
    history
        .entries
        .iter()
        .any(|entry| matches!(&entry.what, EntryKind::Outcome { evidence, .. } if evidence.succeeded()))
}

/// Whether the application failed, or asked the model for nothing but structured answers.
fn was_stopped(history: &History) -> bool {
    !succeeded(history)
        || history.model_requests().iter().all(|(_, each)| each.schema.is_some() && each.tools.is_empty())
}
