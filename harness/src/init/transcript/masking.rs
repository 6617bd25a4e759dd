//! Keeps the credentials in a saved conversation out of the config, which people commit.

use std::sync::LazyLock;

use mock_provider::SavedTurn;
use regex::Regex;
use scenarios::secrets::Secrets;
use serde_json::{Value, json};

use crate::cassettes::file::Exchange;

/// Keys and tokens that are known by their form alone.
static WELL_KNOWN: LazyLock<Regex> = LazyLock::new(|| {
    let prefixed = r"(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|xox[abps]-|AIza)[\w-]{20,}";
    let pattern = format!(r"(?-u)\b(?:{prefixed}|AKIA[A-Z0-9]{{16}}|eyJ[\w-]{{8,}}\.[\w-]{{8,}}\.[\w-]+)");
    Regex::new(&pattern).expect("the pattern is valid")
});

pub fn learn_text(secrets: &Secrets, text: &str) {
    secrets.learn_named("", text);
}

pub fn learn_exchange(secrets: &Secrets, exchange: &Exchange) {
    learn_text(secrets, exchange.url.as_str());
    for message in [&exchange.request, &exchange.reply] {
        for (name, value) in message.headers.iter().filter(|(name, _)| !name.contains("idempotency")) {
            secrets.learn_header(name, value);
            secrets.learn_named(name, value);
        }
        learn_text(secrets, str::from_utf8(&message.body).unwrap_or_default());
    }
}

/// Returns whether the turn held a credential.
pub fn mask(secrets: &Secrets, turn: &mut SavedTurn) -> bool {
    let before = json!([turn.message, turn.steps]);
    learn_value(secrets, "", &before);
    turn.message = secrets.mask(&turn.message);
    for step in turn.steps.iter_mut().flatten() {
        step.say = step.say.as_deref().map(|words| secrets.mask(words));
        step.args.values_mut().for_each(|value| mask_value(secrets, value));
    }
    before != json!([turn.message, turn.steps])
}

fn learn_value(secrets: &Secrets, name: &str, value: &Value) {
    match value {
        Value::String(text) => {
            let lower = name.to_lowercase();
            // An argument such as `issue_key` names a record.
            let is_id = lower.ends_with("key")
                && !["api", "secret", "access", "private"].iter().any(|word| lower.contains(word));
            secrets.learn_header(name, text);
            secrets.learn_named(if is_id { "" } else { name }, text);
            WELL_KNOWN.find_iter(text).for_each(|key| secrets.learn("key", key.as_str()));
        }
        Value::Array(items) => items.iter().for_each(|item| learn_value(secrets, name, item)),
        Value::Object(members) => {
            members.iter().for_each(|(name, member)| learn_value(secrets, name, member))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn mask_value(secrets: &Secrets, value: &mut Value) {
    match value {
        Value::String(text) => *text = secrets.mask(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_value(secrets, item)),
        Value::Object(members) => members.values_mut().for_each(|member| mask_value(secrets, member)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
