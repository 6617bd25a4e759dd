//! The end of a run, when all that was held back happens.

use std::sync::Weak;

use scenarios::history::Seq;

use super::Drill;
use crate::provider::Provider;

/// An application that never stops asking must not keep a run from ending.
const MOST_ROUNDS: usize = 20;

impl Drill {
    /// Lets held work land, the turns run on and the application react, until nothing more happens.
    pub async fn settle(&self) {
        let progress = || self.with(|provider| provider.entries().len());
        self.quiet().await;
        // A turn that runs on may set off more work, such as an MCP call or a webhook.
        for _ in 0..MOST_ROUNDS {
            let before = progress();
            self.release().await;
            self.quiet().await;
            if progress() == before {
                break;
            }
        }
        self.look_at_connections();
    }

    async fn release(&self) {
        self.0.settling.cancel();
        self.with(Provider::settle);
        self.0.requests.close();
        self.0.requests.wait().await;
        for gate in self.with_core(|core| core.gates.clone()).iter().filter_map(Weak::upgrade) {
            gate.land(Seq::MAX).await;
        }
        self.with(Provider::settle);
    }
}
