//! A parameter list compiled for decoding: where each value lies, and the text that goes round it.

use super::column::Keys;
use super::flat::Flat;
use crate::abi::{Param, Scalar, Type, keys};

pub const MAX_DEPTH: usize = 32;
pub const MAX_DATA_BYTES: usize = 16 << 20;

/// What an allocator adds to each allocation, for the cache's accounts.
pub(super) const ALLOCATION_OVERHEAD: usize = 24;

#[derive(Debug)]
pub(super) struct Node {
    pub encoding: Encoding,
    /// A dynamic value lies where the offset in its head points.
    pub dynamic: bool,
    /// The bytes that it takes in its parent's head.
    pub head: usize,
    /// The shortest text that it can have inside JSON.
    pub least_text: usize,
}

#[derive(Debug)]
pub(super) enum Encoding {
    Scalar(Scalar),
    Bytes,
    String,
    Array { element: Box<Node>, len: Option<usize> },
    Tuple { members: Box<[Member]>, head: usize },
}

#[derive(Debug)]
pub(super) struct Member {
    /// `"key":`, after a comma for all but the first.
    pub label: Box<[u8]>,
    pub node: Node,
}

#[derive(Debug)]
pub(super) enum Field {
    Topic(Scalar),
    Data(Node),
}

#[derive(Debug)]
pub(super) struct Layout {
    pub keys: Keys,
    pub flat: Option<Flat>,
    pub fields: Box<[Field]>,
    /// Set when no data could be decoded within the limits: the field, and why.
    pub impossible: Option<(usize, &'static str)>,
}

impl Layout {
    pub fn new(params: &[Param]) -> Self {
        let field = |param: &Param| match param.ty {
            Type::Scalar(scalar) if param.indexed => Field::Topic(scalar),
            _ if param.indexed => Field::Topic(Scalar::Bytes { len: 32 }),
            ref ty => Field::Data(Node::new(ty)),
        };
        let fields: Box<[Field]> = params.iter().map(field).collect();
        let impossible = params.iter().zip(&fields).enumerate().find_map(|(at, pair)| match pair {
            (param, _) if param.ty.depth() > MAX_DEPTH => Some((at, "nests deeper than 32")),
            (_, Field::Data(node)) if node.least_data() > MAX_DATA_BYTES => {
                Some((at, "needs over 16 MiB of data"))
            }
            _ => None,
        });
        Self { keys: Keys::new(&keys(params)), flat: Flat::new(&fields), fields, impossible }
    }

    pub fn heap_bytes(&self) -> usize {
        let nodes = self.fields.iter().map(|field| match field {
            Field::Topic(_) => 0,
            Field::Data(node) => node.heap_bytes(),
        });
        let own =
            size_of_val(&*self.fields) + self.keys.texts.heap_bytes() + 4 * ALLOCATION_OVERHEAD;
        own + self.flat.as_ref().map_or(0, Flat::heap_bytes) + nodes.sum::<usize>()
    }
}

impl Node {
    fn new(ty: &Type) -> Self {
        let leaf = |encoding, dynamic, least_text| Self { encoding, dynamic, head: 32, least_text };
        match ty {
            Type::Scalar(scalar) => leaf(Encoding::Scalar(*scalar), false, r#""0""#.len()),
            Type::Bytes => leaf(Encoding::Bytes, true, r#""0x""#.len()),
            Type::String => leaf(Encoding::String, true, r#""""#.len()),
            Type::Array(element, len) => Self::array(Self::new(element), *len),
            Type::Tuple(params) => Self::tuple(params),
        }
    }

    fn array(element: Self, len: Option<u64>) -> Self {
        let len = len.map(|len| usize::try_from(len).unwrap_or(usize::MAX));
        let dynamic = element.dynamic || len.is_none();
        let least_len = len.unwrap_or(0);
        Self {
            dynamic,
            head: if dynamic { 32 } else { least_len.saturating_mul(element.head) },
            least_text: element.least_text_of(least_len).max(2),
            encoding: Encoding::Array { element: Box::new(element), len },
        }
    }

    fn tuple(params: &[Param]) -> Self {
        let member = |(position, (key, param)): (usize, (String, &Param))| {
            let comma = if position == 0 { "" } else { "," };
            let label = format!("{comma}{}:", serde_json::Value::String(key));
            Member { label: label.into_bytes().into(), node: Self::new(&param.ty) }
        };
        let members: Box<[Member]> =
            keys(params).into_iter().zip(params).enumerate().map(member).collect();
        let dynamic = members.iter().any(|member| member.node.dynamic);
        let head = members.iter().map(|member| member.node.head).fold(0, usize::saturating_add);
        let texts = members.iter().map(|m| m.node.least_text.saturating_add(m.label.len()));
        Self {
            dynamic,
            head: if dynamic { 32 } else { head },
            least_text: texts.fold(2, usize::saturating_add),
            encoding: Encoding::Tuple { members, head },
        }
    }

    /// The shortest text of `count` of these, each with its comma or bracket.
    pub fn least_text_of(&self, count: usize) -> usize {
        self.least_text.saturating_add(1).saturating_mul(count)
    }

    fn least_data(&self) -> usize {
        match &self.encoding {
            Encoding::Array { element, len: Some(len) } => len.saturating_mul(element.head),
            Encoding::Tuple { head, .. } => *head,
            _ => self.head,
        }
    }

    fn heap_bytes(&self) -> usize {
        let member = |m: &Member| {
            size_of::<Member>() + m.label.len() + ALLOCATION_OVERHEAD + m.node.heap_bytes()
        };
        let children = match &self.encoding {
            Encoding::Array { element, .. } => size_of::<Self>() + element.heap_bytes(),
            Encoding::Tuple { members, .. } => members.iter().map(member).sum(),
            _ => return 0,
        };
        children + ALLOCATION_OVERHEAD
    }
}
