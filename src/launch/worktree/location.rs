//! Where a run's worktrees are.
//!
//! They are outside the checkout, because Node resolves modules in ancestor directories and
//! formatters walk into subdirectories. They are beside it, because that is on the same file
//! system, where copies are cheap, and on the same shared mount for `--via`.

use std::path::{Path, PathBuf};

use crate::{
    base::{
        durable,
        error::{Error, Result, ignore_not_found},
        git::worktree::Tree,
        hash, paths,
    },
    format::{id, worktrees::WorktreeLocation},
    mailbox::{run::Run, trust},
};

/// Creates an empty directory for the worktrees of `run`.
pub fn create_location(run: &Run, checkout: &Tree) -> Result<WorktreeLocation> {
    let mut failure = Error::io("there is no directory for worktrees");
    for parent in list_parent_candidates(run, checkout) {
        match create_run_directory(&parent, &run.id) {
            Ok(directory) => {
                return Ok(WorktreeLocation { directory, checkout: checkout.top.clone() });
            }
            Err(error) => failure = error,
        }
    }
    Err(failure
        .with_hint("set launch.worktree_directory to a writable directory, or add --in-place"))
}

/// The location after the project was moved or copied from `old.checkout`.
pub fn relocate(run: &Run, checkout: &Tree, old: &WorktreeLocation) -> Result<WorktreeLocation> {
    let was_moved = !paths::exists(&old.checkout.join(".git"))?;
    let sibling = get_sibling(&checkout.top)
        .map(|parent| parent.join(old.directory.file_name().unwrap_or_default()));
    let directory = match sibling {
        _ if was_moved && paths::is_directory(&old.directory)? => old.directory.clone(),
        Some(sibling) if paths::is_directory(&sibling)? => sibling,
        _ => create_location(run, checkout)?.directory,
    };
    // The worktrees that stayed with the original would keep their branches checked out here.
    for registration in checkout.list_registrations()? {
        let Ok(link) = registration.link.strip_prefix(&old.directory) else { continue };
        if !paths::exists(&directory.join(link))? {
            fs_err::remove_dir_all(registration.git_directory)?;
        }
    }
    Ok(WorktreeLocation { directory, checkout: checkout.top.clone() })
}

/// Removes `directory` if it is empty, and then its parent if no other run uses that.
pub fn remove_if_empty(directory: &Path) -> Result<()> {
    let Some(parent) = directory.parent().filter(|_| std::fs::remove_dir(directory).is_ok()) else {
        return Ok(());
    };
    let entries = ignore_not_found(fs_err::read_dir(parent))?.into_iter().flatten();
    if entries.flatten().all(|entry| entry.file_name() == ".gitignore") {
        ignore_not_found(fs_err::remove_file(parent.join(".gitignore")))?;
        // Another launcher may have started to use it.
        let _ = std::fs::remove_dir(parent);
    }
    Ok(())
}

fn list_parent_candidates(run: &Run, checkout: &Tree) -> Vec<PathBuf> {
    let name = checkout.top.file_name().unwrap_or_default().to_string_lossy();
    let unique_name =
        format!("{name}-{}", &hash::hash_bytes(checkout.top.as_os_str().as_encoded_bytes())[..8]);
    if let Some(configured) = &run.root.config.launch.worktree_directory {
        return vec![checkout.top.join(configured).join(unique_name)];
    }
    let fallback =
        trust::get_state_directory().map(|state| state.join("worktrees").join(unique_name));
    get_sibling(&checkout.top).into_iter().chain(fallback).collect()
}

fn get_sibling(top: &Path) -> Option<PathBuf> {
    top.file_name().map(|_| top.with_added_extension("pyramid"))
}

fn create_run_directory(parent: &Path, run_id: &str) -> Result<PathBuf> {
    durable::create_directory(parent)?;
    // The parent may be inside another repository, such as a superproject.
    fs_err::write(parent.join(".gitignore"), "*\n")?;
    // A crash may have left an empty one.
    let _ = std::fs::remove_dir(parent.join(run_id));
    let directory = id::find_unused_path(run_id, |name| parent.join(name))?;
    durable::create_directory(&directory)?;
    Ok(dunce::canonicalize(directory)?)
}
