//! Ends what a child process has started, when the child itself is given up.
//!
//! A process group would do, but a signal to the bot's own group would then no longer reach git.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::process::{Child, Command};

static IS_APART: AtomicBool = AtomicBool::new(false);

/// For a process that takes Ctrl-C itself, and then needs its children to finish.
pub fn keep_signals_from_children() {
    IS_APART.store(true, Ordering::Relaxed);
}

/// After [`keep_signals_from_children`], gives the child a process group of its own.
pub fn place(command: &mut Command) {
    #[cfg(unix)]
    if IS_APART.load(Ordering::Relaxed) {
        command.process_group(0);
    }
}

/// Kills the child's descendants unless it is released. It must be dropped before the child is,
/// or they are no longer its descendants. Only Linux lists them.
pub struct ProcessTreeGuard(Option<u32>);

impl ProcessTreeGuard {
    pub fn of(child: &Child) -> Self {
        Self(child.id())
    }

    /// The child has ended by itself, so its id may be another process's by now.
    pub fn release(mut self) {
        self.0 = None;
    }
}

impl Drop for ProcessTreeGuard {
    fn drop(&mut self) {
        let Some(child) = self.0 else { return };
        let (all, mut family) = (parents(), vec![child]);
        let mut next = 0;
        while let Some(&parent) = family.get(next) {
            let children = all.iter().filter(|(id, above)| *above == parent && *id != child);
            family.extend(children.map(|(id, _)| id));
            next += 1;
        }
        family[1..].iter().for_each(|&id| kill(id));
    }
}

/// Each process with its parent.
fn parents() -> Vec<(u32, u32)> {
    let process = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let status = fs::read_to_string(entry.path().join("stat")).ok()?;
        // `ID (NAME) STATE PARENT …`, where NAME may hold anything.
        Some((id, status.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?))
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(process).collect()
}

#[cfg(target_os = "linux")]
fn kill(id: u32) {
    use rustix::process::{Pid, Signal, kill_process};
    if let Some(id) = id.try_into().ok().and_then(Pid::from_raw) {
        // It may have ended meanwhile.
        let _ = kill_process(id, Signal::KILL);
    }
}

#[cfg(not(target_os = "linux"))]
fn kill(_: u32) {}
