//! The pieces that the terminal's views share.

use std::path::Path;

use console::{Style, style};
use scenarios::history::Seq;

use crate::text::printable;
use crate::verdict::{RunReport, Verdict};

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

pub(super) fn cite(seq: Seq, text: &str) -> String {
    format!("  {} {}\n", style(format!("{:>5}", format!("#{seq}"))).dim(), printable(text))
}

pub(super) fn evidence(run: &RunReport, out: &Path) -> String {
    format!("  evidence: {}\n", printable(&out.join(&run.dir).display().to_string()))
}
