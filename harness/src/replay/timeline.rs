//! A run's history as it happens, with the application's output between its lines.

use std::io::BufRead;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use console::style;
use mock_provider::Drill;
use nix::unistd::Pid;
use reports::{narrate, printable};
use scenarios::history::{Entry, EntryKind, Header, History};
use scenarios::secrets::Secrets;

use crate::app::{Family, Onlooker, load};
use crate::output::print;

pub struct Timeline {
    pause: bool,
    state: Mutex<State>,
}

struct State {
    /// As far as it has been shown. An entry is told in terms of those before it.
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

    /// Shows the run of `drill`, whose header is `header`, from here on.
    pub fn follow(self: Arc<Self>, header: &Header, drill: &Drill, application: &Family) {
        let mut state = self.state();
        state.history = History { header: header.clone(), entries: Vec::new() };
        state.began = Instant::now();
        state.secrets = drill.secrets();
        drop(state);
        application.show_to(self.clone());
        drill.watch(move |entries| self.catch_up(entries));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The drill stands still meanwhile, and what a new fault does has not left it yet.
    fn catch_up(&self, entries: &[Entry]) {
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
            let alive = state.processes.iter().filter(|id| !load::IS_VISIBLE || load::is_alive(**id));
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
                tokio::task::block_in_place(|| {
                    std::thread::spawn(move || wait_for_user(&notice)).join().ok()
                });
            }
        }
    }
}

/// Until Enter or Ctrl-C. It has a runtime of its own, since the usual one may be stuck on the drill.
fn wait_for_user(notice: &str) -> anyhow::Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let interrupted = crate::signals::interruption()?;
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
        let margin = format!("{:7.3}s {source:>6}", self.began.elapsed().as_secs_f64());
        print(&format!("{} {text}\n", style(margin).dim())).ok();
    }
}

impl Onlooker for Timeline {
    fn started(&self, process: Pid) {
        self.state().processes.push(process);
    }

    fn wrote(&self, stream: &str, line: &str) {
        let state = self.state();
        state.show(stream, &style(format!("│ {}", printable(&state.secrets.mask(line)))).cyan().to_string());
    }
}
