//! Unit vectors made from hashed words, so that texts which share words lie close together.

use std::hash::Hasher;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use boundary::HttpReply;
use fnv::FnvHasher;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::request::{Answer, SideRequest, one_of, within};
use crate::context::Context;
use crate::json::{Field, JsonType};
use crate::openai::error::ApiError;
use crate::store::words;
use crate::turn::generation::estimated_tokens;

const MOST_INPUTS: usize = 2048;
const MOST_TOKENS_EACH: usize = 8192;
const MOST_TOKENS: usize = 300_000;
const MOST_DIMENSIONS: u64 = 4096;
/// With several, two words that share one place are still far apart.
const PLACES_PER_WORD: usize = 8;
/// How much of a vector comes from the text as a whole, against 1 for a word's place. It keeps apart
/// texts with the same words, and gives a text with none a direction.
const NOISE: f32 = 0.01;

#[derive(Default, Deserialize)]
#[serde(default)]
struct EmbeddingRequest {
    model: Field<String>,
    input: Value,
    dimensions: Field<u64>,
    encoding_format: Field<String>,
}

impl JsonType for EmbeddingRequest {}

#[derive(Deserialize)]
#[serde(untagged)]
enum Input {
    Text(String),
    Tokens(Vec<u32>),
}

#[derive(Serialize)]
#[serde(tag = "object", rename = "list")]
struct Embeddings<'a> {
    data: Vec<Embedding>,
    model: &'a str,
    usage: Usage,
}

#[derive(Serialize)]
#[serde(tag = "object", rename = "embedding")]
struct Embedding {
    index: usize,
    embedding: Vector,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Vector {
    Floats(Vec<f32>),
    Base64(String),
}

#[derive(Serialize)]
struct Usage {
    prompt_tokens: usize,
    total_tokens: usize,
}

pub(super) fn create(request: &SideRequest<'_>, _: &mut Context<'_>) -> Answer {
    let body: EmbeddingRequest = request.json()?;
    let model = request.model(body.model.optional("model")?.map(String::as_str))?;
    let inputs = inputs(&body.input)?;
    let dimensions = match within("dimensions", &body.dimensions, 1..=MOST_DIMENSIONS)? {
        Some(_) if model == "text-embedding-ada-002" => {
            return Err(ApiError::refused(400, "This model does not support specifying dimensions."));
        }
        Some(dimensions) => dimensions as usize,
        None if model.contains("large") => 3072,
        None => 1536,
    };
    let format = body.encoding_format.optional("encoding_format")?.map(String::as_str);
    let encode = match one_of("encoding_format", format, &["float", "base64"])? {
        "float" => Vector::Floats,
        _ => |floats: Vec<f32>| {
            Vector::Base64(
                BASE64_STANDARD.encode(floats.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<_>>()),
            )
        },
    };
    let embedding =
        |(index, input): (usize, &Input)| Embedding { index, embedding: encode(input.vector(dimensions)) };
    let tokens = inputs.iter().map(Input::estimated_tokens).sum();
    let usage = Usage { prompt_tokens: tokens, total_tokens: tokens };
    let reply = Embeddings { data: inputs.iter().enumerate().map(embedding).collect(), model, usage };
    Ok(HttpReply::json(200, &reply).summarized(format!("[{} × {dimensions} floats]", inputs.len())))
}

fn inputs(input: &Value) -> Result<Vec<Input>, ApiError> {
    let invalid = |message: &str| Err(ApiError::invalid("input", format!("Invalid 'input': {message}.")));
    if input.is_null() {
        return Err(ApiError::missing("input"));
    }
    let parsed = Input::deserialize(input).map(|one| vec![one]).or_else(|_| Vec::<Input>::deserialize(input));
    let Ok(inputs) = parsed else {
        return Err(ApiError::wrong_type(
            "input",
            "a string, or an array of strings, tokens or token arrays",
        ));
    };
    // A lone empty string passes: LangChain sends one to get the vector of an empty document.
    if input.is_array() && inputs.iter().any(Input::is_empty) {
        return invalid("neither the array nor an element of it may be empty");
    }
    if inputs.len() > MOST_INPUTS {
        return invalid(&format!("the array may have at most {MOST_INPUTS} elements"));
    }
    if inputs.iter().any(|input| input.fewest_tokens() > MOST_TOKENS_EACH) {
        return invalid(&format!("this model's maximum context length is {MOST_TOKENS_EACH} tokens"));
    }
    if inputs.iter().map(Input::fewest_tokens).sum::<usize>() > MOST_TOKENS {
        return invalid(&format!("a request may have at most {MOST_TOKENS} tokens"));
    }
    Ok(inputs)
}

impl Input {
    fn is_empty(&self) -> bool {
        self.estimated_tokens() == 0
    }

    fn estimated_tokens(&self) -> usize {
        match self {
            Self::Text(text) => estimated_tokens(text),
            Self::Tokens(tokens) => tokens.len(),
        }
    }

    /// No token spans two words, so a text that is refused by this count is too long for the service too.
    fn fewest_tokens(&self) -> usize {
        match self {
            Self::Text(text) => text.split_whitespace().count(),
            Self::Tokens(tokens) => tokens.len(),
        }
    }

    fn vector(&self, dimensions: usize) -> Vec<f32> {
        let (whole, mut terms): (u64, Vec<u64>) = match self {
            Self::Text(text) => (hash(text.bytes()), words(text).map(|word| hash(word.bytes())).collect()),
            Self::Tokens(tokens) => (
                hash(tokens.iter().flat_map(|token| token.to_le_bytes())),
                tokens.iter().copied().map(u64::from).collect(),
            ),
        };
        // Each counts once, or the commonest words would decide.
        terms.sort_unstable();
        terms.dedup();
        let sign = |bits: u64| if bits >> 63 == 0 { 1.0 } else { -1.0 };
        let mut vector: Vec<f32> = scatter(!whole).take(dimensions).map(|bits| sign(bits) * NOISE).collect();
        for bits in terms.into_iter().flat_map(|term| scatter(term).take(PLACES_PER_WORD)) {
            vector[bits as u32 as usize % dimensions] += sign(bits);
        }
        let length = vector.iter().map(|each| each * each).sum::<f32>().sqrt();
        vector.into_iter().map(|each| each / length).collect()
    }
}

/// Applications store vectors, so this is a fixed algorithm and not Rust's default hasher.
fn hash(bytes: impl Iterator<Item = u8>) -> u64 {
    let mut hasher = FnvHasher::default();
    bytes.for_each(|byte| hasher.write_u8(byte));
    hasher.finish()
}

/// SplitMix64.
fn scatter(mut state: u64) -> impl Iterator<Item = u64> {
    std::iter::repeat_with(move || {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    })
}
