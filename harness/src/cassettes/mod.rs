//! Replays recordings of the real service against the mock. It reads the wire as a client does, and
//! shares no code with the protocols that it checks.

mod body;
pub mod file;
pub mod har;
mod ids;
mod mcp;
pub mod model_requests;
mod player;
mod reply;
mod script;
mod tally;

use anyhow::{Context, Result};
use file::Exchange;
use player::Player;
use reply::{Reply, text};
pub use tally::Tally;
use url::Url;

const HOSTS: [&str; 4] =
    ["api.openai.com", "openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"];

/// Replays one cassette against a mock of its own, and returns a description of each difference.
pub async fn replay(exchanges: &[Exchange], tally: &mut Tally) -> Result<Vec<String>> {
    let replies: Vec<Reply> = exchanges.iter().map(|exchange| Reply::of(&exchange.reply)).collect();
    let (mut player, mut differences) = (Player::start(&replies)?, Vec::new());
    for (index, (exchange, recorded)) in exchanges.iter().zip(&replies).enumerate() {
        if let Some(reason) = not_replayed(exchange) {
            tally.statuses.leave_out(reason);
            continue;
        }
        let place = format!("exchange {}, {} {}", index + 1, exchange.method, exchange.url.path());
        // A background response shows its output only when it is read again.
        let id = &recorded.object["id"];
        let finished = replies[index..].iter().find(|later| later.object["id"] == *id && later.is_finished());
        let finished = &finished.unwrap_or(recorded).object;
        let (status, ours) = player.send(exchange, recorded, finished).await.context(place.clone())?;
        let error = |reply: &Reply| text(&reply.object["error"]["message"]).to_owned();
        if ours.object["error"]["code"] == "unknown_url" {
            tally.statuses.leave_out(format!("the mock has no route {}", exchange.route()));
            continue;
        }
        if !tally.statuses.count(status == exchange.status) {
            let sides =
                [format!("{} {}", exchange.status, error(recorded)), format!("{status} {}", error(&ours))];
            differences.push(difference(&place, "status", sides));
        }
        if !exchange.reply.is_stream() {
            continue;
        }
        if let Some(reason) = not_comparable(exchange, recorded) {
            tally.streams.leave_out(reason);
            continue;
        }
        let orders = [recorded.event_order(), ours.event_order()];
        if !tally.streams.count(orders[0] == orders[1]) && status == exchange.status {
            differences.push(difference(&place, "event order", where_they_part(&orders)));
        }
    }
    Ok(differences)
}

fn is_provider(url: &Url) -> bool {
    let host = format!(".{}", url.host_str().unwrap_or_default());
    HOSTS.iter().any(|known| host.ends_with(&format!(".{known}")))
}

fn not_replayed(exchange: &Exchange) -> Option<&'static str> {
    match exchange.status {
        _ if !is_provider(&exchange.url) => Some("the host is not OpenAI's or Azure's"),
        429 | 500.. => Some("the service answered 429 or 5xx, as the mock does only under a fault"),
        _ => None,
    }
}

/// It depends on the recording alone, so that nothing the mock does can take a stream out of the count.
fn not_comparable(exchange: &Exchange, recorded: &Reply) -> Option<String> {
    if !file::runs_model(&exchange.url) {
        return Some("it is not of Responses or Chat Completions".to_owned());
    }
    if !recorded.is_finished() {
        return Some("the recorded stream failed, was cut off, or cannot be decompressed".to_owned());
    }
    script::unscriptable(&exchange.request.json(), &recorded.object)
        .map(|what| format!("no step of a script gives {what}"))
}

/// Each order from the last event that they share.
fn where_they_part(orders: &[Vec<String>; 2]) -> [String; 2] {
    const SHOWN: usize = 4;
    let shared = orders[0].iter().zip(&orders[1]).take_while(|(theirs, ours)| theirs == ours).count();
    orders.each_ref().map(|order| {
        let rest = &order[shared.saturating_sub(1)..];
        let (before, after) =
            (if shared > 1 { "... " } else { "" }, if rest.len() > SHOWN { " ..." } else { "" });
        format!("{before}{}{after}", rest[..rest.len().min(SHOWN)].join(" "))
    })
}

fn difference(place: &str, what: &str, [recorded, ours]: [String; 2]) -> String {
    let [place, recorded, ours] = [place, recorded.trim_end(), ours.trim_end()].map(reports::printable);
    format!("  {place}: {what}\n    recorded  {recorded}\n    mock      {ours}\n")
}
