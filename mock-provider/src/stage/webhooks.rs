//! Webhooks as a protocol announces them and the injector strikes them.

use scenarios::fault::Fault;
use scenarios::history::{EntryKind, Payload, Seq};
use scenarios::point::Point;
use serde_json::{Value, json};

use super::{Output, Stage};

/// A webhook on its way.
#[derive(Debug)]
pub struct Parcel {
    /// Its entry; a side request's webhooks have none.
    pub(crate) seq: Option<Seq>,
    pub(crate) id: String,
    pub(crate) body: String,
    pub(crate) faults: Vec<Fault>,
}

impl Stage {
    pub fn webhook(&mut self, kind: &str, data: &Value, side: bool) {
        if !self.sends_webhooks {
            return;
        }
        let event = self.ids.mint("evt_", 32);
        let body = json!({"id": event, "object": "event", "created_at": self.unix_time(), "type": kind, "data": data}).to_string();
        let mut parcel = Parcel { seq: None, id: self.ids.mint("wh_", 32), body, faults: Vec::new() };
        if !side {
            let mut point = Point::webhook(kind);
            point.detail = data["required_action"]["type"].as_str().map(str::to_owned);
            let data = Payload::new(parcel.body.as_bytes());
            parcel.seq = Some(self.record(EntryKind::Webhook { point: point.clone(), data }));
            parcel.faults = self.strike(&point);
        }
        self.outbox.push(Output::Webhook(parcel));
    }
}
