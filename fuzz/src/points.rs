//! A scenario file, and points as JSON Lines.

use scenarios::point::Point;
use scenarios::scenario::Scenario;
use scenarios::source::Source;

pub fn run(input: &str) {
    let (text, lines) = super::parts(input);
    let parse = |text: &str| Scenario::parse("it", &Source::new("it.toml", text), None);
    let Ok(scenario) = parse(text) else { return };
    // `replay` reads a scenario back both ways.
    assert_eq!(parse(&scenario.to_toml()).expect("a saved scenario opens"), scenario);
    let saved = serde_json::to_string(&scenario.faults).expect("JSON");
    assert_eq!(serde_json::from_str::<Vec<_>>(&saved).ok(), Some(scenario.faults.clone()));

    let points: Vec<Point> = lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    for fault in &scenario.faults {
        assert!(!fault.at.to_string().is_empty());
        for point in &points {
            assert!(!fault.matches(point) || fault.at.selects(point), "{point}");
        }
    }
}
