//! When the clock may jump, and how far, given what has happened in the run. It does no I/O.

use std::time::{Duration, Instant};

use boundary::timing::{
    GROWTH_RESTARTS, JUMP_GRACE, JUMP_GROWTH_STEP, JUMP_PART_OF_DEADLINE, JUMP_PART_OF_SILENCE,
    MOST_LATENESS, POLLS_WITHIN_LATENESS, SLOW_GROWTH_PERIOD, UNSEEN_CAUSE_GRACE,
};
use scenarios::fault::Kind;
use scenarios::history::{EntryKind, Via};

/// A moment on both clocks.
#[derive(Clone, Copy)]
pub struct Moment {
    pub real: Instant,
    pub skipped: Duration,
}

impl Moment {
    fn since(self, earlier: Self) -> Duration {
        (self.real + self.skipped) - (earlier.real + earlier.skipped)
    }
}

pub struct Pace {
    declared_deadline: Option<Duration>,
    /// The latest entry of the history.
    last_entry: Instant,
    /// Since when the jumps have grown, how many there have been, and how often they began anew for this attempt.
    growing_since: Moment,
    jumps: u32,
    restarts: u32,
    /// Since the latest of those.
    has_jumped: bool,
    /// The latest entry that is no part of polling.
    last_news: Moment,
    last_upstream_request: Option<Instant>,
    polls_upstream: bool,
    /// What the application waits for will never come.
    is_stalled: bool,
}

impl Pace {
    pub fn new(declared_deadline: Option<Duration>, now: Moment) -> Self {
        Self {
            declared_deadline,
            last_entry: now.real,
            growing_since: now,
            jumps: 0,
            restarts: 0,
            has_jumped: false,
            last_news: now,
            last_upstream_request: None,
            polls_upstream: false,
            is_stalled: false,
        }
    }

    pub fn note_entry(&mut self, what: &EntryKind, now: Moment) {
        let begins_phase = match what {
            EntryKind::Attempt { via, .. } => *via != Via::Poll,
            what => matches!(what, EntryKind::Healed | EntryKind::OutageEnded),
        };
        let is_to_provider = matches!(what, EntryKind::Request(request) if request.point.service.is_none());
        if begins_phase || is_to_provider || matches!(what, EntryKind::Fault { .. }) {
            (self.last_news, self.polls_upstream) = (now, false);
            self.is_stalled = matches!(what, EntryKind::Fault { kind: Kind::Stall, .. });
        }
        self.restarts = if begins_phase { 0 } else { self.restarts };
        let is_users_poll =
            matches!(what, EntryKind::Attempt { via: Via::Poll, .. } | EntryKind::Outcome { .. });
        if begins_phase || (self.has_jumped && !is_users_poll) {
            // An application that polls would keep the jumps small for ever.
            if self.restarts <= GROWTH_RESTARTS {
                (self.growing_since, self.jumps) = (now, 0);
            }
            (self.restarts, self.has_jumped) = (self.restarts + 1, false);
        }
        self.last_entry = now.real;
    }

    /// Returns the time that was skipped in vain, if the application turns out to wait for that service.
    pub fn note_upstream_request(&mut self, now: Moment) -> Duration {
        self.last_upstream_request = Some(now.real);
        let skipped = now.skipped - self.last_news.skipped;
        if self.is_stalled || self.polls_upstream || skipped.is_zero() {
            return Duration::ZERO;
        }
        self.polls_upstream = true;
        skipped
    }

    /// Whether the application has woken only to ask a service whose clock has not moved.
    pub fn polls_upstream(&self) -> bool {
        self.polls_upstream
    }

    /// Whether what the run has set off may still have an effect that we do not see coming.
    pub fn is_too_early(&self, application_has_timer: bool, now: Instant) -> bool {
        let is_recent = |time: Instant, grace: Duration| now - time < grace;
        let may_be_woken = (!application_has_timer && is_recent(self.last_entry, UNSEEN_CAUSE_GRACE))
            || self.last_upstream_request.is_some_and(|time| is_recent(time, UNSEEN_CAUSE_GRACE));
        is_recent(self.last_entry, JUMP_GRACE) || (may_be_woken && !self.is_stalled)
    }

