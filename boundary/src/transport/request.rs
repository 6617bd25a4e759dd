//! Reading a request to its end and decompressing it, within the limits.

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, EXPECT};
use http::{HeaderMap, Request};
use http_body_util::BodyExt;
use hyper::body::Body;
use scenarios::history::{EntryKind, Wait};
use scenarios::limits::{BODIES, BODY, BODY_DEPTH, BODY_VALUES};

use super::body_budget::{CountedBody, OverBudget};
use super::coding::decompressed;
use super::{Handler, Outgoing};
use crate::message::{HttpReply, HttpRequest, ReplyError};
use crate::timing::REQUEST_DRAIN_TIMEOUT;

/// The request, or what the connection is to do in place of handing it on.
pub(super) async fn read(
    request: Request<hyper::body::Incoming>,
    handler: &impl Handler,
) -> Result<HttpRequest, Box<Outgoing>> {
    let (head, mut body) = request.into_parts();
    let path = head.uri.path();
    let refuse = |reply| Box::new(Outgoing::Whole(reply));
    let refusal = |why| match why {
        Unread::TooLarge => Outgoing::Whole(too_large(handler, path, "")),
        Unread::OverBudget => Outgoing::Whole(over_budget(handler, path)),
        Unread::Broken => Outgoing::Close,
    };
    // Reading would send `100 Continue`, and so ask for the body.
    if body.size_hint().lower() > BODY.bytes() as u64 && head.headers.contains_key(EXPECT) {
        return Err(Box::new(refusal(Unread::TooLarge)));
    }
    let sent = match read_body(&mut body).await.map_err(|why| Box::new(refusal(why))) {
        Ok(sent) => sent,
        Err(refusal) => {
            let drain = async { while let Some(Ok(_)) = body.frame().await {} };
            if tokio::time::timeout(REQUEST_DRAIN_TIMEOUT, drain).await.is_err() {
                handler.record(EntryKind::GaveUp { waiting_for: Wait::RequestBody });
            }
            return Err(refusal);
        }
    };
    let plain = decompress(&sent, &head.headers, path, handler).map_err(|reply| refuse(*reply))?;
    if let Some(excess) = excess_of_json(&plain) {
        return Err(refuse(handler.refuse_over_limit(path, 413, format!("a request's JSON {excess}"))));
    }
    let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
    let mut request = HttpRequest::new(head.method, target, head.headers, plain);
    request.body_as_sent = sent;
    Ok(request)
}

enum Unread {
    TooLarge,
    OverBudget,
    Broken,
}

impl From<OverBudget> for Unread {
    fn from(_: OverBudget) -> Self {
        Self::OverBudget
    }
}

async fn read_body(body: &mut hyper::body::Incoming) -> Result<Bytes, Unread> {
    let (announced, mut whole) = (body.size_hint().lower(), CountedBody::default());
    if announced > BODY.bytes() as u64 {
        return Err(Unread::TooLarge);
    }
    whole.reserve(announced as usize)?;
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame.map_err(|_| Unread::Broken)?.into_data() else { continue };
        if whole.len() + data.len() > BODY.bytes() {
            return Err(Unread::TooLarge);
        }
        whole.push(&data)?;
    }
    Ok(whole.into_bytes())
}

fn over_budget(handler: &impl Handler, path: &str) -> HttpReply {
    let text = format!(
        "the request bodies that are sent at once are over faultdrill's limit of {BODIES}; send fewer at a time, or lower --jobs"
    );
    handler.refuse_over_limit(path, 413, text)
}

fn too_large(handler: &impl Handler, path: &str, when: &str) -> HttpReply {
    handler.refuse_over_limit(
        path,
        413,
        format!("a request's body is over faultdrill's limit of {BODY}{when}"),
    )
}

fn decompress(
    sent: &Bytes,
    headers: &HeaderMap,
    path: &str,
    handler: &impl Handler,
) -> Result<Bytes, Box<HttpReply>> {
    let Some(coding) = headers.get(CONTENT_ENCODING).filter(|_| !sent.is_empty()) else {
        return Ok(sent.clone());
    };
    let coding = String::from_utf8_lossy(coding.as_bytes()).trim().to_lowercase();
    let plain = match decompressed(&coding, sent) {
        Some(plain) => plain,
        // A user's own service may know it, as S3 knows `aws-chunked`.
        None if matches!(coding.as_str(), "" | "identity") || !handler.needs_plain_bodies() => {
            return Ok(sent.clone());
        }
        None => {
            let text = format!(
                "faultdrill cannot read a body in `{coding}`; send it plain, or in gzip, deflate or zstd"
            );
            return Err(Box::new(handler.refuse_over_limit(path, 415, text)));
        }
    };
    match plain {
        Ok(plain) if plain.len() > BODY.bytes() => {
            Err(Box::new(too_large(handler, path, " once it is decompressed")))
        }
        Ok(plain) => CountedBody::of(plain)
            .map(CountedBody::into_bytes)
            .map_err(|_| Box::new(over_budget(handler, path))),
        Err(error) => {
            let text =
                format!("a request's body is not the {coding} that its Content-Encoding says: {error}");
            let reply = handler.error_reply(path, &ReplyError::refused(400, &text));
            handler.record_mishap(text);
            Err(Box::new(reply))
        }
    }
}

/// Which limit a body would pass if it were parsed, found without the memory that parsing takes.
pub(crate) fn excess_of_json(body: &[u8]) -> Option<String> {
    if body.len() <= BODY_DEPTH || !matches!(body.trim_ascii_start().first(), Some(b'{' | b'[')) {
        return None;
    }
    let (mut depth, mut values, mut in_string) = (0_usize, 0, false);
    let mut bytes = body.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'\\', true) => drop(bytes.next()),
            (b'"', _) => in_string = !in_string,
            (b'{' | b'[', false) => (depth, values) = (depth + 1, values + 1),
            (b',', false) => values += 1,
            // What follows the first document, as in JSON Lines, is never parsed.
            (b'}' | b']', false) if depth == 1 => break,
            (b'}' | b']', false) => depth -= 1,
            _ => continue,
        }
        if depth > BODY_DEPTH {
            return Some(format!("is nested deeper than faultdrill's limit of {BODY_DEPTH}"));
        }
        if values > BODY_VALUES {
            return Some(format!("has more values than faultdrill's limit of {BODY_VALUES}"));
        }
    }
    None
}
