//! From the bytes of a stream to its objects. No length in it is believed before its data is read.

use std::rc::Rc;

use ferrymq_codec::MAX_DEPTH;

use super::classes::{Part, interpret};
use super::graph::{Class, Item, Node};
use super::{FIRST_HANDLE, HEADER, MAX_VALUES, flag, tag, too_many, unreadable};
use crate::body::modified_utf8;
use crate::value::too_deep;
use crate::{AmqpValue, Error, Result};

/// Returns all objects by handle, and the outermost one.
pub fn parse(stream: &[u8]) -> Result<(Vec<Node>, Item)> {
    let Some(rest) = stream.strip_prefix(&HEADER) else {
        return Err(unreadable("it does not start as a serialization stream"));
    };
    let mut parser = Parser { rest, nodes: Vec::new(), values_left: MAX_VALUES };
    let root = parser.item(0)?;
    if !parser.rest.is_empty() {
        return Err(unreadable("more data follows it"));
    }
    Ok((parser.nodes, root))
}

struct Parser<'a> {
    rest: &'a [u8],
    nodes: Vec<Node>,
    values_left: usize,
}

/// Objects.
impl Parser<'_> {
    /// `depth` counts the objects around this one.
    fn item(&mut self, depth: usize) -> Result<Item> {
        if depth > MAX_DEPTH {
            return Err(unreadable(too_deep()));
        }
        self.count_value()?;
        let handle = match self.byte()? {
            tag::NULL => return Ok(Item::Plain(AmqpValue::Null)),
            kind @ (tag::OBJECT | tag::ARRAY | tag::ENUM | tag::CLASS) => {
                let class = self.class(0)?.ok_or_else(|| unreadable("an object has no class"))?;
                let handle = self.add(Node::Unfinished);
                self.nodes[handle] = match kind {
                    tag::OBJECT => self.object(&class, depth + 1)?,
                    tag::ARRAY => self.array(&class, depth + 1)?,
                    tag::ENUM => Node::Alias(Item::Handle(self.name()?)),
                    _ => Node::Scalar((*class.name).into()),
                };
                handle
            }
            other => self.string_or_reference(other)?,
        };
        Ok(Item::Handle(handle))
    }

    fn object(&mut self, class: &Class, depth: usize) -> Result<Node> {
        if class.flags & flag::EXTERNALIZABLE != 0 {
            return Err(unreadable(format_args!("{:?} writes data of its own", class.name)));
        }
        let lineage: Vec<_> = class.lineage().collect();
        let parts = lineage.into_iter().rev().map(|class| self.part(class, depth));
        interpret(parts.collect::<Result<_>>()?)
    }

    fn part(&mut self, class: &Class, depth: usize) -> Result<Part> {
        let mut part =
            Part { class: class.name.clone(), fields: vec![], bytes: vec![], objects: vec![] };
        for (code, name) in &class.fields {
            part.fields.push((name.clone(), self.typed(*code, depth)?));
        }
        if class.flags & flag::WRITE_METHOD == 0 {
            return Ok(part);
        }
        loop {
            let before = self.rest;
            let size = match self.byte()? {
                tag::END => return Ok(part),
                tag::BLOCK => self.byte()?.into(),
                tag::LONG_BLOCK => u32::from_be_bytes(self.fixed()?).into(),
                _ => {
                    self.rest = before;
                    part.objects.push(self.item(depth)?);
                    continue;
                }
            };
            part.bytes.extend(self.bytes(size)?);
        }
    }

    fn array(&mut self, class: &Class, depth: usize) -> Result<Node> {
        let length = u32::from_be_bytes(self.fixed()?);
        match *class.name.as_bytes() {
            [b'[', b'B'] => {
                Ok(Node::Scalar(AmqpValue::Binary(self.bytes(length.into())?.to_vec().into())))
            }
            [b'[', code, ..] => {
                (0..length).map(|_| self.typed(code, depth)).collect::<Result<_>>().map(Node::List)
            }
            _ => Err(unreadable(format_args!("{:?} is not an array class", class.name))),
        }
    }

    /// A field or element with the type `code`.
    fn typed(&mut self, code: u8, depth: usize) -> Result<Item> {
        if is_object(code) { self.item(depth) } else { self.primitive(code).map(Item::Plain) }
    }

    fn primitive(&mut self, code: u8) -> Result<AmqpValue> {
        self.count_value()?;
        Ok(match code {
            b'Z' => AmqpValue::Bool(self.byte()? != 0),
            b'B' => AmqpValue::Byte(i8::from_be_bytes(self.fixed()?)),
            b'S' => AmqpValue::Short(i16::from_be_bytes(self.fixed()?)),
            b'I' => AmqpValue::Int(i32::from_be_bytes(self.fixed()?)),
            b'J' => AmqpValue::Long(i64::from_be_bytes(self.fixed()?)),
            b'F' => AmqpValue::Float(f32::from_be_bytes(self.fixed()?).into()),
            b'D' => AmqpValue::Double(f64::from_be_bytes(self.fixed()?).into()),
            b'C' => AmqpValue::Char(
                char::from_u32(u16::from_be_bytes(self.fixed()?).into())
                    .ok_or_else(|| unreadable("a char is half of a surrogate pair"))?,
            ),
            _ => return Err(unreadable(format_args!("unknown type code {code:#04x}"))),
        })
    }
}

