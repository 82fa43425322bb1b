//! A cache that is damaged, shared or full, and passes that end in the middle of git's work.

use std::fs;

use walkdir::WalkDir;

use super::plain_git::Bare;
use crate::support::bot::Bot;
use crate::support::forge::Kind;
use crate::support::world::World;

#[test]
fn a_damaged_or_unwritable_cache_changes_no_result() {
    let bare = Bare::new();
    bare.does("push");
    let objects =
        WalkDir::new(bare.bot.path(".cache")).into_iter().map(|entry| entry.unwrap().into_path());
    for file in
        objects.filter(|path| path.is_file() && path.to_str().unwrap().contains("/objects/"))
    {
        fs::remove_file(&file).unwrap();
        fs::write(&file, "damaged").unwrap();
    }
    bare.does("none");
    bare.bot.write("file", "");
    assert_eq!(bare.run(&["--cache-dir", "file/below"]).exits(0).each("action"), ["none"]);
}

#[test]
fn a_cache_with_any_part_damaged_or_left_locked_changes_no_result() {
    let bare = Bare::new();
    bare.does("push");
    let folders = fs::read_dir(bare.bot.path(".cache/imagebump/git")).unwrap();
    let cache = folders.map(|entry| entry.unwrap().path()).find(|path| path.is_dir()).unwrap();
    let parts = ["HEAD", "config", "shallow", "packed-refs", "shallow.lock", "refs/draft.lock"];
    for (n, part) in parts.into_iter().enumerate() {
        fs::write(cache.join(part), "damaged [").unwrap();
        bare.registry.publish("web", &format!("1.2.{n}"));
        bare.does("push");
        assert_eq!(bare.person.sees(&bare.branch, "apps/web.yaml"), format!("1.2.{n}"));
    }
}

#[test]
fn a_pass_that_shares_its_cache_with_another_gets_the_same_result() {
    let world = World::new(Kind::GitLab);
    world.registry.publish("web", "1.1.0");
    let (rival, (sender, receiver)) = (world.clone(), std::sync::mpsc::channel());
    world.forge.before_next("GET", "git-receive-pack", move || {
        let pass = rival.run_with(&["--dry-run", "--mirror", &rival.registry.as_mirror()]);
        sender.send(pass.outcome).unwrap();
    });
    let first = world.run().wrote(&["push", "open"]).exits(0);
    let second = receiver.recv().unwrap().exits(0).says("not using the cache");
    assert_eq!((first.each("body"), first.changes()), (second.each("body"), second.changes()));
}

/// The bot, with a shell script ahead of every other program on its PATH.
#[cfg(unix)]
fn with_program(bot: &Bot, name: &str, script: &str) -> Bot {
    let path = std::env::var("PATH").unwrap();
    bot.write("draft", format!("#!/bin/sh\nPATH='{path}'\n{script}\n"));
    // Copied by another process: a file that any thread of this one has open for writing cannot run.
    let install = format!("mkdir -p bin && install -m 755 draft bin/{name}");
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &install])
            .current_dir(bot.path(""))
            .status()
            .unwrap()
            .success()
    );
    bot.with("PATH", &format!("{}:{path}", bot.path("bin").display()))
}

