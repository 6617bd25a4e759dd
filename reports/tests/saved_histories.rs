//! Verdicts rest on the typed facts of a history, and on none of its raw bodies.

use std::fs;
use std::path::{Path, PathBuf};

use faultdrill_reports::{RunReport, baseline_facts, judge};
use scenarios::history::{EntryKind, History, Payload, Reply, Request};

fn histories_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let found = paths.flat_map(|path| if path.is_dir() { histories_under(&path) } else { vec![path] });
    found.filter(|path| path.ends_with("history.jsonl")).collect()
}

fn without_raw_bodies(mut history: History) -> History {
    for entry in &mut history.entries {
        if let EntryKind::Request(Request { body, .. })
        | EntryKind::Reply(Reply { body, .. })
        | EntryKind::Event { data: body, .. }
        | EntryKind::Webhook { data: body, .. } = &mut entry.what
        {
            *body = Payload::default();
        }
    }
    History::parse(&history.to_jsonl()).unwrap()
}

/// The sentences for cited entries quote raw bodies, so only their places are compared.
fn without_sentences(mut report: RunReport) -> RunReport {
    let evidence = report.findings.iter_mut().flat_map(|finding| &mut finding.evidence);
    evidence.chain(&mut report.requests).for_each(|line| line.text.clear());
    report
}

#[test]
fn every_saved_history_is_judged_the_same_without_its_raw_bodies() {
    let paths = histories_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/formats/v1"));
    let mut findings = 0;
    for path in &paths {
        let (history, _) = History::read(path).unwrap();
        let blanked = without_raw_bodies(history.clone());
        let [before, after] = [&history, &blanked].map(|history| without_sentences(judge(history, "")));
        assert_eq!(before, after, "{}", path.display());
        assert_eq!(baseline_facts(&history), baseline_facts(&blanked), "{}", path.display());
        findings += after.findings.len();
    }
    assert!(findings > 0, "no finding in {} histories", paths.len());
}
