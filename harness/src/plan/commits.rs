//! Which faults are worth a run at a database. Checkpoints are many, and those that are written in the
//! background change their order, so a commit is known only by its name and its number among its namesakes.

use scenarios::fault::{Fault, Kind, Times};
use scenarios::history::History;
use scenarios::point::{Point, Role, Trait};

/// Of more commits with one name, this many are struck, evenly spread.
const MOST_OF_ONE_NAME: usize = 12;

/// The position of `point` among its namesakes, and how many they are.
fn rank<'a>(point: &Point, all: impl Iterator<Item = &'a Point>) -> (usize, usize) {
    let alike =
        Vec::from_iter(all.filter(|other| (&other.service, &other.name) == (&point.service, &point.name)));
    (alike.iter().position(|own| std::ptr::eq(*own, point)).unwrap_or(0), alike.len())
}

/// The point's name, with its number if it is a later commit of that name.
pub fn label(point: &Point, baseline: &History) -> String {
    match point.plays(Role::Commit).then(|| rank(point, baseline.points())) {
        Some((position @ 1.., _)) => format!("{point} #{}", position + 1),
        _ => point.to_string(),
    }
}

/// A kill or a lost reply leaves other state behind at each commit. For other faults, the first and the
/// last of one name stand for the rest.
pub fn is_worth_a_run(fault: &Fault, point: &Point, among: &[&Point]) -> bool {
    !point.is_bookkeeping() || {
        let (position, count) = rank(point, among.iter().copied());
        let most = if matches!(fault.kind, Kind::KillApp | Kind::LoseAck) { MOST_OF_ONE_NAME } else { 2 };
        (0..most).any(|pick| pick * (count - 1) / (most - 1) == position)
    }
}

/// Whether `sweep` tries `fault` at `point`. Most of HTTP's failures are the same to a database's client.
pub fn is_swept(fault: &Fault, point: &Point, history: &History) -> bool {
    let is_plain_error = fault.kind == Kind::Error && fault.times == Times::Count(1) && !fault.applied;
    if point.is_bookkeeping() {
        let kinds = [Kind::Refuse, Kind::LoseAck, Kind::CommitLate, Kind::Stall, Kind::KillApp];
        (is_plain_error || kinds.contains(&fault.kind))
            && is_worth_a_run(fault, point, &Vec::from_iter(history.points()))
    } else if point.has(Trait::Sql) && point.plays(Role::Lookup) {
        !super::lookups::may_not_recur(point, history)
            && (matches!(fault.kind, Kind::Refuse | Kind::Stall) || fault.times == Times::Always)
    } else {
        true
    }
}
