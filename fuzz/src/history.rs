//! A history, which is judged and rendered in every format.

use std::io::{self, BufRead};
use std::path::Path;

use reports::render::{FORMATS, RenderInput, sheet, terminal};
use reports::{Report, ReportContext, Scope, Verdict};
use scenarios::history::{Entry, EntryKind, History};

pub fn run(input: &str) {
    let Some(history) = History::parse(input).ok().or_else(|| mended(input)) else { return };
    let run = reports::judge(&history, "runs/it");
    let has_settled = history.entries.iter().any(|entry| entry.what == EntryKind::Settled);
    assert!(has_settled || matches!(run.verdict, Verdict::Inconclusive | Verdict::Skipped));

    let (sheet, mut context) = (sheet(&history, input.as_bytes(), &run), ReportContext::default());
    context.note(&history);
    let scope = Scope { origin: history.header.origin.clone(), ..Scope::default() };
    let (report, out) = (Report::new(scope, context, vec![run]), Path::new("out"));
    let sheets = || Ok(Box::new(sheet.as_bytes()) as Box<dyn BufRead>);
    for format in FORMATS {
        (format.render)(&RenderInput { report: &report, out, sheets: &sheets }, &mut io::sink())
            .expect("a report");
    }
    terminal::render(&report, out, true);
}

/// Most changes break a line or the numbering. Without this, few would reach the checks.
fn mended(input: &str) -> Option<History> {
    let (header, rest) = input.split_once('\n')?;
    let entries = rest.lines().filter_map(|line| serde_json::from_str::<Entry>(line).ok());
    let entries = entries.enumerate().map(|(seq, entry)| Entry { seq, ..entry }).collect();
    History::parse(&History { entries, ..History::parse(header).ok()? }.to_jsonl()).ok()
}
