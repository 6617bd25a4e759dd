//! Seeded identifiers in the real service's shapes.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub(crate) struct Ids(ChaCha8Rng);

impl Ids {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    /// `prefix`, then `length` hexadecimal digits.
    pub fn generate(&mut self, prefix: &str, length: usize) -> String {
        let mut id = String::with_capacity(prefix.len() + length);
        id.push_str(prefix);
        let mut bits = 0u64;
        for position in 0..length {
            if position % 16 == 0 {
                bits = self.0.random();
            }
            id.push(char::from(b"0123456789abcdef"[(bits & 15) as usize]));
            bits >>= 4;
        }
        id
    }
}
