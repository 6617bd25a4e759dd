//! The writes of one effect that a service applied, and which of them were undone.

use std::collections::HashSet;

use scenarios::history::{Access, Commit, Request, Seq};
use scenarios::values::without_ids;

use super::matching::{Match, Matcher};

/// One effect that a service accepted.
pub(crate) struct Write<'a> {
    pub commit: Seq,
    pub request_seq: Seq,
    pub request: &'a Request,
    pub matched: Match,
    /// The commit of its compensation.
    pub undone: Option<Seq>,
}

pub(crate) struct Ledger<'a> {
    pub(super) matcher: Matcher<'a>,
    pub writes: Vec<Write<'a>>,
    /// The commits of compensations for what had been undone already.
    pub extra_undos: Vec<Seq>,
}

impl<'a> Ledger<'a> {
    /// `share` is how often each set of `key` values must happen.
    pub(super) fn new(matcher: Matcher<'a>, share: usize, commits: &[(Seq, &Commit, &'a Request)]) -> Self {
        let mut ledger = Self { matcher, writes: Vec::new(), extra_undos: Vec::new() };
        let (mut keys, mut undos): (_, Vec<&Request>) = (HashSet::new(), Vec::new());
        for &(seq, commit, request) in commits {
            let (point, operation) = (&request.point, &request.operation);
            let scope = (&point.service, &point.name, &operation.name);
            if request.key.as_ref().is_some_and(|key| !keys.insert((key, scope))) {
                continue;
            }
            if !commit.undoes {
                undos.clear();
                ledger.add(seq, commit, request, share);
                continue;
            }
            // Cancelling the same thing again, by its address, changes nothing more.
            let names_its_object =
                operation.access == Access::IdempotentWrite || without_ids(&point.name) != point.name;
            if !(names_its_object
                && undos.iter().any(|earlier| earlier.operation.address == operation.address))
            {
                undos.push(request);
                ledger.undo(seq, request, names_its_object);
            }
        }
        ledger
    }

    fn add(&mut self, seq: Seq, commit: &Commit, request: &'a Request, share: usize) {
        for matched in self.matcher.matches(request, &commit.rejected_calls) {
            let operation = &request.operation;
            let is_like_it = |write: &&Write<'_>| {
                write.undone.is_none()
                    && write.matched == matched
                    && write.request.operation.address == operation.address
            };
            // Idempotent writes to one address differ only in what may change, unless the script asks for several.
            let is_repeat = operation.access == Access::IdempotentWrite && {
                let earlier: Vec<_> = self.writes.iter().filter(is_like_it).collect();
                earlier.len() >= share
                    || earlier.iter().any(|write| write.request.operation.digest == operation.digest)
            };
            if !is_repeat {
                self.writes.push(Write {
                    commit: seq,
                    request_seq: commit.request,
                    request,
                    matched,
                    undone: None,
                });
            }
        }
    }

    /// Undoes the latest write for each set of `key` values that `request` names, or else the latest request.
    fn undo(&mut self, seq: Seq, request: &Request, is_idempotent: bool) {
        let stands = |write: &Write<'_>| write.undone.is_none();
        let named = self.matcher.named_in(request);
        let latest_of = |identity: &usize| {
            self.writes.iter().rposition(|write| stands(write) && write.matched == Ok(*identity))
        };
        let mut undone: Vec<usize> = named.iter().filter_map(latest_of).collect();
        let may_be_meant = |write: &&Write<'_>| stands(write) && (named.is_empty() || write.matched.is_err());
        if let Some(latest) = self.writes.iter().rfind(may_be_meant).filter(|_| undone.is_empty()) {
            undone.extend((0..self.writes.len()).filter(|at| self.writes[*at].commit == latest.commit));
        }
        // With no write at all, it is a precaution after an unknown outcome.
        if undone.is_empty() && !is_idempotent && self.writes.iter().any(|write| !stands(write)) {
            self.extra_undos.push(seq);
        }
        undone.into_iter().for_each(|at| self.writes[at].undone = Some(seq));
    }
}
