//! The thread that makes one run's jumps, and that fires the timers which they bring forward.

use std::ffi::OsString;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use boundary::Runtime;
use boundary::clock::SkippingClock;
use boundary::timing::{
    CLOCK_SAMPLE_MAX, CLOCK_SAMPLE_MIN, OBSTACLE_NOTICE_AFTER, OWN_TIMERS_FIRST, UNSKIPPABLE_STALL_AFTER,
};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::Pid;

use super::obstacle::Obstacle;
use super::pace::{Moment, Pace};
use super::page::{Page, WAKE_SIGNAL, Wait};
use super::shared_memory::{SharedPage, library_path};
use super::sockets::Sockets;
use super::system_calls::signal_thread;
use super::threads::Threads;
use crate::process::load::OwnWork;
use crate::process::{ProcessSet, proc};

/// The application, as far as the jumps depend on it.
pub struct Watched {
    pub processes: Vec<Arc<ProcessSet>>,
    pub is_baseline: bool,
    pub declared_deadline: Option<Duration>,
    pub user_waits: Box<dyn Fn() -> bool + Send>,
}

struct Shared {
    page: SharedPage,
    stopped: AtomicBool,
}

/// Dropping it stops the jumps.
pub struct ClockDriver {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl ClockDriver {
    /// Whether this machine can skip at all.
    pub fn check_system() -> Result<(), Obstacle> {
        library_path().and(super::system_calls::this_thread()).map(drop).ok_or(Obstacle::System)
    }

    /// To be called on the run's thread.
    pub fn start(clock: Arc<SkippingClock>, runtime: Runtime, watched: Watched) -> std::io::Result<Self> {
        let shared = Arc::new(Shared { page: SharedPage::new()?, stopped: false.into() });
        let driver = Driver {
            threads: Threads::new(watched.processes).ok_or_else(std::io::Error::last_os_error)?,
            pace: Pace::new(watched.declared_deadline, moment(&clock)),
            user_waits: watched.user_waits,
            shared: shared.clone(),
            sockets: Sockets::default(),
            entries: 0,
            upstream_requests: 0,
            blocked_since: None,
            is_baseline: watched.is_baseline,
            has_told: false,
            clock: clock.clone(),
            runtime,
        };
        let thread = std::thread::Builder::new().spawn(move || driver.run())?;
        clock.set_driver(thread.thread().clone());
        Ok(Self { shared, thread: Some(thread) })
    }

    /// The variable that puts a program on this clock.
    pub fn variable(&self) -> (OsString, OsString) {
        self.shared.page.variable()
    }
}

impl Drop for ClockDriver {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            thread.join().ok();
        }
    }
}

struct Driver {
    shared: Arc<Shared>,
    clock: Arc<SkippingClock>,
    runtime: Runtime,
    threads: Threads,
    sockets: Sockets,
    pace: Pace,
    user_waits: Box<dyn Fn() -> bool + Send>,
    /// How many of each the pace has been told of.
    entries: usize,
    upstream_requests: u64,
    blocked_since: Option<Instant>,
    is_baseline: bool,
    has_told: bool,
}

fn moment(clock: &SkippingClock) -> Moment {
    Moment { real: Instant::now(), skipped: clock.skipped() }
}

/// The time from now until `deadline`, which the library has published.
fn time_until(deadline: i64, page: &Page) -> Duration {
    let real = clock_gettime(ClockId::CLOCK_MONOTONIC).map(Duration::from).unwrap_or_default();
    Duration::from_nanos(deadline.saturating_sub(page.offset.load(SeqCst)).max(0) as u64).saturating_sub(real)
}

fn waits(page: &Page) -> impl Iterator<Item = (Pid, &Wait)> {
    page.waits
        .iter()
        .map(|wait| (Pid::from_raw(wait.thread.load(SeqCst)), wait))
        .filter(|(id, _)| id.as_raw() != 0)
}

impl Driver {
    fn run(mut self) {
        // So that what it records has the application's time.
        self.clock.install();
        let (mut pause, mut jumping) = (CLOCK_SAMPLE_MIN, None);
        while !self.shared.stopped.load(SeqCst) {
            let has_jumped = self.jump();
            if self.clock.fire_timers() && has_jumped {
                self.let_own_timers_act();
            }
            let next_wait = self.end_overdue_waits();
            let next_timer = self.clock.next_timer().map(|end| end - self.clock.now());
            pause = if has_jumped { CLOCK_SAMPLE_MIN } else { CLOCK_SAMPLE_MAX.min(pause + pause / 2) };
            if has_jumped {
                jumping.get_or_insert_with(OwnWork::begin);
            } else if pause == CLOCK_SAMPLE_MAX {
                jumping = None;
            }
            std::thread::park_timeout(next_wait.into_iter().chain(next_timer).fold(pause, Duration::min));
        }
    }

    /// A keep-alive must arrive before the timeout that it prevents is looked at.
    fn let_own_timers_act(&self) {
        let began = Instant::now();
        while !self.threads.is_own_idle() && began.elapsed() < OWN_TIMERS_FIRST {
            std::thread::sleep(CLOCK_SAMPLE_MIN);
        }
    }

    /// A wait that began before a jump would last too long, so it is interrupted at its deadline.
    /// Returns the time until the next of those.
    fn end_overdue_waits(&self) -> Option<Duration> {
        let page = &*self.shared.page;
        let stale = waits(page).filter(|(_, wait)| wait.offset.load(SeqCst) != page.offset.load(SeqCst));
        let left = stale.filter_map(|(thread, wait)| {
            let (process, left) =
                (self.threads.process_of(thread)?, time_until(wait.deadline.load(SeqCst), page));
            if !left.is_zero() {
                return Some(left);
            }
            wait.is_woken.store(true, SeqCst);
            wait.timeout.iter().for_each(|part| part.store(0, SeqCst));
            signal_thread(process, thread, WAKE_SIGNAL);
            None
        });
        left.min()
    }

