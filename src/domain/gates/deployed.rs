//! The images that a source of promotion has, when it had which, and whether it has gone back.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::domain::types::git::{FileVersion, ObjectId};
use crate::domain::types::image::Image;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeployedImage {
    pub image: Image,
    /// `None` where only a digest is managed.
    pub tag: Option<String>,
    pub digest: Option<String>,
}

/// What an automation has on its base branch.
#[derive(Clone, Debug, Default)]
pub struct DeployedImages {
    pub images: BTreeSet<DeployedImage>,
    /// A file that cannot be read, or a path that is missing.
    pub unread: Option<String>,
    /// The file of a value whose image is not known.
    pub unresolved: Option<String>,
}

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
    periods: BTreeMap<DeployedImage, Vec<DeployedSince>>,
    steps: Vec<Removal>,
}

impl DeploymentHistory {
    /// Each version of each file with what it holds, oldest first.
    pub fn new<'v>(
        versions: impl Iterator<Item = (&'v FileVersion, BTreeSet<DeployedImage>)>,
    ) -> Self {
        let mut history = Self::default();
        // For each file, the periods that last and those that its latest version ended.
        let mut files =
            BTreeMap::<_, (BTreeMap<DeployedImage, usize>, Vec<(DeployedImage, usize)>)>::new();
        for (order, (FileVersion { file, commit, time, .. }, now)) in versions.enumerate() {
            let moment = Moment { commit: commit.clone(), time: *time, order };
            let (lasting, ended) = files.entry(file).or_default();
            let left = Vec::from_iter(lasting.extract_if(.., |image, _| !now.contains(image)));
            let came = Vec::from_iter(now.iter().filter(|image| !lasting.contains_key(image)));
            for (deployed, index) in &left {
                history.period(deployed, *index).end = Some(moment.clone());
                let is_same = |image: &&DeployedImage| image.image == deployed.image;
                let mut successors = Vec::from_iter(came.iter().copied().filter(is_same).cloned());
                if successors.is_empty() {
                    successors.extend(now.iter().filter(is_same).cloned());
                }
                history.steps.push(Removal { order, left: deployed.clone(), successors });
            }
            for deployed in came {
                let periods = history.periods.entry(deployed.clone()).or_default();
                lasting.insert(deployed.clone(), periods.len());
                periods.push(DeployedSince { start: moment.clone(), end: None, ended_by: None });
            }
            // Only a later change of the same image had to wait for that merge.
            let is_changed = |(image, _): &mut (DeployedImage, usize)| {
                left.iter().any(|(other, _)| other.image == image.image)
            };
            for (deployed, index) in ended.extract_if(.., is_changed) {
                history.period(&deployed, index).ended_by = Some(*time);
            }
            ended.extend(left);
        }
        history
    }

    fn period(&mut self, deployed: &DeployedImage, index: usize) -> &mut DeployedSince {
        &mut self.periods.entry(deployed.clone()).or_default()[index]
    }

    /// Those of the images that fit, the latest first.
    pub fn periods(
        &self,
        fits: impl Fn(&DeployedImage) -> bool,
    ) -> Vec<(&DeployedImage, &DeployedSince)> {
        let matching = self.periods.iter().filter(|(deployed, _)| fits(deployed));
        let mut all = Vec::from_iter(
            matching.flat_map(|(image, all)| all.iter().map(move |period| (image, period))),
        );
        all.sort_by_key(|(_, period)| std::cmp::Reverse(period.start.order));
        all
    }

    /// Whether the source has since gone below this image, or dropped the image. `rank` places
    /// another tag against this image's; one that has no place is no step forward.
    pub fn went_back(
        &self,
        (deployed, period): (&DeployedImage, &DeployedSince),
        rank: impl Fn(&DeployedImage) -> Option<Ordering>,
    ) -> bool {
        let is_forward = |image: &DeployedImage| match rank(image) {
            Some(Ordering::Equal) => {
                image == deployed || !self.began(image, |at| at < period.start.order)
            }
            order => order == Some(Ordering::Greater),
        };
        let later = self.steps.iter().filter(|step| step.order > period.start.order);
        later
            .filter(|step| step.left.image == deployed.image && is_forward(&step.left))
            .any(|step| step.successors.is_empty() || !step.successors.iter().all(is_forward))
    }

    /// Whether the source got this digest after the period began.
    pub fn got_later(&self, digest: &str, period: &DeployedSince) -> bool {
        let mut matching =
            self.periods.keys().filter(|image| image.digest.as_deref() == Some(digest));
        matching.any(|image| self.began(image, |at| at > period.start.order))
    }

    fn began(&self, deployed: &DeployedImage, when: impl Fn(usize) -> bool) -> bool {
        self.periods.get(deployed).into_iter().flatten().any(|period| when(period.start.order))
    }
}
