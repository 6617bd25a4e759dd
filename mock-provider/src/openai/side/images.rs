//! Generated and edited images, each a PNG of one pixel.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use boundary::{Frame, HttpReply};
use serde::{Deserialize, Serialize};

use super::media::png;
use super::request::{Answer, SideRequest, within};
use crate::context::Context;
use crate::form::Form;
use crate::json::{Field, JsonType};
use crate::openai::error::ApiError;
use crate::turn::generation::estimated_tokens;

const TOKENS_PER_IMAGE: usize = 272;
/// The names of a partial and of a whole image's event.
type EventNames = [&'static str; 2];

#[derive(Default, Deserialize)]
#[serde(default)]
struct ImageRequest {
    prompt: Field<String>,
    n: Field<u64>,
    size: Field<String>,
    quality: Field<String>,
    background: Field<String>,
    response_format: Field<String>,
    stream: Field<bool>,
    partial_images: Field<u64>,
}

impl JsonType for ImageRequest {}

#[derive(Clone, Copy, Serialize)]
struct Settings<'a> {
    background: &'a str,
    output_format: &'static str,
    quality: &'a str,
    size: &'a str,
}

#[derive(Serialize)]
struct Images<'a> {
    created: u64,
    data: Vec<Image>,
    #[serde(flatten)]
    settings: Settings<'a>,
    usage: Usage,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Image {
    B64Json(String),
    Url(String),
}

#[derive(Serialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: &'static str,
    b64_json: String,
    created_at: u64,
    #[serde(flatten)]
    settings: Settings<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partial_image_index: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
}

#[derive(Clone, Copy, Serialize)]
struct Usage {
    input_tokens: usize,
    input_tokens_details: InputTokens,
    output_tokens: usize,
    total_tokens: usize,
}

#[derive(Clone, Copy, Serialize)]
struct InputTokens {
    text_tokens: usize,
    image_tokens: usize,
}

pub(super) fn generate(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    let body: ImageRequest = request.json()?;
    body.prompt.required("prompt")?;
    body.reply(["image_generation.partial_image", "image_generation.completed"], context.unix_time)
}

/// The body is a form with files, or JSON that refers to them.
pub(super) fn edit(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    let body =
        Form::parse(request.http).map_or_else(|| request.json(), |form| Ok(ImageRequest::of(&form)))?;
    body.prompt.required("prompt")?;
    body.reply(["image_edit.partial_image", "image_edit.completed"], context.unix_time)
}

pub(super) fn vary(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    let form = request.form()?;
    form.file("image")?;
    let mut body = ImageRequest::of(&form);
    body.response_format.or_insert(Some("url".to_owned()));
    body.whole(context.unix_time)
}

/// Images of one reply differ, for applications that drop duplicates.
fn encoded(index: u64) -> String {
    BASE64_STANDARD.encode(png(128 + index as u8))
}

impl ImageRequest {
    fn of(form: &Form) -> Self {
        let text = |name| form.text(name).map_or(Field::Absent, |text| Field::Valid(text.to_owned()));
        Self {
            prompt: text("prompt"),
            n: form.number("n"),
            size: text("size"),
            quality: text("quality"),
            background: text("background"),
            response_format: text("response_format"),
            stream: Field::Valid(form.is_true("stream")),
            partial_images: form.number("partial_images"),
        }
    }

    /// A reply names the value that `auto` came to.
    fn settings(&self) -> Settings<'_> {
        fn chosen(field: &Field<String>) -> Option<&str> {
            field.text().filter(|value| !["auto", "standard", "hd"].contains(value))
        }
        Settings {
            background: chosen(&self.background).unwrap_or("opaque"),
            output_format: "png",
            quality: chosen(&self.quality).unwrap_or("medium"),
            size: chosen(&self.size).unwrap_or("1024x1024"),
        }
    }

    fn usage(&self, images: u64) -> Usage {
        let input_tokens = estimated_tokens(self.prompt.text().unwrap_or_default());
        let output_tokens = TOKENS_PER_IMAGE * images as usize;
        let input_tokens_details = InputTokens { text_tokens: input_tokens, image_tokens: 0 };
        Usage {
            input_tokens,
            input_tokens_details,
            output_tokens,
            total_tokens: input_tokens + output_tokens,
        }
    }

    fn count(&self) -> Result<u64, ApiError> {
        Ok(within("n", &self.n, 1..=10)?.unwrap_or(1))
    }

    fn reply(&self, [partial, completed]: EventNames, now: u64) -> Answer {
        if !self.stream.is_true() {
            return self.whole(now);
        }
        let event = |kind, index, partial_image_index, usage| {
            let (b64_json, settings) = (encoded(index), self.settings());
            Frame::json(
                Some(kind),
                &Event { kind, b64_json, created_at: now, settings, partial_image_index, usage },
            )
        };
        let partials = 0..within("partial_images", &self.partial_images, 0..=3)?.unwrap_or(0);
        let partials = partials.map(|index| event(partial, 0, Some(index), None));
        let wholes = (0..self.count()?).map(|index| event(completed, index, None, Some(self.usage(1))));
        Ok(HttpReply::events(partials.chain(wholes)))
    }

    fn whole(&self, created: u64) -> Answer {
        let image = |index| match self.response_format.is("url") {
            true => Image::Url(format!("data:image/png;base64,{}", encoded(index))),
            false => Image::B64Json(encoded(index)),
        };
        let count = self.count()?;
        let data = (0..count).map(image).collect();
        Ok(HttpReply::json(
            200,
            &Images { created, data, settings: self.settings(), usage: self.usage(count) },
        ))
    }
}
