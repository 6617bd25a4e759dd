//! What the history keeps of statements and their parameters. A text is kept whole or not at all,
//! since half of a secret could not be masked.

use std::sync::Arc;

use bytes::Bytes;
use scenarios::limits::{SQL_EVIDENCE, SQL_PARAMETER};

use super::transaction::Execution;

pub fn of(executions: &[Execution]) -> String {
    let (mut shown, mut previous) = (String::new(), None);
    for Execution { statement, parameters } in executions {
        let mut line = match &statement.text {
            // The statements of one simple query share their text.
            Some(text) if parameters.is_empty() && previous.is_some_and(|own| Arc::ptr_eq(own, text)) => {
                continue;
            }
            Some(text) if parameters.is_empty() => text.trim().to_owned(),
            Some(text) => {
                format!("{} -- {}", text.trim(), Vec::from_iter(parameters.iter().map(value)).join(", "))
            }
            None => "-- a statement that is long, or may hold a credential".to_owned(),
        };
        previous = statement.text.as_ref();
        if shown.len() + line.len() > 2 * SQL_EVIDENCE {
            return shown + "-- and more\n";
        }
        line.push('\n');
        shown += &line;
    }
    shown
}

/// A parameter has no type on the wire, so bytes that are no text are shown in hexadecimal.
fn value(parameter: &Option<Bytes>) -> String {
    let Some(bytes) = parameter else { return "NULL".to_owned() };
    let is_text = |text: &&str| text.len() <= SQL_PARAMETER && !text.contains(char::is_control);
    match std::str::from_utf8(bytes).ok().filter(is_text) {
        Some(text) => format!("'{text}'"),
        None if bytes.len() <= size_of::<u64>() => format!("0x{bytes:x}"),
        None => format!("<{} bytes>", bytes.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::super::sql::statements;
    use super::*;

    fn shown(sql: &str, parameters: &[&[u8]], times: usize) -> String {
        let parameters = parameters.iter().map(|bytes| Some(Bytes::copy_from_slice(bytes))).collect();
        of(&vec![Execution { statement: statements(sql).remove(0), parameters }; times])
    }

    #[test]
    fn credentials_and_what_is_over_a_limit_are_left_out() {
        let long = vec![b'x'; SQL_PARAMETER + 1];
        assert_eq!(
            shown("CALL a($1, $2, $3)", &[b"A-1", &[0, 7], &long], 1),
            "CALL a($1, $2, $3) -- 'A-1', 0x0007, <257 bytes>\n"
        );
        for sql in [
            "UPDATE users SET \"Password\" = $1".to_owned(),
            "DO $$ BEGIN UPDATE users SET api_key='hunter2'; END $$".to_owned(),
            format!("CALL a('hunter2'){}", " ".repeat(SQL_EVIDENCE)),
        ] {
            assert!(!shown(&sql, &[b"hunter2"], 1).contains("hunter2"), "{sql}");
        }
        let many = shown("CALL a($1)", &[b"1"], SQL_EVIDENCE);
        assert!(many.len() < 3 * SQL_EVIDENCE && many.ends_with("and more\n"));
    }
}
