//! Ports for children, and waiting until a child listens on one.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::process::ExitStatus;

use boundary::timing::{CONNECT_RETRY_INTERVAL, DAEMON_POLL_INTERVAL};
use parking_lot::Mutex;

use super::wait::Deadline;
use crate::http_client::{self, ClientError};
use crate::process::capture::output_tail;
use crate::process::{Process, ProcessSet};

/// A child did not become ready. The message ends with its last output.
#[derive(Debug, thiserror::Error)]
#[error("{cause}{output}")]
pub struct ListenError {
    cause: Cause,
    output: String,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("it answers 404 to GET {path}; name another path in `ready`")]
    NotFound { path: String },
    #[error("it ended with {0}")]
    Exited(String),
    #[error("it did not {awaited} within a minute")]
    TimedOut { awaited: String },
}

impl ListenError {
    pub fn exited(status: ExitStatus, process: &Process) -> Self {
        Self::new(Cause::Exited(status.to_string()), process)
    }

    fn new(cause: Cause, process: &Process) -> Self {
        Self { cause, output: output_tail(&(process.stdout.take() + &process.stderr.take())) }
    }
}

/// A port for a child to bind. It must stay free until then, so it lies outside the range that the kernel
/// assigns to listeners and outgoing connections.
pub fn free_port() -> io::Result<u16> {
    static RECENT: Mutex<VecDeque<u16>> = Mutex::new(VecDeque::new());
    let mut recent = RECENT.lock();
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
    processes: &ProcessSet,
    process: &mut Process,
    port: u16,
    ready: Option<&str>,
    deadline: Deadline,
) -> Result<(), ListenError> {
    let mut awaited = format!("listen on 127.0.0.1:{port}");
    let listening = async {
        while tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_err() {
            tokio::time::sleep(CONNECT_RETRY_INTERVAL).await;
        }
        let Some(path) = ready else { return Ok(()) };
        let url = format!("http://127.0.0.1:{port}{path}");
        awaited = format!("answer GET {path}");
        loop {
            match http_client::for_url(&url)?.get(&url).send().await.map(|reply| reply.status().as_u16()) {
                Ok(404) => return Err(Cause::NotFound { path: path.to_owned() }),
                Ok(status @ 500..) => awaited = format!("get past status {status} for GET {path}"),
                // A page that wants a sign-in still shows that the server is up.
                Ok(_) => return Ok(()),
                Err(_) => {}
            }
            tokio::time::sleep(CONNECT_RETRY_INTERVAL).await;
        }
    };
    let ended = async {
        match processes.wait(process).await {
            // A start command may exit and leave the server running as a daemon.
            Ok(status) if status.success() => {
                while processes.adopt_daemons() {
                    tokio::time::sleep(DAEMON_POLL_INTERVAL).await;
                }
                status.to_string()
            }
            status => status.map_or("an error".to_owned(), |status| status.to_string()),
        }
    };
    let process_sets = [processes];
    let cause = tokio::select! {
        result = listening => match result {
            Ok(()) => return Ok(()),
            Err(cause) => Some(cause),
        },
        ending = ended => Some(Cause::Exited(ending)),
        () = deadline.passed(&process_sets) => None,
    };
    Err(ListenError::new(cause.unwrap_or(Cause::TimedOut { awaited }), process))
}
