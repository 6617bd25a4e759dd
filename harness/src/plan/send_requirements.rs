//! What a config must have for a second message to show anything.

use scenarios::fault::Fault;
use scenarios::history::History;
use scenarios::point::Trait;

use crate::project::Subject;

pub fn missing(fault: &Fault, subject: &Subject, baseline: &History) -> Option<&'static str> {
    let config = &subject.project.config;
    let (app, task) = (&config.app, &config.tasks[&subject.task]);
    let first = config.users.keys().next();
    let is_other = fault.user.as_ref().is_some_and(|user| Some(user) != first);
    let names_case = app.next.as_ref().map_or(app.takes("case") && !app.captures("case"), |next| {
        next.mentions("case") || app.takes("case")
    });
    let tells_users = config.tells_users();
    let tells_cases = app.takes("case") || app.captures("case");
    let needs = |has: bool, missing| (!has).then_some(missing);
    let can_continue = needs(
        names_case || app.next.is_some(),
        "a second message cannot reach the same case; pass {case} to `run`, or add `next`",
    );
    let is_approver = |user: &String| app.approver.as_ref() == Some(user);
    let only_approver = fault.user.as_deref() == Some(Fault::OTHER_USER)
        && config.users.len() == 2
        && config.users.keys().skip(1).all(is_approver);
    match (is_other, fault.new_case) {
        (true, false) if only_approver => {
            Some("the only other user is the `approver`, who may see the case; add a third under [users]")
        }
        // A server's new case stands for a new user, unless it is declared to have only one.
        (true, true) => needs(
            tells_users || (tells_cases && app.start.is_some() && config.users.len() != 1),
            "the application cannot tell two users apart; pass {user} to `run`",
        ),
        (true, false) if fault.borrows_session() && app.captures(Fault::SESSION) => needs(
            app.next.as_ref().is_some_and(|next| next.mentions(Fault::SESSION)),
            "no user can name another's session; pass {session} to `next`",
        )
        .or(needs(tells_users, "the application cannot tell two users apart; pass {user} to `run`")),
        (true, false) => {
            needs(tells_users, "the application cannot tell two users apart; pass {user} to `run`")
                .or(needs(names_case, "no user can name another's case; pass {case} to `run` or `next`"))
        }
        (false, true) => {
            needs(tells_cases, "the application cannot tell two cases apart; pass {case} to `run`")
        }
        _ if fault.revises => needs(
            config.revision_of(&subject.task).is_some(),
            "no task revises this one; add a task with `revises`",
        )
        .or(needs(
            !shares_a_count(subject),
            "the task and its revision share a `count`; let each count only its own effect",
        ))
        // A user who is talking says it in the same session.
        .or(can_continue.filter(|_| !baseline.points().any(|point| point.has(Trait::Interruptible)))),
        _ if fault.follow_up => {
            needs(task.follow_up.is_some(), "there is no second message; give the task a `follow_up`")
                .or(can_continue)
        }
        _ if fault.task.as_ref().is_some_and(|other| *other != subject.task) => can_continue,
        _ => needs(
            app.takes("request"),
            "the application cannot tell a repeat from a new request; pass {request} to `run`",
        ),
    }
}

fn shares_a_count(subject: &Subject) -> bool {
    let config = &subject.project.config;
    let counts = |task: &str| {
        let effects = config.tasks[task].effects.values();
        effects
            .filter_map(|effect| Some((effect.counter()?, &effect.json)))
            .filter(|(count, _)| !count.mentions("request"))
    };
    config
        .revision_of(&subject.task)
        .is_some_and(|revision| counts(revision).any(|count| counts(&subject.task).any(|own| own == count)))
}
