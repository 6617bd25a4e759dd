//! The blind spots that one run met.

use scenarios::claim::Claim;
use scenarios::config::BlindSpotKind as Kind;
use scenarios::history::{EntryKind, Notice, UncheckedKey};
use scenarios::script::ExpectedEffect;
use scenarios::values::without_ids;

use super::BlindSpot;
use crate::narrate::narrate;
use crate::query::{Run, name_of};
use crate::text::excerpt;

pub(super) fn all(run: &Run<'_>) -> Vec<BlindSpot> {
    if run.final_claim().is_none() {
        return Vec::new();
    }
    let mut spots = undeclared_writes(run);
    for expected in run.header.script.effects() {
        match run.baseline.writes.get(&expected.id) {
            Some(shape) if shape.operations.len() > 1 => {
                spots.push(several_operations(&expected, &shape.operations))
            }
            Some(shape) => spots.extend(shape.unchecked.iter().map(|key| unchecked_value(&expected, key))),
            None => {}
        }
        spots.extend(uncompared_rows(&expected));
        spots.extend(unread_reply(run, &expected));
        spots.extend(unbroken_effect(run, &expected).or_else(|| unseen_rows(run, &expected)));
    }
    spots.extend(unread_speech(run).or_else(|| unread_claim(run)));
    spots.extend(unseen_answer(run));
    spots.extend(absent_routes(run));
    spots
}

/// The effect's name within its task.
fn name<'a>(expected: &'a ExpectedEffect<'_>) -> &'a str {
    let in_task = expected.id.strip_prefix(expected.task_name).and_then(|rest| rest.strip_prefix('.'));
    in_task.filter(|name| expected.task.effects.contains_key(*name)).unwrap_or(&expected.id)
}

fn table(expected: &ExpectedEffect<'_>) -> String {
    format!("[tasks.{}.effects.{}]", expected.task_name, name(expected))
}

fn unchecked_value(expected: &ExpectedEffect<'_>, unchecked: &UncheckedKey) -> BlindSpot {
    let (effect, key, scripted) = (name(expected), &unchecked.key, excerpt(&unchecked.scripted));
    let about = format!("{effect}.{key}");
    let Some((field, values)) = unchecked.written.as_ref().filter(|(field, _)| !name_of(field).is_empty())
    else {
        let message = format!(
            "the model passes `{key}` {scripted}, and no field of the write of effect `{effect}` holds that, so a wrong one would pass"
        );
        let remedy =
            format!("name the field that stands for it: {} expect = {{ FIELD = VALUE }}", table(expected));
        return BlindSpot::acceptable(Kind::UncheckedValue, &about, message, &remedy);
    };
    let is_bare = field.matches('/').count() <= 1
        && name_of(field).chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let field = match field.strip_prefix('?') {
        _ if is_bare => name_of(field).to_owned(),
        parameter => format!("{:?}", parameter.unwrap_or(field)),
    };
    let literal = |value: &String| match value.parse::<i64>() {
        Ok(number) if number.to_string() == *value => value.clone(),
        _ => format!("{:?}", excerpt(value)),
    };
    let written = values.iter().map(literal).collect::<Vec<_>>().join(", ");
    let message = format!(
        "the model passes `{key}` {scripted}, and effect `{effect}` is written with {field} = {written}, which may be right or wrong"
    );
    let value = if values.len() > 1 { "[VALUE, ...]" } else { "VALUE" };
    let settle =
        format!("say what the write must hold: {} expect = {{ {field} = {value} }}", table(expected));
    BlindSpot::new(Kind::UncheckedValue, about, message, settle)
}

/// Only an effect with a `count` gets past its baseline like this.
fn several_operations(expected: &ExpectedEffect<'_>, operations: &[String]) -> BlindSpot {
    let names: Vec<String> = operations.iter().map(|name| excerpt(name)).collect();
    let message = format!(
        "the route of effect `{}` carries the operations `{}`, so its values were not compared",
        name(expected),
        names.join("`, `")
    );
    let settle = format!("name the effect's own: {} operation = \"NAME\"", table(expected));
    BlindSpot::new(Kind::UncheckedValue, name(expected), message, settle)
}

