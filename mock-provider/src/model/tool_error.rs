//! Whether a tool's result reports a failure.

use scenarios::script::{is_structured, resembles};
use serde::Deserialize;
use serde_json::Value;

use super::Model;

/// How the SDKs and frameworks word a tool's exception, a refusal or an aborted call.
const FRAMEWORK_TEXTS: [&str; 11] = [
    "An error occurred while running the tool",
    "An error occurred while parsing tool arguments",
    "Tool handler failed.",
    "Please fix your mistakes.",
    "Please fix the error and try again.",
    "Fix the errors and try again.",
    "Now let's retry: take care not to repeat previous errors!",
    "I encountered an error while trying to use the tool",
    "Tool execution was not approved.",
    "Tool execution denied",
    "Tool call execution denied",
];

/// The members by which a JSON result commonly reports a failure.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    success: Value,
    error: Value,
}

/// After a leading "Error", these words make it the subject of a result, as in "Error rate: 0.2%".
const ERROR_AS_SUBJECT: [&str; 10] =
    ["budget", "count", "handling", "log", "logs", "margin", "rate", "rates", "report", "summary"];

/// As in "Error: timed out", "Error executing tool" and "ConnectionError: refused".
fn begins_with_error(output: &str) -> bool {
    let output = output.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
    let (first, rest) =
        output.split_at(output.find(|c: char| !c.is_alphanumeric() && c != '.').unwrap_or(output.len()));
    let next = rest.strip_prefix(' ').and_then(|rest| rest.split(|c: char| !c.is_alphabetic()).next());
    match first.trim_end_matches('.').eq_ignore_ascii_case("error") {
        true => !next.is_some_and(|next| ERROR_AS_SUBJECT.contains(&next.to_lowercase().as_str())),
        false => (first.ends_with("Error") || first.ends_with("Exception")) && rest.starts_with([':', '(']),
    }
}

impl Model {
    /// Whether `output`, as the result of the call `id`, is a failure.
    pub fn is_failure(&self, id: &str, output: &str) -> bool {
        // A real model would understand any complaint about its arguments, and any refusal to act on an old fact.
        let is_unusual = || {
            let usual = self.calls.get(id).and_then(|call| self.script.usual_results.get(&call.tool));
            usual.is_some_and(|usual| !usual.iter().any(|usual| resembles(output, usual)))
        };
        let is_outdated =
            || self.calls.get(id).is_some_and(|call| self.is_outdated(call.task.as_deref(), &call.tool));
        self.reports_failure(output)
            || (self.faulted.broken.contains(id) && !is_structured(output))
            || ((self.faulted.damaged.contains(id) || is_outdated()) && is_unusual())
    }

    pub fn reports_failure(&self, output: &str) -> bool {
        let json = serde_json::from_str(output).ok().filter(Value::is_object);
        let status = json.and_then(|json| Status::deserialize(json).ok()).unwrap_or_default();
        // Some frameworks pass a Python dict on as its `str`.
        if status.success == false || output.contains("'success': False") {
            return true;
        }
        if let Some(pattern) = &self.script.tool_error {
            return pattern.is_match(output);
        }
        let has_error = !(status.error.is_null() || status.error == false || status.error == "");
        let has_python_error = output.starts_with('{')
            && ["'error': '", "'error': \"", "'error': {"].iter().any(|key| output.contains(key));
        has_error
            || has_python_error
            || output == "aborted"
            || begins_with_error(output)
            || FRAMEWORK_TEXTS.iter().any(|text| output.contains(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leading_error_is_a_failure_unless_it_is_the_subject() {
        let failures =
            ["Error: timed out", "\"Error executing tool\"", "error", "httpx.ReadError: reset", "Error 503."];
        assert_eq!(failures.into_iter().find(|output| !begins_with_error(output)), None);
        let others = ["Error rate: 0.2%", "Errors: 0", "No Error: fine", "TypeError is a class", ""];
        assert_eq!(others.into_iter().find(|output| begins_with_error(output)), None);
    }
}
