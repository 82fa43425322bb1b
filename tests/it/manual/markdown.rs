//! As much of Markdown as the manual uses: headings, fenced blocks and references to pages.

use std::sync::LazyLock;

use regex::Regex;

/// How code names a page of the manual: `docs/PAGE.md`, perhaps with `#ANCHOR`.
pub static PAGE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\bdocs/([\w/-]+\.md)(?:#([\w-]+))?").unwrap());

pub enum Part<'a> {
    Heading { level: usize, text: &'a str },
    Block { language: &'a str, text: String },
    Line(&'a str),
}

/// The parts of a page, each with the number of its first line.
pub fn parts(page: &str) -> Vec<(usize, Part<'_>)> {
    let mut parts = Vec::new();
    let mut lines = page.lines().zip(1..);
    while let Some((line, number)) = lines.next() {
        let indent = line.len() - line.trim_start().len();
        let language = line.trim_start().trim_start_matches('`');
        let fence = &line[indent..line.len() - language.len()];
        let level = line.len() - line.trim_start_matches('#').len();
        let part = if fence.len() >= 3 {
            let inside = lines.by_ref().take_while(|(line, _)| line.trim() != fence);
            let text = inside.map(|(line, _)| line.get(indent..).unwrap_or("").to_owned() + "\n");
            Part::Block { language, text: text.collect() }
        } else if level > 0 && line[level..].starts_with(' ') {
            Part::Heading { level, text: line[level..].trim() }
        } else {
            Part::Line(line)
        };
        parts.push((number, part));
    }
    parts
}

/// The anchor that GitHub gives to the first heading with this text.
pub fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

/// Each heading's anchor and text. A repeated anchor gets a number.
pub fn headings(page: &str) -> Vec<(String, &str)> {
    let mut seen = Vec::new();
    let mut headings = Vec::new();
    for (_, part) in parts(page) {
        let Part::Heading { text, .. } = part else { continue };
        let plain = anchor(text);
        let earlier = seen.iter().filter(|other| **other == plain).count();
        headings
            .push((if earlier == 0 { plain.clone() } else { format!("{plain}-{earlier}") }, text));
        seen.push(plain);
    }
    headings
}

/// The file that a block of YAML names in its first line, as `# apps/web.yaml`.
pub fn file_name(block: &str) -> Option<&str> {
    let name = block.lines().next()?.strip_prefix("# ")?;
    (!name.contains(' ') && (name.ends_with(".yaml") || name.ends_with(".yml"))).then_some(name)
}

/// The commands of a shell block, one by one.
pub fn command_lines(block: &str) -> Vec<String> {
    let joined = block.replace("\\\n", " ");
    joined.lines().flat_map(|line| line.split(" && ")).map(str::to_owned).collect()
}

/// The words of a command, without quotes, up to a comment, a pipe or a redirection.
pub fn words(line: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?:'[^']*'|"[^"]*"|\S)+"#).unwrap());
    let words = WORD.find_iter(line).map(|word| word.as_str());
    let words = words.take_while(|word| !word.starts_with(['#', '|', '>']));
    words.map(|word| word.replace(['\'', '"'], "")).collect()
}
