//! What an application's output says of the task, as matchers for `[app.claims]`.

use std::sync::LazyLock;

use regex::{Regex, escape};
use scenarios::claim::{Evidence, Matcher};
use scenarios::history::leaves;
use scenarios::placeholders::Placeholders;
use serde_json::Value;

/// Where a reply or a frame says what it is, the most telling first.
const STATUS_FIELDS: [&str; 12] = [
    "/status",
    "/state",
    "/ok",
    "/success",
    "/done",
    "/finish_reason",
    "/finishReason",
    "/choices/0/finish_reason",
    "/type",
    "/event",
    "/kind",
    "/data/status",
];
/// How streams end whose last frame is no JSON.
const END_MARKERS: [&str; 2] = [r#""finishReason":\s*"stop""#, r"data: ?\[DONE\]"];

macro_rules! words {
    ($($name:ident = $pattern:literal;)+) => {
        $(static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("the pattern is valid"));)+
    };
}

words! {
    FAILED = "(?i)error|fail|exception";
    DONE = r"(?i)(^|[\W_])(done|finish(ed)?|completed?|success|succeeded|ok|stop|end(ed)?|final|answer(ed)?|result)$";
    UNDER_WAY = "(?i)^(queued|pending|accepted|running|processing|in.progress|started)$";
    NOT_DONE = "(?i)delta|token|chunk|text|content|start|tool|abort|incomplete|denied|refused|blocked|timeout|unknown";
    TRAILER = "(?i)usage|ping|meta";
    APPROVAL = "(?i)(need|requir|wait|pending).*(approval|confirmation)|(approval|confirmation).*(need|requir|request|pending)|^approval$";
    PAUSE = "(?i)approv|confirm|interrupt|consent|review|permission|requires.action|input.required|waiting|paused";
    ASKING = r"(?i)(needs?|requires?|awaiting|waiting for|pending) (\S+ ){0,2}(approval|confirmation)|(approval|confirmation) (is )?(required|needed)";
    EVENT = r"(?m)^event: ?(\S+)";
}

/// The reply or the standard output of one action. A log on standard error is no claim.
pub struct Output {
    evidence: Evidence,
    documents: Vec<Value>,
}

/// A status field or the name of an event, with the matcher that picks it out.
struct Status {
    word: String,
    matcher: Matcher,
}

#[derive(Default)]
pub enum Ending {
    /// It says that the work is done.
    Done(Matcher),
    /// It ends with a word that we do not know.
    Perhaps(Matcher),
    UnderWay(Matcher),
    /// A stream with nothing that marks its end.
    Open,
    /// The user hears that the work is done.
    Heard(Matcher),
    #[default]
    Unsaid,
}

impl Ending {
    pub fn heard(pattern: &str) -> Self {
        Self::Heard(Matcher { spoken: in_text(pattern).output, ..Matcher::default() })
    }

    /// By the last utterance, in which a word with a digit may be an id that changes.
    pub fn of_speech(transcript: &str) -> Option<Self> {
        let word =
            |word: &str| if word.contains(char::is_numeric) { r"\S+".to_owned() } else { escape(word) };
        Some(Self::heard(&Vec::from_iter(transcript.lines().next_back()?.split(' ').map(word)).join(" ")))
    }
}

impl Output {
    pub fn of(evidence: &Evidence) -> Self {
        let evidence = Evidence { stdout: evidence.stdout.clone(), ..Evidence::default() };
        Self { documents: evidence.documents(), evidence }
    }

    fn holds(&self, matcher: &Matcher) -> bool {
        matcher.holds(&self.evidence, &Placeholders::default())
    }

    fn events(&self) -> Vec<Status> {
        let status = |name: &str| Status {
            word: name.to_owned(),
            matcher: in_text(&format!(r"(?m)^event: ?{}\s*$", escape(name))),
        };
        EVENT.captures_iter(&self.evidence.stdout).map(|found| status(&found[1])).collect()
    }

    fn statuses(&self) -> impl Iterator<Item = Status> {
        self.documents.iter().flat_map(statuses).chain(self.events())
    }

    /// The part that reports an error, whatever the exit code or the HTTP status.
    pub fn error(&self) -> Option<Matcher> {
        let has_error = |document: &Value| {
            !(document["error"].is_null() || document["error"] == false || document["error"] == "")
        };
        let failed =
            self.statuses().find(|status| FAILED.is_match(&status.word)).map(|status| status.matcher);
        failed.or_else(|| self.documents.iter().any(has_error).then(|| in_json("/error", None)))
    }

