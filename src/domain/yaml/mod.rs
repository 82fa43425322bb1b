//! YAML with byte spans and comments: find a value, splice in another, and verify the result.

mod block;
mod comment_edits;
mod comments;
mod derive;
mod file;
mod insert;
mod layout;
mod node;
mod parse;
mod quoting;
mod splice;
mod stream;
mod verify;

use std::ops::Range;

pub use comment_edits::{Splice, comment_after, holds_the_same, newline, spliced, without_lines};
pub use comments::{Anchorage, Comment, MAX_NESTED_BLOCKS, comments_with};
pub use file::{YamlFile, documents_of, is_sops, mentions, narrowed, text_of};
pub use insert::{Assignment, KeyStep};
pub use node::Node;
pub use parse::{Parsed, parse_file, parse_inner};
pub use quoting::{needs_quotes, stays_plain};
pub use splice::{ScalarEdit, edit};
pub use stream::{NodeStep, each_scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
    Folded,
}

impl Style {
    fn is_block(self) -> bool {
        matches!(self, Self::Literal | Self::Folded)
    }
}

/// A scalar value that an edit can replace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scalar {
    /// The text without quotes; of a block, without the blank space around it.
    pub value: String,
    /// Empty for an item of a list.
    pub key: String,
    style: Style,
    /// Where it stands in the file, with its quotes and without anchor or tag.
    span: Range<usize>,
    /// Where the scalar starts in its own YAML stream, after the same for each literal block that
    /// it lies in.
    route: Vec<usize>,
    /// Equal for the slots of one map or list.
    pub parent: usize,
    /// Equal for the slots of one document.
    pub document: usize,
}

impl Scalar {
    pub fn offset(&self) -> usize {
        self.span.start
    }
}

/// Turns byte offsets into line numbers.
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn of(text: &[u8]) -> Self {
        Self(memchr::memchr_iter(b'\n', text).collect())
    }

    pub fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|&newline| newline < offset) + 1
    }
}
