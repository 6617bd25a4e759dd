//! Keeps secrets out of everything that is written or shown.

mod configured;
mod credentials;
mod history;
mod names;

use std::ops::Range;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
pub use names::is_credential;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use crate::values::MASK;

/// A shorter value is a switch, not a secret, and masking it would garble the record.
const SHORTEST: usize = 4;
/// A shorter secret is masked only where it stands as a word of its own.
const DISTINCTIVE: usize = 8;
/// A secret whose end was cut off is still recognised by this much of its start.
const RECOGNISABLE_PREFIX: usize = 12;

/// The secrets of one run, as far as they are known. Clones share them.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Vec<Secret>>>);

struct Secret {
    value: String,
    label: String,
    /// No two secrets share one, so that values which differed still differ.
    mask: String,
    /// How it may be spelled in a body, a URL or a log.
    forms: Vec<String>,
}

impl Secrets {
    fn known(&self) -> MutexGuard<'_, Vec<Secret>> {
        self.0.lock()
    }

    /// Whether `value` is long enough to be masked.
    pub fn can_mask(value: &str) -> bool {
        let value = value.trim().to_lowercase();
        value.len() >= SHORTEST && !["true", "false", "null", "none"].contains(&value.as_str())
    }

    pub fn learn(&self, label: &str, value: &str) {
        let (value, mut known) = (value.trim(), self.known());
        if !Self::can_mask(value) || value.contains(MASK) || known.iter().any(|secret| secret.value == value)
        {
            return;
        }
        // A mask may be put into a regular expression, where a hyphen could break it.
        let label = label.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mask = match known.iter().filter(|secret| secret.label == label).count() {
            0 => format!("{MASK}{label}]"),
            earlier => format!("{MASK}{label}:{}]", earlier + 1),
        };
        known.push(Secret { value: value.to_owned(), label, mask, forms: forms(value) });
    }

    /// `text` with every secret masked, including credentials that are recognised in it.
    pub fn mask(&self, text: &str) -> String {
        self.learn_from_text(text);
        self.replaced(text).unwrap_or_else(|| text.to_owned())
    }

    /// None if `text` holds no secret.
    fn replaced(&self, text: &str) -> Option<String> {
        let (mut masked, mut copied) = (String::new(), 0);
        for (place, mask) in self.find(text) {
            masked.extend([&text[copied..place.start], &mask]);
            copied = place.end;
        }
        (copied > 0).then(|| masked + &text[copied..])
    }

    /// Where secrets stand in `text`, in order and apart, each with its mask.
    fn find(&self, text: &str) -> Vec<(Range<usize>, String)> {
        let mut found = Vec::new();
        for secret in self.known().iter() {
            let places = secret.forms.iter().flat_map(|form| places(text, form));
            found.extend(places.map(|place| (place, secret.mask.clone())));
        }
        found.sort_by_key(|(place, _)| (place.start, std::cmp::Reverse(place.end)));
        found.dedup_by(|(later, _), (earlier, _)| {
            let overlaps = later.start < earlier.end;
            earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
            overlaps
        });
        found
    }
}

fn places(text: &str, form: &str) -> Vec<Range<usize>> {
    let start = &form[..form.ceil_char_boundary(RECOGNISABLE_PREFIX)];
    let place = |(at, _): (usize, &str)| {
        let (before, rest) = text.split_at(at);
        if let Some(after) = rest.strip_prefix(form) {
            let after_escape = ["\\n", "\\r", "\\t"].iter().any(|escape| before.ends_with(escape));
            let inside_word = (before.ends_with(char::is_alphanumeric) && !after_escape)
                || after.starts_with(char::is_alphanumeric);
            return (form.len() >= DISTINCTIVE || !inside_word).then_some(at..at + form.len());
        }
        let same =
            rest.chars().zip(form.chars()).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum();
        let is_cut = rest[same..].chars().next().is_none_or(|next| matches!(next, '\n' | '…' | '`'));
        is_cut.then_some(at..at + same)
    };
    text.match_indices(start).filter_map(place).collect()
}

