//! The files of the manual that are made from the code. `INSTA_UPDATE=always` rewrites them.

use std::collections::BTreeMap;
use std::{env, fs};

use clap::{Arg, ArgAction, Command};
use imagebump::testing::{Code, command_line};
use regex::Captures;

use super::markdown::PAGE;
use super::{path, read, settings_page};
use crate::support::bot::Bot;

#[test]
fn the_schemas_and_the_page_of_settings_are_current() {
    let parts = ["repository", "operator"].map(|file| {
        let outcome = Bot::new().run(&["schema", file]).exits(0);
        keep(&format!("docs/schemas/{file}.json"), &outcome.stdout);
        (file, settings_page::keys(&outcome.json()))
    });
    keep_parts("docs/reference/settings.md", &parts);
}

#[test]
fn the_page_of_diagnostics_is_current() {
    let entry = |code: &Code| {
        let meaning = code.meaning().trim_end_matches('.');
        let severity = code.severity().as_str();
        format!(
            "### `{}`\n\n*{}{}.* {meaning}.\n",
            code.as_str(),
            severity[..1].to_uppercase(),
            &severity[1..]
        )
    };
    let mut codes = Code::ALL.to_vec();
    codes.sort_by_key(|code| code.as_str());
    let entries = Vec::from_iter(codes.iter().map(entry)).join("\n");
    keep_parts("docs/reference/diagnostics.md", &[("codes", entries)]);
}

#[test]
fn the_page_of_commands_is_current() {
    let mut program = command_line().disable_help_subcommand(true);
    program.build();
    let mut text = "| Command | What it does |\n|---|---|\n".to_owned();
    for command in program.get_subcommands() {
        let (name, about) = (command.get_name(), command.get_about().unwrap());
        text += &format!("| [`{name}`](#{name}) | {about} |\n");
    }
    let mut described = BTreeMap::new();
    for command in program.get_subcommands() {
        text += &command_section(command, &mut described);
    }
    text += "\n## Options of every command\n\n";
    text.extend(program.get_arguments().filter(|arg| arg.is_global_set()).map(argument));
    keep_parts("docs/reference/commands.md", &[("commands", text)]);
}

/// `described` has each argument that the page holds so far, and the command under which it stands.
fn command_section<'a>(command: &'a Command, described: &mut BTreeMap<String, &'a str>) -> String {
    let name = command.get_name();
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "");
    let mut paragraphs =
        vec![format!("## `{name}`"), format!("```text\n{usage}\n```"), sentence(&about)];
    let (mut own, mut shared) = (String::new(), BTreeMap::<_, Vec<_>>::new());
    let is_own = |arg: &&Arg| !arg.is_global_set() && arg.get_id() != "help" && !arg.is_hide_set();
    for arg in command.get_arguments().filter(is_own) {
        match *described.entry(argument(arg)).or_insert(name) {
            first if first == name => own += &argument(arg),
            first => shared.entry(first).or_default().push(format!("`{}`", spelling(arg))),
        }
    }
    for (first, args) in shared {
        own += &format!("- {}: as for [`{first}`](#{first}).\n", args.join(", "));
    }
    paragraphs.extend((!own.is_empty()).then(|| own.trim_end().to_owned()));
    paragraphs.extend(command.get_after_help().map(ToString::to_string));
    format!("\n{}\n", paragraphs.join("\n\n"))
}

fn spelling(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("-{short},"));
    let long = arg.get_long().map(|long| format!("--{long}"));
    let names = arg.get_value_names().filter(|_| arg.get_action().takes_values());
    let value = names.map(|names| names[0].to_string());
    Vec::from_iter([short, long, value].into_iter().flatten()).join(" ")
}

fn argument(arg: &Arg) -> String {
    let help = arg.get_long_help().or(arg.get_help());
    let help = help.unwrap_or_else(|| panic!("`{}` needs a doc comment", arg.get_id()));
    let mut text = format!("- `{}`: {}", spelling(arg), sentence(&help.to_string()));
    text = text.replace("\n\n", " ");
    if !arg.get_action().takes_values() {
        return text + "\n";
    }
    if matches!(arg.get_action(), ArgAction::Append) && !text.contains("repeat") {
        text += " It can be repeated.";
    }
    if let [default] = arg.get_default_values() {
        text += &format!(" Default: `{}`.", default.display());
    }
    let values = arg.get_possible_values();
    if values.iter().any(|value| value.get_help().is_some()) {
        for value in values {
            let help = value.get_help().map(|help| format!(": {}", sentence(&help.to_string())));
            text += &format!("\n  - `{}`{}", value.get_name(), help.unwrap_or_default());
        }
    } else if !values.is_empty() {
        let names = values.iter().map(|value| format!("`{}`", value.get_name()));
        text += &format!(" One of {}.", Vec::from_iter(names).join(", "));
    }
    text + "\n"
}

/// clap drops the full stop of a short text.
fn sentence(text: &str) -> String {
    format!("{}.", text.trim_end_matches('.'))
}

/// Puts each text between the two comments of the page that name it. The rest is written by hand.
fn keep_parts(file: &str, parts: &[(&str, String)]) {
    let mut page = read(file);
    for (name, text) in parts {
        let (start, end) = (format!("<!-- generated: {name} -->"), format!("<!-- end: {name} -->"));
        let (before, rest) = page.split_once(&start).unwrap();
        let (_, after) = rest.split_once(&end).unwrap();
        page = format!("{before}{start}\n\n{}\n{end}{after}", with_links(text));
    }
    keep(file, &page);
}

/// Turns each `docs/PAGE.md#ANCHOR` into a link for a page in `docs/reference`.
fn with_links(text: &str) -> String {
    let link = |found: &Captures| {
        let target = found[0].replacen("docs/", "../", 1).replacen("../reference/", "", 1);
        let stem = found[1].trim_end_matches(".md").rsplit('/').next().unwrap();
        let words = found.get(2).map_or(stem, |anchor| anchor.as_str()).replace('-', " ");
        let page = fs::read_to_string(path(&format!("docs/{}", &found[1]))).unwrap_or_default();
        let headings = super::markdown::headings(&page);
        let is_meant =
            |(anchor, _): &&(String, _)| found.get(2).is_none_or(|a| a.as_str() == anchor);
        format!("[{}]({target})", headings.iter().find(is_meant).map_or(&*words, |(_, text)| text))
    };
    PAGE.replace_all(text, link).into_owned()
}

fn keep(file: &str, wanted: &str) {
    if env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
        fs::write(path(file), wanted).unwrap();
    }
    let remedy = "`INSTA_UPDATE=always cargo test --test it manual::generated` rewrites it";
    assert!(read(file) == wanted, "{file} is out of date; {remedy}");
}
