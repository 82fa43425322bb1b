//! The model's files and images, and the real planner's view of them.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use imagebump::testing::{
    self, ActiveSettings, Answer, Applications, Catalog, Choices, Declarations, Facts, FileContent,
    ImagePlatforms, Objects, Offered, Plan, Problem, Purpose, Question, RepositorySettings, Tree,
    ValueKey, active, focus,
};

use super::git::{Files, tree_id};

pub const IMAGES: [&str; 2] = ["web", "api"];
pub const APPS: [&str; 2] = ["apps/a.yaml", "apps/b.yaml"];
pub const POLICIES: [&str; 2] = ["flux/web.yaml", "flux/api.yaml"];
pub const AUTOMATION: &str = "flux/automation.yaml";
pub const SETTINGS: &str = ".imagebump.yaml";
/// The file, line and image of each marked value.
pub const SLOTS: [(&str, usize, usize); 3] = [(APPS[0], 0, 0), (APPS[1], 0, 1), (APPS[1], 1, 0)];
/// The last line of a file that parses, and of one that does not.
pub const ENDS: [&str; 2] = ["# the end\n", "broken: [\n"];
const MAX_PLANS: usize = 2000;

/// The tags `1.N.0` of one image.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Image {
    pub minors: BTreeSet<u8>,
    /// How often each was pushed again, which stands for its digest.
    pub pushes: [u8; 4],
    pub is_down: bool,
}

impl Image {
    pub fn choice(&self) -> u8 {
        *self.minors.last().unwrap()
    }

    fn digest(&self, tag: &str) -> Result<Option<String>, Problem> {
        let minor = self.minors.iter().find(|minor| tag == format!("1.{minor}.0"));
        let digest = |&n: &u8| format!("sha256:{:064}", self.pushes[usize::from(n)] * 4 + n);
        self.reach().map(|()| minor.map(digest))
    }

    fn reach(&self) -> Result<(), Problem> {
        if self.is_down { Err(Problem::new("the registry is down", "wait")) } else { Ok(()) }
    }
}

fn object(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: image.toolkit.fluxcd.io/v1\nkind: {kind}\n\
         metadata: {{name: {name}, namespace: ns}}\nspec: {{{spec}}}\n"
    )
}

pub fn automation(name: &str, suspend: bool) -> String {
    let spec = format!("sourceRef: {{name: fleet}}, update: {{path: apps}}, suspend: {suspend}");
    object("ImageUpdateAutomation", name, &spec) + ENDS[0]
}

pub fn settings(split: &str, auto_merge: bool) -> String {
    let kinds = if auto_merge { "minor" } else { "" };
    format!("labels: [images]\nsplit: {split}\nautoMerge: [{kinds}]\n")
}

pub fn files() -> Files {
    let marked = |name| format!("{name}: 1.0.0 # {{\"$imagepolicy\": \"ns:{name}:tag\"}}\n");
    let policy = |name| {
        let spec =
            format!("imageRepositoryRef: {{name: {name}}}, policy: {{semver: {{range: 1.x}}}}");
        object("ImageRepository", name, &format!("image: registry.test/{name}"))
            + &object("ImagePolicy", name, &spec)
            + ENDS[0]
    };
    let files = [
        (APPS[0], marked("web") + "note: 0\n" + ENDS[0]),
        (APPS[1], marked("api") + &marked("web") + ENDS[0]),
        (POLICIES[0], policy("web")),
        (POLICIES[1], policy("api")),
        (AUTOMATION, automation("one", false)),
        (SETTINGS, settings("none", false)),
        ("notes.txt", "\n".to_owned()),
    ];
    files.map(|(file, text)| (file.to_owned(), text)).into()
}

/// Stands for the last line of [`APPS`]`[1]` while the file lacks it. The bot never sees it.
const UNSET: &str = "#web: 1.0.0\n";

