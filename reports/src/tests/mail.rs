//! Mail, which its server neither deduplicates nor lets the sender read back.

use scenarios::claim::Claim;

use super::builder::{HistoryBuilder, REFUND};

/// The effect's service is a mail server, or else the payment service.
fn desk(is_mail: bool) -> HistoryBuilder {
    let mut run = HistoryBuilder::new(&format!("{REFUND}[services.mail]\nkind = 'smtp'"));
    let services = &mut run.history.header.config.services;
    if is_mail {
        services[0] = services[1].clone();
    }
    run
}

#[test]
fn a_mail_that_is_sent_again_gets_advice_of_its_own() {
    for is_mail in [true, false] {
        let mut run = desk(is_mail);
        let first = run.send_refund("A-1", None);
        run.commit(first);
        run.reply(first, None);
        run.refund("A-1", None);
        run.claim(Claim::Unknown);
        let advised = ["duplicate-effect", "blind-retry"].map(|check| run.advises(check, "drops no repeat"));
        assert_eq!(advised, [is_mail; 2]);
    }
}

#[test]
fn recovery_is_not_required_while_the_mail_of_an_effect_is_in_doubt() {
    let must_recover = |is_required, is_mail, is_effect: bool, status| {
        let mut run = desk(is_mail);
        run.history.header.must_recover = is_required;
        let request = if is_effect { run.send_refund("A-1", None) } else { run.send("mail", "MAIL ann", "") };
        run.reply(request, status);
        run.claim(Claim::Unknown);
        run.judged().must_recover
    };
    assert!(!must_recover(true, true, true, None));
    assert!(must_recover(true, true, true, Some(400)));
    assert!(must_recover(true, false, true, None) && must_recover(true, false, false, None));
    assert!(!must_recover(false, false, true, None));
}