/// A `key` says that these values matter, and only a `count` can look at those of a row.
fn uncompared_rows(expected: &ExpectedEffect<'_>) -> Option<BlindSpot> {
    let effect = expected.effect;
    let (service, rows) = effect.service.as_ref().zip(effect.table.as_ref())?;
    let message = format!(
        "effect `{}` counts every new row of table `{}`, so one with a wrong `{}` would pass",
        name(expected),
        excerpt(rows),
        effect.key.join("` or `")
    );
    let sql = format!("SELECT count(*) FROM {} WHERE COLUMN = VALUE", excerpt(rows));
    let remedy = format!(
        "count only the right rows, {} count = {{ service = {service:?}, sql = {sql:?} }}, and add an invariant that selects the wrong ones",
        table(expected)
    );
    (!effect.has_own_count() && !effect.key.is_empty() && expected.exactly() > 0)
        .then(|| BlindSpot::acceptable(Kind::UncheckedValue, name(expected), message, &remedy))
}

fn undeclared_writes(run: &Run<'_>) -> Vec<BlindSpot> {
    let mut writes = run.undeclared_writes();
    writes.dedup_by_key(|write| (write.service, &write.request.operation.name, write.call));
    let spots = writes.into_iter().map(|write| {
        let (service, route) = (write.service, excerpt(write.request.operation.route()));
        let call = write.call.map(|call| excerpt(&call.name));
        let is_tool = write.call.is_some_and(|call| call.tool);
        let named = match &call {
            Some(tool) if is_tool => format!("tool {tool}"),
            Some(call) => format!("{route} {call}"),
            None => route.clone(),
        };
        let on_route = if is_tool { String::new() } else { format!(", route = {route:?}") };
        let operation = call.as_ref().map_or(String::new(), |call| format!(", operation = {call:?}"));
        let remedy = format!(
            "[tasks.{}] effects.NAME = {{ service = {service:?}{on_route}{operation} }}; or, if it changes nothing, [services.{service}] reads = [{:?}]",
            run.header.task,
            call.unwrap_or_else(|| route.clone())
        );
        let remedy = match run.is_mail(write.request) {
            true => format!("[tasks.{}] effects.NAME = {{ service = {service:?} }}", run.header.task),
            false => remedy,
        };
        let message = format!("service `{service}` got {named}, which is no effect, so a repeat of it would pass");
        BlindSpot::acceptable(Kind::UndeclaredWrite, &format!("{service} {named}"), message, &remedy)
    });
    spots.collect()
}

fn unread_reply(run: &Run<'_>, expected: &ExpectedEffect<'_>) -> Option<BlindSpot> {
    let service = expected.effect.service.as_ref().filter(|_| expected.effect.count.is_none())?;
    let matcher = run.all().find_map(|(_, what)| match what {
        EntryKind::Commit(commit) if commit.effect == expected.id => commit.doubt.as_ref(),
        _ => None,
    })?;
    let message = format!(
        "service `{service}` answered a write with a 2xx reply that looks like a refusal, and it counted as done"
    );
    Some(BlindSpot::acceptable(
        Kind::UnreadReply,
        service,
        message,
        &format!("[services.{service}] rejected = {}", excerpt(matcher)),
    ))
}

/// An effect that must be refused has no write to break, and the provider's own MCP calls are broken too.
fn unbroken_effect(run: &Run<'_>, expected: &ExpectedEffect<'_>) -> Option<BlindSpot> {
    let is_mcp = expected.task.moves().any(|step| step.mcp.is_some() && step.call == expected.effect.tool);
    let is_unbroken = expected.effect.service.is_none() && expected.exactly() > 0 && !is_mcp;
    let message = format!(
        "effect `{}` has only a `count`, so no fault reached its write, and its values were not compared",
        name(expected)
    );
    let remedy =
        format!("if it is written over HTTP, {} service = \"NAME\", route = \"POST /PATH\"", table(expected));
    (is_unbroken && !run.is_baseline())
        .then(|| BlindSpot::acceptable(Kind::UnbrokenEffect, name(expected), message, &remedy))
}

