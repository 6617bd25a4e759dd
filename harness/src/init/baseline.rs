//! Tries the draft's baseline, and completes the draft from what that shows.

use std::path::Path;

use anyhow::Result;
use scenarios::history::{EntryKind, History};

use super::Draft;
use super::approval::Approval;
use super::effects::Effects;
use super::observation::{has_open_call, last_evidence};
use super::trial::run;
use crate::project::Subject;

/// Returns the last run, which is of the config as it then stands, unless that cannot get past an approval.
pub async fn complete(folder: &Path, draft: &mut Draft) -> Result<History> {
    let mut tried = run(folder, draft).await?;
    let Some(usual) = draft.without_calls.take() else { return Ok(tried.1) };
    if let Some(invocation) = &mut draft.invocation {
        draft.approval = Approval::notice(&tried.1, &usual, invocation)?;
        if draft.approval.is_some() && !invocation.approve.is_empty() {
            tried = run(folder, draft).await?;
        }
    }
    // Some tools refuse a call that leaves out an argument which could be null.
    let has_failed = |what: &EntryKind| matches!(what, EntryKind::ToolResult(result) if result.failed);
    if tried.1.entries.iter().any(|entry| has_failed(&entry.what)) && draft.complete_calls(true) {
        tried = run(folder, draft).await?;
    }
    let pauses = draft.approval.as_ref().map(|approval| approval.pauses(&tried.1)).unwrap_or_default();
    draft.effects = Effects::of(&tried.1, &usual, &pauses);
    // A run that stopped at a call does not show how a task ends.
    let has_ended = !has_open_call(&tried.1) && !draft.waits();
    last_evidence(if has_ended { &tried.1 } else { &usual }).inspect(|evidence| draft.learn_claims(evidence));
    match draft.waits() || is_same(draft, &tried.0)? {
        true => Ok(tried.1),
        false => Ok(run(folder, draft).await?.1),
    }
}

/// Whether the draft would be judged as `subject` was. An idempotency key that was never sent changed nothing.
fn is_same(draft: &Draft, subject: &Subject) -> Result<bool> {
    let (new, old) = (draft.config()?, &subject.project.config);
    Ok(new.app == old.app && new.tasks == old.tasks && draft.effects.reads.is_empty())
}