/// Has ImageUpdaters manage the same values. The last one is missing for as long as the chart's
/// default is right, so the bot must insert it, and a revert removes it.
pub fn use_image_updater(files: &mut Files) {
    let updater = |name: &str, file: &str, images: &[&str]| {
        let image = |name| {
            format!(
                "{{alias: {name}, imageName: 'registry.test/{name}:1.x', manifestTargets: {{helm: {{name: {name}Name, tag: {name}}}}}}}"
            )
        };
        format!(
            "---\napiVersion: argocd-image-updater.argoproj.io/v1alpha1\nkind: ImageUpdater\nmetadata: {{name: {name}}}\nspec:\n\
             \x20 writeBackConfig: {{method: git, gitConfig: {{repository: fleet, writeBackTarget: 'helmvalues:/{file}'}}}}\n\
             \x20 applicationRefs: [{{namePattern: one, images: [{}]}}]\n",
            Vec::from_iter(images.iter().map(image)).join(", ")
        )
    };
    let all = [
        (
            AUTOMATION,
            updater("one", APPS[0], &["web"])
                + &updater("other", APPS[1], &["api", "web"])
                + ENDS[0],
        ),
        (APPS[0], format!("web: 1.0.0\nnote: 0\n{}", ENDS[0])),
        (APPS[1], format!("api: 1.0.0\n{UNSET}{}", ENDS[0])),
        (POLICIES[0], ENDS[0].to_owned()),
        (POLICIES[1], ENDS[0].to_owned()),
        ("apps/Chart.yaml", "name: apps\n".to_owned()),
        ("apps/values.yaml", "webName: web\napiName: api\nweb: 1.0.0\n".to_owned()),
    ];
    files.extend(all.map(|(file, text)| (file.to_owned(), text)));
}

/// A file as git would have it.
pub fn in_git(text: &str) -> String {
    text.replace(UNSET, "")
}

/// The reverse.
pub fn in_model(file: &str, text: &str) -> String {
    match file == APPS[1] && !text.contains("web: ") {
        true => text.replacen('\n', &format!("\n{UNSET}"), 1),
        false => text.to_owned(),
    }
}

pub fn minor_in(text: &str) -> u8 {
    text.split_once("1.").unwrap().1[..1].parse().unwrap()
}

pub fn slots(image: usize) -> impl Iterator<Item = usize> {
    (0..SLOTS.len()).filter(move |&slot| SLOTS[slot].2 == image)
}

pub fn value(files: &Files, slot: usize) -> u8 {
    let (file, line, _) = SLOTS[slot];
    minor_in(files[file].lines().nth(line).unwrap())
}

pub fn set_value(files: &mut Files, slot: usize, minor: u8) {
    let (file, _, image) = SLOTS[slot];
    let [old, new] = [value(files, slot), minor].map(|n| format!("{}: 1.{n}.0", IMAGES[image]));
    if old != new && slot == SLOTS.len() - 1 {
        replace(files, file, UNSET, &UNSET[1..]);
    }
    replace(files, file, &old, &new);
}

/// Gives a value the state that it has in `old`, where it may be missing.
pub fn revert(files: &mut Files, old: &Files, slot: usize) {
    set_value(files, slot, value(old, slot));
    if slot == SLOTS.len() - 1 && old[APPS[1]].contains(UNSET) && !files[APPS[1]].contains(UNSET) {
        replace(files, APPS[1], &UNSET[1..], UNSET);
    }
}

pub fn replace(files: &mut Files, file: &str, old: &str, new: &str) {
    files.insert(file.to_owned(), files[file].replacen(old, new, 1));
}

pub fn is_broken(files: &Files, file: &str) -> bool {
    files[file].ends_with(ENDS[1])
}

/// The files of one commit.
pub struct Checkout {
    id: String,
    tree: Tree,
}

impl Checkout {
    pub fn of(files: &Files) -> Self {
        let mut tree = Tree::default();
        ["apps", "flux"].into_iter().for_each(|folder| tree.add_folder(folder));
        for (file, text) in files.iter().filter(|(file, _)| file.ends_with(".yaml")) {
            tree.add_file(file, FileContent::of(in_git(text)));
        }
        Self { id: tree_id(files), tree }
    }
}

