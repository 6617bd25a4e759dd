//! Finds the model's calls in a history whose ids the application has made up, as it must for another vendor.

use std::collections::HashMap;

use super::{ContextItem, Model};

/// Bounds the search in a mock that serves a load test. No run comes near it.
const CALLS_SEARCHED: usize = 200;

impl Model {
    /// Gives each unknown call since the user last spoke the id of the latest like it that the history lacks.
    /// Returns the application's ids, by the model's.
    pub fn restore_call_ids(&self, context: &mut [ContextItem]) -> HashMap<String, String> {
        let mut renamed = HashMap::new();
        let since = context.iter().rposition(|item| matches!(item, ContextItem::User(_))).unwrap_or(0);
        for place in (since..context.len()).rev() {
            let ContextItem::Call { id, tool, args } = &context[place] else { continue };
            if self.calls.contains_key(id) {
                continue;
            }
            let is_there = |wanted: &str| {
                context.iter().any(|item| matches!(item, ContextItem::Call { id, .. } if id == wanted))
            };
            let mut made = self.calls.values().rev().take(CALLS_SEARCHED);
            let Some(made) =
                made.find(|made| made.tool == *tool && made.args == *args && !is_there(&made.id))
            else {
                continue;
            };
            let given = id.clone();
            for item in &mut context[place..] {
                if let ContextItem::Call { id, .. } | ContextItem::Result { id, .. } = item
                    && *id == given
                {
                    id.clone_from(&made.id);
                }
            }
            renamed.insert(made.id.clone(), given);
        }
        renamed
    }
}
