//! What must hold for any input, besides that nothing panics.

use std::collections::BTreeMap;

use url::Url;

use crate::domain::catalog::finders::markers;
use crate::domain::catalog::{
    AutomationView, Catalog, Declarations, OwnerObject, ValueSpan, finders,
};
use crate::domain::policy::{Filter, Order, Parts, Policy, RefPart, Rule};
use crate::domain::pull_request::Record;
use crate::domain::settings::{ActiveSettings, Follow};
use crate::domain::types::image::{Image, is_digest, is_tag};
use crate::domain::types::tree::{FileContent, Tree};
use crate::domain::yaml::{Anchorage, ScalarEdit};
use crate::domain::{pull_request, yaml};
use crate::go::regexp::Pattern;
use crate::go::semver::Range;
use crate::go::template::Template;
use crate::versions::each_version;

/// A range, then a tag on each line.
pub fn ranges(input: &str) {
    let (source, tags) = input.split_once('\n').unwrap_or((input, ""));
    let Some(range) = Range::new(source) else { return };
    assert_eq!(Range::new(&range.to_string()).as_ref(), Some(&range));
    let policy = |range| Policy { exclusions: Vec::new(), filter: None, rule: Rule::Semver(range) };
    let alternatives: Vec<_> = source.split("||").map(|s| policy(Range::new(s).unwrap())).collect();
    let (whole, tags) = (policy(range), tags.lines().map(str::to_owned).collect::<Vec<_>>());
    for tag in &tags {
        assert_eq!(whole.accepts(tag), alternatives.iter().any(|range| range.accepts(tag)));
    }
    let mut accepted = tags.iter().filter(|tag| whole.accepts(tag));
    match whole.choose(&tags) {
        Ok(chosen) => {
            assert!(whole.accepts(chosen) && accepted.all(|tag| !whole.is_downgrade(tag, chosen)));
            let reversed: Vec<_> = tags.iter().rev().cloned().collect();
            assert_eq!(whole.choose(&reversed), Ok(chosen));
        }
        Err(problem) => assert!(accepted.next().is_none() && !problem.remedy.is_empty()),
    }
}

/// A pattern, an `extract` and a tag, each on its line.
pub fn patterns(input: &str) {
    let mut lines = input.splitn(3, '\n');
    let [source, extract, tag] = [(); 3].map(|()| lines.next().unwrap_or_default());
    // Larger patterns take too long to compile so often.
    let compile = |source: &str| Pattern::within(source, 1 << 16);
    if let Ok(quoted) = compile(&regex::escape(source)) {
        assert!(quoted.is_match(source));
        assert_eq!(quoted.is_match(tag), tag.contains(source));
    }
    let pattern = match compile(source) {
        Ok(pattern) => pattern,
        Err(reason) => return assert!(!reason.is_empty()),
    };
    let first = pattern.all_captures(tag).next();
    assert_eq!(first.is_some(), pattern.is_match(tag));
    if let Some(groups) = first {
        // The translation neither adds a group nor loses one.
        assert_eq!(groups.len(), pattern.group_count() + 1);
        assert_eq!(pattern.expand(&groups, &extract.replace('$', "$$")).concat(), extract);
    }
    let is_match = pattern.is_match(tag);
    let filter = Some(Filter { pattern, extract: extract.to_owned() });
    let policy = Policy { exclusions: Vec::new(), filter, rule: Rule::Numerical(Order::Ascending) };
    assert!(policy.choose(&[tag.to_owned()]).is_err() || is_match);
}

/// A YAML file. An edit is refused, or changes its value and nothing else.
pub fn markers(input: &str) {
    let marked = markers::read("", input.as_bytes()).unwrap_or_default().markers;
    let Ok(parsed) = yaml::parse_file("", input) else { return assert!(marked.is_empty()) };
    let slots = |text, parsed| -> Vec<_> {
        let comments = yaml::comments_with("$image", text, parsed).0.into_iter();
        let slot = |anchorage| if let Anchorage::On(slot) = anchorage { Some(slot) } else { None };
        comments.filter_map(|comment| slot(comment.anchorage)).collect()
    };
    let before = slots(input, &parsed);
    assert!(
        marked
            .iter()
            .all(|marker| marker.value.as_yaml().is_some_and(|scalar| before.contains(scalar)))
    );
    for (slot, tag) in before.iter().zip(["1.10", "a.io/web:2", "v3"]) {
        let value = format!("{}{tag}", Parts::of(RefPart::Tag, &slot.value).prefix);
        let Ok(edited) = yaml::edit(input, &[ScalarEdit { slot, value: &value }]) else { continue };
        let rest = edited.strip_prefix(&input[..slot.offset()]).unwrap();
        assert!(rest.match_indices(tag).any(|(at, _)| {
            let after = &rest[at + tag.len()..];
            input.ends_with(after.strip_prefix('"').unwrap_or(after))
        }));
        let reread = yaml::parse_file("", &edited).unwrap();
        let comments = yaml::comments_with("$image", &edited, &reread).0;
        let values = comments.iter().filter_map(|comment| match &comment.anchorage {
            Anchorage::On(slot) => Some(&slot.value),
            _ => None,
        });
        let wanted = before.iter().map(|old| if old == slot { &value } else { &old.value });
        assert_eq!(values.collect::<Vec<_>>(), wanted.collect::<Vec<_>>(), "{edited:?}");
    }
}

