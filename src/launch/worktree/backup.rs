//! Saves whatever only a worktree holds before it is reset or removed.

use std::path::{Path, PathBuf};

use super::{
    WorktreeManager, commit, dirty::FileStamp, get_backup_prefix, submodule, submodule_reset,
};
use crate::{
    base::{durable, error::Result, file_system, git::status::TreeStatus, paths, text},
    format::{id, worktrees},
};

impl WorktreeManager {
    /// Puts worktree `name` on `revision`. Uncommitted files, and commits that are on no branch,
    /// are first saved on a branch named after `label`.
    pub(super) fn reset_worktree(&self, name: &str, revision: &str, label: &str) -> Result<()> {
        let tree = self.get_tree(name);
        self.repair_git_link(name, label)?;
        tree.clear_index_lock()?;
        let backup_branch = self.find_free_backup_branch(label)?;
        self.add_warnings(submodule_reset::backup_submodules(
            &self.run,
            &self.checkout,
            &tree,
            &backup_branch,
        )?);
        let mut is_dirty = !self.move_nested_repositories(name, label)?.uncommitted.is_empty();
        if is_dirty {
            self.add_warnings(commit::stage_changes(&self.run, &self.checkout, &tree, label)?);
            is_dirty =
                tree.build_command(&["diff", "--cached", "--quiet"]).read_optional()?.is_none();
            // An unfinished rebase would outlive the checkout. There is usually none to quit.
            tree.build_command(&["rebase", "--quit"]).run()?;
        }
        if is_dirty || !tree.is_on_any_ref("HEAD")? {
            tree.commit_to_new_branch(
                &backup_branch,
                &format!("Save uncommitted work of {label}"),
            )?;
            self.add_warnings([format!("uncommitted work is saved on the branch {backup_branch}")]);
        }
        tree.force_checkout(revision)
    }

    /// As `reset_worktree`, to a detached HEAD at the current commit. A clean worktree is scanned
    /// only once.
    pub(super) fn detach_worktree(&self, name: &str, label: &str) -> Result<()> {
        self.repair_git_link(name, label)?;
        let tree = self.get_tree(name);
        let TreeStatus { head, branch, uncommitted, .. } = tree.read_status()?;
        if !uncommitted.is_empty()
            || tree.is_merging()?
            || self.checkout.may_have_submodules
            || paths::exists(&tree.top.join(".gitmodules"))?
            || (branch.is_none() && !tree.is_on_any_ref("HEAD")?)
        {
            self.reset_worktree(name, &head, label)?;
        } else if branch.is_some() {
            tree.run_git(&["update-ref", "--no-deref", "HEAD", &head])?;
        }
        Ok(())
    }

    /// Puts worktree `name` on `revision`, and drops what a check has just written in it.
    pub(super) fn discard_check_output(&self, name: &str, revision: &str) -> Result<()> {
        let tree = self.get_tree(name);
        tree.force_checkout(revision)?;
        submodule_reset::discard_check_output(&self.checkout, &tree)?;
        commit::remove_untracked(&self.checkout, &tree)
    }

    pub(super) fn find_free_backup_branch(&self, label: &str) -> Result<String> {
        let prefix = get_backup_prefix(&self.run);
        let existing = self.checkout.list_branches(&prefix)?;
        let stem = format!("{prefix}/{}", worktrees::escape_for_ref(label));
        Ok(id::find_unused_id(&stem, |branch| existing.iter().any(|other| other == branch)))
    }

    /// Restores the worktree's `.git` file, which a job may have deleted or replaced.
    pub(super) fn repair_git_link(&self, name: &str, label: &str) -> Result<()> {
        let top = self.get_tree(name).top;
        if paths::is_directory(&top.join(".git"))? {
            self.move_to_backup(name, label, &[".git".into()])?;
        }
        if !paths::exists(&top.join(".git"))? {
            self.checkout.relink_worktree(&top)?;
        }
        Ok(())
    }

    /// Of a repository that a job created, git would store only a commit id and not the files.
    /// Returns the status afterwards.
    pub(super) fn move_nested_repositories(&self, name: &str, label: &str) -> Result<TreeStatus> {
        // One that is inside another is listed only once the outer one is gone.
        loop {
            let status = self.get_tree(name).read_status()?;
            let git_directories: Vec<String> =
                status.list_nested_repositories().map(|path| format!("{path}.git")).collect();
            if git_directories.is_empty() {
                return Ok(status);
            }
            self.move_to_backup(name, label, &git_directories)?;
        }
    }

