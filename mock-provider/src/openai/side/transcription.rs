//! Transcription and translation, which return what the scripted user says.

use boundary::{Frame, HttpReply};
use scenarios::history::{EntryKind, Purpose, Seq};
use serde::Serialize;

use super::media::wav_seconds;
use super::request::{Answer, SideRequest, one_of};
use crate::context::Context;
use crate::form::Form;
use crate::model::deltas;
use crate::openai::error::ApiError;
use crate::turn::generation::estimated_tokens;

const SHORTEST_SECONDS: f64 = 0.1;
/// For audio whose length is not read.
const SECONDS_PER_WORD: f64 = 0.4;
const TOKENS_PER_SECOND: f64 = 10.0;
const FORMATS: [&str; 6] = ["json", "text", "srt", "vtt", "verbose_json", "diarized_json"];

#[derive(Default, Serialize)]
struct Transcript<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    language: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration: Option<f64>,
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    segments: Option<[Segment<'a>; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    words: Option<Vec<Word<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Segment<'a> {
    Verbose {
        id: u32,
        seek: u32,
        start: f64,
        end: f64,
        text: &'a str,
        tokens: [u32; 0],
        temperature: f64,
        avg_logprob: f64,
        compression_ratio: f64,
        no_speech_prob: f64,
    },
    Diarized(Event<'a>),
}

#[derive(Serialize)]
struct Word<'a> {
    word: &'a str,
    start: f64,
    end: f64,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Usage {
    Duration { seconds: u64 },
    Tokens { input_tokens: usize, output_tokens: usize, total_tokens: usize },
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum Event<'a> {
    #[serde(rename = "transcript.text.delta")]
    Delta { delta: String },
    #[serde(rename = "transcript.text.segment")]
    Segment { id: &'static str, start: f64, end: f64, text: &'a str, speaker: &'a str },
    #[serde(rename = "transcript.text.done")]
    Done { text: &'a str, usage: Usage },
}

/// What is taken to be in the audio.
struct Speech {
    text: String,
    seconds: f64,
}

pub(super) fn transcribe(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    let form = request.form()?;
    let (model, speech) = (request.model(form.text("model"))?, Speech::of(&form, request.seq, context)?);
    let format = one_of("response_format", form.text("response_format"), &FORMATS)?;
    // Whisper is billed by the second, and ignores `stream`.
    let is_whisper = model.starts_with("whisper");
    if form.is_true("stream") && !is_whisper {
        let segment = (format == "diarized_json").then(|| speech.spoken_by(&form));
        let deltas = deltas(&speech.text).map(|delta| Event::Delta { delta: delta.text });
        let events =
            deltas.chain(segment).chain([Event::Done { text: &speech.text, usage: speech.tokens() }]);
        return Ok(HttpReply::events(events.map(|event| Frame::json(None, &event))));
    }
    let usage = match is_whisper || format == "verbose_json" {
        true => Usage::Duration { seconds: speech.seconds.ceil() as u64 },
        false => speech.tokens(),
    };
    Ok(speech.reply(format, "transcribe", Some(usage), &form))
}

pub(super) fn translate(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    let form = request.form()?;
    request.model(form.text("model"))?;
    let format = one_of("response_format", form.text("response_format"), &FORMATS[..5])?;
    Ok(Speech::of(&form, request.seq, context)?.reply(format, "translate", None, &form))
}

/// The message or follow-up that a text file holds in place of audio.
fn written_line<'a>(file: &[u8], context: &'a Context<'_>) -> Option<&'a String> {
    let (name, purpose) = context.model.recognise(str::from_utf8(file).ok()?).pop()?;
    let task = &context.model.script.tasks[name];
    task.follow_up.as_ref().filter(|_| purpose == Purpose::FollowUp).or(Some(&task.message))
}

/// The message of the user who was last to turn to the application before `request`. One who is
/// still waiting goes before one who has been answered.
fn users_line<'a>(request: Seq, context: &'a Context<'_>) -> Option<&'a String> {
    let earlier = || context.recorder.entries().iter().rev().filter(|entry| entry.seq < request);
    let is_answered = |seq| {
        earlier().any(|entry| matches!(entry.what, EntryKind::Outcome { attempt, .. } if attempt == seq))
    };
    let attempts = || {
        earlier().filter_map(|entry| match entry.what {
            EntryKind::Attempt { ask, .. } => Some((entry.seq, ask)),
            _ => None,
        })
    };
    let (_, wanted) = attempts().find(|(seq, _)| !is_answered(*seq)).or_else(|| attempts().next())?;
    earlier().find_map(|entry| match &entry.what {
        EntryKind::Ask(ask) if entry.seq == wanted => Some(&ask.message),
        _ => None,
    })
}

impl Speech {
    fn of(form: &Form, request: Seq, context: &Context<'_>) -> Result<Self, ApiError> {
        let (_, file) = form.file("file")?;
        let seconds = wav_seconds(&file);
        if seconds.is_some_and(|seconds| seconds < SHORTEST_SECONDS) {
            let message =
                format!("Audio file is too short. Minimum audio length is {SHORTEST_SECONDS} seconds.");
            return Err(ApiError::invalid("file", message).code("audio_too_short"));
        }
        let first_task = || context.model.script.tasks.values().next().map(|task| &task.message);
        let line = written_line(&file, context).or_else(|| users_line(request, context)).or_else(first_task);
        let text = line.cloned().unwrap_or_default();
        Ok(Self {
            seconds: seconds.unwrap_or(text.split_whitespace().count() as f64 * SECONDS_PER_WORD),
            text,
        })
    }

    fn tokens(&self) -> Usage {
        let (input_tokens, output_tokens) =
            ((self.seconds * TOKENS_PER_SECOND).ceil() as usize, estimated_tokens(&self.text));
        Usage::Tokens { input_tokens, output_tokens, total_tokens: input_tokens + output_tokens }
    }

    fn spoken_by<'a>(&'a self, form: &'a Form) -> Event<'a> {
        let speaker = form.text("known_speaker_names").unwrap_or("A");
        Event::Segment { id: "seg_0", start: 0.0, end: self.seconds, text: &self.text, speaker }
    }

    fn words(&self) -> Vec<Word<'_>> {
        let each = self.seconds / self.text.split_whitespace().count() as f64;
        let timed = |(index, word)| Word { word, start: index as f64 * each, end: (index + 1) as f64 * each };
        self.text.split_whitespace().enumerate().map(timed).collect()
    }

    /// One cue, with this mark before the milliseconds.
    fn cue(&self, mark: char) -> String {
        let millis = (self.seconds * 1000.0).round() as u64;
        let (hours, minutes, seconds) = (millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
        let end = format!("{hours:02}:{minutes:02}:{seconds:02}{mark}{:03}", millis % 1000);
        format!("00:00:00{mark}000 --> {end}\n{}\n\n", self.text)
    }

    fn reply(&self, format: &str, task: &'static str, usage: Option<Usage>, form: &Form) -> HttpReply {
        let plain = |text: String| HttpReply::bytes(200, "text/plain; charset=utf-8", text);
        let (text, end) = (self.text.as_str(), self.seconds);
        let mut transcript = Transcript { text, usage, ..Transcript::default() };
        match format {
            "text" => return plain(format!("{text}\n")),
            "srt" => return plain(format!("1\n{}", self.cue(','))),
            "vtt" => return plain(format!("WEBVTT\n\n{}", self.cue('.'))),
            "json" => return HttpReply::json(200, &transcript),
            "diarized_json" => transcript.segments = Some([Segment::Diarized(self.spoken_by(form))]),
            _ => {
                let wants = |unit| form.texts("timestamp_granularities").any(|each| each == unit);
                let segment = Segment::Verbose {
                    id: 0,
                    seek: 0,
                    start: 0.0,
                    end,
                    text,
                    tokens: [],
                    temperature: 0.0,
                    avg_logprob: -0.1,
                    compression_ratio: 1.0,
                    no_speech_prob: 0.0,
                };
                transcript.language = Some("english");
                transcript.words = wants("word").then(|| self.words());
                transcript.segments = (wants("segment") || !wants("word")).then_some([segment]);
            }
        }
        HttpReply::json(200, &Transcript { task: Some(task), duration: Some(end), ..transcript })
    }
}
