//! Syntax trees, from tree-sitter's parsers.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser, Tree};

use crate::abi::MAX_ABI_BYTES;

/// Real sources take far less. Recovering from errors all through a long text can take minutes.
const MAX_PARSE_TIME: Duration = Duration::from_secs(30);

/// Keeps recursion off the end of the stack.
pub(super) const MAX_DEPTH: usize = 100;

pub(super) fn parse(language: impl Into<Language>, text: &str) -> Result<Tree> {
    ensure!(text.len() <= MAX_ABI_BYTES, "the source is over 16 MiB");
    let mut parser = Parser::new();
    parser.set_language(&language.into())?;
    let start = Instant::now();
    let mut go_on = |_: &ParseState| match start.elapsed() < MAX_PARSE_TIME {
        true => ControlFlow::Continue(()),
        false => ControlFlow::Break(()),
    };
    let options = ParseOptions::new().progress_callback(&mut go_on);
    let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(options)).context("it takes too long to parse")
}

/// All of a node's parts but comments, signs and keywords included.
pub(super) fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).filter(|part| part.kind() != "comment").collect()
}

/// A node's parts, without signs and keywords.
pub(super) fn named_parts(node: Node<'_>) -> Vec<Node<'_>> {
    parts(node).into_iter().filter(Node::is_named).collect()
}

pub(super) fn line_of(node: Node) -> usize {
    node.start_position().row + 1
}

/// The line of the first thing in a node that cannot be parsed.
pub(super) fn line_of_error(mut node: Node) -> Option<usize> {
    while let Some(part) = parts(node).into_iter().find(Node::has_error) {
        node = part;
    }
    node.has_error().then(|| line_of(node))
}
