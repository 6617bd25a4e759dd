//! Other text in braces stays text, but a placeholder of ours that has no value can only be a mistake.

use serde_json::Value;

use crate::config::{Config, OtherVendor};
use crate::placeholders;
use crate::source::{Checked, Mistake, suggest};

pub(super) fn validate(config: &Config) -> Checked {
    walk(&serde_json::to_value(config).unwrap_or_default(), &mut Vec::new(), config)
}

fn walk<'a>(value: &'a Value, path: &mut Vec<&'a str>, config: &Config) -> Checked {
    match value {
        Value::String(text) => placeholders::names(text)
            .find_map(|name| lack(name, path, config))
            .map_or(Ok(()), |(message, help)| Err(Mistake::new(path, message, help))),
        Value::Array(items) => items.iter().try_for_each(|item| walk(item, path, config)),
        Value::Object(fields) => fields.iter().try_for_each(|(key, field)| {
            path.push(key);
            walk(field, path, config)?;
            path.pop();
            Ok(())
        }),
        _ => Ok(()),
    }
}

/// The place of the service that `name` stands for, with its URL, its `.host`, its `.port` or its `.messages`.
fn service_index(name: &str, config: &Config) -> Option<usize> {
    let is_mail = |name: &&str| config.services.get(*name).is_some_and(|service| service.kind.is_some());
    let mailbox = name.strip_suffix(".messages").filter(is_mail);
    let part_of = || name.strip_suffix(".host").or(name.strip_suffix(".port")).or(mailbox);
    config.services.get_index_of(name).or_else(|| config.services.get_index_of(part_of()?))
}

/// Why `name` has no value at `path`, and the fix.
fn lack(name: &str, path: &[&str], config: &Config) -> Option<(String, String)> {
    let no_value = |has_value: bool, help: &str| {
        (!has_value).then(|| (format!("{{{name}}} has no value here"), help.to_owned()))
    };
    let is_action = matches!(
        path,
        ["app", ..]
            | ["invariants", _, "check", ..]
            | ["tasks", _, "meanwhile", ..]
            | ["tasks", _, "effects", _, "count", ..]
    );
    let of_service = match path {
        ["services", service, "start" | "env", ..] => config.services.get_index_of(*service),
        _ => None,
    };
    match name.split_once('.').unwrap_or((name, "")) {
        ("user", field) if !field.is_empty() => {
            let lacking = config.users.iter().find(|(_, fields)| !fields.contains_key(field));
            let user =
                lacking.map(|(user, _)| user.as_str()).or(config.users.is_empty().then_some("NAME"))?;
            Some((
                format!("a user has no `{field}`"),
                format!("add `{field} = \"...\"` under [users.{user}]"),
            ))
        }
        ("services", service) if !service.is_empty() => match service_index(service, config) {
            Some(index) => no_value(
                of_service.is_none_or(|own| index < own),
                "a service knows only those that are declared above it",
            ),
            None => Some((
                format!("there is no [services.{service}]"),
                suggest(service, config.services.keys().map(String::as_str)),
            )),
        },
        ("provider", "") => None,
        ("provider", "proxy") => no_value(
            config.has_proxy(),
            "there is a proxy only with `intercept` under [provider], or a service's `hosts`",
        ),
        ("provider", "ca") => no_value(
            config.has_authority(),
            "there is a certificate authority only with `tls` or `intercept` under [provider], a service's `hosts`, or mail",
        ),
        ("provider", part) if OtherVendor::named(part).is_some() => None,
        ("provider", part) => {
            let parts = ["ca", "proxy"].into_iter().chain(OtherVendor::ALL.map(OtherVendor::name));
            Some((format!("the provider has no `{part}`"), suggest(part, parts)))
        }
        ("port", "") if is_action => no_value(
            config.app.listens() || config.app.captured_names().any(|captured| captured == name),
            "add `start` to [app], and pass it \"{port}\" or name its fixed `port`",
        ),
        ("request" | "message", "") => {
            no_value(of_service.is_none(), "a service starts before any request is made")
        }
        _ => None,
    }
}
