//! Makes text fit a terminal.

use textwrap::core::{Word, display_width};
use textwrap::{Options, WordSeparator, WordSplitter};

const WIDTH: usize = 100;
/// A longer word is first broken between the parts of a path or an image reference.
const LONG_WORD: usize = 80;
const MAX_INDENT: usize = 8;

pub fn fits(text: &str) -> bool {
    text.lines().all(|line| display_width(line) <= WIDTH)
}

/// Breaks each long line. What follows a break is indented further than the line's start.
pub fn fit(text: &str) -> String {
    let one = |line: &str| {
        let indent = (line.len() - line.trim_start().len()).min(MAX_INDENT);
        broken(line, &" ".repeat(indent.max(2) + 2)).join("\n") + "\n"
    };
    text.lines().map(one).collect()
}

/// The parts of one line, with `continuation` before all but the first.
pub fn broken(line: &str, continuation: &str) -> Vec<String> {
    if fits(line) {
        return vec![line.to_owned()];
    }
    let options = Options::new(WIDTH)
        .subsequent_indent(continuation)
        .word_separator(WordSeparator::Custom(words))
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(line, options).into_iter().map(String::from).collect()
}

fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    Box::new(line.split_inclusive(' ').flat_map(|word| {
        let is_long = word.len() > LONG_WORD;
        word.split_inclusive(move |c: char| is_long && matches!(c, '/' | '@')).map(Word::from)
    }))
}
