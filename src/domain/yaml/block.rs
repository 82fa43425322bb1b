//! YAML inside a literal block, such as an inline patch or the `values` of an Application.

use super::node::Node;
use super::parse::{Parsed, parse_scalar};
use super::{Scalar, Style};

/// Turns offsets in a block's own text into offsets in the text that holds the block.
pub(super) struct BlockOffsets<'a> {
    block: &'a Scalar,
    /// Where each line starts, in the block's own text and in its span.
    inside: Vec<usize>,
    outside: Vec<usize>,
}

impl<'a> BlockOffsets<'a> {
    /// `None` unless the block is a literal one, and `parsed` shows that it holds maps or lists.
    pub fn new(text: &str, block: &'a Scalar, inner: &str, parsed: &Parsed) -> Option<Self> {
        let is_prose = parsed.documents.iter().any(|root| root.text().is_some() && !root.is_null());
        // A literal block has the same lines as its text, but for their indentation and endings.
        let (inside, outside) = (line_starts(inner), line_starts(text.get(block.span.clone())?));
        let fits = block.style == Style::Literal && !is_prose && inside.len() == outside.len();
        fits.then_some(Self { block, inside, outside })
    }

    pub fn outer(&self, offset: usize) -> Option<usize> {
        let line = self.inside.partition_point(|&start| start <= offset).checked_sub(1)?;
        Some(self.block.span.start + self.outside[line] + offset - self.inside[line])
    }

    pub fn place(&self, slot: &mut Scalar) -> Option<()> {
        slot.span = self.outer(slot.span.start)?..self.outer(slot.span.end)?;
        slot.parent = self.outer(slot.parent).unwrap_or(self.block.span.start);
        slot.document = self.block.document;
        slot.route.splice(0..0, self.block.route.iter().copied());
        Some(())
    }
}

impl Parsed {
    /// The YAML in one of its scalars, if that is a literal block. Its values have their places in
    /// `text`, which is the whole file.
    pub fn block(&self, text: &str, node: &Node) -> Option<Self> {
        let slot = self.slot(node).filter(|slot| slot.style == Style::Literal)?;
        let mut inner = parse_scalar(node).ok()?;
        let offsets = BlockOffsets::new(text, slot, node.text()?, &inner)?;
        inner.values.retain_mut(|value| offsets.place(&mut value.slot).is_some());
        inner.comments.clear();
        Some(inner)
    }
}

/// Where each line that is not blank starts, after its indentation.
fn line_starts(text: &str) -> Vec<usize> {
    let mut end = 0;
    let starts = text.split_inclusive(['\n', '\r']).filter_map(|line| {
        end += line.len();
        let content = line.trim_ascii_start();
        (!content.is_empty()).then_some(end - content.len())
    });
    starts.collect()
}
