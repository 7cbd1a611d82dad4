//! Lists the files that a run changed, from git and the stored results.

mod names;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::Metadata,
    path::Path,
    time::{Duration, SystemTime},
};

use serde::Serialize;

use self::names::{is_path_like, list_declared, resolve_name};
use super::commits::{self, resolve_baseline};
use crate::{
    base::{
        error::Result,
        git, paths, text,
        time::{self, Timestamp},
    },
    format::worktrees::get_run_branch,
    mailbox::{resolve, result_file::ResultFile, run::Run, state::MailboxState},
    qc::snapshot,
};

/// File timestamps use a coarser clock than `SystemTime::now`.
const TIMESTAMP_TOLERANCE: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(into = "&str")]
#[strum(serialize_all = "lowercase")]
pub enum FileChangeKind {
    Created,
    Changed,
    Deleted,
    /// A result lists the file, but it does not exist.
    Missing,
}

#[derive(Serialize)]
pub struct ChangedFile {
    /// Relative to the run's workdir.
    pub path: String,
    pub change: FileChangeKind,
    /// The requests whose results list the file or a commit that changes it.
    pub requests: BTreeSet<String>,
    /// Whether git or a timestamp shows the change, and not only a result.
    #[serde(skip)]
    pub is_observed: bool,
}

impl ChangedFile {
    pub fn format_row(&self) -> String {
        let requests = Vec::from_iter(self.requests.iter().map(String::as_str)).join(",");
        format!("{}\t{}\t{requests}", text::to_single_line(&self.path), <&str>::from(self.change))
    }
}

/// Sorted by path. Runs git, so it must not be called while holding the lock.
pub fn list_changed_files(run: &Run, state: &MailboxState) -> Result<Vec<ChangedFile>> {
    let workdir = run.resolve_workdir();
    let mut changed_files: BTreeMap<String, ChangedFile> = BTreeMap::new();
    let new_entry = |path: &str, change, is_observed| ChangedFile {
        path: path.into(),
        change,
        requests: [].into(),
        is_observed,
    };
    for (path, change) in detect_changes(run)? {
        changed_files.entry(path).or_insert_with_key(|path| new_entry(path, change, true));
    }
    let commits = commits::list_commits(run, state)?;
    // Files that the run removed again, which are therefore not missing.
    let mut removed: BTreeSet<String> =
        commits.iter().flat_map(|commit| &commit.files).cloned().collect();
    for request in state.requests().iter().filter(|request| request.status.is_terminal()) {
        let summary =
            ResultFile::open_for_request(run, request)?.and_then(|result| result.parse_summary());
        let Some(summary) = summary else { continue };
        for (name, declared) in list_declared(&summary.lines) {
            let path = resolve_name(run, &workdir, name, &changed_files)?;
            let exists = paths::ignore_denied(paths::has_entry(&workdir.join(&path)))?;
            removed.extend((declared == FileChangeKind::Deleted).then(|| path.clone()));
            if exists || changed_files.contains_key(&path) || is_path_like(name) {
                let change = if exists == (declared == FileChangeKind::Deleted) {
                    classify_mismatch(exists)
                } else {
                    declared
                };
                let file = changed_files
                    .entry(path)
                    .or_insert_with_key(|path| new_entry(path, change, false));
                file.requests.insert(request.id.to_string());
            }
        }
    }
    for commit in &commits {
        for path in &commit.files {
            if let Some(file) = changed_files.get_mut(path) {
                file.requests.extend(commit.request.clone());
            }
        }
    }
    for file in changed_files
        .values_mut()
        .filter(|file| file.change == FileChangeKind::Missing && removed.contains(&file.path))
    {
        file.change = FileChangeKind::Deleted;
    }
    // A worktree may itself be under the root.
    let root = workdir.join(paths::to_stored_path(&run.checkout_dir(), &run.root.path));
    let is_pyramid_file = |file: &ChangedFile| workdir.join(&file.path).starts_with(&root);
    Ok(changed_files.into_values().filter(|file| !is_pyramid_file(file)).collect())
}

/// The change kind of a file whose existence contradicts its result.
fn classify_mismatch(exists: bool) -> FileChangeKind {
    if exists { FileChangeKind::Changed } else { FileChangeKind::Missing }
}

fn detect_changes(run: &Run) -> Result<Vec<(String, FileChangeKind)>> {
    let workdir = run.resolve_workdir();
    let created = time::elapsed_between(
        Timestamp::UNIX_EPOCH,
        resolve::get_creation_time(run).unwrap_or_default(),
    );
    let start = SystemTime::UNIX_EPOCH + created.saturating_sub(TIMESTAMP_TOLERANCE);
    // Exclude uncommitted changes from before the run. For a deleted file, use its directory's
    // timestamp.
    let was_touched = |path: &Path| {
        let nearest = path.ancestors().find_map(|ancestor| ancestor.symlink_metadata().ok());
        nearest.is_none_or(|metadata| get_change_time(&metadata) >= start)
    };
    let Some(from) = resolve_baseline(run)? else {
        let files =
            snapshot::list_files(&workdir, &[])?.into_iter().filter(|f| was_touched(&f.path));
        return Ok(files
            .map(|file| (file.name, classify_by_timestamps(&file.path, start)))
            .collect());
    };
    let untracked = git::list_untracked_files(&workdir)?.into_iter().map(|path| ('A', path));
    let changes = git::list_changes(&workdir, &from, None)?;
    let uncommitted =
        changes.into_iter().chain(untracked).filter(|(_, p)| was_touched(&workdir.join(p)));
    let mut committed = Vec::new();
    for revision in ["HEAD".to_owned(), get_run_branch(&run.id)] {
        if let Some(to) = git::resolve_commit(&workdir, &revision)? {
            committed.extend(git::list_changes(&workdir, &from, Some(&to))?);
        }
    }
    let change = |(letter, path)| match letter {
        'A' => (path, FileChangeKind::Created),
        'D' => (path, FileChangeKind::Deleted),
        _ => (path, FileChangeKind::Changed),
    };
    Ok(uncommitted.chain(committed).map(change).collect())
}

/// Classifies a change by file timestamps, when there is no baseline commit.
fn classify_by_timestamps(path: &Path, start: SystemTime) -> FileChangeKind {
    match path.symlink_metadata() {
        Err(_) => FileChangeKind::Deleted,
        Ok(metadata) if metadata.created().is_ok_and(|created| created >= start) => {
            FileChangeKind::Created
        }
        Ok(_) => FileChangeKind::Changed,
    }
}

/// Returns the ctime, which unlike the mtime is not preserved by a move or a copy.
#[cfg(unix)]
fn get_change_time(metadata: &Metadata) -> SystemTime {
    use std::os::unix::fs::MetadataExt;
    let since = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    SystemTime::UNIX_EPOCH + since
}

#[cfg(not(unix))]
fn get_change_time(metadata: &Metadata) -> SystemTime {
    metadata.modified().ok().max(metadata.created().ok()).unwrap_or_else(SystemTime::now)
}