    /// Copies the ignored files of `worker`, which the slot's next worker could overwrite. The
    /// originals and all ignored directories stay, so that build caches remain warm.
    pub(super) fn copy_ignored_files(&self, name: &str, worker: &str) -> Result<()> {
        let (top, directory) = (self.get_tree(name).top, self.find_free_backup_directory(worker)?);
        let mut files = self.list_unsaved_ignored(name)?;
        files.retain(|path| !path.ends_with('/'));
        for path in &files {
            let (source, destination) = (top.join(path), directory.join(path));
            let stamp = FileStamp::read(&source)?;
            copy_durably(&source, &destination)?;
            let mut state = self.lock_state();
            state
                .worktrees
                .entry(name.into())
                .or_default()
                .copied_files
                .insert(path.clone(), stamp);
        }
        self.report_backup(&files, &directory);
        Ok(())
    }

    pub(super) fn move_ignored_to_backup(&self, name: &str) -> Result<()> {
        self.move_to_backup(name, name, &self.list_unsaved_ignored(name)?)
    }

    pub(super) fn list_unsaved_ignored(&self, name: &str) -> Result<Vec<String>> {
        let (tree, mut unsaved) = (self.get_tree(name), Vec::new());
        for path in submodule::list_ignored(&self.checkout, &tree)? {
            let stamp = FileStamp::read(&tree.top.join(&path))?;
            let is_copied = (self.lock_state().worktrees.get(name))
                .is_some_and(|state| state.copied_files.get(&path) == Some(&stamp));
            if !is_copied && !self.provisioner.is_disposable(&tree, Path::new(&path))? {
                unsaved.push(path);
            }
        }
        Ok(unsaved)
    }

    fn move_to_backup(&self, name: &str, label: &str, paths: &[String]) -> Result<()> {
        let (top, directory) = (self.get_tree(name).top, self.find_free_backup_directory(label)?);
        for path in paths.iter().map(|path| path.trim_end_matches('/')) {
            let (source, destination) = (top.join(path), directory.join(path));
            let parent = destination.parent().unwrap_or(&directory);
            durable::create_directory(parent)?;
            match fs_err::rename(&source, &destination) {
                // In a container, the checkout is often a mount point.
                Err(error) if error.kind() == std::io::ErrorKind::CrossesDevices => {
                    copy_durably(&source, &destination)?;
                    let is_directory = fs_err::symlink_metadata(&source)?.is_dir();
                    if is_directory {
                        fs_err::remove_dir_all(source)
                    } else {
                        fs_err::remove_file(source)
                    }?;
                }
                renamed => renamed?,
            }
            durable::sync_directory(parent)?;
        }
        self.report_backup(paths, &directory);
        Ok(())
    }

    pub(super) fn find_free_backup_directory(&self, label: &str) -> Result<PathBuf> {
        let parent = self.run.get_backup_directory();
        Ok(id::find_unused_path(label, |name| parent.join(name))?)
    }

    fn report_backup(&self, paths: &[String], directory: &Path) {
        let warning = format!(
            "files that git does not store ({}) are saved in {}",
            text::join_truncated(paths, 5),
            directory.display()
        );
        self.add_warnings((!paths.is_empty()).then_some(warning));
    }
}

/// Copies a file, a symbolic link or a directory tree, and syncs the copy.
pub fn copy_durably(source: &Path, destination: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(source).follow_root_links(false) {
        let entry = entry?;
        let relative_path = entry.path().strip_prefix(source).unwrap_or(Path::new(""));
        let target: PathBuf = destination.join(relative_path).components().collect();
        let parent = target.parent().unwrap_or(destination);
        durable::create_directory(parent)?;
        if entry.file_type().is_file() {
            let mut copy = fs_err::File::create(&target)?;
            std::io::copy(&mut fs_err::File::open(entry.path())?, &mut copy)?;
            copy.set_permissions(fs_err::metadata(entry.path())?.permissions())?;
            file_system::sync_file(copy.file())?;
        }
        if entry.file_type().is_symlink() {
            file_system::create_symlink(&fs_err::read_link(entry.path())?, &target, entry.path())?;
        }
        durable::sync_directory(parent)?;
    }
    Ok(())
}
