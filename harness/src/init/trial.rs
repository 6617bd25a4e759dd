//! Trial runs of the application, from which `init` drafts its config.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use boundary::TLS_AT_PLAIN_PORT;
use mock_provider::SavedTurn;
use scenarios::claim::Evidence;
use scenarios::config::{ActionStep, OtherVendor};
use scenarios::history::{EntryKind, History, Speech};
use scenarios::script::LEARNING_TASK;

use super::observation::{SideRequest, last_evidence, succeeded};
use super::summary::diagnosis;
use super::{ANSWER, Draft, Invocation, Observation, TASK, sign_in, vendors};
use crate::output::{eprint, print};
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
    let sent = invocation
        .spoken
        .as_deref()
        .or(turn.map(|turn| turn.message.as_str()))
        .unwrap_or(GREETING)
        .to_owned();
    let (given, mut with_all) = (invocation.provider.vendors.clone(), invocation.clone());
    if let Some(failure) = connect(folder, &mut invocation, &sent).await? {
        // A server may not start without another vendor's key.
        with_all.provider.vendors = OtherVendor::ALL.to_vec();
        if connect(folder, &mut with_all, &sent).await?.is_some() {
            eprint(&failure);
            return Ok(None);
        }
        invocation = with_all;
    }
    let mut history = vendors::choose(&mut invocation, &given, async |invocation| {
        Ok(run(folder, &Draft::new(Some(invocation), LEARNING_TASK, sent.clone())).await?.1)
    })
    .await?;
    let mut draft = Draft::new(Some(invocation.clone()), LEARNING_TASK, sent.clone());
    let wants_tls =
        |what: &EntryKind| matches!(what, EntryKind::Notice { text, .. } if text == TLS_AT_PLAIN_PORT);
    if history.model_requests().is_empty() && history.entries.iter().any(|entry| wants_tls(&entry.what)) {
        invocation.provider.tls = true;
        draft.invocation = Some(invocation.clone());
        (_, history) = run(folder, &draft).await?;
    }
    if invocation.server.is_some() && succeeded(&history) && !asked_before_replying(&history) {
        invocation.is_queued = true;
        draft.invocation = Some(invocation.clone());
        (_, history) = run(folder, &draft).await?;
    }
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
    let is_spoken = history
        .entries
        .iter()
        .any(|entry| matches!(entry.what, EntryKind::Speech(Speech { by_user: true, .. })));
    let own = if is_spoken || invocation.mentions("message") {
        Some(sent.clone())
    } else {
        invocation.take_message(&said)
    };
    let Some(mut observation) = Observation::of(&history, own.as_deref(), &draft.observation.sides) else {
        let report = reports::judge(&history, "");
        eprint(&format!("No message reached the model, so nothing was written:\n{}", diagnosis(&report)));
        return Ok(None);
    };
    // Without tools, a screening that comes first looks as much like the task as the request that does it.
    if observation.main.tools.is_empty() && observation.sides.iter().any(|side| side.answer.is_none()) {
        let guardrails = std::mem::replace(&mut draft.observation.sides, observation.rivals());
        let (_, marked) = run(folder, &draft).await?;
        let is_shown = |answer: &str| last_evidence(&marked).is_some_and(|evidence| evidence.shows(answer));
        let is_guardrail =
            |side: &SideRequest| guardrails.iter().any(|guardrail| guardrail.when == side.when);
        let mut sides = draft.observation.sides;
        let shown = sides
            .extract_if(.., |side| !is_guardrail(side) && side.answer.as_deref().is_some_and(is_shown))
            .count();
        sides.iter_mut().filter(|side| !is_guardrail(side)).for_each(|side| side.answer = None);
        if shown == 1 || (shown == 0 && is_shown(ANSWER)) {
            observation = Observation::of(&history, own.as_deref(), &sides).unwrap_or(observation);
        } else if shown > 1 {
            print(
                "The output shows the replies to several requests, so init took the first for the task. If that one is a title or the like, put its instructions in `when` under [helpers].\n",
            )?;
        }
    }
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
    last_evidence(&history).inspect(|evidence| draft.learn_claims(evidence));
    observation.is_spoken = is_spoken;
    (draft.observation, draft.without_calls) = (observation, Some(history));
    Ok(Some(draft))
}

