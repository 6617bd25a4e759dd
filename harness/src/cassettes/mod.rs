//! Replays recordings of the real service against the mock. It reads the wire as a client does, and
//! shares no code with the protocols that it checks.

mod anthropic;
mod body;
pub mod file;
mod gemini;
pub mod har;
mod ids;
mod mcp;
pub mod model_requests;
mod openai;
mod player;
mod reply;
mod tally;
mod vendor;

use anyhow::{Context, Result};
use file::Exchange;
use player::Player;
use reply::{Reply, text};
pub use tally::Tally;
use url::Url;
use vendor::Vendor;

/// How the mock's refusal of a route begins, in every vendor's envelope.
const NO_ROUTE: &str = "faultdrill does not model the route";

/// Replays one cassette against a mock of its own, and returns a description of each difference.
pub async fn replay(exchanges: &[Exchange], tally: &mut Tally) -> Result<Vec<String>> {
    let mut vendors: [&mut dyn Vendor; 3] = [
        &mut openai::OpenAi::default(),
        &mut anthropic::Anthropic::default(),
        &mut gemini::Gemini::default(),
    ];
    let read = |exchange: &Exchange| {
        vendors
            .iter()
            .find(|vendor| serves(**vendor, &exchange.url))
            .unwrap_or(&vendors[0])
            .read(&exchange.reply)
    };
    let replies: Vec<Reply> = exchanges.iter().map(read).collect();
    let (player, mut differences) = (Player::start(&replies)?, Vec::new());
    for (index, (exchange, recorded)) in exchanges.iter().zip(&replies).enumerate() {
        let Some(vendor) = vendors.iter_mut().find(|vendor| serves(**vendor, &exchange.url)) else {
            tally.statuses.leave_out("the host is no modelled vendor's");
            continue;
        };
        if matches!(exchange.status, 429 | 500..) {
            tally.statuses.leave_out("the service answered 429 or 5xx, as the mock does only under a fault");
            continue;
        }
        let place = format!("exchange {}, {} {}", index + 1, exchange.method, exchange.url.path());
        let (status, ours) =
            player.send(exchange, &replies[index..], *vendor).await.context(place.clone())?;
        let error = |reply: &Reply| text(&reply.object["error"]["message"]).to_owned();
        if error(&ours).starts_with(NO_ROUTE) {
            tally.statuses.leave_out(format!("the mock has no route {}", route(exchange, *vendor)));
            continue;
        }
        if !tally.statuses.count(vendor.name(), status == exchange.status) {
            let sides =
                [format!("{} {}", exchange.status, error(recorded)), format!("{status} {}", error(&ours))];
            differences.push(difference(&place, "status", sides));
        }
        if !exchange.reply.is_stream() {
            continue;
        }
        if let Some(reason) = not_comparable(exchange, recorded, *vendor) {
            tally.streams.leave_out(reason);
            continue;
        }
        let orders = [recorded, &ours].map(|reply| vendor.event_order(reply));
        if !tally.streams.count(vendor.name(), orders[0] == orders[1]) && status == exchange.status {
            differences.push(difference(&place, "event order", where_they_part(&orders)));
        }
    }
    Ok(differences)
}

fn serves(vendor: &dyn Vendor, url: &Url) -> bool {
    let host = format!(".{}", url.host_str().unwrap_or_default());
    vendor.hosts().iter().any(|known| host.ends_with(&format!(".{known}")))
}

/// With the vendor's prefix, since several have routes of the same name.
fn route(exchange: &Exchange, vendor: &dyn Vendor) -> String {
    let prefix = vendor.other().map(|other| other.base_url("")).unwrap_or_default();
    exchange.route().replacen(' ', &format!(" {prefix}"), 1)
}

/// It depends on the recording alone, so that nothing the mock does can take a stream out of the count.
fn not_comparable(exchange: &Exchange, recorded: &Reply, vendor: &dyn Vendor) -> Option<String> {
    if !vendor.runs_model(&exchange.url) {
        return Some("it is not the reply to one request to the model".to_owned());
    }
    if !vendor.is_finished(recorded) {
        return Some("the recorded stream failed, was cut off, or cannot be decompressed".to_owned());
    }
    vendor
        .unscriptable(&exchange.request.json(), &recorded.object)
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
