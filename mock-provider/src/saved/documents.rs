//! The JSON in a file, which may also hold a program's other output, or end in the middle of a line.

use scenarios::limits::SAVED_VALUES;
use serde_json::{Deserializer, Value};

use super::{TranscriptError, counted};

const KEYS_SHOWN: usize = 8;

pub struct Documents {
    pub values: Vec<Value>,
    /// The number of the first line that is no JSON, and why it is none.
    pub flaw: Option<(usize, String)>,
}

/// At least as many as parsing `text` makes, with those of the JSON inside its strings.
pub fn count_values(text: &[u8]) -> usize {
    text.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count()
}

impl Documents {
    pub fn parse(text: &str) -> Result<Self, TranscriptError> {
        if count_values(text.as_bytes()) > SAVED_VALUES {
            return Err(TranscriptError::Values);
        }
        let (mut values, mut flaw, mut rest) = (Vec::new(), None, text.trim_start());
        while !rest.is_empty() {
            let mut stream = Deserializer::from_str(rest).into_iter::<Value>();
            let error = match rest.starts_with(['{', '[']).then(|| stream.next()).flatten() {
                Some(Ok(value)) => {
                    values.push(value);
                    // Files that were joined have a byte order mark each.
                    rest = rest[stream.byte_offset()..].trim_start().trim_start_matches('\u{feff}');
                    continue;
                }
                Some(Err(error)) => Some(error),
                None => None,
            };
            let lines = error.as_ref().map_or(0, |error| error.line().saturating_sub(1));
            flaw.get_or_insert_with(|| {
                let line = text[..text.len() - rest.len()].matches('\n').count() + lines + 1;
                let cause = error.map_or("expected `{` or `[`".to_owned(), |error| error.to_string());
                (line, cause.split(" at line ").next().unwrap_or_default().to_owned())
            });
            // A line that was cut short is noticed only on the next, where a new document may begin.
            let is_passed =
                |(index, line): &(usize, &str)| *index < lines.max(1) || !line.starts_with(['{', '[']);
            let passed = rest.split_inclusive('\n').enumerate().take_while(is_passed);
            rest = &rest[passed.map(|(_, line)| line.len()).sum()..];
        }
        Ok(Self { values, flaw })
    }

    /// Their shape, with none of their values.
    pub fn describe(&self) -> String {
        match &self.values[..] {
            [] => "nothing".to_owned(),
            [only] => shape(only),
            all @ [first, ..] => {
                format!("{} JSON documents, of which the first is {}", all.len(), shape(first))
            }
        }
    }
}

fn shape(value: &Value) -> String {
    match value {
        Value::Array(items) => match items.first() {
            Some(first) => {
                format!("a list of {} that begins with {}", counted(items.len(), "item"), shape(first))
            }
            None => "an empty list".to_owned(),
        },
        Value::Object(members) if members.is_empty() => "an empty object".to_owned(),
        Value::Object(members) => {
            let keys: Vec<String> =
                members.keys().take(KEYS_SHOWN).map(|key| format!("`{key:.40}`")).collect();
            let more = if members.len() > KEYS_SHOWN { " and more" } else { "" };
            format!("an object with {}{more}", keys.join(", "))
        }
        Value::String(_) => "a string".to_owned(),
        Value::Number(_) => "a number".to_owned(),
        Value::Null | Value::Bool(_) => format!("`{value}`"),
    }
}
