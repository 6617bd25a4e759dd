//! The first packets of a connection, which have no type byte.

use std::io;

use bytes::{BufMut, BytesMut};
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::response::SslResponse;
use pgwire::messages::startup::{GssEncRequest, SslRequest};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// The length, and the protocol's version or the request's code.
const HEAD: usize = 8;
/// As at the server.
const MOST_BYTES: usize = 10_000;

/// Declines encryption, and returns the packet that starts a session or cancels a query.
pub async fn read(client: &mut TcpStream) -> io::Result<BytesMut> {
    loop {
        let length = client.read_u32().await?;
        if !(HEAD..=MOST_BYTES).contains(&(length as usize)) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut packet = BytesMut::from(&length.to_be_bytes()[..]);
        packet.resize(length as usize, 0);
        client.read_exact(&mut packet[size_of::<u32>()..]).await?;
        if !SslRequest::is_ssl_request_packet(&packet) && !GssEncRequest::is_gss_enc_request_packet(&packet) {
            return Ok(packet);
        }
        client.write_u8(SslResponse::BYTE_REFUSE).await?;
    }
}

/// The key of the connection whose query is to be cancelled, if `packet` asks for that.
pub fn cancelled_key(packet: &[u8]) -> Option<&[u8]> {
    CancelRequest::is_cancel_request_packet(packet).then(|| &packet[HEAD..])
}

/// `packet`, with the database `to` if it asks for the database `from`.
pub fn redirected(packet: BytesMut, from: &str, to: &str) -> BytesMut {
    let words = Vec::from_iter(packet[HEAD..].split(|byte| *byte == 0));
    let mut pairs = Vec::from_iter(words.chunks_exact(2).map(|pair| (pair[0], pair[1])));
    pairs.retain(|(name, _)| !name.is_empty());
    let value = |wanted: &[u8]| pairs.iter().find(|(name, value)| *name == wanted && !value.is_empty());
    if from == to || value(b"database").or(value(b"user")).is_none_or(|(_, asked)| *asked != from.as_bytes())
    {
        return packet;
    }
    pairs.retain(|(name, _)| *name != b"database");
    pairs.push((b"database", to.as_bytes()));
    let mut redirected = BytesMut::from(&packet[..HEAD]);
    for (name, value) in pairs {
        redirected.put_slice(&[name, b"\0", value, b"\0"].concat());
    }
    redirected.put_u8(0);
    let length = redirected.len() as u32;
    redirected[..size_of::<u32>()].copy_from_slice(&length.to_be_bytes());
    redirected
}
