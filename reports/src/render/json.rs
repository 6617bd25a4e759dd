use std::io::{self, Write};

use super::Material;

pub(super) fn render(material: &Material<'_>, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, material.report)?;
    out.write_all(b"\n")
}