    /// Jumps, if nothing that the application waits for can be on its way.
    fn jump(&mut self) -> bool {
        self.follow_run();
        if self.clock.is_held() || !self.threads.seem_asleep() {
            return false;
        }
        self.follow_run();
        let Some(end) = self.end_of_jump() else { return false };
        let obstacle = self.obstacle();
        if self.clock.is_held() || !self.threads.are_still_asleep() {
            return false;
        }
        self.free_entries_of_dead_threads();
        if let Some(obstacle) = obstacle {
            self.note_blocked(&obstacle);
            return false;
        }
        // Real time has passed since it was worked out, and a timer may have come due.
        let length = end - self.clock.now();
        if length.is_zero() {
            return false;
        }
        self.clock.jump(length);
        self.shared.page.offset.store(self.clock.skipped().as_nanos() as i64, SeqCst);
        self.pace.note_jump();
        self.blocked_since = None;
        true
    }

    fn follow_run(&mut self) {
        self.sockets.follow(&self.shared.page, &self.clock, |process| self.threads.is_application(process));
        // A baseline hardly waits, so it would not show what the other runs will meet.
        if let Some(obstacle) =
            self.sockets.to_local_program().or(self.file_heartbeat()).filter(|_| self.is_baseline)
        {
            self.tell(&obstacle);
        }
        let now = moment(&self.clock);
        self.runtime.read_entries(|entries| {
            let new = entries.get(self.entries..).unwrap_or_default();
            new.iter().for_each(|entry| self.pace.note_entry(&entry.what, now));
            self.entries = entries.len();
        });
        let requests = self.clock.upstream_requests();
        if std::mem::replace(&mut self.upstream_requests, requests) != requests {
            self.runtime.injected_waits().add(self.pace.note_upstream_request(now));
        }
    }

    fn end_of_jump(&self) -> Option<Instant> {
        let (page, now) = (&*self.shared.page, self.clock.now());
        // The first end of a wait that is longer than this.
        let next_wait = |longer_than: Duration| {
            let own = waits(page).filter(|(thread, _)| self.threads.process_of(*thread).is_some());
            let long = own.filter(|(_, wait)| wait.length.load(SeqCst) >= longer_than.as_nanos() as i64);
            long.map(|(_, wait)| now + time_until(wait.deadline.load(SeqCst), page)).min()
        };
        let first_wait = next_wait(Duration::ZERO);
        // With no timer of ours, the run is between two phases, and nothing would end the jumps.
        let next = first_wait.into_iter().fold(self.clock.next_timer()?, Instant::min);
        if next <= now
            || self.pace.is_too_early(first_wait.is_some() || self.threads.is_empty(), Instant::now())
        {
            return None;
        }
        let least = self.pace.least_jump((self.user_waits)(), moment(&self.clock));
        // Only ticks are passed over.
        let exact = self.clock.next_exact_timer().into_iter().chain(next_wait(2 * least));
        Some(exact.fold(next.max(now + least), Instant::min))
    }

    fn obstacle(&mut self) -> Option<Obstacle> {
        let page = &*self.shared.page;
        let published: Vec<Pid> = waits(page).map(|(thread, _)| thread).collect();
        let mut armed = page.timers.iter().filter(|timer| timer.process.load(SeqCst) != 0);
        let with_timer = armed.find_map(|timer| {
            let name = self.threads.name_of(Pid::from_raw(timer.process.load(SeqCst)))?;
            (!time_until(timer.deadline.load(SeqCst), page).is_zero()).then(|| name.to_owned())
        });
        self.threads
            .obstacle(|thread| published.contains(&thread))
            .or(with_timer.map(Obstacle::KernelTimer))
            .or(self.file_heartbeat())
            .or_else(|| self.sockets.obstacle(self.threads.processes()))
            .or(self.pace.polls_upstream().then_some(Obstacle::PollsUpstream))
    }

    fn file_heartbeat(&self) -> Option<Obstacle> {
        self.shared.page.has_file_heartbeat.load(SeqCst).then_some(Obstacle::FileHeartbeat)
    }

    /// A thread that is killed in a wait does not free its entry.
    fn free_entries_of_dead_threads(&self) {
        let page = &*self.shared.page;
        let owners =
            page.waits.iter().map(|wait| &wait.thread).chain(page.timers.iter().map(|timer| &timer.process));
        for owner in owners {
            let id = Pid::from_raw(owner.load(SeqCst));
            if id.as_raw() != 0 && self.threads.process_of(id).is_none() && !proc::process_folder(id).exists()
            {
                owner.compare_exchange(id.as_raw(), 0, SeqCst, SeqCst).ok();
            }
        }
    }

    fn tell(&mut self, obstacle: &Obstacle) {
        if !std::mem::replace(&mut self.has_told, true) {
            self.runtime.record(obstacle.notice());
        }
    }

    fn note_blocked(&mut self, obstacle: &Obstacle) {
        let blocked_for = self.blocked_since.get_or_insert_with(Instant::now).elapsed();
        if blocked_for >= OBSTACLE_NOTICE_AFTER {
            self.tell(obstacle);
        }
        if blocked_for >= UNSKIPPABLE_STALL_AFTER {
            self.clock.report_blocked();
        }
    }
}