fn forms(value: &str) -> Vec<String> {
    let quoted = |text: &str| {
        let json = Value::from(text).to_string();
        json[1..json.len() - 1].to_owned()
    };
    // As Python writes JSON.
    let json = quoted(value);
    let ascii = json.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte @ ..0x80) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    let in_form: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let mut forms = vec![
        value.to_owned(),
        ascii.collect(),
        value.escape_debug().to_string(),
        in_form.replace('+', "%20").replace("%2F", "/"),
        in_form.replace('+', "%20"),
        in_form,
        STANDARD_NO_PAD.encode(value),
    ];
    // The lines of a key may be shown one by one.
    forms
        .extend(value.lines().map(str::trim).filter(|line| line.len() >= 2 * DISTINCTIVE).map(str::to_owned));
    // JSON inside JSON, as a tool's result is inside a request.
    for _ in 0..3 {
        forms.extend(forms.iter().map(|form| quoted(form)).collect::<Vec<_>>());
        forms.sort();
        forms.dedup();
    }
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    fn knowing(value: &str) -> Secrets {
        let secrets = Secrets::default();
        secrets.learn("KEY", value);
        secrets
    }

    #[test]
    fn a_secret_is_masked_however_it_is_spelled() {
        let secrets = knowing("p@ss \"wörd\"/1");
        for spelling in [
            "p@ss \"wörd\"/1",
            r#"p@ss \"wörd\"/1"#,
            r#"p@ss \\\"w\\u00f6rd\\\"/1"#,
            "p%40ss+%22w%C3%B6rd%22%2F1",
            "p%40ss%20%22w%C3%B6rd%22/1",
            "cEBzcyAid8O2cmQiLzE",
        ] {
            assert_eq!(secrets.mask(&format!("<{spelling}>")), "<[masked:KEY]>");
        }
    }

    #[test]
    fn a_secret_that_was_cut_short_is_masked_and_a_lookalike_is_not() {
        let secrets = knowing("sk-live-0123456789abcdef");
        assert_eq!(secrets.mask("key sk-live-0123456789…"), "key [masked:KEY]…");
        assert_eq!(secrets.mask("sk-live-0123 and more"), "sk-live-0123 and more");
    }

    #[test]
    fn a_short_secret_is_masked_as_a_word_and_a_switch_not_at_all() {
        assert_eq!(
            knowing("4711").mask(r"pin 4711, id 147110\n4711"),
            r"pin [masked:KEY], id 147110\n[masked:KEY]"
        );
        assert_eq!(knowing("true").mask("true"), "true");
        assert_eq!(knowing("1").mask("1"), "1");
    }

    #[test]
    fn overlapping_secrets_leave_nothing_and_different_ones_stay_different() {
        let secrets = knowing("first-shared");
        secrets.learn("KEY", "shared-second");
        assert_eq!(secrets.mask("first-shared-second"), "[masked:KEY]");
        assert_eq!(secrets.mask("first-shared shared-second"), "[masked:KEY] [masked:KEY:2]");
    }

    #[test]
    fn credentials_give_themselves_away_in_any_log() {
        for line in [
            "Authorization: Bearer abc123def456",
            r#"{\"authorization\":\"Bearer abc123def456\"}"#,
            "[(b'authorization', b'Bearer abc123def456')]",
            "X-Api-Key: abc123def456abc123def456",
            "Cookie: theme=dark; sid=abc123def456",
            "'set-cookie': ['sid=abc123def456; Path=/']",
        ] {
            let masked = Secrets::default().mask(line);
            assert!(masked.contains(MASK) && !masked.contains("abc123"), "{masked}");
        }
        let harmless = "authorization: required, see the cookie policy";
        assert_eq!(Secrets::default().mask(harmless), harmless);
    }
}
