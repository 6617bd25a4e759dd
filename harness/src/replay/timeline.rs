//! A run's history as it happens, with the application's output between its lines.

use std::io::BufRead;
use std::sync::Arc;
use std::time::Instant;

use boundary::{Runtime, clock};
use console::style;
use nix::unistd::Pid;
use parking_lot::{Mutex, MutexGuard};
use reports::{narrate, printable};
use scenarios::history::{Entry, EntryKind, Header, History};
use scenarios::secrets::Secrets;

use crate::output::print;
use crate::plan::RunObserver;
use crate::process::{OutputObserver, load};

pub struct Timeline {
    pause: bool,
    state: Mutex<State>,
}

struct State {
    /// The entries shown so far. An entry's text refers to earlier ones.
    history: History,
    began: Instant,
    processes: Vec<Pid>,
    secrets: Secrets,
}

impl Timeline {
    pub fn new(header: Header, pause: bool) -> Self {
        let history = History { header, entries: Vec::new() };
        let state =
            State { history, began: Instant::now(), processes: Vec::new(), secrets: Secrets::default() };
        Self { pause, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// The runtime is locked during this call, so a pause comes before a new fault reaches the application.
    fn show_new_entries(&self, entries: &[Entry]) {
        let shown = self.state().history.entries.len();
        for entry in entries.iter().skip(shown) {
            let mut state = self.state();
            state.history.entries.push(entry.clone());
            let text = printable(&state.secrets.mask(&narrate(&state.history, entry.seq)));
            let is_fault = matches!(entry.what, EntryKind::Fault { .. });
            let text = match entry.what {
                _ if is_fault => style(text).red().bold(),
                EntryKind::Event { .. } | EntryKind::Mark { .. } => style(text).dim(),
                _ => style(text),
            };
            state.show(&format!("#{}", entry.seq), &text.to_string());
            let alive = state.processes.iter().filter(|id| !load::IS_OBSERVABLE || load::is_alive(**id));
            let processes: Vec<String> = alive.map(Pid::to_string).collect();
            drop(state);
            if is_fault && self.pause {
                let whose = if processes.is_empty() {
                    String::new()
                } else {
                    format!(" The application is process {}.", processes.join(", "))
                };
                let notice =
                    format!("{}{whose} Press Enter to go on.\n", style("Paused at the fault.").bold());
                crate::clock::blocking(|| std::thread::spawn(move || wait_for_user(&notice)).join().ok());
            }
        }
    }
}

/// Waits for Enter or Ctrl-C. It has its own tokio runtime, since the main one may be blocked on the mock's
/// lock.
fn wait_for_user(notice: &str) -> anyhow::Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let interrupted = crate::process::signals::interruption()?;
        print(notice)?;
        let entered = interrupted.clone();
        std::thread::spawn(move || {
            std::io::stdin().lock().skip_until(b'\n').ok();
            entered.cancel();
        });
        interrupted.cancelled().await;
        Ok(())
    })
}

impl State {
    fn show(&self, source: &str, text: &str) {
        let margin = format!("{:7.3}s {source:>6}", (clock::now() - self.began).as_secs_f64());
        print(&format!("{} {text}\n", style(margin).dim())).ok();
    }
}

impl RunObserver for Timeline {
    fn follow(self: Arc<Self>, header: &Header, runtime: &Runtime) {
        let mut state = self.state();
        state.history = History { header: header.clone(), entries: Vec::new() };
        state.began = Instant::now();
        state.secrets = runtime.secrets();
        drop(state);
        runtime.observe(move |entries| self.show_new_entries(entries));
    }
}

impl OutputObserver for Timeline {
    fn started(&self, process: Pid) {
        self.state().processes.push(process);
    }

    fn wrote(&self, stream: &str, line: &str) {
        let state = self.state();
        state.show(stream, &style(format!("│ {}", printable(&state.secrets.mask(line)))).cyan().to_string());
    }
}
