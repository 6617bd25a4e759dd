//! A map that forgets its oldest entries, so that a mock which serves for days stays small.

use indexmap::IndexMap;

/// Bounds the memory of a mock that serves a load test. No run comes near it.
pub(crate) const KEPT: usize = 5000;

/// Two generations of entries. The older goes when the younger has grown to `SIZE`, or when the
/// map is aged.
pub(crate) struct Recent<V, const SIZE: usize = KEPT> {
    entries: IndexMap<String, V>,
    /// How many of the first entries are of the older generation.
    old: usize,
}

impl<V, const SIZE: usize> Default for Recent<V, SIZE> {
    fn default() -> Self {
        Self { entries: IndexMap::new(), old: 0 }
    }
}

impl<V, const SIZE: usize> Recent<V, SIZE> {
    /// Returns the entries that expired to make room.
    pub fn insert(&mut self, id: String, value: V) -> Vec<V> {
        let expired = if self.entries.len() >= self.old + SIZE { self.age() } else { Vec::new() };
        self.entries.insert(id, value);
        expired
    }

    /// Returns the older generation, and makes the younger old.
    pub fn age(&mut self) -> Vec<V> {
        let expired = self.entries.drain(..self.old).map(|(_, value)| value).collect();
        self.old = self.entries.len();
        expired
    }

    pub fn shift_remove(&mut self, id: &str) -> Option<V> {
        let (place, _, value) = self.entries.shift_remove_full(id)?;
        self.old -= usize::from(place < self.old);
        Some(value)
    }

    pub fn take_all(&mut self) -> IndexMap<String, V> {
        std::mem::take(self).entries
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut V> {
        self.entries.get_mut(id)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.entries.values_mut()
    }
}

impl<V, const SIZE: usize> std::ops::Deref for Recent<V, SIZE> {
    type Target = IndexMap<String, V>;

    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_outlives_one_generation_and_not_two() {
        let mut recent = Recent::<u32, 3>::default();
        let expired: Vec<Vec<u32>> = (0..7).map(|number| recent.insert(number.to_string(), number)).collect();
        assert_eq!(expired.concat(), expired[6]);
        assert_eq!(expired[6], [0, 1, 2]);

        recent.shift_remove("3");
        assert_eq!(recent.age(), [4, 5]);
        assert_eq!(recent.age(), [6]);
    }
}
