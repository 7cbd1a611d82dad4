//! `pyr-request revert`: undoes a worker with new commits, and cancels its request.
//!
//! The commits come first. They name what they revert, so repeating the command after a crash only
//! cancels the requests.

mod branches;
mod commits;

use self::{branches::BranchUpdate, commits::RevertOutcome};
use crate::{
    base::{
        error::{Error, Result},
        git::{self, worktree::Tree},
        paths, reporter, text,
    },
    engine::steering::undo,
    format::{id::RequestRef, manifest::RunState},
    launch::recovery::LauncherLock,
    mailbox::{request_file::RequestFile, run::Run},
    schedule::{
        chain::{ChainState, RequestChain},
        run_graph::RunGraph,
    },
    view::{
        RunView,
        commits::{
            RunCommit, list_commits, list_declared_hashes, list_with_descendants, patch, record,
            select_effective_commits,
        },
    },
};

/// Returns the ids of the cancelled requests.
pub fn revert_worker(run: &Run, reference: &RequestRef, cascade: bool) -> Result<Vec<String>> {
    RequestFile::load_current_attempt(run, reference)?;
    let _launcher_lock = LauncherLock::acquire(run)?;
    let run = &run.reload()?;
    require_revertible_run(run)?;
    let view = RunView::load(run)?;
    view.state.broken_files.first().map_or(Ok(()), |broken| Err(broken.error.clone()))?;
    let (graph, checkout) = (view.build_graph(), patch::open_checkout(run)?);
    let worker = graph.get_chain(&reference.id).filter(|chain| chain.first.qc_of.is_none());
    let worker = worker.ok_or_else(|| {
        Error::input(format!("{} is a step of the review, not a worker", reference.id))
            .with_hint(format!("file a finding: pyr-qc add --severity MAJOR TEXT --run {}", run.id))
    })?;
    let commits = list_commits(run, &view.state)?;
    require_visible_commits(run, worker, &commits)?;
    let mut chains = Vec::new();
    add_with_dependents(&graph, worker, &mut chains);
    // If adding later work does not resolve the conflicts, the user must resolve the first one.
    let (initial_chains, mut first_conflict) = (chains.clone(), None);
    let updates = loop {
        let conflict = match build_updates(run, &checkout, &commits, &chains)? {
            Ok(updates) => break updates,
            Err(conflict) => conflict,
        };
        let later = find_later_work(run, &checkout, &graph, &commits, &chains, &conflict);
        let first_conflict = first_conflict.get_or_insert(conflict);
        match later {
            Some(later) => add_with_dependents(&graph, later, &mut chains),
            None if cascade => return Err(build_conflict_error(first_conflict)),
            None => {
                undo::require_no_dependents(run, &graph, worker, &initial_chains, "revert")?;
                return Err(build_conflict_error(first_conflict));
            }
        }
    };
    if !cascade {
        undo::require_no_dependents(run, &graph, worker, &chains, "revert")?;
    }
    if let Some(running) = chains.iter().find(|chain| chain.state == ChainState::Running) {
        let name = run.make_reference(running.id());
        return Err(Error::conflict(format!(
            "{} is in flight, and may still commit",
            running.id()
        ))
        .with_hint(format!("wait for it, or stop its agent and run: pyr-request cancel {name}")));
    }
    check_uncommitted_work(run, &graph, &commits, &chains)?;
    if updates.is_empty() {
        reporter::report_message(format!("{} has no commit to revert", worker.id()));
    }
    for update in &updates {
        update.apply(&checkout)?;
        let branch = update.branch.clone().or(checkout.get_branch()?).unwrap_or("HEAD".into());
        let count = text::format_count(update.commits.len(), "commit");
        reporter::report_message(format!("reverted {count} on {branch}"));
    }
    // A fix stays in the ledger. The next verification examines the tree without it.
    chains.retain(|chain| chain.first.qc_of.is_none());
    undo::cancel_reverted(run, &chains)
}

fn require_revertible_run(run: &Run) -> Result<()> {
    if run.worktrees.as_ref().is_some_and(|record| record.delivery.is_some()) {
        return Err(Error::conflict(format!("the delivery of run {} was interrupted", run.id))
            .with_hint(format!("resume it with: {}", run.format_next_command())));
    } else if !run.manifest.is_planned() {
        return Err(Error::input(format!("run {} is a plain mailbox, and has no workers", run.id)));
    }
    if run.manifest.state == RunState::Closed { run.require_open() } else { Ok(()) }
}

