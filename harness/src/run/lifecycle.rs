//! The application before the first request and after the last.

use std::time::Duration;

use scenarios::history::{Baseline, Happening};

use super::rig::Rig;
use crate::app::Deadline;

/// How long a clean-up may lag behind the claim, as after a back-off.
const CLEAN_UP: Duration = Duration::from_secs(3);
/// An application that never stops asking must not keep a run from ending.
const MOST_SETTLING_ROUNDS: usize = 20;
/// A stopped executor says nothing, so its connection is looked at this often.
const LOOK: Duration = Duration::from_millis(10);

impl Rig {
    /// `setup` comes before the server starts, unless it is put to the server.
    pub async fn set_up(&self) -> Result<(), String> {
        if let Some(setup) = &self.app().setup {
            self.chore("`setup`", setup, 0).await?;
        }
        self.ensure_server().await
    }

    /// Lets held work land and the application react to it.
    pub async fn settle(&self) {
        self.restarts.close();
        self.restarts.wait().await;
        self.drill.quiet().await;
        let progress = || self.drill.with(|provider| provider.entries().len());
        // A turn that runs on may set off more work, such as an MCP call or a webhook.
        for _ in 0..MOST_SETTLING_ROUNDS {
            let before = progress();
            self.drill.settle().await;
            self.drill.quiet().await;
            if progress() == before {
                break;
            }
        }
        self.drill.look_at_connections();
    }

    /// Gives a running application the time to remove what it removed on a good day.
    pub async fn await_clean_up(&self, baseline: &Baseline) {
        let (deadline, families) = (Deadline::new(CLEAN_UP, &self.drill), self.families());
        let cleaned = async {
            while baseline.cleans_up_early && families.iter().any(|family| family.has_members()) {
                self.drill.look_at_connections();
                if !self.drill.with(|provider| reports::leaves_behind(provider.entries(), baseline)) {
                    break;
                }
                tokio::time::sleep(LOOK).await;
            }
        };
        tokio::select! {
            () = cleaned => {}
            () = deadline.passed(&families) => {}
        }
    }

    /// No child outlives its run. `cleanup` comes after the server stops, unless it is put to the server.
    pub async fn dismantle(&self) -> Result<(), String> {
        let cleanup = self.app().cleanup.as_ref();
        if !cleanup.is_some_and(|cleanup| self.app().is_for_server(cleanup)) {
            self.server.terminate(&self.drill).await;
        }
        let cleaned = match cleanup {
            Some(cleanup) => self.chore("`cleanup`", cleanup, 0).await.map(drop),
            None => Ok(()),
        };
        self.server.terminate(&self.drill).await;
        self.drill.quiet().await;
        self.drill.look_at_connections();
        self.drill.record(Happening::Stopped);
        for family in self.families().into_iter().chain([&self.chores]) {
            family.kill().await;
        }
        self.services.stop().await;
        cleaned
    }
}
