//! Go's `path` functions, which work on text alone.

use super::Arity::Exactly;
use super::Function;

pub const ALL: &[Function] = &[
    ("base osBase", Exactly(1), |c| c.make_text(base(c.text(0)?))),
    ("dir osDir", Exactly(1), |c| c.convert(|path| clean(path.trim_end_matches(|c| c != '/')))),
    ("clean osClean", Exactly(1), |c| c.convert(clean)),
    ("ext osExt", Exactly(1), |c| c.make_text(extension(c.text(0)?))),
    ("isAbs osIsAbs", Exactly(1), |c| Ok(c.text(0)?.starts_with('/').into())),
];

fn base(path: &str) -> &str {
    let root = if path.is_empty() { "." } else { "/" };
    path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(root)
}

fn extension(path: &str) -> &str {
    path.rfind(['.', '/']).map(|at| &path[at..]).filter(|end| end.starts_with('.')).unwrap_or("")
}

fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if !root.is_empty() || parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    if root.is_empty() && parts.is_empty() {
        ".".to_owned()
    } else {
        root.to_owned() + &parts.join("/")
    }
}