/// Fails if `worker` is known to have committed, and no branch of the run has its commits.
fn require_visible_commits(run: &Run, worker: &RequestChain, commits: &[RunCommit]) -> Result<()> {
    if commits.iter().any(|commit| commit.is_made_by(&[worker])) {
        return Ok(());
    }
    let records = record::read_records(run)?.into_iter().filter(|r| r.request == worker.id());
    let mut hashes = list_declared_hashes(run, worker.first)?;
    hashes.extend(records.map(|record| record.hash));
    for hash in hashes {
        if let Some(commit) = git::resolve_commit(&run.checkout_dir(), &hash)?
            && !patch::open_checkout(run)?.contains_commit("HEAD", &commit)?
        {
            return Err(branches::build_missing_commit_error(&commit));
        }
    }
    Ok(())
}

fn add_with_dependents<'p, 'a>(
    graph: &'p RunGraph<'a>,
    chain: &'p RequestChain<'a>,
    chains: &mut Vec<&'p RequestChain<'a>>,
) {
    let dependents = undo::list_started_dependents(graph, chain);
    for chain in list_with_descendants(graph, chain).into_iter().chain(dependents) {
        if !chains.iter().any(|known| known.id() == chain.id()) {
            chains.push(chain);
        }
    }
}

/// A commit that cannot be reverted, with the conflicting files.
type RevertConflict = (String, Vec<String>);

fn build_updates<'a>(
    run: &Run,
    checkout: &Tree,
    commits: &'a [RunCommit],
    chains: &[&RequestChain],
) -> Result<Result<Vec<BranchUpdate<'a>>, RevertConflict>> {
    let selected = select_effective_commits(commits, chains);
    let mut updates = branches::group_by_branch(run, checkout, selected)?;
    for update in &mut updates {
        match commits::build_reverts(checkout, update)? {
            RevertOutcome::Built(tip) => update.new_tip = tip,
            RevertOutcome::Conflict(hash, files) => return Ok(Err((hash, files))),
        }
    }
    Ok(Ok(updates))
}

/// The request outside `chains` that changed `files` after the commit `hash`. If there is none, the
/// conflict is with the user's own commits, or with the resolution of a merge.
fn find_later_work<'p, 'a>(
    run: &Run,
    checkout: &Tree,
    graph: &'p RunGraph<'a>,
    commits: &[RunCommit],
    chains: &[&RequestChain],
    (hash, files): &RevertConflict,
) -> Option<&'p RequestChain<'a>> {
    let workdir = run.checkout_dir();
    let is_conflicting =
        |file: &String| files.contains(&paths::to_stored_path(&checkout.top, &workdir.join(file)));
    let mut later = commits.iter().skip_while(|commit| commit.hash != *hash).filter(|commit| {
        !commit.is_reverted && !commit.is_made_by(chains) && commit.files.iter().any(is_conflicting)
    });
    later.find_map(|commit| graph.get_chain(commit.request.as_deref()?))
}

fn build_conflict_error((hash, files): &RevertConflict) -> Error {
    let files = text::join_truncated(files, 5);
    Error::conflict(format!(
        "nothing was reverted: commit {hash:.8} conflicts with later changes to {files}"
    ))
    .with_hint(format!("resolve it yourself with `git revert {hash:.12}`, then repeat the command"))
}

/// Uncommitted work cannot be distinguished from the user's own edits, so it is never removed.
fn check_uncommitted_work(
    run: &Run,
    graph: &RunGraph,
    commits: &[RunCommit],
    chains: &[&RequestChain],
) -> Result<()> {
    let files = patch::list_uncommitted_files(run, graph, chains)?;
    let names = text::join_truncated(files.iter().map(|file| &file.path), 5);
    if files.is_empty() {
        return Ok(());
    } else if commits.iter().any(|commit| commit.is_made_by(chains)) {
        reporter::report_message(format!("uncommitted files are not reverted: {names}"));
        return Ok(());
    }
    let name = run.make_reference(chains[0].id());
    Err(Error::conflict(format!(
        "{} has no commits, and revert does not change uncommitted files: {names}",
        chains[0].id()
    ))
    .with_hint(format!(
        "undo them yourself and repeat the command; see: pyr-summarize diff {name}"
    )))
}
