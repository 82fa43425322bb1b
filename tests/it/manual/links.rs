//! Links between the pages, and references to them from the code.

use std::fs;
use std::path::Path;

use regex::Regex;

use super::markdown::{PAGE, Part, headings, parts};
use super::{files, pages, path, read};

/// What is wrong with a link from the folder `from`, if anything. An empty path is the page `own`.
fn fault(from: &Path, own: &str, link: &str) -> Option<&'static str> {
    let (file, anchor) = link.split_once('#').map_or((link, None), |(file, a)| (file, Some(a)));
    let target = if file.is_empty() { path(own) } else { from.join(file) };
    if !target.exists() {
        return Some("no such file");
    }
    let (anchor, page) = (anchor?, fs::read_to_string(target).unwrap_or_default());
    (!headings(&page).iter().any(|(found, _)| found == anchor)).then_some("no such heading")
}

/// The relative links of a page, outside code, each with its line.
fn links(page: &str) -> Vec<(usize, String)> {
    let code = Regex::new("`[^`]*`").unwrap();
    let link = Regex::new(r#"(?:\]\(|^\[[^\]]+\]: |\b(?:src|srcset|href)=")([^\s)"]+)"#).unwrap();
    let mut links = Vec::new();
    for (number, part) in parts(page) {
        let (Part::Line(line) | Part::Heading { text: line, .. }) = part else { continue };
        let prose = code.replace_all(line, "");
        links.extend(link.captures_iter(&prose).map(|found| (number, found[1].to_owned())));
    }
    links.retain(|(_, link)| !link.contains("://"));
    links
}

#[test]
fn every_link_of_a_page_leads_to_a_file_and_a_heading() {
    let (mut seen, mut faults) = (0, Vec::new());
    for page in pages() {
        for (line, link) in links(&read(&page)) {
            let fault = fault(path(&page).parent().unwrap(), &page, &link);
            faults.extend(fault.map(|why| format!("{page}:{line}: {link}: {why}")));
            seen += 1;
        }
    }
    assert!(seen > 200, "{seen}");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_page_that_code_messages_or_examples_name_exists() {
    let (mut seen, mut faults) = (0, Vec::new());
    let is_code = |file: &String| !file.ends_with(".md") && !file.starts_with("tests/it/manual/");
    for file in files().into_iter().filter(is_code) {
        let text = fs::read_to_string(path(&file)).unwrap_or_default();
        // An address on the web is another project's page.
        let is_own = |found: &regex::Match| {
            !text[..found.start()].ends_with('/') || text[..found.start()].ends_with("../")
        };
        for found in PAGE.find_iter(&text).filter(is_own) {
            let fault = fault(&path(""), &file, found.as_str());
            faults.extend(fault.map(|why| format!("{file}: {}: {why}", found.as_str())));
            seen += 1;
        }
    }
    assert!(seen > 40, "{seen}");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_broken_link_is_seen() {
    let page = "[a](gone.md) `[b](code.md)` <img src=\"README.md#gone\"> [c](https://a.test/x)\n\
                ```\n[d](block.md)\n```\n[`e`](docs/reference/commands.md#exit-codes)\n";
    let faults = links(page).into_iter().map(|(line, link)| (line, fault(&path(""), "", &link)));
    assert_eq!(
        Vec::from_iter(faults),
        [(1, Some("no such file")), (1, Some("no such heading")), (5, None)]
    );
}
