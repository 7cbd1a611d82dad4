//! The work of a run or of one worker as a patch that `git apply` accepts.

use std::{collections::HashSet, path::Path};

use super::{list_commits, list_with_descendants, resolve_baseline, select_effective_commits};
use crate::{
    base::{
        error::{Error, Result},
        git::{self, command::GitCommand, worktree::Tree},
        overlap, paths,
    },
    format::worktrees::get_run_branch,
    mailbox::{request_file, run::Run},
    schedule::{chain::RequestChain, run_graph::RunGraph},
    view::changed_files::{self, ChangedFile},
};

/// The user's settings must neither change the format nor start a program.
const PATCH_FLAGS: [&str; 7] = [
    "--binary",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--submodule=short",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];
/// Keeps a command line below the limit of Windows.
const ARGUMENTS_PER_COMMAND: usize = 100;

/// The net change of the run.
pub fn render_run_patch(run: &Run, graph: &RunGraph) -> Result<Vec<u8>> {
    let checkout = open_checkout(run)?;
    let base = match (&run.worktrees, resolve_baseline(run)?) {
        (Some(record), _) => record.base.clone(),
        (None, Some(baseline)) => baseline,
        (None, None) if run.manifest.baseline.is_none() => get_empty_tree(&checkout)?,
        (None, None) => {
            let cause = format!("git no longer has the commit at which run {} began", run.id);
            return Err(Error::conflict(cause));
        }
    };
    match find_end_commit(run, &checkout, &base)? {
        Some(end) => {
            build_patch_command(&checkout.top, "diff").args([&base, &end, "--"]).read_bytes()
        }
        None => {
            let mut files = changed_files::list_changed_files(run, graph.state)?;
            files.retain(|file| file.is_observed);
            diff_working_files(run, &checkout, &base, &files)
        }
    }
}

/// The commits of `worker` and its children that are not reverted, then its uncommitted files.
pub fn render_worker_patch(run: &Run, graph: &RunGraph, worker: &str) -> Result<Vec<u8>> {
    let chain = graph.get_chain(worker);
    let chain = chain.ok_or_else(|| request_file::unknown_request_error(run, worker))?;
    let (checkout, chains) = (open_checkout(run)?, list_with_descendants(graph, chain));
    let commits = list_commits(run, graph.state)?;
    let commits = select_effective_commits(&commits, &chains);
    let mut patch = Vec::new();
    for commits in commits.chunks(ARGUMENTS_PER_COMMAND) {
        let show = build_patch_command(&checkout.top, "show").args(["--format=medium"]);
        patch.extend(show.args(commits.iter().map(|c| &c.hash)).args(["--"]).read_bytes()?);
    }
    let head = checkout.resolve_revision("HEAD")?.map_or_else(|| get_empty_tree(&checkout), Ok)?;
    let files = list_uncommitted_files(run, graph, &chains)?;
    patch.extend(diff_working_files(run, &checkout, &head, &files)?);
    Ok(patch)
}

/// The uncommitted files in the checkout that a result of `chains` lists, or that no result lists
/// and their `touches` cover.
pub fn list_uncommitted_files(
    run: &Run,
    graph: &RunGraph,
    chains: &[&RequestChain],
) -> Result<Vec<ChangedFile>> {
    if run.has_worktrees() {
        return Ok(Vec::new());
    }
    let (checkout, workdir) = (open_checkout(run)?, run.checkout_dir());
    let uncommitted: HashSet<_> =
        checkout.list_uncommitted()?.iter().map(|path| checkout.top.join(path)).collect();
    let requests = || chains.iter().flat_map(|chain| chain.iter_requests());
    let is_theirs = |file: &ChangedFile| {
        requests().filter(|request| request.claimed_at.is_some()).any(|request| {
            let covers_file = |glob: &String| overlap::glob_covers_file(glob, &file.path);
            file.requests.contains(request.id.as_str())
                || (file.requests.is_empty() && request.touches.iter().any(covers_file))
        })
    };
    let mut files = changed_files::list_changed_files(run, graph.state)?;
    files.retain(|file| {
        file.is_observed && uncommitted.contains(&workdir.join(&file.path)) && is_theirs(file)
    });
    Ok(files)
}

pub fn open_checkout(run: &Run) -> Result<Tree> {
    let directory = run.checkout_dir();
    git::find_repository(&directory)?.map(Tree::new).ok_or_else(|| {
        Error::input(format!("{} is not in a git repository", directory.display()))
            .with_hint(format!("list the changed files with: pyr-summarize files --run {}", run.id))
    })
}

pub fn get_empty_tree(checkout: &Tree) -> Result<String> {
    checkout.run_git(&["hash-object", "-t", "tree", "--stdin"])
}

/// The last commit of the run's work, or `None` if the work extends to the working tree.
fn find_end_commit(run: &Run, checkout: &Tree, base: &str) -> Result<Option<String>> {
    let head = checkout.resolve_revision("HEAD")?;
    let branch = format!("refs/heads/{}", get_run_branch(&run.id));
    if let Some(tip) = checkout.resolve_revision(&branch)?
        && (run.has_worktrees() || head.is_none() || !checkout.contains_commit("HEAD", &tip)?)
    {
        return Ok(Some(tip));
    }
    let (Some(done_at), Some(head)) = (run.manifest.done_at, head) else { return Ok(None) };
    let until = format!("--min-age={}", done_at.as_second());
    let end = checkout.run_git(&["rev-list", "--max-count=1", &until, &head, "--"])?;
    // A run that committed nothing leaves its commit to the user.
    Ok(Some(end).filter(|end| !end.is_empty() && *end != head && end != base))
}

fn diff_working_files(
    run: &Run,
    checkout: &Tree,
    base: &str,
    files: &[ChangedFile],
) -> Result<Vec<u8>> {
    let workdir = run.checkout_dir();
    let untracked: HashSet<String> =
        git::list_untracked_files(&checkout.top)?.into_iter().collect();
    let names = files.iter().map(|f| paths::to_stored_path(&checkout.top, &workdir.join(&f.path)));
    let (created, tracked): (Vec<String>, Vec<String>) =
        names.partition(|name| untracked.contains(name));
    let mut patch = Vec::new();
    for names in tracked.chunks(ARGUMENTS_PER_COMMAND) {
        let diff = build_patch_command(&checkout.top, "diff").env("GIT_LITERAL_PATHSPECS", "1");
        patch.extend(diff.args([base, "--"]).args(names).read_bytes()?);
    }
    for name in &created {
        // Git accepts `/dev/null` on Windows too, and exits 1 because the files differ.
        let mut diff = build_patch_command(&checkout.top, "diff").args([
            "--no-index",
            "--",
            "/dev/null",
            name,
        ]);
        let output = diff.run()?;
        if !matches!(output.status.code(), Some(0 | 1)) {
            return Err(diff.describe_failure(&output));
        }
        patch.extend(output.stdout);
    }
    Ok(patch)
}

fn build_patch_command(top: &Path, subcommand: &str) -> GitCommand {
    GitCommand::new(top, &[subcommand]).args(PATCH_FLAGS)
}