/// Classes, strings and handles.
impl Parser<'_> {
    /// `subclasses` counts the descriptions that this one is nested in.
    fn class(&mut self, subclasses: usize) -> Result<Option<Rc<Class>>> {
        let too_long = || unreadable(format_args!("a class has {MAX_DEPTH} or more ancestors"));
        match self.byte()? {
            tag::NULL => Ok(None),
            tag::REFERENCE => match self.reference().map(|handle| &self.nodes[handle])? {
                Node::Class(class) => Ok(Some(class.clone())),
                _ => Err(unreadable("a reference to a class leads to something else")),
            },
            tag::CLASS_DESCRIPTION if subclasses == MAX_DEPTH => Err(too_long()),
            tag::CLASS_DESCRIPTION => {
                let handle = self.add(Node::Unfinished);
                let mut class = self.description()?;
                class.parent = self.class(subclasses + 1)?;
                if class.lineage().count() > MAX_DEPTH {
                    return Err(too_long());
                }
                let class = Rc::new(class);
                self.nodes[handle] = Node::Class(class.clone());
                Ok(Some(class))
            }
            tag::PROXY_DESCRIPTION => Err(unreadable("a proxy is not data")),
            other => Err(unexpected(other)),
        }
    }

    fn description(&mut self) -> Result<Class> {
        self.count_value()?;
        let name: Rc<str> = self.short_text()?.into();
        let _version = self.fixed::<8>()?;
        let flags = self.byte()?;
        let mut fields = Vec::new();
        for _ in 0..u16::from_be_bytes(self.fixed()?) {
            self.count_value()?;
            let code = self.byte()?;
            fields.push((code, self.short_text()?.into()));
            if is_object(code) {
                let _declared_type = self.name()?;
            }
        }
        if self.byte()? != tag::END {
            return Err(unreadable(format_args!("the class {name:?} is annotated")));
        }
        Ok(Class { name, flags, fields, parent: None })
    }

    /// The handle of a string that names a type or an enum constant.
    fn name(&mut self) -> Result<usize> {
        let tag = self.byte()?;
        self.string_or_reference(tag)
    }

    fn string_or_reference(&mut self, tag: u8) -> Result<usize> {
        let text = match tag {
            tag::REFERENCE => return self.reference(),
            tag::STRING => self.short_text()?,
            tag::LONG_STRING => {
                let size = u64::from_be_bytes(self.fixed()?);
                self.text(size)?
            }
            other => return Err(unexpected(other)),
        };
        Ok(self.add(Node::Scalar(text.into())))
    }

    fn reference(&mut self) -> Result<usize> {
        let handle = u32::from_be_bytes(self.fixed()?).wrapping_sub(FIRST_HANDLE) as usize;
        self.nodes
            .get(handle)
            .map(|_| handle)
            .ok_or_else(|| unreadable("a reference leads nowhere"))
    }

    fn add(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn count_value(&mut self) -> Result<()> {
        self.values_left = self.values_left.checked_sub(1).ok_or_else(too_many)?;
        Ok(())
    }
}

/// Bytes.
impl<'a> Parser<'a> {
    fn short_text(&mut self) -> Result<String> {
        let size = u16::from_be_bytes(self.fixed()?);
        self.text(size.into())
    }

    fn text(&mut self, size: u64) -> Result<String> {
        modified_utf8::decode(self.bytes(size)?)
            .ok_or_else(|| unreadable("a string is not Unicode"))
    }

    fn bytes(&mut self, size: u64) -> Result<&'a [u8]> {
        usize::try_from(size)
            .ok()
            .and_then(|size| self.rest.split_off(..size))
            .ok_or_else(cut_short)
    }

    fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(cut_short)?;
        self.rest = rest;
        Ok(*bytes)
    }

    fn byte(&mut self) -> Result<u8> {
        self.fixed().map(u8::from_be_bytes)
    }
}

fn is_object(code: u8) -> bool {
    matches!(code, b'L' | b'[')
}

fn cut_short() -> Error {
    unreadable("it is cut short")
}

fn unexpected(tag: u8) -> Error {
    unreadable(format_args!("unexpected tag {tag:#04x}"))
}
