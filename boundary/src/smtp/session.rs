//! The server's side of one SMTP connection, with no I/O.

use mail_parser::decoders::base64::base64_decode;
use scenarios::limits::{MAIL, MAIL_LINE, MAIL_RECIPIENTS};
use smtp_proto::{AUTH_LOGIN, AUTH_PLAIN, AUTH_XOAUTH2, Error, Request};

use super::message::Mail;

const OK: &str = "250 2.0.0 OK";
const LOGGED_IN: &str = "235 2.7.0 Authenticated";

/// What the connection is to do next. A reply has no line end.
#[derive(Debug, PartialEq)]
pub enum SmtpStep {
    Read,
    Reply(String),
    /// Note the secret in all these spellings, and reply.
    LoggedIn(Vec<String>, &'static str),
    /// Reply, and begin TLS.
    StartTls(&'static str),
    /// Reply with what becomes of the message.
    Submit(Mail),
    /// Reply with the first text. The second says which of faultdrill's limits was passed.
    OverLimit(&'static str, String),
    /// Reply, and close.
    Quit(&'static str),
}

#[derive(Default)]
enum Awaiting {
    #[default]
    Command,
    UserName,
    Password,
    /// The message so far, or none once it is too large.
    Data(Option<Vec<u8>>),
}

#[derive(Default)]
pub struct SmtpSession {
    is_tls: bool,
    awaiting: Awaiting,
    /// The last piece had no line end.
    in_line: bool,
    sender: Option<String>,
    recipients: Vec<String>,
}

fn reply(text: &str) -> SmtpStep {
    SmtpStep::Reply(text.to_owned())
}

fn too_large() -> SmtpStep {
    SmtpStep::OverLimit("552 5.3.4 Message too large", format!("a mail is over faultdrill's limit of {MAIL}"))
}

impl SmtpSession {
    pub const GREETING: &str = "220 localhost ESMTP faultdrill";

    pub fn new(is_tls: bool) -> Self {
        Self { is_tls, ..Self::default() }
    }

    /// `piece` is a line with its end, or the next [`MAIL_LINE`] bytes of a longer one.
    pub fn receive(&mut self, piece: &[u8]) -> SmtpStep {
        let begins_line = !std::mem::replace(&mut self.in_line, !piece.ends_with(b"\n"));
        match std::mem::take(&mut self.awaiting) {
            Awaiting::Data(data) => self.add_data(data, piece, begins_line),
            _ if self.in_line => SmtpStep::Read,
            _ if !begins_line => SmtpStep::OverLimit(
                "500 5.5.2 Line too long",
                format!("an SMTP command is over faultdrill's limit of {MAIL_LINE} bytes"),
            ),
            Awaiting::Command => self.command(piece),
            _ if piece.trim_ascii() == b"*" => reply("501 5.7.0 Authentication cancelled"),
            Awaiting::UserName => self.ask_for_password(),
            Awaiting::Password => logged_in(piece.trim_ascii()),
        }
    }

    fn command(&mut self, line: &[u8]) -> SmtpStep {
        match Request::parse(&mut line.iter()) {
            Ok(Request::Ehlo { .. }) => {
                self.reset();
                let tls = if self.is_tls { "" } else { "250-STARTTLS\r\n" };
                SmtpStep::Reply(format!(
                    "250-localhost\r\n250-PIPELINING\r\n250-SIZE {}\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n{tls}\
                     250-ENHANCEDSTATUSCODES\r\n250 AUTH PLAIN LOGIN XOAUTH2",
                    MAIL.bytes()
                ))
            }
            Ok(Request::Helo { .. } | Request::Rset) => {
                self.reset();
                reply(OK)
            }
            Ok(Request::StartTls) if self.is_tls => reply("503 5.5.1 TLS is already active"),
            Ok(Request::StartTls) => {
                *self = Self::new(true);
                SmtpStep::StartTls("220 2.0.0 Ready for TLS")
            }
            Ok(Request::Auth { mechanism, initial_response }) => self.log_in(mechanism, &initial_response),
            Ok(Request::Mail { .. }) if self.sender.is_some() => reply("503 5.5.1 Sender already given"),
            Ok(Request::Mail { from }) if from.size > MAIL.bytes() => too_large(),
            Ok(Request::Mail { from }) => {
                self.sender = Some(from.address.into_owned());
                reply(OK)
            }
            Ok(Request::Rcpt { .. }) if self.sender.is_none() => reply("503 5.5.1 MAIL comes first"),
            Ok(Request::Rcpt { .. }) if self.recipients.len() >= MAIL_RECIPIENTS => SmtpStep::OverLimit(
                "452 4.5.3 Too many recipients",
                format!("a mail has more recipients than faultdrill's limit of {MAIL_RECIPIENTS}"),
            ),
            Ok(Request::Rcpt { to }) if to.address.is_empty() => reply("501 5.1.3 Bad address"),
            Ok(Request::Rcpt { to }) => {
                self.recipients.push(to.address.into_owned());
                reply(OK)
            }
            Ok(Request::Data) if self.recipients.is_empty() => reply("503 5.5.1 RCPT comes first"),
            Ok(Request::Data) => {
                self.awaiting = Awaiting::Data(Some(Vec::new()));
                reply("354 End the message with a dot on a line of its own")
            }
            Ok(Request::Noop { .. }) => reply(OK),
            Ok(Request::Vrfy { .. }) => reply("252 2.1.5 Any address is accepted"),
            Ok(Request::Quit) => SmtpStep::Quit("221 2.0.0 Bye"),
            Ok(_) => reply("502 5.5.1 Not implemented"),
            Err(Error::UnknownCommand) => reply("500 5.5.1 Unknown command"),
            Err(Error::InvalidSenderAddress | Error::InvalidRecipientAddress) => {
                reply("501 5.1.3 Bad address")
            }
            Err(_) => reply("501 5.5.4 Syntax error"),
        }
    }

    fn log_in(&mut self, mechanism: u64, response: &str) -> SmtpStep {
        match (mechanism, response) {
            (AUTH_LOGIN, "") => {
                self.awaiting = Awaiting::UserName;
                reply("334 VXNlcm5hbWU6")
            }
            (AUTH_LOGIN, _) => self.ask_for_password(),
            (AUTH_PLAIN | AUTH_XOAUTH2, "") => {
                self.awaiting = Awaiting::Password;
                reply("334 ")
            }
            (AUTH_PLAIN | AUTH_XOAUTH2, _) => logged_in(response.as_bytes()),
            _ => reply("504 5.5.4 Unknown mechanism"),
        }
    }

    fn ask_for_password(&mut self) -> SmtpStep {
        self.awaiting = Awaiting::Password;
        reply("334 UGFzc3dvcmQ6")
    }

    fn add_data(&mut self, data: Option<Vec<u8>>, piece: &[u8], begins_line: bool) -> SmtpStep {
        if begins_line && matches!(piece, b".\r\n" | b".\n") {
            let (sender, recipients) = self.reset();
            return data.map_or_else(too_large, |data| SmtpStep::Submit(Mail { sender, recipients, data }));
        }
        let piece = piece.strip_prefix(b".").filter(|_| begins_line).unwrap_or(piece);
        let mut data = data.filter(|data| data.len() + piece.len() <= MAIL.bytes());
        data.iter_mut().for_each(|data| data.extend_from_slice(piece));
        self.awaiting = Awaiting::Data(data);
        SmtpStep::Read
    }

    /// Ends the transaction, and returns its envelope.
    fn reset(&mut self) -> (String, Vec<String>) {
        (self.sender.take().unwrap_or_default(), std::mem::take(&mut self.recipients))
    }
}

/// In each mechanism the secret is the last part of the response.
fn logged_in(response: &[u8]) -> SmtpStep {
    let decoded = base64_decode(response).unwrap_or_default();
    let decoded = String::from_utf8_lossy(&decoded);
    let secret = decoded.split(['\0', '\x01']).rfind(|part| !part.is_empty()).unwrap_or_default();
    let secret = secret.strip_prefix("auth=Bearer ").unwrap_or(secret);
    SmtpStep::LoggedIn(vec![secret.to_owned(), String::from_utf8_lossy(response).into_owned()], LOGGED_IN)
}
