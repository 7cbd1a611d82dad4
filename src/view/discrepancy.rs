//! Compares what a run's results claim, and what its workers were assigned, with the files and git.

use std::{collections::BTreeSet, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::changed_files::{self, ChangedFile, FileChangeKind};
use crate::{
    base::{error::Result, git, overlap, paths, text, time::Timestamp},
    format::{
        pool_directories,
        request::{Request, RequestStatus},
    },
    mailbox::{run::Run, state::MailboxState},
    schedule::run_graph::RunGraph,
};

/// Derived. It keeps the `done` line of a finished run independent of later edits to the project.
pub const CACHE_FILE: &str = ".discrepancies";
const HASH_LENGTHS: std::ops::RangeInclusive<usize> = 6..=64;
/// The pool's records, which Pyramid writes during a run.
const POOL_DIRECTORIES: [&str; 2] = [pool_directories::AGENTS, pool_directories::ARCHIVE];

/// Each entry is a path or a hash, followed by the ids of the requests concerned.
#[derive(Default, Serialize, Deserialize)]
pub struct Discrepancies {
    pub missing_files: Vec<String>,
    pub unknown_commits: Vec<String>,
    pub outside_touches: Vec<String>,
}

/// Runs git, so never call this while holding the lock.
pub fn find_discrepancies(run: &Run, graph: &RunGraph) -> Result<Discrepancies> {
    if !run.manifest.is_planned() {
        return Ok(Discrepancies::default());
    }
    let files = changed_files::list_changed_files(run, graph.state)?;
    let missing = files.iter().filter(|file| file.change == FileChangeKind::Missing);
    Ok(Discrepancies {
        missing_files: missing.map(|file| format_entry(&file.path, &file.requests)).collect(),
        unknown_commits: find_unknown_commits(run, graph.state)?,
        outside_touches: find_outside_touches(run, graph, &files),
    })
}

/// What was stored when `run` last finished.
pub fn read_stored(run: &Run) -> Option<Discrepancies> {
    let (done_at, stored): (Option<Timestamp>, _) =
        serde_json::from_slice(&std::fs::read(run.path.join(CACHE_FILE)).ok()?).ok()?;
    (done_at.is_some() && done_at == run.reload().ok()?.manifest.done_at).then_some(stored)
}

fn find_unknown_commits(run: &Run, state: &MailboxState) -> Result<Vec<String>> {
    let is_hash = |word: &&str| {
        HASH_LENGTHS.contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let mut claims: Vec<(&str, &str)> = Vec::new();
    for request in
        state.requests().iter().filter(|request| request.status == RequestStatus::Completed)
    {
        let entries = state.get_outcome(&request.id).into_iter().flat_map(|o| &o.fields.commits);
        // An entry is a hash and its subject, or several hashes.
        let hashes = entries.flat_map(|entry| {
            let words = entry.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            words.take_while(is_hash)
        });
        claims.extend(hashes.map(|hash| (hash, request.id.as_str())));
    }
    let workdir = run.resolve_workdir();
    if claims.is_empty() || !git::is_repository(&workdir)? {
        return Ok(Vec::new());
    }
    let hashes: Vec<&str> = claims.iter().map(|(hash, _)| *hash).collect();
    let unknown = git::history::find_unknown_hashes(&workdir, &hashes)?;
    claims.retain(|(hash, _)| unknown.iter().any(|unknown| unknown == hash));
    Ok(claims.into_iter().map(|(hash, id)| format_entry(hash, [id])).collect())
}

/// A file is listed with each request that changed it without being assigned it. If nothing tells
/// who changed it, it is listed if no request was assigned it.
fn find_outside_touches(run: &Run, graph: &RunGraph, files: &[ChangedFile]) -> Vec<String> {
    let (workdir, checkout) = (run.resolve_workdir(), run.checkout_dir());
    let start_directory = run.get_start_directory();
    // A plan in a subdirectory may name its files from there.
    let resolve_globs = |request: &Request| -> Vec<String> {
        let resolve_glob = |glob: &String| {
            let resolve_from = |base: &PathBuf| paths::to_stored_path(&checkout, &base.join(glob));
            [glob.clone(), resolve_from(&checkout), resolve_from(&start_directory)]
        };
        request.touches.iter().flat_map(resolve_glob).collect()
    };
    let covers = |glob: &str, path: &str| glob == path || overlap::glob_covers_file(glob, path);
    let is_assigned = |request: &Request, path: &str| {
        request.touches.is_empty() || resolve_globs(request).iter().any(|glob| covers(glob, path))
    };
    let is_expected = |path: &str| {
        let expected = run.manifest.plan.iter().chain(&run.manifest.outputs).map(String::as_str);
        expected
            .chain(POOL_DIRECTORIES)
            .any(|prefix| workdir.join(path).starts_with(workdir.join(prefix)))
    };
    let workers: Vec<&Request> =
        graph.chains.iter().filter(|chain| chain.is_worker()).map(|chain| chain.first).collect();
    let others =
        graph.state.requests().iter().filter(|r| r.qc_of.is_none() && !r.touches.is_empty());
    let assigned_globs: Vec<String> =
        workers.iter().copied().chain(others).flat_map(resolve_globs).collect();
    let mut glob_index = overlap::GlobIndex::default();
    assigned_globs.iter().for_each(|glob| glob_index.insert(glob, ()));
    let is_assigned_to_any =
        |path: &str| glob_index.iter_overlapping(path).any(|(glob, ())| covers(glob, path));
    // Without git, a file's timestamp is too weak a sign that the run changed it.
    let reports_unattributed = run.manifest.baseline.is_some()
        && !workers.is_empty()
        && workers.iter().all(|worker| !worker.touches.is_empty());
    let find_entry = |file: &ChangedFile| {
        let chains = file.requests.iter().filter_map(|id| graph.get_chain(id));
        let unassigned = chains
            .filter(|chain| chain.first.qc_of.is_none() && !is_assigned(chain.first, &file.path));
        let ids: BTreeSet<&str> = unassigned.map(|chain| chain.id()).collect();
        let is_outside = match file.requests.is_empty() {
            true => reports_unattributed && !is_assigned_to_any(&file.path),
            false => !ids.is_empty(),
        };
        is_outside.then(|| format_entry(&file.path, ids))
    };
    let changed = files.iter().filter(|file| file.is_observed && !is_expected(&file.path));
    changed.filter_map(find_entry).collect()
}

fn format_entry(subject: &str, request_ids: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let subject = text::to_single_line(subject);
    match text::join_truncated(request_ids, 3).as_str() {
        "" => subject.into_owned(),
        ids => format!("{subject} ({ids})"),
    }
}
