use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, bail};
use indexmap::IndexSet;
use reports::{Comparison, Report, RunReport};
use scenarios::{limits, text_file, version};

use crate::cli::ReportArgs;
use crate::output::folder::OutFolder;
use crate::output::saved::SavedFolder;
use crate::output::saved::merge::{MergedRun, Merger};

pub fn report(args: &ReportArgs) -> Result<u8> {
    let folders: Vec<SavedFolder> =
        args.folders.iter().map(|path| SavedFolder::open(path)).collect::<Result<_>>()?;
    let in_place = is_in_place(args)?;
    let earlier = args.against.as_deref().map(earlier_runs).transpose()?;
    let mut merger = Merger::of(&folders)?;
    merger.index.require.extend(args.require.iter().map(|bar| reports::Require::from(*bar)));
    let out = if in_place { OutFolder::reopen(&args.out)? } else { OutFolder::open(&args.out)? };

    let (mut runs, mut problems) = (Vec::new(), Vec::new());
    for (run, integrity_problem) in parallel_map(&merger.runs, |run| import_run(run, &out, in_place))? {
        runs.extend(run);
        problems.extend(integrity_problem);
    }
    let more = problems.len().saturating_sub(1);
    let integrity_problem = problems.into_iter().next().map(|first| match more {
        0 => first,
        more => format!("{first}, and {more} more cannot be trusted either"),
    });
    let gaps = merger.gaps.iter().chain(&merger.index.gaps).cloned().chain(integrity_problem).collect();
    let tasks: IndexSet<String> = runs.iter().map(|run| run.task.clone()).collect();
    runs.sort_by_key(|run| (tasks.get_index_of(&run.task), run.place, run.repeat));

    let mut report = out.report(merger.scope(), runs, gaps);
    if let Some((path, before)) = args.against.as_deref().zip(earlier) {
        report.against = Some(Comparison::between(&path.to_string_lossy(), &before, &report.runs));
    }
    if !in_place {
        out.write_index(&merger.index)?;
    }
    out.publish(&report)?;
    Ok(report.gate.outcome.exit_code())
}

/// Whether the output folder is the one folder that is read. It may be no other input, since it is cleared.
fn is_in_place(args: &ReportArgs) -> Result<bool> {
    let real = |path: &PathBuf| path.canonicalize().ok();
    let mut inputs = IndexSet::new();
    if let Some(twice) = args.folders.iter().find(|path| !inputs.insert(real(path))) {
        bail!("{} is named twice; name each folder once", twice.display());
    }
    let Some(out) = real(&args.out).map(Some) else { return Ok(false) };
    if inputs.len() == 1 && inputs.contains(&out) {
        return Ok(true);
    }
    if inputs.contains(&out) || args.against.as_ref().map(real) == Some(out) {
        bail!(
            "{} is both read and the output folder, and would lose its runs; name another with --out",
            args.out.display()
        );
    }
    Ok(false)
}

fn earlier_runs(path: &Path) -> Result<Vec<RunReport>> {
    let file = if path.is_file() { path.to_owned() } else { path.join("report.json") };
    let context = || format!("--against needs an earlier output folder, and cannot read {}", file.display());
    let text = text_file::read(&file, limits::SAVED_FILE).with_context(context)?;
    let report: Report = version::from_json("report", &text).map_err(Error::msg).with_context(context)?;
    Ok(report.runs)
}

/// Returns the run's report, unless its history is unreadable, and any reason not to trust it.
fn import_run(
    run: &MergedRun<'_>,
    out: &OutFolder,
    in_place: bool,
) -> Result<(Option<RunReport>, Option<String>)> {
    if !in_place {
        out.copy_run(&run.from.path.join(run.dir), &run.merged_dir)?;
    }
    match run.from.judge(run.dir, &run.merged_dir) {
        Ok(judged) => {
            out.include(&judged.history, &judged.bytes, &judged.report)?;
            let integrity_problem = run.from.integrity_problem(run.dir, &judged.report);
            Ok((Some(judged.report), integrity_problem))
        }
        Err(cause) => Ok((None, Some(cause.to_string()))),
    }
}

/// Maps `items` on all cores, and keeps their order.
fn parallel_map<I: Sync, T: Send>(items: &[I], work: impl Fn(&I) -> Result<T> + Sync) -> Result<Vec<T>> {
    let cores = std::thread::available_parallelism().map_or(1, std::num::NonZeroUsize::get);
    std::thread::scope(|scope| {
        let chunks = items.chunks(items.len().div_ceil(cores).max(1));
        let workers: Vec<_> =
            chunks.map(|chunk| scope.spawn(|| chunk.iter().map(&work).collect::<Vec<_>>())).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
