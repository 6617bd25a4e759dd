//! The text of the config that `init` writes. Settings that it cannot infer are written as comments.

use reports::printable;
use scenarios::config::{ActionStep, Effect, Provider, Service, ServiceProtocol};
use serde::Serialize;
use serde_json::{Value, json};

use super::approval::Approval;
use super::claims::Ending;
use super::speed::{Isolation, Speed};
use super::wiring::NOWHERE;
use super::{ANSWER, Draft, Invocation, arguments};
use crate::output::toml_text::{inline, key, remark, string};

pub const SCHEMA_FILE: &str = "faultdrill.schema.json";

fn setting(name: &str, value: &impl Serialize) -> String {
    format!("{name} = {}", inline(&json!(value)))
}

fn commented(text: &str) -> String {
    format!("# {}", text.replace('\n', "\n# "))
}

/// In the shortest of an action's forms, and with a line for each of several steps.
fn action(name: &str, steps: &[ActionStep]) -> String {
    match steps {
        [only] if only.path.is_none() && only.capture.is_empty() => setting(name, &only.command),
        [only] => setting(name, only),
        several => {
            let steps: Vec<String> = several.iter().map(|step| inline(&json!(step))).collect();
            format!("{name} = [{}]", steps.join(&format!(",\n{}", " ".repeat(name.len() + 4))))
        }
    }
}

fn outcome<T>(tried: &Option<Result<T, String>>) -> Option<Result<(), &String>> {
    tried.as_ref().map(|tried| tried.as_ref().map(drop))
}

impl Draft {
    pub fn text(&self) -> String {
        let mut lines = vec![format!("#:schema ./{SCHEMA_FILE}"), "version = 1".to_owned()];
        if let Some(invocation) = &self.invocation {
            lines.extend(self.app(invocation));
            lines.extend(self.claims(invocation));
            lines.extend(self.approval.iter().flat_map(|approval| approval_lines(approval, invocation)));
            if invocation.provider != Provider::default() {
                lines.push("\n[provider]".to_owned());
                lines.extend(
                    json!(invocation.provider)
                        .as_object()
                        .into_iter()
                        .flatten()
                        .map(|(name, value)| setting(name, value)),
                );
            }
            lines.extend(invocation.wiring.services.iter().flat_map(|(name, own)| self.service(name, own)));
        }
        lines.extend(self.task());
        for (side, number) in self.observation.sides.iter().zip(1..) {
            lines.push("\n# A side request, such as a title or a guardrail. No fault strikes it.".to_owned());
            lines.push(format!("[helpers.side-{number}]\nwhen = {}", string(&side.when)));
            lines.extend(
                side.answer.as_ref().map(|answer| format!("model = [{{ say = {} }}]", string(answer))),
            );
        }
        if self.invocation.is_some() {
            lines.push("\n# A blind spot, which could hide a violation, keeps the gate from passing until it is settled.".to_owned());
            lines.push("[gate]\nrequire = [\"checked\"]".to_owned());
        }
        lines.join("\n") + "\n"
    }

