//! OpenTelemetry's spans and log records, as OTLP, the console exporters and Jaeger write them.

use indexmap::IndexMap;
use scenarios::script::plain;
use serde_json::{Map, Value};

use super::span_messages::{Event, Span};
use super::{Entry, Saved, SavedRequest, counted, first, list};

const TRACE: [&str; 5] = ["/traceId", "/trace_id", "/traceID", "/context/trace_id", "/SpanContext/TraceID"];
const SPAN: [&str; 5] = ["/spanId", "/span_id", "/spanID", "/context/span_id", "/SpanContext/SpanID"];
const ATTRIBUTES: [&str; 5] = ["/attributes", "/Attributes", "/span_attributes", "/tags", "/fields"];
const START: [&str; 8] = [
    "/startTimeUnixNano",
    "/start_time_unix_nano",
    "/start_time",
    "/startTime",
    "/StartTime",
    "/timeUnixNano",
    "/observedTimeUnixNano",
    "/timestamp",
];

/// A number, or a date that sorts as text.
type Time = (u128, String);

#[derive(Default)]
struct Timed {
    start: Time,
    span: Span,
    logs: Vec<(Time, Event)>,
}

/// By the ids of the trace and the span.
#[derive(Default)]
struct Spans(IndexMap<(String, String), Timed>);

pub(super) fn read(documents: &[Value]) -> Option<Saved> {
    let mut spans = Spans::default();
    documents.iter().for_each(|document| spans.search(document));
    let mut spans = Some(spans.0).filter(|spans| !spans.is_empty())?;
    spans.sort_by(|_, one, _, other| one.start.cmp(&other.start));
    // A log store gives its records back in any order.
    for Timed { span, logs, .. } in spans.values_mut() {
        logs.sort_by(|(one, _), (other, _)| one.cmp(other));
        span.events.extend(logs.drain(..).map(|(_, event)| event));
    }
    let mut traces: IndexMap<&str, Vec<&Span>> = IndexMap::new();
    spans.iter().for_each(|((trace, _), timed)| traces.entry(trace).or_default().push(&timed.span));
    let (all, of_genai) = (spans.len(), spans.values().filter(|timed| timed.span.is_genai()).count());
    let (format, advice) = match of_genai {
        0 => (
            format!("{} with no `gen_ai` attribute", counted(all, "OpenTelemetry span")),
            "export a trace of the application with its model's client instrumented",
        ),
        _ => (
            counted(of_genai, "OpenTelemetry GenAI span"),
            "record their content, which OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT turns on in most \
             instrumentations, and export the logs too if it goes there",
        ),
    };
    Some(Saved { format, advice, requests: traces.values().flat_map(|trace| requests(trace)).collect() })
}

fn requests(trace: &[&Span]) -> Vec<SavedRequest> {
    let of = |wanted: fn(&Span) -> bool| -> Vec<SavedRequest> {
        trace.iter().filter(|span| wanted(span)).flat_map(|span| span.requests()).collect()
    };
    // An agent's span repeats what the spans of its model calls hold.
    let mut requests = of(Span::is_model_call);
    if !requests.iter().flat_map(|request| &request.input).any(|entry| entry.user_text().is_some()) {
        requests = of(|span| !span.is_tool());
    }
    let has_call = |request: &SavedRequest| request.input.iter().chain(&request.output).any(Entry::is_call);
    if !requests.iter().any(has_call)
        && let Some(last) = requests.last_mut()
    {
        let calls = trace.iter().filter_map(|span| span.tool_call());
        last.output.splice(..0, calls.flat_map(|call| [call, Entry::Result]));
    }
    requests
}

impl Spans {
    fn search(&mut self, value: &Value) {
        let is_log = value.get("body").is_some() && event_name(value).starts_with("gen_ai.");
        let has_ids = !first(value, &SPAN).is_null() && !first(value, &TRACE).is_null();
        if is_log || (has_ids && !first(value, &ATTRIBUTES).is_null()) {
            return self.add(value, is_log);
        }
        let members = value.as_object().into_iter().flat_map(Map::values);
        members
            .chain(list(value))
            .filter(|inner| inner.is_object() || inner.is_array())
            .for_each(|inner| self.search(inner));
    }

    fn add(&mut self, record: &Value, is_log: bool) {
        let ids = (plain(first(record, &TRACE)), plain(first(record, &SPAN)));
        let (timed, start) = (self.0.entry(ids).or_default(), plain(first(record, &START)));
        let time = (start.parse().unwrap_or(0), start);
        if !is_log || timed.start.1.is_empty() {
            timed.start = time.clone();
        }
        if is_log {
            return timed.logs.push((time, event(record)));
        }
        timed.span.attributes.extend(attributes(record));
        timed.span.events.extend(list(first(record, &["/events", "/Events", "/logs"])).iter().map(event));
    }
}

fn event(record: &Value) -> Event {
    let mut fields = attributes(record);
    if let Value::Object(body) = any_value(&record["body"]) {
        fields.extend(body);
    }
    Event { name: event_name(record), fields }
}

fn event_name(record: &Value) -> String {
    let fields = attributes(record);
    let own = first(record, &["/eventName", "/event_name", "/name", "/Name"]);
    let names = [Some(own), fields.get("event.name"), fields.get("event")];
    names
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .find(|name| !name.is_empty())
        .unwrap_or_default()
        .to_owned()
}

fn attributes(record: &Value) -> Map<String, Value> {
    let given = first(record, &ATTRIBUTES);
    given.as_object().cloned().unwrap_or_else(|| pairs(given))
}

fn pairs(pairs: &Value) -> Map<String, Value> {
    let pair =
        |pair| (plain(first(pair, &["/key", "/Key"])), any_value(first(pair, &["/value", "/Value/Value"])));
    list(pairs).iter().map(pair).collect()
}

/// OTLP wraps each value in an object that names its type.
fn any_value(value: &Value) -> Value {
    let only =
        value.as_object().filter(|members| members.len() == 1).and_then(|members| members.iter().next());
    match only.map(|(kind, inner)| (kind.as_str(), inner)) {
        Some(("arrayValue" | "array_value", inner)) => list(&inner["values"]).iter().map(any_value).collect(),
        Some(("kvlistValue" | "kvlist_value", inner)) => pairs(&inner["values"]).into(),
        Some(("intValue" | "int_value", inner)) => {
            plain(inner).parse::<i64>().map_or(Value::Null, Value::from)
        }
        Some((kind, inner)) if kind.ends_with("Value") || kind.ends_with("_value") => inner.clone(),
        _ => value.clone(),
    }
}
