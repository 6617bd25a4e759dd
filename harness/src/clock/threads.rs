//! The application's threads, and whether they and the run's own thread were all asleep at one moment.
//!
//! Threads wake each other, so one look at each proves nothing. If two looks find a thread asleep, and it was
//! not switched out in between, it slept all that time.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use nix::unistd::Pid;

use super::obstacle::Obstacle;
use super::shared_memory::PAGE_NAME;
use super::system_calls::{self, Blocked};
use crate::process::{ProcessSet, proc};

/// Beyond this many new ids, listing all processes is faster than trying each id.
const MAX_IDS_TO_TRY: i32 = 500;

#[derive(Clone, PartialEq)]
struct Status {
    name: String,
    state: char,
    process: Pid,
    switches: u64,
}

impl Status {
    /// `procfs` would make a map of all sixty lines, and this runs for each thread at each jump.
    fn read(file: &File) -> Option<Self> {
        let mut bytes = [0; 8192];
        let length = file.read_at(&mut bytes, 0).ok()?;
        let text = String::from_utf8_lossy(&bytes[..length]);
        let first = |name| text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let last =
            |name| text.lines().rev().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok());
        Some(Self {
            name: first("Name:")?.to_owned(),
            state: first("State:")?.chars().next()?,
            process: Pid::from_raw(first("Tgid:")?.parse().ok()?),
            switches: last("voluntary_ctxt_switches:")? + last("nonvoluntary_ctxt_switches:")?,
        })
    }
}

struct Thread {
    file: File,
    status: Status,
    /// Whether its wait has a timeout, if that has been looked up since it last ran.
    is_timed: Option<bool>,
    has_library: bool,
}

impl Thread {
    fn open(id: Pid) -> std::io::Result<Self> {
        let file = File::open(format!("/proc/{id}/task/{id}/status"))?;
        let status = Status::read(&file).ok_or(std::io::ErrorKind::NotFound)?;
        Ok(Self { file, status, is_timed: None, has_library: false })
    }

    /// Returns whether it has not run since the last look, or None if it has ended.
    fn look(&mut self) -> Option<bool> {
        let status = Status::read(&self.file).filter(|status| !"ZX".contains(status.state))?;
        let is_same = status == self.status;
        // A new name is the sign of another program.
        self.has_library &= status.name == self.status.name;
        (self.status, self.is_timed) = (status, self.is_timed.filter(|_| is_same));
        Some(is_same)
    }

    fn sleeps(&self) -> bool {
        self.status.state == 'S'
    }
}

pub struct Threads {
    sets: Vec<Arc<ProcessSet>>,
    own: (Pid, Thread),
    known: BTreeMap<Pid, Thread>,
    /// All of the application's threads up to this id are known.
    known_up_to: Option<Pid>,
    /// The thread that was last found awake, which is the most likely to be so again.
    awake: Option<Pid>,
}

impl Threads {
    /// To be called on the run's thread.
    pub fn new(sets: Vec<Arc<ProcessSet>>) -> Option<Self> {
        let own = system_calls::this_thread()?;
        let own = (own, Thread::open(own).ok()?);
        Some(Self { sets, own, known: BTreeMap::new(), known_up_to: None, awake: None })
    }

    /// Whether the run's thread has no work and no real timer.
    pub fn is_own_idle(&self) -> bool {
        system_calls::of(self.own.0) == Some(Blocked::OnEvents)
    }

    /// The first of the two looks.
    pub fn seem_asleep(&mut self) -> bool {
        let likely = self.awake.and_then(|id| self.known.get_mut(&id));
        if likely.is_some_and(|thread| thread.look().is_some() && !thread.sleeps()) {
            return false;
        }
        if self.own.1.look().is_none() || !self.own.1.sleeps() || !self.is_own_idle() {
            return false;
        }
        self.known.retain(|_, thread| thread.look().is_some());
        self.awake = self.known.iter().find_map(|(id, thread)| (!thread.sleeps()).then_some(*id));
        // The exit of a warm fork reaches us through its fork server.
        self.awake.is_none()
            && self.sets.iter().all(|set| set.awaited().iter().all(|id| !self.has_ended(*id)))
    }

    fn has_ended(&self, process: Pid) -> bool {
        !self.known.contains_key(&process) && !crate::process::load::is_alive(process)
    }

    /// The second look. If it succeeds, all that was read since the first held at one moment.
    pub fn are_still_asleep(&mut self) -> bool {
        let newest = proc::newest_pid();
        let is_still = self.add_new_threads(newest) == Some(0)
            && self.known.values_mut().chain([&mut self.own.1]).all(|thread| thread.look() == Some(true));
        // Only now is it certain that no thread was half made.
        self.known_up_to = if is_still { newest } else { self.known_up_to };
        is_still
    }

    /// Returns how many there are, or None if one cannot be watched.
    fn add_new_threads(&mut self, newest: Option<Pid>) -> Option<usize> {
        let ids: Vec<Pid> = match self.known_up_to.zip(newest).map(|(old, new)| (old.as_raw(), new.as_raw()))
        {
            Some((old, new)) if (0..MAX_IDS_TO_TRY).contains(&(new - old)) => {
                let ids = (old + 1..=new).map(Pid::from_raw);
                ids.filter(|id| self.is_application(*id)).collect()
            }
            _ => self.sets.iter().flat_map(|set| set.members()).flat_map(proc::thread_ids).collect(),
        };
        let before = self.known.len();
        for id in ids {
            match Thread::open(id) {
                Ok(thread) if "ZX".contains(thread.status.state) => {}
                Ok(thread) => _ = self.known.entry(id).or_insert(thread),
                Err(_) if !proc::process_folder(id).exists() => {}
                Err(_) => return None,
            }
        }
        Some(self.known.len() - before)
    }

    pub fn is_application(&self, id: Pid) -> bool {
        self.sets.iter().any(|set| set.has_thread(id))
    }

    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub fn process_of(&self, thread: Pid) -> Option<Pid> {
        self.known.get(&thread).map(|thread| thread.status.process)
    }

    pub fn name_of(&self, thread: Pid) -> Option<&str> {
        self.known.get(&thread).map(|thread| thread.status.name.as_str())
    }

    pub fn processes(&self) -> impl Iterator<Item = Pid> {
        self.known.iter().filter_map(|(id, thread)| (thread.status.process == *id).then_some(*id))
    }

    /// A program without the library, or a timed wait of a thread that has published none.
    pub fn obstacle(&mut self, has_published: impl Fn(Pid) -> bool) -> Option<Obstacle> {
        for (id, thread) in self.known.iter_mut().filter(|(id, thread)| thread.status.process == **id) {
            thread.has_library = thread.has_library
                || std::fs::read(format!("/proc/{id}/maps"))
                    .is_ok_and(|maps| String::from_utf8_lossy(&maps).contains(PAGE_NAME));
            if !thread.has_library {
                return Some(Obstacle::NotLoaded(thread.status.name.clone()));
            }
        }
        let is_timed = |id: Pid| system_calls::of(id) == Some(Blocked::WithTimeout);
        let mut others = self.known.iter_mut().filter(|(id, _)| !has_published(**id));
        let process = others.find_map(|(id, thread)| {
            thread.is_timed.get_or_insert_with(|| is_timed(*id)).then_some(thread.status.process)
        })?;
        Some(Obstacle::HiddenWait(self.name_of(process).unwrap_or_default().to_owned()))
    }
}
