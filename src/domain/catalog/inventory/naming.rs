//! Which image a value really names: the keys beside and above it may give its registry, its tag
//! and its digest.

use crate::domain::catalog::image_fields;
use crate::domain::catalog::image_fields::{FoundFields, ImageFields};
use crate::domain::policy::{KeyMeaning, has_host, role_of_key, words};
use crate::domain::yaml::Node;

/// The keys under which a registry that is a map has its address.
const ADDRESSES: &str = "url host server address name";

/// An image of a map, and why it may not be the one that it seems to be.
pub struct Named<'a> {
    pub found: FoundFields<'a>,
    pub doubt: Option<String>,
}

/// The keys of a map that name a part of an image, each with its stem and part.
fn roles(map: &Node) -> Vec<(&str, String, KeyMeaning)> {
    let keys = map.entries().into_iter().filter_map(|(key, _)| key.text());
    let keys = keys.filter(|key| !key.contains('/'));
    keys.filter_map(|key| role_of_key(key).map(|(stem, meaning)| (key, stem, meaning))).collect()
}

/// The first key of a map that gives images a registry other than Docker Hub.
pub fn registry_key(map: &Node) -> Option<String> {
    let gives = |key: &str, value: &Node| {
        let named = || ADDRESSES.split(' ').find_map(|inner| text(value, inner));
        let address = text(map, key).or_else(named).filter(|address| !is_docker_hub(address));
        let Some(address) = address else { return false };
        if text(map, key).is_some() && matches!(role_of_key(key), Some((_, KeyMeaning::Registry))) {
            return true;
        }
        // Any other key often holds something else, so its value must look the part.
        let has = |wanted: &[&str]| words(key).iter().any(|word| wanted.contains(&word.as_str()));
        is_address(address)
            && (has(&["registry"])
                || (has(&["prefix"]) && has(&["image", "repository", "repo"]))
                || (key == "host" && map.get("repository").is_some()))
    };
    let mut keys = map.entries().into_iter().filter_map(|(key, value)| Some((key.text()?, value)));
    keys.find(|(key, value)| !key.contains('/') && gives(key, value)).map(|(key, _)| key.to_owned())
}

/// The path of such a key at any depth of a chart's values, if it stands beside no image of its own.
/// Only the chart knows which images it is for.
pub fn shared_registry_key(values: &Node) -> Option<String> {
    let is_name = |(.., meaning): &(&str, String, KeyMeaning)| {
        matches!(meaning, KeyMeaning::Name | KeyMeaning::Repository)
    };
    let has_image = values.get("name").and(values.get("tag")).is_some()
        || roles(values).iter().any(|role| is_name(role) && text(values, role.0).is_some());
    let own = registry_key(values).filter(|_| !has_image);
    let own = own.filter(|key| text(values, key).is_none_or(is_address));
    let below = |(key, value): (&Node, &Node)| {
        let key = key.text().filter(|key| !key.to_ascii_lowercase().contains("env"))?;
        let inner = if key == "global" { registry_key(value) } else { None };
        Some(format!("{key}.{}", inner.or_else(|| shared_registry_key(value))?))
    };
    own.or_else(|| values.entries().into_iter().find_map(below))
}

fn is_address(text: &str) -> bool {
    !text.contains("://") && (has_host(&format!("{text}/")) || text.starts_with('$'))
}

fn is_docker_hub(registry: &str) -> bool {
    ["docker.io", "index.docker.io", "registry-1.docker.io"]
        .contains(&registry.trim_end_matches('/'))
}

fn text<'a>(map: &'a Node, key: &str) -> Option<&'a str> {
    map.get(key).filter(|value| value.is_string())?.text().filter(|text| !text.is_empty())
}