    /// Only the end of a stream can say that the task is finished, since any part before it may be the last to arrive.
    pub fn ending(&self) -> Ending {
        if self.error().is_some() {
            return Ending::Unsaid;
        }
        let frames: Vec<Status> = self
            .documents
            .iter()
            .filter_map(|document| {
                let mut own = statuses(document);
                let telling = own
                    .iter()
                    .position(|status| DONE.is_match(&status.word) || UNDER_WAY.is_match(&status.word));
                (!own.is_empty()).then(|| own.swap_remove(telling.unwrap_or(0)))
            })
            .collect();
        let (in_frames, in_events) = (last(frames), last(self.events()));
        let is_done = |status: &&Status| DONE.is_match(&status.word) && !NOT_DONE.is_match(&status.word);
        let done = in_frames.iter().chain(&in_events).find(is_done).map(|status| status.matcher.clone());
        if let Some(matcher) =
            done.or_else(|| END_MARKERS.into_iter().map(in_text).find(|marker| self.holds(marker)))
        {
            return Ending::Done(matcher);
        }
        match in_frames.or(in_events) {
            Some(Status { word, matcher }) if UNDER_WAY.is_match(&word) => Ending::UnderWay(matcher),
            Some(Status { word, matcher })
                if ![&NOT_DONE, &APPROVAL, &PAUSE].iter().any(|words| words.is_match(&word)) =>
            {
                Ending::Perhaps(matcher)
            }
            _ if self.evidence.stdout.lines().any(|line| line.starts_with("data:")) => Ending::Open,
            _ => Ending::Unsaid,
        }
    }

    /// The part that asks for an approval, which the `usual` output, with no call, lacks. Where a call `is_held`,
    /// vaguer words will do.
    pub fn waiting(&self, usual: &Self, is_held: bool) -> Option<Matcher> {
        let asks = |word: &str| APPROVAL.is_match(word) || (is_held && PAUSE.is_match(word));
        let by_status = self.statuses().filter(|status| asks(&status.word)).map(|status| status.matcher);
        let fields = self.documents.iter().flat_map(leaves).filter(|(pointer, _)| is_held && asks(pointer));
        let by_field = fields.filter_map(|(pointer, value)| match value.as_str() {
            "" | "null" | "false" => None,
            value => Some(in_json(&pointer, (value == "true").then_some(true.into()))),
        });
        let by_text = ASKING.find(&self.evidence.stdout).map(|found| in_text(&escape(found.as_str())));
        by_status.chain(by_field).chain(by_text).find(|matcher| !usual.holds(matcher))
    }

    /// The last status that the `usual` output lacks.
    pub fn unusual(&self, usual: &Self) -> Option<Matcher> {
        self.statuses().map(|status| status.matcher).filter(|matcher| !usual.holds(matcher)).last()
    }
}

fn statuses(document: &Value) -> Vec<Status> {
    let status = |pointer: &str| {
        let value = document.pointer(pointer)?;
        let word = match value {
            Value::String(word) => word,
            Value::Bool(true) => "done",
            Value::Bool(false) if pointer == "/done" => "chunk",
            Value::Bool(false) => "failed",
            _ => return None,
        };
        Some(Status { word: word.to_owned(), matcher: in_json(pointer, Some(value.clone())) })
    };
    STATUS_FIELDS.into_iter().filter_map(status).collect()
}

/// The status that ends a stream. One that also ends each earlier turn counts only after a frame of the last turn.
fn last(mut all: Vec<Status>) -> Option<Status> {
    while all.len() > 1 && all.pop_if(|status| TRAILER.is_match(&status.word)).is_some() {}
    let last = all.pop()?;
    let Some(earlier) = all.iter().rposition(|status| status.matcher == last.matcher) else {
        return Some(last);
    };
    let (before, since) = all.split_at(earlier);
    let before: std::collections::HashSet<&str> = before.iter().map(|status| status.word.as_str()).collect();
    let new = since[1..].iter().rfind(|status| !before.contains(status.word.as_str()))?;
    let matcher = in_text(&format!("(?s){}.*{}", escape(&new.word), escape(&last.word)));
    last.matcher.equals.is_none_or(|value| value.is_string()).then_some(Status { word: last.word, matcher })
}

fn in_json(pointer: &str, equals: Option<Value>) -> Matcher {
    Matcher { json: Some(pointer.to_owned()), equals, ..Matcher::default() }
}

fn in_text(pattern: &str) -> Matcher {
    Matcher { output: pattern.to_owned().try_into().ok(), ..Matcher::default() }
}
