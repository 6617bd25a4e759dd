//! How the user runs the application, from the arguments of `init`.

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use scenarios::placeholders;
use scenarios::script::Content;
use serde_json::{Map, Value, json};

use crate::cli::InitArgs;

/// A shorter argument could appear in a prompt by chance.
const SHORTEST_PART: usize = 8;

#[derive(Clone)]
pub struct Invocation {
    /// A list of arguments, or the request to a server.
    pub run: Value,
    /// A server's command, and the path that answers once it is up.
    pub server: Option<(Value, String)>,
    pub port: Option<u16>,
    pub env: IndexMap<String, String>,
}

impl Invocation {
    pub fn of(args: &InitArgs) -> Result<Self> {
        let mut env = IndexMap::new();
        for setting in &args.env {
            let (name, value) = setting.split_once('=').context("write --env NAME=VALUE")?;
            env.insert(name.to_owned(), value.to_owned());
        }
        let command = json!(args.command);
        let (Some(ready), Some(send)) = (&args.ready, &args.send) else {
            return Ok(Self { run: command, server: None, port: None, env });
        };
        let is_told = args.command.iter().chain(env.values()).any(|word| word.contains("{port}"));
        if !is_told && args.port.is_none() {
            env.insert("PORT".to_owned(), "{port}".to_owned());
        }
        Ok(Self {
            run: request(send, &args.header)?,
            server: Some((command, ready.clone())),
            port: args.port,
            env,
        })
    }

    pub fn mentions(&self, placeholder: &str) -> bool {
        self.placeholders().iter().any(|name| name == placeholder)
    }

    pub fn services(&self) -> Vec<String> {
        let mut names: Vec<String> = self
            .placeholders()
            .iter()
            .filter_map(|name| name.strip_prefix("services."))
            .map(str::to_owned)
            .collect();
        names.sort();
        names.dedup();
        names
    }

    fn placeholders(&self) -> Vec<String> {
        let text = json!([self.run, self.server, self.env]).to_string();
        placeholders::names(&text).map(str::to_owned).collect()
    }

    /// Finds the part of the command or request that reached the model, and puts `{message}` there.
    pub fn take_message(&mut self, said: &[&str]) -> Option<String> {
        let whole = |text: &str| said.iter().any(|said| said.trim() == text.trim());
        let part = |text: &str| {
            text.trim().contains(' ')
                && text.len() >= SHORTEST_PART
                && said
                    .iter()
                    .any(|said| said.contains(text.trim()) || Content::new("", said).mentions(text.trim()))
        };
        let word = |text: &str| {
            !text.starts_with('-')
                && text.len() > 1
                && said.iter().any(|said| said.trim_end().ends_with(&format!(" {text}")))
        };
        let tests: [&dyn Fn(&str) -> bool; 3] = [&whole, &part, &word];
        let message = tests.iter().find_map(|test| {
            let found = self.candidates().into_iter().filter(|text| !text.trim().is_empty() && test(text));
            found.max_by_key(String::len)
        })?;
        match &mut self.run {
            Value::Array(words) => match (1..words.len()).find(|start| tail(&words[*start..]) == message) {
                Some(start) => drop(words.splice(start.., ["{message}".into()])),
                None => words.iter_mut().skip(1).for_each(|word| replace(word, &message)),
            },
            request => request.get_mut("json").into_iter().for_each(|body| replace(body, &message)),
        }
        Some(message)
    }

    fn candidates(&self) -> Vec<String> {
        let mut found = Vec::new();
        match &self.run {
            Value::Array(words) => {
                for start in 1..words.len() {
                    let word = words[start].as_str().unwrap_or_default();
                    found.extend([tail(&words[start..]), word.to_owned()]);
                    found.extend(word.split_once('=').map(|(_, value)| value.to_owned()));
                }
            }
            request => strings(&request["json"], &mut found),
        }
        found
    }
}

/// Many commands take the rest of their line for the message.
fn tail(words: &[Value]) -> String {
    words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}

fn strings(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) => found.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| strings(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| strings(field, found)),
        _ => {}
    }
}

fn replace(value: &mut Value, message: &str) {
    match value {
        Value::String(text) => {
            if let Some(flag) =
                text.strip_suffix(message).filter(|flag| flag.is_empty() || flag.ends_with('='))
            {
                *text = format!("{flag}{{message}}");
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, message)),
        Value::Object(fields) => fields.values_mut().for_each(|field| replace(field, message)),
        _ => {}
    }
}

/// `send` is `[METHOD] PATH [JSON]`.
fn request(send: &str, headers: &[String]) -> Result<Value> {
    let split = |text: &str| {
        let (first, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
        (first.to_owned(), rest.trim().to_owned())
    };
    let (mut request, (mut path, mut body)) = (Map::new(), split(send));
    if !path.starts_with('/') {
        request.insert("method".to_owned(), path.to_uppercase().into());
        (path, body) = split(&body);
    }
    if !path.starts_with('/') {
        bail!(r#"--send names no path; write, say, 'POST /chat {{"message": "Hello there"}}'"#);
    }
    request.insert("path".to_owned(), path.into());
    for header in headers {
        let (name, value) = header.split_once(':').context("write --header 'NAME: VALUE'")?;
        request.entry("headers").or_insert(json!({}))[name.trim()] = value.trim().into();
    }
    if !body.is_empty() {
        request
            .insert("json".to_owned(), serde_json::from_str(&body).context("the body in --send is no JSON")?);
    }
    Ok(request.into())
}
