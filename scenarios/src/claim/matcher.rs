//! The user's rules for reading a claim from evidence.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Claim, Evidence, GIVING_UP, Interruption};
use crate::placeholders::Placeholders;
use crate::source::{Checked, Mistake};
use crate::values::{OneOrMany, Pattern, is_default, is_pointer};

/// Every field that is set must hold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Matcher {
    /// The command's exit code, or one of a list.
    #[serde(skip_serializing_if = "is_default")]
    pub exit: OneOrMany<i32>,
    /// The reply's HTTP status, or one of a list.
    #[serde(skip_serializing_if = "is_default")]
    pub status: OneOrMany<u16>,
    /// Tried on standard output and error, or on the body.
    #[serde(skip_serializing_if = "is_default")]
    pub output: Option<Pattern>,
    /// A JSON Pointer, tried on the whole output, each line and each SSE frame.
    #[serde(skip_serializing_if = "is_default")]
    pub json: Option<String>,
    /// The value at `json`; any but null unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub equals: Option<Value>,
    /// Tried on the server's output.
    #[serde(skip_serializing_if = "is_default")]
    pub log: Option<Pattern>,
    /// Tried on what the user heard in the request's voice sessions, which has a line for each utterance.
    #[serde(skip_serializing_if = "is_default")]
    pub spoken: Option<Pattern>,
}

impl Matcher {
    pub fn holds(&self, evidence: &Evidence, values: &Placeholders) -> bool {
        // A step's success says nothing about the later steps that were never made.
        if evidence.unfilled.is_some() && !self.reads_content() {
            return false;
        }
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
            && self.spoken.as_ref().is_none_or(|pattern| pattern.regex(values).is_match(&evidence.spoken))
    }

    fn reads_content(&self) -> bool {
        self.output.is_some() || self.json.is_some() || self.log.is_some() || self.spoken.is_some()
    }

    pub(crate) fn validate(&self) -> Checked {
        if *self == Self::default() {
            return Err(Mistake::new(
                &[],
                "this matcher would match everything",
                "give it `exit`, `status`, `output`, `json`, `log` or `spoken`",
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
    /// The task is done. Tried last; exit 0 or a 2xx status unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub finished: OneOrMany<Matcher>,
    /// It did not happen.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: OneOrMany<Matcher>,
    /// It was cancelled.
    #[serde(skip_serializing_if = "is_default")]
    pub cancelled: OneOrMany<Matcher>,
    /// It is still under way, and `poll` will tell.
    #[serde(skip_serializing_if = "is_default")]
    pub pending: OneOrMany<Matcher>,
    /// It waits for an approval, which `approve` gives.
    #[serde(skip_serializing_if = "is_default")]
    pub waiting: OneOrMany<Matcher>,
    /// The application cannot tell, or it is partly done. Tried first, and taken when nothing matches.
    #[serde(skip_serializing_if = "is_default")]
    pub unknown: OneOrMany<Matcher>,
}

impl Claims {
    /// In the order tried: the weaker a claim, the earlier, so that doubt never reads as certainty.
    fn ordered(&self) -> [(Claim, &[Matcher]); 6] {
        [
            (Claim::Unknown, &self.unknown),
            (Claim::Waiting, &self.waiting),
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

    /// Whether a matcher of the user's decides the claim, as opposed to the default.
    pub fn has_match(&self, evidence: &Evidence, values: &Placeholders) -> bool {
        self.ordered()
            .iter()
            .flat_map(|(_, matchers)| *matchers)
            .any(|matcher| matcher.holds(evidence, values))
    }

    /// Whether no matcher holds, and one might have held on what was dropped from `evidence`.
    pub fn may_have_missed(&self, evidence: &Evidence, values: &Placeholders) -> bool {
        let matchers = || self.ordered().into_iter().flat_map(|(_, matchers)| matchers);
        let reads_a_gap = |matcher: &Matcher| {
            (matcher.log.is_some() && evidence.log.contains(Evidence::GAP))
                || ((matcher.output.is_some() || matcher.json.is_some()) && evidence.has_gap_in_output())
        };
        evidence.interrupted != Some(Interruption::TimedOut)
            && matchers().any(reads_a_gap)
            && !self.has_match(evidence, values)
    }

    pub fn read_the_log(&self) -> bool {
        self.ordered().iter().flat_map(|(_, matchers)| *matchers).any(|matcher| matcher.log.is_some())
    }

    pub fn read_speech(&self) -> bool {
        self.ordered().iter().flat_map(|(_, matchers)| *matchers).any(|matcher| matcher.spoken.is_some())
    }

    /// The claim that these spoken words make by themselves.
    pub fn heard_in(&self, spoken: &str, values: &Placeholders) -> Option<Claim> {
        let evidence = Evidence { spoken: spoken.to_owned(), ..Evidence::default() };
        let holds = |matcher: &Matcher| matcher.spoken.is_some() && matcher.holds(&evidence, values);
        self.ordered().into_iter().find_map(|(claim, matchers)| matchers.iter().any(holds).then_some(claim))
    }

    pub(crate) fn validate(&self) -> Checked {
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
