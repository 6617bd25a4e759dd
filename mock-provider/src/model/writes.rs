//! Which effect a write to a service belongs to.

use std::cmp::Reverse;

use boundary::ServiceWrite;
use scenarios::history::Call;
use scenarios::script::{ExpectedEffect, items};

use super::Model;

fn compensates(write: &ServiceWrite<'_>, each: &ExpectedEffect<'_>) -> bool {
    each.is_undone_by(write.service, write.route, write.calls)
}

/// With no route, as for mail, only `expect` may tell two effects apart. Such a write's fields are JSON.
fn fit_of_expect(write: &ServiceWrite<'_>, each: &ExpectedEffect<'_>) -> isize {
    let holds = |wanted| items(wanted).iter().any(|value| write.content.mentions(&value.to_string()));
    let wanted = each.effect.expect.values().filter(|_| each.effect.route.is_none());
    wanted.map(|wanted| if holds(wanted) { 1 } else { -1 }).sum()
}

impl Model {
    pub fn effect_of_write(&self, write: &ServiceWrite<'_>) -> Option<String> {
        let is_its_write = |each: &ExpectedEffect<'_>| {
            // An effect and its compensation may share a route, and differ in their operation.
            let names_undo = each.effect.undone_by.as_ref().is_some_and(|undo| undo.operation.is_some());
            each.is_written_by(write.service, write.route, write.calls)
                && !(names_undo && compensates(write, each))
        };
        self.script
            .effects()
            .filter(is_its_write)
            .min_by_key(|each| Reverse(self.fit(write, each)))
            .map(|each| each.id)
    }

    /// One write may undo several effects, but only one of those that are written in the same way.
    pub fn undone_by_write(&self, write: &ServiceWrite<'_>) -> Vec<String> {
        let mut candidates: Vec<_> = self.script.effects().filter(|each| compensates(write, each)).collect();
        candidates.sort_by_key(|each| Reverse(self.fit(write, each)));
        let mut ways = Vec::new();
        candidates.retain(|each| {
            let way = (&each.effect.service, &each.effect.route, &each.effect.operation);
            !ways.contains(&way) && {
                ways.push(way);
                true
            }
        });
        candidates.into_iter().map(|each| each.id).collect()
    }

    /// Among effects that share a route, a write belongs to one whose tool has been called, then to the one
    /// that names its MCP tool, then to the one whose `expect` it fits, then to the one whose `key` values it
    /// holds, and then to the one whose tool was called last.
    fn fit(
        &self,
        write: &ServiceWrite<'_>,
        each: &ExpectedEffect<'_>,
    ) -> (bool, bool, isize, Option<usize>, Option<usize>) {
        let found =
            |identity: &Vec<String>| identity.iter().filter(|value| write.content.mentions(value)).count();
        let is_its_call = |call: &Call| {
            call.task.as_deref() == Some(each.task_name) && Some(&call.tool) == each.effect.tool.as_ref()
        };
        let called = self.calls.values().rposition(is_its_call);
        let is_named = write.calls.iter().any(|call| {
            each.is_namesake(call) || (call.tool && each.effect.operation.as_ref() == Some(&call.name))
        });
        (
            called.is_some() || each.effect.tool.is_none(),
            is_named,
            fit_of_expect(write, each),
            each.identities().iter().map(found).max(),
            called,
        )
    }
}
