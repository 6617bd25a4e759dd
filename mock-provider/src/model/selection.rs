//! Selects the script that a context asks for.

use scenarios::config::Step;
use scenarios::history::{Heard, Purpose};
use scenarios::script::{ASIDE_TASK, find_reworded};

use super::{ContextItem, Model, Prompt};

pub(crate) enum Selection<'a> {
    /// `since` is the place in the context from which results count.
    Task {
        name: &'a str,
        since: usize,
    },
    FollowUp,
    /// A title, a guardrail or a specialist, with its helper's steps if it has any.
    Side {
        steps: &'a [Step],
        since: usize,
    },
    /// The task's tools are offered, but no input holds a task's message.
    Unscripted,
}

impl Model {
    pub fn select_script(&self, prompt: &Prompt<'_>) -> Selection<'_> {
        let context = prompt.context;
        let last_input = context.iter().rposition(|item| matches!(item, ContextItem::User(_))).unwrap_or(0);
        let side = |steps| Selection::Side { steps, since: last_input };
        if !self.script.helpers.is_empty() {
            let schema = prompt.schema.map(ToString::to_string).unwrap_or_default();
            let mut helpers = self.script.helpers.values();
            if let Some(helper) =
                helpers.find(|each| each.when.is_match(prompt.instructions) || each.when.is_match(&schema))
            {
                return side(&helper.model);
            }
        }
        let requests = self.requests(context);
        let Some(&(mut since, name, purpose)) = requests.last() else {
            let offers_any =
                self.script.tasks.values().any(|task| prompt.tools.iter().any(|tool| task.calls(tool)));
            return if offers_any { Selection::Unscripted } else { side(&[]) };
        };
        let task = &self.script.tasks[name];
        let needs_tools = task.moves().any(|step| step.call.is_some() && !step.optional);
        // Many applications leave the tools out of the request that carries the last result.
        let answers_call = matches!(context.last(), Some(ContextItem::Result { .. }));
        if needs_tools && !answers_call && !prompt.tools.iter().any(|tool| task.calls(tool)) {
            return side(&[]);
        }
        if purpose == Purpose::FollowUp {
            // A call that waited for its approval has its result after any message that came meanwhile.
            let asked = requests.iter().rfind(|ask| (ask.1, ask.2) == (name, Purpose::Task));
            return match asked.filter(|_| answers_call && task.approved_effects().next().is_some()) {
                Some(&(since, ..)) => Selection::Task { name, since },
                None => Selection::FollowUp,
            };
        }
        for &(earlier, ..) in
            requests.iter().rev().skip(1).take_while(|ask| (ask.1, ask.2) == (name, purpose))
        {
            if !context[earlier..since].contains(&ContextItem::Interrupted) {
                break;
            }
            since = earlier;
        }
        Selection::Task { name, since }
    }

    /// Whether `text` asks for no work, so that a model finishes what it is doing before it answers.
    pub fn asks_no_work(&self, text: &str) -> bool {
        self.recognise(text)
            .last()
            .is_some_and(|(task, purpose)| *purpose == Purpose::FollowUp || *task == ASIDE_TASK)
    }

    /// Some frameworks follow each result with a user message of their own, such as "Analyze the result". It
    /// neither interrupts the work nor gives a failed call new tries.
    pub fn drop_remarks_on_results(&self, context: &mut Vec<ContextItem>) {
        let mut next = 0;
        while let Some(items) = context.get(next..next + 3) {
            match items {
                [ContextItem::Result { .. }, ContextItem::Interrupted, ContextItem::User(text)]
                    if self.recognise(text).is_empty() =>
                {
                    context.drain(next + 1..next + 3);
                }
                _ => next += 1,
            }
        }
    }

    pub fn is_side(&self, prompt: &Prompt<'_>) -> bool {
        matches!(self.select_script(prompt), Selection::Side { .. })
    }

    /// Every task message and follow-up in `text`, in order. Some applications paste a transcript.
    pub fn recognise(&self, text: &str) -> Vec<(&str, Purpose)> {
        self.find_requests(text).into_iter().map(|(_, name, purpose)| (name, purpose)).collect()
    }

    /// The same, each with its span in `text`.
    pub(super) fn find_requests(&self, text: &str) -> Vec<((usize, usize), &str, Purpose)> {
        let find_all = |find: fn(&str, &str) -> Option<(usize, usize)>| {
            let mut found = Vec::new();
            for (name, task) in &self.script.tasks {
                for (words, purpose) in
                    [(Some(&task.message), Purpose::Task), (task.follow_up.as_ref(), Purpose::FollowUp)]
                {
                    let span = words.and_then(|words| find(text, words.trim()));
                    found.extend(span.map(|span| (span, name.as_str(), purpose)));
                }
            }
            found
        };
        // Two messages may differ only in what the second way disregards.
        let mut found =
            Some(find_all(find)).filter(|found| !found.is_empty()).unwrap_or_else(|| find_all(find_reworded));
        found.sort_by_key(|((start, end), ..)| (*start, std::cmp::Reverse(*end)));
        // One task's message may be part of another's; the longer one was meant.
        found.dedup_by(|inner, outer| inner.0.1 <= outer.0.1);
        found
    }

    /// Each task message and follow-up in `context`, with its place.
    pub fn requests(&self, context: &[ContextItem]) -> Vec<(usize, &str, Purpose)> {
        let mut requests = Vec::new();
        for (position, item) in context.iter().enumerate() {
            if let ContextItem::User(text) = item {
                requests.extend(
                    self.recognise(text).into_iter().map(|(name, purpose)| (position, name, purpose)),
                );
            }
        }
        requests
    }

    /// What users said in `context`, for the history.
    pub fn heard(&self, context: &[ContextItem]) -> Vec<Heard> {
        let requests = self.requests(context);
        let heard = |(index, &(start, task, purpose)): (usize, &(usize, &str, Purpose))| {
            let work = &context[start..requests.get(index + 1).map_or(context.len(), |next| next.0)];
            let failed = work.iter().any(|item| {
                matches!(item, ContextItem::Interrupted | ContextItem::Result { failed: true, .. })
            });
            Heard { task: task.to_owned(), purpose, failed }
        };
        requests.iter().enumerate().map(heard).collect()
    }
}

/// The last place where `words` stand in `text`, as they are or quoted inside JSON.
fn find(text: &str, words: &str) -> Option<(usize, usize)> {
    let span = |form: &str| text.rfind(form).map(|start| (start, start + form.len()));
    span(words).or_else(|| {
        let quoted = serde_json::Value::from(words).to_string();
        let quoted = &quoted[1..quoted.len() - 1];
        let escape = |unit: u16| match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        };
        span(quoted).or_else(|| span(&quoted.encode_utf16().map(escape).collect::<String>()))
    })
}
