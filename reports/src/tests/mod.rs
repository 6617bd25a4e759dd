//! For each check, histories that trip it and histories that must not; then verdicts and the gate.

mod claims;
mod conversations;
mod effects;
mod hostile_text;
mod sign_off;
mod turns;
mod users;
mod verdicts;
