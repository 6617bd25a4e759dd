//! Only a protocol knows its wire format, so the crates below the protocols name no part of one.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const SOURCES: [&str; 4] = ["scenarios/src", "boundary/src", "reports/src", "reports/templates"];

/// Unit tests, and the module that loads older histories.
const EXEMPT: [&str; 3] = ["tests", "tests.rs", "legacy"];

/// Routes, then events, then fields and headers.
const VENDOR_NAMES: &str = r#"(?x)
    /v1\b | /openai\b | /agents\b | /responses\b | /conversations\b | chat/completions | api/projects
    | agent\.session | agent\.output | chat\.completion | invocation\.(token|done|error)
    | "response\. | \bresponse\.(created|completed|failed|incomplete|in_progress|output_|content_part|function_call)
    | ["/]choices\b | multi_agent | tool_choice | tool_calls | openai_hosted | previous_response_id
    | finish_reason | output_text | input_text | function_call | response_format | agent_session_id
    | agent_reference | required_action | invalid_request_error
    | x-should-retry | openai-beta | api-version | x-agent- | "(sess|conv|resp|msg)_
"#;

/// The lines of `source` that name one, but for a check's advice and the file's own tests.
fn offending_lines(source: &str) -> Vec<&str> {
    let names = Regex::new(VENDOR_NAMES).unwrap();
    let is_advice = |line: &&str| ["fix: \"", "about: \""].iter().any(|key| line.trim().starts_with(key));
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    code.lines().filter(|line| !is_advice(line) && names.is_match(line)).collect()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let checked = paths.filter(|path| !EXEMPT.iter().any(|name| path.ends_with(name)));
    checked.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

#[test]
fn no_source_names_a_vendors_route_event_or_field() {
    let mut found = Vec::new();
    for folder in SOURCES {
        let files = files_under(&repository().join(folder));
        assert!(!files.is_empty(), "{folder} is empty");
        for file in files {
            let source = fs::read_to_string(&file).unwrap();
            found.extend(offending_lines(&source).iter().map(|line| format!("{}: {line}", file.display())));
        }
    }
    assert!(found.is_empty(), "let the protocol record a fact for these:\n{}", found.join("\n"));
}

#[test]
fn a_name_is_found_in_code_and_not_in_advice_or_tests() {
    for line in [
        r#"route.starts_with("/v1/")"#,
        r#"name.strip_prefix("agent.session.")"#,
        r#"kind == "response.completed""#,
        r#"event.pointer("/choices/0/delta")"#,
        r#"body["multi_agent"]"#,
        r#"header("x-should-retry")"#,
    ] {
        assert_eq!(offending_lines(&format!("#[cfg(test)]\nmod tests;\n{line}\n")), [line]);
        assert!(offending_lines(&format!("#[cfg(test)]\nmod tests {{\n{line}\n}}")).is_empty());
    }
    assert!(offending_lines(r#"    fix: "Set multi_agent.max_concurrent_subagents.","#).is_empty());
    let legacy = fs::read_to_string(repository().join("scenarios/src/history/legacy/mod.rs")).unwrap();
    assert!(!offending_lines(&legacy).is_empty());
}
