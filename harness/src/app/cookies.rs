//! One user's cookies for the application's server.
//!
//! There is one origin and it has no TLS, so `Domain`, `Path` and `Secure` are passed over: they
//! are written for production, and honouring them would sign the user out.

use std::sync::{Mutex, PoisonError};

use http::HeaderMap;
use indexmap::IndexMap;

#[derive(Default)]
pub struct Cookies(Mutex<IndexMap<String, String>>);

impl Cookies {
    /// The value of a `Cookie` header.
    pub fn header(&self) -> Option<String> {
        let jar = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let pairs: Vec<String> = jar.iter().map(|(name, value)| format!("{name}={value}")).collect();
        (!pairs.is_empty()).then(|| pairs.join("; "))
    }

    pub fn keep(&self, reply: &HeaderMap) {
        let mut jar = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for line in reply.get_all("set-cookie").iter().filter_map(|line| line.to_str().ok()) {
            let mut parts = line.split(';').map(str::trim);
            let Some((name, value)) = parts.next().and_then(|pair| pair.split_once('=')) else { continue };
            if value.is_empty() || parts.any(|attribute| attribute.eq_ignore_ascii_case("max-age=0")) {
                jar.shift_remove(name);
            } else {
                jar.insert(name.to_owned(), value.to_owned());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_replaces_and_drops_cookies() {
        let cookies = Cookies::default();
        let set = |lines: &[&'static str]| {
            cookies
                .keep(&lines.iter().map(|line| (http::header::SET_COOKIE, line.parse().unwrap())).collect());
            cookies.header()
        };
        assert_eq!(set(&["sid=a=b; Secure; Domain=shop.test", "csrf=1"]).unwrap(), "sid=a=b; csrf=1");
        assert_eq!(set(&["sid=c", "csrf=1; Max-Age=0"]).unwrap(), "sid=c");
        assert_eq!(set(&["sid="]), None);
    }
}
