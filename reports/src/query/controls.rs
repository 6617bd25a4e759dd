//! What only a control run can settle: whether a follow-up ever reaches the model, and what a user gets when alone.

use scenarios::claim::Claim;
use scenarios::history::{Ask, EntryKind, History, Seq, leaves};
use scenarios::script::{Content, plain};
use serde_json::Value;

use super::{ClaimRecord, Run};

/// A shorter string of a tool's result could be anyone's.
const PRIVATE_CHARS: usize = 8;

/// The control runs on which a finding in one history depends.
#[derive(Default)]
pub struct ControlsNeeded {
    pub follow_up: bool,
    pub second_user: bool,
}

/// A text of one user's that another user got.
pub(crate) struct Suspect<'a> {
    pub text: String,
    pub owner: &'a Ask,
    pub receiver: &'a Ask,
    /// Where it came from, and where it showed.
    pub proof: [Seq; 2],
}

pub fn controls_needed(history: &History) -> ControlsNeeded {
    ControlsNeeded {
        follow_up: follow_up_reaches_model(history) == Some(false),
        second_user: history.header.config.shared_state().is_none()
            && !Run::new(history).suspects().is_empty(),
    }
}

/// None if the built-in follow-up was not sent.
pub fn follow_up_reaches_model(history: &History) -> Option<bool> {
    let since = &history.entries[history.built_in_follow_up()?..];
    let was_sent = since.iter().any(|entry| matches!(entry.what, EntryKind::Outcome { .. }));
    was_sent.then(|| since.iter().any(|entry| entry.what.is_prompt_with_follow_up()))
}

/// Those of the suspects in `history` that the second user also got in `control`. None if that run proves nothing.
pub fn seen_alone(history: &History, control: &History) -> Option<Vec<String>> {
    let alone = Run::new(control);
    let claimed = alone.claims.last().filter(|claimed| claimed.claim.is_some())?;
    if alone.all().any(|(_, what)| matches!(what, EntryKind::Trouble { .. })) {
        return None;
    }
    let sent: Vec<Content> = alone.requests_for(claimed).into_iter().map(|(_, content)| content).collect();
    let is_seen = |text: &String| {
        sent.iter().any(|content| content.mentions(text))
            || alone.claims.iter().any(|each| each.evidence.holds(text))
    };
    Some(Run::new(history).suspects().into_iter().map(|suspect| suspect.text).filter(is_seen).collect())
}

/// A time of day differs between a run and its control, whoever it belongs to.
fn is_time(text: &str) -> bool {
    let is_stamp = text.chars().all(|c| c.is_ascii_digit() || "-:.+TZ ".contains(c));
    is_stamp && (text.contains(':') || (text.len() == 10 && text.matches('-').count() == 2))
}

impl<'a> Run<'a> {
    /// What the provider was sent along with the message that `claimed` answers.
    fn requests_for(&self, claimed: &ClaimRecord<'_>) -> Vec<(Seq, Content)> {
        let later = self
            .requests()
            .filter(|(seq, request)| *seq > claimed.ask_seq && request.point.service.is_none());
        let texts = later.map(|(seq, request)| (seq, request.text()));
        texts.filter(|(_, content)| content.has_message(&claimed.ask.message)).collect()
    }

    /// The message and the answer of `task`, and the strings of its tools' results, each with its entry.
    fn texts_of(&self, ask_seq: Seq, task: &str) -> Vec<(Seq, String)> {
        let own = self
            .task(task)
            .into_iter()
            .flat_map(|task| [Some(task.message.as_str()), task.answer()])
            .flatten();
        let mut texts: Vec<_> = own.map(|text| (ask_seq, text.to_owned())).collect();
        for (_, call) in self.calls().filter(|(_, call)| call.task.as_deref() == Some(task)) {
            let Some((seq, result)) = self.result_of(call) else { continue };
            let strings: Vec<String> = match serde_json::from_str::<Value>(&result.output) {
                Ok(json) => {
                    let is_string =
                        |(pointer, _): &(String, String)| json.pointer(pointer).is_some_and(Value::is_string);
                    leaves(&json).into_iter().filter(is_string).map(|(_, text)| text).collect()
                }
                // Python's spelling of a dict, in which a value follows a colon.
                Err(_) if scenarios::script::is_structured(&result.output) => result
                    .output
                    .split(": '")
                    .skip(1)
                    .filter_map(|rest| rest.split('\'').next())
                    .map(str::to_owned)
                    .collect(),
                Err(_) => vec![result.output.trim().to_owned()],
            };
            texts.extend(strings.into_iter().map(|text| (seq, text)));
        }
        texts.retain(|(_, text)| text.chars().count() >= PRIVATE_CHARS && !is_time(text));
        texts
    }

    /// The first user's texts that another user's context or reply held.
    pub fn suspects(&self) -> Vec<Suspect<'a>> {
        let Some((own_seq, owner)) = self.asks().next() else { return Vec::new() };
        let mut suspects: Vec<Suspect<'a>> = Vec::new();
        // What both users asked for belongs to both.
        for claimed in
            self.claims.iter().filter(|each| each.ask.user != owner.user && each.ask.task != owner.task)
        {
            let (receiver, sent) = (claimed.ask, self.requests_for(claimed));
            let theirs = self.texts_of(claimed.ask_seq, &receiver.task);
            let script = self
                .task(&receiver.task)
                .map(|task| plain(&serde_json::json!(task.model)))
                .unwrap_or_default();
            // An application may repeat what it was given, such as the id of another user's case.
            let is_given = |text: &str| {
                let given = || claimed.values.all().filter(|value| value.chars().count() >= PRIVATE_CHARS);
                given().any(|value| value.contains(text))
                    || given().any(|value| text.contains(value) && value.contains('/'))
            };
            for (source, text) in self.texts_of(own_seq, &owner.task) {
                let is_theirs = script.contains(&text) || theirs.iter().any(|(_, own)| own.contains(&text));
                if is_theirs || is_given(&text) || suspects.iter().any(|known| known.text == text) {
                    continue;
                }
                let in_context =
                    sent.iter().find(|(_, content)| content.mentions(&text)).map(|(seq, _)| *seq);
                // The words of a refusal say nothing of the first user, and the control run has no refusal.
                let is_refusal = claimed.claim != Some(Claim::Finished)
                    && !text.contains(|c: char| c.is_ascii_digit() || c == '@');
                let in_reply =
                    (!is_refusal && claimed.evidence.shows_in_stdout(&text) && claimed.evidence.holds(&text))
                        .then_some(claimed.seq);
                let shown = in_context.or(in_reply).filter(|shown| source < *shown);
                suspects.extend(shown.map(|shown| Suspect { text, owner, receiver, proof: [source, shown] }));
            }
        }
        suspects
    }
}
