//! Playing the user: send a request, poll while it is pending, and try again as a person would.

use std::time::Duration;

use scenarios::claim::Claim;
use scenarios::config::Action;
use scenarios::history::{Ask, Happening, Purpose, Seq, Via};

use super::rig::{Rig, new_id};
use crate::app::Deadline;

const FIRST_POLL_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_POLL_PAUSE: Duration = Duration::from_millis(500);

impl Rig {
    pub fn request_for(&self, task: &str, purpose: Purpose, message: &str) -> Ask {
        let values = self.values();
        Ask {
            request: if purpose == Purpose::Task { values.fill("{request}") } else { new_id() },
            user: values.fill("{user}"),
            case: values.fill("{case}"),
            task: task.to_owned(),
            purpose,
            message: message.to_owned(),
        }
    }

    /// Puts `ask` to the application, and returns whether it answered before its deadline.
    pub async fn ask(&self, ask: Ask) -> Result<bool, String> {
        let app = self.app();
        let seq = self.drill.record(Happening::Ask(ask.clone()));
        let first = match &app.next {
            Some(next) if ask.purpose != Purpose::Task => (Via::Next, next),
            _ => (Via::Run, &app.run),
        };
        let again = app.resume.as_ref().map_or(first, |resume| (Via::Resume, resume));
        self.drill.with(|provider| provider.set_app_running(true));
        let mut claim = self.attempt(&ask, seq, first).await?;
        for _ in 1..app.attempts() {
            let unsure = claim == Some(Claim::Pending) && app.poll.is_none();
            if unsure || matches!(claim, Some(Claim::Failed | Claim::Unknown)) {
                claim = self.attempt(&ask, seq, again).await?;
            }
        }
        self.drill.with(|provider| provider.set_app_running(false));
        Ok(claim.is_some())
    }

    /// One action and the polls that follow it, under one deadline.
    async fn attempt(&self, ask: &Ask, seq: Seq, action: (Via, &Action)) -> Result<Option<Claim>, String> {
        let deadline = Deadline::new(self.app().deadline(), &self.drill);
        let mut claim = self.claim(ask, seq, action, &deadline).await?;
        let mut pause = FIRST_POLL_PAUSE;
        while let (Some(Claim::Pending), Some(poll)) = (claim, &self.app().poll) {
            tokio::select! {
                biased;
                () = deadline.passed(&self.application) => break,
                () = tokio::time::sleep(pause) => pause = LONGEST_POLL_PAUSE.min(pause * 2),
            }
            claim = self.claim(ask, seq, (Via::Poll, poll), &deadline).await?;
        }
        Ok(claim)
    }

    async fn claim(
        &self,
        ask: &Ask,
        seq: Seq,
        (via, action): (Via, &Action),
        deadline: &Deadline,
    ) -> Result<Option<Claim>, String> {
        let mut values = self.values().with("request", &ask.request).with("message", &ask.message);
        let attempt = self.drill.record(Happening::Attempt { ask: seq, via });
        let evidence = self.driver().perform(action, &mut values, deadline).await?;
        self.remember(action, &values);
        self.drill.calm().await;
        let claim = self.app().claims.read(&evidence, &values);
        // The truth that a claim is held against is all that stands before it in the history.
        let probed = if claim == Some(Claim::Pending) { Ok(()) } else { self.probe().await };
        self.drill.record(Happening::Outcome { attempt, evidence, values });
        probed.map(|()| claim)
    }
}
