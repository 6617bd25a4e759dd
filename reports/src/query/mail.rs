//! Mail, which its server neither deduplicates nor lets the sender read back.

use scenarios::history::{Outcome, Request};

use super::Run;

impl Run<'_> {
    pub fn is_mail_service(&self, name: Option<&String>) -> bool {
        self.header.config.is_mail_service(name)
    }

    pub fn is_mail(&self, request: &Request) -> bool {
        self.is_mail_service(request.point.service.as_ref())
    }

    /// Whether the application cannot know if an effect's mail was sent. No correct one then claims `finished`.
    pub fn has_mail_in_doubt(&self) -> bool {
        let mut mails =
            self.requests().filter(|(_, sent)| !sent.point.effects.is_empty() && self.is_mail(sent));
        mails.any(|(seq, _)| self.reply_to(seq).is_none_or(|(_, reply)| reply.outcome == Outcome::Unknown))
    }
}
