//! A mail's fields, as its recipients would read them.

use mail_parser::{Header, HeaderName, HeaderValue, Message, MessageParser, MimeHeaders};
use scenarios::limits::MAIL_PARTS;
use serde_json::{Map, Value, json};

/// A message, with its envelope.
#[derive(Debug, PartialEq)]
pub struct Mail {
    pub sender: String,
    pub recipients: Vec<String>,
    pub data: Vec<u8>,
}

/// These have a field of their own, only describe the encoding, or differ between two sendings of one mail.
const LEFT_OUT: [HeaderName<'static>; 10] = [
    HeaderName::From,
    HeaderName::To,
    HeaderName::Cc,
    HeaderName::Bcc,
    HeaderName::Subject,
    HeaderName::Date,
    HeaderName::MessageId,
    HeaderName::MimeVersion,
    HeaderName::ContentType,
    HeaderName::ContentTransferEncoding,
];

impl Mail {
    /// None if it has more than [`MAIL_PARTS`]. Messages inside each other are dropped recursively, so
    /// they are counted before they are parsed.
    pub fn fields(&self) -> Option<Value> {
        let begins_part =
            |line: &&[u8]| line.get(..13).is_some_and(|name| name.eq_ignore_ascii_case(b"content-type:"));
        if self.data.split(|byte| *byte == b'\n').filter(begins_part).count() > MAIL_PARTS {
            return None;
        }
        let parser = MessageParser::new().with_minimal_headers().with_address_headers().default_header_text();
        let message = parser
            .parse(&self.data)
            .filter(|message| message.parts.first().is_some_and(|top| !top.headers.is_empty()));
        let author = message.as_ref().and_then(|message| message.from()?.first()?.address());
        let mut fields = json!({"from": author.unwrap_or(&self.sender), "to": self.recipients});
        match &message {
            Some(message) => add_content(message, &mut fields),
            None => fields["text"] = plain(&String::from_utf8_lossy(&self.data)),
        }
        Some(fields)
    }
}

fn plain(text: &str) -> Value {
    text.replace("\r\n", "\n").trim().into()
}

fn add_content(message: &Message<'_>, fields: &mut Value) {
    let texts = (0..message.text_body_count()).filter_map(|at| message.body_text(at));
    fields["subject"] = message.subject().unwrap_or_default().into();
    fields["text"] = plain(&texts.collect::<Vec<_>>().join("\n"));
    if let Some(html) = message.html_bodies().find(|part| part.is_text_html()) {
        fields["html"] = plain(html.text_contents().unwrap_or_default());
    }
    let headers = message.headers().iter().filter(|header| !LEFT_OUT.contains(&header.name));
    fields["headers"] = headers.filter_map(name_and_text).collect::<Map<_, _>>().into();
    let files =
        message.attachments().map(|file| json!({"name": file.attachment_name(), "bytes": file.len()}));
    fields["attachments"] = files.collect();
}

fn name_and_text(header: &Header<'_>) -> Option<(String, Value)> {
    let text = match &header.value {
        HeaderValue::Address(addresses) => addresses.first()?.address(),
        value => value.as_text(),
    };
    Some((header.name.as_str().to_lowercase(), text?.into()))
}
