//! Paths inside a repository: relative, with `/` between their parts.

pub const ROOT: &str = ".";
/// The names that kustomize looks for in a folder.
pub const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The path without empty, `.` and `..` parts, or `None` if it leaves the repository.
pub fn clean(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(if parts.is_empty() { ROOT.to_owned() } else { parts.join("/") })
}

/// Where a relative path leads from a folder, or `None` if it leaves the repository.
pub fn join(folder: &str, path: &str) -> Option<String> {
    clean(&format!("{folder}/{path}")).filter(|_| !path.starts_with('/'))
}

/// Whether `file` is the cleaned `path` or lies below it.
pub fn is_within(file: &str, path: &str) -> bool {
    path == ROOT
        || file.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Where a path ends up if `from` is moved to `to`; `None` if it does not lie there.
pub fn moved(path: &str, from: &str, to: &str) -> Option<String> {
    let rest = if from == ROOT { path } else { path.strip_prefix(from)? };
    is_within(path, from).then(|| clean(&format!("{to}/{rest}")))?
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(ROOT, |(parent, _)| parent)
}

pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// How many folders the two paths have in common.
pub fn nearness(one: &str, other: &str) -> usize {
    ancestors(one).filter(|folder| is_within(other, folder)).count()
}

/// The folders above a path, nearest first, without the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(end, _)| &path[..end])
}

pub fn is_workflow(file: &str) -> bool {
    file.starts_with(".github/workflows/")
}

/// The names that Flux searches for markers, with the ending in any letter case.
pub fn is_yaml(path: &str) -> bool {
    let ending = path.rsplit_once('.').map_or("", |(_, ending)| ending);
    ["yaml", "yml"].iter().any(|known| known.eq_ignore_ascii_case(ending))
        || name(path) == "Kustomization"
}

pub fn is_kustomization(path: &str) -> bool {
    KUSTOMIZATIONS.contains(&name(path))
}
