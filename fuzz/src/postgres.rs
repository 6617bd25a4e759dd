//! The messages of one PostgreSQL connection, one a line: `>` from the client or `<` from the server, the
//! type, and the body with `~` for a zero byte. Any other line is bytes of the client's with no frame around them.

use boundary::postgres::{Session, next_frame};

pub fn run(input: &str) {
    let mut session = Session::default();
    for line in input.lines() {
        let bytes = line.replace('~', "\0").into_bytes();
        let sent = match &bytes[..] {
            [b'>' | b'<', kind, body @ ..] => {
                [&[*kind][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
            }
            _ => bytes.clone(),
        };
        let (mut buffer, mut framed) = (sent[..].into(), Vec::new());
        while let Ok(Some(frame)) = next_frame(&mut buffer) {
            framed.extend_from_slice(&frame);
            if line.starts_with('<') {
                session.received(&frame);
                continue;
            }
            let command = session.read(&frame);
            if let Some(changes) = session.commit_by(&command).filter(|_| !session.is_busy()) {
                assert!(session.may_commit(&command), "a commit would pass unseen: {line}");
                assert!(!changes.writes.is_empty(), "a commit has no name: {line}");
            }
            session.sent(command);
        }
        // What is forwarded is what came.
        assert_eq!([&framed[..], &buffer[..]].concat(), sent);
    }
}
