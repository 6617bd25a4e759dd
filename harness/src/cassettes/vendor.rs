//! What the replay has to know of a vendor's wire format.

use scenarios::config::{Helper, Move, OtherVendor, Step};
use scenarios::script::Script;
use scenarios::values::OneOrMany;
use serde_json::Value;
use url::Url;

use super::body::Message;
use super::reply::Reply;

/// One is made for each cassette, since it learns from the replies.
pub trait Vendor {
    /// For the totals.
    fn name(&self) -> &'static str;

    /// Each stands for its subdomains too.
    fn hosts(&self) -> &'static [&'static str];

    /// Set for one that the mock serves under a prefix.
    fn other(&self) -> Option<OtherVendor> {
        None
    }

    /// Headers that the service requires, for a recorder that has filtered them out.
    fn required_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Whether a stream at `url` is the output of one request to the model, and so ends by itself.
    fn runs_model(&self, url: &Url) -> bool;

    fn read(&self, reply: &Message) -> Reply;

    /// Whether the reply's stream goes on until the model has finished.
    fn is_finished(&self, reply: &Reply) -> bool;

    /// The names of the events, less all that shows only how long a text was or how long it took.
    fn event_order(&self, reply: &Reply) -> Vec<String>;

    /// What the recorded model did that no step of a script can do.
    fn unscriptable(&self, request: &Value, reply: &Value) -> Option<String>;

    /// The script that has the mock's model do what the recorded one did. `later` begins with the reply to
    /// `request`, and goes on with the cassette's later replies.
    fn script(&mut self, request: &Value, later: &[Reply]) -> Script;

    /// Notes what the mock gave in place of the recorded ids and signatures.
    fn learn(&mut self, recorded: &Reply, ours: &Reply);

    /// Makes a recorded request the one that its client would have sent after the mock's replies.
    fn rewrite(&self, request: &mut Value);

    /// The path and the query of `url` at the mock, without the vendor's prefix.
    fn target(&self, url: &Url) -> String;
}

/// `earlier` are the calls since the user last spoke. `new` is what the model does now, each with whether the
/// application runs it: such calls in a row are parallel.
pub fn script_of(earlier: &[Move], new: &[(bool, Move)]) -> Script {
    // The model would take the result of an earlier call of a tool for that of the new one.
    let is_called_again = |old: &&Move| new.iter().any(|(_, step)| step.call == old.call);
    let done = earlier.iter().filter(is_called_again).map(|old| vec![old.clone()]);
    let steps = new.chunk_by(|last, next| last.0 && next.0);
    let steps = steps.map(|parallel| parallel.iter().map(|(_, step)| step.clone()).collect());
    let model: Vec<Step> = done.chain(steps).map(OneOrMany).collect();
    // A helper's steps are played whatever the user said.
    let when = String::new().try_into().expect("an empty pattern is valid");
    Script { helpers: [("recorded".to_owned(), Helper { when, model })].into(), ..Script::default() }
}

/// The script for a vendor whose requests hold the whole history as blocks. `step` reads one block.
/// Each block of `history` comes with whether the user's side sent it.
pub fn script_of_blocks<'a>(
    history: impl Iterator<Item = (&'a Value, bool)>,
    output: &[Value],
    step: fn(&Value) -> Option<Move>,
) -> Script {
    let mut earlier = Vec::new();
    for (block, is_users) in history {
        match step(block) {
            Some(call) if call.call.is_some() => earlier.push(call),
            Some(_) if is_users => earlier.clear(),
            _ => {}
        }
    }
    let new: Vec<_> = output.iter().filter_map(step).map(|step| (step.call.is_some(), step)).collect();
    script_of(&earlier, &new)
}

pub fn say(words: &str) -> Option<Move> {
    (!words.is_empty()).then(|| Move { say: Some(words.to_owned()), ..Move::default() })
}

pub fn call(tool: &Value, args: &Value) -> Option<Move> {
    let args = args.as_object().cloned().unwrap_or_default();
    Some(Move { call: Some(tool.as_str()?.to_owned()), args, ..Move::default() })
}