#[cfg(unix)]
#[test]
fn a_full_cache_changes_no_result() {
    for command in ["init", "fetch", "fast-import"] {
        let mut bare = Bare::new();
        fs::remove_dir_all(bare.bot.path(".cache")).unwrap();
        let script = format!(
            r#"case "$GIT_DIR $*" in */.cache/*" {command} "*) echo 'fatal: write error: No space left on device' >&2; exit 128;; esac; exec git "$@""#
        );
        bare.bot = with_program(&bare.bot, "git", &script);
        assert_eq!(bare.run(&["-v"]).exits(0).says("the cache is full").each("action"), ["push"]);
        assert_eq!(bare.person.sees(&bare.branch, "apps/web.yaml"), "1.1.0");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_timeout_ends_what_git_has_started() {
    let bot = with_program(&Bot::new(), "ssh", "echo $$ >>\"$HOME/started\"; exec sleep 100");
    bot.skip_waits();
    bot.write("bot.yaml", "retries: {hostTimeout: 3s}\nrepositories: [{url: 'ssh://git@127.0.0.1:1/a/b', forge: git}]\n");
    bot.run(&["run", "--config=bot.yaml"]).exits(1);
    for id in fs::read_to_string(bot.path("started")).unwrap().lines() {
        let sleeps = || {
            fs::read_to_string(format!("/proc/{id}/stat"))
                .is_ok_and(|status| status.contains("(sleep) S"))
        };
        assert!(!sleeps(), "process {id} is still there");
    }
}

/// The `ssh` holds a pipe open, which ends when it does. The last of the signals must end the bot.
#[cfg(target_os = "linux")]
#[test]
fn a_signal_to_the_bot_alone_reaches_what_git_has_started_unless_it_is_ignored() {
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Stdio};

    for (ignored, signals, number) in [
        ("USR1", "HUP", 1),
        ("USR1", "INT", 2),
        ("USR1", "TERM", 15),
        ("HUP,INT", "HUP INT TERM", 15),
    ] {
        let script = r#"exec 3>"$HOME/pipe"; sleep 20 3>&-; echo survived >&3"#;
        let bot = with_program(&Bot::new(), "ssh", script);
        assert!(Command::new("mkfifo").arg(bot.path("pipe")).status().unwrap().success());
        let run = bot.command(&["run", "--repo=ssh://git@127.0.0.1:1/a/b", "--forge=git"]);
        let mut command = Command::new("env");
        command.args(["--default-signal", &format!("--ignore-signal={ignored}")]);
        command.arg(run.get_program()).args(run.get_args()).current_dir(bot.path(""));
        command.env_clear().envs(run.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        let pipe = fs::File::open(bot.path("pipe")).unwrap();
        let kill = format!("for name in {signals}; do kill -$name {}; done", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().signal(), Some(number));
        assert_eq!(std::io::read_to_string(pipe).unwrap(), "");
    }
}

/// The `git` holds a pipe open, and will not end when it is asked to.
#[test]
fn sigterm_leaves_no_git_process_and_no_scratch_folder() {
    use std::process::{Command, Stdio};

    let bare = Bare::new();
    let script = r#"[ "$1" = fetch ] || exec git "$@"; trap '' TERM; exec 3>"$HOME/pipe"; sleep 20 3>&-; echo survived >&3"#;
    let bot = with_program(&bare.bot, "git", script).with("XDG_CACHE_HOME", "/dev/null");
    fs::create_dir(bot.path("tmp")).unwrap();
    assert!(Command::new("mkfifo").arg(bot.path("pipe")).status().unwrap().success());
    let mut run = bot.command(&["run", "--repo", "fleet.git"]);
    let mut child = run.env("TMPDIR", bot.path("tmp")).stdout(Stdio::null()).spawn().unwrap();
    let pipe = fs::File::open(bot.path("pipe")).unwrap();
    let scratch_folders = || fs::read_dir(bot.path("tmp")).unwrap().count();
    assert_eq!(scratch_folders(), 1);
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    assert!(!child.wait().unwrap().success());
    assert_eq!((std::io::read_to_string(pipe).unwrap(), scratch_folders()), (String::new(), 0));
}

#[cfg(unix)]
#[test]
fn a_pass_killed_after_any_git_command_is_finished_by_the_next() {
    let bare = Bare::new();
    let script = r#"git "$@"; status=$?; echo >>"$HOME/calls"; [ "$(wc -l <"$HOME/calls")" -eq "$LAST" ] && kill -KILL $PPID; exit $status"#;
    let doomed = with_program(&bare.bot, "git", script);
    for last in 1.. {
        let tag = format!("1.2.{last}");
        bare.registry.publish("web", &tag);
        // A new commit on the base, so that every pass has something to fetch.
        bare.person.pushes("main", &[("other.yaml", tag.clone())]);
        bare.bot.write("calls", "");
        let args = ["run", "--repo", "fleet.git", "--mirror", &bare.registry.as_mirror()];
        let status = doomed.with("LAST", &last.to_string()).command(&args).output().unwrap().status;
        bare.run(&[]).exits(0);
        assert_eq!(bare.person.sees(&bare.branch, "apps/web.yaml"), tag);
        if status.success() {
            assert!(last > 8, "only {last} commands");
            break;
        }
        assert_eq!(status.code(), None, "not killed, but failed");
    }
    bare.does("none");
}
