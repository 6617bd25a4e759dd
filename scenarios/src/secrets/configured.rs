//! The secrets that a config names or holds.

use serde_json::Value;

use super::Secrets;
use crate::config::Config;
use crate::placeholders::{self, Placeholders};
use crate::script::plain;

impl Secrets {
    /// Whether an entry of `redact` is a variable's name.
    pub fn is_variable(entry: &str) -> bool {
        entry.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    }

    /// Learns what `config` calls secret. `inherited` looks a variable up in our own environment.
    pub fn learn_config(
        &self,
        config: &Config,
        values: &Placeholders,
        inherited: impl Fn(&str) -> Option<String>,
    ) {
        let as_user = |(name, fields): (&String, &indexmap::IndexMap<String, Value>)| {
            let values = values.clone().with("user", name);
            fields
                .iter()
                .fold(values, |values, (field, value)| values.with(format!("user.{field}"), plain(value)))
        };
        let users: Vec<Placeholders> = config.users.iter().map(as_user).chain([values.clone()]).collect();
        let fillings = |text: &str| -> Vec<String> {
            let filled = users.iter().map(|values| values.fill(text));
            filled.filter(|filled| !placeholders::names(filled).any(may_be_placeholder)).collect()
        };
        for name in config.app.pass_env.iter().chain(&config.app.redact) {
            let tables = config.services.values().map(|service| &service.env).chain([&config.app.env]);
            let set = tables.filter_map(|env| env.get(name)).flat_map(|value| fillings(value));
            inherited(name).into_iter().chain(set).for_each(|value| self.learn(name, &value));
        }
        // Whoever lists something that is no variable's name means the thing itself.
        config
            .app
            .redact
            .iter()
            .filter(|entry| !Self::is_variable(entry))
            .for_each(|entry| self.learn("redact", entry));
        let upstreams =
            config.services.values().filter_map(|service| url::Url::parse(service.upstream.as_ref()?).ok());
        upstreams.for_each(|url| self.learn("password", url.password().unwrap_or_default()));
        let is_constant = |text: &str| !placeholders::names(text).any(may_be_placeholder);
        each_text(&serde_json::to_value(config).unwrap_or_default(), "", "", &mut |table, key, text| match (
            table, key,
        ) {
            ("webhook", "secret") => {
                for secret in fillings(text) {
                    self.learn("webhook", &secret);
                    self.learn("webhook", secret.trim_start_matches("whsec_"));
                }
            }
            ("headers", name) => fillings(text).iter().for_each(|value| self.learn_header(name, value)),
            ("capture" | "expect", _) => {}
            ("env", name) if is_constant(text) => self.learn_named(name, text),
            (table, name) if is_constant(text) && config.users.contains_key(table) => {
                self.learn_named(name, text)
            }
            (_, name) if is_constant(text) && super::names::is_password(name) => self.learn(name, text),
            _ => self.learn_from_text(text),
        });
    }
}

/// Calls `visit` with each string, its key, and the key of the table that holds it.
fn each_text(value: &Value, table: &str, key: &str, visit: &mut dyn FnMut(&str, &str, &str)) {
    match value {
        Value::String(text) => visit(table, key, text),
        Value::Array(items) => items.iter().for_each(|item| each_text(item, table, key, visit)),
        Value::Object(fields) => fields.iter().for_each(|(name, field)| each_text(field, key, name, visit)),
        _ => {}
    }
}

/// A value that still waits for a placeholder is no secret yet. Other braces may be part of one.
fn may_be_placeholder(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_lowercase() || "._-".contains(c))
}
