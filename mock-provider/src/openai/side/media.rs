//! Silence in each audio format, and a small image.

use crc::{Algorithm, CRC_8_SMBUS, CRC_16_UMTS, CRC_32_CKSUM, Crc};

/// The service's own, in every format. The samples are mono and have 16 bits.
const SAMPLE_RATE: u32 = 24_000;
/// About half a second, and a whole number of FLAC's and AAC's frames.
const SAMPLES: usize = 12_288;

pub(super) fn pcm() -> Vec<u8> {
    vec![0; 2 * SAMPLES]
}

pub(super) fn wav() -> Vec<u8> {
    let chunk = |name: &[u8], data: &[u8]| [name, &(data.len() as u32).to_le_bytes(), data].concat();
    // PCM and one channel; samples and bytes per second; bytes and bits per sample.
    let format = [[1, 0, 1, 0], SAMPLE_RATE.to_le_bytes(), (2 * SAMPLE_RATE).to_le_bytes(), [2, 0, 16, 0]];
    chunk(b"RIFF", &[&b"WAVE"[..], &chunk(b"fmt ", &format.concat()), &chunk(b"data", &pcm())].concat())
}

/// The length of a WAV file whose format comes first, as is usual. It counts all that follows as samples.
pub(super) fn wav_seconds(file: &[u8]) -> Option<f64> {
    let (header, samples) = file.split_first_chunk::<44>()?;
    let bytes_per_second = u32::from_le_bytes(*header[28..].first_chunk()?);
    let is_wav = header.starts_with(b"RIFF") && header[8..].starts_with(b"WAVEfmt ") && bytes_per_second > 0;
    is_wav.then(|| samples.len() as f64 / f64::from(bytes_per_second))
}

/// MPEG-2 Layer III at 32 kbit/s. A frame whose side information is zero has no spectrum.
pub(super) fn mp3() -> Vec<u8> {
    let mut frame = [0; 96];
    frame[..4].copy_from_slice(&[0xff, 0xf3, 0x44, 0xc0]);
    frame.repeat(SAMPLES.div_ceil(576))
}

/// AAC-LC in ADTS.
pub(super) fn aac() -> Vec<u8> {
    // The header gives the profile, the rate, one channel and a frame of 11 bytes.
    let header = [0xff, 0xf1, 0x58, 0x40, 0x01, 0x7f, 0xfc];
    // One channel element with no bands, then the end mark.
    [&header[..], &[0, 0, 0, 7]].concat().repeat(SAMPLES / 1024)
}

pub(super) fn flac() -> Vec<u8> {
    const BLOCK: u16 = 4096;
    // The rate, then one channel (0), 16 bits (15) and the count of samples.
    let stream = u64::from(SAMPLE_RATE) << 44 | 15 << 36 | SAMPLES as u64;
    let blocks = [BLOCK.to_be_bytes(); 2].concat();
    // STREAMINFO is the last block and has 34 bytes. The frame sizes and the MD5 are left unknown.
    let mut file = [&b"fLaC\x80\0\0\x22"[..], &blocks, &[0; 6], &stream.to_be_bytes(), &[0; 16]].concat();
    for number in 0..SAMPLES / usize::from(BLOCK) {
        // The sync code; 4096 samples at 24 kHz; mono and 16 bits.
        let mut frame = vec![0xff, 0xf8, 0xc7, 0x08, number as u8];
        frame.push(Crc::<u8>::new(&CRC_8_SMBUS).checksum(&frame));
        // A constant subframe with the value 0.
        frame.extend([0; 3]);
        frame.extend(Crc::<u16>::new(&CRC_16_UMTS).checksum(&frame).to_be_bytes());
        file.extend(frame);
    }
    file
}

/// Opus in Ogg.
pub(super) fn opus() -> Vec<u8> {
    /// One fullband frame of 20 ms, with its silence flag set.
    const PACKET: &[u8] = &[0xf8, 0xff, 0xfe];
    const FIRST_PAGE: u8 = 2;
    const LAST_PAGE: u8 = 4;
    let count = SAMPLES.div_ceil(SAMPLE_RATE as usize / 50);
    // Version 1, one channel and no samples to skip; the rate; no gain and no channel map.
    let head = [&b"OpusHead\x01\x01\0\0"[..], &SAMPLE_RATE.to_le_bytes(), &[0; 3]].concat();
    let tags = [&b"OpusTags"[..], &[0; 8]].concat();
    // Ogg counts Opus samples at 48 kHz.
    let audio = ogg_page(2, LAST_PAGE, 960 * count as u64, &vec![PACKET; count]);
    [ogg_page(0, FIRST_PAGE, 0, &[&head]), ogg_page(1, 0, 0, &[&tags]), audio].concat()
}

/// Each packet must be shorter than 255 bytes.
fn ogg_page(number: u32, flags: u8, samples_so_far: u64, packets: &[&[u8]]) -> Vec<u8> {
    const CRC: Algorithm<u32> = Algorithm { xorout: 0, ..CRC_32_CKSUM };
    let (stream, checksum) = (1_u32.to_le_bytes(), [0; 4]);
    let mut page =
        [&b"OggS\0"[..], &[flags], &samples_so_far.to_le_bytes(), &stream, &number.to_le_bytes(), &checksum]
            .concat();
    page.push(packets.len() as u8);
    page.extend(packets.iter().map(|packet| packet.len() as u8));
    page.extend(packets.concat());
    let checksum = Crc::<u32>::new(&CRC).checksum(&page);
    page[22..26].copy_from_slice(&checksum.to_le_bytes());
    page
}

/// One RGB pixel of this gray.
pub(super) fn png(gray: u8) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 1, 1);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_filter(png::Filter::NoFilter);
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(&[gray; 3]));
    written.expect("one pixel is written to memory");
    file
}
