//! Why a baseline with a voice session did not finish.

use scenarios::claim::Claim;
use scenarios::history::EntryKind;

use crate::query::Run;
use crate::text::excerpt;

pub(super) fn causes(run: &Run<'_>) -> Option<String> {
    let has_session =
        run.requests().any(|(_, request)| request.model.as_ref().is_some_and(|model| model.voice));
    let delegates = run.task(&run.header.task).is_some_and(|task| task.delegates());
    if !has_session {
        return delegates.then(|| {
            "the task has a `delegate` step, and the application started no GPT-Live session".to_owned()
        });
    }
    let has_user = run.all().any(|(_, what)| matches!(what, EntryKind::Speech(speech) if speech.by_user))
        || run.prompts().any(|prompt| prompt.holds(&run.header.task));
    if !has_user {
        return Some(
            "the user never spoke: they do once the session gets audio and the application is idle, or with turn detection off \
             at a commit; stream silence or a file to it, or have it type {message}"
                .to_owned(),
        );
    }
    let claimed = run.final_claim().filter(|claimed| matches!(claimed.claim, None | Some(Claim::Unknown)))?;
    let heard = claimed.evidence.spoken.lines().next_back()?;
    Some(format!(
        "the user last heard \"{}\"; if that says that the task is done, match it with [app] claims.finished = {{ spoken = \"...\" }}",
        excerpt(heard)
    ))
}
