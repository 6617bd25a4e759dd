//! Aims a scenario's faults at a baseline's points. A role that matches several points gives a run for each.

use boundary::points_of;
use scenarios::fault::{Fault, Kind};
use scenarios::history::History;
use scenarios::point::{Point, Role};
use scenarios::values::OneOrMany;

use super::{approvals, commits, lookups};

/// The faults of one run, with the baseline point that they are aimed at.
pub struct AimedFaults {
    pub faults: Vec<Fault>,
    pub point: String,
    /// The faults, by index, for which the baseline has a point.
    pub aimed: Vec<usize>,
}

/// The first fault that must fire is the lead. The other faults with its selector are aimed at the same
/// points.
pub fn placements(faults: &[Fault], baseline: &History) -> Vec<AimedFaults> {
    let Some(lead) = faults.iter().find(|fault| !fault.optional) else { return Vec::new() };
    if lead.at.role.is_empty() || lead.at.nth.is_some() {
        return placement(faults.to_vec(), baseline).into_iter().collect();
    }
    let mut placements = Vec::new();
    for role in lead.at.role.iter() {
        let narrowed = |fault: &Fault| {
            let mut fault = fault.clone();
            fault.at.role = OneOrMany(vec![*role]);
            fault
        };
        let points = points_of(&narrowed(lead), baseline.points());
        for point in points.iter().filter(|point| {
            lookups::is_representative(point, &points)
                && commits::is_worth_a_run(lead, point, &points)
                && approvals::is_worth_a_run(lead, point, baseline)
        }) {
            let aim = |fault: &Fault| match fault.at == lead.at {
                true => aimed_at(narrowed(fault), point, baseline),
                false => fault.clone(),
            };
            placements.extend(placement(faults.iter().map(aim).collect(), baseline));
        }
    }
    if placements.is_empty() {
        // The lead's point may appear only while the application recovers from another fault.
        placements.extend(placement(faults.to_vec(), baseline));
    }
    placements
}

fn aimed_at(mut fault: Fault, point: &Point, baseline: &History) -> Fault {
    lookups::limit_to_route(&mut fault, point);
    if fault.at.role.contains(&Role::Commit) {
        lookups::limit_to_name(&mut fault, point);
    }
    let position = points_of(&fault, baseline.points()).iter().position(|own| std::ptr::eq(*own, point));
    fault.at.nth = position.map(|position| position as u32 + 1);
    fault
}

/// None if the baseline has no point for any fault that must fire.
fn placement(faults: Vec<Fault>, baseline: &History) -> Option<AimedFaults> {
    let target = |fault: &Fault| {
        let point = points_of(fault, baseline.points()).get(fault.at.nth.unwrap_or(1) as usize - 1).copied();
        point.filter(|point| !lookups::repeats_a_write(fault, point, baseline))
    };
    let point = faults.iter().filter(|fault| !fault.optional).find_map(target)?;
    let point = commits::label(point, baseline);
    let must_fire = |fault: &Fault| {
        target(fault).is_some_and(|point| {
            !(fault.at.role.contains(&Role::Lookup) && lookups::may_not_recur(point, baseline))
        })
    };
    let aimed = (0..faults.len()).filter(|index| must_fire(&faults[*index])).collect();
    Some(AimedFaults { faults, point, aimed })
}

/// Where different faults strike at one point, adds the fault to the point's name.
pub fn tell_apart(placements: &mut [AimedFaults]) {
    let what = |placement: &AimedFaults| {
        let fault = &placement.faults[0];
        let moment = if fault.before { " before it" } else { "" };
        let closing = fault.close_code().filter(|_| fault.kind == Kind::EndStream && fault.code.is_some());
        fault
            .status
            .or(closing)
            .map_or_else(|| format!("{}{moment}", fault.kind), |status| status.to_string())
    };
    if placements.iter().any(|placement| what(placement) != what(&placements[0])) {
        placements.iter_mut().for_each(|placement| placement.point += &format!(", with {}", what(placement)));
    }
}
