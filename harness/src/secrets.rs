//! Keeps the values of `pass_env` out of everything that is written or shown.

use scenarios::config::App;
use scenarios::history::{Happening, History};
use serde_json::Value;

const MASK: &str = "[masked]";
/// A shorter value is a switch, not a secret, and masking it would garble the record.
const SHORTEST: usize = 6;

pub fn mask(history: &mut History, app: &App) {
    let mut secrets: Vec<String> = app.pass_env.iter().filter_map(|name| std::env::var(name).ok()).collect();
    secrets.retain(|secret| secret.len() >= SHORTEST);
    if secrets.is_empty() {
        return;
    }
    let encoded = |secret: &String| {
        let quoted = Value::from(secret.as_str()).to_string();
        [
            quoted[1..quoted.len() - 1].to_owned(),
            url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        ]
    };
    secrets.extend(secrets.iter().flat_map(encoded).collect::<Vec<_>>());
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    for entry in &mut history.entries {
        let mut json = serde_json::to_value(&entry.what).unwrap_or_default();
        mask_strings(&mut json, &secrets);
        entry.what = serde_json::from_value(json).unwrap_or_else(|_| Happening::Trouble {
            text: "a value in `pass_env` is one of faultdrill's own words; move it to [app] env".to_owned(),
        });
    }
}

fn mask_strings(value: &mut Value, secrets: &[String]) {
    match value {
        Value::String(text) => {
            *text = secrets.iter().fold(std::mem::take(text), |text, secret| text.replace(secret, MASK))
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask_strings(item, secrets)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask_strings(field, secrets)),
        _ => {}
    }
}
