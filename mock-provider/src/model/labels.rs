//! The roles of calls, results and answers, which are the same in every protocol.

use scenarios::history::Call;
use scenarios::point::{Point, Role, Trait};
use scenarios::script::{DELEGATION, ExpectedEffect};

use super::{Delta, Model};

pub(crate) fn label_answer_start(point: Point) -> Point {
    point.role(Role::Answer).detail("before the answer")
}

pub(crate) fn label_answer_middle(point: Point) -> Point {
    point.role(Role::Answer).detail("halfway through the answer")
}

/// Labels the event with which the provider hands the calls that it has announced to the application.
pub(crate) fn label_announced(point: Point) -> Point {
    if point.plays(Role::Call) { point.role(Role::Announced) } else { point }
}

impl Model {
    pub(super) fn effects_of<'a>(&'a self, call: &'a Call) -> impl Iterator<Item = ExpectedEffect<'a>> {
        call.task.iter().flat_map(|task| self.script.effects_of(task, &call.tool))
    }

    /// Roles go to an effect's call, or to the first call of a task that has no such effect.
    fn takes_roles(&self, call: &Call) -> bool {
        let Some(task) = call.task.as_ref().and_then(|task| self.script.tasks.get(task)) else {
            return false;
        };
        if call.tool == DELEGATION {
            return true;
        }
        if task.effects.values().any(|effect| effect.tool.is_some()) {
            return self.effects_of(call).next().is_some();
        }
        let first = self.calls.values().find(|earlier| earlier.task == call.task);
        first.is_none_or(|first| first.tool == call.tool)
    }

    fn label(&self, mut point: Point, call: &Call, role: Role) -> Point {
        point.calls.push(call.tool.clone());
        point.effects.extend(self.effects_of(call).map(|each| each.id));
        if self.takes_roles(call) { point.role(role) } else { point }
    }

    /// Labels an event that announces `call`.
    pub fn label_call(&self, point: Point, call: &Call) -> Point {
        let point = self.label(point, call, Role::Call);
        // An effect that names no tool may be any call's.
        let mut effects = self.script.effects().filter(|each| call.task.as_deref() == Some(each.task_name));
        let may_write = effects.any(|each| each.effect.tool.as_ref().is_none_or(|tool| *tool == call.tool));
        if may_write || call.tool == DELEGATION { point } else { point.role(Role::Lookup) }
    }

    /// Labels the event of a delta that begins halfway through a call's arguments, or inside the last of them.
    pub fn label_arguments(&self, point: Point, call: &Call, delta: &Delta) -> Point {
        let place = if delta.halfway { "halfway through the arguments" } else { "inside the last argument" };
        match self.takes_roles(call) {
            true => point.role(Role::Arguments).detail(format!("{place} of {}", call.tool)),
            false => point,
        }
    }

    /// Labels a request that submits the result of the call `id`.
    pub fn label_result(&self, point: Point, id: &str) -> Point {
        let Some(call) = self.calls.get(id) else { return point };
        let mut point = self.label(point, call, Role::Result);
        if self.effects_of(call).any(|each| each.task.needs_approval_for(&call.tool)) {
            point = point.role(Role::Approved);
        }
        // The result is the first that we see of an effect that passes through no service.
        match self.effects_of(call).any(|each| each.effect.service.is_none()) {
            true => point.role(Role::Effect),
            false => point,
        }
    }

    /// Labels a request that brings a user's message, or the results of the calls `answered`, or both.
    pub fn label_input<'a>(
        &self,
        mut point: Point,
        has_message: bool,
        answered: impl Iterator<Item = &'a str>,
    ) -> Point {
        for id in answered {
            point.inputs.push("tool_result".to_owned());
            point = self.label_result(point, id);
        }
        if has_message {
            point.inputs.push("message".to_owned());
            point = point.role(Role::Message);
        }
        if has_message && point.calls.is_empty() { point.detail("message") } else { point }
    }

    /// Labels the provider's own request to an MCP server.
    pub fn label_mcp(&self, call: &Call) -> Point {
        let route = format!("POST /mcp/{}", call.mcp.as_deref().unwrap_or_default());
        let point =
            self.label(Point::request(route).with(Trait::Body, true), call, Role::Mcp).role(Role::Mcp);
        match self.effects_of(call).any(|each| each.effect.service.is_none()) {
            true => point.role(Role::Effect),
            false => point,
        }
    }
}
