//! A cassette as vcrpy, go-vcr or Ruby's VCR saves it.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use http::Method;
use indexmap::IndexMap;
use scenarios::limits::{SAVED_FILE, SAVED_VALUES};
use scenarios::script::{items, plain};
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use url::Url;

use super::body::{Bodies, Message, unescaped};

pub struct Exchange {
    pub method: Method,
    pub url: Url,
    pub request: Message,
    pub status: u16,
    pub reply: Message,
}

#[derive(Deserialize)]
struct Cassette {
    #[serde(alias = "http_interactions")]
    interactions: Vec<Interaction>,
}

#[derive(Deserialize)]
struct Interaction {
    request: SavedMessage,
    response: SavedMessage,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SavedMessage {
    method: String,
    #[serde(alias = "url")]
    uri: String,
    /// Older versions of vcrpy save a reply to httpx with these aliases.
    #[serde(alias = "status_code")]
    status: Value,
    /// go-vcr has a line of text as the `status`.
    code: Option<Value>,
    #[serde(alias = "content")]
    body: Value,
    /// Some serializers save a JSON body as YAML.
    parsed_body: Option<Value>,
    headers: Option<IndexMap<String, Value>>,
}

/// The file's exchanges, unless it is some other YAML.
pub fn read(path: &Path) -> Result<Option<Vec<Exchange>>> {
    of_yaml(&scenarios::text_file::read(path, SAVED_FILE)?)
}

pub fn of_json(document: &Value) -> Result<Option<Vec<Exchange>>> {
    let first = &document.get("interactions").unwrap_or(&document["http_interactions"])[0];
    first["request"].get("method").map(|_| Cassette::deserialize(document)?.exchanges()).transpose()
}

pub fn of_yaml(text: &str) -> Result<Option<Vec<Exchange>>> {
    if !text.lines().any(|line| line.strip_prefix("http_").unwrap_or(line).starts_with("interactions:")) {
        return Ok(None);
    }
    let options = serde_saphyr::options! {
        // `unescaped` reads `!!binary`, which the parser would take only if it held UTF-8.
        ignore_binary_tag_for_string: true,
        // PyYAML does not quote `y` and `n`.
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_nodes: SAVED_VALUES,
            max_events: SAVED_FILE.bytes(),
            max_total_scalar_bytes: SAVED_FILE.bytes(),
        },
    };
    let cassette: Cassette =
        serde_saphyr::from_str_with_options(text, options).map_err(|error| match error.budget_breach() {
            Some(BudgetBreach::Nodes { .. }) => {
                anyhow!("it has more values than the limit of {SAVED_VALUES}")
            }
            _ => anyhow!("{error}"),
        })?;
    cassette.exchanges().map(Some)
}

impl Cassette {
    fn exchanges(self) -> Result<Vec<Exchange>> {
        let (numbered, mut bodies) = (self.interactions.into_iter().zip(1..), Bodies::default());
        numbered
            .map(|(saved, number)| saved.exchange(&mut bodies).with_context(|| format!("exchange {number}")))
            .collect()
    }
}

impl Interaction {
    fn exchange(self, bodies: &mut Bodies) -> Result<Exchange> {
        let Self { request, response } = self;
        let status = response.status.get("code").or(response.code.as_ref()).unwrap_or(&response.status);
        Ok(Exchange {
            method: request.method.to_uppercase().parse().context("the request has no `method`")?,
            url: url(&request.uri).context("the request's `uri` is no URL")?,
            status: plain(status).parse().ok().context("the response has no `status`")?,
            request: request.message(bodies).context("the request's body")?,
            reply: response.message(bodies).context("the response's body")?,
        })
    }
}

/// A recorder's filter may have put a name such as `<API_BASE>` in place of the origin or a part of it.
fn url(uri: &str) -> Result<Url, url::ParseError> {
    let scheme = if uri.starts_with('<') { "https://" } else { "" };
    uri.parse().or_else(|_| [scheme, &uri.replace(['<', '>'], "")].concat().parse())
}

impl SavedMessage {
    fn message(self, bodies: &mut Bodies) -> Result<Message> {
        let headers =
            self.headers.iter().flatten().flat_map(|(name, values)| {
                items(values).iter().map(|value| (name.to_lowercase(), plain(value)))
            });
        let text = self.body.get("string").or(self.body.get("base64_string")).unwrap_or(&self.body);
        let body = match self.parsed_body {
            Some(parsed) => parsed.to_string().into_bytes(),
            None if text.is_object() && text.get("encoding").is_none() => text.to_string().into_bytes(),
            None => unescaped(text.as_str().unwrap_or_default()),
        };
        bodies.message(headers.collect(), body)
    }
}

/// Whether a stream at `url` is the output of one request to the model, and so ends by itself.
pub fn runs_model(url: &Url) -> bool {
    url.path().ends_with("/chat/completions") || url.path().split('/').any(|segment| segment == "responses")
}

impl Exchange {
    /// The method and the path, with `*` for each segment that looks like an id.
    pub fn route(&self) -> String {
        // Google's names of resources are in camel case, and a method may follow an id after a colon.
        let is_id =
            |word: &str| word.len() > 8 && word.contains(|c: char| c.is_ascii_digit() || c.is_uppercase());
        let is_name =
            |word: &str| word.starts_with(char::is_lowercase) && word.chars().all(char::is_alphabetic);
        let shown = |segment: &str| {
            let (word, method) = segment.split_at(segment.find(':').unwrap_or(segment.len()));
            [if is_id(word) && !is_name(word) { "*" } else { word }, method].concat()
        };
        let segments = self.url.path().split('/').map(shown);
        format!("{} {}", self.method, segments.collect::<Vec<_>>().join("/"))
    }
}

impl Message {
    /// Null if it is none.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn is_stream(&self) -> bool {
        self.headers.iter().any(|(name, value)| name == "content-type" && value.contains("event-stream"))
    }
}
