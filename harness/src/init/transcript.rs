//! Picks the turn of a saved conversation that becomes the task.

use std::path::Path;

use anyhow::{Context, Result, bail};
use mock_provider::SavedTurn;
use scenarios::{limits, text_file};
use serde_json::Value;

/// The last turn in which the model calls a tool, or else the last in which it does anything.
pub fn read_turn(path: &Path) -> Result<SavedTurn> {
    let name = path.display();
    let text = text_file::read(path, limits::SAVED_FILE).with_context(|| format!("cannot read {name}"))?;
    let documents = serde_json::Deserializer::from_str(&text).into_iter();
    let documents: Vec<Value> = documents
        .collect::<Result<_, _>>()
        .with_context(|| format!("{name} is neither JSON nor JSON Lines"))?;
    let mut turns = SavedTurn::all_in(&documents).with_context(|| format!("cannot make a task of {name}"))?;
    turns.retain(|turn| !turn.steps.is_empty());
    match turns.iter().rposition(|turn| turn.tools().next().is_some()).or(turns.len().checked_sub(1)) {
        Some(chosen) => Ok(turns.swap_remove(chosen)),
        None => bail!(
            "{name} holds no user message that the model answers; save the conversation's items, or the \
             `messages` of Chat Completions"
        ),
    }
}
