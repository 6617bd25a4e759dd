//! What a client sends on one SMTP connection. It is also tried as an operation on a `tcp://` service.

use boundary::{Mail, SmtpSession, SmtpStep, first_word};

pub fn run(input: &str) {
    let mut session = SmtpSession::new(false);
    for line in input.split_inclusive('\n') {
        let reply = match session.receive(line.as_bytes()) {
            SmtpStep::Read => continue,
            SmtpStep::Submit(mail) => {
                let fields = mail.fields();
                assert!(
                    fields.is_none_or(|fields| fields["to"][0].as_str().is_some_and(|to| !to.is_empty()))
                );
                continue;
            }
            SmtpStep::Reply(reply) => reply,
            SmtpStep::LoggedIn(_, reply)
            | SmtpStep::StartTls(reply)
            | SmtpStep::OverLimit(reply, _)
            | SmtpStep::Quit(reply) => reply.to_owned(),
        };
        let last = reply.rsplit("\r\n").next().unwrap_or_default();
        assert!(last[..3].parse::<u16>().is_ok() && last[3..].starts_with(' '), "{reply}");
    }
    arrives_as_it_was_sent(input);
    assert!(first_word(input.as_bytes()).is_none_or(|word| input.contains(word)));
}

fn arrives_as_it_was_sent(text: &str) {
    let (text, mut session) = (format!("{text}\r\n"), SmtpSession::new(false));
    let stuffed = format!("MAIL FROM:<>\r\nRCPT TO:<a@b.test>\r\nDATA\r\n{text}").replace("\n.", "\n..");
    stuffed.split_inclusive('\n').for_each(|line| drop(session.receive(line.as_bytes())));
    let sent =
        Mail { sender: String::new(), recipients: vec!["a@b.test".to_owned()], data: text.into_bytes() };
    sent.fields();
    assert_eq!(session.receive(b".\r\n"), SmtpStep::Submit(sent));
}
