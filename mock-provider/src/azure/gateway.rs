//! Routes a request at one of Azure's addresses to Foundry's own routes, or to OpenAI's state machines.

use std::sync::Arc;

use boundary::{Description, DueFault, Exchange, Handled, HttpRequest};
use parking_lot::Mutex;
use scenarios::fault::StateFault;
use scenarios::history::{Notice, Seq};
use scenarios::point::{Point, Role, Trait};

use super::address::{Address, FoundryMembers, Surface};
use super::agents::{self, HostedAgents};
use super::session::{Session, Status};
use crate::context::Context;
use crate::openai::chat::{self, Chat};
use crate::openai::error::ApiError;
use crate::openai::responses::{self, Defaults, Host, Responses};
use crate::openai::{models, side};
use crate::protocol::{Protocol, Routed, find_route};
use crate::task::Wake;

const REALTIME_ON_AZURE: &str = "Realtime is served only at OpenAI's address. A client such as LiveKit's turns to Azure \
                                 because faultdrill sets OPENAI_API_VERSION; remove that with [app] env = { OPENAI_API_VERSION = \"\" }";

pub(super) struct Gateway {
    /// OpenAI's own protocol, which passes on its wake-ups and its faults.
    responses: Arc<Mutex<Responses>>,
    chat: Chat,
    agents: HostedAgents,
}

enum Target<'a> {
    Responses(Routed<'a, responses::Route>),
    Chat(Routed<'a, ()>),
    Models(Routed<'a, models::Handler>),
    Side(Routed<'a, side::Route>),
    Agents(Routed<'a, agents::Route>),
}

fn target<'a>(address: &Address<'a>, request: &HttpRequest) -> Option<Target<'a>> {
    let path = || address.path.iter().copied();
    if let Surface::Agent(_) = address.surface {
        return agents::route(&address.path, request).map(Target::Agents);
    }
    (find_route(responses::ROUTES, request, path()).map(Target::Responses))
        .or_else(|| find_route(chat::ROUTES, request, path()).map(Target::Chat))
        .or_else(|| find_route(models::ROUTES, request, path()).map(Target::Models))
        .or_else(|| find_route(side::ROUTES, request, path()).map(Target::Side))
}

/// Only a request for a response or a completion gets anything from its address.
fn defaults(
    target: &Target<'_>,
    address: &Address<'_>,
    members: &FoundryMembers,
    context: &Context<'_>,
) -> Defaults {
    match target {
        Target::Responses(Routed { route: responses::Route::Create, .. }) | Target::Chat(_) => {
            address.defaults(members, &context.model.script)
        }
        Target::Responses(_) | Target::Models(_) | Target::Side(_) | Target::Agents(_) => Defaults::default(),
    }
}

impl Gateway {
    pub fn new(responses: Arc<Mutex<Responses>>) -> Self {
        Self { responses, chat: Chat::on_azure(), agents: HostedAgents::default() }
    }

    fn serve(
        &mut self,
        target: &Target<'_>,
        (address, members): (&Address<'_>, &FoundryMembers),
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Result<Handled, ApiError> {
        let defaults = defaults(target, address, members, context);
        match target {
            Target::Responses(routed) => {
                let mut sessions = self.agents.sessions.lock();
                let mut host =
                    address.hosted_agent(members).map(|agent| sessions.of_agent(agent, exchange, context));
                host.iter_mut().for_each(|host| host.named = members.agent_session_id.text());
                let host = host.as_mut().map(|host| host as &mut dyn Host);
                self.responses.lock().serve(routed, exchange, defaults, host, context)
            }
            Target::Chat(_) => self.chat.complete(exchange, defaults.model.as_deref(), context),
            Target::Models(routed) => Ok(models::serve(routed, &exchange.request)),
            Target::Side(routed) => side::serve(routed, exchange, address.deployment(), context),
            Target::Agents(routed) => self.agents.serve(routed, exchange, context),
        }
    }
}

impl Protocol for Gateway {
    fn describe(&self, request: &HttpRequest, context: &Context<'_>) -> Option<Description> {
        let address = Address::parse(request.path())?;
        let target = target(&address, request)?;
        Some(match &target {
            Target::Responses(routed) => {
                let members = address.members(request);
                let defaults = defaults(&target, &address, &members, context);
                let mut description =
                    self.responses.lock().describe_routed(routed, request, defaults, context);
                description.conversations.extend(members.agent_session_id.get().cloned());
                description
            }
            Target::Chat(routed) => chat::describe(routed, request, context),
            Target::Models(routed) => models::describe(routed),
            Target::Side(routed) => side::describe(routed, request, context),
            Target::Agents(routed) => agents::describe(routed, request, context),
        })
    }

    fn handle(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Option<Handled> {
        let request = &exchange.request;
        let address = Address::parse(request.path())?;
        if request.wants_websocket() && address.path == ["realtime"] {
            context.recorder.notice(Notice::Mishap, REALTIME_ON_AZURE.to_owned());
        }
        let (target, members) = (target(&address, request)?, address.members(request));
        Some(match address.refusal(request, &members) {
            Some(refusal) => Handled::Now(refusal),
            None => {
                self.serve(&target, (&address, &members), exchange, context).unwrap_or_else(Handled::from)
            }
        })
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn apply_fault(
        &mut self,
        fault: StateFault,
        due: &DueFault,
        _: Option<&Exchange>,
        context: &mut Context<'_>,
    ) {
        let change: fn(&mut Session, &mut Context<'_>) = match fault {
            StateFault::RecycleCompute => |session, _| session.lose_compute(),
            StateFault::ExpireSession => |session, context| session.end(Status::Expired, None, context),
            StateFault::Hurry
            | StateFault::KeepBusy
            | StateFault::LateStart
            | StateFault::ExpireContainer => return,
        };
        for session in self.agents.sessions.lock().all_alive() {
            context.fire(due);
            change(session, context);
        }
    }

    fn describe_mark(&self, point: Point) -> Point {
        let hosts = self.agents.sessions.lock().any_alive();
        let point = point.with(Trait::Stateful, hosts);
        if hosts && point.plays(Role::Done) { point.role(Role::Session) } else { point }
    }

    fn wake(&mut self, wake: &Wake, context: &mut Context<'_>) {
        self.chat.wake(wake, context);
        self.agents.invocations.wake(wake, context);
    }

    fn disconnected(&mut self, request: Seq, context: &mut Context<'_>) {
        self.chat.disconnected(request, context);
        self.agents.invocations.disconnected(request);
    }

    fn forget(&mut self, context: &mut Context<'_>) {
        self.agents
            .sessions
            .lock()
            .all_alive()
            .for_each(|session| session.end(Status::Deleted, None, context));
    }

    fn age(&mut self, context: &mut Context<'_>) {
        self.agents.sessions.lock().age(context);
    }
}
