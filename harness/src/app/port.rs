//! Ports for children, and waiting until a child listens on one.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::{Deadline, Family, Process};
use crate::http_client;

pub const LONGEST_START: Duration = Duration::from_secs(60);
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

/// Waits until `process` accepts connections on `port` and, if there is a `ready` path, answers it.
pub async fn wait_until_listening(
    family: &Family,
    process: &mut Process,
    (port, ready): (u16, Option<&str>),
    deadline: Deadline,
) -> Result<(), String> {
    let mut awaited = format!("listen on 127.0.0.1:{port}");
    let listening = async {
        while tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_err() {
            tokio::time::sleep(KNOCK).await;
        }
        let Some(path) = ready else { return Ok(()) };
        let url = format!("http://127.0.0.1:{port}{path}");
        awaited = format!("answer GET {path}");
        loop {
            match http_client::for_url(&url)?.get(&url).send().await.map(|reply| reply.status().as_u16()) {
                Ok(404) => return Err(format!("it answers 404 to GET {path}; name another path in `ready`")),
                Ok(status @ 500..) => awaited = format!("get past status {status} for GET {path}"),
                // A page that wants a sign-in still shows that the server is up.
                Ok(_) => return Ok(()),
                Err(_) => {}
            }
            tokio::time::sleep(KNOCK).await;
        }
    };
    let ended = async {
        match family.wait(process).await {
            // A command that leaves a daemon behind has done its work.
            Ok(status) if status.success() => {
                while family.adopt_daemons() {
                    tokio::time::sleep(KNOCK).await;
                }
                status.to_string()
            }
            status => status.map_or("an error".to_owned(), |status| status.to_string()),
        }
    };
    let families = [family];
    let cause = tokio::select! {
        result = listening => match result {
            Ok(()) => return Ok(()),
            Err(cause) => Some(cause),
        },
        ending = ended => Some(format!("it ended with {ending}")),
        () = deadline.passed(&families) => None,
    };
    let cause = cause.unwrap_or_else(|| format!("it did not {awaited} within a minute"));
    Err(format!("{cause}{}", super::action::last_words(&(process.stdout.take() + &process.stderr.take()))))
}
