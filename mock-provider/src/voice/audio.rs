//! The audio that the mock sends, which is a tone or silence, and its record of the audio that it gets.

use std::hash::{DefaultHasher, Hasher};

use base64::prelude::{BASE64_STANDARD, Engine};

/// How long the words of one delta take to say. That is faster than real speech, since clients play it out.
pub(crate) const MILLIS_PER_DELTA: usize = 200;

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    /// 16 bits, at this many samples a second.
    Pcm(usize),
    MuLaw,
    ALaw,
}

impl Encoding {
    pub fn bytes_per_milli(self) -> usize {
        match self {
            Self::Pcm(rate) => 2 * rate / 1000,
            Self::MuLaw | Self::ALaw => 8,
        }
    }

    /// In Base64. Some clients find speech by its loudness.
    pub fn tone(self, millis: usize) -> String {
        let (high, low): (&[u8], &[u8]) = match self {
            Self::Pcm(_) => (&[0x00, 0x20], &[0x00, 0xe0]),
            Self::MuLaw => (&[0x9f], &[0x1f]),
            Self::ALaw => (&[0xb5], &[0x35]),
        };
        self.repeated(&[high.repeat(20), low.repeat(20)].concat(), millis)
    }

    pub fn silence(self, millis: usize) -> String {
        let zero = match self {
            Self::Pcm(_) => 0,
            Self::MuLaw => 0xff,
            Self::ALaw => 0xd5,
        };
        self.repeated(&[zero], millis)
    }

    fn repeated(self, period: &[u8], millis: usize) -> String {
        let length = millis * self.bytes_per_milli();
        BASE64_STANDARD.encode(&period.repeat(length.div_ceil(period.len()))[..length])
    }
}

/// The length and the digest of some audio, however it was split into messages.
#[derive(Default)]
pub(super) struct AudioMeter {
    pub bytes: usize,
    hasher: DefaultHasher,
}

impl AudioMeter {
    /// Returns the bytes in `encoded`, unless it is not Base64.
    pub fn add(&mut self, encoded: &str) -> Option<usize> {
        let audio = BASE64_STANDARD.decode(encoded).ok()?;
        self.hasher.write(&audio);
        self.bytes += audio.len();
        Some(audio.len())
    }

    pub fn digest(&self) -> String {
        format!("{:016x}", self.hasher.finish())
    }
}
