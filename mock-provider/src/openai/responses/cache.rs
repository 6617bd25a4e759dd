//! The latest response of each lane of each WebSocket, from which the next can go on whatever `store` says.

use std::collections::BTreeMap;
use std::sync::Arc;

use boundary::Replies;
use scenarios::history::{Seq, TurnStatus};

use super::item::Item;
use super::response::Response;

/// A socket, and a lane on it unless it is the default one.
pub(super) type LaneId = (Seq, Option<String>);

pub(super) struct Cached {
    pub id: String,
    pub items: Vec<Arc<Item>>,
    /// How many events it has sent.
    pub events: usize,
}

#[derive(Default)]
pub(super) struct LaneCache(BTreeMap<LaneId, Cached>);

impl LaneCache {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn latest(&self, lane: &LaneId) -> Option<&Cached> {
        self.0.get(lane)
    }

    /// The response `id`, in any lane of `socket`.
    pub fn find(&self, socket: Seq, id: &str) -> Option<&Cached> {
        self.0
            .range((socket, None)..(socket + 1, None))
            .map(|(_, cached)| cached)
            .find(|cached| cached.id == id)
    }

    /// Keeps a response that has ended. One that has failed evicts its parent instead.
    pub fn add(&mut self, response: &Response, replies: &Replies) {
        let Some(socket) = response.socket.filter(|socket| replies.is_open(*socket)) else { return };
        let (lane, generation) = ((socket, response.format.lane.clone()), &response.generation);
        if generation.ended == Some(TurnStatus::Failed) {
            return self.evict(&lane, response.format.object.parent());
        }
        let (id, items) = (generation.id().to_owned(), response.lineage.items.clone());
        self.0.insert(lane, Cached { id, items, events: response.format.sequence });
    }

    /// A parent in another lane stays.
    pub fn evict(&mut self, lane: &LaneId, parent: Option<&str>) {
        if self.latest(lane).is_some_and(|cached| Some(cached.id.as_str()) == parent) {
            self.0.remove(lane);
        }
    }

    pub fn close(&mut self, socket: Seq) {
        self.0.retain(|(own, _), _| *own != socket);
    }
}
