//! A session's webhooks. They say that something has changed, and leave the rest to be read.

use serde_json::json;

use super::events::PREFIX;
use super::session::Session;
use crate::stage::{Output, Stage, Wake};

impl Session {
    /// `status` is `created`, `in_progress` or `idle`.
    pub(super) fn notify(&self, status: &str, stage: &mut Stage) {
        let mut data = json!({"id": self.id, "environment_type": "none"});
        if let Some(environment) = &self.environment {
            (data["environment_type"], data["environment_id"]) =
                (environment.json["type"].clone(), environment.json["id"].clone());
            if status == "created" && !environment.is_hosted() {
                data["connect"] = json!({"remote_url": environment.json["remote_url"]});
            }
        }
        stage.webhook(&format!("{PREFIX}{status}"), &data, self.side);
    }

    /// A turn takes seconds in production, so its end is never there to be read at the news of its start.
    pub(super) fn await_webhooks(&mut self, stage: &mut Stage) {
        if stage.sends_webhooks {
            self.playhead.held = true;
            stage.outbox.push(Output::WhenQuiet(Wake::Release { id: self.id.clone() }));
        }
    }

    pub(super) fn require_action(&self, kind: &str, stage: &mut Stage) {
        stage.webhook(
            &format!("{PREFIX}action_required"),
            &json!({"id": self.id, "required_action": {"type": kind}}),
            self.side,
        );
    }
}
