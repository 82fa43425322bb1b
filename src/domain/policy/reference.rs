//! A value that holds an image or a part of one, taken apart; and the keys that name such parts.

use std::fmt;

use super::Policy;

/// The part of an image reference that a value holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RefPart {
    Whole,
    Name,
    Tag,
    Digest,
}

const SCHEMES: [&str; 2] = ["docker://", "oci://"];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Parts<'a> {
    /// Keys such as `--set=image.tag=`, a scheme, and the `${VAR:-` of a default.
    pub prefix: &'a str,
    pub name: Option<&'a str>,
    /// The `${VAR:-` between a name and its tag.
    pub infix: &'a str,
    pub tag: Option<&'a str>,
    pub digest: Option<&'a str>,
    /// The `}` that ends a default.
    pub suffix: &'a str,
}

/// The length of the `${VAR:-` that opens a default which is all of `text`.
fn default_start(text: &str) -> Option<usize> {
    let inside = text.strip_prefix("${")?.strip_suffix('}')?;
    let rest = inside.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let default = [":-", ":=", "-", "="].iter().find_map(|sign| rest.strip_prefix(sign))?;
    (rest.len() < inside.len() && !default.contains(['{', '}']))
        .then(|| text.len() - 1 - default.len())
}

impl<'a> Parts<'a> {
    pub fn of(field: RefPart, value: &'a str) -> Self {
        // Not every `=` ends a key: `${TAG:=1.0.0}` has none.
        let is_key =
            |part: &&str| part.ends_with('=') && !part.contains(['$', '{', '}', ':', ',', '@']);
        let scheme = |at: usize| {
            SCHEMES
                .iter()
                .find(|scheme| value[at..].starts_with(**scheme))
                .map_or(0, |scheme| scheme.len())
        };
        let mut start = value.split_inclusive('=').take_while(is_key).map(str::len).sum();
        start += scheme(start);
        let opening = default_start(&value[start..]);
        start += opening.map_or(0, |length| length + scheme(start + length));
        let (prefix, rest) = value.split_at(start);
        let (rest, suffix) = rest.split_at(rest.len() - usize::from(opening.is_some()));
        let none = Self { prefix, suffix, ..Self::default() };
        let pinned =
            |text: &'a str| text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
        let (unpinned, digest) = pinned(rest);
        match field {
            RefPart::Name => Self { name: Some(rest), ..none },
            RefPart::Digest => Self { digest: Some(rest), ..none },
            RefPart::Tag => Self { tag: Some(unpinned), digest, ..none },
            RefPart::Whole => {
                let around_tag =
                    rest.rfind(":${").and_then(|at| Some((at, default_start(&rest[at + 1..])?)));
                if let Some((at, length)) = around_tag {
                    let (infix, default) = rest[at + 1..].split_at(length);
                    let (default, suffix) = default.split_at(default.len() - 1);
                    let (tag, digest) = pinned(default);
                    return Self {
                        name: Some(&rest[..at]),
                        infix,
                        tag: Some(tag),
                        digest,
                        suffix,
                        prefix,
                    };
                }
                match unpinned.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
                    Some((name, tag)) => Self { name: Some(name), tag: Some(tag), digest, ..none },
                    None => Self { name: Some(unpinned), digest, ..none },
                }
            }
        }
    }

    pub fn downgrades_to(&self, new: &Parts<'_>, policy: &Policy) -> bool {
        self.tag.zip(new.tag).is_some_and(|(old, new)| policy.falls(old, new))
    }
}

impl fmt::Display for Parts<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.prefix)?;
        let parts = [("", "", self.name), (":", self.infix, self.tag), ("@", "", self.digest)];
        let present =
            parts.into_iter().filter_map(|(sign, infix, part)| Some((sign, infix, part?)));
        present.enumerate().try_for_each(|(index, (sign, infix, part))| {
            write!(f, "{}{infix}{part}", if index == 0 { "" } else { sign })
        })?;
        f.write_str(self.suffix)
    }
}

