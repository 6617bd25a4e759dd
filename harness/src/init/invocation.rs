//! How the user runs the application, from the arguments of `init`.

use std::path::Path;

use anyhow::{Context, Result, bail};
use scenarios::config::{ActionStep, Provider};
use scenarios::placeholders;
use scenarios::script::Content;
use serde_json::{Value, json};

use super::addresses;
use super::wiring::Wiring;
use crate::cli::InitArgs;

/// A shorter argument could appear in a prompt by chance.
const SHORTEST_PART: usize = 8;

#[derive(Clone)]
pub struct Invocation {
    /// One command, or the requests to a server.
    pub run: Vec<ActionStep>,
    /// A server's command, and the path that answers once it is up.
    pub server: Option<(Value, String)>,
    pub port: Option<u16>,
    pub wiring: Wiring,
    /// How an approval is given.
    pub approve: Vec<ActionStep>,
    /// What refuses it, in place of the last step of `approve`.
    pub decline: Option<ActionStep>,
    /// The server replies first, and a worker asks the model later.
    pub is_queued: bool,
    pub provider: Provider,
    /// What the user says aloud.
    pub spoken: Option<String>,
}

impl Invocation {
    pub fn of(args: &InitArgs, folder: &Path) -> Result<Self> {
        let mut wiring = Wiring::of(args, folder)?;
        let vendors = addresses::vendors_with_keys(folder)?;
        let server = args.ready.clone().map(|ready| (json!(args.command), ready));
        let step = |flag: &str, text: &String| match server {
            Some(_) => request(flag, text, &args.header),
            None => {
                let command = shlex::split(text).filter(|words| !words.is_empty());
                Ok(ActionStep {
                    command: command.with_context(|| format!("{flag} is no command"))?,
                    ..ActionStep::default()
                })
            }
        };
        let run = match server {
            Some(_) => args.send.iter().map(|text| step("--send", text)).collect::<Result<_>>()?,
            None => vec![ActionStep { command: args.command.clone(), ..ActionStep::default() }],
        };
        let approve = args.approve.iter().map(|text| step("--approve", text)).collect::<Result<_>>()?;
        let decline = args.decline.as_ref().map(|text| step("--decline", text)).transpose()?;
        let is_told = args.command.iter().chain(wiring.env.values()).any(|word| word.contains("{port}"));
        if server.is_some() && !is_told && args.port.is_none() {
            wiring.env.insert("PORT".to_owned(), "{port}".to_owned());
        }
        Ok(Self {
            run,
            server,
            port: args.port,
            wiring,
            approve,
            decline,
            is_queued: false,
            provider: Provider { vendors, intercept: args.intercept.clone(), ..Provider::default() },
            spoken: args.say.clone(),
        })
    }

    pub fn mentions(&self, placeholder: &str) -> bool {
        let text = json!([self.run, self.server, self.wiring.env]).to_string();
        placeholders::names(&text).any(|name| name == placeholder)
    }

    /// The requests for a later message, if `run` would open a new case for it.
    pub fn next(&self) -> Option<&[ActionStep]> {
        let (opening, rest) = self.run.split_at(self.run.iter().position(|step| step.sends("message"))?);
        let mut captured = opening.iter().flat_map(|step| step.capture.keys());
        let is_address =
            |name: &String| ActionStep { headers: Default::default(), ..rest[0].clone() }.sends(name);
        captured.any(|name| name != "token" && is_address(name)).then_some(rest)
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
        for ActionStep { command, json, .. } in &mut self.run {
            match (1..command.len()).find(|start| tail(&command[*start..]) == message) {
                Some(start) => drop(command.splice(start.., ["{message}".to_owned()])),
                None => command.iter_mut().skip(1).for_each(|word| replace_in_text(word, &message)),
            }
            json.iter_mut().for_each(|body| replace(body, &message));
        }
        Some(message)
    }

    fn candidates(&self) -> Vec<String> {
        let mut found = Vec::new();
        for ActionStep { command, json, .. } in &self.run {
            for (start, word) in command.iter().enumerate().skip(1) {
                found.extend([tail(&command[start..]), word.clone()]);
                found.extend(word.split_once('=').map(|(_, value)| value.to_owned()));
            }
            json.iter().for_each(|body| strings(body, &mut found));
        }
        found
    }
}

/// Many commands take the rest of their line for the message.
fn tail(words: &[String]) -> String {
    words.join(" ")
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
        Value::String(text) => replace_in_text(text, message),
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, message)),
        Value::Object(fields) => fields.values_mut().for_each(|field| replace(field, message)),
        _ => {}
    }
}

fn replace_in_text(text: &mut String, message: &str) {
    if let Some(flag) = text.strip_suffix(message).filter(|flag| flag.is_empty() || flag.ends_with('=')) {
        *text = format!("{flag}{{message}}");
    }
}

/// `text` is `[METHOD] PATH [JSON]`.
fn request(flag: &str, text: &str, headers: &[String]) -> Result<ActionStep> {
    let split = |text: &str| {
        let (first, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
        (first.to_owned(), rest.trim().to_owned())
    };
    let (mut request, (mut path, mut body)) = (ActionStep::default(), split(text));
    if !path.starts_with('/') {
        request.method = Some(path.to_uppercase());
        (path, body) = split(&body);
    }
    if !path.starts_with('/') {
        bail!(r#"{flag} names no path; write, say, 'POST /chat {{"message": "Hello there"}}'"#);
    }
    request.path = Some(path);
    for header in headers {
        let (name, value) = header.split_once(':').context("write --header 'NAME: VALUE'")?;
        request.headers.insert(name.trim().to_owned(), value.trim().to_owned());
    }
    if !body.is_empty() {
        request.json =
            Some(serde_json::from_str(&body).with_context(|| format!("the body in {flag} is no JSON"))?);
        request.method.take_if(|method| method == "POST");
    }
    Ok(request)
}
