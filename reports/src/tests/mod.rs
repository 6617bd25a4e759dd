//! For each check, histories that trip it and histories that must not; then verdicts and the gate.

mod annotations;
mod approvals;
mod builder;
mod claims;
mod clean_up;
mod conversations;
mod effects;
mod gate;
mod good_days;
mod hostile_text;
mod overlaps;
mod problems;
mod retries;
mod revisions;
mod sign_off;
mod turns;
mod users;
mod verdicts;
mod voice;
mod waits;
