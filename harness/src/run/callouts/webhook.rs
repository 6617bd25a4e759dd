//! One delivery of a webhook, signed as the SDKs' verifiers expect.

use boundary::Runtime;
use boundary::timing::WEBHOOK_REPLY_TIMEOUT;
use scenarios::history::Wait;
use standardwebhooks::Webhook;

use crate::http_client;

/// The status of the answer, if there was one.
pub async fn post(url: &str, secret: &str, id: &str, body: String, runtime: &Runtime) -> Option<u16> {
    let decoded = secret.starts_with("whsec_").then(|| Webhook::new(secret).ok()).flatten();
    let signer = decoded.or_else(|| Webhook::from_bytes(secret.into()).ok())?;
    let now = boundary::clock::since_epoch().as_secs() as i64;
    let request = http_client::for_url(url)
        .ok()?
        .post(url)
        .header("content-type", "application/json")
        .header("webhook-id", id)
        .header("webhook-timestamp", now)
        .header("webhook-signature", signer.sign(id, now, body.as_bytes()).ok()?);
    let reply = request.body(body).timeout(WEBHOOK_REPLY_TIMEOUT).send().await;
    if reply.as_ref().is_err_and(reqwest::Error::is_timeout) {
        runtime.gave_up(Wait::WebhookReply);
    }
    Some(reply.ok()?.status().as_u16())
}
