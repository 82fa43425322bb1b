//! Starts each child in a process group of its own, so that what it starts can be ended with it.
//!
//! Such a child misses the terminal's Ctrl-C, so the signals that end this process are passed on to it.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::process::{Child, Command};

static HANDLES_SIGNALS: AtomicBool = AtomicBool::new(false);

/// Tells that the caller listens for SIGINT and SIGTERM. From here on they reach no child, so that
/// a write can finish, and they do not end this process.
pub fn keep_signals_from_children() {
    HANDLES_SIGNALS.store(true, Ordering::SeqCst);
    #[cfg(unix)]
    groups::update_default_action();
}

/// Whether a child may ask the user something.
#[derive(Clone, Copy, PartialEq)]
pub enum Prompts {
    Never,
    /// The user's own program, such as a credential helper. Only the foreground group may read the
    /// terminal, so where there is one the child stays in this process's group, and is ended alone.
    Possible,
}

/// Kills the child's process group when it is dropped, unless it is released.
pub struct ProcessGroupGuard {
    group: Option<u32>,
    has_ended: bool,
}

/// Starts a child, which is killed when it is dropped.
pub fn spawn(command: &mut Command, prompts: Prompts) -> io::Result<(Child, ProcessGroupGuard)> {
    command.kill_on_drop(true);
    #[cfg(unix)]
    if prompts == Prompts::Never
        || HANDLES_SIGNALS.load(Ordering::SeqCst)
        || std::fs::File::open("/dev/tty").is_err()
    {
        let child = groups::start(command)?;
        let guard = ProcessGroupGuard { group: child.id(), has_ended: false };
        return Ok((child, guard));
    }
    Ok((command.spawn()?, ProcessGroupGuard { group: None, has_ended: false }))
}

impl ProcessGroupGuard {
    /// The child has ended by itself. What it left running, such as an agent, is meant to stay.
    pub fn release(mut self) {
        self.has_ended = true;
    }
}

#[cfg(unix)]
impl Drop for ProcessGroupGuard {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            groups::remove(group, !self.has_ended);
        }
    }
}

#[cfg(unix)]
mod groups {
    use std::collections::BTreeSet;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::sync::{Arc, LazyLock};
    use std::{fs, io, process, thread};

    use parking_lot::Mutex;
    use rustix::process::{Pid, Signal, kill_process_group};
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    use signal_hook::flag::register_conditional_default;
    use signal_hook::iterator::Signals;
    use signal_hook::low_level::emulate_default_handler;
    use tokio::process::{Child, Command};

    use super::HANDLES_SIGNALS;

    static GROUPS: Mutex<Groups> = Mutex::new(Groups { running: BTreeSet::new(), listens: false });
    /// While there is no child to tell, a signal ends this process within its handler.
    static ENDS_AT_ONCE: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

    struct Groups {
        running: BTreeSet<u32>,
        listens: bool,
    }

    pub fn start(command: &mut Command) -> io::Result<Child> {
        let child = {
            let mut groups = GROUPS.lock();
            ENDS_AT_ONCE.store(false, Ordering::SeqCst);
            // A container's first process is not ended by a signal that it does not handle.
            if !groups.listens && !HANDLES_SIGNALS.load(Ordering::SeqCst) && process::id() != 1 {
                pass_signals_on()?;
                groups.listens = true;
            }
            command.process_group(0).spawn().inspect(|child| groups.running.extend(child.id()))
        };
        update_default_action();
        child
    }

    pub fn remove(group: u32, kills: bool) {
        if kills {
            send(group, Signal::KILL);
        }
        GROUPS.lock().running.remove(&group);
        update_default_action();
    }

    pub fn update_default_action() {
        let groups = GROUPS.lock();
        let ends = groups.running.is_empty() && !HANDLES_SIGNALS.load(Ordering::SeqCst);
        ENDS_AT_ONCE.store(ends, Ordering::SeqCst);
    }

    /// The signals that end this process. One that it was started to ignore, as under `nohup`, does
    /// not. Only Linux tells which those are, so elsewhere SIGHUP and SIGQUIT are left alone.
    fn ending_signals() -> Vec<i32> {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        let Some(ignored) = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()) else {
            return vec![SIGINT, SIGTERM];
        };
        let all = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter();
        all.filter(|number| ignored & (1 << (number - 1)) == 0).collect()
    }

    fn pass_signals_on() -> io::Result<()> {
        let numbers = ending_signals();
        let mut signals = Signals::new(&numbers)?;
        for number in numbers {
            register_conditional_default(number, Arc::clone(&ENDS_AT_ONCE))?;
        }
        let listen = move || {
            for number in signals.forever().filter(|_| !HANDLES_SIGNALS.load(Ordering::SeqCst)) {
                // The lock is held to the end, so no child starts and none is reported as failed.
                let groups = GROUPS.lock();
                let signal = Signal::from_named_raw(number).unwrap_or(Signal::TERM);
                groups.running.iter().for_each(|&group| send(group, signal));
                let _ = emulate_default_handler(number);
            }
        };
        thread::Builder::new().name("signals".to_owned()).spawn(listen).map(drop)
    }

    fn send(group: u32, signal: Signal) {
        if let Some(group) = group.try_into().ok().and_then(Pid::from_raw) {
            // The group may have ended meanwhile.
            let _ = kill_process_group(group, signal);
        }
    }
}
