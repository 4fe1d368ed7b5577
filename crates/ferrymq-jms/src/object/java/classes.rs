//! What the state of an object means, for the standard classes that are more than their fields.

use std::rc::Rc;

use super::graph::{Item, Node};
use super::unreadable;
use crate::{AmqpValue, Result};

/// The part of an object that one class of its lineage wrote.
pub struct Part {
    pub class: Rc<str>,
    pub fields: Vec<(Rc<str>, Item)>,
    /// The primitives that its `writeObject` added.
    pub bytes: Vec<u8>,
    /// The objects that its `writeObject` added.
    pub objects: Vec<Item>,
}

/// The object with these `parts`, the topmost class first. A subclass of a standard collection is
/// that collection.
pub fn interpret(parts: Vec<Part>) -> Result<Node> {
    let mut fields = Vec::new();
    for mut part in parts {
        if let Some(node) = part.standard()? {
            return Ok(node);
        }
        if !part.bytes.is_empty() || !part.objects.is_empty() {
            return Err(unreadable(format_args!("{:?} writes data of its own", part.class)));
        }
        fields.append(&mut part.fields);
    }
    Ok(Node::Fields(fields))
}

impl Part {
    fn standard(&mut self) -> Result<Option<Node>> {
        let class = self.class.clone();
        if let Some(name) = class.strip_prefix("java.lang.") {
            let boxes =
                ["Boolean", "Byte", "Character", "Double", "Float", "Integer", "Long", "Short"];
            return boxes
                .contains(&name)
                .then(|| self.plain("value").map(Node::Scalar))
                .transpose();
        }
        let Some(name) = class.strip_prefix("java.util.") else { return Ok(None) };
        Ok(Some(match name {
            "ArrayList" | "LinkedList" | "ArrayDeque" | "HashSet" => Node::List(self.take()),
            "concurrent.CopyOnWriteArrayList" => Node::List(self.take()),
            // Its comparator comes first.
            "TreeSet" => Node::List(self.take().into_iter().skip(1).collect()),
            "Vector" => self.vector()?,
            "HashMap" | "Hashtable" | "TreeMap" | "EnumMap" => Node::Map(self.take()),
            "concurrent.ConcurrentHashMap" => {
                // Two nulls end it.
                self.objects.truncate(self.objects.len().saturating_sub(2));
                Node::Map(self.take())
            }
            // The form of `List.of`, `Set.of` and `Map.of`.
            "CollSer" => match self.plain("tag")? {
                AmqpValue::Int(tag) if tag & 0xff == 3 => Node::Map(self.take()),
                _ => Node::List(self.take()),
            },
            "Arrays$ArrayList" => Node::Alias(self.field("a")?),
            "Collections$EmptyList" | "Collections$EmptySet" => Node::List(Vec::new()),
            "Collections$EmptyMap" => Node::Map(Vec::new()),
            "Collections$SingletonList" | "Collections$SingletonSet" => {
                Node::List(vec![self.field("element")?])
            }
            "Collections$SingletonMap" => Node::Map(vec![self.field("k")?, self.field("v")?]),
            "Collections$UnmodifiableCollection" | "Collections$SynchronizedCollection" => {
                Node::Alias(self.field("c")?)
            }
            "Collections$UnmodifiableMap" | "Collections$SynchronizedMap" => {
                Node::Alias(self.field("m")?)
            }
            "Date" => {
                let millis = self.bytes[..].try_into().map_err(|_| self.malformed())?;
                Node::Scalar(AmqpValue::Timestamp(i64::from_be_bytes(millis).into()))
            }
            "UUID" => match (self.plain("mostSigBits")?, self.plain("leastSigBits")?) {
                (AmqpValue::Long(high), AmqpValue::Long(low)) => {
                    let id = uuid::Uuid::from_u64_pair(high.cast_unsigned(), low.cast_unsigned());
                    Node::Scalar(AmqpValue::Uuid(id.into_bytes().into()))
                }
                _ => return Err(self.malformed()),
            },
            _ => return Ok(None),
        }))
    }

    /// Its array is longer than its content.
    fn vector(&self) -> Result<Node> {
        match (self.field("elementData")?, self.plain("elementCount")?) {
            (Item::Handle(array), AmqpValue::Int(count @ 0..)) => {
                Ok(Node::Prefix { array, count: count as usize })
            }
            _ => Err(self.malformed()),
        }
    }

    fn take(&mut self) -> Vec<Item> {
        std::mem::take(&mut self.objects)
    }

    fn field(&self, name: &str) -> Result<Item> {
        let found = self.fields.iter().find(|(field, _)| &**field == name);
        found.map(|(_, item)| item.clone()).ok_or_else(|| self.malformed())
    }

    fn plain(&self, name: &str) -> Result<AmqpValue> {
        match self.field(name)? {
            Item::Plain(value) => Ok(value),
            Item::Handle(_) => Err(self.malformed()),
        }
    }

    fn malformed(&self) -> crate::Error {
        unreadable(format_args!("{:?} does not have its standard form", self.class))
    }
}
