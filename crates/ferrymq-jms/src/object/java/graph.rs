//! The objects of a stream, which may refer to each other, and the tree that they unfold to.

use std::rc::Rc;

use ferrymq_codec::MAX_DEPTH;

use super::{MAX_VALUES, too_many, unreadable};
use crate::value::too_deep;
use crate::{AmqpValue, Result};

/// How many bytes of text and binary data may be repeated, beyond the size of the stream.
const MAX_REPEATED_BYTES: usize = 64 << 20;

/// The content of a field or element.
#[derive(Clone)]
pub enum Item {
    /// Null, or a primitive.
    Plain(AmqpValue),
    /// The index of a [`Node`].
    Handle(usize),
}

/// Whatever a stream gives a handle to.
pub enum Node {
    /// Its end has not been read yet.
    Unfinished,
    Class(Rc<Class>),
    Scalar(AmqpValue),
    /// A wrapper, which stands for what it wraps.
    Alias(Item),
    List(Vec<Item>),
    /// The first `count` elements of the list with the handle `array`.
    Prefix {
        array: usize,
        count: usize,
    },
    /// Keys and values in turn.
    Map(Vec<Item>),
    Fields(Vec<(Rc<str>, Item)>),
}

pub struct Class {
    pub name: Rc<str>,
    pub flags: u8,
    /// The type code and name of each field.
    pub fields: Vec<(u8, Rc<str>)>,
    pub parent: Option<Rc<Class>>,
}

impl Class {
    /// This class, and then its ancestors.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |class| class.parent.as_deref())
    }
}

/// Copies `root` and all that it refers to, within the limits.
pub fn unfold(nodes: &[Node], root: &Item, stream_size: usize) -> Result<AmqpValue> {
    let bytes_left = stream_size.saturating_add(MAX_REPEATED_BYTES);
    Unfolding { nodes, path: Vec::new(), values_left: MAX_VALUES, bytes_left }.item(root)
}

struct Unfolding<'a> {
    nodes: &'a [Node],
    /// The handles of the objects around the current one.
    path: Vec<usize>,
    values_left: usize,
    bytes_left: usize,
}

impl Unfolding<'_> {
    fn item(&mut self, item: &Item) -> Result<AmqpValue> {
        self.values_left = self.values_left.checked_sub(1).ok_or_else(too_many)?;
        match item {
            _ if self.path.len() > MAX_DEPTH => Err(unreadable(too_deep())),
            Item::Plain(value) => Ok(value.clone()),
            Item::Handle(handle) if self.path.contains(handle) => {
                Err(unreadable("an object contains itself"))
            }
            Item::Handle(handle) => {
                self.path.push(*handle);
                let value = self.node(&self.nodes[*handle]);
                self.path.pop();
                value
            }
        }
    }

    fn node(&mut self, node: &Node) -> Result<AmqpValue> {
        Ok(match node {
            Node::Unfinished | Node::Class(_) => {
                return Err(unreadable("a class description stands for a value"));
            }
            Node::Scalar(value) => {
                match value {
                    AmqpValue::String(text) => self.spend(text.len())?,
                    AmqpValue::Binary(bytes) => self.spend(bytes.len())?,
                    _ => {}
                }
                value.clone()
            }
            Node::Alias(item) => self.item(item)?,
            Node::List(items) => self.list(items)?,
            Node::Prefix { array, count } => match &self.nodes[*array] {
                Node::List(items) if *count <= items.len() => self.list(&items[..*count])?,
                _ => return Err(unreadable("a vector lacks its elements")),
            },
            Node::Map(items) => {
                let (entries, []) = items.as_chunks() else {
                    return Err(unreadable("a map has a key without a value"));
                };
                let entry = |[key, value]: &[Item; 2]| Ok((self.item(key)?, self.item(value)?));
                AmqpValue::Map(entries.iter().map(entry).collect::<Result<_>>()?)
            }
            Node::Fields(fields) => {
                let entry = |(name, value): &(Rc<str>, Item)| {
                    self.spend(name.len())?;
                    Ok((AmqpValue::from(&**name), self.item(value)?))
                };
                AmqpValue::Map(fields.iter().map(entry).collect::<Result<_>>()?)
            }
        })
    }

    fn list(&mut self, items: &[Item]) -> Result<AmqpValue> {
        items.iter().map(|item| self.item(item)).collect::<Result<_>>().map(AmqpValue::List)
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(|| {
            unreadable(format_args!("it repeats more than {} MiB", MAX_REPEATED_BYTES >> 20))
        })?;
        Ok(())
    }
}
