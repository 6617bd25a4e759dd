//! A file for `init --from`, in any of its formats.

// The harness is a binary, so its readers are compiled in here.
#[allow(dead_code)]
#[path = "../../harness/src/cassettes"]
mod cassettes {
    pub mod body;
    pub mod file;
    pub mod har;
    pub mod model_requests;
    pub mod reply;
}
#[allow(dead_code)]
#[path = "../../harness/src/output/toml_text.rs"]
mod toml_text;

use cassettes::{file, har, model_requests};
use mock_provider::{Documents, Saved};
use scenarios::config::Config;
use scenarios::source::Source;
use serde_json::json;

const APP: &str = "version = 1\n[app]\nrun = [\"app\", \"{message}\"]\n";

pub fn run(input: &str) {
    let Ok(documents) = Documents::parse(input) else { return };
    assert!(!documents.describe().is_empty());
    let of_json = documents.values.iter().flat_map(|document| [file::of_json(document), har::read(document)]);
    let recordings = of_json.chain([file::of_yaml(input)]).filter_map(|exchanges| exchanges.ok()?);
    let recorded = recordings.filter_map(|exchanges| model_requests::read("a recording", &exchanges).ok());
    for choice in recorded.chain(Saved::of(&documents.values)).filter_map(|saved| saved.choose().ok()) {
        let mut steps = json!(choice.turn.steps);
        if choice.turn.steps.last().is_none_or(|step| step[0].say.is_none()) {
            steps.as_array_mut().expect("a list").push(json!({"say": "Done."}));
        }
        let (message, model) = (toml_text::string(&choice.turn.message), toml_text::inline(&steps));
        let text = format!("{APP}[tasks.main]\nmessage = {message}\nmodel = {model}\n");
        if let Err(error) = Config::parse(&Source::new("the task", text)) {
            panic!("the chosen turn is no valid task: {error}");
        }
    }
}
