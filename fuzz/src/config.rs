//! A config.

use scenarios::config::Config;
use scenarios::placeholders::Placeholders;
use scenarios::source::Source;

pub fn run(input: &str) {
    let source = Source::new("it.toml", input).with_default_table("app", "run = ['it']");
    let config = match Config::parse(&source) {
        Ok(config) => config,
        Err(error) => return assert!(error.0.starts_with("error"), "{error}"),
    };
    // Each history embeds the config, and is judged by what it reads back.
    let saved = serde_json::to_string(&config).expect("JSON");
    assert_eq!(serde_json::from_str::<Config>(&saved).expect("a saved config opens"), config);

    config.shared_state();
    for (name, task) in &config.tasks {
        assert!(!config.before(name).contains(&name.as_str()));
        assert_eq!(task.filled(&Placeholders::default()).moves().count(), task.moves().count());
    }
}
