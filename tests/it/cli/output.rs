//! What the commands print, and how they exit.

use serde_json::json;

use crate::support::bot::Bot;
use crate::support::folder::Folder;
use crate::support::manifests::{app, automation, marked};

fn mixed() -> Folder {
    let folder = Folder::with_web();
    folder.write("auto.yaml", automation("images", "./apps", ""));
    folder.write(
        "apps/a.yaml",
        marked("image", "'registry.test/web:1.0.0'", "web") + &marked("tag", "1.0.0", "wbe:tag"),
    );
    folder
}

#[test]
fn plan_prints_a_diff_a_table_and_the_diagnostics() {
    let expected = r#"--- a/apps/a.yaml
+++ b/apps/a.yaml
@@ -1,2 +1,2 @@
-image: 'registry.test/web:1.0.0' # {"$imagepolicy": "ns:web"}
+image: 'registry.test/web:1.1.0' # {"$imagepolicy": "ns:web"}
 tag: 1.0.0 # {"$imagepolicy": "ns:wbe:tag"}

FILE           POLICY  IMAGE              CURRENT  NEW
apps/a.yaml:1  ns/web  registry.test/web  1.0.0    1.1.0
apps/a.yaml:2  ns/wbe  -                  1.0.0    -
  held: there is no such policy as `ns/wbe`; define it, or correct the marker

FILE           IMAGE              CURRENT  OUT OF RANGE
apps/a.yaml:1  registry.test/web  1.0.0    2.0.0

warning[unknown-policy] apps/a.yaml:2: no ImagePolicy `ns:wbe` in this repository
  help: define it, or did you mean `ns:web`?

Memory: kept in the cache, which knows no declined versions, because this folder has no git remote.
2 managed values: 1 behind, 1 held.
Nothing was written. `imagebump apply` would edit 1 file.
"#;
    let outcome = mixed().run(&["plan"]).exits(0);
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), (expected, ""));
}

#[test]
fn the_json_has_every_documented_field() {
    let (file, image) = ("apps/a.yaml", "registry.test/web");
    let expected = json!({
        "version": 1,
        "targets": [
            {"file": file, "line": 1, "policy": "ns/web", "image": image, "automation": "ns/images",
             "value": "registry.test/web:1.0.0", "state": "bump", "reason": null,
             "wanted": "registry.test/web:1.1.0", "waiting": null, "major": null, "newer": "2.0.0", "unchecked": false},
            {"file": file, "line": 2, "policy": "ns/wbe", "image": null, "automation": "ns/images",
             "value": "1.0.0", "state": "held", "reason": "there is no such policy as `ns/wbe`; define it, or correct the marker",
             "wanted": null, "waiting": null, "major": null, "newer": null, "unchecked": false},
        ],
        "automations": [{
            "name": "ns/images",
            "path": "apps",
            "commitMessage": "Update registry.test/web to 1.1.0 in apps\n\n- registry.test/web: 1.0.0 -> 1.1.0",
            "changes": [{"file": file, "line": 1, "policy": "ns/web", "image": image, "downgrade": false, "kind": "minor",
                         "old": "registry.test/web:1.0.0", "new": "registry.test/web:1.1.0"}],
        }],
        "diagnostics": [{
            "severity": "warning", "code": "unknown-policy", "file": file, "line": 2,
            "message": "no ImagePolicy `ns:wbe` in this repository; define it, or did you mean `ns:web`?",
            "remedy": "define it, or did you mean `ns:web`?",
        }],
        "memory": {"source": "cache", "reason": null},
    });
    let folder = mixed();
    assert_eq!(
        folder.run(&["plan", "-vv", "--output", "json"]).says("registry answered").json(),
        expected
    );
    assert_eq!(folder.apply().json(), expected);
}

#[test]
fn colour_can_be_forced_and_no_color_wins() {
    let mut folder = mixed();
    folder.bot = folder.bot.with("CLICOLOR_FORCE", "1");
    folder.run(&["plan"]).says("\x1b[32m+image").says("\x1b[31m-image");
    folder.bot = folder.bot.with("NO_COLOR", "1");
    folder.run(&["plan", "-vv"]).hides("\x1b");
}

#[test]
fn foreign_text_cannot_drive_the_terminal() {
    let mut folder = Folder::with_web();
    folder.bot = folder.bot.with("CLICOLOR_FORCE", "1");
    folder.write("a\x1b]0;x\x07\n.yaml", app("web", "1.0.0") + &marked("b", "1", "unknown"));
    folder.run(&["plan"]).exits(0).says(r"a\u{1b}]0;x\u{7}\n.yaml:1").hides("\x1b]");
}

#[test]
fn bad_usage_exits_with_2_and_prints_no_result() {
    let bot = Bot::new();
    for (args, words) in [
        ("plan missing", "cannot read the folder `missing`"),
        ("plan --output xml", "xml"),
        ("plan --mirror ghcr.io", "HOST=URL"),
        ("plan --mirror a.test=https://u:s3cret@b.test", "cannot hold a login"),
        ("plan --insecure-registry http://a.test", "without a scheme"),
        ("run", "--repo"),
        ("run --repo . --config a.yaml", "cannot be used with"),
        ("run --repo . --shard 2/2", "from 0"),
        ("run --repo http://127.0.0.1:1/a/b", "--forge"),
        ("run --repo http://127.0.0.1:1/a/b --forge gitlab", "set IMAGEBUMP_TOKEN or GITLAB_TOKEN"),
        ("run --repo http://u:s3cret@127.0.0.1:1/a/b --forge git", "holds a login"),
        ("run --config missing.yaml", "missing.yaml"),
    ] {
        let outcome =
            bot.run(&args.split(' ').collect::<Vec<_>>()).exits(2).says(words).hides("s3cret");
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn the_demo_shows_branch_diff_pull_request_and_next_step_and_leaves_nothing_behind() {
    let bot = Bot::new();
    let home = bot.path("");
    // A proxy that is not there: the demo must not need one.
    let bot = bot.with("TMPDIR", home.to_str().unwrap()).with("ALL_PROXY", "http://127.0.0.1:1");
    (bot.run(&["demo"]).exits(0))
        .says("Pushed the branch imagebump/flux-system-shop-")
        .says("+          image: ghcr.io/acme/web:1.5.0 #")
        .says("| `postgres` | `16.9-alpine` | `16.10-alpine` | minor | `apps/shop.yaml:")
        .hides("<details>")
        .says("imagebump plan --follow all")
        .says("imagebump run --repo");
    let outcome = bot.run(&["demo", "--output", "json"]).exits(0);
    assert_eq!((outcome.each("action"), outcome.changes().len()), (vec!["push".to_owned()], 3));
    assert_eq!(std::fs::read_dir(home).unwrap().count(), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_gets_a_progress_bar() {
    use std::io::Read;

    use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};

    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let screen = openpt(flags).unwrap();
    grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
    let folder = mixed();
    let mut command = folder.bot.with("TERM", "xterm").command(&[
        "plan",
        "repo",
        "--mirror",
        &folder.registry.as_mirror(),
    ]);
    assert!(
        command
            .stderr(ioctl_tiocgptpeer(&screen, flags).unwrap())
            .output()
            .unwrap()
            .status
            .success()
    );
    drop(command);
    // Reading ends in an error once the other side is closed.
    let mut shown = Vec::new();
    std::fs::File::from(screen).read_to_end(&mut shown).unwrap_err();
    assert!(String::from_utf8_lossy(&shown).contains("] 0/1"), "{shown:?}");
}
