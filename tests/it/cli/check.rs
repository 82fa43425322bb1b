//! `check`: its findings, its exit status and its four forms of output.

use serde_json::json;

use crate::support::bot::{Bot, Outcome};
use crate::support::folder::Folder;
use crate::support::manifests::{app, automation, marked, marker, policy_for};

/// One sound marker, and one with a misspelt policy on line 2.
fn with_a_warning() -> Folder {
    let folder = Folder::with_web();
    folder.write("auto.yaml", automation("images", "./apps", ""));
    let misspelt = marked("other", "1.0.0", "wbe:tag");
    folder.write("apps/a.yaml", marked("tag", "1.0.0", "web:tag") + &misspelt);
    folder
}

fn check(folder: &Folder, format: &str) -> Outcome {
    folder.run(&["check", "--output", format])
}

#[test]
fn a_sound_repository_passes_without_a_request_or_a_write() {
    let folder = Folder::with_web();
    folder.write("a.yaml", app("web", "1.0.0"));
    let outcome = folder.run(&["check", "--strict", "-vv"]).exits(0);
    assert_eq!(outcome.text(), "Checked 1 managed value and 1 automation: no findings.\n");
    assert!(folder.registry.asked("").is_empty());
    assert_eq!(folder.read("a.yaml"), app("web", "1.0.0"));
    assert!(!folder.bot.path(".cache").exists());
    assert_eq!(check(&folder, "github").exits(0).stdout, "");
    assert_eq!(check(&folder, "sarif").exits(0).json()["runs"][0]["results"], json!([]));
}

#[test]
fn an_error_fails_in_every_form_and_a_warning_only_when_strict() {
    let folder = with_a_warning();
    for format in ["text", "json", "sarif", "github"] {
        check(&folder, format).exits(0).says("unknown-policy");
        folder.run(&["check", "--strict", "--output", format]).exits(1);
    }
    folder.run(&["check", "--strict"]).says("1 warning. With --strict, warnings fail.");
    folder.write("bad.yaml", policy_for("bad", "registry.test/x", "policy: {semver: {range: a}}"));
    for format in ["text", "json", "sarif", "github"] {
        check(&folder, format).exits(1).says("invalid-policy");
    }
}

#[test]
fn bad_usage_and_settings_exit_with_2() {
    Bot::new().run(&["check", "nowhere"]).exits(2).says("error[settings]");
    let folder = with_a_warning();
    for format in ["sarif", "github"] {
        for command in [&["plan"][..], &["apply"], &["explain", "ns:web"]] {
            folder.run(&[command, &["--output", format]].concat()).exits(2).says("`check` only");
        }
        folder.bot.run(&["demo", "--output", format]).exits(2);
    }
    assert!(folder.registry.asked("").is_empty());
    folder.write(".imagebump.yaml", "password: hunter2\n");
    check(&folder, "text").exits(2).says(".imagebump.yaml:1").hides("hunter2");
}

#[test]
fn the_text_shows_the_line_between_cause_and_remedy() {
    let folder = with_a_warning();
    // Far wider than any terminal.
    folder.write("apps/a.yaml", app("web", "1.0.0") + "x:\n  " + &app(&"n".repeat(300), "1"));
    let found = check(&folder, "json").json()["diagnostics"][0].clone();
    let remedy = found["remedy"].as_str().unwrap();
    let cause = found["message"].as_str().unwrap().strip_suffix(&format!("; {remedy}")).unwrap();
    let shown = format!("tag: 1 {}", marker(&"n".repeat(300)));
    let expected = format!(
        "warning[unknown-policy]: {cause}\n --> apps/a.yaml:7:3\n  |\n7 |   {}…\n  |   {}\n  |\n  \
         = help: {remedy}\n\nChecked 2 managed values and 1 automation: 1 warning.\n",
        &shown[..157],
        "^".repeat(158),
    );
    assert_eq!(check(&folder, "text").stdout, expected);
}

#[test]
fn colour_comes_only_when_it_is_wanted() {
    let folder = with_a_warning();
    check(&folder, "text").hides("\x1b");
    let forced = folder.bot.with("CLICOLOR_FORCE", "1");
    forced.run(&["check", "repo"]).says("\x1b[33mwarning");
    forced.run(&["check", "repo", "--output", "github"]).hides("\x1b");
}

