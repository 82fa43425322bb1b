//! A running `imagebump serve`, and a client for it.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use reqwest::header::HeaderMap;
use reqwest::{Client, Method};
use serde_json::Value;

use super::RUNTIME;
use super::bot::Bot;
use super::clock::{self, Clock};

pub const SECRET: &str = "the-hooks+own/secret";
const PATIENCE: Duration = Duration::from_secs(120);
/// The waits that are always skipped, such as that for more webhooks.
const SHORT_WAIT: Duration = Duration::from_millis(300);
/// Those that are skipped after `Bot::skip_waits`. The scheduler's own sleep is longer.
const LONG_WAIT: Duration = Duration::from_secs(5);

pub struct Served {
    child: Child,
    bot: Bot,
    pub clock: Clock,
    pub origin: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

pub type Headers<'a> = &'a [(&'a str, &'a str)];

pub fn request(method: Method, url: &str, headers: Headers, body: &str) -> Answer {
    let client = Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap();
    let request = client.request(method, url).body(body.to_owned());
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    RUNTIME.block_on(async {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Answer { status, headers, body: response.text().await.unwrap() }
    })
}

impl Served {
    /// It listens on a free port. The variable HOOK_SECRET holds [`SECRET`].
    pub fn start(bot: &Bot, settings: &str, args: &[&str]) -> Self {
        configure(bot, settings);
        let own = ["serve", "--config=bot.yaml", "--log-format=json", "-vv"];
        let mut command = bot.with("HOOK_SECRET", SECRET).command_on_clock(&[&own, args].concat());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let clock = bot.clock.clone();
        let child = command.stderr(File::create(bot.path("log")).unwrap()).spawn().unwrap();
        let mut served = Self { child, bot: bot.clone(), clock, origin: String::new() };
        served.until("it listens", |served| served.logged("listening").len() == 1);
        served.origin =
            served.logged("listening")[0]["url"].as_str().unwrap().trim_end_matches('/').into();
        served
    }

    /// Returns once every repository has had its first pass.
    pub fn ready(bot: &Bot, settings: &str, args: &[&str]) -> Self {
        let served = Self::start(bot, settings, args);
        served.until("it is ready", |served| served.get("/readyz").status == 200);
        served
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.bot.path("log")).unwrap()
    }

    /// The lines whose message holds these words. Every whole line must be JSON.
    pub fn logged(&self, words: &str) -> Vec<Value> {
        let log = self.log();
        let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let lines =
            lines.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{log}")));
        lines.filter(|line: &Value| line["message"].as_str().unwrap().contains(words)).collect()
    }

    #[track_caller]
    pub fn until(&self, what: &str, mut holds: impl FnMut(&Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        let limit = self.bot.longest_skip().clamp(SHORT_WAIT, LONG_WAIT);
        while !holds(self) {
            assert!(Instant::now() < deadline, "waited in vain until {what}:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(25));
            self.clock.skip_wait(self.child.id(), limit);
        }
    }

    /// Waits until nothing runs or has been triggered, and returns how many passes have ended.
    #[track_caller]
    pub fn settled_passes(&self) -> u64 {
        let is_idle = |job: &Value| {
            let next: jiff::Timestamp = job["nextPass"].as_str().unwrap().parse().unwrap();
            job["running"] == false && next > self.clock.time() + LONG_WAIT
        };
        self.until("it is idle", |served| served.jobs().iter().all(is_idle));
        self.metric("imagebump_pass_duration_seconds_count")
    }

    pub fn get(&self, route: &str) -> Answer {
        self.get_with(route, &[])
    }

    pub fn get_with(&self, route: &str, headers: Headers) -> Answer {
        request(Method::GET, &format!("{}{route}", self.origin), headers, "")
    }

    pub fn post(&self, route: &str, headers: Headers, body: &str) -> Answer {
        request(Method::POST, &format!("{}{route}", self.origin), headers, body)
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.get("/status.json").body).unwrap()
    }

    pub fn jobs(&self) -> Vec<Value> {
        self.status()["repositories"].as_array().unwrap().clone()
    }

    /// The sum of the series that start like this.
    pub fn metric(&self, start: &str) -> u64 {
        let text = self.get("/metrics").body;
        let lines = text.lines().filter(|line| line.starts_with(start));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }

    /// To its whole process group, as a terminal does.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} -{}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Returns once the new settings have been taken or refused.
    pub fn reload(&self, settings: &str) {
        let before = self.metric("imagebump_reloads_total");
        configure(&self.bot, settings);
        self.signal("HUP");
        self.until("it has reloaded", |served| served.metric("imagebump_reloads_total") > before);
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

fn configure(bot: &Bot, settings: &str) {
    let listen = if settings.contains("listen:") { "" } else { "listen: 127.0.0.1:0\n" };
    bot.write("bot.yaml", format!("{listen}{settings}"));
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        clock::clean_up_after(self.child.id());
        assert!(std::thread::panicking() || !self.log().contains(SECRET), "{}", self.log());
    }
}
