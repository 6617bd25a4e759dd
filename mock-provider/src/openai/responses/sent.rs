//! A response that ended with its request, kept as the bytes of its reply. These are far fewer objects than
//! its generation, and a mock under load spends much of its time on what it keeps.

use std::sync::Arc;

use boundary::HttpReply;
use bytes::Bytes;

use super::item::Item;
use super::response::Response;

pub(super) struct SentResponse {
    body: Bytes,
    /// The model's texts, for the history.
    texts: Vec<String>,
    pub side: bool,
    /// What a child inherits. The response was given the first `given` of them.
    pub items: Vec<Arc<Item>>,
    given: usize,
}

impl SentResponse {
    pub fn new(response: Box<Response>, reply: &HttpReply) -> Self {
        Self {
            // The reply's own buffer is larger, and would be kept whole.
            body: Bytes::copy_from_slice(&reply.body),
            texts: reply.texts.clone(),
            side: response.generation.cursor.side,
            given: response.given_items().len(),
            items: response.lineage.items,
        }
    }

    pub fn reply(&self) -> HttpReply {
        HttpReply {
            texts: self.texts.clone(),
            ..HttpReply::bytes(200, "application/json", self.body.clone())
        }
    }

    pub fn given_items(&self) -> &[Arc<Item>] {
        &self.items[..self.given]
    }
}
