//! Which names of variables, fields and captures say that their value is a credential.

/// Their values may be ordinary words.
const PASSWORDS: [&str; 3] = ["PASSWORD", "PASSWD", "PASSPHRASE"];
const OTHER_CREDENTIALS: [&str; 6] = ["KEY", "KEYS", "TOKEN", "SECRET", "CREDENTIAL", "CREDENTIALS"];
/// Too ambiguous to withhold a variable for, and still worth a mask.
const ABBREVIATIONS: [&str; 6] = ["PWD", "PASS", "PW", "JWT", "BEARER", "PAT"];
/// They only end like a credential.
const OTHER_WORDS: [&str; 8] =
    ["TIKTOKEN", "VALKEY", "MONKEY", "DONKEY", "TURKEY", "HOTKEY", "HOTKEYS", "TURNKEY"];
/// As a name's last word, they make it a setting about a credential or about a model's tokens.
const SETTINGS: [&str; 24] = [
    "ALGORITHM",
    "BUDGET",
    "COUNT",
    "DIR",
    "DISABLED",
    "ENABLED",
    "ENCODING",
    "ENDPOINT",
    "EXPIRY",
    "HEADER",
    "HOST",
    "LENGTH",
    "LIFETIME",
    "LIMIT",
    "LIMITS",
    "MAX",
    "MINUTES",
    "MODEL",
    "PORT",
    "PREFIX",
    "SECONDS",
    "SIZE",
    "TTL",
    "URL",
];

fn words(name: &str) -> Vec<String> {
    name.split(['_', '-', '.']).map(str::to_uppercase).collect()
}

fn ends_with_any(word: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| word.ends_with(ending)) && !OTHER_WORDS.contains(&word)
}

fn is_setting(words: &[String]) -> bool {
    words.first().is_some_and(|first| first == "MAX")
        || words.last().is_some_and(|last| SETTINGS.contains(&last.as_str()))
}

/// Whether an inherited variable of this name is kept from the application.
pub fn is_credential(name: &str) -> bool {
    let words = words(name);
    let names_one =
        |word: &String| ends_with_any(word, &PASSWORDS) || ends_with_any(word, &OTHER_CREDENTIALS);
    name.to_uppercase().ends_with("_CONNECTION_STRING")
        || (!is_setting(&words) && words.iter().any(names_one))
}

pub(super) fn is_password(name: &str) -> bool {
    // The shell's PWD is a folder.
    let is_abbreviated = |last: &String| ["PWD", "PASS", "PW"].contains(&last.as_str()) && name != "PWD";
    words(name).last().is_some_and(|last| ends_with_any(last, &PASSWORDS) || is_abbreviated(last))
}

/// Whether `value` is masked because of its `name`. A key that is a plain word or a path, such as a
/// sort key, is no secret, and masking it would garble the record.
pub(super) fn is_secret(name: &str, value: &str) -> bool {
    let is_abbreviated = words(name).last().is_some_and(|last| ABBREVIATIONS.contains(&last.as_str()));
    let is_word = value.chars().all(|c| c.is_ascii_lowercase() || c == '_' || c == '-') && value.len() < 16;
    let looks_secret = value.len() >= super::DISTINCTIVE && !is_word && !value.starts_with('/');
    is_password(name) || (looks_secret && (is_credential(name) || is_abbreviated))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_withheld_and_settings_are_not() {
        let withheld = "PGPASSWORD GITHUB_TOKEN SECRET_KEY_BASE APIKEY_PROD VALKEY_PASSWORD AWS_ACCESS_KEY_ID \
                        DB_PASSWORD_FILE STORAGE_CONNECTION_STRING";
        assert_eq!(withheld.split_whitespace().find(|name| !is_credential(name)), None);
        let passed = "TIKTOKEN_CACHE_DIR VALKEY_URL VALKEY_DB TOKEN_LIMIT MAX_TOKEN CACHE_KEY_PREFIX PWD OLDPWD MYSQL_PWD";
        assert_eq!(passed.split_whitespace().find(|name| is_credential(name)), None);
    }

    #[test]
    fn a_password_may_be_a_word_and_a_key_may_not() {
        assert!(is_secret("MYSQL_PWD", "hunter") && is_secret("password", "hunter"));
        assert!(is_secret("STRIPE_KEY", "sk_test_4eC39") && is_secret("jwt", "eyJhbGciOi"));
        assert!(!is_secret("SORT_KEY", "created_at") && !is_secret("PWD", "/home/shop"));
    }
}
