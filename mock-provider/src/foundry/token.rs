//! The token source that stands in for a managed identity.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;

use crate::http_message::{Answer, Incoming};
use crate::stage::hosted::identity::APPLICATION;

/// App Service's route, and the metadata service's for SDKs that ask there.
const TOKEN_PATHS: [&str; 2] = ["/msi/token", "/metadata/identity/oauth2/token"];
const TOKEN_SECONDS: u64 = 24 * 60 * 60;

/// The reply of the token source, if `request` is for it. Its tokens are good for nothing else.
pub(crate) fn token_reply(request: &Incoming) -> Option<Answer> {
    if !TOKEN_PATHS.contains(&request.path().trim_end_matches('/')) {
        return None;
    }
    let chosen =
        ["client_id", "object_id", "principal_id", "mi_res_id"].iter().find_map(|key| request.param(key));
    let (identity, resource) = (chosen.as_deref().unwrap_or(APPLICATION), request.param("resource"));
    let expiry = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() + TOKEN_SECONDS;
    let parts =
        [json!({"alg": "none", "typ": "JWT"}), json!({"aud": resource, "oid": identity, "exp": expiry})];
    let [header, claims] = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
    Some(Answer::json(
        200,
        &json!({
            "access_token": format!("{header}.{claims}.faultdrill"), "token_type": "Bearer",
            "expires_on": expiry.to_string(), "resource": resource, "client_id": identity,
        }),
    ))
}
