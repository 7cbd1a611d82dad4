//! Git operations that are allowed only on the launcher's own worktrees.

use std::path::{Path, PathBuf};

use crate::base::{
    error::{Result, ignore_not_found},
    git::{self, worktree::Tree},
};

/// A directory under `.git/worktrees` (see `gitrepository-layout(5)`).
pub struct WorktreeRegistration {
    pub git_directory: PathBuf,
    /// The path of the worktree's `.git` file.
    pub link: PathBuf,
}

impl Tree {
    /// Registers an empty worktree at `path`, with its HEAD detached at `commit`.
    pub(super) fn add_worktree(&self, path: &Path, commit: &str) -> Result<()> {
        let add = self.build_command(&["worktree", "add", "--quiet", "--no-checkout", "--detach"]);
        add.args([path]).args([commit]).read_text().map(drop)
    }

    /// Deletes the worktree at `path` with all its files, if there is one.
    pub(super) fn delete_worktree(&self, path: &Path) -> Result<()> {
        let link = path.join(".git");
        let mut registrations = self.list_registrations()?;
        registrations.retain(|registration| registration.link == link);
        ignore_not_found(fs_err::remove_dir_all(path))?;
        for registration in registrations {
            fs_err::remove_dir_all(registration.git_directory)?;
        }
        Ok(())
    }

    pub(super) fn list_registrations(&self) -> Result<Vec<WorktreeRegistration>> {
        let mut registrations = Vec::new();
        let directory = git::find_common_directory(&git::find_git_directory(&self.top)?)?;
        let entries = ignore_not_found(fs_err::read_dir(directory.join("worktrees")))?;
        for entry in entries.into_iter().flatten() {
            let git_directory = entry?.path();
            if let Some(link) =
                ignore_not_found(fs_err::read_to_string(git_directory.join("gitdir")))?
            {
                let link = crate::base::paths::to_absolute(&git_directory.join(link.trim_end()));
                registrations.push(WorktreeRegistration { git_directory, link });
            }
        }
        Ok(registrations)
    }

    /// Links the worktree at `path` to this repository again, after its `.git` was deleted or the
    /// project was moved or copied. `git worktree repair` would also change the user's worktrees.
    pub(super) fn relink_worktree(&self, path: &Path) -> Result<()> {
        let link = path.join(".git");
        let suffix: PathBuf = link.iter().skip(link.iter().count().saturating_sub(3)).collect();
        let registrations = self.list_registrations()?;
        let exact = registrations.iter().find(|registration| registration.link == link);
        let moved: Vec<_> = registrations.iter().filter(|r| r.link.ends_with(&suffix)).collect();
        let Some(registration) = exact.or(moved.first().copied().filter(|_| moved.len() == 1))
        else {
            return Ok(());
        };
        let target = ignore_not_found(git::find_git_directory(path))?;
        let expected = dunce::canonicalize(&registration.git_directory)?;
        if exact.is_none()
            || target.and_then(|target| dunce::canonicalize(target).ok()).as_ref()
                != Some(&expected)
        {
            fs_err::write(&link, format!("gitdir: {}\n", expected.display()))?;
            fs_err::write(expected.join("gitdir"), format!("{}\n", link.display()))?;
        }
        Ok(())
    }

    /// Commits the files as they are to the new `branch`, without hooks or a signature.
    pub(super) fn commit_to_new_branch(&self, branch: &str, message: &str) -> Result<()> {
        let tree = self.run_git(&["write-tree"])?;
        let commit = ["commit-tree", "--no-gpg-sign", &tree, "-p", "HEAD", "-m", message];
        self.create_branch(branch, &self.build_authoring_command(&commit)?.read_text()?)
    }

    /// Checks out `revision`, a branch or a commit id, and drops all else but ignored files.
    pub(super) fn force_checkout(&self, revision: &str) -> Result<()> {
        self.run_git(&["checkout", "--quiet", "--force", "--no-recurse-submodules", revision, "--"])
            .map(drop)
    }

    pub(super) fn is_on_any_ref(&self, commit: &str) -> Result<bool> {
        Ok(!self.run_git(&["for-each-ref", "--count=1", "--contains", commit])?.is_empty())
    }

    /// Commits that were left on a detached HEAD, which only this worktree's reflog references.
    pub(super) fn list_stray_commits(&self) -> Result<Vec<String>> {
        let log = self.run_git(&["log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--"])?;
        let entries: Vec<_> = log.lines().filter_map(|line| line.split_once(' ')).collect();
        let mut candidates = Vec::new();
        for [(_, next_action), (commit, action)] in entries.array_windows() {
            // A merge that failed its checks is the launcher's own, and holds nothing new.
            let is_own_merge = action.starts_with("merge") || action.starts_with("rebase");
            let is_candidate =
                next_action.starts_with("checkout:") && !action.starts_with("checkout:");
            if is_candidate && !is_own_merge {
                candidates.push((*commit).to_owned());
            }
        }
        if candidates.is_empty() {
            return Ok(candidates);
        }
        let query = self.build_command(&["rev-list", "--stdin", "--not", "--glob=refs/*", "--"]);
        let unreferenced = query.stdin(candidates.join("\n") + "\n").read_text()?;
        candidates.retain(|commit| unreferenced.contains(commit));
        Ok(candidates)
    }
}
