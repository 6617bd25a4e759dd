use std::io::{self, Write};

use super::RenderInput;

pub(super) fn render(material: &RenderInput<'_>, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, material.report)?;
    out.write_all(b"\n")
}
