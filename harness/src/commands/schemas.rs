use std::path::Path;

use anyhow::{Context, Result};

pub fn schemas(folder: &Path) -> Result<u8> {
    let context = || format!("cannot write to {}", folder.display());
    std::fs::create_dir_all(folder).with_context(context)?;
    for (name, text) in reports::schemas() {
        std::fs::write(folder.join(name), text).with_context(context)?;
    }
    Ok(0)
}
