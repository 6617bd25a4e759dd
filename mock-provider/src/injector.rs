//! The one place that decides where a fault strikes. It knows nothing of protocols.

use scenarios::fault::{Fault, Times};
use scenarios::point::{Point, Trait};

struct Armed {
    fault: Fault,
    points_seen: u32,
    strikes: u32,
}

#[derive(Default)]
pub(crate) struct Injector(Vec<Armed>);

impl Injector {
    pub fn new(faults: Vec<Fault>) -> Self {
        Self(faults.into_iter().map(|fault| Armed { fault, points_seen: 0, strikes: 0 }).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The faults that strike at `point`, with their indexes, in the scenario's order.
    pub fn at(&mut self, point: &Point) -> Vec<(usize, Fault)> {
        let mut striking = Vec::new();
        for (index, armed) in self.0.iter_mut().enumerate().filter(|(_, armed)| armed.fault.matches(point)) {
            armed.points_seen += u32::from(is_new(point));
            let spent = matches!(armed.fault.times, Times::Count(limit) if armed.strikes >= limit);
            if armed.points_seen >= armed.fault.at.nth.unwrap_or(1) && !spent {
                armed.strikes += 1;
                striking.push((index, armed.fault.clone()));
            }
        }
        striking
    }
}

/// How often an application polls depends on timing, so identical reads in a row are one point.
fn is_new(point: &Point) -> bool {
    !point.has(Trait::Reread)
}

/// The points that `fault` could strike, in the order in which its `nth` counts them.
pub fn points_of<'a>(fault: &Fault, passed: impl Iterator<Item = &'a Point>) -> Vec<&'a Point> {
    passed.filter(|point| fault.matches(point) && is_new(point)).collect()
}

#[cfg(test)]
mod tests {
    use scenarios::fault::Kind;
    use scenarios::point::At;

    use super::*;

    fn strikes(nth: u32, times: Times, rereads: &[bool]) -> Vec<bool> {
        let at = At { route: "GET /things/*".to_owned().try_into().ok(), nth: Some(nth), ..At::default() };
        let mut injector = Injector::new(vec![Fault { times, ..Fault::new(Kind::Refuse, at) }]);
        assert!(injector.at(&Point::request("POST /things/1")).is_empty());
        let read = |reread: &bool| Point::request("GET /things/1").with(Trait::Reread, *reread);
        rereads.iter().map(|reread| !injector.at(&read(reread)).is_empty()).collect()
    }

    #[test]
    fn strikes_from_the_nth_point_as_often_as_told() {
        assert_eq!(strikes(2, Times::Count(2), &[false; 4]), [false, true, true, false]);
        assert_eq!(strikes(3, Times::Always, &[false; 5]), [false, false, true, true, true]);
    }

    #[test]
    fn identical_reads_in_a_row_are_one_point() {
        assert_eq!(strikes(2, Times::Count(1), &[false, true, true, false]), [false, false, false, true]);
    }
}