/// The text of a file in each format that `follow` reads, and of the `.env` beside it. Every value
/// is where it is said to be, and an edit is refused or changes that value alone.
pub fn followed_files(input: &str) {
    let mut tree = Tree::default();
    let (text, variables) = input.split_once("\n---\n").unwrap_or((input, input));
    let yaml = ["compose.yaml", ".gitlab-ci.yml", ".github/workflows/ci.yml", "chart/Chart.yaml"];
    for file in yaml.into_iter().chain(["Dockerfile", "web.container", "main.tf"]) {
        tree.add_file(file, FileContent::of(text));
    }
    tree.add_file(".env", FileContent::of(variables));
    let settings = ActiveSettings { follow: Follow::All, ..ActiveSettings::default() };
    let declared = Declarations { settings, ..Declarations::default() };
    for target in Catalog::build(&declared, &tree, AutomationView::Folder).targets {
        let (file, parts) = (&target.location.file, target.parts());
        let (old, tag) =
            (tree.text(file).unwrap(), parts.tag.unwrap_or_default().replace('1', "2"));
        let new = Parts { tag: parts.tag.and(Some(&tag)), ..parts }.to_string();
        let Ok(edited) = ValueSpan::edit((file, old), [(&target.value, new.as_str())].into_iter())
        else {
            continue;
        };
        assert!(edited.starts_with(&old[..target.value.offset()]));
        let [before, after] = [old, &edited].map(|text| finders::values(file, text.as_bytes()));
        assert_eq!(before.len(), after.len(), "{edited:?}");
        let stored = target.value.stored(&new);
        assert!(
            before.iter().zip(&after).all(|(old, new)| old.1 == new.1 || new.1 == stored),
            "{edited:?}"
        );
    }
}

/// An `index.yaml`. What is kept of each version fits on its line of the cache.
pub fn chart_index(input: &str) {
    let outcome = each_version(input.as_bytes(), &mut |chart, tag, version| {
        assert!(is_tag(chart) && is_tag(tag) && is_digest(&version.digest));
    });
    assert_ne!(outcome, Err(String::new()));
}

/// The value of `v`, then a text.
pub fn substitution(input: &str) {
    use crate::domain::flux::envsubst::{VariableValue, expand, references};
    let (value, text) = input.split_once('\n').unwrap_or(("", input));
    let lookup = |name: &str| match name {
        "v" => VariableValue::Set(value),
        "empty" => VariableValue::Set(""),
        "secret" => VariableValue::Unknown,
        _ => VariableValue::Unset,
    };
    let expanded = expand(text, &lookup);
    assert!(expanded.len() <= text.len() + (4 << 20));
    assert_eq!(expand(&text.replace('$', "$$"), &lookup), text);
    if !text.contains("$$") {
        assert_eq!(expand(text, &|_| VariableValue::Unknown), text);
        assert!(references(text).next().is_some() || expanded == text);
    }
}

pub fn templates(source: &str) {
    let image = pull_request::TemplateImage {
        policy: "ns/web",
        image_as_written: "web",
        registry: "index.docker.io",
        repository: "library/web",
        tag: Some("2"),
        digest: None,
    };
    let (object, setter) = (&OwnerObject::default(), "ns:web:tag".to_owned());
    let edits = vec![pull_request::TemplateEdit {
        file: "a.yaml",
        object,
        setter,
        old: "1",
        new: "2",
        image,
    }];
    let values = &BTreeMap::from([("a".to_owned(), "é".to_owned())]);
    let data = pull_request::TemplateData { automation: "ns/apps", values, edits };
    let render = || Template::parse(source)?.render(&data.to_value()).map_err(|fault| vec![fault]);
    match render() {
        Ok(text) => {
            assert!(text.len() <= 256 << 10 && (source.contains("{{") || text == source));
            // A message that changed from pass to pass would be pushed again at each.
            assert_eq!(render().ok(), Some(text));
        }
        Err(faults) => {
            let lines = 1..=source.split('\n').count();
            assert!(!faults.is_empty());
            for fault in faults {
                assert!(!fault.cause.is_empty() && !fault.remedy.is_empty());
                assert!(fault.line.is_none_or(|line| lines.contains(&line)), "{fault:?}");
            }
        }
    }
}

/// An image name, or a marked value.
pub fn references(input: &str) {
    if let Ok(image) = Image::parse(input) {
        assert_eq!(Image::parse(&image.to_string()).as_ref(), Ok(&image));
        let path = format!("/v2/{}/tags/list", image.path);
        let url = Url::parse(&format!("https://{}{path}", image.host)).unwrap();
        assert_eq!((url.username(), url.path(), url.query()), ("", &*path, None));
    }
    if is_tag(input) || is_digest(input) {
        let path = format!("/manifests/{input}");
        assert_eq!(Url::parse(&format!("https://a.test{path}")).unwrap().path(), path);
    }
    for field in [RefPart::Whole, RefPart::Name, RefPart::Tag, RefPart::Digest] {
        let parts = Parts::of(field, input);
        assert_eq!(parts.to_string(), input);
        if matches!(field, RefPart::Whole | RefPart::Tag) {
            let bumped = Parts { tag: Some("2.0"), ..parts };
            assert_eq!(Parts::of(field, &bumped.to_string()), bumped);
        }
    }
}

/// A pull request's body.
pub fn record(body: &str) {
    let Ok(record) = Record::find(body) else { return };
    let comment = record.to_comment();
    // Nothing that a person put there can end the comment or mention anyone.
    let inside = comment.strip_prefix("<!--").and_then(|rest| rest.strip_suffix("-->")).unwrap();
    assert!(inside.chars().all(|c| c.is_ascii_alphanumeric() || "{}[]\":, +/.".contains(c)));
    assert_eq!(Record::find(&format!("{body}\n{comment}")), Ok(record));
}
