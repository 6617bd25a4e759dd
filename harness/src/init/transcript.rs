//! Takes the task from a saved conversation, and says which turn it took.

mod masking;

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use mock_provider::{Choice, Documents, Saved, SavedTurn};
use reports::printable;
use scenarios::secrets::Secrets;
use scenarios::{limits, text_file};

use crate::cassettes::file::{self, Exchange};
use crate::cassettes::{har, model_requests};
use crate::output::print;

const FORMATS: &str = "--from reads a list of messages with `role` and `content`, alone or under any key, a \
                       Codex rollout, OpenTelemetry GenAI spans, or a VCR or HAR recording";

pub fn read_turn(path: &Path) -> Result<SavedTurn> {
    let name = path.display();
    let text = text_file::read(path, limits::SAVED_FILE).map_err(|error| match error.kind() {
        ErrorKind::InvalidData => anyhow!("{error}; unpack an archive first, and export protobuf as JSON"),
        _ => error.into(),
    });
    let (text, secrets) = (text.with_context(|| format!("cannot read {name}"))?, Secrets::default());
    let Choice { mut turn, mut notes } = choose(&text, &secrets)
        .map_err(|error| anyhow!("cannot make a task of {name}: {}", secrets.mask(&format!("{error:#}"))))?;
    if masking::mask(&secrets, &mut turn) {
        notes.push(
            "The turn held credentials; put test values where the config says [masked:...].".to_owned(),
        );
    }
    let lines: Vec<String> = notes.iter().map(|note| printable(&secrets.mask(note)) + "\n").collect();
    print(&format!("{} {}", printable(&name.to_string()), lines.concat()))?;
    Ok(turn)
}

fn choose(text: &str, secrets: &Secrets) -> Result<Choice> {
    let recorded = |kind: &str, exchanges: Vec<Exchange>| {
        exchanges.iter().for_each(|exchange| masking::learn_exchange(secrets, exchange));
        Ok(model_requests::read(kind, &exchanges)?.choose()?)
    };
    if let Some(exchanges) = file::of_yaml(text).context("it is a VCR cassette that cannot be read")? {
        return recorded("a VCR cassette", exchanges);
    }
    let documents = Documents::parse(text)?;
    if let [only] = &documents.values[..] {
        if let Some(exchanges) = file::of_json(only).context("it is a VCR cassette that cannot be read")? {
            return recorded("a VCR cassette", exchanges);
        }
        if let Some(exchanges) = har::read(only)? {
            return recorded("a HAR recording", exchanges);
        }
    }
    masking::learn_text(secrets, text);
    let skipped = documents.flaw.as_ref().map(|(line, cause)| format!("line {line}: {cause}"));
    match (Saved::of(&documents.values).map(Saved::choose), skipped) {
        (Some(choice), None) => Ok(choice?),
        (Some(Ok(mut choice)), Some(flaw)) => {
            choice.notes.push(format!("Skipped what is not JSON in it, first at {flaw}."));
            Ok(choice)
        }
        (Some(Err(error)), Some(flaw)) => bail!("{error}. Some of it is not JSON, first at {flaw}"),
        (None, Some(_)) if text.contains("traceId: '") => bail!(
            "it holds spans as Node's console exporter prints them, which is not JSON; save them as OTLP \
             JSON, such as with the Collector's file exporter"
        ),
        (None, Some(flaw)) => bail!("it is neither JSON nor JSON Lines ({flaw}); {FORMATS}"),
        (None, None) => bail!("it holds {}, and no messages; {FORMATS}", documents.describe()),
    }
}
