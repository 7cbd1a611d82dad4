//! Follows the user's branch between launches, and never restores a commit that they removed.

use super::{WorktreeManager, get_worker_prefix, squash};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        text,
    },
    engine::dispatch::send_back,
    format::worktrees::SHARED_WORKTREE,
    schedule::question::Question,
};

impl WorktreeManager {
    /// Whether the run's branch has commits that are not the user's.
    pub(super) fn has_merged_work(&self) -> Result<bool> {
        Ok(!self.checkout.contains_commit(&self.get_record().base, &self.get_run_branch())?)
    }

    /// The tip of the branch that the run began on, or HEAD if there is no such branch.
    fn resolve_user_tip(&self) -> Result<String> {
        let reference = self.get_record().branch.map(|branch| format!("refs/heads/{branch}"));
        let tip =
            reference.map(|reference| self.checkout.resolve_revision(&reference)).transpose()?;
        tip.flatten().map_or_else(|| self.checkout.resolve_head(), Ok)
    }

    /// Asks if the run builds on a commit that the user's branch no longer has, unless `may_rebase`.
    pub(super) fn check_user_history(&self, may_rebase: bool) -> Result<Option<Question>> {
        let (base, user_tip) = (self.get_record().base, self.resolve_user_tip()?);
        if self.checkout.resolve_revision(&format!("{base}^{{commit}}"))?.is_some()
            && self.checkout.contains_commit(&user_tip, &base)?
        {
            return Ok(None);
        }
        let mut stale_branches = Vec::new();
        for branch in self.list_run_branches()? {
            if self.checkout.contains_commit(&branch, &base).unwrap_or(false) {
                stale_branches.push(branch);
            }
        }
        if !stale_branches.is_empty() {
            if !may_rebase {
                let text = format!(
                    "your branch was rewritten: run {} builds on commit {}, which it no longer contains, and merging would restore it. To move the run's work onto your new history, launch again with --rebase",
                    self.run.id,
                    base.get(..12).unwrap_or(&base)
                );
                return Ok(Some(Question::new(
                    text,
                    [format!("git log --oneline {user_tip}..{base}")],
                )));
            }
            self.rebase_branches(&stale_branches, &base, &user_tip)?;
        }
        // The branches may also have been rebased manually, or by a launcher that then crashed.
        let base = self.checkout.run_git(&["merge-base", &user_tip, &self.get_run_branch()])?;
        send_back::reopen_run(&self.run, Some(&base))?;
        self.update_record(|record| record.base = base).map(|()| None)
    }

    /// The run's branch, then its workers'.
    fn list_run_branches(&self) -> Result<Vec<String>> {
        let workers = self.checkout.list_branches(&get_worker_prefix(&self.run))?;
        Ok([self.get_run_branch()].into_iter().chain(workers).collect())
    }

    /// Moves all of `branches` or none.
    fn rebase_branches(&self, branches: &[String], old_base: &str, new_base: &str) -> Result<()> {
        let run_branch = self.get_run_branch();
        let shared = self.enter_worktree(SHARED_WORKTREE, &run_branch)?;
        // A branch must not move under a worktree that has it checked out.
        for name in self.list_worktrees()? {
            if self.is_worktree_complete(&name)? {
                self.detach_worktree(&name, &name)?;
            }
        }
        let (mut transaction, mut run_tip) = (String::new(), shared.resolve_head()?);
        for branch in branches {
            let (upstream, onto) = match *branch == run_branch {
                true => (old_base, new_base),
                false if branches.contains(&run_branch) => (run_branch.as_str(), run_tip.as_str()),
                false => (old_base, run_tip.as_str()),
            };
            let old_tip = shared.run_git(&["rev-parse", &format!("refs/heads/{branch}")])?;
            let rebase = [
                "rebase",
                "--quiet",
                "--no-verify",
                "--no-autosquash",
                "--onto",
                onto,
                upstream,
                &old_tip,
            ];
            if let Err(error) = shared.build_authoring_command(&rebase)?.read_text() {
                shared.build_command(&["rebase", "--abort"]).run()?;
                shared.force_checkout(&run_branch)?;
                let top = shared.top.to_string_lossy();
                let cause = format!(
                    "{branch} conflicts with your new history: {}",
                    text::truncate_bytes(&error.to_string(), 400)
                );
                return Err(Error::new(ErrorKind::NeedsUser, cause).with_hint(format!(
                    "rebase it manually and launch again: git -C {} rebase --onto {new_base} {old_base} {branch}",
                    text::shell_quote(&top)
                )));
            }
            let new_tip = shared.resolve_head()?;
            transaction += &format!("update refs/heads/{branch} {new_tip} {old_tip}\n");
            if *branch == run_branch {
                run_tip = new_tip;
            }
        }
        shared.build_command(&["update-ref", "--stdin"]).stdin(transaction).read_text()?;
        shared.force_checkout(&run_branch)
    }

    /// Merges what the user has committed since the last launch, as it may answer a question. If
    /// that conflicts, the user is given the merge command at the end.
    pub(super) fn follow_user_branch(&self) -> Result<()> {
        let (record, user_tip) = (self.get_record(), self.resolve_user_tip()?);
        if record.branch.is_none()
            || !self.run.is_open()
            || self.checkout.contains_commit(&self.get_run_branch(), &user_tip)?
        {
            return Ok(());
        }
        let shared = self.enter_worktree(SHARED_WORKTREE, &self.get_run_branch())?;
        if shared.is_merging()? || !shared.list_uncommitted()?.is_empty() {
            return Ok(());
        }
        // Recorded first: with a base that is too old, a crash would hide a later rewrite.
        self.update_record(|record| record.base.clone_from(&user_tip))?;
        let run_tip = shared.resolve_head()?;
        if let Some(commit) = squash::find_squash_commit(&self.checkout, &user_tip, &run_tip)? {
            self.merge_or_abort(&shared, &commit)?;
        }
        if !self.merge_or_abort(&shared, &user_tip)?.is_empty() {
            self.update_record(|current| current.base = record.base)?;
        }
        Ok(())
    }
}
