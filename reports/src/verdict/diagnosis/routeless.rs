//! Why an effect with no `route`, which is taken for a call to an MCP server, was not seen.

use scenarios::config::ServiceProtocol;
use scenarios::history::Access;
use scenarios::script::ExpectedEffect;

use crate::query::Run;
use crate::text::excerpt;

pub(super) fn hint(run: &Run<'_>, expected: &ExpectedEffect<'_>) -> Option<String> {
    let effect = expected.effect;
    let name = effect.service.as_ref().filter(|_| effect.route.is_none() && effect.count.is_none())?;
    let service = run.header.config.services.get(name)?;
    let sent = || {
        run.requests()
            .map(|(_, request)| request)
            .filter(|request| request.point.service.as_ref() == Some(name))
    };
    let mut tools: Vec<String> =
        sent().filter_map(|request| request.point.tool.as_deref().map(excerpt)).collect();
    tools.sort();
    tools.dedup();
    let write = sent().find(|request| request.operation.access != Access::Read);
    Some(match (service.protocol(), write) {
        _ if !tools.is_empty() => format!(
            "service `{name}` got calls of `{}`; name the effect's own with `operation`, keep it out of `reads`, and check that it succeeds",
            tools.join("`, `")
        ),
        (ServiceProtocol::Stdio, _) => format!(
            "service `{name}` got no tool call; the application must start it as `{}`, with the PATH that it was given, or run {{services.{name}}} in place of that program",
            service.stdio.as_deref()?
        ),
        (ServiceProtocol::Http, Some(write)) => format!(
            "it has no `route`, so only MCP tool calls count, and service `{name}` got none; add route = {:?}",
            excerpt(write.operation.route())
        ),
        (ServiceProtocol::Http, None) => format!(
            "add its `route` unless the service is an MCP server, and check that the application is given {{services.{name}}}"
        ),
        (ServiceProtocol::Postgres | ServiceProtocol::Tcp | ServiceProtocol::Smtp, _) => return None,
    })
}
