//! The points and typed facts of GPT-Live's requests and messages.

use boundary::{Description, HttpRequest};
use scenarios::history::{ModelRequest, Speaker};
use scenarios::point::{Point, Role, Trait};
use scenarios::script::DELEGATION;
use serde::Deserialize;

use super::Route;
use super::config::{PROTOCOL, model_request};
use crate::context::Context;
use crate::openai::audio::without_audio;
use crate::openai::content::model_messages;
use crate::openai::request::BASE;
use crate::openai::socket::{Envelope, describe_upgrade};
use crate::openai::voice_item::VoiceItem;
use crate::protocol::Routed;

pub(super) fn request(
    routed: &Routed<'_, Route>,
    request: &HttpRequest,
    context: &Context<'_>,
) -> Description {
    let point = routed.point(BASE);
    match routed.route {
        Route::Primary | Route::Attach => describe_upgrade(point),
        Route::Fork => describe_upgrade(point.role(Role::Fork)),
        Route::Create => start(point.with(Trait::Body, true), request, context),
        Route::CreateFork => start(point.with(Trait::Body, true).role(Role::Fork), request, context),
        Route::HangUp => Description::new(point),
        Route::Message => message(request, context),
    }
}

/// The user's message is no request, so the one that starts their session plays its role.
fn start(point: Point, request: &HttpRequest, context: &Context<'_>) -> Description {
    let is_fork = request.path().trim_end_matches('/').ends_with("/fork");
    let model = context.for_history(|| Some(model_request(&request.json()["session"], is_fork)));
    Description { model, ..Description::new(point.role(Role::Create).role(Role::Message)) }
}

fn message(request: &HttpRequest, context: &Context<'_>) -> Description {
    let (envelope, body) = (Envelope::of(request), request.json());
    let plain = envelope.describe();
    let point = plain.point.clone().with(Trait::Voice, true);
    let carrying = |point, messages| Description {
        model: Some(ModelRequest {
            protocol: PROTOCOL.to_owned(),
            voice: true,
            inherits: true,
            messages,
            ..ModelRequest::default()
        }),
        ..Description::new(point)
    };
    let content =
        || model_messages([(Speaker::Other, body["content"].as_str().unwrap_or_default().to_owned())]);
    let described = match envelope.kind() {
        "session.start" => start(point, request, context),
        "session.commentary.append" => {
            // After a restore, a result has no delegation to name.
            let latest = || {
                context
                    .model
                    .calls
                    .values()
                    .rfind(|call| call.tool == DELEGATION)
                    .map(|call| call.id.as_str())
            };
            let answered = body["delegation_id"].as_str().or_else(latest);
            carrying(context.model.label_input(point, false, answered.into_iter()), content())
        }
        "session.thinking.append" | "session.instructions.append" => carrying(point, content()),
        "response.item.create" => {
            let item = VoiceItem::deserialize(&body["item"]).unwrap_or_default();
            carrying(
                context.model.label_input(point, item.is_users(), item.answered_call().into_iter()),
                item.messages(),
            )
        }
        "session.update" => Description {
            model: context.for_history(|| {
                Some(ModelRequest { inherits: false, ..model_request(&body["session"], true) })
            }),
            ..Description::new(point)
        },
        "response.create" => Description::new(point),
        _ => return Description { summary: without_audio(body), ..plain },
    };
    Description { message: plain.message, ..described }
}
