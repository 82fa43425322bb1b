//! Settings of a repository that make a forge refuse a push.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{Git, Kind};

#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// Nobody may push to `imagebump/*`.
    Protected,
    SignedCommits,
    Archived,
}

impl Rule {
    pub(super) fn words(self, kind: Kind) -> &'static str {
        match (self, kind) {
            (Self::Protected, Kind::GitHub) => {
                "error: GH013: Repository rule violations found for $ref.\n\n\
                 - Cannot create ref due to creations being restricted."
            }
            (Self::SignedCommits, Kind::GitHub) => {
                "error: GH013: Repository rule violations found for $ref.\n\n\
                 - Commits must have verified signatures."
            }
            (Self::Archived, Kind::GitHub) => "This repository was archived so it is read-only.",
            (Self::Protected, _) => {
                "GitLab: You are not allowed to push code to protected branches on this project."
            }
            (Self::SignedCommits, _) => "GitLab: Commit must be signed with a GPG key",
            (Self::Archived, _) => "You can't push code to an archived project.",
        }
    }
}

/// Makes a bare repository refuse every push. `$ref` in `words` is the branch.
pub(super) fn refuse_pushes(repository: &Git, words: &str) {
    refuse_pushes_if(repository, "true", words);
}

pub(super) fn refuse_workflows(repository: &Git) {
    let words = "refusing to allow a GitHub App to create or update workflow \
                 `.github/workflows/ci.yml` without `workflows` permission";
    refuse_pushes_if(
        repository,
        "git show --name-only --format= $new | grep -q ^.github/workflows/",
        words,
    );
}

fn refuse_pushes_if(repository: &Git, condition: &str, words: &str) {
    let hook = repository.folder().join("hooks/pre-receive");
    fs::create_dir_all(hook.parent().unwrap()).unwrap();
    let words = words.replace('`', r"\`");
    fs::write(
        &hook,
        format!(
            "#!/bin/sh\nread -r _ new ref\n{condition} || exit 0\ncat <<END\n{words}\nEND\nexit 1\n"
        ),
    )
    .unwrap();
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
}
