//! Requests that were repeated, and writes that the config does not account for.

use indexmap::IndexMap;
use scenarios::history::{Access, EntryKind, RemoteCall, Reply, Request, Seq};
use scenarios::point::{Role, Trait};

use super::Run;

/// A write to a service that is no effect, no compensation and no declared read.
pub(crate) struct UndeclaredWrite<'a> {
    pub seq: Seq,
    pub service: &'a str,
    pub request: &'a Request,
    pub call: Option<&'a RemoteCall>,
}

/// A request that comes again after such an entry is the user's or the model's doing, and no retry.
pub(crate) fn starts_over(what: &EntryKind) -> bool {
    what.is_new_attempt() || matches!(what, EntryKind::Call(_))
}

impl<'a> Run<'a> {
    pub fn undeclared_writes(&self) -> Vec<UndeclaredWrite<'a>> {
        let effects: Vec<_> = self.header.script.effects().collect();
        let mut found = Vec::new();
        for (seq, request) in self.requests().filter(|(_, request)| request.operation.access != Access::Read)
        {
            // An application keeps its own records in its database, and a repeat of those is no effect.
            let is_commit = request.point.plays(Role::Commit);
            let Some(service) = request.point.service.as_ref().filter(|_| !is_commit) else { continue };
            let is_declared = |call: Option<&RemoteCall>| {
                effects.iter().any(|each| {
                    let calls = call.map_or(&[][..], std::slice::from_ref);
                    let compensates = each.is_undone_by(service, &request.point.name, calls);
                    let is_effect = request.point.effects.contains(&each.id);
                    // Its repeats are seen where the server writes, or by the `count`.
                    let is_seen_elsewhere = each.effect.service.as_ref() != Some(service)
                        && call.is_some_and(|call| each.is_namesake(call));
                    compensates
                        || is_seen_elsewhere
                        || (is_effect && call.is_none_or(|call| self.is_call_of(each, call)))
                })
            };
            let calls = &request.operation.calls;
            let writes =
                calls.iter().filter(|call| !call.reads).map(Some).chain(calls.is_empty().then_some(None));
            found.extend(writes.filter(|call| !is_declared(*call)).map(|call| UndeclaredWrite {
                seq,
                service,
                request,
                call,
            }));
        }
        found
    }

    /// The replies for which `is_wanted`, grouped by request. A group ends where the work [`starts_over`].
    pub fn repeats(&self, is_wanted: impl Fn(&Reply) -> bool) -> Vec<(&'a Request, Vec<Seq>)> {
        let (mut groups, mut round) = (IndexMap::<_, (&Request, Vec<Seq>)>::new(), 0);
        for (seq, what) in self.all() {
            match what {
                _ if starts_over(what) => round += 1,
                EntryKind::Reply(reply) if is_wanted(reply) => {
                    // What is not decoded cannot be told from the next request.
                    let request =
                        self.request(reply.request).filter(|request| !request.point.has(Trait::Opaque));
                    let Some(request) = request else { continue };
                    let (point, operation) = (&request.point, &request.operation);
                    // A retry may have a new timestamp in its body.
                    let content = request.key.as_ref().unwrap_or(&operation.digest);
                    let same = (round, &point.service, &operation.name, &operation.address, content);
                    groups.entry(same).or_insert((request, Vec::new())).1.push(seq);
                }
                _ => {}
            }
        }
        groups.into_values().collect()
    }
}
