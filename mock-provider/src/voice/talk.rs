//! What the model makes of a spoken conversation, beyond its script.

use scenarios::history::{Call, EntryKind, Purpose};
use scenarios::script::{Content, DELEGATION, GIVING_UP, STATUS_QUESTION, resembles};
use serde_json::Value;

use crate::context::Context;
use crate::json::strings_in;
use crate::model::{ContextItem, Model, ModelStep};

const GREETING: &str = "Hello, how can I help?";
const STILL_WORKING: &str = "One moment, I am still working on that.";
/// A shorter argument would be found in any text.
const SHORTEST_ARGUMENT: usize = 3;

pub(crate) fn say(text: &str, last: bool) -> ModelStep {
    ModelStep::Say { text: text.to_owned(), last }
}

/// Whether a user's `message` is in any of `texts`.
pub(crate) fn holds<'a>(mut texts: impl Iterator<Item = &'a str>, message: &str) -> bool {
    texts.any(|text| Content::new("", text).has_message(message))
}

/// What the model says where its script has nothing to go on. `is_running` tells the calls that the
/// application has been handed in this session.
pub(crate) fn stock_reply(
    talk: &[ContextItem],
    is_running: impl Fn(&str) -> bool,
    model: &Model,
) -> Option<ModelStep> {
    let Some(&(asked, ..)) = model.requests(talk).last() else {
        return match talk.iter().rev().find_map(ContextItem::users_text) {
            None => Some(say(GREETING, false)),
            Some(text) => (text == STATUS_QUESTION).then(|| say(GIVING_UP, true)),
        };
    };
    let has_result = |call: &String| talk.iter().any(|item| item.is_result_of(call));
    let is_open = |item: &ContextItem| matches!(item, ContextItem::Call { id, .. } if is_running(id) && !has_result(id));
    talk[asked..].iter().any(is_open).then(|| say(STILL_WORKING, false))
}

/// The model's context, from a session's `items` and the `notes` that the application has added as text.
pub(crate) fn context_of(
    items: impl Iterator<Item = ContextItem>,
    notes: &[&str],
    context: &Context<'_>,
) -> Vec<ContextItem> {
    let mut talk = Vec::from_iter(items);
    // A restored session may have the earlier conversation only as a summary or a transcript.
    let in_notes = |note: &&&str| !context.model.recognise(note).is_empty();
    if let Some(note) = notes.iter().find(in_notes).filter(|_| asks_about_unknown(&talk, context.model)) {
        talk.insert(0, ContextItem::User((*note).to_owned()));
    }
    add_noted_results(&mut talk, notes, context);
    talk
}

fn asks_about_unknown(talk: &[ContextItem], model: &Model) -> bool {
    model.requests(talk).is_empty()
        && talk.iter().filter_map(ContextItem::users_text).any(|text| text == STATUS_QUESTION)
}

/// After a restore, an application may tell the model in words what became of an earlier session's call. A real
/// model would understand them. This one takes a note on a call for its result, if that call has worked.
fn add_noted_results(talk: &mut Vec<ContextItem>, notes: &[&str], context: &Context<'_>) {
    let Some(&(_, task, Purpose::Task)) = context.model.requests(talk).last() else { return };
    let own = &context.model.script.tasks[task];
    let scripted = || own.moves().filter_map(|step| step.say.as_deref()).chain([own.message.as_str()]);
    let without_script =
        |note: &&str| scripted().fold((*note).to_owned(), |note, words| note.replace(words, ""));
    let notes = Vec::from_iter(notes.iter().map(without_script).filter(|note| !note.trim().is_empty()));
    let earlier = context
        .model
        .calls
        .values()
        .filter(|call| call.task.as_deref() == Some(task) && call.tool != DELEGATION);
    for call in earlier.filter(|_| !notes.is_empty()) {
        let has_result = talk.iter().any(|item| item.is_result_of(&call.id));
        if !has_result && notes.iter().any(|note| reports_success(note, call, context)) {
            talk.extend([
                ContextItem::call(call),
                ContextItem::Result { id: call.id.clone(), failed: false },
            ]);
        }
    }
}

fn reports_success(note: &str, call: &Call, context: &Context<'_>) -> bool {
    let (script, arguments) = (&context.model.script, Value::Object(call.args.clone()));
    let mut usual = script.usual_results.get(&call.tool).into_iter().flatten();
    let has_usual_words = usual.any(|usual| !resembles(usual, "") && resembles(usual, note));
    let mut names = strings_in(&arguments)
        .into_iter()
        .filter(|value| value.len() >= SHORTEST_ARGUMENT)
        .chain([&*call.id]);
    if !has_usual_words && !names.any(|name| Content::new("", note).mentions(name)) {
        return false;
    }
    let happened = |is_it: &dyn Fn(&EntryKind) -> bool| {
        context.recorder.entries().iter().any(|entry| is_it(&entry.what))
    };
    let effects = call.task.iter().flat_map(|task| script.effects_of(task, &call.tool));
    let mut seen = effects.filter(|each| each.effect.service.is_some()).peekable();
    match seen.peek() {
        Some(_) => seen.all(|each| {
            happened(&|what| matches!(what, EntryKind::Commit(commit) if commit.effect == each.id))
        }),
        None => {
            has_usual_words
                || happened(
                    &|what| matches!(what, EntryKind::ToolResult(result) if result.call == call.id && !result.failed),
                )
        }
    }
}
