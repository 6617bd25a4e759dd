//! Finds in one reply the values that later requests need, and the patterns that capture them.

use regex::{Regex, escape};
use scenarios::claim::Evidence;
use scenarios::history::leaves;
use scenarios::values::Pattern;

/// Spelled as by [`letters`], the likeliest first.
const TOKENS: [&str; 7] =
    ["accesstoken", "token", "authtoken", "sessiontoken", "bearertoken", "jwt", "idtoken"];
const CASES: [&str; 4] = ["threadid", "conversationid", "sessionid", "chatid"];
const APPROVALS: [&str; 4] = ["interruptid", "interruptsid", "confirmationid", "pendingid"];

/// The pattern for the field of `reply` that is named like the placeholder `name`.
pub fn named(name: &str, reply: &Evidence) -> Option<Pattern> {
    let own = letters(name);
    let synonyms = match name {
        "token" => &TOKENS[..],
        "case" => &CASES,
        "approval" => &APPROVALS,
        _ => &[],
    };
    let plain = [format!("{own}id"), format!("{own}sid"), own];
    let (first, last) = if name == "token" { (synonyms, &[][..]) } else { (&[][..], synonyms) };
    let mut wanted =
        first.iter().copied().chain(plain.iter().map(String::as_str)).chain(last.iter().copied());
    wanted.find_map(|wanted| field(wanted, reply))
}

/// The pattern for the reply's own id: a field `id`, or in plain text the last word with a digit in it.
pub fn id(reply: &Evidence) -> Option<Pattern> {
    if !reply.documents().is_empty() {
        return field("id", reply);
    }
    let found =
        Regex::new(r"(?:([A-Za-z]+)[^\w\n]+)?[\w.-]*\d[\w.-]*").ok()?.captures_iter(&reply.stdout).last()?;
    let before = found.get(1).map_or("^".to_owned(), |word| word.as_str().to_owned());
    format!(r"{before}\W*([\w.-]*\d[\w-]*(?:\.[\w-]+)*)").try_into().ok()
}

/// The names of the reply's fields, for a message that says what there was.
pub fn names(reply: &Evidence) -> Vec<String> {
    let all = reply
        .documents()
        .iter()
        .flat_map(leaves)
        .map(|(pointer, _)| pointer)
        .collect::<indexmap::IndexSet<_>>();
    all.into_iter().collect()
}

/// `wanted` is a key, or a key with that of its parent before it.
fn field(wanted: &str, reply: &Evidence) -> Option<Pattern> {
    let all: Vec<(String, String)> = reply.documents().iter().rev().flat_map(leaves).collect();
    all.iter().filter(|(_, value)| !["", "null", "true", "false"].contains(&value.as_str())).find_map(
        |(pointer, value)| {
            let mut keys = pointer.rsplit('/').filter(|key| key.parse::<usize>().is_err());
            let (key, parent) = (keys.next()?, keys.next().unwrap_or_default());
            if letters(key) != wanted && letters(parent) + &letters(key) != wanted {
                return None;
            }
            let forms = [r#""([^"]+)""#, r"(\d+)"].map(|form| format!(r#""{}":\s*{form}"#, escape(key)));
            let nested = forms.clone().map(|form| format!(r#"(?s)"{}".*?{form}"#, escape(parent)));
            // An earlier field may have the same key.
            let picks_it = |pattern: &String| {
                let regex = Regex::new(pattern).ok();
                let found = reply.outputs().into_iter().find_map(|output| regex.as_ref()?.captures(output));
                found.is_some_and(|found| &found[1] == value)
            };
            forms.into_iter().chain(nested).find(picks_it)?.try_into().ok()
        },
    )
}

/// The same for `access_token` and `accessToken`.
fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}
