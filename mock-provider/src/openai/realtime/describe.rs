//! The points and typed facts of Realtime's messages.

use boundary::{Description, HttpRequest};
use scenarios::history::ModelRequest;
use scenarios::point::{Role, Trait};
use serde::Deserialize;

use super::settings::{PROTOCOL, Settings};
use crate::context::Context;
use crate::openai::audio::without_audio;
use crate::openai::socket::Envelope;
use crate::openai::voice_item::VoiceItem;

pub(super) fn message(request: &HttpRequest, context: &Context<'_>) -> Description {
    let (envelope, body) = (Envelope::of(request), request.json());
    let plain = envelope.describe();
    let point = plain.point.clone().with(Trait::Voice, true);
    let settings = |given| {
        let own = Settings::default().with(given).model_request();
        context.for_history(|| {
            Some(ModelRequest { inherits: own.tools.is_empty() && own.instructions.is_empty(), ..own })
        })
    };
    let described = match envelope.kind() {
        "session.update" => {
            Description { model: settings(&body["session"]), ..Description::new(point.role(Role::Create)) }
        }
        "conversation.item.create" => {
            let item = VoiceItem::deserialize(&body["item"]).unwrap_or_default();
            let (protocol, messages) = (PROTOCOL.to_owned(), item.messages());
            Description {
                model: Some(ModelRequest {
                    protocol,
                    streamed: true,
                    voice: true,
                    inherits: true,
                    messages,
                    ..ModelRequest::default()
                }),
                ..Description::new(context.model.label_input(
                    point,
                    item.is_users(),
                    item.answered_call().into_iter(),
                ))
            }
        }
        "response.create" => Description { model: settings(&body["response"]), ..Description::new(point) },
        "input_audio_buffer.commit" => Description::new(point.role(Role::Message)),
        "response.cancel" => Description { cancels: true, ..Description::new(point) },
        _ => Description { side: true, ..Description::new(point) },
    };
    Description { message: plain.message, summary: without_audio(body), ..described }
}
