//! One user's cookies for the application's server.
//!
//! There is one origin and it has no TLS, so `Domain`, `Path` and `Secure` are ignored. They are written for
//! production, and honouring them would sign the user out.

use cookie::Cookie;
use http::HeaderMap;
use indexmap::IndexMap;
use parking_lot::Mutex;

#[derive(Default)]
pub struct Cookies(Mutex<IndexMap<String, String>>);

impl Cookies {
    /// The value of a `Cookie` header.
    pub fn header(&self) -> Option<String> {
        let jar = self.0.lock();
        let pairs: Vec<String> = jar.iter().map(|(name, value)| format!("{name}={value}")).collect();
        (!pairs.is_empty()).then(|| pairs.join("; "))
    }

    pub fn store(&self, reply: &HeaderMap) {
        let mut jar = self.0.lock();
        let lines = reply.get_all("set-cookie").iter().filter_map(|line| line.to_str().ok());
        for cookie in lines.filter_map(|line| Cookie::parse(line).ok()) {
            if cookie.value().is_empty() || cookie.max_age().is_some_and(|age| age.is_zero()) {
                jar.shift_remove(cookie.name());
            } else {
                jar.insert(cookie.name().to_owned(), cookie.value().to_owned());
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
                .store(&lines.iter().map(|line| (http::header::SET_COOKIE, line.parse().unwrap())).collect());
            cookies.header()
        };
        assert_eq!(set(&["sid=a=b; Secure; Domain=shop.test", "csrf=1"]).unwrap(), "sid=a=b; csrf=1");
        assert_eq!(set(&["sid=c", "csrf=1; Max-Age=0"]).unwrap(), "sid=c");
        assert_eq!(set(&["sid="]), None);
    }
}
