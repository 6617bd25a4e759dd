//! Our own failures within a run. Each goes into the history, and makes the run inconclusive.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use mock_provider::Drill;
use reports::RunReport;
use scenarios::history::{Entry, EntryKind, History};

const PANIC: &str =
    "faultdrill itself failed in this run; please report it, with the panic on standard error";

/// Does `work`, and records its error or its panic.
pub async fn recorded(drill: &Drill, work: impl Future<Output = Result<(), String>>) {
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    if let Err(text) = outcome.unwrap_or_else(|_| Err(PANIC.to_owned())) {
        drill.record(EntryKind::Trouble { text });
    }
}

/// As [`reports::judge`], but a check that panics costs only its run.
pub fn judge(history: &History, dir: &str) -> RunReport {
    examined(history, |history| reports::judge(history, dir))
}

/// What `examine` makes of `history`. If that panics, what it makes of a history that says only so.
pub fn examined<T>(history: &History, examine: impl Fn(&History) -> T) -> T {
    std::panic::catch_unwind(AssertUnwindSafe(|| examine(history))).unwrap_or_else(|_| {
        let entry = Entry { seq: 0, ms: 0, what: EntryKind::Trouble { text: PANIC.to_owned() } };
        examine(&History { header: history.header.clone(), entries: vec![entry] })
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use reports::Verdict;

    use super::*;
    use crate::app::{guardian, mark, scratch};
    use crate::plan::Planned;
    use crate::project::Subject;

    fn baseline() -> Planned {
        let mut project = crate::demo::project("refund").unwrap();
        project.config.app.run.0[0].command = vec!["true".to_owned()];
        Planned::baseline(Subject { project: Arc::new(project), task: "refund".to_owned() })
    }

    fn assert_blames_us(report: &RunReport) {
        assert_eq!((report.verdict, report.reason.as_deref()), (Verdict::Inconclusive, Some(PANIC)));
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_panic_makes_its_run_inconclusive_and_no_other() {
        let planned = baseline();
        let panics = super::super::run_by(&planned, 1, async |_| panic!("on purpose"));
        let (broken, other) = tokio::join!(panics, super::super::run(&planned, 1));
        guardian::dismiss();
        scratch::remove(&scratch::of(*mark::COMMAND));

        assert_blames_us(&reports::judge(&broken, ""));
        assert!(reports::judge(&other, "").reason.unwrap().contains("never called the provider"));
        assert_blames_us(&examined(&other, |history| {
            assert!(history != &other, "on purpose");
            reports::judge(history, "")
        }));
    }
}
