//! What a name in Solidity source stands for.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use tree_sitter::Node;

use super::files::File;
use crate::registry::source::syntax::{MAX_DEPTH, named_parts, parts};

/// A piece of source, and where it stands.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub node: Node<'a>,
    pub file: &'a File,
    /// The contract, interface or library around it.
    pub contract: Option<Node<'a>>,
}

impl<'a> Piece<'a> {
    pub fn whole(file: &'a File) -> Self {
        Self { node: file.tree.root_node(), file, contract: None }
    }

    pub fn kind(self) -> &'static str {
        self.node.kind()
    }

    pub fn text(self) -> &'a str {
        &self.file.text[self.node.byte_range()]
    }

    pub fn field(self, name: &str) -> Option<Self> {
        self.node.child_by_field_name(name).map(|node| Self { node, ..self })
    }

    /// Empty where there is none.
    pub fn name(self) -> &'a str {
        self.field("name").map_or("", Self::text)
    }

    pub fn parts(self) -> impl Iterator<Item = Self> {
        parts(self.node).into_iter().map(move |node| Self { node, ..self })
    }

    pub fn part(self, kind: &str) -> Option<Self> {
        self.parts().find(|part| part.kind() == kind)
    }

    pub fn is_contract(self) -> bool {
        matches!(
            self.kind(),
            "contract_declaration" | "interface_declaration" | "library_declaration"
        )
    }

    /// The declarations directly in a file or a contract, or the fields of a struct.
    pub fn members(self) -> impl Iterator<Item = Self> {
        let contract = if self.is_contract() { Some(self.node) } else { self.contract };
        let body = self.field("body").unwrap_or(self);
        named_parts(body.node).into_iter().map(move |node| Self { node, contract, ..self })
    }
}

pub(super) struct Names<'a> {
    files: &'a [File],
    /// By the file or contract that declares them. Overloads share a name.
    declared: HashMap<(Node<'a>, &'a str), Vec<Piece<'a>>>,
    imports: HashMap<Node<'a>, Vec<Import<'a>>>,
    lineages: RefCell<HashMap<Node<'a>, Rc<[Piece<'a>]>>>,
}

/// `import "f"` has neither name, `import * as F from "f"` only ours, `import {A as B}` both.
struct Import<'a> {
    file: Piece<'a>,
    ours: Option<&'a str>,
    theirs: Option<&'a str>,
}

impl<'a> Names<'a> {
    pub fn new(files: &'a [File]) -> Self {
        let (declared, imports, lineages) = Default::default();
        let mut names = Self { files, declared, imports, lineages };
        for file in files.iter().map(Piece::whole) {
            for scope in file.members().filter(|unit| unit.is_contract()).chain([file]) {
                for member in scope.members() {
                    names.declared.entry((scope.node, member.name())).or_default().push(member);
                }
            }
            let imports = file.members().flat_map(|unit| names.imports_of(unit)).collect();
            names.imports.insert(file.node, imports);
        }
        names
    }

    fn imports_of(&self, directive: Piece<'a>) -> Vec<Import<'a>> {
        let place = directive.file.imports.get(&directive.node.start_byte());
        let Some(file) = place.map(|&place| Piece::whole(&self.files[place])) else {
            return Vec::new();
        };
        let (mut imports, mut before) = (Vec::<Import>::new(), "");
        for part in directive.parts() {
            let name = Some(part.text());
            match (part.kind(), before, imports.last_mut()) {
                ("identifier", "as", Some(last)) => last.ours = name,
                ("identifier", "as", None) => {
                    imports.push(Import { file, ours: name, theirs: None })
                }
                ("identifier", ..) => imports.push(Import { file, ours: name, theirs: name }),
                _ => {}
            }
            before = part.kind();
        }
        if imports.is_empty() { vec![Import { file, ours: None, theirs: None }] } else { imports }
    }

    /// The declarations that `Leg` or `Types.Leg` stands for, where it is written.
    pub fn resolve(&self, path: Piece<'a>) -> &[Piece<'a>] {
        self.resolve_text(path.text(), path)
    }

    pub fn resolve_text(&self, text: &'a str, path: Piece<'a>) -> &[Piece<'a>] {
        let mut names = text.split('.').map(str::trim);
        let first = names.next().unwrap_or_default();
        let contract = path.contract.map(|node| Piece { node, contract: None, ..path });
        let found = contract.and_then(|contract| self.inside(contract, first));
        let found = found.or_else(|| self.inside(Piece::whole(path.file), first));
        names.fold(found, |found, name| self.inside(*found?.first()?, name)).unwrap_or_default()
    }

    fn inside(&self, scope: Piece<'a>, name: &'a str) -> Option<&[Piece<'a>]> {
        let own =
            |scope: &Piece<'a>, name| self.declared.get(&(scope.node, name)).map(Vec::as_slice);
        if scope.is_contract() {
            return self.lineage(scope).iter().find_map(|contract| own(contract, name));
        }
        let (mut unread, mut seen) = (vec![(scope, name)], HashSet::new());
        while let Some((file, name)) = unread.pop() {
            if let Some(found) = own(&file, name) {
                return Some(found);
            }
            for import in self.imports.get(&file.node)? {
                let name = match (import.ours, import.theirs) {
                    (Some(ours), _) if ours != name => continue,
                    (Some(_), None) => return Some(std::slice::from_ref(&import.file)),
                    (_, theirs) => theirs.unwrap_or(name),
                };
                if seen.insert((import.file.node, name)) {
                    unread.push((import.file, name));
                }
            }
        }
        None
    }

    /// The contract that a name after `is` stands for. Only files can hold one.
    pub fn base(&self, path: Piece<'a>) -> Option<Piece<'a>> {
        let step = |scope: Piece<'a>, name: &'a str| {
            let file = Some(scope).filter(|scope| scope.kind() == "source_file")?;
            self.inside(file, name.trim())?.first().copied()
        };
        path.text()
            .split('.')
            .try_fold(Piece::whole(path.file), step)
            .filter(|base| base.is_contract())
    }

    /// A contract and all that it inherits from, each before its own bases.
    pub fn lineage(&self, contract: Piece<'a>) -> Rc<[Piece<'a>]> {
        if let Some(known) = self.lineages.borrow().get(&contract.node) {
            return known.clone();
        }
        let mut bases_first = Vec::new();
        self.add_lineage(contract, &mut HashSet::new(), &mut bases_first, 0);
        let lineage: Rc<[_]> = bases_first.into_iter().rev().collect();
        self.lineages.borrow_mut().insert(contract.node, lineage.clone());
        lineage
    }

    fn add_lineage(
        &self,
        contract: Piece<'a>,
        seen: &mut HashSet<Node<'a>>,
        bases_first: &mut Vec<Piece<'a>>,
        depth: usize,
    ) {
        if depth < MAX_DEPTH && seen.insert(contract.node) {
            for base in base_names(contract).filter_map(|name| self.base(name)) {
                self.add_lineage(base, seen, bases_first, depth + 1);
            }
            bases_first.push(contract);
        }
    }
}

pub(super) fn base_names(contract: Piece<'_>) -> impl Iterator<Item = Piece<'_>> {
    contract.parts().filter_map(|part| part.field("ancestor"))
}
