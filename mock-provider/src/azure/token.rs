//! The token source that stands in for a managed identity.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use boundary::{HttpReply, HttpRequest, to_json};
use serde::Serialize;

use super::identity::APPLICATION;

/// App Service's route.
pub(super) const TOKEN_PATH: &str = "/msi/token";
/// The metadata service's, for SDKs that ask there.
const METADATA_TOKEN_PATH: &str = "/metadata/identity/oauth2/token";
const JWT_HEADER: &str = r#"{"alg":"none","typ":"JWT"}"#;
const TOKEN_SECONDS: u64 = 24 * 60 * 60;

#[derive(Serialize)]
struct Claims<'a> {
    aud: Option<&'a str>,
    oid: &'a str,
    exp: u64,
}

#[derive(Serialize)]
struct Token<'a> {
    access_token: String,
    token_type: &'static str,
    expires_on: String,
    resource: Option<&'a str>,
    client_id: &'a str,
}

pub(super) fn is_token_path(path: &str) -> bool {
    [TOKEN_PATH, METADATA_TOKEN_PATH].contains(&path.trim_end_matches('/'))
}

/// Its tokens are accepted nowhere else.
pub(super) fn token_reply(request: &HttpRequest) -> HttpReply {
    let chosen =
        ["client_id", "object_id", "principal_id", "mi_res_id"].iter().find_map(|key| request.param(key));
    let (identity, resource) = (chosen.as_deref().unwrap_or(APPLICATION), request.param("resource"));
    let expiry = boundary::clock::since_epoch().as_secs() + TOKEN_SECONDS;
    let claims = to_json(&Claims { aud: resource.as_deref(), oid: identity, exp: expiry });
    let [header, claims] = [JWT_HEADER, &claims].map(|part| URL_SAFE_NO_PAD.encode(part));
    let token = Token {
        access_token: format!("{header}.{claims}.faultdrill"),
        token_type: "Bearer",
        expires_on: expiry.to_string(),
        resource: resource.as_deref(),
        client_id: identity,
    };
    HttpReply::json(200, &token)
}
