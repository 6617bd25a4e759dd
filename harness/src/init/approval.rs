//! An application that stops to ask for an approval, and how the config then gives one.

use anyhow::Result;
use indexmap::IndexMap;
use scenarios::claim::{Evidence, Matcher};
use scenarios::config::ActionStep;
use scenarios::history::{EntryKind, History, Seq};
use scenarios::placeholders::Placeholders;
use scenarios::secrets::is_credential;
use serde_json::{Map, Value};

use super::claims::Output;
use super::observation::{has_open_call, last_evidence};
use super::{Invocation, captures, sign_in};

/// The starts of the names of the fields whose `true` is the approval itself.
const DECISIONS: [&str; 7] = ["accept", "allow", "approv", "confirm", "decision", "grant", "ok"];

pub struct Approval {
    pub waiting: Matcher,
    /// The user who asks and the approver, with their fields. Empty unless they sign in on one route.
    pub users: IndexMap<String, Map<String, Value>>,
}

impl Approval {
    /// None unless the run ended with a request for an approval. `usual` is a run with no call.
    pub fn notice(history: &History, usual: &History, invocation: &mut Invocation) -> Result<Option<Self>> {
        let has_called = history.entries.iter().any(|entry| matches!(entry.what, EntryKind::Call(_)));
        let Some((evidence, usual)) = last_evidence(history).zip(last_evidence(usual)).filter(|_| has_called)
        else {
            return Ok(None);
        };
        let (output, usual) = (Output::of(evidence), Output::of(usual));
        let expected =
            || output.unusual(&usual).filter(|_| !invocation.approve.is_empty() && output.error().is_none());
        let Some(waiting) = output.waiting(&usual, has_open_call(history)).or_else(expected) else {
            return Ok(None);
        };
        if invocation.decline.is_none() {
            invocation.decline = invocation.approve.last().and_then(refusal);
        }
        capture_ids(invocation, evidence)?;
        Ok(Some(Self { waiting, users: users(invocation) }))
    }

    /// Where the application asked for one.
    pub fn pauses(&self, history: &History) -> Vec<Seq> {
        let asks = |what: &EntryKind| matches!(what, EntryKind::Outcome { evidence, .. } if self.waiting.holds(evidence, &Placeholders::default()));
        history.entries.iter().filter(|entry| asks(&entry.what)).map(|entry| entry.seq).collect()
    }
}

/// Captures from the reply that asks whatever the approver has to send back.
fn capture_ids(invocation: &mut Invocation, reply: &Evidence) -> Result<()> {
    let Invocation { run, approve, .. } = invocation;
    let mut names = match approve.last() {
        Some(step) => sign_in::wanted(&(&step.command, &step.path, &step.json)),
        None => vec!["approval".to_owned()],
    };
    names.retain(|name| run.iter().chain(&*approve).all(|step| !step.capture.contains_key(name)));
    let is_only_id = names.iter().filter(|name| *name != "case").count() == 1;
    for name in names {
        let by_id = || {
            captures::named("approval", reply)
                .or(captures::id(reply))
                .filter(|_| is_only_id && name != "case")
        };
        match captures::named(&name, reply).or_else(by_id) {
            Some(pattern) => run
                .last_mut()
                .into_iter()
                .for_each(|step| drop(step.capture.insert(name.clone(), pattern.clone()))),
            None if name == "case" || approve.is_empty() => {}
            None => return sign_in::missing(&name, std::slice::from_ref(reply)),
        }
    }
    Ok(())
}

/// The same request with its decision made false, if it has exactly one.
fn refusal(approval: &ActionStep) -> Option<ActionStep> {
    let mut refusal = approval.clone();
    let is_decision = |name: &str| {
        DECISIONS.iter().any(|start| name.to_lowercase().trim_start_matches("is_").starts_with(start))
    };
    let mut decisions = refusal
        .json
        .as_mut()?
        .as_object_mut()?
        .iter_mut()
        .filter(|(name, value)| **value == true && is_decision(name));
    let (_, decision) = decisions.next().filter(|_| decisions.next().is_none())?;
    *decision = false.into();
    Some(refusal)
}

/// Makes one login of the asker's and the approver's, with placeholders for the fields in which they differ.
fn users(invocation: &mut Invocation) -> IndexMap<String, Map<String, Value>> {
    let [theirs, _, ..] = &mut invocation.approve[..] else { return IndexMap::new() };
    let own = invocation.run.iter_mut().find(|step| step.path == theirs.path);
    let (Some(Value::Object(own)), Some(Value::Object(theirs))) =
        (own.and_then(|step| step.json.as_mut()), &mut theirs.json)
    else {
        return IndexMap::new();
    };
    let differing: Vec<String> =
        own.keys().filter(|field| own.get(*field) != theirs.get(*field)).cloned().collect();
    let is_plain = |field: &String| {
        field.chars().all(|c| c.is_alphanumeric() || c == '_')
            && own[field].is_string()
            && theirs.get(field).is_some_and(Value::is_string)
    };
    let Some(naming) =
        differing.iter().find(|field| !is_credential(field)).filter(|_| differing.iter().all(is_plain))
    else {
        return IndexMap::new();
    };
    let whole = [&*own, &*theirs].map(|login| login[naming].as_str().unwrap_or_default().to_owned());
    let short = whole.clone().map(|name| name.split('@').next().unwrap_or_default().to_owned());
    let names = if short[0] == short[1] { whole.clone() } else { short };
    let is_name = |field: &String| field == naming && names == whole;
    let user = |(name, login): (&String, &mut Map<String, Value>)| {
        let mut fields = Map::new();
        for field in &differing {
            let placeholder = if is_name(field) { "{user}".to_owned() } else { format!("{{user.{field}}}") };
            let value = std::mem::replace(&mut login[field], placeholder.into());
            fields.extend((!is_name(field)).then(|| (field.clone(), value)));
        }
        (name.clone(), fields)
    };
    names.iter().zip([own, theirs]).map(user).collect()
}
