//! The rules of `docs/architecture.md`, checked on the sources.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use walkdir::WalkDir;

/// A module may import only those before it.
const ORDER: &str = "go domain::types domain::yaml domain::policy domain::gates domain::settings \
    domain::flux domain::catalog domain::plan domain::pull_request domain::memory domain::report domain::adopt \
    sys git versions forge config sync serve cli";

struct Source {
    /// Relative to `src`.
    file: String,
    /// Without comments and literals.
    code: String,
}

/// All but the crate's roots and the fuzz targets, which stand above every module.
static SOURCES: LazyLock<Vec<Source>> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files =
        WalkDir::new(&root).min_depth(2).into_iter().map(|entry| entry.unwrap().into_path());
    let files = files.filter(|file| file.extension().is_some_and(|extension| extension == "rs"));
    let read = |file: &Path| {
        Source::new(
            file.strip_prefix(&root).unwrap().to_str().unwrap(),
            &fs::read_to_string(file).unwrap(),
        )
    };
    files.filter(|file| !file.starts_with(root.join("fuzz"))).map(|file| read(&file)).collect()
});

impl Source {
    fn new(file: &str, text: &str) -> Self {
        static PROSE: LazyLock<Regex> = LazyLock::new(|| {
            let raw = r###"\bb?r##"(?s:.*?)"##|\bb?r#"(?s:.*?)"#|\bb?r"[^"]*""###;
            Regex::new(&format!(r#"//.*|{raw}|"(?s:\\.|[^"\\])*"|'(?:\\.|[^'\\])'"#)).unwrap()
        });
        Self { file: file.to_owned(), code: PROSE.replace_all(text, "").into_owned() }
    }

    fn module(&self) -> Vec<&str> {
        self.file.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect()
    }

    /// The code, and its unit tests.
    fn parts(&self) -> (&str, &str) {
        match self.file.contains("tests") {
            true => ("", &self.code),
            false => self.code.split_once("#[cfg(test)]\nmod tests {").unwrap_or((&self.code, "")),
        }
    }

    /// Each path that starts with `crate` or `super`, from the crate's root.
    fn imports(&self) -> Vec<String> {
        static START: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\b(crate::|(?:super::)+)").unwrap());
        let inline_tests = self.code.find("mod tests {").unwrap_or(usize::MAX);
        let mut imports = Vec::new();
        for start in START.find_iter(&self.code) {
            let mut from = self.module();
            from.extend((start.start() > inline_tests).then_some("tests"));
            let steps = start.as_str().matches("super").count();
            from.truncate(if steps == 0 { 0 } else { from.len().saturating_sub(steps) });
            let prefix: String = from.iter().map(|name| format!("{name}::")).collect();
            read_paths(&prefix, &self.code[start.end()..], &mut imports);
        }
        imports
    }

    fn imports_against_the_order(&self) -> Vec<String> {
        let rank = |path: &str| {
            ORDER
                .split(' ')
                .position(|module| format!("{path}::").starts_with(&format!("{module}::")))
        };
        let own = rank(&self.module().join("::"));
        assert!(
            own.is_some() || self.file == "domain/mod.rs",
            "{} has no place in the order",
            self.file
        );
        // What has no rank, such as `domain` as a whole, could lead anywhere.
        let is_wrong = |path: &String| rank(path).is_none() || rank(path) > own;
        self.imports().into_iter().filter(is_wrong).collect()
    }
}

/// Reads one path, or a tree of them in braces, and returns the text after it.
fn read_paths<'a>(prefix: &str, text: &'a str, paths: &mut Vec<String>) -> &'a str {
    let text = text.trim_start();
    let end = text.find(|c: char| !c.is_alphanumeric() && !"_:".contains(c)).unwrap_or(text.len());
    let (path, mut rest) = (format!("{prefix}{}", &text[..end]), &text[end..]);
    if !(path.ends_with("::") && rest.starts_with('{')) {
        paths.push(path);
        return rest;
    }
    while rest.starts_with(['{', ',']) && !rest[1..].trim_start().starts_with('}') {
        rest = read_paths(&path, &rest[1..], paths).trim_start_matches(|c| c != ',' && c != '}');
    }
    rest.split_once('}').unwrap().1
}

