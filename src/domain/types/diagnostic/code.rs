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
        /// The kind of a diagnostic. `docs/reference/diagnostics.md` is made from this table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub enum Code { $($variant),* }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Self::$variant => Severity::$severity),* }
            }

            /// What the code means, for the manual and for SARIF.
            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning),* }
            }
        }
    };
}

codes! {
    AmbiguousPolicy = "ambiguous-policy", Error,
        "A marker could mean several policies or ImageRepositories, and they differ, so the value \
         stays. The message lists up to ten. See docs/concepts/finding-the-policy.md.";
    BuildLimit = "build-limit", Error,
        "Overlays or Kustomizations expand past a limit, so what they build is not used. If the \
         whole repository is past its budget of work, nothing in it is updated. See \
         docs/reference/limits.md.";
    ChartLock = "chart-lock", Warning,
        "A chart's dependency is not followed, because its lock file is out of step or its archive \
         is committed. Helm would go on using the old version. See docs/reference/following.md#charts.";
    Cycle = "cycle", Warning,
        "A kustomization or Flux Kustomization includes itself through another one. The entry that \
         closes the cycle is skipped.";
    DamagedMemory = "damaged-memory", Warning,
        "The ref `refs/imagebump/memory` holds something that imagebump did not write. It counts \
         as lost, and `run` replaces it. See docs/concepts/memory.md.";
    EditedBranch = "edited-branch", Error,
        "Someone committed to imagebump's branch, and it has no open pull request. imagebump \
         leaves the branch alone so that the work is not lost.";
    FailedGenerator = "failed-generator", Warning,
        "A ConfigMap or Secret generator fails, so its variables are unknown. Typical causes are \
         a repeated key or name, a binary file, or nothing to merge into.";
    FailedPatch = "failed-patch", Error,
        "A patch of an image object does not parse or cannot be applied. The values that depend on \
         the object stay.";
    ForbiddenReference = "forbidden-reference", Error,
        "A policy uses an ImageRepository of another namespace, whose `accessFrom` does not allow \
         that.";
    ForeignAutomation = "foreign-automation", Warning,
        "An automation edits nothing here, because its `sourceRef` leads to another repository or \
         cannot be traced to this one.";
    ForeignPullRequest = "foreign-pull-request", Error,
        "Another account has a pull request open from imagebump's branch. If imagebump used that \
         account before, list it in `formerAuthors`.";
    Forge = "forge", Error,
        "The forge's API refused a request or did not answer. See docs/guides/tokens.md.";
    GeneratedManifest = "generated-manifest", Warning,
        "An image with Flux v1 annotations is updated in its manifest, but a generator in \
         `.flux.yaml` may override that value.";
    Git = "git", Error,
        "A fetch or push failed, or the branch to read does not exist. See \
         docs/troubleshooting.md#a-push-is-refused.";
    HiddenPolicy = "hidden-policy", Warning,
        "This repository and one in `policiesFrom` both define a policy of this name. The one from \
         `policiesFrom` is used.";
    IdleAnnotation = "idle-annotation", Warning,
        "A Flux v1 annotation has no effect. For example, it filters the tags of a container that \
         does not exist.";
    Ignored = "ignored", Note,
        "`ignore` in the repository's settings holds values back. Only `check` reports this.";
    IgnoredField = "ignored-field", Warning,
        "An automation has a field that Flux obeys and imagebump does not: `signingKey`, \
         `push.refspec`, `push.options`, or a `checkout.ref` that is not a branch. Only `check` \
         reports this.";
    ImageOnTagKey = "image-on-tag-key", Warning,
        "A marker for a whole image stands on a key such as `tag` or `version`, so it probably \
         lacks `:tag`. If the value is a bare tag, it stays. Any other value is updated, and only \
         `check` warns.";
    InvalidAnnotation = "invalid-annotation", Error,
        "A Flux v1 filter is not a valid pattern, or two annotations contradict each other.";
    InvalidAutomation = "invalid-automation", Error,
        "An ImageUpdateAutomation has a missing or wrong field, or its base branch is unknown.";
    InvalidGate = "invalid-gate", Error,
        "A gate names a missing or ambiguous automation or policy, or `promoteFrom` is circular \
         or its source is unreadable. The values behind that gate \
         stay. See docs/reference/gates.md#mistakes.";
    InvalidImageRepository = "invalid-image-repository", Error,
        "An ImageRepository has a missing or wrong field.";
    InvalidPolicy = "invalid-policy", Error,
        "An ImagePolicy has a missing or wrong field, a patch left it with two rules, or its \
         ImageRepository does not exist.";
    InvalidTemplate = "invalid-template", Warning,
        "A `messageTemplate` does not parse, uses an unsupported function or fails. The built-in \
         commit message is used. See docs/reference/commit-messages.md.";
    InvalidYaml = "invalid-yaml", Error,
        "A file that imagebump needs is not valid YAML, is not UTF-8 or UTF-16, or is past a \
         limit. It needs the files with markers or image objects, and the kustomizations and \
         patches that apply to them. See docs/reference/limits.md#files-and-builds.";
    LargeFile = "large-file", Note,
        "A YAML file is too large to parse. A plain search found no marker in it, so it is \
         skipped. See docs/reference/limits.md#large-files.";
    LastingHold = "lasting-hold", Warning,
        "An update is held, and waiting will not change that. For example, the new image lacks a \
         platform or a signature. The message says what to do. See docs/concepts/gates.md.";
    LeftoverAnnotation = "leftover-annotation", Warning,
        "An object has the Flux v1 annotation `automated`, but the repository also has \
         ImagePolicies. Set `fluxV1` to say whether such annotations count.";
    MalformedMarker = "malformed-marker", Warning,
        "A comment mentions `$imagepolicy` but is not a valid marker. A marker also cannot hold a \
         variable, because Flux expands none there. See \
         docs/concepts/markers-and-policies.md#markers.";
    MalformedRecord = "malformed-record", Warning,
        "The hidden comment in which a pull request records its updates is missing or damaged. See \
         docs/reference/stored-formats.md.";
    MaskedValue = "masked-value", Warning,
        "An edit at Image Updater's write-back target would deploy nothing: a higher layer or an \
         override file sets the same value, or the Application does not use the file or the image. \
         See docs/reference/argo-cd.md#edits-that-would-deploy-nothing.";
    MemoryNotSaved =  "memory-not-saved", Warning,
        "The ref `refs/imagebump/memory` could not be written, most often because a rule of the \
         forge refuses it. The memory is kept in the cache instead. See docs/concepts/memory.md.";
    MisfitMarker = "misfit-marker", Warning,
        "A value stays because it does not fit its marker, or because the tag or digest beside it \
         would not move with it. See docs/reference/flux.md#markers-that-do-not-fit.";
    MisplacedMarker = "misplaced-marker", Warning,
        "A marker marks no value. It belongs at the end of the value's own line.";
    MissingEntry = "missing-entry", Warning,
        "An entry of a kustomization, or the path of a Flux Kustomization, is skipped. It does not \
         exist, leaves the repository, does not parse or needs an unknown variable.";
    MissingUpdatePath = "missing-update-path", Error,
        "An automation's `update.path` does not exist. The message names the folder that was \
         probably meant.";
    MisspeltObject = "misspelt-object", Warning,
        "An object's `kind` or `apiVersion` looks like a misspelling of an image object's. The \
         object is not used, and no other takes its place.";
    NarrowWindow = "narrow-window", Warning,
        "A line of `window` is open for only one minute, so a pass will rarely meet it. Start the \
         line with `*`. Only `check` reports this.";
    NewerMemory = "newer-memory", Error,
        "A later release of imagebump wrote the ref `refs/imagebump/memory`. This release cannot \
         tell what it holds back, so it changes nothing in that repository.";
    NewerRecord = "newer-record", Error,
        "A later release of imagebump wrote the pull request, so this one leaves it alone. Upgrade \
         imagebump.";
    NoCandidate = "no-candidate", Error,
        "No tag in the registry passes the policy, or a numerical policy met a tag that is not a \
         number. `imagebump explain` shows where the tags drop out.";
    NoImage = "no-image", Warning,
        "An object has the Flux v1 annotation `automated`, but no valid image was found in it.";
    NoMerge = "no-merge", Warning,
        "`autoMerge` asks for a merge that cannot happen until you change a setting or the token's \
         rights. See docs/troubleshooting.md#a-pull-request-is-not-merged.";
    NotApplied = "not-applied", Warning,
        "A value depends on an object that Flux is told not to apply, so that object is not used. \
         See docs/reference/layouts.md#what-a-source-holds.";
    NothingDiscovered = "nothing-discovered", Warning,
        "An entry with `discover` found no repository to serve. See \
         docs/reference/serve.md#discovery.";
    NoWorkflowRight = "no-workflow-right", Warning,
        "The token may not push GitHub's workflow files, so their updates wait. Other pull \
         requests are not affected.";
    NotFollowed =  "not-followed", Note,
        "`follow` found images or charts that it leaves alone, such as a range or an image that \
         Compose builds. `check --coverage` lists each with its reason.";
    NotNotified = "not-notified", Warning,
        "A chat of `notify` could not be told. The next pass tries again.";
    DashboardNotWritten = "dashboard-not-written", Warning,
        "The issue of `dashboard` could not be read or written. Updates are not affected.";
    NothingLent = "nothing-lent", Note,
        "A repository in `policiesFrom` has automations, but none for this repository. The \
         implicit automation `default` is used.";
    OldApiVersion = "old-api-version", Note,
        "An image object has an `apiVersion` older than `v1`. imagebump reads it, but current Flux \
         does not. Only `check` reports this.";
    OldTemplateField = "old-template-field", Note,
        "A `messageTemplate` uses `.Updated`. That works in imagebump, but current Flux rejects \
         it. Only `check` reports this.";
    OtherImage = "other-image", Warning,
        "A marked value names another image than its policy does. The next update will replace it \
         with the policy's image. Only `check` reports this.";
    PullLimit = "pull-limit", Warning,
        "Too few Docker Hub pulls are left to check an update, so it waits for a later \
         pass. An open pull request keeps its update. See \
         docs/reference/registries.md#docker-hubs-pulls.";
    RefusedObject = "refused-object", Warning,
        "A cluster would refuse this image object, and with it the whole Kustomization. imagebump \
         uses it all the same. Only `check` reports this.";
    RefusedSetting = "refused-setting", Warning,
        "The forge did not accept a label, a reviewer or an assignee, or it has no drafts. The \
         pull request is open all the same.";
    Registry = "registry", Error,
        "A registry did not give the full list of an image's tags, or a digest. The values of that \
         image stay. See docs/guides/private-registries.md.";
    RemoteBase = "remote-base", Note,
        "A kustomization lists a remote base. imagebump never fetches those. Only `check` reports \
         this.";
    Settings = "settings", Error,
        "An option, a settings file or a token is wrong. If that stops the whole command, the exit \
         code is 2. See docs/reference/settings.md.";
    SeveralBases = "several-bases", Note,
        "A folder holds one branch, so automations for other branches are skipped. A value stays if \
         its policy differs between branches. `run` serves every branch.";
    SkippedApplication = "skipped-application", Warning,
        "Git does not settle what Image Updater would do for an Application or an image, so its \
         values stay. See docs/reference/argo-cd.md#what-is-reported-and-not-updated.";
    SkippedFile =  "skipped-file", Warning,
        "A YAML file is skipped. It is a link to something that is not read, its name is not \
         UTF-8, or it is a Helm template of an automation. `follow`, `init` and \
         `check --coverage` also report this for a file of any format that does not parse.";
    SkippedValue = "skipped-value", Note,
        "In an object with Flux v1 annotations, a part of an image is missing or is not a string. \
         That image stays.";
    SopsFile = "sops-file", Warning,
        "SOPS encrypted the file. Its checksum also covers the values that are in the clear, so \
         imagebump edits none of them.";
    SubstitutedExtract = "substituted-extract", Error,
        "A policy's `extract` has the wrong number of `$`. Write `$${group}` where Flux's \
         postBuild substitution applies, and `${group}` where it does not.";
    TwoRules = "two-rules", Warning,
        "An ImagePolicy has several rules. Flux and imagebump use only the first. Only `check` \
         reports this.";
    UnacceptedTag = "unaccepted-tag", Warning,
        "A value has a tag that its policy does not accept. If `init` wrote that policy, the value \
         stays.";
    UnappliedPolicy = "unapplied-policy", Note,
        "A marker follows a policy that none of the repository's clusters applies.";
    Unchecked = "unchecked", Warning,
        "The registry did not say which platforms an image has. The update is offered and marked \
         as unchecked, and imagebump does not merge it. See docs/concepts/gates.md#platforms.";
    UncoveredMarker = "uncovered-marker", Warning,
        "No automation covers a marker, so its value stays. An automation must be in the policy's \
         namespace, and its `update.path` and `policySelector` must match. See \
         docs/concepts/markers-and-policies.md#automations.";
    UnknownField = "unknown-field", Warning,
        "An image object has a field that is not in its schema. The field is ignored.";
    UnknownPolicy = "unknown-policy", Warning,
        "A marker names a policy that the repository does not define. See \
         docs/concepts/finding-the-policy.md.";
    UnknownTime = "unknown-time", Error,
        "A Flux v1 glob or regexp filter orders tags by creation time, and one matching tag has \
         none. The value stays.";
    UnknownVariable = "unknown-variable", Error,
        "A field that decides an update uses a `${variable}` whose value is not in Git. Give it in \
         `variables` or with `--var`. See docs/reference/layouts.md#variables.";
    UnmatchedPatch = "unmatched-patch", Warning,
        "A patch without a `target` names no object of its build. If the name is close to that of \
         an image object, the values that depend on that object stay.";
    OverruledSetting = "overruled-setting", Warning,
        "A setting of the repository does not count as written, because the operator or a repository \
         of `policiesFrom` enforces another value.";
    UnmatchedSetting = "unmatched-setting", Warning,
        "A setting has no effect as written. For example, `match` names no automation, an entry of \
         `ignore` fits nothing or is ambiguous, or `soak` is set without `promoteFrom`.";
    UnreadObject = "unread-object", Warning,
        "An image object exists but cannot be read. It is nested in another object, switched on in \
         a Helm release's values, or made from a ResourceSet's unknown inputs. See \
         docs/reference/layouts.md#when-something-cannot-be-seen.";
    UnreadableFile = "unreadable-file", Error,
        "A file or folder cannot be read, or a file that matters is too large. See \
         docs/reference/limits.md#large-files.";
    UnsafeEdit = "unsafe-edit", Error,
        "imagebump reads each edit back before it saves it, and this one did not give the intended \
         value. The policy's values in that file stay.";
    UnseenSource = "unseen-source", Warning,
        "A cluster gets image objects from another revision, or from a source that imagebump does \
         not have. The values that depend on them stay.";
    UnsupportedTransformer = "unsupported-transformer", Warning,
        "Something that imagebump does not apply could change an image object: a transformer, a \
         component, a patch on an artifact or an unknown key. The values that depend on the object \
         stay. See docs/reference/layouts.md#when-something-cannot-be-seen.";
    UnusedPolicy = "unused-policy", Warning,
        "No marker names the policy. Only `check` reports this.";
    UnwritableFile = "unwritable-file", Error,
        "A file could not be saved, or it changed while imagebump worked. `init` and `migrate` \
         then change no file at all. `apply` goes on with the other files.";
}
