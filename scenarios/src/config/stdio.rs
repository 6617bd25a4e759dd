//! The rules for a service that is an MCP server on stdio.

use super::Service;
use crate::source::{Checked, Mistake, require};

/// These start other programs too, the application perhaps among them.
const LAUNCHERS: [&str; 22] = [
    "bash", "bun", "bunx", "deno", "docker", "dotnet", "env", "go", "java", "node", "npm", "npx", "pipx",
    "pnpm", "podman", "poetry", "python", "ruby", "sh", "tsx", "uv", "uvx",
];

pub(super) fn validate(service: &Service) -> Checked {
    let words = service.stdio_words();
    let name = words.first().and_then(|program| std::path::Path::new(program).file_name()?.to_str());
    let Some(name) = name else {
        let help = "write the server's program, as in \"shipping-mcp\" or \"python tools/shipping.py\"";
        return Err(Mistake::new(&["stdio"], "not a command", help));
    };
    require(
        words.len() > 1
            || !LAUNCHERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')),
        &["stdio"],
        &format!("`{name}` also starts programs that are not this server"),
        &format!("add the script or the package that the application passes to it, as in \"{name} SERVER\""),
    )?;
    require(
        service.env.is_empty(),
        &["env"],
        "this server gets its environment from the application",
        "set the variables in [app] env, and have the application pass them on",
    )?;
    require(
        service.idempotency.as_ref().is_none_or(|place| place.starts_with('/')),
        &["idempotency"],
        "a call on stdio has no headers",
        "name an argument with a JSON Pointer, as in \"/request_id\"",
    )
}