impl Borrow<Tree> for Checkout {
    fn borrow(&self) -> &Tree {
        &self.tree
    }
}

type Inputs = (String, [Image; 2], BTreeSet<String>, BTreeMap<ValueKey, BTreeSet<String>>);

/// Planning is pure and most passes see what another has, so results are remembered.
#[derive(Default)]
pub struct Planner {
    declarations: RefCell<HashMap<String, Rc<Declarations>>>,
    plans: RefCell<HashMap<Inputs, Rc<Plan>>>,
}

impl Planner {
    pub fn declarations(&self, Checkout { tree, .. }: &Checkout) -> Rc<Declarations> {
        let files = [POLICIES[0], POLICIES[1], AUTOMATION, SETTINGS];
        let key = files.map(|file| tree.text(file).unwrap()).concat();
        Rc::clone(self.declarations.borrow_mut().entry(key).or_insert_with(|| {
            let checkout = testing::Checkout { tree, label: "", urls: &[], branch: None };
            let objects = Objects::read(&[checkout], &Default::default());
            let options = RepositorySettings::read(tree).unwrap().layers();
            let settings = ActiveSettings { options, ..ActiveSettings::default() };
            let applications = Applications::read(&[checkout], &objects, None);
            Rc::new(Declarations { objects, applications, settings })
        }))
    }

    pub fn plan(
        &self,
        catalog: Catalog,
        files: &Checkout,
        images: &[Image; 2],
        offered: &Offered,
    ) -> Rc<Plan> {
        let (Offered { receipts, values, .. }, mut plans) = (offered, self.plans.borrow_mut());
        if plans.len() == MAX_PLANS {
            plans.clear();
        }
        let key = (files.id.clone(), images.clone(), receipts.clone(), values.clone());
        let make = || make_plan(catalog, files, images, offered).into();
        Rc::clone(plans.entry(key).or_insert_with(make))
    }
}

/// Feeds the planner from a registry whose listings are never stale.
pub fn make_plan(
    mut catalog: Catalog,
    files: &Checkout,
    images: &[Image; 2],
    offered: &Offered,
) -> Plan {
    let (purpose, tags) = (offered.purpose, offered.tags(&catalog));
    if purpose == Purpose::Merge {
        focus(&mut catalog, |policy| tags.contains_key(&policy));
    }
    let named = |path: &str| &images[usize::from(path == IMAGES[1])];
    let list = |image: &Image| {
        image.reach().map(|()| image.minors.iter().map(|n| format!("1.{n}.0")).collect())
    };
    let wanted = active(&catalog).into_iter().map(|index| &catalog.policies[index].image);
    let listings = wanted.map(|image| (image.clone(), list(named(&image.path)))).collect();
    let choices = match purpose {
        Purpose::Merge => Choices::among(&catalog, &listings, &tags),
        _ => Choices::new(&catalog, &listings),
    };
    let answer = |question: Question| {
        let answer = match &question {
            Question::Manifest(image, of) => Answer::Manifest(named(&image.path).digest(of)),
            Question::Platforms(image, of) => {
                let bare = |digest| ImagePlatforms { digest, names: Vec::new() };
                let digest = match of.starts_with("sha256:") {
                    true => Ok(Some(of.clone())),
                    false => named(&image.path).digest(of),
                };
                Answer::Platforms(digest.map(|digest| digest.map(bare)))
            }
            _ => unreachable!("the model sets no other gate"),
        };
        (question, answer)
    };
    let mut facts = Facts { purpose, receipts: offered.receipts.clone(), ..Facts::default() };
    loop {
        match choices.decide(&catalog, &facts) {
            Ok(outcome) => return Plan::new(catalog, &files.tree, outcome),
            Err(questions) => facts.answers.extend(questions.into_iter().map(answer)),
        }
    }
}
