//! Thought signatures. The mock's own name their turn, by which a call with no id is found again.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use crc::{CRC_32_ISO_HDLC, Crc};

/// The service's signatures are Protocol Buffers that begin with field 2 or field 1, and its length.
const TAGS: [u8; 2] = [0x12, 0x0a];
/// It is spelled with `+` and `/`, which clients convert to base64's other alphabet.
const OWN: &[u8] = b"\x01\xfb\xef\xfffaultdrill";
const CHECKSUM: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);
/// Google's stand-ins for a call that its model did not make.
const STAND_INS: [&str; 2] = ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"];

#[derive(Debug, PartialEq)]
pub(super) enum Signature {
    OfTurn(String),
    /// A stand-in, or one from the real service in a history that the application had saved.
    Foreign,
    Corrupted,
    NotBase64,
}

pub(super) fn sign(turn: &str) -> String {
    let checksum = CHECKSUM.checksum(turn.as_bytes()).to_be_bytes();
    let field = [OWN, &checksum, turn.as_bytes()].concat();
    BASE64_STANDARD.encode([&[TAGS[0], field.len() as u8], &field[..]].concat())
}

pub(super) fn read(text: &str) -> Signature {
    let standard = text.trim_end_matches('=').replace('-', "+").replace('_', "/");
    let Ok(bytes) = BASE64_STANDARD_NO_PAD.decode(standard) else { return Signature::NotBase64 };
    if STAND_INS.iter().any(|stand_in| *stand_in == text || stand_in.as_bytes() == bytes) {
        return Signature::Foreign;
    }
    let Some(field) = first_field(&bytes) else { return Signature::Corrupted };
    match field.strip_prefix(OWN).map(<[u8]>::split_first_chunk) {
        None => Signature::Foreign,
        Some(Some((checksum, turn))) if CHECKSUM.checksum(turn).to_be_bytes() == *checksum => {
            Signature::OfTurn(String::from_utf8_lossy(turn).into_owned())
        }
        Some(_) => Signature::Corrupted,
    }
}

/// None unless it is whole.
fn first_field(bytes: &[u8]) -> Option<&[u8]> {
    let (_, rest) = bytes.split_first().filter(|(tag, _)| TAGS.contains(tag))?;
    let (varint, rest) = rest.split_at(rest.iter().take(4).position(|byte| *byte < 0x80)? + 1);
    rest.get(..varint.iter().rev().fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_survives_the_other_alphabet_and_no_damage() {
        let signed = sign("turn-1");
        let url_safe = signed.replace('+', "-").replace('/', "_");
        assert_ne!(url_safe, signed);
        assert_eq!(read(&url_safe), Signature::OfTurn("turn-1".to_owned()));
        let edited = signed[..28].to_owned() + "AAAA" + &signed[32..];
        for damaged in [&signed[..24], &BASE64_STANDARD.encode(&signed), &edited] {
            assert_eq!(read(damaged), Signature::Corrupted, "{damaged}");
        }
        assert_eq!(read("b'\\x12'"), Signature::NotBase64);
    }
}
