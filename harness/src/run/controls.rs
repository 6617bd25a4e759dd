//! Control runs, which have no fault. One is made only when a finding depends on it, and then serves its whole task.

use std::collections::HashMap;
use std::sync::Arc;

use boundary::Runtime;
use parking_lot::Mutex;
use scenarios::fault::{Fault, Kind};
use scenarios::history::{Header, History};
use tokio::sync::OnceCell;

use super::context::RunContext;
use super::run_with;
use super::user::User;
use crate::plan::PlannedRun;

#[derive(PartialEq, Eq, Hash)]
enum Question {
    /// Does the built-in follow-up reach the model with no kill?
    FollowUp,
    /// What does the user with this index get when alone, for this task or else for the usual message?
    Alone(usize, Option<String>),
}

type Made = Arc<OnceCell<History>>;

#[derive(Default)]
pub struct ControlRuns(Mutex<HashMap<(String, Question), Made>>);

impl ControlRuns {
    /// Adds to `history`, which is that of `planned`, what its checks need to know of control runs.
    pub async fn complete(&self, history: &mut History, planned: &PlannedRun, seed: u64) {
        let faults = &planned.scenario.faults;
        if !faults.iter().any(|fault| matches!(fault.kind, Kind::KillApp | Kind::Send)) {
            return;
        }
        let needed = reports::controls_needed(history);
        let planned = &PlannedRun { observer: None, ..planned.clone() };
        let cell =
            |question| self.0.lock().entry((planned.subject.task.clone(), question)).or_default().clone();
        if needed.follow_up {
            let play = async |context: &RunContext, _: &Header, _: &Runtime| {
                context.play().await?;
                context.follow_up_after_kill().await
            };
            let made = cell(Question::FollowUp);
            let control = made.get_or_init(|| Box::pin(run_with(planned, seed, Vec::new(), play))).await;
            history.header.control.follow_up_reaches_model = reports::follow_up_reaches_model(control);
            history.header.control.failed |= history.header.control.follow_up_reaches_model.is_none();
        }
        let users = User::all(&planned.subject.project.config);
        let is_by_another = |fault: &&Fault| fault.kind == Kind::Send && User::sender(&users, fault) > 0;
        if let Some(fault) = faults.iter().find(is_by_another).filter(|_| needed.second_user) {
            let sent = fault.clone();
            let play =
                async move |context: &RunContext, _: &Header, _: &Runtime| context.play_alone(&sent).await;
            let made = cell(Question::Alone(User::sender(&users, fault), fault.task.clone()));
            let control = made.get_or_init(|| Box::pin(run_with(planned, seed, Vec::new(), play))).await;
            history.header.control.seen_alone = reports::seen_alone(history, control);
            history.header.control.failed |= history.header.control.seen_alone.is_none();
        }
    }
}
