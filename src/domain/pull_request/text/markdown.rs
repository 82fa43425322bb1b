//! Puts foreign text into Markdown as text: no mention, link, quick action or hidden comment.

use crate::domain::types::text::{printable, shorten};

const MAX_CHARACTERS: usize = 500;

/// One line in a code span.
pub fn code(text: &str) -> String {
    let text =
        printable(&shorten(text, MAX_CHARACTERS)).replace("<!--", "<!…").replace("-->", "…>");
    if text.trim().is_empty() {
        return "*empty*".to_owned();
    }
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// A table row. A `|` ends a cell even inside a code span, and some forges take `\\|` for an escaped
/// backslash, so a backslash is kept apart from the escape that follows it.
pub fn row(cells: &[String]) -> String {
    let cells: Vec<_> =
        cells.iter().map(|cell| cell.replace("\\|", "\\ |").replace('|', "\\|")).collect();
    format!("| {} |\n", cells.join(" | "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_stays_in_its_span_and_cell() {
        assert_eq!(code("@all\n/close #1"), r"`@all\n/close #1`");
        assert_eq!(code("a`` [x](y) `"), "``` a`` [x](y) ` ```");
        assert_eq!(code("<!-- imagebump:end --><!-->"), "`<!… imagebump:end …><!…>`");
        assert_eq!(row(&[code(r"a|b\|c")]), "| `a\\|b\\ \\|c` |\n");
    }
}
