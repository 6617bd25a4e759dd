//! What an application tells its user, and how that is read from its output.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::validate::is_pointer;
use crate::placeholders::Placeholders;
use crate::script::GIVING_UP;
use crate::source::Mistake;
use crate::values::{OneOrMany, Pattern, is_default};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Claim {
    Finished,
    /// It did not happen.
    Failed,
    Cancelled,
    Pending,
    /// Also: partly done.
    Unknown,
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How an action ended, when not by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Interruption {
    /// By a fault or a signal.
    Killed,
    /// The HTTP reply broke off, or never began.
    Cut,
    /// Still going at the deadline.
    TimedOut,
}

/// The raw evidence for a claim: what one action left.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Evidence {
    #[serde(skip_serializing_if = "is_default")]
    pub exit: Option<i32>,
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "is_default")]
    pub interrupted: Option<Interruption>,
    /// Standard output, or the body of the HTTP reply.
    #[serde(skip_serializing_if = "is_default")]
    pub stdout: String,
    #[serde(skip_serializing_if = "is_default")]
    pub stderr: String,
    /// What the server printed meanwhile.
    #[serde(skip_serializing_if = "is_default")]
    pub log: String,
    /// Present only where masking a secret changed how the output reads.
    #[serde(skip_serializing_if = "is_default")]
    pub before_masking: Option<Reading>,
}

/// What an output meant before its secrets were masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    pub claim: Option<Claim>,
    /// The script's texts that the output held in full.
    pub shown: Vec<String>,
}

impl Evidence {
    pub fn succeeded(&self) -> bool {
        self.interrupted.is_none()
            && (self.exit == Some(0) || self.status.is_some_and(|status| status / 100 == 2))
    }

    pub fn outputs(&self) -> [&str; 2] {
        [&self.stdout, &self.stderr]
    }

    /// The output read as JSON: whole, or else each line and each SSE frame.
    pub fn documents(&self) -> Vec<Value> {
        let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
        let lines = |text: &str| -> Vec<Value> {
            text.lines().filter_map(|line| parse(line.strip_prefix("data:").unwrap_or(line))).collect()
        };
        let read = |text| parse(text).map_or_else(|| lines(text), |whole| vec![whole]);
        self.outputs().into_iter().flat_map(read).collect()
    }

    /// Whether the output holds all of `text`: as it is, wrapped, inside JSON, or in JSON pieces.
    pub fn shows(&self, text: &str) -> bool {
        if self.before_masking.iter().flat_map(|reading| &reading.shown).any(|shown| shown == text) {
            return true;
        }
        let squeeze = |text: &str| text.split_whitespace().collect::<String>();
        let wanted = squeeze(text);
        if self.outputs().iter().any(|output| squeeze(output).contains(&wanted)) {
            return true;
        }
        let mut by_place = std::collections::HashMap::<String, String>::new();
        for document in self.documents() {
            gather_strings(&document, String::new(), &mut by_place);
        }
        by_place.values().any(|joined| squeeze(joined).contains(&wanted))
    }

    /// How the action ended, in a few words.
    pub fn ending(&self) -> String {
        match (self.interrupted, self.exit, self.status) {
            (Some(Interruption::Killed), ..) => "killed".to_owned(),
            (Some(Interruption::Cut), ..) => "the reply broke off".to_owned(),
            (Some(Interruption::TimedOut), ..) => "still running at the deadline".to_owned(),
            (None, Some(exit), _) => format!("exit {exit}"),
            (None, None, Some(status)) => format!("status {status}"),
            (None, None, None) => "no result".to_owned(),
        }
    }
}

/// Joins the strings that stand at the same place in successive documents, as deltas do.
fn gather_strings(value: &Value, place: String, joined: &mut std::collections::HashMap<String, String>) {
    match value {
        Value::String(text) => joined.entry(place).or_default().push_str(text),
        Value::Array(items) => items.iter().for_each(|item| gather_strings(item, place.clone(), joined)),
        Value::Object(fields) => {
            for (key, field) in fields {
                gather_strings(field, format!("{place}/{key}"), joined);
            }
        }
        _ => {}
    }
}

/// Every field that is set must hold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Matcher {
    #[serde(skip_serializing_if = "is_default")]
    pub exit: OneOrMany<i32>,
    #[serde(skip_serializing_if = "is_default")]
    pub status: OneOrMany<u16>,
    #[serde(skip_serializing_if = "is_default")]
    pub output: Option<Pattern>,
    #[serde(skip_serializing_if = "is_default")]
    pub json: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub equals: Option<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub log: Option<Pattern>,
}

