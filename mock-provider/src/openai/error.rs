//! OpenAI's error envelope, and the refusals that Responses, Conversations and Chat Completions share.

use boundary::{Handled, HttpReply};
use serde::Serialize;

use crate::json::FieldError;

pub(crate) const INVALID_REQUEST: &str = "invalid_request_error";

#[derive(Debug, Clone, Serialize)]
pub(crate) struct ErrorObject {
    pub message: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub param: Option<String>,
    pub code: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct ApiError {
    #[serde(skip)]
    pub status: u16,
    pub error: ErrorObject,
}

impl ApiError {
    pub fn new(status: u16, kind: &'static str, message: impl Into<String>) -> Self {
        Self { status, error: ErrorObject { message: message.into(), kind, param: None, code: None } }
    }

    /// A refusal of the usual type.
    pub fn refused(status: u16, message: impl Into<String>) -> Self {
        Self::new(status, INVALID_REQUEST, message)
    }

    pub fn invalid(param: impl ToString, message: impl Into<String>) -> Self {
        Self::refused(400, message).param(param)
    }

    pub fn missing(param: impl ToString) -> Self {
        FieldError::Missing(param.to_string()).into()
    }

    pub fn wrong_type(param: impl ToString, expected: &'static str) -> Self {
        FieldError::WrongType(param.to_string(), expected).into()
    }

    pub fn wrong_value(param: impl ToString, value: &str, expected: &str) -> Self {
        let param = param.to_string();
        Self::invalid(&param, format!("Invalid '{param}': '{value}'. Expected {expected}."))
            .code("invalid_value")
    }

    #[must_use]
    pub fn code(mut self, code: &str) -> Self {
        self.error.code = Some(code.to_owned());
        self
    }

    #[must_use]
    pub fn param(mut self, param: impl ToString) -> Self {
        self.error.param = Some(param.to_string());
        self
    }

    pub fn reply(&self) -> HttpReply {
        HttpReply::json(self.status, self)
    }
}

impl From<FieldError> for ApiError {
    fn from(error: FieldError) -> Self {
        match error {
            FieldError::Missing(param) => {
                Self::invalid(&param, format!("Missing required parameter: '{param}'."))
                    .code("missing_required_parameter")
            }
            FieldError::WrongType(param, expected) => {
                Self::invalid(&param, format!("Invalid type for '{param}': expected {expected}."))
                    .code("invalid_type")
            }
        }
    }
}

impl From<ApiError> for Handled {
    fn from(error: ApiError) -> Self {
        Self::Now(error.reply())
    }
}
