//! How much lies unread in a client's socket. Linux tells, where the client is on this machine.

use std::net::SocketAddr;

#[cfg(not(target_os = "linux"))]
pub(super) fn unread_bytes(_client: SocketAddr, _server: SocketAddr) -> Option<u32> {
    None
}

/// Asks for one socket by its addresses, as described in sock_diag(7).
#[cfg(target_os = "linux")]
pub(super) fn unread_bytes(client: SocketAddr, server: SocketAddr) -> Option<u32> {
    use std::io::Read;

    use socket2::{Socket, Type};

    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const REQUEST_BYTES: u32 = 72;
    /// Where `idiag_rqueue` stands in the reply.
    const RECEIVE_QUEUE: std::ops::Range<usize> = 72..76;

    let (SocketAddr::V4(client), SocketAddr::V4(server)) = (client, server) else { return None };
    let request: [&[u8]; 14] = [
        // nlmsghdr: length, type, flags, and no sequence number or port.
        &REQUEST_BYTES.to_ne_bytes(),
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
        // inet_diag_req_v2: family, protocol, no extensions, and any state.
        &[libc::AF_INET as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &[0xff; 4],
        // inet_diag_sockid: ports, addresses of 16 bytes each, any interface and any cookie.
        &client.port().to_be_bytes(),
        &server.port().to_be_bytes(),
        &client.ip().octets(),
        &[0; 12],
        &server.ip().octets(),
        &[0; 12],
        &[0; 4],
        &[0xff; 8],
    ];
    let mut kernel =
        Socket::new(libc::AF_NETLINK.into(), Type::DGRAM, Some(libc::NETLINK_SOCK_DIAG.into())).ok()?;
    kernel.set_nonblocking(true).ok()?;
    kernel.send(&request.concat()).ok()?;
    let mut reply = [0; 128];
    let length = kernel.read(&mut reply).ok()?;
    let found = length >= RECEIVE_QUEUE.end && reply[4..6] == SOCK_DIAG_BY_FAMILY.to_ne_bytes();
    reply[RECEIVE_QUEUE].try_into().ok().filter(|_| found).map(u32::from_ne_bytes)
}
