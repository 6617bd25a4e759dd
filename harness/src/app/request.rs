//! An action's HTTP request, and the evidence that its reply leaves.

use scenarios::claim::{Evidence, Interruption};
use scenarios::config::HttpRequest;
use scenarios::placeholders::Placeholders;

use super::capture::Kept;
use crate::http_client;

/// Returns an error only for a request that is wrong in itself.
pub async fn send(
    request: &HttpRequest<'_>,
    values: &Placeholders,
    timeout: impl Future<Output = ()>,
) -> Result<Evidence, String> {
    let url = values.fill(request.path);
    let method = request.method.parse().map_err(|_| format!("`{}` is no HTTP method", request.method))?;
    let mut builder = http_client::for_url(&url)?.request(method, &url);
    for (name, value) in request.headers {
        builder = builder.header(name, values.fill(value));
    }
    if let Some(json) = request.json {
        builder = builder.json(&values.fill_json(json));
    }
    let (mut evidence, mut body) = (Evidence::default(), Kept::default());
    let exchange = async {
        let mut response = builder.send().await?;
        evidence.status = Some(response.status().as_u16());
        while let Some(chunk) = response.chunk().await? {
            body.push(&chunk);
        }
        Ok::<(), reqwest::Error>(())
    };
    let ended = tokio::select! {
        result = exchange => Some(result),
        () = timeout => None,
    };
    match ended {
        Some(Ok(())) => {}
        Some(Err(error)) if error.is_builder() => {
            return Err(format!("cannot send to {url}: {}", http_client::describe(&error)));
        }
        Some(Err(error)) => {
            (evidence.interrupted, evidence.stderr) = (Some(Interruption::Cut), http_client::describe(&error))
        }
        None => evidence.interrupted = Some(Interruption::TimedOut),
    }
    Ok(Evidence { stdout: body.into_text(), ..evidence })
}