#[test]
fn awkward_files_give_tidy_snippets() {
    let folder = with_a_warning();
    let comment = marker("wbe:tag");
    folder.write("apps/bom.yaml", format!("\u{feff}größe: 日本語\t{comment}\r\nnext: 1\r\n"));
    folder.write("apps/steer.yaml", format!("a: \"\x1b[2J\u{202e}\x07 {comment}"));
    folder.write("apps/latin1.yaml", [b"a: \xe9 ", comment.as_bytes()].concat());
    folder.write("apps/end.yaml", format!("a: 1 {comment}\nb: [\n\n"));
    let forced = folder.bot.with("CLICOLOR_FORCE", "1").run(&["check", "repo"]);
    forced.hides("\x1b[2J").hides("\u{202e}").hides("\x07");
    check(&folder, "text")
        .exits(1)
        .says(&format!("1 | größe: 日本語    {comment}\n"))
        .says(r#"a: "\u{1b}[2J\u{202e}\u{7}"#)
        .says("--> apps/latin1.yaml:1\n")
        .says("--> apps/end.yaml:")
        .hides("next")
        .hides("\r")
        .hides("\u{feff}");
}

#[test]
fn no_line_of_a_secret_is_shown() {
    let folder = with_a_warning();
    let secret = "apiVersion: v1\nkind: Secret\ndata:\n";
    let broken = format!("{secret}  password: hunter2: x\n---\n{}", app("web", "1.0.0"));
    folder.write("apps/broken.yaml", broken);
    let beside = marked("beside", "1.0.0", "wbe:tag");
    folder
        .write("apps/whole.yaml", format!("{secret}  key: hunter3 {}\n---\n{beside}", marker("")));
    check(&folder, "text")
        .says("--> apps/broken.yaml:4")
        .says("--> apps/whole.yaml:4")
        .says("beside: 1.0.0")
        .hides("hunter");
}

#[test]
fn the_json_has_targets_and_automations_but_no_changes() {
    let outcome = check(&with_a_warning(), "json");
    let target = |line, policy, image: Option<&str>| {
        json!({"file": "apps/a.yaml", "line": line, "policy": policy, "image": image,
               "automation": "ns/images", "value": "1.0.0"})
    };
    let report = outcome.json();
    assert_eq!(report["version"], 1);
    let mut held = target(2, "ns/wbe", None);
    (held["state"], held["reason"]) = (
        json!("held"),
        json!("there is no such policy as `ns/wbe`; define it, or correct the marker"),
    );
    assert_eq!(report["targets"], json!([target(1, "ns/web", Some("registry.test/web")), held]));
    assert_eq!(
        report["automations"],
        json!([{"name": "ns/images", "path": "apps", "commitMessage": null}])
    );
    assert_eq!(outcome.diagnostics(), ["unknown-policy apps/a.yaml:2"]);
}

#[test]
fn sarif_has_a_rule_for_each_code_and_encoded_paths() {
    let folder = with_a_warning();
    folder.write("apps/ü #1:a.yaml", format!("a: 1\nb: c: d {}\n", marker("web")));
    let log = check(&folder, "sarif").exits(1).json();
    assert_eq!(log["version"], "2.1.0");
    let rules = log["runs"][0]["tool"]["driver"]["rules"].as_array().unwrap();
    assert_eq!(rules.len(), 2);
    let mut results = Vec::new();
    for result in log["runs"][0]["results"].as_array().unwrap() {
        let rule = &rules[result["ruleIndex"].as_u64().unwrap() as usize];
        assert_eq!(rule["id"], result["ruleId"]);
        let description = rule["shortDescription"]["text"].as_str().unwrap();
        assert!(description.contains(' ') && !description.contains('|'), "{description}");
        let at = &result["locations"][0]["physicalLocation"];
        let (uri, line) = (&at["artifactLocation"]["uri"], &at["region"]["startLine"]);
        results.push(json!([rule["id"], result["level"], uri, line]));
    }
    let expected = [
        json!(["unknown-policy", "warning", "apps/a.yaml", 2]),
        json!(["invalid-yaml", "error", "apps/%C3%BC%20%231%3Aa.yaml", 2]),
    ];
    assert_eq!(results, expected);
}

#[cfg(unix)]
#[test]
fn foreign_text_never_becomes_a_workflow_command() {
    let folder = with_a_warning();
    folder.write("apps/b,line=9::%\n::notice::x.yaml", app(r"w%0A\n", "1.0.0"));
    let stdout = check(&folder, "github").exits(0).stdout;
    let lines: Vec<_> = stdout.lines().collect();
    let starts = [
        "::warning file=apps/a.yaml,line=2,title=unknown-policy::apps/a.yaml:2: ",
        "::warning file=apps/b%2Cline=9%3A%3A%25%0A%3A%3Anotice%3A%3Ax.yaml,line=1,title=",
    ];
    assert_eq!(lines.len(), starts.len(), "{stdout}");
    for (line, start) in lines.iter().zip(starts) {
        assert!(line.starts_with(start) && line.contains("%0Ahelp: "), "{line}");
    }
    assert!(lines[1].contains(r"w%250A\n"), "{stdout}");
}

#[test]
fn plan_shows_the_commit_message_of_an_automation_with_a_template() {
    let folder = with_a_warning();
    folder.run(&["plan"]).hides("Commit message");
    let git = "git: {commit: {author: {email: a@b.test}, messageTemplate: Bump images}}";
    folder.write("auto.yaml", automation("images", "./apps", git));
    let message = folder.plan().each("commitMessage").remove(0);
    let subject = message.lines().next().unwrap();
    folder.run(&["plan"]).says(&format!("Commit message of ns/images (apps):\n  {subject}\n"));
    folder.apply();
    folder.run(&["plan"]).hides("Commit message");
}
