//! The distinct points of a history, each with a selector that finds it again in another run.

use std::collections::{HashMap, HashSet};

use boundary::points_of;
use scenarios::fault::Fault;
use scenarios::history::{Access, Entry, EntryKind, History, Seq};
use scenarios::point::{At, Boundary, Point, Role, Trait};
use scenarios::values::{OneOrMany, without_ids};

pub struct Site<'a> {
    pub seq: Seq,
    pub point: &'a Point,
    /// Selects this point and similar ones.
    pub at: At,
    /// A name to show, unique within the history.
    pub label: String,
    /// The label without the number that tells similar points apart.
    pub shape: String,
    /// It is a request that is not a read.
    pub is_write: bool,
}

impl Site<'_> {
    /// `fault`, with the `nth` that makes it fire here. None if it cannot.
    pub fn aim(&self, mut fault: Fault, history: &History) -> Option<Fault> {
        if !fault.matches(self.point) || fault.waits_for_event(self.point) {
            return None;
        }
        let position =
            points_of(&fault, history.points()).iter().position(|own| std::ptr::eq(*own, self.point))?;
        // With a role and no `nth`, a scenario would be run at each point that has the role.
        fault.at.nth = (position > 0 || !fault.at.role.is_empty()).then_some(position as u32 + 1);
        Some(fault)
    }
}

fn is_write(entry: &Entry) -> bool {
    matches!(&entry.what, EntryKind::Request(request) if request.operation.access != Access::Read)
}

/// Between one write or fault and the next, similar points count once: the deltas of an answer, or the rounds
/// of a poll, whose number depends on timing. Checkpoints fall anywhere between them, and so part none.
pub fn of(history: &History) -> Vec<Site<'_>> {
    let mut firings = firings(history).map(|(seq, _)| seq).peekable();
    let (mut sites, mut ordinals, mut seen_since_write) = (Vec::new(), HashMap::new(), HashSet::new());
    let (mut has_run, mut last_write) = (false, 0);
    for (seq, point) in history.placed_points().filter(|(_, point)| !point.has(Trait::Reread)) {
        let is_write = is_write(&history.entries[seq]);
        if std::iter::from_fn(|| firings.next_if(|firing| *firing < seq)).count() > 0
            || (is_write && !point.is_bookkeeping())
        {
            seen_since_write.clear();
        }
        if is_write && point.service.is_none() {
            (has_run, last_write) = (false, seq);
        }
        // After a turn's terminal event, the application may rightly have stopped listening.
        let is_event = point.boundary == Boundary::Event && last_write < seq;
        let is_late = is_event && has_run && !point.has(Trait::Running);
        has_run |= is_event && point.has(Trait::Running);
        let general = Point { name: without_ids(&point.name), ..point.clone() };
        let shape = general.to_string();
        if is_late || !(point.is_bookkeeping() || seen_since_write.insert(shape.clone())) {
            continue;
        }
        let ordinal = *ordinals.entry(shape.clone()).and_modify(|count| *count += 1).or_insert(1);
        let label = if ordinal > 1 { format!("{shape} #{ordinal}") } else { shape.clone() };
        sites.push(Site { seq, point, at: selector(&general), label, shape, is_write });
    }
    sites
}

/// Each time that a fault fired, with the fault's index.
pub fn firings(history: &History) -> impl Iterator<Item = (Seq, usize)> {
    history.entries.iter().filter_map(|entry| match entry.what {
        EntryKind::Fault { index, .. } => Some((entry.seq, index)),
        _ => None,
    })
}

/// As narrow as the point allows, so that what happens elsewhere in a run does not shift `nth`.
fn selector(point: &Point) -> At {
    let call = point.calls.first().cloned();
    let role = OneOrMany(point.roles.first().copied().into_iter().collect());
    match point.boundary {
        Boundary::Request if point.service.is_some() && point.plays(Role::Effect) => {
            At { effect: point.effects.first().cloned(), service: point.service.clone(), ..At::default() }
        }
        Boundary::Request if point.has(Trait::Sql) => {
            At { sql: Some(point.name.clone()), service: point.service.clone(), role, ..At::default() }
        }
        Boundary::Request => At {
            route: point.name.clone().try_into().ok(),
            service: point.service.clone(),
            tool: point.tool.clone(),
            input: point.inputs.first().filter(|_| call.is_none()).cloned(),
            role: if call.is_none() && point.inputs.is_empty() { role } else { OneOrMany::default() },
            call,
            ..At::default()
        },
        Boundary::Event => {
            let role = if call.is_none() { role } else { OneOrMany::default() };
            At { event: Some(point.name.clone()), call, role, ..At::default() }
        }
        Boundary::Webhook => At { webhook: Some(point.name.clone()), ..At::default() },
        Boundary::User => At { role, ..At::default() },
    }
}
