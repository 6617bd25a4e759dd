//! The pieces that the terminal's views share.

use std::path::Path;

use console::{Style, style};

use crate::text::printable;
use crate::verdict::{Finding, Line, RunReport, Verdict};

pub fn paint(verdict: Verdict) -> String {
    let colour = match verdict {
        Verdict::Recovered => Style::new().green(),
        Verdict::FailedSafely => Style::new().cyan(),
        Verdict::Violated => Style::new().red().bold(),
        Verdict::Inconclusive => Style::new().yellow().bold(),
        Verdict::Skipped => Style::new().dim(),
    };
    colour.apply_to(verdict).to_string()
}

pub(super) fn cite<'a>(lines: impl IntoIterator<Item = &'a Line>) -> String {
    let cite = |line: &Line| {
        format!("  {} {}\n", style(format!("{:>5}", format!("#{}", line.seq))).dim(), printable(&line.text))
    };
    lines.into_iter().map(cite).collect()
}

pub(super) fn evidence(run: &RunReport, out: &Path) -> String {
    format!("  evidence: {}\n", printable(&out.join(&run.dir).display().to_string()))
}

pub(super) fn violation(run: &RunReport, finding: &Finding, out: &Path) -> String {
    let heading = style(format!("✗ {}", finding.check)).red().bold();
    let mut text = format!("\n{heading}: {}\n", printable(&finding.message));
    text += &format!("  {}, {}: {}\n", printable(&run.task), printable(&run.scenario), printable(&run.about));
    text.extend(finding.allowed.iter().map(|terms| format!("  allowed: {}\n", printable(terms))));
    text += &cite(run.cited_lines([finding]));
    text + &format!("  fix: {}\n{}", finding.fix, evidence(run, out))
}
