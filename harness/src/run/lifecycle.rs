//! The application before the first request and after the last.

use std::time::Duration;

use scenarios::history::{Baseline, EntryKind, Header, History};

use super::rig::Rig;
use crate::app::Deadline;

/// How long a clean-up may lag behind the claim, as after a back-off, if no `deadline` is declared.
const CLEAN_UP: Duration = Duration::from_secs(3);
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
        self.drill.settle().await;
    }

    /// Gives a running application the time to remove what it removed on a good day.
    pub async fn await_clean_up(&self, header: &Header) {
        let Some(baseline) = header.baseline.as_ref().filter(|baseline| baseline.cleans_up_early) else {
            return;
        };
        self.watch_clean_up(baseline, CLEAN_UP).await;
        // A deadline is long, so it is spent only where the application would otherwise be blamed.
        let Some(more) = self.app().deadline.and_then(|deadline| deadline.0.checked_sub(CLEAN_UP)) else {
            return;
        };
        let entries = self.drill.with(|provider| provider.entries().to_vec());
        if reports::leaks(&History { header: header.clone(), entries }) {
            self.watch_clean_up(baseline, more).await;
        }
    }

    async fn watch_clean_up(&self, baseline: &Baseline, limit: Duration) {
        let (deadline, families) = (Deadline::new(limit, &self.drill), self.families());
        let cleaned = async {
            while families.iter().any(|family| family.has_members()) {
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
        self.drill.record(EntryKind::Stopped);
        for family in self.families().into_iter().chain([&self.chores]) {
            family.kill().await;
        }
        self.services.stop().await;
        cleaned
    }
}
