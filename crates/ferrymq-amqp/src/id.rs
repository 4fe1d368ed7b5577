//! Names for sessions and links that are safe to keep after their end.

/// A session of one connection. Calls with the id of an ended session do nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct SessionId {
    pub(crate) channel: u16,
    pub(crate) generation: u32,
}

/// A link of one connection. Calls with the id of a detached link do nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct LinkId {
    pub(crate) index: u32,
    pub(crate) generation: u32,
}

impl SessionId {
    /// The id of no session.
    pub const NONE: Self = Self { channel: u16::MAX, generation: 0 };
}

impl LinkId {
    /// The id of no link.
    pub const NONE: Self = Self { index: u32::MAX, generation: 0 };
}

/// The owner's state for each link of one connection, found without hashing.
#[derive(Debug)]
pub struct LinkMap<V> {
    slots: Vec<Option<(LinkId, V)>>,
}

impl<V> Default for LinkMap<V> {
    fn default() -> Self {
        Self { slots: Vec::new() }
    }
}

impl<V> LinkMap<V> {
    /// Sets the state of `link`.
    pub fn insert(&mut self, link: LinkId, value: V) {
        let index = link.index as usize;
        if index >= self.slots.len() {
            self.slots.resize_with(index + 1, || None);
        }
        self.slots[index] = Some((link, value));
    }

    /// The state of `link`.
    #[inline]
    pub fn get(&self, link: LinkId) -> Option<&V> {
        let (id, value) = self.slots.get(link.index as usize)?.as_ref()?;
        (*id == link).then_some(value)
    }

    /// The state of `link`, to change.
    #[inline]
    pub fn get_mut(&mut self, link: LinkId) -> Option<&mut V> {
        let (id, value) = self.slots.get_mut(link.index as usize)?.as_mut()?;
        (*id == link).then_some(value)
    }

    /// Takes the state of `link` out.
    pub fn remove(&mut self, link: LinkId) -> Option<V> {
        let slot = self.slots.get_mut(link.index as usize)?;
        slot.take_if(|(id, _)| *id == link).map(|(_, value)| value)
    }

    /// Every link and its state.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (LinkId, &mut V)> {
        self.slots.iter_mut().flatten().map(|(id, value)| (*id, value))
    }
}

/// Whether `id` is met when counting from `first` to `last`, past the wrap if need be.
#[inline]
pub(crate) fn is_within(id: u32, first: u32, last: u32) -> bool {
    id.wrapping_sub(first) <= last.wrapping_sub(first)
}

/// Whether serial number `a` comes before `b` (RFC 1982).
#[inline]
pub(crate) fn precedes(a: u32, b: u32) -> bool {
    a.wrapping_sub(b).cast_signed() < 0
}
