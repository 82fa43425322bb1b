//! When a source of `promoteFrom` had which image, and whether it has gone back since.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::domain::plan::DeployedImage;
use crate::domain::types::git::{FileVersion, ObjectId};

#[derive(Clone)]
pub struct Moment {
    pub commit: ObjectId,
    /// The commit's own, which is before its merge if that was a fast-forward.
    pub time: Timestamp,
    /// Higher is later.
    order: usize,
}

/// A time for which one file had an image without a break.
pub struct DeployedSince {
    pub start: Moment,
    pub end: Option<Moment>,
    /// When the file was next changed after the end, which had been merged by then.
    pub ended_by: Option<Timestamp>,
}

/// A commit that took an image out of a file.
struct Removal {
    order: usize,
    left: DeployedImage,
    /// Those that came in its place; or, if none did, those that remain.
    successors: Vec<DeployedImage>,
}

#[derive(Default)]
pub struct DeploymentHistory {
    stays: BTreeMap<DeployedImage, Vec<DeployedSince>>,
    steps: Vec<Removal>,
}

impl DeploymentHistory {
    /// Each version of each file with what it holds, oldest first.
    pub fn new<'v>(
        versions: impl Iterator<Item = (&'v FileVersion, BTreeSet<DeployedImage>)>,
    ) -> Self {
        let mut history = Self::default();
        // For each file, the stays that last and those that its latest version ended.
        let mut files =
            BTreeMap::<_, (BTreeMap<DeployedImage, usize>, Vec<(DeployedImage, usize)>)>::new();
        for (order, (FileVersion { file, commit, time, .. }, now)) in versions.enumerate() {
            let moment = Moment { commit: commit.clone(), time: *time, order };
            let (lasting, ended) = files.entry(file).or_default();
            let left = Vec::from_iter(lasting.extract_if(.., |one, _| !now.contains(one)));
            let came = Vec::from_iter(now.iter().filter(|one| !lasting.contains_key(one)));
            for (holding, index) in &left {
                history.stay(holding, *index).end = Some(moment.clone());
                let is_same = |one: &&DeployedImage| one.image == holding.image;
                let mut successors = Vec::from_iter(came.iter().copied().filter(is_same).cloned());
                if successors.is_empty() {
                    successors.extend(now.iter().filter(is_same).cloned());
                }
                history.steps.push(Removal { order, left: holding.clone(), successors });
            }
            for holding in came {
                let stays = history.stays.entry(holding.clone()).or_default();
                lasting.insert(holding.clone(), stays.len());
                stays.push(DeployedSince { start: moment.clone(), end: None, ended_by: None });
            }
            // Only a later change of the same image had to wait for that merge.
            let is_changed = |(one, _): &mut (DeployedImage, usize)| {
                left.iter().any(|(other, _)| other.image == one.image)
            };
            for (holding, index) in ended.extract_if(.., is_changed) {
                history.stay(&holding, index).ended_by = Some(*time);
            }
            ended.extend(left);
        }
        history
    }

    fn stay(&mut self, holding: &DeployedImage, index: usize) -> &mut DeployedSince {
        &mut self.stays.entry(holding.clone()).or_default()[index]
    }

    /// Those of the holdings that fit, the latest first.
    pub fn stays(
        &self,
        fits: impl Fn(&DeployedImage) -> bool,
    ) -> Vec<(&DeployedImage, &DeployedSince)> {
        let own = self.stays.iter().filter(|(holding, _)| fits(holding));
        let mut all = Vec::from_iter(own.flat_map(|(one, all)| all.iter().map(move |s| (one, s))));
        all.sort_by_key(|(_, stay)| std::cmp::Reverse(stay.start.order));
        all
    }

    /// Whether the source has since gone below this holding, or dropped the image. `rank` places
    /// another tag against the holding's; one that has no place is no step forward.
    pub fn went_back(
        &self,
        (holding, stay): (&DeployedImage, &DeployedSince),
        rank: impl Fn(&DeployedImage) -> Option<Ordering>,
    ) -> bool {
        let is_forward = |one: &DeployedImage| match rank(one) {
            Some(Ordering::Equal) => one == holding || !self.began(one, |at| at < stay.start.order),
            order => order == Some(Ordering::Greater),
        };
        let later = self.steps.iter().filter(|step| step.order > stay.start.order);
        later
            .filter(|step| step.left.image == holding.image && is_forward(&step.left))
            .any(|step| step.successors.is_empty() || !step.successors.iter().all(is_forward))
    }

    /// Whether the source got this digest after the stay began.
    pub fn got_later(&self, digest: &str, stay: &DeployedSince) -> bool {
        let mut own = self.stays.keys().filter(|one| one.digest.as_deref() == Some(digest));
        own.any(|one| self.began(one, |at| at > stay.start.order))
    }

    fn began(&self, holding: &DeployedImage, when: impl Fn(usize) -> bool) -> bool {
        self.stays.get(holding).into_iter().flatten().any(|stay| when(stay.start.order))
    }
}
