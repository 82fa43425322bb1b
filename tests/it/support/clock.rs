//! A clock for the bot that tests can move, so that none waits out a pause or a timeout.
//!
//! libfaketime adds an offset to every time that the bot reads. When the bot, its children and the
//! stand-ins are all asleep, only a timer can wake them, so the offset grows to the bot's next timer.
//! Without the library, as under a plain `cargo test`, the bot waits in earnest.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::thread::sleep;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::SERVER_THREAD;
use super::bot::without_variables;

static LIBRARY: LazyLock<Option<String>> =
    LazyLock::new(|| std::env::var("IMAGEBUMP_TEST_LIBFAKETIME").ok());

const LOADER: &str = "/usr/bin/ld.so";
/// The number of the system call in which tokio sleeps: `epoll_wait`, or Arm's `epoll_pwait`.
const EPOLL_WAIT: &str = if cfg!(target_arch = "x86_64") { "232" } else { "22" };
/// Git has timers of its own, which cannot be seen. While it runs, the clock moves in such steps.
const STEP: Duration = Duration::from_millis(200);

/// Clones share it.
#[derive(Clone)]
pub struct Clock {
    folder: Arc<TempDir>,
    /// When it was moved, and by how much.
    moves: Arc<Mutex<Vec<(Instant, Duration)>>>,
}

impl Clock {
    pub fn new() -> Self {
        let clock = Self { folder: Arc::new(TempDir::new().unwrap()), moves: Arc::default() };
        clock.add(Duration::ZERO);
        clock
    }

    /// What the bot's monotonic clock showed at a real instant.
    pub fn at(&self, real: Instant) -> Instant {
        let moves = self.moves.lock().unwrap();
        real + moves.iter().filter(|(when, _)| *when <= real).map(|(_, by)| *by).sum::<Duration>()
    }

    pub fn now(&self) -> Instant {
        self.at(Instant::now())
    }

    /// The bot's time of day.
    pub fn time(&self) -> Timestamp {
        let real = Instant::now();
        Timestamp::now() + (self.at(real) - real)
    }

    /// Moves it forward. A test that does so by more than seconds is named `real_libfaketime`.
    pub fn advance(&self, by: Duration) {
        if LIBRARY.is_some() { self.add(by) } else { sleep(by) }
    }

    /// Starts a program on this clock, with no other variable. Its children are on it only if all
    /// waits are skipped: the library makes each git process a fifth dearer.
    pub(super) fn command(&self, program: &str, limit: Duration) -> Command {
        let Some(library) = &*LIBRARY else { return without_variables(program) };
        let is_inherited = limit == Duration::MAX || !Path::new(LOADER).exists();
        let mut command = without_variables(if is_inherited { program } else { LOADER });
        if is_inherited {
            command.env("LD_PRELOAD", library);
        } else {
            command.args(["--preload", library, program]);
        }
        command.env("FAKETIME_TIMESTAMP_FILE", self.file());
        command.env("FAKETIME_NO_CACHE", "1").env("NO_FAKE_STAT", "1");
        command
    }

    /// Runs the bot to its end, and skips each wait that is no longer than `limit`.
    pub(super) fn output(&self, command: &mut Command, limit: Duration) -> Output {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.spawn().unwrap();
        let bot = child.id();
        let (sender, ended) = mpsc::channel();
        std::thread::spawn(move || sender.send(child.wait_with_output()));
        let pause = Duration::from_millis(if limit == Duration::MAX { 3 } else { 50 });
        loop {
            match ended.recv_timeout(pause) {
                Ok(output) => break output.unwrap(),
                Err(_) => self.skip_wait(bot, limit),
            }
        }
    }

    /// Moves it to the next timer of the process `bot`, if all is asleep and that is due within `limit`.
    pub(super) fn skip_wait(&self, bot: u32, limit: Duration) {
        let timer = || {
            let next = threads(bot).iter().filter_map(|thread| timeout(thread)).min();
            next.filter(|timer| *timer <= limit)
        };
        let before = LIBRARY.as_ref().and_then(|_| timer()).and_then(|_| sleepers(bot));
        let Some(before) = before else { return };
        let Some(timer) = timer() else { return };
        sleep(Duration::from_millis(1));
        if sleepers(bot) == Some(before) {
            let has_child = threads(bot).iter().any(|thread| !read(thread, "children").is_empty());
            self.add(if has_child { timer.min(STEP) } else { timer });
            wake(bot);
        }
    }

    fn add(&self, by: Duration) {
        let mut moves = self.moves.lock().unwrap();
        moves.push((Instant::now(), by));
        let offset: Duration = moves.iter().map(|(_, by)| *by).sum();
        let draft = self.folder.path().join("draft");
        fs::write(&draft, format!("+{:.3}\n", offset.as_secs_f64())).unwrap();
        fs::rename(draft, self.file()).unwrap();
    }

    fn file(&self) -> PathBuf {
        self.folder.path().join("offset")
    }
}

/// libfaketime removes its shared memory only at an orderly exit.
pub(super) fn clean_up_after(bot: u32) {
    for name in ["faketime_shm", "sem.faketime_sem"] {
        let _ = fs::remove_file(format!("/dev/shm/{name}_{bot}"));
    }
}

fn threads(process: u32) -> Vec<PathBuf> {
    let entries = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

fn read(thread: &Path, file: &str) -> String {
    fs::read_to_string(thread.join(file)).unwrap_or_default()
}

/// If the bot, the stand-ins and all their children are asleep: how often each thread has run.
/// Two equal results show that none was awake in between.
fn sleepers(bot: u32) -> Option<Vec<String>> {
    let mut pending = threads(std::process::id());
    pending.retain(|thread| read(thread, "comm").trim() == SERVER_THREAD);
    pending.extend(threads(bot));
    let mut counts = Vec::new();
    while let Some(thread) = pending.pop() {
        let status = read(&thread, "status");
        if !status.contains("State:\tS") && !status.contains("State:\tZ") {
            return None;
        }
        counts.push(status.split_once("voluntary_ctxt_switches")?.1.to_owned());
        for child in read(&thread, "children").split_whitespace() {
            pending.extend(threads(child.parse().unwrap()));
        }
    }
    Some(counts)
}

/// How long a thread has asked to sleep for.
fn timeout(thread: &Path) -> Option<Duration> {
    let call = read(thread, "syscall");
    let [EPOLL_WAIT, _, _, _, milliseconds, ..] = call.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let milliseconds = i32::from_str_radix(milliseconds.strip_prefix("0x")?, 16).ok()?;
    Some(Duration::from_millis(milliseconds.unsigned_abs().into()))
}

/// Being stopped and continued ends `epoll_wait`, after which tokio reads the clock again.
fn wake(bot: u32) {
    let id = Pid::from_raw(bot.try_into().unwrap()).unwrap();
    let _ = kill_process(id, Signal::STOP);
    let is_running = |thread: &PathBuf| {
        let status = read(thread, "status");
        ["R", "S", "D"].iter().any(|state| status.contains(&format!("State:\t{state}")))
    };
    while threads(bot).iter().any(is_running) {
        sleep(Duration::from_micros(200));
    }
    let _ = kill_process(id, Signal::CONT);
}
