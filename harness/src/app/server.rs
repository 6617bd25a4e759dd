//! Programs that listen on a port.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::{Family, Process};

const LONGEST_START: Duration = Duration::from_secs(60);
/// Nothing announces that a port has opened, so it is tried this often.
const KNOCK: Duration = Duration::from_millis(10);

/// A port for a child to bind. It stays free until then, so it must be one that the kernel does
/// not hand out by itself, to our own listeners or to outgoing connections.
pub fn free_port() -> io::Result<u16> {
    static RECENT: Mutex<VecDeque<u16>> = Mutex::new(VecDeque::new());
    let mut recent = RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    let candidates = std::iter::repeat_with(|| rand::random_range(11_000..32_000)).take(1000);
    let mut unused = candidates.filter(|port| !recent.contains(port));
    let port = unused
        .find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok())
        .ok_or(io::ErrorKind::AddrInUse)?;
    recent.push_front(port);
    recent.truncate(1024);
    Ok(port)
}

/// Waits until `process` accepts connections on `port`.
pub async fn wait_until_listening(family: &Family, process: &mut Process, port: u16) -> Result<(), String> {
    let listening = async {
        while tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_err() {
            tokio::time::sleep(KNOCK).await;
        }
    };
    let cause = tokio::select! {
        () = listening => return Ok(()),
        status = family.wait(process) => format!("it ended with {}", status.map_or("an error".to_owned(), |status| status.to_string())),
        () = tokio::time::sleep(LONGEST_START) => format!("it did not listen on 127.0.0.1:{port} within a minute"),
    };
    Err(format!("{cause}{}", super::action::last_words(&(process.stdout.take() + &process.stderr.take()))))
}
