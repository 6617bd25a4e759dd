//! Who is calling, and for whom.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;

use crate::http_message::{Incoming, Refusal};
use crate::refusals::invalid;

/// The system-assigned identity, which also stands for every token that names none.
pub(crate) const APPLICATION: &str = "application";
const DELEGATION: &str = "x-ms-user-identity";

/// The identity in the request's token. Nothing is verified.
pub(super) fn caller(request: &Incoming) -> String {
    let named = || {
        let claims = URL_SAFE_NO_PAD.decode(request.header("authorization")?.split('.').nth(1)?).ok()?;
        Some(serde_json::from_slice::<Value>(&claims).ok()?["oid"].as_str()?.to_owned())
    };
    named().unwrap_or_else(|| APPLICATION.to_owned())
}

/// The user for whom the caller says that it acts.
pub(super) fn delegate(request: &Incoming) -> Option<&str> {
    request.header(DELEGATION)
}

pub(crate) fn check_delegation(request: &Incoming) -> Result<(), Refusal> {
    let Some(user) = request.headers.get(DELEGATION).map(|user| user.as_bytes()) else { return Ok(()) };
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"._:-@".contains(byte);
    match (1..=256).contains(&user.len()) && user.iter().all(is_allowed) {
        true => Ok(()),
        false => Err(invalid(DELEGATION, "A user identity has 1 to 256 letters, digits and `._:-@`.")),
    }
}
