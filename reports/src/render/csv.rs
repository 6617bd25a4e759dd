//! The responsibility worksheet, for a spreadsheet.

use std::io::{self, Write};

use super::RenderInput;
use crate::text::cell;

pub(super) fn render(material: &RenderInput<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut sheet = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(out);
    sheet.write_record([
        "name", "state", "layer", "owner", "location", "rebuild", "evidence", "status", "why",
    ])?;
    for row in &material.report.worksheet {
        let evidence =
            row.evidence.iter().map(|witness| format!("{} ({})", witness.scenario, witness.tally()));
        let cells = [
            row.name.clone(),
            row.title.clone(),
            row.layer.map_or(String::new(), |layer| layer.to_string()),
            row.owner.clone().unwrap_or_default(),
            row.location.clone().unwrap_or_default(),
            row.rebuild.clone().unwrap_or_default(),
            evidence.collect::<Vec<_>>().join(", "),
            row.status.to_string(),
            row.why.join(", "),
        ];
        sheet.write_record(cells.map(|text| cell(&text)))?;
    }
    sheet.flush()
}
