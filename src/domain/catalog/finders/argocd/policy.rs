//! The policy that Image Updater's settings give one image.

use super::NAMESPACE;
use crate::domain::catalog::policies::ResolvedPolicy;
use crate::domain::flux::{DigestMode, Patterns};
use crate::domain::policy::{Filter, Order, Parts, Policy, RefPart, Rule, Times};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::image::{Image, is_tag};
use crate::domain::yaml::Node;
use crate::go::path_match::to_regex;
use crate::go::semver::{Dialect, Range};

/// Signatures and attestations, which are no images.
const REFERRERS: &str = "^sha256-[0-9a-f]{64}";

/// One entry of `images`.
#[derive(Clone, Copy)]
pub struct ListedImage<'a>(pub &'a Node);

impl<'a> ListedImage<'a> {
    fn parts(self) -> (&'a str, Option<&'a str>) {
        let text = self.0.text_at("imageName").unwrap_or_default().trim();
        let text = text.split('@').next().unwrap_or_default();
        let parts = text.rsplit_once(':').filter(|(_, constraint)| !constraint.contains('/'));
        parts.map_or((text, None), |(name, constraint)| {
            (name, Some(constraint.trim()).filter(|own| !own.is_empty()))
        })
    }

    pub fn name(self) -> &'a str {
        self.parts().0
    }

    /// What the manifests call it.
    pub fn kustomize_name(self) -> &'a str {
        let name = self.0.text_at("manifestTargets.kustomize.name");
        name.and_then(|name| Parts::of(RefPart::Whole, name).name).unwrap_or(self.name())
    }

    pub fn policy_name(self, application: &str) -> String {
        let alias = self.0.text_at("alias").or(self.name().rsplit('/').next()).unwrap_or_default();
        format!("{NAMESPACE}/{application}.{}", alias.replace('/', "_"))
    }

    pub fn follows_digest(self) -> bool {
        self.strategy() == "digest"
    }

    /// Where a signature is demanded, if it is.
    pub fn verification(self) -> Option<&'a Node> {
        self.0
            .get("imagesVerification")
            .filter(|own| own.at("enabled").and_then(Node::boolean) != Some(false))
    }

    fn setting(self, key: &str) -> Option<&'a Node> {
        self.0.get("commonUpdateSettings")?.get(key)
    }

    fn strategy(self) -> String {
        self.setting("updateStrategy")
            .and_then(Node::text)
            .unwrap_or_default()
            .trim()
            .to_lowercase()
    }

    fn texts(self, key: &str) -> impl Iterator<Item = (&'a Node, &'a str)> {
        let own = self.setting(key);
        let items = own.and_then(Node::items).into_iter().flatten().chain(own);
        items.filter_map(|item| Some((item, item.text()?.trim())))
    }

    pub fn policy(
        self,
        application: &str,
        patterns: &Patterns,
    ) -> Result<ResolvedPolicy, Diagnostic> {
        let (name, (image_as_written, constraint)) = (self.policy_name(application), self.parts());
        let listed = self.0.get("imageName").unwrap_or(self.0);
        let invalid = |at: &Node, cause: String, remedy: &str| {
            Problem::new(cause, remedy)
                .about(format!("`{name}`"))
                .at(Code::InvalidAnnotation, &at.place())
        };
        let compile = |at: &Node, source: &str| {
            let pattern = patterns.compile(source, || at.place());
            pattern.map_err(|why| {
                invalid(
                    at,
                    format!("the pattern `{}` is invalid: {why}", at.text().unwrap_or_default()),
                    "correct it",
                )
            })
        };
        let image = Image::parse(image_as_written).map_err(|why| {
            invalid(listed, format!("`{image_as_written}` {why}"), "write `ALIAS=IMAGE:RANGE`")
        })?;
        if self.0.at("manifestTargets.kustomize").is_some()
            && self.0.at("manifestTargets.helm").is_some()
        {
            return Err(invalid(
                listed,
                "it has targets for both Helm and kustomize".to_owned(),
                "remove those that its source does not use",
            ));
        }
        let allowed = self
            .texts("allowTags")
            .next()
            .filter(|(_, text)| !text.is_empty() && !text.eq_ignore_ascii_case("any"));
        let filter = allowed.map(|(at, text)| {
            match text.split_once(':').filter(|(kind, _)| kind.eq_ignore_ascii_case("regexp")) {
                Some((_, source)) => compile(at, source),
                None => Err(invalid(
                    at,
                    format!("the allowed tags `{text}` match nothing"),
                    "start the pattern with `regexp:`",
                )),
            }
        });
        let filter = filter.transpose()?.map(|pattern| Filter { pattern, extract: String::new() });
        let mut exclusions = self
            .texts("ignoreTags")
            .map(|(at, glob)| compile(at, &to_regex(glob, false)))
            .collect::<Result<Vec<_>, _>>()?;
        let rule = match self.strategy().as_str() {
            "newest-build" | "latest" => Rule::Newest(Times::for_argo_cd()),
            "alphabetical" | "name" | "digest" => Rule::Alphabetical(Order::Ascending),
            _ => {
                let range = Range::new(constraint.unwrap_or("*")).ok_or_else(|| {
                    let remedy = "write a range such as `1.x`; for a tag such as `latest`, use the strategy `digest`";
                    invalid(listed, format!("`{}` is no range of versions", constraint.unwrap_or_default()), remedy)
                })?;
                Rule::Semver(range.in_dialect(Dialect::ImageUpdater))
            }
        };
        if !matches!(rule, Rule::Semver(_)) {
            exclusions.push(compile(listed, REFERRERS)?);
        }
        let reads_manifests = self.follows_digest() || matches!(rule, Rule::Newest(_));
        let mut policy = Policy { exclusions, filter, rule };
        if self.follows_digest() {
            let tag = constraint.filter(|tag| is_tag(tag) && policy.accepts(tag));
            let tag = tag.ok_or_else(|| {
                invalid(
                    listed,
                    "the strategy `digest` needs a tag that passes its filters".to_owned(),
                    "write it after the image, as in `web:latest`",
                )
            })?;
            policy.filter = Some(Filter {
                pattern: compile(listed, &format!("^{}$", regex::escape(tag)))?,
                extract: String::new(),
            });
        }
        Ok(ResolvedPolicy {
            name: name.clone(),
            location: listed.place(),
            repository_location: listed.place(),
            rule_location: self.setting("updateStrategy").unwrap_or(listed).place(),
            filter_location: allowed
                .map(|(at, _)| at)
                .or(policy.filter.as_ref().and(Some(listed)))
                .map(Node::place),
            image_as_written: image_as_written.to_owned(),
            image,
            provider: None,
            policy,
            digest: if self.follows_digest() { DigestMode::Always } else { DigestMode::Never },
            suspended: false,
            is_guessed: false,
            noun: "the listed image",
            platforms: self
                .texts("platforms")
                .filter(|_| reads_manifests)
                .map(|(_, name)| name.to_owned())
                .collect(),
        })
    }
}
