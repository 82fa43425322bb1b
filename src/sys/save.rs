//! Writes edits into a folder: all of them or none.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::{Builder, TempPath};

use super::process;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::tree::{FileEdit, path};

/// A file's new content, ready beside it.
struct Draft {
    path: PathBuf,
    new: TempPath,
    /// A copy of what it replaces. Going back then needs no free space.
    old: Option<TempPath>,
}

/// Each file keeps its mode, and must still hold its old text. A new one is never written through
/// a link. Signals that would end the process half-way are caught from here on.
pub fn save(root: &Path, edits: &[FileEdit]) -> Result<(), Diagnostic> {
    catch_signals();
    let mut folders = Vec::new();
    let outcome = stage(root, edits, &mut folders).and_then(|drafts| commit(edits, drafts));
    for folder in folders.iter().rev().filter(|_| outcome.is_err()) {
        let _ = fs::remove_dir(folder);
    }
    outcome
}

/// Tokio's handlers stay once they are set. The process ends by itself right after saving.
fn catch_signals() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        const FILE_TOO_LARGE: i32 = 25;
        let usual = [
            SignalKind::interrupt(),
            SignalKind::terminate(),
            SignalKind::hangup(),
            SignalKind::quit(),
        ];
        usual
            .into_iter()
            .chain([SignalKind::from_raw(FILE_TOO_LARGE)])
            .for_each(|kind| drop(signal(kind)));
    }
    #[cfg(windows)]
    drop(tokio::signal::windows::ctrl_c());
    process::keep_signals_from_children();
}

fn unwritable(file: &str, error: &io::Error) -> Diagnostic {
    let why = if error.raw_os_error().is_some() || error.get_ref().is_none() {
        error.kind().to_string()
    } else {
        error.to_string()
    };
    let remedy = "make its folder writable and check for free space; the file is unchanged";
    Problem::new(format!("cannot be written: {why}"), remedy).in_file(Code::UnwritableFile, file)
}

/// `folders` gets those that it makes.
fn stage(
    root: &Path,
    edits: &[FileEdit],
    folders: &mut Vec<PathBuf>,
) -> Result<Vec<Draft>, Diagnostic> {
    let mut drafts = Vec::new();
    for FileEdit { file, old, new, encoding } in edits {
        let (path, failed) = (root.join(file), |error| unwritable(file, &error));
        let original = fs::symlink_metadata(&path).ok();
        if original.is_none() {
            make_folders(root, file, folders).map_err(failed)?;
        }
        let new = draft(&path, &encoding.encode(new), original.as_ref()).map_err(failed)?;
        let old = encoding.encode(old);
        let is_needed = original.as_ref().filter(|_| edits.len() > 1);
        let copy =
            is_needed.map(|file| draft(&path, &old, Some(file))).transpose().map_err(failed)?;
        if original.as_ref().is_some_and(|file| !file.is_file())
            || fs::read(&path).unwrap_or_default() != old
        {
            let cause = "the file changed while its tags were looked up, so it was left alone";
            return Err(
                Problem::new(cause, "run the command again").in_file(Code::UnwritableFile, file)
            );
        }
        drafts.push(Draft { path, new, old: copy });
    }
    Ok(drafts)
}

fn commit(edits: &[FileEdit], drafts: Vec<Draft>) -> Result<(), Diagnostic> {
    let mut done = Vec::new();
    for (edit, Draft { path, new, old }) in edits.iter().zip(drafts) {
        if let Err(failure) = new.persist(&path) {
            for (path, old) in done {
                let _ = Option::map_or_else(
                    old,
                    || fs::remove_file(&path),
                    |old: TempPath| Ok(old.persist(&path)?),
                );
            }
            return Err(unwritable(&edit.file, &failure.error));
        }
        done.push((path, old));
    }
    Ok(())
}

fn make_folders(root: &Path, file: &str, made: &mut Vec<PathBuf>) -> io::Result<()> {
    for folder in
        path::ancestors(file).collect::<Vec<_>>().into_iter().rev().map(|name| root.join(name))
    {
        if folder.is_symlink() {
            return Err(io::Error::other("a folder above it is a symbolic link"));
        } else if !folder.exists() {
            fs::create_dir(&folder)?;
            made.push(folder);
        }
    }
    Ok(())
}

fn draft(path: &Path, content: &[u8], original: Option<&fs::Metadata>) -> io::Result<TempPath> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut draft =
        Builder::new().prefix(".imagebump-").make_in(folder, |path| fs::File::create_new(path))?;
    if let Some(original) = original {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away; for anyone else it becomes their own, as in an editor.
            let _ = fchown(draft.as_file(), Some(original.uid()), Some(original.gid()));
        }
        draft.as_file().set_permissions(original.permissions())?;
    }
    draft.as_file_mut().write_all(content)?;
    draft.as_file().sync_all()?;
    Ok(draft.into_temp_path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_file_saved_meanwhile_is_not_overwritten_and_nothing_else_is_written() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("a.yaml"), "saved meanwhile").unwrap();
        let edit = |file: &str, old: &str| FileEdit {
            file: file.to_owned(),
            old: old.to_owned(),
            new: "edited".to_owned(),
            encoding: Default::default(),
        };
        let error =
            save(root.path(), &[edit("new/b.yaml", ""), edit("a.yaml", "as read")]).unwrap_err();
        assert!(error.problem.cause.contains("changed while"));
        assert_eq!(fs::read(root.path().join("a.yaml")).unwrap(), b"saved meanwhile");
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    }
}
