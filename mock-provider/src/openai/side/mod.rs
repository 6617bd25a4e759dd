//! The routes that run no turn: embeddings, moderations, files, vector stores, containers, audio and images.

mod containers;
mod embeddings;
mod files;
mod images;
mod list;
mod media;
mod moderations;
mod request;
mod routes;
mod search;
mod speech;
mod transcription;
mod uploads;
mod vector_files;
mod vector_stores;

use boundary::{Description, DueFault, Exchange, Handled, HttpRequest};
pub(crate) use containers::container_refusal;
pub(crate) use moderations::moderate;
use request::SideRequest;
use routes::Label;
pub(crate) use routes::{ROUTES, Route};
use scenarios::fault::StateFault;
use scenarios::history::Access;
use scenarios::point::{Role, Trait};

use super::error::ApiError;
use super::request::{AnyObject, BASE, checked_body, route};
use crate::context::Context;
use crate::form::Form;
use crate::protocol::{Protocol, Routed};

/// Its state is in the [`Context`], since hosted tools and other vendors' addresses use it too.
pub(super) struct SideRoutes;

pub(crate) fn describe(
    routed: &Routed<'_, Route>,
    request: &HttpRequest,
    context: &Context<'_>,
) -> Description {
    let (role, access) = match routed.route.0 {
        Label::Plain => (None, None),
        Label::Stateless => (None, Some(Access::Read)),
        Label::Side => (Some(Role::Side), Some(Access::Read)),
        Label::Upload => (Some(Role::Upload), None),
        Label::Completion => (Some(Role::Upload), Some(Access::IdempotentWrite)),
        Label::Download => (Some(Role::Download), None),
    };
    let mut point = routed.point(BASE).with(Trait::Body, true).with(Trait::SideRoute, true);
    point.roles.extend(role);
    let summary = context.for_history(|| Form::parse(request).map(|form| form.summary()));
    Description { access, summary, ..Description::new(point) }
}

/// `deployment` is the model that the request's address stands for.
pub(crate) fn serve(
    routed: &Routed<'_, Route>,
    exchange: &Exchange,
    deployment: Option<&str>,
    context: &mut Context<'_>,
) -> Result<Handled, ApiError> {
    let http = &exchange.request;
    // Only the key is checked here, since a body may be a form.
    checked_body::<AnyObject>(http).err().filter(|error| error.status == 401).map_or(Ok(()), Err)?;
    let request = SideRequest { http, ids: &routed.ids, seq: exchange.seq, deployment };
    (routed.route.1)(&request, context).map(Handled::Now)
}

impl Protocol for SideRoutes {
    fn describe(&self, request: &HttpRequest, context: &Context<'_>) -> Option<Description> {
        Some(describe(&route(ROUTES, request)?, request, context))
    }

    fn handle(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Option<Handled> {
        Some(serve(&route(ROUTES, &exchange.request)?, exchange, None, context).unwrap_or_else(Handled::from))
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn apply_fault(
        &mut self,
        fault: StateFault,
        due: &DueFault,
        _: Option<&Exchange>,
        context: &mut Context<'_>,
    ) {
        match fault {
            StateFault::ExpireContainer => {
                for container in context.containers.all_alive() {
                    due.fire(context.recorder);
                    container.expire(context.recorder);
                }
            }
            StateFault::Hurry
            | StateFault::KeepBusy
            | StateFault::LateStart
            | StateFault::RecycleCompute
            | StateFault::ExpireSession => {}
        }
    }
}
