//! The terminal's lines on allowances, the worksheet and what has changed.

use console::style;

use crate::summary::allowances::AllowanceState;
use crate::summary::report::Report;
use crate::text::{counted, printable};

/// Of each kind of change. The files list them all.
const CHANGES_SHOWN: usize = 15;

pub(super) fn render(report: &Report) -> String {
    let mut text = String::new();
    if let Some(comparison) = &report.against {
        text += &format!(
            "\n{}: {}\n",
            style(format!("Since {}", printable(&comparison.earlier))).bold(),
            comparison.tally()
        );
        for (name, list) in comparison.lists().into_iter().filter(|(name, _)| *name != "unchanged") {
            for violation in list.iter().take(CHANGES_SHOWN) {
                text += &format!("  {name}: {} in {}\n", violation.check, printable(&violation.title()));
            }
            if list.len() > CHANGES_SHOWN {
                text += &format!("  {name}: {} more\n", list.len() - CHANGES_SHOWN);
            }
        }
    }
    let used = report.gate.allowances.iter().filter(|allowed| allowed.state == AllowanceState::Used);
    let allowed = used.map(|allowed| {
        format!(
            "allowed: {} of {}: {}",
            counted(allowed.findings, "finding"),
            allowed.subject(),
            allowed.terms()
        )
    });
    let notes = report.gate.notes.iter().map(|note| format!("note: {note}"));
    let also = report.gate.also.iter().map(|reason| format!("also in the gate's way: {reason}"));
    let lines: String = allowed.chain(notes).chain(also).map(|line| printable(&line) + "\n").collect();
    if lines.is_empty() { text } else { format!("{text}\n{lines}") }
}
