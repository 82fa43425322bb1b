//! What to say when the subject names nothing.

use std::collections::BTreeSet;

use super::subject::Subject;
use crate::domain::catalog::Catalog;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::go::spelling::nearest;

const LISTED: usize = 10;

pub fn complaint(subject: &Subject, catalog: &Catalog) -> Diagnostic {
    match subject {
        Subject::Policy { namespace, name } => {
            no_policy(namespace.as_deref(), name, catalog).general(Code::Settings)
        }
        Subject::Image(_) => no_policy(None, "", catalog).general(Code::Settings),
        Subject::Value { file, line: Some(line) } => {
            let problem = Problem::new("this line has no marked value", marked(file, catalog));
            problem.at(Code::Settings, &Location::new(file, *line))
        }
        Subject::Value { file, line: None } => {
            Problem::new("a line must follow the file, as FILE:LINE", marked(file, catalog))
                .in_file(Code::Settings, file)
        }
    }
}

fn no_policy(namespace: Option<&str>, name: &str, catalog: &Catalog) -> Problem {
    if catalog.is_following {
        let names = BTreeSet::from_iter(
            catalog.policies.iter().map(|own| format!("`{}`", own.image_as_written)),
        );
        let what = namespace.map_or(name.to_owned(), |namespace| format!("{namespace}/{name}"));
        let cause = format!("no policy and no managed image or chart is called `{what}`");
        return Problem::new(
            cause,
            format!("give FILE:LINE, or name one of {}", list(names, ", ")),
        );
    }
    let definitions = &catalog.definitions;
    // The same name in another namespace is the nearest of all.
    let similar = nearest(name, definitions.iter().map(|definition| definition.name.as_str()));
    let spelt: BTreeSet<_> = definitions
        .iter()
        .filter(|definition| similar.is_none_or(|similar| definition.name == similar))
        .map(|definition| {
            let namespace = definition.namespace.as_deref().or(namespace).unwrap_or("default");
            format!("`{namespace}:{}`", definition.name)
        })
        .collect();
    let remedy = match similar {
        _ if spelt.is_empty() => "it has none at all: give the repository's root as DIR".to_owned(),
        Some(_) => format!("did you mean {}?", list(spelt, " or ")),
        None => format!("name one of {}", list(spelt, ", ")),
    };
    let cause = match namespace {
        Some(namespace) => format!("no ImagePolicy `{namespace}:{name}` in this repository"),
        None => format!("`{name}` is not NAMESPACE:NAME of an ImagePolicy in this repository"),
    };
    Problem::new(cause, remedy)
}

fn marked(file: &str, catalog: &Catalog) -> String {
    let own = catalog.targets.iter().filter(|target| target.location.file == file);
    let lines: BTreeSet<_> = own.map(|target| target.location.line).collect();
    if lines.is_empty() {
        return "the file has no working marker; name a policy as NAMESPACE:NAME instead"
            .to_owned();
    }
    format!("name one of the file's marked lines: {}", list(lines, ", "))
}

fn list(items: BTreeSet<impl ToString>, separator: &str) -> String {
    let shown: Vec<_> = items.iter().take(LISTED).map(ToString::to_string).collect();
    match items.len() - shown.len() {
        0 => shown.join(separator),
        more => format!("{} and {more} more", shown.join(separator)),
    }
}
