//! Google's error envelope.

use boundary::{Frame, Handled, HttpReply};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::json::FieldError;

/// Each HTTP status with its canonical names, the usual one first.
const STATUSES: [(u16, &str); 13] = [
    (400, "INVALID_ARGUMENT"),
    (400, "FAILED_PRECONDITION"),
    (401, "UNAUTHENTICATED"),
    (403, "PERMISSION_DENIED"),
    (404, "NOT_FOUND"),
    (409, "ABORTED"),
    (409, "ALREADY_EXISTS"),
    (429, "RESOURCE_EXHAUSTED"),
    (499, "CANCELLED"),
    (500, "INTERNAL"),
    (501, "UNIMPLEMENTED"),
    (503, "UNAVAILABLE"),
    (504, "DEADLINE_EXCEEDED"),
];

#[derive(Serialize, Deserialize)]
pub(super) struct ApiError {
    code: u16,
    message: String,
    status: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    details: Vec<Value>,
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    error: ApiError,
}

/// The HTTP status of a canonical name, such as `UNAVAILABLE`.
pub(super) fn code_of(status: &str) -> Option<u16> {
    STATUSES.iter().find(|(_, name)| *name == status).map(|(code, _)| *code)
}

impl ApiError {
    pub fn new(code: u16, message: impl Into<String>) -> Self {
        let other = if code < 500 { "INVALID_ARGUMENT" } else { "UNAVAILABLE" };
        let status = STATUSES.iter().find(|(known, _)| *known == code).map_or(other, |(_, name)| name);
        Self { code, message: message.into(), status: status.to_owned(), details: Vec::new() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, message)
    }

    /// A member of the request breaks a rule of its own.
    pub fn violation(place: &str, rule: &str) -> Self {
        Self::invalid(format!("* GenerateContentRequest.{place}: {rule}\n"))
    }

    #[must_use]
    pub fn status(self, status: &str) -> Self {
        Self { status: status.to_owned(), ..self }
    }

    /// `kind` is a message of `google.rpc`, such as `RetryInfo`.
    #[must_use]
    pub fn detail(mut self, kind: &str, mut members: Value) -> Self {
        members["@type"] = format!("type.googleapis.com/google.rpc.{kind}").into();
        self.details.push(members);
        self
    }

    pub fn reply(self) -> HttpReply {
        HttpReply::json(self.code, &Envelope { error: self })
    }

    pub fn into_data(self) -> Frame {
        Frame::json(None, &Envelope { error: self })
    }

    /// As the service breaks off a stream: on several lines, and with no `data:`.
    pub fn into_bare_json(self) -> Frame {
        let data = serde_json::to_string_pretty(&Envelope { error: self }).expect("its keys are strings");
        Frame { name: Some("error"), data, ..Frame::default() }
    }
}

impl From<FieldError> for ApiError {
    fn from(error: FieldError) -> Self {
        match error {
            FieldError::Missing(place) => Self::violation(&place, &format!("{place} is not specified")),
            FieldError::WrongType(place, expected) => {
                Self::invalid(format!("Invalid value at '{place}': expected {expected}"))
            }
        }
    }
}

impl From<ApiError> for Handled {
    fn from(error: ApiError) -> Self {
        Self::Now(error.reply())
    }
}

/// Repeats a fault's retry hint in the body, which is where the service gives one.
pub(super) fn add_retry_info(reply: &mut HttpReply) {
    let Some(seconds) = reply.headers.get("retry-after").and_then(|value| value.to_str().ok()) else {
        return;
    };
    if let Ok(Envelope { error }) = serde_json::from_slice(&reply.body) {
        reply.body = error.detail("RetryInfo", json!({"retryDelay": format!("{seconds}s")})).reply().body;
    }
}
