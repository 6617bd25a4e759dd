//! An HTTP Archive, as a browser, a proxy or Polly.JS saves it.

use anyhow::{Context, Result};
use scenarios::script::plain;
use serde_json::Value;

use super::body::{Bodies, Message, unescaped};
use super::file::Exchange;
use super::reply::{list, text};

/// The document's exchanges, unless it is some other JSON.
pub fn read(document: &Value) -> Result<Option<Vec<Exchange>>> {
    let Some(entries) = document["log"]["entries"].as_array() else { return Ok(None) };
    let (mut exchanges, mut bodies) = (Vec::new(), Bodies::default());
    for (entry, number) in entries.iter().zip(1..) {
        let (request, reply) = (&entry["request"], &entry["response"]);
        // A browser also lists what it never sent.
        let (Ok(method), Ok(url)) = (text(&request["method"]).parse(), text(&request["url"]).parse()) else {
            continue;
        };
        let place = |side| format!("entry {number}: the {side}'s body");
        exchanges.push(Exchange {
            method,
            url,
            status: plain(&reply["status"]).parse().unwrap_or(0),
            request: message(request, &request["postData"], &mut bodies).with_context(|| place("request"))?,
            reply: message(reply, &reply["content"], &mut bodies).with_context(|| place("response"))?,
        });
    }
    Ok(Some(exchanges))
}

fn message(saved: &Value, content: &Value, bodies: &mut Bodies) -> Result<Message> {
    let header = |header: &Value| (text(&header["name"]).to_lowercase(), text(&header["value"]).to_owned());
    let headers = list(&saved["headers"]).iter().map(header).collect();
    let (body, is_hex) = (text(&content["text"]), content["_isBinary"] == true);
    // Polly.JS saves a binary body as the list of its chunks, which its older versions wrote in hex.
    let chunks = serde_json::from_str(body).ok().filter(|_| is_hex || content["encoding"] == "base64");
    let chunks: Vec<&str> = chunks.unwrap_or_else(|| vec![body]);
    let bytes = chunks.into_iter().flat_map(|chunk| if is_hex { from_hex(chunk) } else { unescaped(chunk) });
    bodies.message(headers, bytes.collect())
}

fn from_hex(text: &str) -> Vec<u8> {
    let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
    text.as_bytes().chunks(2).map_while(byte).collect()
}
