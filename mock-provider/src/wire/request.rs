//! Reading a request to its end and decompressing it, within the limits.

use std::io::{self, Read};
use std::time::Duration;

use bytes::Bytes;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http::header::{CONTENT_ENCODING, EXPECT};
use http::{HeaderMap, Request};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body;
use scenarios::limits::{BODY, BODY_DEPTH, BODY_VALUES};

use super::{Host, Outgoing, refusal};
use crate::http_message::{Answer, Incoming};

/// A client that is still sending would meet a reset, and never read why it was refused.
const LONGEST_DRAIN: Duration = Duration::from_secs(2);

/// The request, or what the connection is to do in place of handing it on.
pub(super) async fn read(
    request: Request<hyper::body::Incoming>,
    host: &impl Host,
) -> Result<Incoming, Box<Outgoing>> {
    let (head, mut body) = request.into_parts();
    let refuse = |answer| Box::new(Outgoing::Whole(answer));
    let is_announced_too_large = body.size_hint().lower() > BODY.bytes() as u64;
    let sent = match is_announced_too_large {
        // Reading would invite the body.
        true if head.headers.contains_key(EXPECT) => return Err(refuse(too_large(host, ""))),
        true => None,
        false => match Limited::new(&mut body, BODY.bytes()).collect().await {
            Ok(whole) => Some(whole.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => None,
            Err(_) => return Err(Box::new(Outgoing::Close)),
        },
    };
    let Some(sent) = sent else {
        let answer = too_large(host, "");
        let drain = async { while let Some(Ok(_)) = body.frame().await {} };
        tokio::time::timeout(LONGEST_DRAIN, drain).await.ok();
        return Err(refuse(answer));
    };
    let plain = decompress(&sent, &head.headers, host).map_err(|answer| refuse(*answer))?;
    if let Some(excess) = excess_of_json(&plain) {
        return Err(refuse(host.give_up(413, format!("a request's JSON {excess}"))));
    }
    let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
    let mut request = Incoming::new(head.method, target, head.headers, plain);
    request.body_as_sent = sent;
    Ok(request)
}

fn too_large(host: &impl Host, when: &str) -> Answer {
    host.give_up(413, format!("a request's body is over faultdrill's limit of {BODY}{when}"))
}

fn decompress(sent: &Bytes, headers: &HeaderMap, host: &impl Host) -> Result<Bytes, Box<Answer>> {
    let Some(coding) = headers.get(CONTENT_ENCODING).filter(|_| !sent.is_empty()) else {
        return Ok(sent.clone());
    };
    let coding = String::from_utf8_lossy(coding.as_bytes()).trim().to_lowercase();
    let bytes = &sent[..];
    let plain = match coding.as_str() {
        "gzip" | "x-gzip" => read_some(MultiGzDecoder::new(bytes)),
        // Some clients leave out the zlib wrapper that the name stands for.
        "deflate" => read_some(ZlibDecoder::new(bytes)).or_else(|_| read_some(DeflateDecoder::new(bytes))),
        "zstd" => {
            ruzstd::decoding::StreamingDecoder::new(bytes).map_err(io::Error::other).and_then(read_some)
        }
        // A user's own service may know it, as S3 knows `aws-chunked`.
        _ if matches!(coding.as_str(), "" | "identity") || !host.needs_plain_bodies() => {
            return Ok(sent.clone());
        }
        _ => {
            let text = format!(
                "faultdrill cannot read a body in `{coding}`; send it plain, or in gzip, deflate or zstd"
            );
            return Err(Box::new(host.give_up(415, text)));
        }
    };
    match plain {
        Ok(plain) if plain.len() > BODY.bytes() => Err(Box::new(too_large(host, " once it is decompressed"))),
        Ok(plain) => Ok(plain.into()),
        Err(error) => {
            let text =
                format!("a request's body is not the {coding} that its Content-Encoding says: {error}");
            let answer = refusal(400, &text);
            host.note_mishap(text);
            Err(Box::new(answer))
        }
    }
}

/// Stops one byte past the limit.
fn read_some(decoder: impl Read) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    decoder.take(BODY.bytes() as u64 + 1).read_to_end(&mut plain)?;
    Ok(plain)
}

/// Which limit a body would pass if it were parsed, found without the room that parsing takes.
fn excess_of_json(body: &[u8]) -> Option<String> {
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