/// The image whose name is at `key` of a map. `above` is a key further out that gives a registry.
pub fn at_key<'a>(map: &'a Node, key: &str, above: Option<&str>) -> Named<'a> {
    let (roles, stem) = (roles(map), role_of_key(key).map(|(stem, _)| stem).unwrap_or_default());
    let is_name =
        |meaning: &KeyMeaning| matches!(meaning, KeyMeaning::Name | KeyMeaning::Repository);
    let has_rival = roles
        .iter()
        .any(|(other, stem, meaning)| *other != key && stem.is_empty() && is_name(meaning));
    let with = |wanted: KeyMeaning, stem: &str| -> Vec<_> {
        let fitting =
            roles.iter().filter(|(_, other, meaning)| other == stem && *meaning == wanted);
        // A bare `version` is more often the chart's or the program's.
        let fitting = fitting.map(|(key, ..)| *key).filter(|key| *key != "version");
        fitting
            .filter(|key| {
                wanted == KeyMeaning::Tag
                    || map
                        .get(key)
                        .is_some_and(|value| value.text().is_some_and(|text| !text.is_empty()))
            })
            .collect()
    };
    let (tags, registries, mut digests) = (
        with(KeyMeaning::Tag, &stem),
        with(KeyMeaning::Registry, &stem),
        with(KeyMeaning::Digest, &stem),
    );
    let mut sharer = None;
    if digests.is_empty() && !has_rival {
        digests = with(KeyMeaning::Digest, "");
        let mut others =
            roles.iter().filter(|(_, other, meaning)| *other != stem && is_name(meaning));
        sharer = others.next().zip(digests.first().copied()).filter(|_| !stem.is_empty());
    }
    let keys = [&registries, &tags, &digests].map(|keys| keys.first().copied());
    let found = image_fields::at_keys_or_number(map, key, keys);
    let name = text(map, key).unwrap_or_default();
    let unused = registry_key(map).filter(|_| registries.is_empty());
    let other_name = ["name", "repository", "repo"].into_iter().find(|other| {
        *other != key
            && (key == "repository" || *other != "name")
            && stem.is_empty()
            && text(map, other).is_some()
    });
    let is_apart = |fields: &ImageFields<'_>| fields.registry.is_some();
    let doubt = match (
        [tags, digests, registries].iter().find(|keys| keys.len() > 1),
        unused.as_deref().or(above),
    ) {
        (Some(keys), _) => Some(format!("both `{}` and `{}` may belong to it", keys[0], keys[1])),
        _ if sharer.is_some() => sharer
            .map(|((other, ..), digest)| format!("`{digest}` may belong to it or to `{other}`")),
        _ if has_host(name) && found.as_ref().is_ok_and(is_apart) => {
            Some("it has a registry of its own, and another beside it".to_owned())
        }
        (_, Some(key))
            if !has_host(name)
                && (!found.as_ref().is_ok_and(is_apart) || key.starts_with("global.")) =>
        {
            Some(format!("`{key}` may give its registry"))
        }
        _ => other_name
            .filter(|other| {
                text(map, other) != name.rsplit('/').next()
                    && (key == "repository" || !has_host(name))
            })
            .map(|other| format!("`{other}` may be a part of its name")),
    };
    Named { found, doubt }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::yaml::parse_file;

    /// The image at the first key, with `@` if it has a digest beside it; or the doubt.
    fn named(map: &str, above: Option<&str>) -> String {
        let text = format!("{{{}}}", map.replace("SHA", &format!("'sha256:{}'", "a".repeat(64))));
        let map = parse_file("", &text).unwrap().documents.remove(0);
        let Named { found, doubt } = at_key(&map, map.entries()[0].0.text().unwrap(), above);
        match found {
            Err(misfit) => misfit.problem.cause,
            Ok(fields) => doubt.unwrap_or_else(|| {
                let (image_as_written, _, tag) = fields.reference().unwrap();
                format!(
                    "{image_as_written}:{}{}",
                    tag.unwrap_or_default(),
                    fields.digest.map_or("", |_| "@")
                )
            }),
        }
    }

    #[test]
    fn the_keys_beside_a_name_complete_it() {
        for (map, image) in [
            ("image: 'web:1', name: a, version: v2", "web:1"),
            ("imageName: 'h.io/web:1'", "h.io/web:1"),
            ("image: web, tag: v1, registry: h.io, digest: SHA", "h.io/web:v1@"),
            ("image: web, imageTag: v1, imageRegistry: h.io/a, imageDigest: SHA", "h.io/a/web:v1@"),
            ("image: web, tag: v1, hub: h.io/a/", "h.io/a/web:v1"),
            ("repository: a/web, tag: v1, registry: '', digest: '', name: web", "a/web:v1"),
            ("jobImage: 'job:2', image: web, tag: v1, digest: SHA", "job:2"),
            ("jobImage: job, jobImageTag: v2, jobImageDigest: SHA, image: web", "job:v2@"),
            ("job_image: 'job:2', digest: SHA", "job:2@"),
            ("jobImage: 'h.io/job:2', imageRegistry: other.io", "h.io/job:2"),
            ("jobImage: 'job:2', imageRegistry: docker.io", "job:2"),
            ("image: 'web:1', registrySecret: a, schemaRegistryUrl: 'http://a.test'", "web:1"),
        ] {
            assert_eq!(named(map, None), image, "{map}");
        }
        assert_eq!(named("image: 'h.io/web:1'", Some("hub")), "h.io/web:1");
    }

    #[test]
    fn what_may_name_another_image_is_doubted() {
        for (map, above, words) in [
            ("image: web, tag: v1", Some("global.hub"), "`global.hub` may give"),
            ("jobImage: 'job:2', imageRegistry: h.io", None, "`imageRegistry` may give"),
            (
                "repository: a/web, tag: v1, defaultRegistry: h.io",
                None,
                "`defaultRegistry` may give",
            ),
            ("repository: h.io/web, tag: v1, registry: other.io", None, "of its own"),
            ("repository: h.io/acme, name: web, tag: v1", None, "`name` may be a part"),
            ("image: web, repository: h.io/acme, tag: v1", None, "`repository` may be a part"),
            ("repository: web, tag: v1, registryUrl: h.io", None, "`registryUrl` may give"),
            ("repository: web, tag: v1, imagePrefix: h.io/a", None, "`imagePrefix` may give"),
            ("repository: web, tag: v1, host: h.io", None, "`host` may give"),
            ("repository: web, tag: v1, registry: {url: h.io}", None, "`registry` may give"),
            ("aImage: 'h.io/a:1', bImage: 'h.io/b:1', digest: SHA", None, "or to `bImage`"),
            ("image: web, tag: v1, imageTag: v2", None, "both `tag` and `imageTag`"),
            ("image: web, tag: v1, imageSha: abc", None, "`imageSha` pins it"),
        ] {
            let outcome = named(map, above);
            assert!(outcome.contains(words), "{map}: {outcome}");
        }
    }
}
