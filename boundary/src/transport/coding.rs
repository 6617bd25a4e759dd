//! The codings of `Content-Encoding`.

use std::io::{self, Read};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use scenarios::limits::BODY;

/// None for a coding that is not known. It stops one byte past the limit of a body.
pub fn decompressed(coding: &str, bytes: &[u8]) -> Option<io::Result<Vec<u8>>> {
    Some(match coding {
        "gzip" | "x-gzip" => read_some(MultiGzDecoder::new(bytes)),
        // Some clients leave out the zlib wrapper that the name stands for.
        "deflate" => read_some(ZlibDecoder::new(bytes)).or_else(|_| read_some(DeflateDecoder::new(bytes))),
        "zstd" => {
            ruzstd::decoding::StreamingDecoder::new(bytes).map_err(io::Error::other).and_then(read_some)
        }
        _ => return None,
    })
}

/// Stops one byte past the limit of a body.
pub fn read_some(decoder: impl Read) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    decoder.take(BODY.bytes() as u64 + 1).read_to_end(&mut plain)?;
    Ok(plain)
}
