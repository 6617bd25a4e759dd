//! Sends an action's HTTP request, and turns the reply into evidence.

use http::Method;
use reqwest::Response;
use scenarios::claim::{Evidence, Interruption};
use scenarios::config::ActionRequest;
use scenarios::placeholders::Placeholders;
use scenarios::secrets::Secrets;

use super::cookies::Cookies;
use crate::http_client::{self, ClientError, describe};
use crate::process::capture::BoundedBuffer;
use crate::process::limits;

/// The request could not be sent, through no fault of the application.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("`{0}` is no HTTP method")]
    Method(String),
    #[error("cannot send to {url}: {}", describe(.error))]
    Invalid { url: String, error: reqwest::Error },
    #[error("cannot send to {url}: {}; {remedy}", describe(.error))]
    OutOfResources { url: String, error: reqwest::Error, remedy: &'static str },
}

const MAX_REDIRECTS: usize = 5;

/// `path` as a URL. One that begins with a slash is on the application's server.
pub fn url_of(path: &str, values: &Placeholders) -> String {
    match values.fill_url(path) {
        path if path.starts_with('/') => values.fill("http://127.0.0.1:{port}") + &path,
        url => url,
    }
}

/// Sends the request as a browser would. `on_body` sees the reply's body each time that it has
/// grown, until it returns false. An error means that the request is wrong in itself.
pub async fn send(
    request: &ActionRequest<'_>,
    (values, cookies, secrets): (&Placeholders, &Cookies, &Secrets),
    mut on_body: impl FnMut(&str) -> bool,
    interruption: impl Future<Output = Interruption>,
) -> Result<Evidence, RequestError> {
    let (mut evidence, mut body) = (Evidence::default(), BoundedBuffer::default());
    let exchange = async {
        let mut response = match open(request, values, cookies, secrets).await? {
            Ok(response) => response,
            Err(error) => return Ok(Err(error)),
        };
        evidence.status = Some(response.status().as_u16());
        let mut watching = true;
        loop {
            match response.chunk().await {
                Ok(Some(chunk)) => body.push(&chunk),
                Ok(None) => return Ok::<_, RequestError>(Ok(())),
                Err(error) => return Ok(Err(error)),
            }
            watching = watching && body.text_if_short().is_some_and(|so_far| on_body(&so_far));
        }
    };
    let ended = tokio::select! {
        result = exchange => Ok(result?),
        interruption = interruption => Err(interruption),
    };
    match ended {
        Ok(Ok(())) => {}
        Ok(Err(error)) => {
            (evidence.interrupted, evidence.stderr) = (Some(Interruption::Cut), describe(&error))
        }
        Err(interruption) => evidence.interrupted = Some(interruption),
    }
    Ok(Evidence { stdout: body.into_text(), ..evidence })
}

/// The reply's head, after any redirects within the application's server.
async fn open(
    request: &ActionRequest<'_>,
    values: &Placeholders,
    cookies: &Cookies,
    secrets: &Secrets,
) -> Result<reqwest::Result<Response>, RequestError> {
    let (mut url, origin) = (url_of(request.path, values), url_of("/", values));
    let mut method: Method =
        request.method.parse().map_err(|_| RequestError::Method(request.method.to_owned()))?;
    let (mut json, mut redirects) = (request.json.map(|json| values.fill_json(json)), 0);
    loop {
        let is_own = url.starts_with(&origin);
        let mut builder = http_client::for_url(&url)?.request(method.clone(), &url);
        for (name, value) in request.headers {
            let value = values.fill(value);
            secrets.learn_header(name, &value);
            builder = builder.header(name, value);
        }
        if let Some(header) = cookies.header().filter(|_| is_own) {
            builder = builder.header("cookie", header);
        }
        if let Some(json) = &json {
            builder = builder.json(json);
        }
        let response = match builder.send().await {
            Err(error) if error.is_builder() => return Err(RequestError::Invalid { url, error }),
            Err(error) if let Some(remedy) = limits::remedy(&error) => {
                return Err(RequestError::OutOfResources { url, error, remedy });
            }
            Ok(response) if is_own => response,
            other => return Ok(other),
        };
        cookies.store(response.headers());
        for line in response.headers().get_all("set-cookie") {
            secrets.learn_header("set-cookie", line.to_str().unwrap_or_default());
        }
        let location = response.headers().get("location").and_then(|location| location.to_str().ok());
        let target = location.and_then(|location| response.url().join(location).ok()).map(String::from);
        match (response.status().as_u16(), target.filter(|target| target.starts_with(&origin))) {
            _ if redirects == MAX_REDIRECTS => return Ok(Ok(response)),
            (301..=303, Some(target)) => (url, method, json) = (target, Method::GET, None),
            (307 | 308, Some(target)) => url = target,
            _ => return Ok(Ok(response)),
        }
        redirects += 1;
    }
}
