//! The frames of PostgreSQL's protocol. They are forwarded as they came, and decoded only to be read.

use std::io;

use bytes::BytesMut;
pub use pgwire::messages::copy::{
    MESSAGE_TYPE_BYTE_COPY_DONE as COPY_DONE, MESSAGE_TYPE_BYTE_COPY_FAIL as COPY_FAIL,
    MESSAGE_TYPE_BYTE_COPY_IN_RESPONSE as COPY_IN_RESPONSE,
};
pub use pgwire::messages::data::{
    MESSAGE_TYPE_BYTE_DATA_ROW as DATA_ROW, MESSAGE_TYPE_BYTE_NO_DATA as NO_DATA,
    MESSAGE_TYPE_BYTE_ROW_DESCRITION as ROW_DESCRIPTION,
};
pub use pgwire::messages::extendedquery::{
    MESSAGE_TYPE_BYTE_BIND as BIND, MESSAGE_TYPE_BYTE_BIND_COMPLETE as BIND_COMPLETE,
    MESSAGE_TYPE_BYTE_CLOSE as CLOSE, MESSAGE_TYPE_BYTE_CLOSE_COMPLETE as CLOSE_COMPLETE,
    MESSAGE_TYPE_BYTE_DESCRIBE as DESCRIBE, MESSAGE_TYPE_BYTE_EXECUTE as EXECUTE,
    MESSAGE_TYPE_BYTE_PARSE as PARSE, MESSAGE_TYPE_BYTE_PARSE_COMPLETE as PARSE_COMPLETE,
    MESSAGE_TYPE_BYTE_PORTAL_SUSPENDED as PORTAL_SUSPENDED, MESSAGE_TYPE_BYTE_SYNC as SYNC,
};
pub use pgwire::messages::response::{
    MESSAGE_TYPE_BYTE_COMMAND_COMPLETE as COMMAND_COMPLETE,
    MESSAGE_TYPE_BYTE_EMPTY_QUERY_RESPONSE as EMPTY_QUERY, MESSAGE_TYPE_BYTE_ERROR_RESPONSE as ERROR,
    MESSAGE_TYPE_BYTE_NOTIFICATION_RESPONSE as NOTIFICATION, MESSAGE_TYPE_BYTE_READY_FOR_QUERY as READY,
};
pub use pgwire::messages::simplequery::MESSAGE_TYPE_BYTE_QUERY as QUERY;
pub use pgwire::messages::startup::{
    MESSAGE_TYPE_BYTE_BACKEND_KEY_DATA as BACKEND_KEY, MESSAGE_TYPE_BYTE_PARAMETER_STATUS as PARAMETER_STATUS,
};
use pgwire::messages::{DecodeContext, Message};
use scenarios::limits::BODY;

/// The call of a function by its id, which large objects use.
pub const FUNCTION_CALL: u8 = b'F';
/// The type and the length, which precede a frame's body.
pub const HEAD: usize = 5;
/// How much is read at once, and how much may wait for a slow reader.
pub const BUFFER: usize = 16 * 1024;

/// Takes the first frame off `buffer`, if all of it has come.
pub fn next_frame(buffer: &mut BytesMut) -> io::Result<Option<BytesMut>> {
    let Some([_, length @ ..]) = buffer.first_chunk::<HEAD>() else { return Ok(None) };
    match u32::from_be_bytes(*length) as usize {
        ..4 => Err(io::ErrorKind::InvalidData.into()),
        length if length > BODY.bytes() => Err(too_large()),
        length => Ok((buffer.len() > length).then(|| buffer.split_to(length + 1))),
    }
}

pub fn too_large() -> io::Error {
    let text = format!("a message or a held result is over faultdrill's limit of {BODY}");
    io::Error::new(io::ErrorKind::FileTooLarge, text)
}

/// None for a malformed frame, which is for the server to refuse.
pub fn decode<T: Message>(frame: &[u8]) -> Option<T> {
    T::decode(&mut BytesMut::from(frame), &DecodeContext::default()).ok()?
}

pub fn encode(message: &impl Message, buffer: &mut BytesMut) {
    message.encode(buffer).expect("our own messages are short");
}

/// `buffer`, with room for a read.
pub fn with_room(buffer: &mut BytesMut) -> &mut BytesMut {
    if buffer.capacity() - buffer.len() < BUFFER / 4 {
        buffer.reserve(BUFFER);
    }
    buffer
}

/// A read or a write of no bytes is the end of its connection.
pub fn progress(moved: io::Result<usize>) -> io::Result<()> {
    if moved? == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
}
