//! The kinds of diagnostic, each with its name, severity and meaning.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

macro_rules! codes {
    ($($variant:ident = $name:literal, $severity:ident, $meaning:literal;)*) => {
        /// The kind of a diagnostic. The table in `docs/diagnostics.md` is made from this one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Code { $($variant),* }

        impl Code {
            #[cfg(test)]
            const ALL: &[Code] = &[$(Code::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Self::$variant => Severity::$severity),* }
            }

            /// What the code says, in Markdown. Links are relative to `docs/`.
            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning),* }
            }
        }
    };
}

codes! {
    AmbiguousPolicy = "ambiguous-policy", Error,
        "The policies or ImageRepositories that a marker could mean differ, so its value stays. \
         Up to ten are listed, each with its scope";
    BuildLimit = "build-limit", Error,
        "Overlays or Kustomizations expand past a [limit](trust.md#limits), so what they build is \
         not used. Or the repository is past its [budget](trust.md#a-repositorys-budget), so \
         nothing in it is updated";
    Cycle = "cycle", Warning,
        "A kustomization or Flux Kustomization includes itself through another. The entry that \
         closes the cycle is skipped";
    EditedBranch = "edited-branch", Error,
        "The bot's branch holds someone's work and has no open pull request";
    FailedGenerator = "failed-generator", Warning,
        "A ConfigMap or Secret generator repeats a key or a name, has a file that cannot be read \
         as text, or has no single object to merge or replace. Its variables count as unknown";
    FailedPatch = "failed-patch", Error,
        "A patch of an image object does not parse or cannot be applied, so the values that \
         depend on it stay";
    ForbiddenReference = "forbidden-reference", Error,
        "An ImageRepository's `accessFrom` does not admit the namespace of a policy that uses it";
    ForeignAutomation = "foreign-automation", Warning,
        "An automation's source is another repository, or not known to be this one, so it edits \
         nothing here";
    ForeignPullRequest = "foreign-pull-request", Error,
        "Another account has a pull request open from the bot's branch";
    Forge = "forge", Error,
        "The forge's API refused a request or did not answer";
    GeneratedManifest = "generated-manifest", Warning,
        "An annotated image is updated in its manifest, which a `.flux.yaml` generator may \
         override";
    Git = "git", Error,
        "A fetch or push failed, or the branch to read does not exist";
    HiddenPolicy = "hidden-policy", Warning,
        "A policy that `policiesFrom` supplies is used in place of one with the same name in the \
         served repository";
    IdleAnnotation = "idle-annotation", Warning,
        "A Flux v1 annotation does nothing, such as a filter for a container that does not exist";
    Ignored = "ignored", Note,
        "`ignore` in `.imagebump.yaml` holds values back. From `check` only";
    IgnoredField = "ignored-field", Warning,
        "An automation has a field that changes what Flux does and is ignored here: `signingKey`, \
         `push.refspec`, `push.options`, or a `checkout.ref` that is no branch. From `check` only";
    ImageOnTagKey = "image-on-tag-key", Warning,
        "A whole-image marker stands on a key such as `tag` or `version`. A bare tag there stays; \
         any other value is updated, and only `check` warns";
    InvalidAnnotation = "invalid-annotation", Error,
        "A Flux v1 filter is not a valid pattern, or two annotations contradict each other";
    InvalidAutomation = "invalid-automation", Error,
        "An ImageUpdateAutomation has a missing or wrong field, or its base branch is unknown";
    InvalidGate = "invalid-gate", Error,
        "A name in a [gate](gates.md#mistakes), or the `match` of an entry that sets one, fits \
         nothing, is ambiguous or is circular, or the source of a promotion cannot be read. Its \
         values are unknown";
    InvalidImageRepository = "invalid-image-repository", Error,
        "An ImageRepository has a missing or wrong field";
    InvalidPolicy = "invalid-policy", Error,
        "An ImagePolicy has a missing or wrong field, a patch left it with two rules, or its \
         ImageRepository does not exist";
    InvalidTemplate = "invalid-template", Warning,
        "A `messageTemplate` does not parse, uses an unsupported function or fails, so the \
         built-in message is used";
    InvalidYaml = "invalid-yaml", Error,
        "A file with markers or image objects, or a kustomization or patch above one, is not \
         UTF-8 or UTF-16, not YAML, or past a [limit](trust.md#limits)";
    LargeFile = "large-file", Note,
        "A YAML file is past the [size limit](trust.md#large-files), and a search found no marker \
         in it";
    LastingHold = "lasting-hold", Warning,
        "Waiting will not lift a hold: that of a [gate](gates.md), a pinned digest that belongs \
         to no recent tag, or tags that differ only by a hash";
    LeftoverAnnotation = "leftover-annotation", Warning,
        "An object has `automated` in a repository with ImagePolicies, and `fluxV1` is not set";
    MalformedMarker = "malformed-marker", Warning,
        "A comment mentions `$imagepolicy` but is not a marker, or has a variable, which Flux \
         never expands";
    MalformedRecord = "malformed-record", Warning,
        "The hidden record in a pull request is missing or damaged";
    MisfitMarker = "misfit-marker", Warning,
        "A value [does not fit its marker](flux.md#markers-that-do-not-fit), or the tag or digest \
         beside it would not move with it. It stays";
    MisplacedMarker = "misplaced-marker", Warning,
        "A marker stands where it marks no value";
    MissingEntry = "missing-entry", Warning,
        "An entry of a kustomization or a Flux Kustomization's path is skipped: it does not \
         exist, leaves the repository, does not parse or needs an unknown variable";
    MissingUpdatePath = "missing-update-path", Error,
        "An automation's `update.path` does not exist. The folder probably meant is named";
    MisspeltObject = "misspelt-object", Warning,
        "An object's `kind` or `apiVersion` is nearly that of an image object. It is not used, \
         and nothing takes its place";
    NarrowWindow = "narrow-window", Warning,
        "A line of [`window`](flow.md#window) names one minute, so a pass will rarely meet it. \
         From `check` only";
    NewerRecord = "newer-record", Error,
        "A later release wrote the pull request";
    NoCandidate = "no-candidate", Error,
        "No tag passes the policy, or a numerical one met a word";
    NoImage = "no-image", Warning,
        "An automated object has no image that can be found, or one that is not a valid reference";
    NoMerge = "no-merge", Warning,
        "`autoMerge` asks for a [merge](flow.md#merging) that cannot happen until a setting or a \
         right changes";
    NotApplied = "not-applied", Warning,
        "An object that a value depends on is not used, because [Flux is told not to apply \
         it](layouts.md#what-a-source-holds)";
    NothingDiscovered = "nothing-discovered", Warning,
        "An entry with [`discover`](serve.md#discovery) picks no repository";
    NothingLent = "nothing-lent", Note,
        "A repository named by `policiesFrom` has automations for other repositories and none for \
         this one, so the implicit one serves";
    OldApiVersion = "old-api-version", Note,
        "Current Flux serves image objects only as `v1`. From `check` only";
    OldTemplateField = "old-template-field", Note,
        "A `messageTemplate` uses `.Updated`, which works here but which current Flux rejects. \
         From `check` only";
    OtherImage = "other-image", Warning,
        "A marked value names another image than its policy's, and will be replaced. From `check` \
         only";
    RefusedObject = "refused-object", Warning,
        "Flux's CRDs would refuse an image object, and with it its Kustomization. It is used all \
         the same. From `check` only";
    RefusedSetting = "refused-setting", Warning,
        "The forge would not take a label, reviewer or assignee, or has no drafts. The pull \
         request is there all the same";
    Registry = "registry", Error,
        "Tags or a digest could not be had in full";
    RemoteBase = "remote-base", Note,
        "A kustomization lists a remote base, which is never fetched. From `check` only";
    Settings = "settings", Error,
        "A flag, settings file or token is wrong. The exit status is 2 if that stops the whole \
         command";
    SeveralBases = "several-bases", Note,
        "An automation is left out because another's base is checked out, or automations of \
         different bases give a value different policies, so it stays. `run` serves each branch";
    SkippedFile = "skipped-file", Warning,
        "A YAML file is a link to something that is not read, has a name that is not UTF-8, is a \
         Helm template of an automation, or does not parse when `init` or `--coverage` looks for \
         images";
    SkippedValue = "skipped-value", Note,
        "A part of an image in an automated object is missing or not a string, so that image \
         stays";
    SopsFile = "sops-file", Warning,
        "SOPS encrypted the file. Its checksum covers clear values too, so none is edited";
    SubstitutedExtract = "substituted-extract", Error,
        "postBuild substitution would take a `${group}` in `extract` for a variable, or nothing \
         substitutes in a `$${group}`";
    TwoRules = "two-rules", Warning,
        "An ImagePolicy is written with several rules, of which Flux uses the first. From `check` \
         only";
    UnacceptedTag = "unaccepted-tag", Warning,
        "A value has a tag that its policy does not accept. A policy that `init` guessed leaves \
         it alone";
    UnappliedPolicy = "unapplied-policy", Note,
        "The repository has clusters, and none applies the policy that a marker follows";
    Unchecked = "unchecked", Warning,
        "The registry would not answer the [platform check](gates.md#platforms). The bump is \
         offered and marked";
    UncoveredMarker = "uncovered-marker", Warning,
        "No automation of the policy's scope covers the marker by namespace, path and selector";
    UnknownField = "unknown-field", Warning,
        "An image object has a field outside its schema, as written or from a patch. The field is \
         ignored";
    UnknownPolicy = "unknown-policy", Warning,
        "A marker names a policy that the repository does not define";
    UnknownTime = "unknown-time", Error,
        "A tag that a Flux v1 glob or regexp matches has no known creation time, so the value \
         stays";
    UnknownVariable = "unknown-variable", Error,
        "A field that decides an update needs a `${variable}` to which Git gives no value";
    UnmatchedPatch = "unmatched-patch", Warning,
        "A patch without a `target` names no object of its build. If it nearly names an image \
         object, the values that depend on that stay";
    UnmatchedSetting = "unmatched-setting", Warning,
        "A `match` in `.imagebump.yaml` names no automation, an entry of `ignore` no policy or \
         file or a name that several namespaces have, or `soak` lacks `promoteFrom`";
    UnreadObject = "unread-object", Warning,
        "An image object is there but [cannot be read](layouts.md#when-something-cannot-be-seen): \
         it is nested in another object, switched on in a release's values, or made from a \
         ResourceSet's unknown inputs";
    UnreadableFile = "unreadable-file", Error,
        "A file or folder cannot be read, or is past the [size limit](trust.md#large-files) and \
         holds something that matters";
    UnsafeEdit = "unsafe-edit", Error,
        "The edited file would not read back as intended, so that policy's values in it stay";
    UnseenSource = "unseen-source", Warning,
        "A cluster gets image objects from another revision, or with files from a source that is \
         not at hand. The values that depend on them stay";
    UnsupportedTransformer = "unsupported-transformer", Warning,
        "A transformer, a component, a patch on an artifact or an unknown key could change an \
         object, and [is not applied](layouts.md#when-something-cannot-be-seen). The values that \
         depend on it stay";
    UnusedPolicy = "unused-policy", Warning,
        "No marker names the policy. From `check` only";
    UnwritableFile = "unwritable-file", Error,
        "A file could not be saved, or it changed meanwhile. `init` and `migrate` then change no \
         file, and `apply` goes on with the others";
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    use super::*;

    #[test]
    fn the_manual_has_the_table_of_codes() {
        const HEAD: &str = "| Code | Severity | Meaning |\n|---|---|---|\n";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/diagnostics.md");
        let page = fs::read_to_string(path).unwrap();
        let (introduction, _) = page.split_once(HEAD).unwrap();
        let row = |code: &Code| {
            format!("| `{}` | {} | {} |\n", code.as_str(), code.severity().as_str(), code.meaning())
        };
        let wanted =
            format!("{introduction}{HEAD}{}", String::from_iter(Code::ALL.iter().map(row)));
        if env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
            fs::write(path, wanted).unwrap();
        } else {
            assert!(page == wanted, "INSTA_UPDATE=always rewrites docs/diagnostics.md");
        }
    }
}
