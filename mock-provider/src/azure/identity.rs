//! Who is calling, and for whom.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use boundary::HttpRequest;
use serde::Deserialize;

use crate::openai::error::ApiError;

/// The system-assigned identity, which also stands for every token that names none.
pub(super) const APPLICATION: &str = "application";
const DELEGATION: &str = "x-ms-user-identity";

#[derive(Deserialize)]
struct Claims {
    oid: String,
}

/// The identity in the request's token. Nothing is verified.
pub(super) fn caller(request: &HttpRequest) -> String {
    let claims = || {
        let claims = URL_SAFE_NO_PAD.decode(request.header("authorization")?.split('.').nth(1)?).ok()?;
        serde_json::from_slice::<Claims>(&claims).ok()
    };
    claims().map_or_else(|| APPLICATION.to_owned(), |claims| claims.oid)
}

/// The user for whom the caller says that it acts.
pub(super) fn delegate(request: &HttpRequest) -> Option<&str> {
    request.header(DELEGATION)
}

pub(super) fn check_delegation(request: &HttpRequest) -> Result<(), ApiError> {
    let Some(user) = request.headers.get(DELEGATION).map(|user| user.as_bytes()) else { return Ok(()) };
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"._:-@".contains(byte);
    match (1..=256).contains(&user.len()) && user.iter().all(is_allowed) {
        true => Ok(()),
        false => {
            Err(ApiError::invalid(DELEGATION, "A user identity has 1 to 256 letters, digits and `._:-@`."))
        }
    }
}
