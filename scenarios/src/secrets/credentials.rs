//! Secrets that are recognised by their place: authorization headers, API keys and cookies.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::Regex;

use super::{DISTINCTIVE, Secrets};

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
    }
}
