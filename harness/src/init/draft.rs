//! The config that `init` writes. Settings that it cannot infer are written as comments.

use scenarios::config::Move;
use scenarios::history::{Access, EntryKind, History};
use scenarios::script::plain;
use serde_json::{Map, Value, json};

use super::{Invocation, Observation, arguments};
use crate::output::toml_text::{inline, key, remark, string};

pub const SCHEMA_FILE: &str = "faultdrill.schema.json";
/// Long enough that a truncated copy is easy to tell from the whole.
const ANSWER: &str = "That is done, and nothing more is needed from you.";

pub struct Draft {
    /// Absent in a config for `serve`.
    pub invocation: Option<Invocation>,
    pub observation: Observation,
    pub task: &'static str,
    pub message: String,
    pub steps: Vec<Vec<Move>>,
    effects: Map<String, Value>,
    /// The services to which the application sent no idempotency key.
    keyless: Vec<String>,
}

impl Draft {
    pub fn new(invocation: Option<Invocation>, task: &'static str, message: String) -> Self {
        let (observation, steps, effects, keyless) = Default::default();
        Self { invocation, observation, task, message, steps, effects, keyless }
    }

    /// Adds a call of an observed tool. `given` overrides the arguments made up for it.
    pub fn call(&mut self, name: &str, given: Map<String, Value>) {
        let tool = self.observation.tools.iter().find(|tool| tool.name == name);
        let mut args = tool.map(|tool| arguments::for_tool(tool, &self.message)).unwrap_or_default();
        args.extend(given);
        self.steps.push(vec![Move { call: Some(name.to_owned()), args, ..Move::default() }]);
    }

    /// Makes an effect of each write that a tool made in `history`. Returns whether there was one.
    pub fn learn_effects(&mut self, history: &History) -> bool {
        let (mut open, mut keyed) = (Vec::new(), Vec::new());
        for entry in &history.entries {
            match &entry.what {
                EntryKind::Call(call) => open.push(call),
                EntryKind::ToolResult(result) => open.retain(|call| call.id != result.call),
                EntryKind::Request(request) if request.operation.access != Access::Read => {
                    let Some(service) = &request.point.service else { continue };
                    keyed.extend(request.key.as_ref().map(|_| service));
                    let content = request.operation.fields.searchable();
                    let shown = |args: &Map<String, Value>| -> Vec<String> {
                        args.iter()
                            .filter(|(_, value)| content.mentions(&plain(value)))
                            .map(|(name, _)| name.clone())
                            .collect()
                    };
                    let Some(call) = open.iter().max_by_key(|call| shown(&call.args).len()) else { continue };
                    let keys = Some(shown(&call.args)).filter(|keys| !keys.is_empty());
                    let operation = &request.operation;
                    let name = operation.calls.first().map(|call| &call.name);
                    let effect = json!({"tool": call.tool, "service": service, "route": operation.route(), "operation": name, "key": keys});
                    self.effects.entry(&call.tool).or_insert(effect);
                }
                _ => {}
            }
        }
        self.keyless = self
            .invocation
            .iter()
            .flat_map(Invocation::services)
            .filter(|name| !keyed.contains(&name))
            .collect();
        !self.effects.is_empty()
    }

    pub fn text(&self) -> String {
        let mut lines = vec![format!("#:schema ./{SCHEMA_FILE}"), "version = 1".to_owned()];
        if let Some(invocation) = &self.invocation {
            lines.extend(self.app(invocation));
            lines.extend(invocation.services().iter().flat_map(|name| self.service(name)));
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
        let mut lines = vec!["\n[app]".to_owned()];
        if let Some((start, ready)) = &invocation.server {
            lines.push(format!("start = {}\nready = {}", inline(start), string(ready)));
        }
        lines.extend(invocation.port.map(|port| format!("port = {port}")));
        if !invocation.mentions("request") {
            lines.push("# Pass {request} if the application can tell a repeated request, and {case} for its conversation.".to_owned());
        }
        lines.push(format!("run = {}", inline(&invocation.run)));
        if !invocation.mentions("state") {
            lines.push("# Runs go in parallel once the application keeps its files in {state}, a new folder for each run.".to_owned());
        }
        lines.push(match invocation.env.is_empty() {
            true => r#"# env = { DATA_DIR = "{state}" }"#.to_owned(),
            false => format!("env = {}", inline(&json!(invocation.env))),
        });
        lines.push(
            "# How long a user would wait. With it, stalled streams are drilled.\n# deadline = \"30s\""
                .to_owned(),
        );
        if self.observation.client.as_ref().is_some_and(|client| client.contains("Python")) {
            lines.push("# Imports these once for all runs.\n# warm = [\"openai\"]".to_owned());
        }
        let (success, failure) = match invocation.server {
            Some(_) => ("A 2xx status", "status = 422"),
            None => ("Exit 0", "exit = 10"),
        };
        lines.push(format!("# {success} claims that the task is finished, and all else that its outcome is unknown. To say more:"));
        if let Some((pointer, value)) = &self.observation.status {
            lines.push(format!("# claims.finished = {}", inline(&json!({"json": pointer, "equals": value}))));
        }
        lines.push(format!("# claims.failed = {{ {failure} }}"));
        lines
    }

    fn service(&self, name: &String) -> [String; 3] {
        let off = if self.keyless.contains(name) { "# " } else { "" };
        [
            "\n# The built-in record store. For a service of your own, add `start` or `upstream`.".to_owned(),
            format!("[services.{}]", key(name)),
            format!("{off}idempotency = \"Idempotency-Key\""),
        ]
    }

    fn task(&self) -> Vec<String> {
        let mut lines =
            vec![format!("\n[tasks.{}]\nmessage = {}\nmodel = [", key(self.task), string(&self.message))];
        let is_called =
            |name: &str| self.steps.iter().flatten().any(|step| step.call.as_deref() == Some(name));
        let is_answer = |name: &str| self.observation.main.forced.as_deref() == Some(name);
        let uncalled: Vec<_> = self
            .observation
            .tools
            .iter()
            .filter(|tool| !is_called(&tool.name) && !is_answer(&tool.name))
            .collect();
        let mut steps: Vec<Value> = self
            .steps
            .iter()
            .map(|step| if step.len() == 1 { json!(step[0]) } else { json!(step) })
            .collect();
        let answer = steps.pop_if(|step| step.get("say").is_some()).unwrap_or(json!({"say": ANSWER}));
        lines.extend(steps.iter().map(|step| format!("  {},", inline(step))));
        for tool in &uncalled {
            let step = inline(&json!({"call": tool.name, "args": arguments::for_tool(tool, &self.message)}));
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
        lines.extend(
            self.effects.iter().map(|(name, effect)| format!("effects.{} = {}", key(name), inline(effect))),
        );
        let mut tools = self
            .steps
            .iter()
            .flatten()
            .filter_map(|step| step.call.as_ref())
            .rev()
            .chain(uncalled.iter().map(|tool| &tool.name));
        if let Some(tool) = tools.next().filter(|_| self.effects.is_empty()) {
            lines.push("# What must happen exactly once, seen on a [services.NAME] or by a command that prints a count.".to_owned());
            lines.push(format!(
                r#"# effects.write = {{ tool = {}, service = "NAME", route = "POST /records" }}"#,
                string(tool)
            ));
            lines.push(format!(
                r#"# effects.write = {{ tool = {}, count = ["./count-records"] }}"#,
                string(tool)
            ));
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
