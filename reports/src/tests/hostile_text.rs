//! Whatever a name, a message, a result or an output holds, each format keeps the shape that it has
//! with a harmless word in that place.

use std::io::BufRead;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use scenarios::claim::Claim;
use scenarios::config::{Allowance, WorksheetEntry};
use scenarios::fault::Kind;
use scenarios::history::{EntryKind, Git, History, Notice};

use super::builder::{HistoryBuilder, REFUND};
use crate::render::{FORMATS, RenderInput, annotations, sheet, terminal};
use crate::{Comparison, Report, ReportContext, RunReport, Scope, digest, judge};

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "<script>", "</script>", "<img src=x onerror=y>", "</details>", "<!--", "-->", "]]>", "<![CDATA[", "&amp;", "&#0;",
    "\"", "'", "<", ">", "\\", "`", "``", "```", "`name`", "*", "**", "_", "~~", "|", "# ", "- ", "1. ", "> ", "---", "$",
    "[a](b)", "![a](b)", "[^1]", "[x]: y", "@team", "#1", "https://a.test", "www.a.test", "a@b.test", "    ",
    "\n", "\r", "\r\n", "\t", "\0", "\x07", "\x1b[2J", "\x1b]0;t\x07", "\u{9b}", "\u{85}", "\u{2028}", "\u{202e}", "\u{ffff}",
    "=", "+", "-", "@", "=1+1", ",", ";", "::", "::error::", "\n::stop-commands::x", "##[error]", "##vso[task.x]", "%0A", "%",
];

fn hostile() -> impl Strategy<Value = String> {
    let piece = prop_oneof![6 => prop::sample::select(FRAGMENTS).prop_map(str::to_owned), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 1..6).prop_map(|pieces| pieces.concat() + "x")
}

/// A failed baseline, a skipped run, a violation and an allowed one, with `text` wherever text can be.
fn histories(text: &str) -> Vec<History> {
    let run = |scenario: String, refunds: usize| {
        let mut run = HistoryBuilder::new(REFUND);
        run.ask("refund", "req-1", |ask| (ask.message, ask.user) = (text.into(), text.into()));
        run.strike(Kind::LoseAck);
        let call = run.call("turn", "A-1");
        run.result(call, text, true);
        for key in 0..refunds {
            run.refund("A-1", Some(&format!("{text}{key}")));
        }
        run.push(EntryKind::Notice { about: Notice::OffScript, text: text.into() });
        run.claim_saying(Claim::Finished, text);
        run.push(EntryKind::Settled);
        let header = &mut run.history.header;
        (header.scenario, header.about, header.point) = (scenario, text.into(), text.into());
        header.provenance.command_line = vec![text.into()];
        header.provenance.git = Some(Git { commit: text.into(), dirty: true });
        let (given, check) = (Some(text.to_owned()), "duplicate-effect".to_owned());
        let entry = WorksheetEntry {
            owner: given.clone(),
            location: given.clone(),
            rebuild: given,
            evidence: vec![text.into()],
            ..WorksheetEntry::default()
        };
        header.config.worksheet.insert(text.into(), entry);
        header.config.gate.must_run = vec![format!("{text}-skipped"), format!("{text}-absent")];
        header.config.gate.allow = vec![Allowance {
            scenario: format!("{text}-allowed"),
            check,
            task: None,
            effect: None,
            reason: text.into(),
            until: None,
        }];
        run
    };
    let mut skipped = run(format!("{text}-skipped"), 1).history;
    skipped.header.skipped = Some(text.into());
    vec![
        run(String::new(), 0).into_baseline().history,
        skipped,
        run(text.into(), 0).history,
        run(format!("{text}-allowed"), 2).history,
    ]
}

/// Each file's text, then the terminal's and the annotations.
fn rendered(text: &str) -> std::collections::HashMap<&'static str, String> {
    let (mut context, mut runs, mut sheets) = (ReportContext::default(), Vec::new(), String::new());
    for (place, mut history) in histories(text).into_iter().enumerate() {
        let saved = history.to_jsonl().into_bytes();
        let run = RunReport {
            task: text.into(),
            digest: digest(&saved),
            ..judge(&history, &format!("runs/{text}/{place}"))
        };
        sheets += &sheet(&history, &saved, &run);
        history.header.task = text.into();
        context.note(&history);
        runs.push(run);
    }
    context.add_gap(text.into());
    let mut report = Report::new(Scope::default(), context, runs);
    report.clients = vec![text.into()];
    report.against = Some(Comparison::between(text, &report.runs[2..3], &report.runs));
    let open = || Ok(Box::new(sheets.as_bytes()) as Box<dyn BufRead>);
    let material = RenderInput { report: &report, out: Path::new(text), sheets: &open };
    let files = FORMATS.iter().map(|format| {
        let mut bytes = Vec::new();
        (format.render)(&material, &mut bytes).unwrap();
        (format.file, String::from_utf8(bytes).unwrap())
    });
    let terminal =
        [true, false].map(|is_verbose| terminal::render(&report, material.out, is_verbose)).concat();
    let shown = console::strip_ansi_codes(&terminal).into_owned();
    let raw = if console::colors_enabled() { shown } else { terminal };
    files.chain([("terminal", raw), ("annotations", annotations::render(&report))]).collect()
}

