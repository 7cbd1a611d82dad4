//! Builds the commits that revert others. No working tree and no index is used, so a conflict
//! leaves nothing to clean up.

use super::branches::BranchUpdate;
use crate::{
    base::{error::Result, git::worktree::Tree},
    launch::worktree::{commit::is_signing_enabled, squash},
    view::commits::patch::get_empty_tree,
};

pub enum RevertOutcome {
    /// The id of the last new commit. No branch references it yet.
    Built(String),
    /// The commit that cannot be reverted, and the conflicting files.
    Conflict(String, Vec<String>),
}

/// Reverts the commits of `update`, newest first, on top of its branch.
pub fn build_reverts(checkout: &Tree, update: &BranchUpdate) -> Result<RevertOutcome> {
    let signing_flag = if is_signing_enabled(checkout)? { "--gpg-sign" } else { "--no-gpg-sign" };
    let create_commit = |tree: &str, parent: &str, message: &str, flag: &str| {
        let command = ["commit-tree", flag, "-p", parent, "-m", message, tree];
        checkout.build_authoring_command(&command)?.read_text()
    };
    let mut tip = update.old_tip.clone();
    // The reverts must descend from the user's copy of the work, or a merge would keep that copy.
    if update.branch.is_some()
        && let Some(commit) = squash::find_squash_commit(checkout, "HEAD", &tip)?
    {
        let (tree, message) =
            (format!("{commit}^{{tree}}"), format!("Merge commit '{commit:.12}'"));
        let merge = ["commit-tree", signing_flag, "-p", &tip, "-p", &commit, "-m", &message, &tree];
        tip = checkout.build_authoring_command(&merge)?.read_text()?;
    }
    for commit in update.commits.iter().rev() {
        let hash = &commit.hash;
        let parent_tree = checkout.resolve_revision(&format!("{hash}^^{{tree}}"))?;
        let parent_tree = parent_tree.map_or_else(|| get_empty_tree(checkout), Ok)?;
        // A revert is a merge whose base is the reverted commit, so both sides get it as a parent.
        let ours = create_commit(&format!("{tip}^{{tree}}"), hash, "ours", "--no-gpg-sign")?;
        let theirs = create_commit(&parent_tree, hash, "theirs", "--no-gpg-sign")?;
        let merge =
            ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", &ours, &theirs];
        let mut merge = checkout.build_command(&merge);
        let output = merge.run()?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        let mut entries = stdout.split('\0').filter(|entry| !entry.is_empty());
        match (output.status.code(), entries.next()) {
            (Some(0), Some(tree)) => {
                let message =
                    format!("Revert \"{}\"\n\nThis reverts commit {hash}.", commit.subject);
                tip = create_commit(tree, &tip, &message, signing_flag)?;
            }
            (Some(1), Some(_)) => {
                return Ok(RevertOutcome::Conflict(
                    hash.clone(),
                    entries.map(String::from).collect(),
                ));
            }
            _ => {
                return Err(merge
                    .describe_failure(&output)
                    .with_hint("revert needs git 2.38 or later"));
            }
        }
    }
    Ok(RevertOutcome::Built(tip))
}