/// Gives each request the captures that it needs. Returns the explanation if one failed.
async fn connect(folder: &Path, invocation: &mut Invocation, message: &str) -> Result<Option<String>> {
    let base = invocation.clone();
    // A run keeps only its last reply, so each of the others takes a run that ends with it.
    let reply_to = async |flag: &str, steps: &[ActionStep]| -> Result<Result<Evidence, String>> {
        let draft = Draft::new(
            Some(Invocation { run: steps.to_vec(), ..base.clone() }),
            LEARNING_TASK,
            message.to_owned(),
        );
        let (_, history) = run(folder, &draft).await?;
        let reply = last_evidence(&history);
        Ok(reply.filter(|reply| reply.succeeded()).cloned().ok_or_else(|| {
            let what = reply.map_or("The application did not start".to_owned(), |reply| {
                format!("Request {} of {flag} failed ({})", steps.len(), reply.ending())
            });
            format!("{what}, so nothing was written:\n{}", diagnosis(&reports::judge(&history, "")))
        }))
    };
    let Invocation { run: steps, approve, decline, server: Some(_), .. } = invocation else {
        return Ok(None);
    };
    sign_in::drop_early_headers(steps);
    let mut replies = Vec::new();
    for count in 1..steps.len() {
        match reply_to("--send", &steps[..count]).await? {
            Ok(reply) => replies.push(reply),
            Err(failure) => return Ok(Some(failure)),
        }
        sign_in::connect(steps, &replies)?;
    }
    sign_in::drop_early_headers(approve);
    if let [login, _, ..] = &mut approve[..] {
        if let Some(same) = steps.iter().find(|step| step.path == login.path) {
            login.capture = same.capture.clone();
        } else if sign_in::wanted(login).is_empty() {
            match reply_to("--approve", &approve[..1]).await? {
                Ok(reply) => sign_in::pass_token(approve, &reply),
                Err(failure) => return Ok(Some(failure)),
            }
        }
    }
    let signs_in = usize::from(approve.len() > 1);
    for step in approve.iter_mut().skip(signs_in) {
        steps.last().inspect(|signed_in| sign_in::share_headers(signed_in, step));
    }
    approve
        .last()
        .zip(decline.as_mut())
        .into_iter()
        .for_each(|(like, step)| sign_in::share_headers(like, step));
    Ok(None)
}

pub fn subject(folder: &Path, draft: &Draft) -> Result<Subject> {
    let project = Arc::new(Project { config: draft.config()?, folder: folder.to_owned(), file: None });
    Ok(Subject { project, task: draft.task.to_owned() })
}

pub async fn run(folder: &Path, draft: &Draft) -> Result<(Subject, History)> {
    let subject = subject(folder, draft)?;
    let (planned, seed) = (PlannedRun::baseline(subject.clone()), rand::random());
    let history = match draft.is_queued() {
        true => crate::run::run_with_late_work(&planned, seed).await,
        false => crate::run::run(&planned, seed).await,
    };
    Ok((subject, history))
}

fn asked_before_replying(history: &History) -> bool {
    let before = history.entries.iter().take_while(|entry| !matches!(entry.what, EntryKind::Outcome { .. }));
    before
        .map(|entry| &entry.what)
        .any(|what| matches!(what, EntryKind::Request(request) if request.point.service.is_none()))
}

/// Whether the application failed, or asked the model for nothing but structured answers.
fn was_stopped(history: &History) -> bool {
    !succeeded(history)
        || history.model_requests().iter().all(|(_, each)| each.schema.is_some() && each.tools.is_empty())
}