/// The characters that give markup its shape. A name in backticks may become code, which is harmless.
fn markup_shape(text: &str) -> String {
    text.replace("<code>", "").replace("</code>", "").chars().filter(|c| "<>\"".contains(*c)).collect()
}

fn markdown_shape(text: &str) -> Vec<Event<'_>> {
    let events = Parser::new_ext(text, Options::all() - Options::ENABLE_SMART_PUNCTUATION);
    let shape = events.filter(|event| !matches!(event, Event::Text(_) | Event::Code(_)));
    shape
        .filter(|event| !matches!(event, Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph)))
        .collect()
}

fn cells(text: &str) -> Vec<Vec<String>> {
    csv::Reader::from_reader(text.as_bytes())
        .records()
        .map(|row| row.unwrap().iter().map(str::to_owned).collect())
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn text_stays_text_in_every_format(text in hostile()) {
        static HARMLESS: std::sync::LazyLock<std::collections::HashMap<&str, String>> = std::sync::LazyLock::new(|| rendered("word"));
        let all = rendered(&text);
        for (name, output) in all.iter().filter(|(name, _)| **name != "report.json") {
            let unruly = output.chars().find(|c| (c.is_control() && *c != '\n') || "\u{2028}\u{202e}\u{ffff}".contains(*c));
            prop_assert_eq!(unruly, None, "{}", name);
        }
        for name in ["report.html", "junit.xml"] {
            prop_assert_eq!(markup_shape(&all[name]), markup_shape(&HARMLESS[name]), "{}", name);
            prop_assert!(!all[name].contains("&#0;"), "{}", name);
        }
        prop_assert_eq!(markdown_shape(&all["report.md"]), markdown_shape(&HARMLESS["report.md"]));
        let outside_code: String = Parser::new(&all["report.md"])
            .map(|event| if let Event::Text(words) = event { words.into_string() } else { " ".to_owned() })
            .collect();
        for bait in ["@team", "https://", "www.a", "a@b"] {
            prop_assert!(!outside_code.contains(bait), "GitHub would link {}", bait);
        }
        let rows = cells(&all["worksheet.csv"]);
        prop_assert_eq!(rows.len(), cells(&HARMLESS["worksheet.csv"]).len());
        prop_assert!(rows.iter().flatten().all(|cell| !cell.trim_start().starts_with(['=', '+', '-', '@'])));
        for line in all["terminal"].lines() {
            prop_assert!(!line.trim_start().starts_with("::") && !line.contains("##[") && !line.contains("##vso["), "{}", line);
        }
        prop_assert_eq!(all["annotations"].lines().count(), HARMLESS["annotations"].lines().count());
        for line in all["annotations"].lines() {
            let (command, _) = line.strip_prefix("::").and_then(|rest| rest.split_once("::")).unwrap();
            let title = command.strip_prefix("error title=").or(command.strip_prefix("warning title="));
            prop_assert!(title.is_some_and(|title| !title.contains([',', ':'])) && !line.contains("##["), "{}", line);
        }
    }
}

#[test]
fn the_text_is_still_there_to_read() {
    let all = rendered("=a<b>|c");
    assert!(all["report.html"].contains("=a&lt;b&gt;|c") && all["junit.xml"].contains("=a&lt;b&gt;|c"));
    assert!(Parser::new(&all["report.md"]).any(|event| event == Event::Text("|c".into())));
    assert!(cells(&all["worksheet.csv"]).concat().contains(&"'=a<b>|c".to_owned()));
    assert!(all["terminal"].contains("=a<b>|c") && all["annotations"].contains("=a<b>|c"));
}

#[test]
fn the_markdown_fits_a_comment_however_much_broke() {
    let history = histories(&"<".repeat(400)).swap_remove(2);
    let one = judge(&history, "runs/one");
    let runs = (0..3000).map(|number| RunReport { task: format!("task {number}"), ..one.clone() }).collect();
    let markdown = crate::render::markdown::document(
        &Report::new(Scope::default(), ReportContext::default(), runs),
        Path::new("out"),
    );
    assert!(markdown.len() < 65_536, "{}", markdown.len());
    assert!(markdown.contains("more in `report.html`") && markdown.contains("### What was not tested"));
}
