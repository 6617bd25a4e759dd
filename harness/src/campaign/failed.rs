//! `--failed`: which runs failed last time, and which of a new plan's runs those are.

use anyhow::{Result, bail};
use reports::{Require, RunReport, Verdict};
use scenarios::history::Command;
use scenarios::scenario::BASELINE;

use crate::cli::{DrillArgs, EditLoopArgs};
use crate::output::folder::FailedRun;
use crate::output::saved::SavedFolder;
use crate::plan::PlannedRun;
use crate::project::Subject;

#[derive(Default)]
pub struct FailedRuns {
    runs: Vec<FailedRun>,
    /// The command makes only these runs.
    pub are_asked_for: bool,
    /// The command names scenarios, so it does not make all that a failed baseline stands for.
    names_scenarios: bool,
}

impl FailedRuns {
    /// Those that `--failed` asks for, or that a command limited to some tasks or scenarios must not forget.
    pub fn of(
        command: Command,
        args: &DrillArgs,
        edit_loop: &EditLoopArgs,
        subjects: &[Subject],
        scenarios: &[String],
    ) -> Result<Self> {
        let (are_asked_for, names_scenarios) = (edit_loop.failed, !scenarios.is_empty());
        let runs = if are_asked_for {
            Self::read(command, args, subjects)?
        } else if args.shard.is_none() && (names_scenarios || !args.task.is_empty()) {
            Self::read(command, args, subjects).unwrap_or_default()
        } else {
            Vec::new()
        };
        Ok(Self { runs, are_asked_for, names_scenarios })
    }

    /// Those in the output folder, judged by the allowances that `subjects` have today.
    fn read(command: Command, args: &DrillArgs, subjects: &[Subject]) -> Result<Vec<FailedRun>> {
        let out = args.out.display();
        if !args.out.join("runs").is_dir() {
            bail!("{out} holds no earlier runs; leave out --failed, or name their folder with --out");
        }
        let saved = SavedFolder::open(&args.out)?;
        let Some(index) = &saved.index else {
            bail!("the last command in {out} did not reach its end; leave out --failed");
        };
        if index.origin.command != command {
            bail!(
                "the runs in {out} are those of another command; give --failed to that one, or replay one of them"
            );
        }
        let mut failed = index.failed_before.clone();
        for dir in &saved.dirs {
            let judged = saved.judge(dir, dir)?;
            let (run, config) = (&judged.report, &judged.history.header.config);
            let subject = subjects.iter().find(|subject| subject.task == run.task);
            let config = subject.map_or(config, |subject| &subject.project.config);
            let must_recover =
                index.require.iter().chain(&config.gate.require.0).any(|bar| *bar == Require::Recovered);
            let has_failed = run.verdict == Verdict::Inconclusive
                || (must_recover && run.falls_short_of_recovery())
                || !reports::unallowed_violations(run, config).is_empty();
            // Such a baseline has kept only the runs on the list from being made.
            let is_listed =
                run.scenario == BASELINE && index.failed_before.iter().any(|each| each.task == run.task);
            failed.extend((has_failed && !is_listed).then(|| name_of(run)));
        }
        if failed.is_empty() && index.unfinished > 0 {
            bail!("no run in {out} failed, but the last command there was interrupted; leave out --failed");
        }
        Ok(failed)
    }

    pub fn concern(&self, subjects: &[Subject]) -> bool {
        subjects.iter().any(|subject| self.has_task(&subject.task))
    }

    pub fn has_task(&self, task: &str) -> bool {
        self.runs.iter().any(|run| run.task == task)
    }

    /// A baseline that failed has kept all of its task's runs from being made.
    pub fn has_scenario(&self, scenario: &str) -> bool {
        self.runs.iter().any(|run| run.scenario == scenario || run.scenario == BASELINE)
    }

    pub fn scenarios(&self) -> impl Iterator<Item = &str> {
        self.runs.iter().map(|run| run.scenario.as_str()).filter(|scenario| *scenario != BASELINE)
    }

    /// An edit may change a scenario's points, and then all of its runs stand for the one that failed.
    pub fn select(&self, mut plan: Vec<PlannedRun>) -> Vec<PlannedRun> {
        let is_same = |failed: &FailedRun, run: &PlannedRun| {
            (&failed.task, &failed.scenario, &failed.point)
                == (&run.subject.task, &run.scenario.name, &run.point)
        };
        let moved: Vec<_> =
            self.runs.iter().filter(|failed| !plan.iter().any(|run| is_same(failed, run))).collect();
        plan.retain(|run| {
            let stands_for = |failed: &&FailedRun| {
                failed.task == run.subject.task && [BASELINE, &run.scenario.name].contains(&&*failed.scenario)
            };
            self.runs.iter().any(|failed| is_same(failed, run)) || moved.iter().any(stands_for)
        });
        plan
    }

    /// Those that this command did not get to, and that the next `--failed` still has to make.
    pub fn not_among(&self, runs: &[RunReport], is_unfinished: bool) -> Vec<FailedRun> {
        let was_made = |failed: &FailedRun| {
            let mut alike =
                runs.iter().filter(|run| (&run.task, &run.scenario) == (&failed.task, &failed.scenario));
            match is_unfinished {
                true => failed.scenario != BASELINE && alike.any(|run| run.point == failed.point),
                false => alike.next().is_some() && !(failed.scenario == BASELINE && self.names_scenarios),
            }
        };
        self.runs.iter().filter(|failed| !was_made(failed)).cloned().collect()
    }
}

fn name_of(run: &RunReport) -> FailedRun {
    FailedRun { task: run.task.clone(), scenario: run.scenario.clone(), point: run.point.clone() }
}
