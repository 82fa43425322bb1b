//! Starts each child in a process group of its own, so that what it starts can be ended with it.
//!
//! Such a child misses the terminal's Ctrl-C, so the signals that end this process are passed on to it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{fs, io, process, thread};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, waitpid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::flag::register_conditional_default;
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use tokio::process::{Child, Command};

use super::scratch;

/// How long children get to end by themselves, in steps of 10 ms.
const GRACE_STEPS: usize = 100;

static STATE: Mutex<ProcessState> =
    Mutex::new(ProcessState { children: BTreeMap::new(), guards: 0, listens: false });
static HANDLES_SIGNALS: AtomicBool = AtomicBool::new(false);
/// While there is nothing to clean up, a signal ends this process within its handler.
static ENDS_AT_ONCE: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

struct ProcessState {
    /// By its id, whether each child leads a process group.
    children: BTreeMap<u32, bool>,
    guards: usize,
    listens: bool,
}

/// Tells that the caller listens for SIGINT and SIGTERM. From here on they reach no child, so that
/// a write can finish, and they do not end this process.
pub fn keep_signals_from_children() {
    let _state = STATE.lock();
    HANDLES_SIGNALS.store(true, Ordering::SeqCst);
    ENDS_AT_ONCE.store(false, Ordering::SeqCst);
}

/// Whether a child may ask the user something.
#[derive(Clone, Copy, PartialEq)]
pub enum Prompts {
    Never,
    /// The user's own program, such as a credential helper. Only the foreground group may read the
    /// terminal, so where there is one the child stays in this process's group, and is ended alone.
    Possible,
}

/// While one lives, a signal ends the children and removes the scratch folders before it ends this process.
pub struct CleanupGuard(());

impl CleanupGuard {
    pub fn new() -> io::Result<Self> {
        let mut state = STATE.lock();
        // A container's first process is not ended by a signal that it does not handle.
        if !state.listens && !HANDLES_SIGNALS.load(Ordering::SeqCst) && process::id() != 1 {
            listen()?;
            state.listens = true;
        }
        state.guards += 1;
        ENDS_AT_ONCE.store(false, Ordering::SeqCst);
        Ok(Self(()))
    }
}

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        let mut state = STATE.lock();
        state.guards -= 1;
        ENDS_AT_ONCE
            .store(state.guards == 0 && !HANDLES_SIGNALS.load(Ordering::SeqCst), Ordering::SeqCst);
    }
}

/// Kills the child's process group when it is dropped, unless it is released.
pub struct ProcessGroupGuard {
    child: u32,
    has_ended: bool,
    _cleanup: CleanupGuard,
}

/// Starts a child, which is killed when it is dropped.
pub fn spawn(command: &mut Command, prompts: Prompts) -> io::Result<(Child, ProcessGroupGuard)> {
    let leads_group = prompts == Prompts::Never
        || HANDLES_SIGNALS.load(Ordering::SeqCst)
        || fs::File::open("/dev/tty").is_err();
    if leads_group {
        command.process_group(0);
    }
    let _cleanup = CleanupGuard::new()?;
    let mut state = STATE.lock();
    let child = command.kill_on_drop(true).spawn()?;
    let id = child.id().unwrap_or_default();
    state.children.insert(id, leads_group);
    Ok((child, ProcessGroupGuard { child: id, has_ended: false, _cleanup }))
}

impl ProcessGroupGuard {
    /// The child has ended by itself. What it left running, such as an agent, is meant to stay.
    pub fn release(mut self) {
        self.has_ended = true;
    }
}

impl Drop for ProcessGroupGuard {
    fn drop(&mut self) {
        if STATE.lock().children.remove(&self.child) == Some(true) && !self.has_ended {
            send((&self.child, &true), Signal::KILL);
        }
    }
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

fn listen() -> io::Result<()> {
    let numbers = ending_signals();
    let mut signals = Signals::new(&numbers)?;
    for number in numbers {
        register_conditional_default(number, Arc::clone(&ENDS_AT_ONCE))?;
    }
    let listen = move || {
        for number in signals.forever().filter(|_| !HANDLES_SIGNALS.load(Ordering::SeqCst)) {
            // The locks are held to the end, so nothing starts and no child is reported as failed.
            let state = STATE.lock();
            end_children(&state.children, Signal::from_named_raw(number).unwrap_or(Signal::TERM));
            let _folders = scratch::remove_all();
            let _ = emulate_default_handler(number);
        }
    };
    thread::Builder::new().name("signals".to_owned()).spawn(listen).map(drop)
}

/// Git removes its lock files if it gets the time.
fn end_children(children: &BTreeMap<u32, bool>, signal: Signal) {
    children.iter().for_each(|child| send(child, signal));
    let is_running = |id: &u32| {
        pid(*id).is_some_and(|id| matches!(waitpid(Some(id), WaitOptions::NOHANG), Ok(None)))
    };
    for _ in (0..GRACE_STEPS).take_while(|_| children.keys().any(is_running)) {
        thread::sleep(Duration::from_millis(10));
    }
    children
        .iter()
        .filter(|(id, leads_group)| **leads_group || is_running(id))
        .for_each(|child| send(child, Signal::KILL));
}

fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}

fn send((id, leads_group): (&u32, &bool), signal: Signal) {
    // It may have ended meanwhile.
    let _ = pid(*id).map(|id| {
        if *leads_group { kill_process_group(id, signal) } else { kill_process(id, signal) }
    });
}
