//! One delivery of a webhook, signed as the SDKs' verifiers expect.

use std::time::{Duration, SystemTime};

use scenarios::config::App;
use scenarios::placeholders::Placeholders;
use standardwebhooks::Webhook;

use crate::http_client;

const DUMMY_SECRET: &str = "whsec_ZmF1bHRkcmlsbC1kdW1teS13ZWJob29rLXNlY3JldA==";
/// The real service waits a few seconds; a loaded machine needs more.
const PATIENCE: Duration = Duration::from_secs(10);

/// None if the application takes no webhooks.
pub fn secret(app: &App, values: &Placeholders) -> Option<String> {
    Some(values.fill(app.webhook.as_ref()?.secret.as_deref().unwrap_or(DUMMY_SECRET)))
}

/// The status of the answer, if there was one.
pub async fn post(url: &str, secret: &str, id: &str, body: String) -> Option<u16> {
    let decoded = secret.starts_with("whsec_").then(|| Webhook::new(secret).ok()).flatten();
    let signer = decoded.or_else(|| Webhook::from_bytes(secret.into()).ok())?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
    let request = http_client::for_url(url)
        .ok()?
        .post(url)
        .header("content-type", "application/json")
        .header("webhook-id", id)
        .header("webhook-timestamp", now)
        .header("webhook-signature", signer.sign(id, now, body.as_bytes()).ok()?);
    Some(request.body(body).timeout(PATIENCE).send().await.ok()?.status().as_u16())
}
