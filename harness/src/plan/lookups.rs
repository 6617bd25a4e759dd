//! Which of a baseline's reads are worth a lasting failure, and which calls are safe to repeat.

use scenarios::fault::{Fault, Kind};
use scenarios::history::{Access, EntryKind, History};
use scenarios::point::{Boundary, Point, Role};
use scenarios::values::without_ids;

/// Whether `point` is a read that may be made many times, such as a tool's lookup or an embedding.
fn is_read(point: &Point) -> bool {
    point.boundary == Boundary::Request && (point.plays(Role::Lookup) || point.plays(Role::Side))
}

fn is_alike(one: &Point, other: &Point) -> bool {
    (&one.service, &one.tool) == (&other.service, &other.tool)
        && without_ids(&one.name) == without_ids(&other.name)
}

/// Limits `fault` to the route of such a read. If all failed at once, a later failure would hide an earlier one
/// that the application had ignored.
pub fn limit_to_route(fault: &mut Fault, point: &Point) {
    if is_read(point) && fault.at.route.is_none() {
        fault.at.route = without_ids(&point.name).try_into().ok();
        fault.at.service.clone_from(&point.service);
        fault.at.tool.clone_from(&point.tool);
    }
}

/// Of many reads on one route, the first and the last stand for the rest.
pub fn is_representative(point: &Point, among: &[&Point]) -> bool {
    let mut alike = among.iter().filter(|other| is_alike(point, other));
    !is_read(point)
        || [alike.next(), alike.next_back()].into_iter().flatten().any(|own| std::ptr::eq(*own, point))
}

/// A read that is also made outside any call may be a poll, which falls into a call only by chance.
pub fn may_not_recur(point: &Point, baseline: &History) -> bool {
    point.plays(Role::Lookup)
        && is_read(point)
        && baseline.points().any(|other| !is_read(other) && is_alike(point, other))
}

/// Whether `fault` would have the model repeat a call during which the baseline wrote to a service.
pub fn repeats_a_write(fault: &Fault, point: &Point, baseline: &History) -> bool {
    if fault.kind != Kind::LoopCall {
        return false;
    }
    let announced = baseline.placed_points().find(|(_, own)| std::ptr::eq(*own, point));
    let later = baseline.entries.iter().skip(announced.map_or(0, |(seq, _)| seq));
    later.map(|entry| &entry.what).take_while(|what| !matches!(what, EntryKind::ToolResult(_))).any(|what| {
        matches!(what, EntryKind::Request(request)
            if request.point.service.is_some() && request.operation.access != Access::Read)
    })
}
