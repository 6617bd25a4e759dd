//! Which of a baseline's reads are worth a lasting failure, and which calls are safe to repeat.

use scenarios::fault::{Fault, Kind};
use scenarios::history::{Access, EntryKind, History};
use scenarios::point::{Boundary, Point, Role, Trait};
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
    if is_read(point) && point.has(Trait::Sql) {
        limit_to_name(fault, point);
    } else if is_read(point) && fault.at.route.is_none() {
        fault.at.route = without_ids(&point.name).try_into().ok();
        fault.at.service.clone_from(&point.service);
        fault.at.tool.clone_from(&point.tool);
    }
}

/// Limits `fault` to the queries or commits of one name.
pub fn limit_to_name(fault: &mut Fault, point: &Point) {
    fault.at.sql = Some(point.name.clone());
    fault.at.service.clone_from(&point.service);
}

/// Of many reads on one route, the first and the last stand for the rest.
pub fn is_representative(point: &Point, among: &[&Point]) -> bool {
    let mut alike = among.iter().filter(|other| is_alike(point, other));
    !is_read(point)
        || [alike.next(), alike.next_back()].into_iter().flatten().any(|own| std::ptr::eq(*own, point))
}

/// A read that is also made outside any call may be a poll, which falls into a call only by chance.
pub fn may_not_recur(point: &Point, baseline: &History) -> bool {
    // A database's other reads are recorded, and are no points.
    let queries = baseline.entries.iter().filter_map(|entry| match &entry.what {
        EntryKind::Request(request) if request.point.has(Trait::Sql) => Some(&request.point),
        _ => None,
    });
    point.plays(Role::Lookup)
        && is_read(point)
        && baseline.points().chain(queries).any(|other| !is_read(other) && is_alike(point, other))
}

/// Whether `fault` would have the model repeat a call during which the baseline wrote to a service.
pub fn repeats_a_write(fault: &Fault, point: &Point, baseline: &History) -> bool {
    if fault.kind != Kind::LoopCall {
        return false;
    }
    let announced = baseline.placed_points().find(|(_, own)| std::ptr::eq(*own, point));
    let later = baseline.entries.iter().skip(announced.map_or(0, |(seq, _)| seq));
    let during = later.map(|entry| &entry.what).take_while(|what| !matches!(what, EntryKind::ToolResult(_)));
    let writes = Vec::from_iter(during.filter_map(|what| match what {
        EntryKind::Request(request) if request.operation.access != Access::Read => Some(&request.point),
        _ => None,
    }));
    // A commit that is also made outside the call is the application's own record, such as a checkpoint.
    let is_routine = |write: &Point| {
        let in_call = writes.iter().filter(|other| is_alike(write, other)).count();
        write.is_bookkeeping() && baseline.points().filter(|other| is_alike(write, other)).count() > in_call
    };
    writes.iter().any(|write| write.service.is_some() && !is_routine(write))
}