    /// The least length of the next jump, which passes over the ticks of a server.
    pub fn least_jump(&self, user_waits: bool, now: Moment) -> Duration {
        let silence = now.since(self.growing_since);
        let least = (silence / JUMP_PART_OF_SILENCE).min(match self.restarts > POLLS_WITHIN_LATENESS {
            true => Duration::MAX,
            false => MOST_LATENESS[usize::from(silence > SLOW_GROWTH_PERIOD)],
        });
        match self.declared_deadline {
            _ if !user_waits => least,
            Some(deadline) => least.min(JUMP_GROWTH_STEP * self.jumps).min(deadline / JUMP_PART_OF_DEADLINE),
            None if silence > SLOW_GROWTH_PERIOD || self.restarts > GROWTH_RESTARTS => least,
            None => least.min(JUMP_GROWTH_STEP * self.jumps),
        }
    }

    pub fn note_jump(&mut self) {
        (self.jumps, self.has_jumped) = (self.jumps + 1, true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn after(start: Moment, skipped: Duration) -> Moment {
        Moment { skipped: start.skipped + skipped, ..start }
    }

    fn begun(deadline: Option<Duration>) -> (Pace, Moment) {
        let start = Moment { real: Instant::now(), skipped: Duration::ZERO };
        (Pace::new(deadline, start), start)
    }

    #[test]
    fn a_jump_passes_a_timer_by_a_small_part_of_the_silence_and_of_the_deadline() {
        let (mut pace, start) = begun(Some(100 * SECOND));
        let later = after(start, 1000 * SECOND);
        assert_eq!(pace.least_jump(false, after(start, 10 * SECOND)), SECOND / 5);
        assert_eq!(pace.least_jump(false, later), MOST_LATENESS[0]);
        assert_eq!(pace.least_jump(false, after(start, 10_000 * SECOND)), MOST_LATENESS[1]);
        assert_eq!(pace.least_jump(true, later), Duration::ZERO);
        (0..10_000).for_each(|_| pace.note_jump());
        assert_eq!(pace.least_jump(true, later), SECOND / 10);
    }

    #[test]
    fn the_jumps_begin_small_again_after_an_entry_unless_the_application_polls() {
        let (mut pace, mut now) = begun(None);
        let mut poll = |pace: &mut Pace| {
            pace.note_jump();
            now = after(now, 100 * SECOND);
            pace.note_entry(&EntryKind::Held { request: 1 }, now);
            pace.least_jump(false, now)
        };
        assert!((0..=GROWTH_RESTARTS).all(|_| poll(&mut pace).is_zero()));
        assert_eq!(poll(&mut pace), MOST_LATENESS[0]);
        assert!((0..POLLS_WITHIN_LATENESS).map(|_| poll(&mut pace)).max() > Some(MOST_LATENESS[1]));
    }

    #[test]
    fn an_application_with_no_timer_gets_time_to_be_woken() {
        let (pace, start) = begun(None);
        assert!(pace.is_too_early(true, start.real));
        assert!(!pace.is_too_early(true, start.real + JUMP_GRACE));
        assert!(pace.is_too_early(false, start.real + JUMP_GRACE));
        assert!(!pace.is_too_early(false, start.real + UNSEEN_CAUSE_GRACE));
    }

    #[test]
    fn time_that_was_skipped_before_a_poll_of_a_service_is_given_back_once() {
        let (mut pace, start) = begun(None);
        assert!(pace.note_upstream_request(start).is_zero() && !pace.polls_upstream());
        assert_eq!(pace.note_upstream_request(after(start, SECOND)), SECOND);
        assert!(pace.note_upstream_request(after(start, SECOND)).is_zero() && pace.polls_upstream());
        pace.note_entry(&EntryKind::Healed, after(start, SECOND));
        assert!(!pace.polls_upstream());
    }
}