impl Matcher {
    fn holds(&self, evidence: &Evidence, values: &Placeholders) -> bool {
        let in_output = |pattern: &Pattern| {
            let regex = pattern.regex(values);
            evidence
                .outputs()
                .iter()
                .any(|output| regex.is_match(output) || regex.is_match(output.trim_end()))
        };
        let in_json = |pointer: &String| {
            let wanted = self.equals.as_ref().map(|value| values.fill_json(value));
            evidence
                .documents()
                .iter()
                .filter_map(|document| document.pointer(pointer))
                .any(|found| wanted.as_ref().map_or(!found.is_null(), |wanted| wanted == found))
        };
        // A status line says nothing about a reply that then broke off.
        let status = evidence.status.filter(|_| evidence.interrupted.is_none() || self.reads_content());
        (self.exit.is_empty() || evidence.exit.is_some_and(|exit| self.exit.contains(&exit)))
            && (self.status.is_empty() || status.is_some_and(|status| self.status.contains(&status)))
            && self.output.as_ref().is_none_or(in_output)
            && self.json.as_ref().is_none_or(in_json)
            && self.log.as_ref().is_none_or(|pattern| pattern.regex(values).is_match(&evidence.log))
    }

    fn reads_content(&self) -> bool {
        self.output.is_some() || self.json.is_some() || self.log.is_some()
    }

    fn validate(&self) -> Result<(), Mistake> {
        if *self == Self::default() {
            return Err(Mistake::new(
                &[],
                "this matcher would match everything",
                "give it `exit`, `status`, `output`, `json` or `log`",
            ));
        }
        if self.equals.is_some() && self.json.is_none() {
            return Err(Mistake::new(
                &["equals"],
                "`equals` has nothing to compare",
                "add `json = \"/POINTER\"`",
            ));
        }
        match &self.json {
            Some(json) if !is_pointer(json) => {
                let help = format!("write \"/{}\"", json.trim_start_matches(['$', '.']).replace('.', "/"));
                Err(Mistake::new(&["json"], "not a JSON Pointer", help))
            }
            _ => Ok(()),
        }
    }
}

/// `[app.claims]`: for each claim, the alternatives that show it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Claims {
    #[serde(skip_serializing_if = "is_default")]
    pub finished: OneOrMany<Matcher>,
    #[serde(skip_serializing_if = "is_default")]
    pub failed: OneOrMany<Matcher>,
    #[serde(skip_serializing_if = "is_default")]
    pub cancelled: OneOrMany<Matcher>,
    #[serde(skip_serializing_if = "is_default")]
    pub pending: OneOrMany<Matcher>,
    #[serde(skip_serializing_if = "is_default")]
    pub unknown: OneOrMany<Matcher>,
}

impl Claims {
    /// In the order tried: the weaker a claim, the earlier, so that doubt never reads as certainty.
    fn ordered(&self) -> [(Claim, &[Matcher]); 5] {
        [
            (Claim::Unknown, &self.unknown),
            (Claim::Pending, &self.pending),
            (Claim::Cancelled, &self.cancelled),
            (Claim::Failed, &self.failed),
            (Claim::Finished, &self.finished),
        ]
    }

    /// The claim that `evidence` makes; none if the action ran into its deadline.
    pub fn read(&self, evidence: &Evidence, values: &Placeholders) -> Option<Claim> {
        if let Some(reading) = &evidence.before_masking {
            return reading.claim;
        }
        if evidence.interrupted == Some(Interruption::TimedOut) {
            return None;
        }
        let matched = self.ordered().into_iter().find_map(|(claim, matchers)| {
            matchers.iter().any(|matcher| matcher.holds(evidence, values)).then_some(claim)
        });
        let finished_by_default =
            || self.finished.is_empty() && evidence.succeeded() && !evidence.shows(GIVING_UP);
        Some(matched.unwrap_or_else(|| if finished_by_default() { Claim::Finished } else { Claim::Unknown }))
    }

    pub fn read_the_log(&self) -> bool {
        self.ordered().iter().flat_map(|(_, matchers)| *matchers).any(|matcher| matcher.log.is_some())
    }

    pub(crate) fn validate(&self) -> Result<(), Mistake> {
        for (claim, matchers) in self.ordered() {
            for (index, matcher) in matchers.iter().enumerate() {
                matcher
                    .validate()
                    .map_err(|mistake| mistake.under(&[&claim.to_string(), &index.to_string()]))?;
            }
        }
        Ok(())
    }
}