/// Whether an image's name starts with its registry.
pub fn has_host(name: &str) -> bool {
    name.split_once('/')
        .is_some_and(|(first, _)| first.contains(['.', ':']) || first == "localhost")
}

/// What a key says that its value is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyMeaning {
    Registry,
    /// A name, with or without its tag.
    Name,
    /// A name without its tag.
    Repository,
    Tag,
    Digest,
}

/// The words of a key, in lower case: `sweeperImage`, `sweeper_image` and `SWEEPER-IMAGE` agree.
pub fn words(key: &str) -> Vec<String> {
    let is_hump = |a: &u8, b: &u8| !a.is_ascii_uppercase() && b.is_ascii_uppercase();
    let parts = key.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    let words = parts.flat_map(|part| part.chunk_by(|a, b| !is_hump(a, b)));
    words.map(|word| String::from_utf8_lossy(word).to_ascii_lowercase()).collect()
}

/// The part that a key names, and the stem that tells its image from others in the same map. The
/// stem of `image`, `imageTag` and `digest` is empty, and that of `sweeperImage` is `sweeper`.
pub fn role_of_key(key: &str) -> Option<(String, KeyMeaning)> {
    let mut words = words(key);
    let last = words.pop()?;
    let is_of_image = words.pop_if(|word| word == "image" || word == "new").is_some();
    let part = match last.as_str() {
        "image" => KeyMeaning::Name,
        "name" if is_of_image => {
            if key == "newName" {
                KeyMeaning::Repository
            } else {
                KeyMeaning::Name
            }
        }
        "repository" => KeyMeaning::Repository,
        "repo" if is_of_image => KeyMeaning::Repository,
        "registry" | "hub" => KeyMeaning::Registry,
        "hash" | "shasum" | "checksum" if is_of_image || words.is_empty() => KeyMeaning::Digest,
        "tag" | "version" => KeyMeaning::Tag,
        "digest" | "sha" | "sha256" => KeyMeaning::Digest,
        _ => return None,
    };
    Some((words.join("-"), part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_stands_around_an_image_is_kept() {
        for (field, old, new) in [
            (RefPart::Whole, "docker://h/a:1", "docker://h/b:2@d"),
            (RefPart::Whole, "--image=oci://h:5000/a:1@c", "--image=oci://h/b:2@d"),
            (RefPart::Whole, "${IMAGE:-h/a:1}", "${IMAGE:-h/b:2@d}"),
            (RefPart::Whole, "A=${IMAGE-docker://h/a:1}", "A=${IMAGE-docker://h/b:2@d}"),
            (RefPart::Whole, "h/a:${TAG:=1@c}", "h/b:${TAG:=2@d}"),
            (RefPart::Tag, "${TAG:-1}", "${TAG:-2@d}"),
            (RefPart::Tag, "${TAG:-}", "${TAG:-2@d}"),
        ] {
            let parts = Parts::of(field, old);
            assert_eq!(parts.to_string(), old);
            let name = parts.name.and(Some("h/b"));
            assert_eq!(Parts { name, tag: Some("2"), digest: Some("d"), ..parts }.to_string(), new);
        }
    }

    #[test]
    fn a_key_names_a_part_of_one_image() {
        for (keys, role) in [
            ("image imageName IMAGE", Some(("", KeyMeaning::Name))),
            ("repository newName imageRepo", Some(("", KeyMeaning::Repository))),
            ("tag newTag imageTag image_version", Some(("", KeyMeaning::Tag))),
            ("digest imageDigest sha256 imageSHA", Some(("", KeyMeaning::Digest))),
            ("hub imageRegistry", Some(("", KeyMeaning::Registry))),
            ("sweeperImage SWEEPER_IMAGE", Some(("sweeper", KeyMeaning::Name))),
            ("sweeperImageTag sweeper-tag", Some(("sweeper", KeyMeaning::Tag))),
            ("name repo montag images imagePullPolicy", None),
        ] {
            for key in keys.split(' ') {
                assert_eq!(
                    role_of_key(key),
                    role.map(|(stem, part)| (stem.to_owned(), part)),
                    "{key}"
                );
            }
        }
    }
}
