use crate::report::Report;

pub(super) fn render(report: &Report) -> String {
    serde_json::to_string_pretty(report).expect("a report has only string keys") + "\n"
}
