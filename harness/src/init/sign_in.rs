//! Connects requests that are sent in order: each gets the token and the ids that those before it yield.

use anyhow::{Result, bail};
use reports::printable;
use scenarios::claim::Evidence;
use scenarios::config::ActionStep;
use scenarios::placeholders;
use serde_json::json;

use super::captures;

/// The placeholders that have a value without a capture. So has `{case}`, unless the application makes its own ids.
const BUILT_IN: [&str; 7] = ["message", "request", "user", "state", "port", "provider", "services"];

/// The placeholders in `part` that only a capture can fill.
pub fn wanted(part: &impl serde::Serialize) -> Vec<String> {
    let text = json!(part).to_string();
    let is_own = |name: &&str| !BUILT_IN.contains(&name.split('.').next().unwrap_or_default());
    placeholders::names(&text).filter(is_own).map(str::to_owned).collect()
}

/// A --header with a captured value is not for the first request, before which there is none.
pub fn drop_early_headers(steps: &mut [ActionStep]) {
    if let [first, _, ..] = steps {
        first.headers.retain(|_, value| wanted(value).iter().all(|name| name == "case"));
    }
}

/// Captures from `replies`, which are those of the first steps, what the step after them needs.
pub fn connect(steps: &mut [ActionStep], replies: &[Evidence]) -> Result<()> {
    let (earlier, later) = steps.split_at_mut(replies.len());
    let step = &later[0];
    for name in wanted(&(&step.path, &step.headers, &step.json)) {
        if earlier.iter().any(|step| step.capture.contains_key(&name)) {
            continue;
        }
        let is_in_address = wanted(&(&step.path, &step.headers)).contains(&name);
        let newest_first = || replies.iter().enumerate().rev();
        // A login's `id` is its user's, so `{case}` takes one only from the request that it lies under.
        let is_its_id = |index: &usize| match name.as_str() {
            "token" => replies[*index].documents().is_empty(),
            "case" => step
                .path
                .iter()
                .zip(&earlier[*index].path)
                .any(|(path, parent)| path.starts_with(&format!("{parent}/{{case}}"))),
            _ => is_in_address,
        };
        let found = newest_first().find_map(|(index, reply)| Some((index, captures::named(&name, reply)?)));
        let by_id = || {
            newest_first()
                .filter(|(index, _)| is_its_id(index))
                .find_map(|(index, reply)| Some((index, captures::id(reply)?)))
        };
        match found.or_else(by_id) {
            Some((index, pattern)) => drop(earlier[index].capture.insert(name, pattern)),
            // Braces in a body may be part of the message.
            None if name == "case" || !is_in_address => {}
            None => return missing(&name, replies),
        }
    }
    let last = replies.len() - 1;
    pass_token(&mut steps[last..], &replies[last]);
    Ok(())
}

/// If the `reply` to the first step has a token, the others send it.
pub fn pass_token(steps: &mut [ActionStep], reply: &Evidence) {
    let ([login, later @ ..], Some(token)) = (steps, captures::named("token", reply)) else { return };
    let is_named = later.iter().any(|step| step.sends("token"));
    if is_named
        || !(login.capture.values().any(|captured| *captured == token) || later.iter().any(has_authorization))
    {
        login.capture.insert("token".to_owned(), token);
        later.iter_mut().filter(|_| !is_named).for_each(send_token);
    }
}

pub fn missing(name: &str, replies: &[Evidence]) -> Result<()> {
    let fields: Vec<String> = replies.iter().flat_map(captures::names).collect();
    let fields = if fields.is_empty() { "none".to_owned() } else { printable(&fields.join(", ")) };
    bail!("no reply has a field for {{{name}}}; name the placeholder after one of theirs: {fields}")
}

fn has_authorization(step: &ActionStep) -> bool {
    step.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"))
}

fn send_token(step: &mut ActionStep) {
    step.headers.insert("Authorization".to_owned(), "Bearer {token}".to_owned());
}

/// Gives `step` the headers that `signed_in` has and it lacks.
pub fn share_headers(signed_in: &ActionStep, step: &mut ActionStep) {
    for (name, value) in &signed_in.headers {
        step.headers.entry(name.clone()).or_insert_with(|| value.clone());
    }
}