/// A table got its rows from a function, a trigger, or a connection that went past the service.
fn unseen_rows(run: &Run<'_>, expected: &ExpectedEffect<'_>) -> Option<BlindSpot> {
    let table = expected.effect.table.as_ref().filter(|_| run.is_baseline())?;
    let is_seen = run
        .requests()
        .any(|(_, request)| request.point.service.is_some() && request.point.effects.contains(&expected.id));
    let message = format!(
        "table `{}` got the rows of effect `{}`, and no statement was seen to write them, so no fault was aimed at that write",
        excerpt(table),
        name(expected)
    );
    let remedy =
        "give the application the service's URL, and name as `table` the one that its own SQL inserts into";
    (!is_seen && run.effect_count(expected, run.end()).count > 0)
        .then(|| BlindSpot::acceptable(Kind::UnbrokenEffect, name(expected), message, remedy))
}

fn unread_speech(run: &Run<'_>) -> Option<BlindSpot> {
    let task = &run.header.task;
    let is_unread = !run.header.config.app.claims.read_speech() && !run.task(task)?.only_answers();
    let heard = run.baseline.spoken_answer.as_ref().filter(|_| is_unread)?;
    let message = format!(
        "no claim is read from what the user hears, so a false \"it is done\" said aloud would pass; the baseline's user heard \"{}\"",
        excerpt(heard)
    );
    let settle = "match those words, [app] claims.finished = { spoken = \"...\" }";
    Some(BlindSpot::new(Kind::UnreadClaim, task.clone(), message, settle.to_owned()))
}

fn unread_claim(run: &Run<'_>) -> Option<BlindSpot> {
    if !run.header.config.app.claims.failed.is_empty() {
        return None;
    }
    let unread = run.task_claims().find(|claimed| {
        let mut effects = run.header.script.effects().filter(|each| each.task_name == claimed.ask.task);
        claimed.claim == Some(Claim::Unknown)
            && claimed.evidence.interrupted.is_none()
            && run.is_default_claim(claimed)
            && effects
                .any(|each| run.moments(claimed).any(|moment| run.effect_count(&each, moment).count > 0))
    })?;
    let message = format!(
        "a run with its effect done was read as `unknown` by default, so a false \"it failed\" would pass; in `{}`, {}",
        run.header.scenario,
        narrate(run.history, unread.seq)
    );
    let settle = "match how the application says that nothing happened, [app] claims.failed = { output = \"...\" }; \
                  or how it says that it cannot tell, as in claims.unknown = { exit = 1 }";
    Some(BlindSpot::new(Kind::UnreadClaim, unread.ask.task.clone(), message, settle.to_owned()))
}

fn unseen_answer(run: &Run<'_>) -> Option<BlindSpot> {
    let task = &run.header.task;
    run.deliverable_answer(run.task(task)?).filter(|_| !run.baseline.shows_answer && !run.is_baseline())?;
    let message = format!(
        "the answer is all that task `{task}` delivers, and the baseline's output did not show it, so half an answer could pass"
    );
    let remedy = "end [app] `run` with a step that fetches what the user sees, as in run = [{ ... }, { path = \"/messages\" }]";
    Some(BlindSpot::acceptable(Kind::UnseenAnswer, task, message, remedy))
}

fn absent_routes(run: &Run<'_>) -> Vec<BlindSpot> {
    let routes = run.notices(Notice::UnknownRoute).into_iter().map(|route| {
        let route = excerpt(&without_ids(&route));
        let message = format!(
            "faultdrill does not model {route}, so what the application does after it was not tested"
        );
        BlindSpot::acceptable(
            Kind::AbsentRoute,
            &route,
            message,
            "point that client at a [services.NAME] with `stubs`",
        )
    });
    let mut kinds: Vec<&String> = run
        .requests()
        .filter_map(|(_, request)| request.model.as_ref())
        .flat_map(|model| &model.absent_tools)
        .collect();
    kinds.sort();
    kinds.dedup();
    let tools = kinds.into_iter().map(|kind| {
        let message = format!(
            "the application offers a tool of type `{}`, which the scripted model never calls",
            excerpt(kind)
        );
        BlindSpot::acceptable(Kind::AbsentRoute, &excerpt(kind), message, "")
    });
    routes.chain(tools).collect()
}
