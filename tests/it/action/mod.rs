//! The GitHub Action: `--output github` by itself, its scripts, and the whole under `act`.

mod output;
mod real_act;
mod scripts;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::get;

use crate::support::RUNTIME;
use crate::support::bot::{Bot, Outcome};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// A runner's machine. `action/` is a copy of the Action with a token amount of source, and `cargo`
/// is a stand-in whose build is the binary under test.
struct Machine {
    home: Bot,
}

impl Machine {
    fn new() -> Self {
        let home = Bot::new();
        let scripts = ["common", "fetch", "build", "run", "package", "hook"];
        let scripts = scripts.map(|name| format!(".github/action/{name}.sh"));
        for file in
            scripts.iter().map(String::as_str).chain(["action.yml", "Cargo.toml", "LICENSE"])
        {
            home.write(&format!("action/{file}"), fs::read(format!("{PROJECT}/{file}")).unwrap());
        }
        for file in [".cargo/config.toml", "Cargo.lock", "src/main.rs", "examples/fleet/a.yaml"] {
            home.write(&format!("action/{file}"), file);
        }
        home.write("temp/.keep", "");
        let place = |file: &str| home.path(file).display().to_string();
        let path = format!("{}:{}", place("bin"), std::env::var("PATH").unwrap());
        let machine = Self { home: home.with("PATH", &path) };
        machine.script(
            "dist/imagebump",
            &format!("exec '{}' \"$@\"", env!("CARGO_BIN_EXE_imagebump")),
        );
        let cargo = format!(
            "[ \"$1\" = --version ] && exec echo cargo 1.999.0\n\
             echo \"$* $IMAGEBUMP_TOKEN$INPUT_TOKEN$ANY_KEY\" >>'{}'\n\
             for target; do :; done\n\
             mkdir \"$target/release\" && cp '{}' \"$target/release\"",
            place("builds"),
            place("dist/imagebump")
        );
        machine.script("bin/cargo", &cargo);
        machine
    }

    fn script(&self, file: &str, text: &str) {
        self.home.write(file, format!("#!/bin/sh\n{text}\n"));
        fs::set_permissions(self.home.path(file), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn place(&self, file: &str) -> String {
        self.home.path(file).display().to_string()
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.home.path(file)).unwrap_or_default()
    }

    /// A program, in the surroundings that the bot would have.
    fn command(&self, program: &str) -> Command {
        let bot = self.home.command(&[]);
        let mut command = Command::new(program);
        command.env_clear().envs(bot.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.current_dir(self.home.path(""));
        command
    }

    fn step(&self, name: &str, args: &[&str], variables: &[(&str, &str)]) -> Outcome {
        let mut bash = self.command("bash");
        bash.arg(self.place(&format!("action/.github/action/{name}.sh"))).args(args);
        bash.env("RUNNER_TEMP", self.place("temp")).env("GITHUB_OUTPUT", self.place("outputs"));
        Outcome::of(bash.envs(variables.iter().copied()))
    }

    /// Packs `release/` as the release workflow does, and returns the server that has it.
    fn release(&self) -> String {
        self.step("package", &["archive", "dist/imagebump", "release"], &[]).exits(0);
        self.step("package", &["index", "release"], &[]).exits(0);
        let folder = self.home.path("release");
        let file = async move |Path(name): Path<String>| {
            fs::read(folder.join(name)).map_err(|_| StatusCode::NOT_FOUND)
        };
        let route =
            format!("/maker/imagebump/releases/download/v{}/{{name}}", env!("CARGO_PKG_VERSION"));
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        RUNTIME.spawn(axum::serve(listener, Router::new().route(&route, get(file))).into_future());
        origin
    }
}

/// The last value of an output, in a file like GITHUB_OUTPUT.
fn output_of(outputs: &str, name: &str) -> String {
    let value = outputs.lines().rev().find_map(|line| line.strip_prefix(&format!("{name}=")));
    value.unwrap_or_else(|| panic!("no {name} in:\n{outputs}")).to_owned()
}

/// The server and OWNER/NAME of a repository's URL.
fn split_url(url: &str) -> (String, String) {
    let url = url::Url::parse(url).unwrap();
    (url.origin().ascii_serialization(), url.path()[1..].trim_end_matches(".git").to_owned())
}
