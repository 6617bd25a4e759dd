//! Keeps secrets out of the lines that an error quotes.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A config's text with stars for the values of keys that hold secrets. Every position stays as it is.
pub(super) fn blank_out(toml: &str) -> String {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r#"(?i-u:(?:secret|authorization|cookie|api[-_]key|token|password)["']? *= *["'])([^"'\r\n]+)"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let stars = |found: &Captures<'_>| {
        found[0][..found[0].len() - found[1].len()].to_owned() + &"*".repeat(found[1].len())
    };
    VALUE.replace_all(toml, stars).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_config_is_quoted_without_its_secrets() {
        assert_eq!(
            blank_out(r#"webhook = { pth = "/a", secret = "sé" }"#),
            r#"webhook = { pth = "/a", secret = "***" }"#
        );
    }
}