    fn app(&self, invocation: &Invocation) -> Vec<String> {
        let (mut lines, wiring) = (vec!["\n[app]".to_owned()], &invocation.wiring);
        if let Some((start, ready)) = &invocation.server {
            lines.extend([setting("start", start), setting("ready", ready)]);
        }
        lines.extend(invocation.port.map(|port| format!("port = {port}")));
        if !invocation.mentions("request") {
            lines.push("# Pass {request} if the application can tell a repeated request, and {case} for its conversation.".to_owned());
        }
        lines.push(action("run", &invocation.run));
        lines.extend(invocation.next().map(|next| action("next", next)));
        if wiring.env.values().any(|value| value.contains(NOWHERE)) {
            lines.push(format!("# {NOWHERE} keeps the runs from a store that is no service here."));
        }
        lines.push(match wiring.env.is_empty() {
            true => r#"# env = { DATA_DIR = "{state}" }"#.to_owned(),
            false => setting("env", &wiring.env),
        });
        lines.extend((!wiring.pass_env.is_empty()).then(|| setting("pass_env", &wiring.pass_env)));
        lines.push(match self.speed.clock {
            Some(Ok(())) => {
                "# How long a user would wait. Without it, only a wait of a day is a hang.".to_owned()
            }
            _ => "# How long a user would wait. With it, stalled streams are drilled.".to_owned(),
        });
        lines.push(r#"# deadline = "30s""#.to_owned());
        lines.extend(self.speed(invocation));
        lines
    }

    /// A setting that was not tried, or that did not work, is a comment.
    fn speed(&self, invocation: &Invocation) -> Vec<String> {
        let mut lines = Vec::new();
        let mut add = |about: &str, line: String, tried: Option<Result<(), &String>>| {
            let refusal =
                tried.and_then(Result::err).map(|reason| format!(" Left out: {}.", printable(reason)));
            lines.push(format!("# {about}{}", refusal.unwrap_or_default()));
            lines.push(if tried == Some(Ok(())) { line } else { commented(&line) });
        };
        let Speed { clock, warm, parallel } = &self.speed;
        add("Timeouts and back-offs take no time.", setting("clock", &"skip"), outcome(clock));
        let is_python =
            self.observation.client.as_ref().is_some_and(|client| client.to_lowercase().contains("python"));
        if is_python || warm.is_some() {
            let sdk = invocation.provider.vendors.first().map_or("openai", |vendor| vendor.python_module());
            let libraries = warm.clone().and_then(Result::ok).unwrap_or(vec![sdk.to_owned()]);
            add("Imports these once for all runs.", setting("warm", &libraries), outcome(warm));
        }
        let has_own_state = invocation.mentions("state")
            || invocation.wiring.services.values().any(|service| service.isolate);
        match parallel {
            Some(Ok(Isolation::Copy)) => add(
                "The application writes in this folder, so each run gets a copy, and runs go in parallel.",
                setting("copy", &true),
                outcome(parallel),
            ),
            None if has_own_state || invocation.port.is_some() => {}
            _ => add(
                "Runs share no file or record. If they would, give the application {state}, a new folder for each run.",
                setting("parallel", &true),
                outcome(parallel),
            ),
        }
        lines
    }

    fn claims(&self, invocation: &Invocation) -> Vec<String> {
        let (success, failure) = match invocation.server {
            Some(_) => ("A 2xx status", "status = 422"),
            None => ("Exit 0", "exit = 10"),
        };
        let default = format!(
            "# {success} claims that the task is finished, and all else that its outcome is unknown. To say more:"
        );
        let mut lines = match &self.ending {
            // A server may have sent its status before anything went wrong.
            Ending::Done(matcher) if invocation.server.is_some() => vec![
                "# Any other reply claims that the outcome is unknown. If this can follow an error, match the error as `unknown`.".to_owned(),
                setting("claims.finished", matcher),
            ],
            Ending::Done(matcher) | Ending::Perhaps(matcher) => vec![default, commented(&setting("claims.finished", matcher))],
            Ending::UnderWay(matcher) => vec![
                "# The reply seems to say that the work goes on. If so, add a `poll` that asks about it, and this:".to_owned(),
                commented(&setting("claims.pending", matcher)),
                default,
            ],
            Ending::Open => vec![
                "# No frame marks the end of the stream, so one that stops early reads as finished. Match its error frame as `unknown`.".to_owned(),
                default,
            ],
            Ending::Heard(matcher) => {
                return vec![
                    "# What the user hears is the claim, and they hang up once they have heard one. Anything else is unknown.".to_owned(),
                    setting("claims.finished", matcher),
                    r#"# claims.failed = { spoken = "did not go through" }"#.to_owned(),
                ];
            }
            Ending::Unsaid => vec![default],
        };
        lines.push(format!("# claims.failed = {{ {failure} }}"));
        lines.extend(self.error.iter().map(|error| setting("claims.unknown", error)));
        lines
    }

    fn service(&self, name: &str, service: &Service) -> Vec<String> {
        let about = match service.protocol() {
            ServiceProtocol::Http if service.upstream.is_some() => {
                "Your own service, behind a proxy. Runs share it, so they go one at a time."
            }
            ServiceProtocol::Http => {
                "The built-in record store. For a service of your own, add `start` or `upstream`."
            }
            ServiceProtocol::Postgres => {
                "Each run gets a database made from this one, which is itself never written."
            }
            ServiceProtocol::Tcp => {
                "Only its connections get faults. Runs share it, so they go one at a time."
            }
            ServiceProtocol::Smtp => "The built-in mail server, which delivers nothing.",
            ServiceProtocol::Stdio => "An MCP server that the application starts by this name.",
        };
        let mut lines = vec![format!("\n# {about}\n[services.{}]", key(name))];
        let is_keyless = self.effects.keyless.iter().any(|keyless| keyless == name);
        for (field, value) in json!(service).as_object().into_iter().flatten() {
            let line = setting(field, value);
            lines.push(if field == "idempotency" && is_keyless { commented(&line) } else { line });
        }
        if let Some(reads) = self.effects.reads.get(name) {
            lines.extend(["# By their names, these change nothing.".to_owned(), setting("reads", reads)]);
        }
        lines
    }

    fn task(&self) -> Vec<String> {
        let mut lines =
            vec![format!("\n[tasks.{}]\nmessage = {}\nmodel = [", key(self.task), string(&self.message))];
        let is_called =
            |name: &str| self.steps.iter().flatten().any(|step| step.call.as_deref() == Some(name));
        let is_answer = |name: &str| self.observation.main.forced.as_deref() == Some(name);
        let mut uncalled: Vec<_> = self
            .observation
            .tools
            .iter()
            .filter(|tool| !is_called(&tool.name) && !is_answer(&tool.name))
            .collect();
        // Claude Code lists dozens of its own tools before the application's.
        uncalled.sort_by_key(|tool| !tool.name.starts_with("mcp__"));
        let mut steps: Vec<Value> = self
            .steps
            .iter()
            .map(|step| if step.len() == 1 { json!(step[0]) } else { json!(step) })
            .collect();
        let answer = steps.pop_if(|step| step.get("say").is_some()).unwrap_or(json!({"say": ANSWER}));
        lines.extend(steps.iter().map(|step| format!("  {},", inline(step))));
        if self.observation.main.delegates && !self.steps.iter().flatten().any(|step| step.delegate) {
            lines.push("  # { delegate = true },  # The application does the work, and its commentary replaces the next `say`.".to_owned());
        }
        for tool in &uncalled {
            let step = inline(
                &json!({"call": tool.name, "args": arguments::for_tool(tool, &self.message, false).values}),
            );
            lines.push(
                format!("  # {step},  # {}", remark(&tool.description))
                    .trim_end_matches([' ', '#'])
                    .to_owned(),
            );
        }
        if self.observation.has_workspace {
            lines.push(r#"  # { write = "/workspace/outputs/result.txt", text = "All done." },"#.to_owned());
        }
        lines.push(format!("  {},\n]", inline(&answer)));
        let effect = |(name, effect): (&String, &Effect)| {
            let mut table = json!(effect);
            // As a list even with one, so that another is easy to add.
            table.get_mut("key").into_iter().for_each(|key| *key = json!(effect.key.0));
            setting(&format!("effects.{}", key(name)), &table)
        };
        lines.extend(self.effects.seen.iter().map(effect));
        if !self.effects.early.is_empty() {
            lines.push("# Written before the approval. If one must wait for it, that is a bug: add it with `needs_approval = true`.".to_owned());
            lines.extend(self.effects.early.iter().map(|early| commented(&effect(early))));
        }
        let called = self.steps.iter().flatten().filter_map(|step| step.call.as_ref());
        let mut tools = called.rev().chain(uncalled.iter().map(|tool| &tool.name));
        if let Some(tool) = tools.next().filter(|_| self.effects.seen.is_empty()) {
            let approval = if self.approval.is_some() { ", needs_approval = true" } else { "" };
            lines.push("# What must happen exactly once, seen on a [services.NAME] or by a command that prints a count.".to_owned());
            for observer in [r#"service = "NAME", route = "POST /records""#, r#"count = ["./count-records"]"#]
            {
                lines.push(format!("# effects.write = {{ tool = {}, {observer}{approval} }}", string(tool)));
            }
        }
        if self.observation.has_workspace {
            lines.push(r#"# artifacts.result = { from = "/workspace/outputs/result.txt", to = "{state}/result.txt" }"#.to_owned());
        }
        lines.push(
            "# Asked after the fault has healed.\n# follow_up = \"Is there anything else?\"".to_owned(),
        );
        lines
    }
}

/// The rest of `[app]`, and the users.
fn approval_lines(approval: &Approval, invocation: &Invocation) -> Vec<String> {
    let waiting = setting("claims.waiting", &approval.waiting);
    let Some((last, sign_in)) = invocation.approve.split_last() else {
        let example = |word: &str| match invocation.server {
            Some(_) => {
                format!(r#"# {word} = {{ method = "POST", path = "/approvals/{{approval}}/{word}" }}"#)
            }
            None => format!(r#"# {word} = ["./{word}", "{{approval}}"]"#),
        };
        let advice = "# The application waits for an approval. Write how one is given and refused:";
        return vec![waiting, advice.to_owned(), example("approve"), example("decline")];
    };
    let mut lines = vec![waiting, action("approve", &invocation.approve)];
    let decline = |step: &ActionStep| action("decline", &[sign_in, std::slice::from_ref(step)].concat());
    lines.push(match &invocation.decline {
        Some(step) => decline(step),
        None => {
            commented(&format!("Change this to say no, and a refusal is drilled too.\n{}", decline(last)))
        }
    });
    if let Some((approver, _)) = approval.users.last() {
        lines.push(setting("approver", approver));
        lines.push(
            "\n# The first asks. Use test accounts, since their logins stand here.\n[users]".to_owned(),
        );
        lines.extend(approval.users.iter().map(|(name, fields)| setting(&key(name), fields)));
    }
    lines
}
