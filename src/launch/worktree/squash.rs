//! Recognises a squash or rebase merge of a run's branch.
//!
//! Git records no ancestry for one. A later merge would use the old base, and so restore whatever
//! either side has removed since.

use crate::base::{error::Result, git::worktree::Tree};

/// Limits the length of a command line.
const MAX_PATH_COUNT: usize = 100;
/// Each candidate costs a merge.
const MAX_CANDIDATE_COUNT: usize = 50;

/// The first commit of `user_tip` that has all the changes of `run_tip`, but not its commits.
pub fn find_squash_commit(
    checkout: &Tree,
    user_tip: &str,
    run_tip: &str,
) -> Result<Option<String>> {
    let range = format!("{user_tip}...{run_tip}");
    let diff = ["diff", "--name-only", "--no-renames", "--no-relative", "-z", &range, "--"];
    let paths = checkout.build_command(&diff).read_entries()?;
    if paths.is_empty() {
        return Ok(None);
    }
    let range = format!("{run_tip}..{user_tip}");
    let list = ["log", "--format=%H %T", "--first-parent", "--reverse", &range, "--"];
    let pathspecs = paths.iter().take(MAX_PATH_COUNT).map(|path| format!(":(literal){path}"));
    let candidates = checkout.build_command(&list).args(pathspecs).read_text()?;
    let candidates = candidates.lines().filter_map(|line| line.split_once(' '));
    for (commit, tree) in candidates.take(MAX_CANDIDATE_COUNT) {
        // It fails on a conflict, and before git 2.38.
        let merge =
            checkout.build_command(&["merge-tree", "--write-tree", commit, run_tip]).run()?;
        if merge.status.success() && merge.stdout.trim_ascii_end() == tree.as_bytes() {
            return Ok(Some(commit.into()));
        }
    }
    Ok(None)
}
