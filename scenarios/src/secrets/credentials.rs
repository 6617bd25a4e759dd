//! Secrets that are recognised by their place: authorization headers, cookies, URLs and named fields.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::Regex;

use super::{DISTINCTIVE, Secrets, names};
use crate::config::App;
use crate::placeholders::{self, Placeholders};

const TOKEN_HEADERS: [&str; 4] = ["authorization", "proxy-authorization", "api-key", "x-api-key"];

/// A header as a log or a JSON body has it, however deeply quoted. Without a scheme, only a long
/// value counts, since "authorization: required" holds no secret.
static IN_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let (gap, token) = (r#"[\\"' ]*[:=,] ?(?:b?[\\"' \[]+)?"#, r"[a-z0-9._~+/=-]");
    let pair = r#"[a-z0-9._-]+=[a-z0-9._~+/=%:|!*-]+"#;
    let pattern = format!(
        r"(?i-u)(authorization|api-key){gap}((?:bearer|basic|token) {token}+|{token}{{20,}})|((?:set-)?cookie){gap}({pair}(?:; ?{pair})*)"
    );
    Regex::new(&pattern).expect("the pattern is valid")
});

/// The password in `scheme://user:password@host`.
static IN_URL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"://[^\s/:@"'\\]*:([^\s/"'\\]+)@"#).expect("the pattern is valid"));

/// A quoted field of JSON or of a Python dict, or a parameter of a query, a form or a connection string.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    let name =
        "password|passwd|passphrase|pwd|secret|api[_-]?key|account_?key|(?:access|auth|refresh|id)_?token";
    let (quote, quoted, bare) = (r#"\\*["']"#, r#"(?u:[^\s"'\\])+"#, r#"(?u:[^\s"'\\&;()\[\]{}<>,])+"#);
    let pattern = format!(
        r#"(?i-u)({name})(?:{quote}: ?|=){quote}({quoted}){quote}|({name}|[?&](?:token|key|sig))=({bare})(?:[\s"'\\&;]|$)"#
    );
    Regex::new(&pattern).expect("the pattern is valid")
});

/// What a form's error or a redacted log puts in a password's place.
const NO_PASSWORDS: [&str; 8] =
    ["password", "required", "missing", "invalid", "string", "hidden", "redacted", "secret"];

impl Secrets {
    /// Takes note of a header, if it is one that carries credentials.
    pub fn learn_header(&self, name: &str, value: &str) {
        let is = |wanted: &str| name.eq_ignore_ascii_case(wanted);
        if let Some(name) = TOKEN_HEADERS.into_iter().find(|header| is(header)) {
            let token = value.trim().split_once(' ').map_or(value, |(_, token)| token);
            self.learn_part(name, token, value);
            let basic = STANDARD.decode(token).ok().and_then(|pair| String::from_utf8(pair).ok());
            if let Some((pair, (_, password))) =
                basic.as_ref().and_then(|pair| Some((pair, pair.split_once(':')?)))
            {
                self.learn_part(name, password, pair);
            }
        } else if is("cookie") || is("set-cookie") {
            // What follows the first pair of a Set-Cookie is attributes.
            for pair in value.split(';').take(if is("cookie") { usize::MAX } else { 1 }) {
                let content = pair.split_once('=').map_or("", |(_, content)| content.trim_matches('"'));
                if !content.is_empty() {
                    self.learn_part("cookie", content, pair);
                }
            }
        }
    }

    /// A short value, such as a user's name, is a secret only together with what surrounds it.
    fn learn_part(&self, label: &str, part: &str, whole: &str) {
        self.learn(label, if part.trim().len() >= DISTINCTIVE { part } else { whole });
    }

    pub(super) fn learn_from_text(&self, text: &str) {
        for found in IN_TEXT.captures_iter(text) {
            let (_, [name, value]) = found.extract();
            self.learn_header(name, value);
        }
        for found in IN_URL.captures_iter(text) {
            self.learn_encoded("password", &found[1]);
        }
        for found in NAMED.captures_iter(text) {
            let (_, [name, value]) = found.extract();
            // A dump of the environment has the shell's PWD.
            if !value.starts_with('/') || !name.eq_ignore_ascii_case("pwd") {
                self.learn_encoded(&name.trim_start_matches(['?', '&']).to_lowercase(), value);
            }
        }
    }

    /// Takes note of a variable or a field, if its name or its value shows a secret.
    pub fn learn_named(&self, name: &str, value: &str) {
        if names::is_secret(name, value) {
            self.learn(name, value);
        }
        self.learn_from_text(value);
    }

    /// For a value that was found in text, where it may be percent-encoded, or stand for one that is not shown.
    fn learn_encoded(&self, name: &str, value: &str) {
        let is_stand_in =
            value.starts_with(['{', '[', '<']) || value.starts_with("${") || value.contains("***");
        if !is_stand_in
            && !NO_PASSWORDS.contains(&value.to_lowercase().as_str())
            && names::is_secret(name, value)
        {
            self.learn(name, &percent_encoding::percent_decode_str(value).decode_utf8_lossy());
            if self.replaced(value).is_none() {
                self.learn(name, value);
            }
        }
    }

    /// Takes note of a captured value, if its name or a header that it will go into makes it a credential.
    pub fn learn_capture(&self, app: &App, name: &str, value: &str) {
        let values = Placeholders::default().with(name, value);
        let headers = app.actions().flat_map(|(_, action)| &action.0).flat_map(|step| &step.headers);
        for (header, text) in headers.filter(|(_, text)| placeholders::names(text).eq([name])) {
            self.learn_header(header, &values.fill(text));
            // The application's own ids name no credential, wherever they are sent.
            if !header.to_lowercase().contains("idempotency") && names::is_secret(header, value) {
                self.learn(name, value);
            }
        }
        self.learn_named(name, value);
    }
}
