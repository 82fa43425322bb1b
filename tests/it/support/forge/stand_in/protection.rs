//! Checks, the base's rules and the merge queue, as both stand-ins keep them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::pull::PullRecord;
use super::repository::Repository;
use crate::support::forge::checks::REQUIRED;
use crate::support::forge::{Check, Kind, MergeStyle};

/// GitHub's answer to a push of a branch that is in the queue.
const QUEUE_HOOK: &str = "#!/bin/sh
read -r _ _ ref
[ -e \"queued/$ref\" ] || exit 0
echo \"error: GH006: Protected branch update failed for $ref.\"
echo '- A pull request for this branch has been added to a merge queue. Branches that'
echo '  are queued for merging cannot be updated.'
exit 1
";

impl Repository {
    pub fn report(&mut self, name: &str, number: u64, check: Check) {
        let commit = self.pull(number).head_commit.clone();
        self.reports.insert((commit.clone(), name.to_owned()), check);
        if name == REQUIRED {
            let pull = self.pull_mut(number);
            pull.checked = Some((commit, check));
            if check == Check::Passed && std::mem::take(&mut pull.is_armed) {
                self.merge(number, MergeStyle::Merge, true);
            }
        }
    }

    pub fn checks(&self, commit: &str) -> Vec<(&str, Check)> {
        let own = self.reports.iter().filter(|((on, _), _)| on == commit);
        own.map(|((_, name), check)| (name.as_str(), *check)).collect()
    }

    pub fn lacks_check(&self, pull: &PullRecord) -> bool {
        let check = self.reports.get(&(pull.head_commit.clone(), REQUIRED.to_owned()));
        self.protection.check && !matches!(check, Some(Check::Passed | Check::Skipped))
    }

    pub fn lacks_approval(&self, pull: &PullRecord) -> bool {
        self.protection.approval && pull.approves != Some(true)
    }

    pub fn is_behind(&self, pull: &PullRecord) -> bool {
        !self.git().contains(&pull.head_commit, &pull.base_commit)
    }

    pub fn set_queued(&mut self, number: u64, is_queued: bool) {
        self.pull_mut(number).is_queued = is_queued;
        let folder = self.git().folder();
        let (hook, head) = (folder.join("hooks/pre-receive"), &self.pull(number).head);
        let lock = folder.join("queued/refs/heads").join(head);
        if is_queued && self.kind == Kind::GitHub {
            for (file, text) in [(&hook, QUEUE_HOOK), (&lock, "")] {
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(file, text).unwrap();
            }
            fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
        } else if lock.exists() {
            fs::remove_file(lock).unwrap();
        }
    }
}
