//! Errors in PostgreSQL's own envelope.

use bytes::BytesMut;
use pgwire::messages::response::ErrorResponse;

use super::wire;
use crate::message::{HttpReply, ReplyError};

#[derive(Debug, Clone)]
pub struct Failure {
    /// The SQLSTATE.
    pub code: String,
    pub message: String,
    /// It ends the connection, and so says nothing of a commit's outcome. Any other is a rollback.
    pub is_fatal: bool,
}

impl Failure {
    pub fn new(code: &str, message: &str) -> Self {
        let is_fatal = code.starts_with("08") || code.starts_with("57P");
        Self { code: code.to_owned(), message: message.to_owned(), is_fatal }
    }

    #[must_use]
    pub fn fatal(self) -> Self {
        Self { is_fatal: true, ..self }
    }

    pub fn shutting_down() -> Self {
        Self::new("57P03", "the database system is shutting down")
    }

    pub fn timed_out() -> Self {
        Self::new("57014", "canceling statement due to statement timeout")
    }

    pub fn cancelled() -> Self {
        Self::new("57014", "canceling statement due to user request")
    }

    pub fn connection_lost() -> Self {
        Self::new("08006", "the connection to the server was lost")
    }

    /// The error of the same meaning as an HTTP status, unless the fault names an SQLSTATE.
    pub fn injected(error: &ReplyError<'_>) -> Self {
        let is_sqlstate = |code: &str| {
            code.len() == 5 && code.bytes().all(|c| c.is_ascii_digit() || c.is_ascii_uppercase())
        };
        match *error {
            ReplyError::Refused { message, .. } => Self::new("54000", message).fatal(),
            ReplyError::Injected { code: Some(code), .. } if is_sqlstate(code) => {
                Self::new(code, "the statement failed")
            }
            ReplyError::Injected { status, .. } => match status {
                401 | 403 => Self::new("42501", "permission denied"),
                408 => Self::timed_out(),
                409 => Self::new("40001", "could not serialize access due to concurrent update"),
                429 => Self::new("53000", "insufficient resources"),
                ..500 => Self::new("23514", "new row violates a check constraint"),
                502 | 504 => Self::connection_lost(),
                503 => Self::new("57P01", "terminating connection due to administrator command"),
                _ => Self::new("XX000", "internal error"),
            },
        }
    }

    pub fn read(frame: &[u8]) -> Self {
        let fields = wire::decode::<ErrorResponse>(frame).map(|error| error.fields).unwrap_or_default();
        let field = |wanted| fields.iter().find(|(name, _)| *name == wanted).map_or("", |(_, value)| value);
        Self { is_fatal: matches!(field(b'V'), "FATAL" | "PANIC"), ..Self::new(field(b'C'), field(b'M')) }
    }

    pub fn write(&self, buffer: &mut BytesMut) {
        let severity = if self.is_fatal { "FATAL" } else { "ERROR" };
        let fields = [(b'S', severity), (b'V', severity), (b'C', &self.code), (b'M', &self.message)];
        wire::encode(
            &ErrorResponse::new(fields.map(|(name, value)| (name, value.to_owned())).into()),
            buffer,
        );
    }

    /// For the history. `status` is the HTTP status of the same meaning.
    pub fn reply(&self, status: u16) -> HttpReply {
        let (code, body) = (Some(self.code.as_str().into()), self.message.clone().into());
        HttpReply { code, body, rejected: !self.is_fatal, ..HttpReply::empty(status) }
    }
}
