//! What a recording's application asked the model, and what the model replied.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use http::Method;
use indexmap::IndexMap;
use mock_provider::{Saved, SavedRequest, TranscriptError, count_values};
use scenarios::limits::SAVED_VALUES;

use super::file::{Exchange, runs_model};
use super::reply::{Reply, text};

const ROUTES_SHOWN: usize = 4;
const ADVICE: &str = "record a successful POST to `/responses` or `/chat/completions` with both its bodies, \
                      where the application calls its provider";

/// `kind` names the format of the file.
pub fn read(kind: &str, exchanges: &[Exchange]) -> Result<Saved> {
    let succeeded = |exchange: &&Exchange| (200..300).contains(&exchange.status) && runs_model(&exchange.url);
    let of_model: Vec<&Exchange> = exchanges.iter().filter(succeeded).collect();
    let bodies = of_model.iter().flat_map(|exchange| [&exchange.request.body, &exchange.reply.body]);
    ensure!(bodies.map(|body| count_values(body)).sum::<usize>() <= SAVED_VALUES, TranscriptError::Values);
    let replies: Vec<Reply> = of_model.iter().map(|exchange| Reply::of(&exchange.reply)).collect();
    // A background response shows its output only when it is read again.
    let read_again = of_model
        .iter()
        .zip(&replies)
        .filter(|(exchange, reply)| exchange.method == Method::GET && reply.is_finished());
    let read_again: HashMap<&str, &Reply> =
        read_again.map(|(_, reply)| (text(&reply.object["id"]), reply)).collect();
    let creates = |exchange: &Exchange| {
        let path = exchange.url.path().trim_end_matches('/');
        exchange.method == Method::POST && (path.ends_with("/responses") || path.ends_with("/completions"))
    };
    let requests =
        of_model.iter().zip(&replies).filter(|(exchange, _)| creates(exchange)).map(|(exchange, reply)| {
            let finished = read_again.get(text(&reply.object["id"])).filter(|_| !reply.is_finished());
            SavedRequest::of_exchange(
                &exchange.request.json(),
                &finished.unwrap_or(&reply).with_streamed_output(),
            )
        });
    Ok(Saved {
        format: format!("{kind} of {}", routes(exchanges)),
        advice: ADVICE,
        requests: requests.collect(),
    })
}

/// The commonest, with the model's first. A query may hold a key, so none is shown.
fn routes(exchanges: &[Exchange]) -> String {
    let mut counts: IndexMap<(bool, String), usize> = IndexMap::new();
    for exchange in exchanges {
        let route =
            exchange.route().replacen(' ', &format!(" {}", exchange.url.host_str().unwrap_or_default()), 1);
        let remark = match exchange.status {
            200..300 if exchange.reply.body.is_empty() && runs_model(&exchange.url) => {
                " with no reply saved".to_owned()
            }
            200..300 => String::new(),
            status => format!(" with status {status}"),
        };
        *counts.entry((runs_model(&exchange.url), format!("{route:.100}{remark}"))).or_default() += 1;
    }
    counts.sort_by_key(|(of_model, _), count| std::cmp::Reverse((*of_model, *count)));
    let shown = counts.iter().take(ROUTES_SHOWN).map(|((_, route), count)| format!("{count} × {route}"));
    let more = if counts.len() > ROUTES_SHOWN { " and more" } else { "" };
    if counts.is_empty() { "no request".to_owned() } else { shown.collect::<Vec<_>>().join(", ") + more }
}