/// Each match in the code of the chosen files, unit tests aside, as `FILE: MATCH`.
fn mentions(pattern: &str, is_chosen: impl Fn(&str) -> bool) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let mut found = Vec::new();
    for source in SOURCES.iter().filter(|source| is_chosen(&source.file)) {
        let matches = pattern.find_iter(source.parts().0);
        found.extend(matches.map(|words| format!("{}: {}", source.file, words.as_str())));
    }
    found
}

const NONE: [&str; 0] = [];

#[test]
fn a_module_imports_only_those_before_it() {
    assert!(SOURCES.len() > 100);
    let wrong = SOURCES.iter().flat_map(|source| {
        let imports = source.imports_against_the_order().into_iter();
        imports.map(|path| format!("{} imports {path}", source.file))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), NONE);
}

#[test]
fn an_import_against_the_order_is_seen_in_any_spelling() {
    for (code, expected) in [
        ("use crate::sync::Pass;", &["sync::Pass"][..]),
        ("fn f() { crate::cli::main() }", &["cli::main"]),
        ("use crate::domain::{types::{a as b, c}, plan, yaml,\n};", &["domain::plan"]),
        ("use super::super::catalog::Target;", &["domain::catalog::Target"]),
        ("use crate::domain;", &["domain"]),
        ("use super::Gate; // crate::cli\nconst A: &str = \"crate::cli\";", &[]),
    ] {
        let source = Source::new("domain/gates/facts.rs", code);
        assert_eq!(source.imports_against_the_order(), expected, "{code}");
    }
}

#[test]
fn go_and_domain_do_no_io_and_read_no_clock() {
    let crates = "tokio|reqwest|hyper|axum|octocrab|tempfile|walkdir|rustix|tracing|fastrand";
    let words = r"async|await|std(in|out|err)|SystemTime|Instant|e?print(ln)?!|\w+::now";
    let from_std = r"std::(\{[^;]*)?\b(fs|env|net|process|thread)";
    let pattern = format!(r"\b({crates}|{words}|{from_std})\b");
    let is_pure = |file: &str| file.starts_with("go/") || file.starts_with("domain/");
    assert_eq!(mentions(&pattern, is_pure), NONE);
}

#[test]
fn an_exported_type_has_a_name_of_its_own() {
    let mut files = BTreeMap::<_, BTreeSet<_>>::new();
    for mention in mentions(r"(?m)^pub(\(\w+\))? (struct|enum|trait|type) \w+", |_| true) {
        let (file, name) = mention.rsplit_once(' ').unwrap();
        files.entry(name.to_owned()).or_default().insert(file.to_owned());
    }
    assert!(files.len() > 100);
    files.retain(|_, files| files.len() > 1);
    assert_eq!(files, BTreeMap::new());
}

/// `cli` knows GitHub Actions as a place to run in, and the settings have the key `githubApp`.
#[test]
fn a_forge_is_named_only_in_its_folder_and_in_the_list() {
    // `pushed/mod.rs` lists makes of registry, two of which have the name of a forge.
    let may_name = [
        "forge/mod.rs",
        "forge/github/",
        "forge/gitlab/",
        "forge/gitea/",
        "cli/",
        "versions/oci/pushed/mod.rs",
        // The names of their pipelines' files.
        "domain/catalog/finders/follow/pipeline/",
        "domain/types/tree/path.rs",
        "domain/types/diagnostic/",
    ];
    let is_other = |file: &str| !may_name.iter().any(|start| file.starts_with(start));
    assert_eq!(mentions(r"(?i)github|gitlab|gitea|forgejo", is_other), NONE);
}

#[test]
fn only_a_cloud_login_can_reach_a_metadata_address() {
    let outside_http = |file: &str| !file.starts_with("sys/http/");
    assert_eq!(mentions(r"\bClient(Builder)?::(new|builder)|reqwest::get", outside_http), NONE);
    let is_other =
        |file: &str| outside_http(file) && !file.starts_with("versions/oci/login/cloud/");
    assert_eq!(mentions("metadata_client|metadata_request", is_other), NONE);
}

#[test]
fn only_the_cron_adapter_uses_chrono() {
    assert_eq!(mentions(r"\bchrono", |file| file != "domain/types/cron.rs"), NONE);
}

#[test]
fn no_code_tests_the_wording_of_a_problem() {
    let tests = r"\.(contains|starts_with|ends_with|strip_prefix|strip_suffix|find)\(|[!=]= *[A-Z]";
    assert_eq!(mentions(&format!(r"\.(cause|remedy)\s*({tests})"), |_| true), NONE);
}
