//! Runs the binary with an empty home and nothing from the test's environment but PATH.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use super::clock::Clock;
use super::cloud::endpoints;

const PROGRAM: &str = env!("CARGO_BIN_EXE_imagebump");
/// Stands for the system's CA certificates, which a debug build takes long to read.
const UNUSED_CA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/servers/unused-ca.pem");
const LONGEST_PAUSE: Duration = Duration::from_millis(1100);

#[derive(Clone)]
pub struct Bot {
    home: Arc<TempDir>,
    variables: Vec<(String, String)>,
    pub(super) clock: Clock,
    longest_skip: Arc<Mutex<Duration>>,
}

pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Bot {
    pub fn new() -> Self {
        let home = Arc::new(TempDir::new().unwrap());
        Self { home, variables: Vec::new(), clock: Clock::new(), longest_skip: Arc::default() }
    }

    /// From now on, this bot and its clones skip their waits. That is for stand-ins only: the clock
    /// would take a real server's time to answer for a wait.
    pub fn skip_waits(&self) -> Clock {
        *self.longest_skip.lock().unwrap() = Duration::MAX;
        self.clock.clone()
    }

    /// The same bot, which skips the pauses between tries and between writes, but no timeout.
    pub fn without_pauses(self) -> Self {
        *self.longest_skip.lock().unwrap() = LONGEST_PAUSE;
        self
    }

    pub(super) fn longest_skip(&self) -> Duration {
        *self.longest_skip.lock().unwrap()
    }

    /// The same bot, with one more variable.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut bot = self.clone();
        bot.variables.push((name.to_owned(), value.to_owned()));
        bot
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.home.path().join(file)
    }

    /// Writes a file below the home folder, which is also the working folder.
    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), content).unwrap();
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.equip(without_variables(PROGRAM), args)
    }

    pub(super) fn command_on_clock(&self, args: &[&str]) -> Command {
        self.equip(self.clock.command(PROGRAM, self.longest_skip()), args)
    }

    fn equip(&self, mut command: Command, args: &[&str]) -> Command {
        command.args(args).current_dir(self.home.path());
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.home.path());
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("SSL_CERT_FILE", UNUSED_CA);
        // Nothing can listen on port 0, so no cloud login reaches a service unless a test has one.
        command.envs(endpoints("127.0.0.1:0")).env("AWS_EC2_METADATA_DISABLED", "true");
        command.envs(self.variables.clone());
        command
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        match self.longest_skip() {
            Duration::ZERO => Outcome::of(&mut self.command(args)),
            limit => self.clock.output(&mut self.command_on_clock(args), limit).into(),
        }
    }
}

pub(super) fn without_variables(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    command
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.text());
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.text().contains(words), "no `{words}` in:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn hides(self, words: &str) -> Self {
        assert!(!self.text().contains(words), "`{words}` in:\n{}", self.text());
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON:\n{}", self.text()))
    }

    /// The report of `plan` or `apply`, or of the first repository of `run`.
    pub fn report(&self) -> Value {
        let json = self.json();
        json["repositories"].get(0).unwrap_or(&json).clone()
    }

    /// Each as `CODE FILE:LINE`, or `CODE` alone.
    pub fn diagnostics(&self) -> Vec<String> {
        let describe = |d: &Value| match (d["code"].as_str().unwrap(), d["file"].as_str()) {
            (code, Some(file)) => format!("{code} {file}:{}", d["line"]),
            (code, None) => code.to_owned(),
        };
        self.report()["diagnostics"].as_array().unwrap().iter().map(describe).collect()
    }

    /// One field of each automation.
    pub fn each(&self, field: &str) -> Vec<String> {
        let report = self.report();
        report["automations"]
            .as_array()
            .unwrap()
            .iter()
            .map(|a| a[field].as_str().unwrap().to_owned())
            .collect()
    }

    /// Each as `AUTOMATION FILE NEW`.
    pub fn changes(&self) -> Vec<String> {
        let mut changes = Vec::new();
        for automation in self.report()["automations"].as_array().unwrap() {
            for change in automation["changes"].as_array().unwrap() {
                changes.push(
                    [&automation["name"], &change["file"], &change["new"]]
                        .map(|v| v.as_str().unwrap())
                        .join(" "),
                );
            }
        }
        changes
    }
}
