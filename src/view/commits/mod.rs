//! Attributes the commits of a run to its requests. Runs git, so never call it under the lock.

pub mod patch;
pub mod record;
mod timing;

use std::collections::HashSet;

use crate::{
    base::{
        error::Result,
        git::{self, command::GitCommand},
        pattern::pattern,
    },
    format::{id::RequestRef, request::Request, worktrees},
    mailbox::{result_file::ResultFile, run::Run, state::MailboxState},
    schedule::{chain::RequestChain, run_graph::RunGraph},
};

const MIN_HASH_LENGTH: usize = 4;
/// No path starts with a slash, so that marks a commit.
const LOG_FORMAT: &str =
    "--format=/%H%x1f%at%x1f%ct%x1f%s%x1f%(trailers:key=Pyramid,valueonly,separator=%x20)%x1f%b";

/// A commit that is not a merge.
#[derive(Clone, Debug, Default)]
pub struct RunCommit {
    pub hash: String,
    pub subject: String,
    pub body: String,
    /// Relative to the run's workdir.
    pub files: Vec<String>,
    /// The id of the request that made it, if that is known.
    pub request: Option<String>,
    /// Whether a later commit says `This reverts commit HASH`.
    pub is_reverted: bool,
    author_time: i64,
    pub commit_time: i64,
    trailer: String,
}

impl RunCommit {
    pub fn get_short_hash(&self) -> &str {
        &self.hash[..8]
    }

    pub fn is_made_by(&self, chains: &[&RequestChain]) -> bool {
        let mut requests = chains.iter().flat_map(|chain| chain.iter_requests());
        requests.any(|request| self.request.as_deref() == Some(request.id.as_str()))
    }

    fn find_reverted_hash(&self) -> Option<&str> {
        let captures = pattern!(r"(?m)^This reverts commit ([0-9a-f]{7,})").captures(&self.body)?;
        Some(captures.get(1)?.as_str())
    }
}

/// `chain` followed by its transitive children.
pub fn list_with_descendants<'p, 'a>(
    graph: &'p RunGraph<'a>,
    chain: &'p RequestChain<'a>,
) -> Vec<&'p RequestChain<'a>> {
    let (mut chains, mut next) = (vec![chain], 0);
    while let Some(&chain) = chains.get(next) {
        chains.extend(graph.iter_children(chain));
        next += 1;
    }
    chains
}

/// The commit that the run started from, unless it has none or git has pruned it.
pub fn resolve_baseline(run: &Run) -> Result<Option<String>> {
    let baseline = run.manifest.baseline.as_deref();
    baseline.map_or(Ok(None), |baseline| git::resolve_commit(&run.checkout_dir(), baseline))
}

/// The commits after the baseline on HEAD and on the run's branches, parents first.
pub fn list_commits(run: &Run, state: &MailboxState) -> Result<Vec<RunCommit>> {
    let mut commits = read_log(run)?;
    if commits.is_empty() {
        return Ok(commits);
    }
    for commit in &mut commits {
        let ticket = commit.trailer.parse::<RequestRef>().ok();
        commit.request =
            ticket.filter(|t| t.run.as_ref() == Some(&run.id)).map(|ticket| ticket.id.into());
    }
    record::attribute_recorded(&record::read_records(run)?, &mut commits);
    for request in state.requests() {
        for hash in list_declared_hashes(run, request)? {
            for commit in commits.iter_mut().filter(|commit| commit.hash.starts_with(&hash)) {
                commit.request.get_or_insert_with(|| request.id.to_string());
            }
        }
    }
    timing::attribute_by_time(run, state, &mut commits)?;
    for index in list_reverted_indices(&commits, &[]) {
        commits[index].is_reverted = true;
    }
    Ok(commits)
}

/// The commits of `chains` that others have not reverted. A commit that `chains` reverted
/// themselves is included with its revert, because the two cancel only together.
pub fn select_effective_commits<'a>(
    commits: &'a [RunCommit],
    chains: &[&RequestChain],
) -> Vec<&'a RunCommit> {
    let reverted = list_reverted_indices(commits, chains);
    let unreverted = commits.iter().enumerate().filter(|(index, _)| !reverted.contains(index));
    unreverted.map(|(_, commit)| commit).filter(|commit| commit.is_made_by(chains)).collect()
}

/// Ignores the reverts that `ignored_chains` made.
fn list_reverted_indices(
    commits: &[RunCommit],
    ignored_chains: &[&RequestChain],
) -> HashSet<usize> {
    let (mut indices, mut reverted_hashes) = (HashSet::new(), Vec::new());
    // Newest first, because a revert that was itself reverted does not count.
    for (index, commit) in commits.iter().enumerate().rev() {
        if reverted_hashes.iter().any(|hash| commit.hash.starts_with(hash)) {
            indices.insert(index);
        } else if !commit.is_made_by(ignored_chains) {
            reverted_hashes.extend(commit.find_reverted_hash());
        }
    }
    indices
}

fn read_log(run: &Run) -> Result<Vec<RunCommit>> {
    let (directory, baseline) = (run.checkout_dir(), resolve_baseline(run)?);
    let began_without_commit = run.manifest.is_planned() && run.manifest.baseline.is_none();
    if !git::is_repository(&directory)? || (baseline.is_none() && !began_without_commit) {
        return Ok(Vec::new());
    }
    let log = ["log", LOG_FORMAT, "--name-only", "-z", "--no-renames", "--no-merges", "--relative"];
    let workers = format!("--branches={}/", worktrees::get_worker_branch_prefix(&run.id));
    let entries = GitCommand::new(&directory, &log)
        .args(["--topo-order", "--reverse", "--ignore-missing", &workers, "--end-of-options"])
        .args(baseline.map(|baseline| format!("^{baseline}")))
        .args(["HEAD", &worktrees::get_run_branch(&run.id), "--"])
        .read_entries()?;
    let mut commits: Vec<RunCommit> = Vec::new();
    for entry in entries {
        match (entry.strip_prefix('/'), commits.last_mut()) {
            (Some(header), _) => {
                let mut fields = header.splitn(6, '\x1f');
                let mut take_field = || fields.next().unwrap_or_default().to_owned();
                commits.push(RunCommit {
                    hash: take_field(),
                    author_time: take_field().parse().unwrap_or_default(),
                    commit_time: take_field().parse().unwrap_or_default(),
                    subject: take_field(),
                    trailer: take_field(),
                    body: take_field(),
                    ..RunCommit::default()
                });
            }
            (None, Some(commit)) => commit.files.push(entry.trim_start_matches('\n').into()),
            (None, None) => {}
        }
    }
    Ok(commits)
}

/// The hashes in the `Commits:` lines of the results of every attempt.
pub fn list_declared_hashes(run: &Run, request: &Request) -> Result<Vec<String>> {
    let archived = (1..=request.attempt.min(100)).filter(|_| request.attempt > 1);
    let mut results = vec![ResultFile::open_for_request(run, request)?];
    for attempt in archived {
        results.push(ResultFile::open(run.result_path(&format!("{}@{attempt}", request.id)))?);
    }
    let summaries = results.iter().flatten().filter_map(ResultFile::parse_summary);
    let hashes = summaries
        .flat_map(|summary| summary.fields.commits)
        .filter_map(|commit| Some(commit.split_whitespace().next()?.to_lowercase()));
    Ok(hashes.filter(|hash| hash.len() >= MIN_HASH_LENGTH).collect())
}
