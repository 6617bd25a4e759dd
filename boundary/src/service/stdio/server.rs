//! One process of an MCP server, and the lines between it and its client.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use scenarios::limits::BODY;
use serde_json::{Value, json};
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
};
use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::service::mcp::{self, ServerMessage};
use crate::service::observer::Observer;
use crate::timing::{CANCELLED_CALL_GRACE, UPSTREAM_REPLY_TIMEOUT};

pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// The next line with its ending, or None at the end of the stream and after a line that is too long.
pub(super) async fn read_line(from: &mut (impl AsyncBufRead + Unpin), observer: &Observer) -> Option<Bytes> {
    let mut line = Vec::new();
    from.take(BODY.bytes() as u64 + 1).read_until(b'\n', &mut line).await.ok()?;
    if line.len() > BODY.bytes() {
        observer
            .record_failure(&format!("a line on its standard streams is over faultdrill's limit of {BODY}"));
        return None;
    }
    (!line.is_empty()).then(|| line.into())
}

/// Writers take turns in the order in which they came, so lines keep their order.
pub(super) struct Outlet(tokio::sync::Mutex<Option<Writer>>);

impl Outlet {
    fn new(writer: Writer) -> Self {
        Self(Some(writer).into())
    }

    /// Returns whether the other side was still there.
    pub async fn write(&self, line: &[u8]) -> bool {
        let mut writer = self.0.lock().await;
        let Some(writer) = writer.as_mut() else { return false };
        writer.write_all(line).await.is_ok()
    }

    /// Closes it after `last`.
    pub async fn close(&self, last: &[u8]) {
        if let Some(mut writer) = self.0.lock().await.take() {
            writer.write_all(last).await.ok();
            writer.shutdown().await.ok();
        }
    }
}

struct Pending {
    ids: Vec<Value>,
    answer: oneshot::Sender<Bytes>,
    cancelled: CancellationToken,
}

/// Why a request has no answer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum NoAnswer {
    /// The server had gone before it.
    Undelivered,
    Ended,
    Cancelled,
    TimedOut,
}

pub(super) struct Streams {
    pub to_server: Outlet,
    pub to_client: Outlet,
    pending: Mutex<Vec<Pending>>,
    /// The server has closed its standard output.
    pub ended: CancellationToken,
    /// A fault has made the server look dead to its client.
    pub cut_off: CancellationToken,
}

impl Streams {
    /// Sends a request, and takes its answer out of what the server writes.
    pub async fn ask(&self, line: &[u8], ids: Vec<Value>) -> Result<Bytes, NoAnswer> {
        let ((answer, answered), cancelled) = (oneshot::channel(), CancellationToken::new());
        self.pending.lock().push(Pending { ids, answer, cancelled: cancelled.clone() });
        let asked = async {
            if self.ended.is_cancelled() || !self.to_server.write(line).await {
                return Err(NoAnswer::Undelivered);
            }
            tokio::select! {
                biased;
                Ok(answer) = answered => Ok(answer),
                () = self.ended.cancelled() => Err(NoAnswer::Ended),
                () = async { cancelled.cancelled().await; sleep(CANCELLED_CALL_GRACE).await } => {
                    Err(NoAnswer::Cancelled)
                }
            }
        };
        tokio::time::timeout(UPSTREAM_REPLY_TIMEOUT, asked).await.unwrap_or(Err(NoAnswer::TimedOut))
    }

    pub fn note_cancel(&self, id: &Value) {
        self.pending
            .lock()
            .iter()
            .filter(|each| each.ids.contains(id))
            .for_each(|each| each.cancelled.cancel());
    }

    async fn read_server(&self, output: Reader, observer: &Observer) {
        let mut output = BufReader::new(output);
        while let Some(line) = read_line(&mut output, observer).await {
            match ServerMessage::read(&line) {
                // Or the server would never finish the calls that it still has.
                ServerMessage::Question(id) if self.cut_off.is_cancelled() => {
                    let error = json!({"code": mcp::error_code(500), "message": "The client has gone"});
                    self.to_server.write(format!("{}\n", mcp::error_answer(&id, &error)).as_bytes()).await;
                }
                message => {
                    if self.take_asker(&message).is_none_or(|asker| asker.send(line.clone()).is_err()) {
                        self.to_client.write(&line).await;
                    }
                }
            }
        }
        self.ended.cancel();
    }

    fn take_asker(&self, message: &ServerMessage) -> Option<oneshot::Sender<Bytes>> {
        let mut pending = self.pending.lock();
        pending.retain(|each| !each.answer.is_closed());
        let at = pending.iter().position(|each| message.answers(&each.ids))?;
        Some(pending.remove(at).answer)
    }
}

/// Dropping it kills the process. So one that is cut off lives until its calls are done, held ones included.
pub(super) struct Server {
    pub streams: Arc<Streams>,
    kill: Box<dyn Fn() + Send + Sync>,
}

impl Server {
    pub fn new(
        to_client: Writer,
        (input, output): (Writer, Reader),
        kill: Box<dyn Fn() + Send + Sync>,
        observer: Arc<Observer>,
    ) -> Arc<Self> {
        let streams = Arc::new(Streams {
            to_server: Outlet::new(input),
            to_client: Outlet::new(to_client),
            pending: Mutex::default(),
            ended: CancellationToken::new(),
            cut_off: CancellationToken::new(),
        });
        let own = streams.clone();
        tokio::spawn(async move { own.read_server(output, &observer).await });
        Arc::new(Self { streams, kill })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if !self.streams.ended.is_cancelled() {
            (self.kill)();
        }
    }
}
