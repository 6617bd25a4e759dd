//! What a command writes: the output folder, saved reports, the terminal and GitHub's annotations.

pub mod folder;
mod github;
mod panic_guard;
pub mod saved;
mod terminal;
pub mod toml_text;

#[cfg(test)]
pub use panic_guard::with_panic_guard;
pub use panic_guard::{PANIC_MESSAGE, judge};
pub use terminal::{eprint, print, set_verbose};
