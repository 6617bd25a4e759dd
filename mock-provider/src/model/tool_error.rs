//! Whether a tool's result reports a failure.

use serde::Deserialize;
use serde_json::Value;

use super::Model;

/// How the SDKs and frameworks word a tool's exception, a refusal or an aborted call.
const FRAMEWORK_TEXTS: [&str; 9] = [
    "An error occurred while running the tool",
    "An error occurred while parsing tool arguments",
    "Tool handler failed.",
    "Please fix your mistakes.",
    "Please fix the error and try again.",
    "Fix the errors and try again.",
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

impl Model {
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
            || FRAMEWORK_TEXTS.iter().any(|text| output.contains(text))
    }
}
