//! The JSON Schemas of the files that faultdrill reads and writes, generated from their types.

use scenarios::config::Config;
use scenarios::history::{Entry, Header};
use scenarios::scenario::Scenario;
use schemars::{JsonSchema, Schema, schema_for};
use serde::Serialize;

use crate::summary::report::Report;

/// One line of history.jsonl: the first is the header, and every other an entry.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum HistoryLine {
    Header(Box<Header>),
    Entry(Box<Entry>),
}

/// Each schema's file name and text.
pub fn schemas() -> Vec<(String, String)> {
    let all: [(&str, Schema); 4] = [
        ("config", schema_for!(Config)),
        ("scenario", schema_for!(Scenario)),
        ("history", schema_for!(HistoryLine)),
        ("report", schema_for!(Report)),
    ];
    all.iter()
        .map(|(name, schema)| (format!("{name}.schema.json"), format!("{:#}\n", schema.as_value())))
        .collect()
}
