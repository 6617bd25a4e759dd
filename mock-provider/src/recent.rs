//! A map that forgets its oldest entries, so that a mock which serves for days stays small.

use indexmap::IndexMap;

/// Holds at least the newest `KEPT` entries, and at most twice as many.
pub(crate) struct Recent<V, const KEPT: usize>(IndexMap<String, V>);

impl<V, const KEPT: usize> Default for Recent<V, KEPT> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

impl<V, const KEPT: usize> Recent<V, KEPT> {
    pub fn insert(&mut self, id: String, value: V) {
        if self.0.len() >= 2 * KEPT {
            self.0.drain(..KEPT);
        }
        self.0.insert(id, value);
    }
}

impl<V, const KEPT: usize> std::ops::Deref for Recent<V, KEPT> {
    type Target = IndexMap<String, V>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<V, const KEPT: usize> std::ops::DerefMut for Recent<V, KEPT> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
