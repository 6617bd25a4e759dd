//! A session's webhooks. They say that something has changed, and leave the rest to be read.

use serde_json::json;

use super::events::PREFIX;
use super::session::Session;
use crate::stage::Stage;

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

    pub(super) fn require_action(&self, kind: &str, stage: &mut Stage) {
        stage.webhook(
            &format!("{PREFIX}action_required"),
            &json!({"id": self.id, "required_action": {"type": kind}}),
            self.side,
        );
    }
}
