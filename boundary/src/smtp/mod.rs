//! A mail server. Each message is one operation, which reaches the fault layer at its final dot.

mod endpoint;
mod message;
mod session;

use std::io;
use std::sync::Arc;

pub use endpoint::smtp_reply;
use endpoint::{MailEndpoint, NO_REPLY};
use http::{HeaderMap, Method};
pub use message::Mail;
use scenarios::history::{EntryKind, Notice};
use scenarios::limits::{MAIL_LINE, MAIL_PARTS};
pub use session::{SmtpSession, SmtpStep};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use crate::endpoint::Endpoint;
use crate::fault_layer::{Answer, FaultLayer};
use crate::message::HttpRequest;
use crate::runtime::Runtime;
use crate::transport::{HANDSHAKE, Listener, acceptor, record_failed_handshake};

/// A shorter password may be an ordinary word, which the history would then lose everywhere.
const SHORTEST_SECRET: usize = 8;

struct Server {
    runtime: Runtime,
    service: Arc<dyn Endpoint>,
    layer: Arc<FaultLayer>,
    tls: TlsAcceptor,
}

/// `service` gets each message as the request `SMTP DATA`, with its fields as JSON. With `is_tls`, each
/// connection begins with a handshake.
pub fn listen_smtp(runtime: &Runtime, service: Arc<dyn Endpoint>, is_tls: bool) -> io::Result<Listener> {
    let layer = FaultLayer::new(runtime, MailEndpoint::new(&service));
    let server = Arc::new(Server { runtime: runtime.clone(), service, layer, tls: acceptor(&[], &[])? });
    Listener::tcp(runtime, move |stream, number| {
        let server = server.clone();
        async move { server.serve(stream, number, is_tls).await }
    })
}

async fn send(stream: &mut (impl AsyncWrite + Unpin), reply: &str) -> io::Result<()> {
    stream.write_all(format!("{reply}\r\n").as_bytes()).await?;
    stream.flush().await
}

impl Server {
    async fn serve(&self, mut stream: TcpStream, number: u64, is_tls: bool) -> io::Result<()> {
        if !is_tls {
            send(&mut stream, SmtpSession::GREETING).await?;
            let mut first = [0];
            if stream.peek(&mut first).await? == 1 && first == [HANDSHAKE] {
                let text = "the application began TLS at once with a mail service; give that service kind = \"smtps\"";
                self.runtime.record(EntryKind::Notice { about: Notice::Mishap, text: text.to_owned() });
                return Ok(());
            }
            if !self.converse(&mut stream, number, false).await? {
                return Ok(());
            }
        }
        let accepted = self.tls.accept(stream).await;
        let mut stream = accepted.inspect_err(|error| record_failed_handshake(error, None, &*self.layer))?;
        if is_tls {
            send(&mut stream, SmtpSession::GREETING).await?;
        }
        self.converse(&mut stream, number, true).await?;
        stream.shutdown().await
    }

    /// Returns whether TLS is to follow.
    async fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        number: u64,
        is_tls: bool,
    ) -> io::Result<bool> {
        let (mut stream, mut session, mut piece) =
            (BufReader::new(stream), SmtpSession::new(is_tls), Vec::new());
        loop {
            piece.clear();
            if (&mut stream).take(MAIL_LINE as u64).read_until(b'\n', &mut piece).await? == 0 {
                return Ok(false);
            }
            let reply = match session.receive(&piece) {
                SmtpStep::Read => continue,
                SmtpStep::Reply(reply) => reply,
                SmtpStep::LoggedIn(secrets, reply) => {
                    let distinctive = secrets.iter().filter(|secret| secret.len() >= SHORTEST_SECRET);
                    distinctive.for_each(|secret| self.runtime.secrets().learn("password", secret));
                    reply.to_owned()
                }
                SmtpStep::OverLimit(reply, text) => self.over_limit(reply, text),
                SmtpStep::StartTls(reply) => return send(&mut stream, reply).await.map(|()| true),
                SmtpStep::Quit(reply) => return send(&mut stream, reply).await.map(|()| false),
                SmtpStep::Submit(mail) => match self.submit(mail, number, &mut stream).await {
                    Some(reply) => reply,
                    None => return Ok(false),
                },
            };
            send(&mut stream, &reply).await?;
        }
    }

    /// The reply to the final dot. With none, the connection closes.
    async fn submit(&self, mail: Mail, number: u64, stream: &mut (impl AsyncRead + Unpin)) -> Option<String> {
        let Some(fields) = mail.fields() else {
            let text = format!("a mail has more parts than faultdrill's limit of {MAIL_PARTS}");
            return Some(self.over_limit("552 5.3.4 Too many parts", text));
        };
        let method = Method::from_bytes(b"SMTP").expect("it is a token");
        let request = HttpRequest::new(method, "DATA", HeaderMap::new(), fields.to_string().into());
        match self.layer.with_endpoint(MailEndpoint::new(&self.service)).submit(request, number).await {
            Answer::Reply(reply) => {
                let code = reply.code.filter(|code| &**code != NO_REPLY)?;
                Some(format!("{code} {}", String::from_utf8_lossy(&reply.body)))
            }
            Answer::Stall => {
                tokio::io::copy(stream, &mut tokio::io::sink()).await.ok();
                None
            }
            Answer::Cut(_) | Answer::Close => None,
        }
    }

    fn over_limit(&self, reply: &str, text: String) -> String {
        self.runtime.record(EntryKind::Trouble { text });
        reply.to_owned()
    }
}
