//! A session's events as they go on the wire. A member of type `()` is always null.

use boundary::Frame;
use scenarios::history::{EventText, TurnStatus};
use scenarios::point::Point;
use serde::Serialize;

use super::compute::ComputeStatus;
use super::environment::EnvironmentType;
use super::items::{Item, OutputText};
use super::objects::{SessionObject, SubagentObject, TurnError, TurnObject};
use crate::context::Context;

pub(super) const PREFIX: &str = "agent.session.";
pub(super) const CREATED: &str = "agent.session.created";
pub(super) const IN_PROGRESS: &str = "agent.session.in_progress";
pub(super) const IDLE: &str = "agent.session.idle";
pub(super) const REQUIRES_ACTION: &str = "agent.session.requires_action";
pub(super) const ITEM_ADDED: &str = "agent.session.turn.item.added";
pub(super) const ITEM_DONE: &str = "agent.session.turn.item.done";
pub(super) const ENVIRONMENT_RESET: &str = "agent.session.environment.reset";

pub(super) fn turn_ended(status: TurnStatus) -> &'static str {
    match status {
        TurnStatus::Completed => "agent.session.turn.completed",
        TurnStatus::Failed => "agent.session.turn.failed",
        TurnStatus::Cancelled => "agent.session.turn.cancelled",
        TurnStatus::Incomplete => "agent.session.turn.incomplete",
    }
}

pub(super) fn environment_changed(status: ComputeStatus) -> &'static str {
    match status {
        ComputeStatus::Pending => "agent.session.environment.pending",
        ComputeStatus::Ready => "agent.session.environment.ready",
        ComputeStatus::Connected => "agent.session.environment.connected",
        ComputeStatus::Disconnected => "agent.session.environment.disconnected",
    }
}

/// Lets a scenario name an event or a webhook without its prefix.
pub(super) fn with_prefix(point: Point) -> Point {
    if point.name.starts_with(PREFIX) { point.prefixes(&[PREFIX]) } else { point }
}

#[derive(Serialize)]
struct Event<'a> {
    r#type: &'static str,
    event_id: String,
    #[serde(flatten)]
    data: &'a EventData<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum EventData<'a> {
    Session {
        session: SessionObject<'a>,
    },
    Environment {
        session_id: &'a str,
        turn_id: (),
        environment: Option<EnvironmentState<'a>>,
    },
    EnvironmentReset {
        session_id: &'a str,
        turn_id: Option<&'a str>,
        environment_id: &'a str,
        reset_count: u32,
    },
    Turn {
        session_id: &'a str,
        turn_id: &'a str,
        turn: TurnObject<'a>,
    },
    TurnEnded {
        session_id: &'a str,
        turn_id: &'a str,
        turn: TurnObject<'a>,
        usage: (),
    },
    Item {
        session_id: &'a str,
        turn_id: &'a str,
        output_index: Option<usize>,
        item: &'a Item,
    },
    Content {
        session_id: &'a str,
        turn_id: &'a str,
        item_id: &'a str,
        output_index: Option<usize>,
        /// A command's output has none.
        #[serde(skip_serializing_if = "Option::is_none")]
        content_index: Option<usize>,
        #[serde(flatten)]
        content: Content,
    },
    Subagent {
        subagent: SubagentObject<'a>,
    },
    Error {
        session_id: &'a str,
        error: StreamError<'a>,
    },
}

/// It serializes as one member, named after the variant.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Content {
    Part(OutputText),
    Delta(String),
    Text(String),
}

#[derive(Serialize)]
pub(super) struct EnvironmentState<'a> {
    pub id: &'a str,
    pub r#type: EnvironmentType,
    pub status: ComputeStatus,
    pub error: (),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "server_error")]
pub(super) struct StreamError<'a> {
    #[serde(flatten)]
    pub error: Option<&'a TurnError>,
    pub param: (),
}

impl EventData<'_> {
    pub fn frame(&self, name: &'static str, context: &mut Context<'_>) -> Frame {
        let event = Event { r#type: name, event_id: context.ids.generate("evt_", 32), data: self };
        Frame { text: context.for_history(|| self.model_text()), ..Frame::json(Some(name), &event) }
    }

    fn model_text(&self) -> Option<EventText> {
        let texts = match self {
            Self::Content { content: Content::Delta(delta), .. } => {
                return (!delta.is_empty()).then(|| EventText::Delta(delta.clone()));
            }
            Self::Content { content: Content::Part(OutputText { text }) | Content::Text(text), .. } => {
                (!text.is_empty()).then(|| text.clone()).into_iter().collect()
            }
            Self::Session { session } => session.model_texts(),
            Self::Item { item, .. } => item.model_texts(),
            Self::Subagent { subagent } => subagent.model_texts(),
            Self::Environment { .. }
            | Self::EnvironmentReset { .. }
            | Self::Turn { .. }
            | Self::TurnEnded { .. }
            | Self::Error { .. } => Vec::new(),
        };
        (!texts.is_empty()).then_some(EventText::Whole(texts))
    }
}
