//! The uncommitted files of the user's checkout: those that no worktree has, and those that change
//! while jobs run.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::SystemTime,
};

use super::{WorktreeManager, submodule};
use crate::{
    base::{
        error::{Error, ErrorKind, Result, ignore_not_found},
        git::worktree::Tree,
        lock::lock_mutex,
        overlap, paths, text,
    },
    format::{id::Ticket, request::RequestStatus},
    mailbox::{run::Run, state::MailboxState},
    qc::snapshot,
    schedule::question::Question,
};

/// The size and modification time of a file, or `None` if it does not exist.
#[derive(PartialEq, Eq)]
pub struct FileStamp(Option<(u64, SystemTime)>);

impl FileStamp {
    pub fn read(path: &Path) -> Result<Self> {
        let metadata =
            ignore_not_found(fs_err::symlink_metadata(path)).or_else(|error| {
                match error.kind() {
                    std::io::ErrorKind::NotADirectory => Ok(None),
                    _ => Err(error),
                }
            })?;
        Ok(Self(metadata.map(|file| file.modified().map(|time| (file.len(), time))).transpose()?))
    }
}

pub struct CheckoutMonitor {
    stamps: BTreeMap<String, FileStamp>,
    changed_paths: BTreeSet<String>,
    /// The requests whose files had no uncommitted edits since `stamps` last changed.
    cleared_requests: BTreeSet<String>,
}

impl CheckoutMonitor {
    pub fn new(run: &Run, checkout: &Tree) -> Result<Self> {
        Ok(Self {
            stamps: read_stamps(run, checkout)?,
            changed_paths: BTreeSet::new(),
            cleared_requests: BTreeSet::new(),
        })
    }
}

impl WorktreeManager {
    /// Warns of files that changed in the checkout. An agent's write cannot be told from the user's.
    pub fn report_checkout_writes(&self, ticket: &Ticket) -> Result<()> {
        let mut monitor = lock_mutex(&self.checkout_monitor);
        let stamps = read_stamps(&self.run, &self.checkout)?;
        let paths: BTreeSet<&String> = stamps.keys().chain(monitor.stamps.keys()).collect();
        let mut changed = Vec::new();
        for path in paths {
            // A file that was only committed is no longer listed, and has the same stamp.
            if monitor.stamps.get(path) != Some(&FileStamp::read(&self.checkout.top.join(path))?) {
                changed.push(path.clone());
            }
        }
        self.add_warnings((!changed.is_empty()).then(|| format!(
            "{} changed in your checkout while {ticket} ran; unless you did that, an agent wrote outside its worktree, and that is not part of the run's work",
            text::join_truncated(&changed, 5)
        )));
        if !changed.is_empty() {
            monitor.cleared_requests.clear();
        }
        monitor.changed_paths.extend(changed);
        monitor.stamps = stamps;
        Ok(())
    }

    pub fn list_checkout_writes(&self) -> Vec<String> {
        lock_mutex(&self.checkout_monitor).changed_paths.iter().cloned().collect()
    }

    /// Asks about uncommitted edits and undeliverable submodules in the files of requests that have yet to start.
    pub fn find_conflicting_edits(&self, state: &MailboxState) -> Result<Option<Question>> {
        let waiting =
            state.requests().iter().filter(|request| request.status == RequestStatus::Requested);
        let waiting: BTreeSet<String> = waiting.map(|request| request.id.to_string()).collect();
        if waiting.is_subset(&lock_mutex(&self.checkout_monitor).cleared_requests) {
            return Ok(None);
        }
        let question = find_conflicting_edits(&self.run, &self.checkout, state)?;
        if question.is_none() {
            lock_mutex(&self.checkout_monitor).cleared_requests = waiting;
        }
        Ok(question)
    }
}

/// Of the uncommitted files, and of `.env*`. Editors and servers change other ignored files.
fn read_stamps(run: &Run, checkout: &Tree) -> Result<BTreeMap<String, FileStamp>> {
    let status = ["status", "--porcelain", "-z", "--no-renames", "-uall", "--ignored=matching"];
    let entries = checkout.build_command(&status).read_entries()?;
    let is_monitored = |entry: &&String| !entry.starts_with("!! ") || entry.contains(".env");
    let paths = entries.iter().filter(is_monitored).filter_map(|entry| entry.get(3..));
    let paths =
        paths.filter(|path| !path.ends_with('/') && !is_managed(run, &checkout.top.join(path)));
    paths.map(|path| Ok((path.to_owned(), FileStamp::read(&checkout.top.join(path))?))).collect()
}

pub fn find_conflicting_edits(
    run: &Run,
    checkout: &Tree,
    state: &MailboxState,
) -> Result<Option<Question>> {
    let tasks = state.assignment.as_ref().map(|plan| plan.tasks_by_id()).unwrap_or_default();
    // Work that was done in place, before there were worktrees, may be uncommitted too.
    let requests = state.requests().iter().filter(|request| {
        request.qc_of.is_none()
            && (request.status == RequestStatus::Requested || !run.has_worktrees())
    });
    let mut globs: Vec<String> = Vec::new();
    for request in requests {
        let own_tasks = request.tasks.iter().filter_map(|id| tasks.get(id.as_str()));
        globs.extend(own_tasks.flat_map(|task| &task.touches).chain(&request.touches).cloned());
    }
    // That stands for a task which names no files.
    globs.retain(|glob| glob != "**");
    if globs.is_empty() {
        return Ok(None);
    }
    // A plan in a subdirectory may name its files from there, or from the workdir.
    if let Some(subdirectory) = &run.manifest.subdirectory {
        globs.extend(globs.clone().iter().map(|glob| format!("{subdirectory}/{glob}")));
    }
    let workdir = paths::to_stored_path(&checkout.top, &run.checkout_dir());
    let prefix = if workdir == "." { String::new() } else { workdir + "/" };
    let from_top: Vec<String> = globs.iter().map(|glob| format!("{prefix}{glob}")).collect();
    if let Some(question) = submodule::find_undeliverable(checkout, "", &from_top)? {
        return Ok(Some(question));
    }
    let mut edits = list_user_edits(run, checkout)?;
    edits.retain(|path| overlap::any_may_overlap(&globs, std::slice::from_ref(path)));
    if !edits.is_empty() {
        // Edits within a submodule were compared file by file above.
        for submodule in submodule::list_submodules(checkout, checkout)? {
            edits.retain(|path| format!("{prefix}{path}") != submodule.path);
        }
    }
    let text = format!(
        "uncommitted edits in {} are in a task's files, and its worktree would not have them; commit them and launch again, or add --in-place",
        text::join_truncated(&edits, 5)
    );
    Ok((!edits.is_empty()).then(|| Question::new(text, ["git status".to_owned()])))
}

pub fn describe_uncommitted(run: &Run, checkout: &Tree) -> Result<Option<String>> {
    let edits = list_user_edits(run, checkout)?;
    Ok((!edits.is_empty()).then(|| {
        format!("jobs will not see uncommitted files: {}", text::join_truncated(&edits, 5))
    }))
}

/// With no commit there can be no worktree, and jobs would work on the only copy of each file.
pub fn require_nothing_to_lose(run: &Run, checkout: &Tree) -> Result<()> {
    let files =
        list_user_edits(run, checkout).map_err(|error| error.with_hint("or add --in-place"))?;
    if files.is_empty() {
        return Ok(());
    }
    let files = text::join_truncated(&files, 5);
    let cause = format!("git has no commit yet, so jobs would work on your only copy of {files}");
    Err(Error::new(ErrorKind::NeedsUser, cause)
        .with_hint("commit your files and launch again, or add --in-place"))
}

/// Asks before a run gets worktrees while another driver's agent works on uncommitted files. Its
/// result would be judged against a worktree that lacks them.
pub fn find_foreign_claim(
    run: &Run,
    checkout: &Tree,
    state: &MailboxState,
) -> Result<Option<Question>> {
    let claim = state.requests().iter().find(|request| request.status == RequestStatus::Dispatched);
    let Some(claim) = claim else { return Ok(None) };
    let (ticket, edits) = (run.make_ticket(claim), list_user_edits(run, checkout)?);
    let text = format!(
        "{ticket} is in flight in your checkout, and a worktree would not have the uncommitted {}; launch again after its result, or add --in-place; if its agent has stopped",
        text::join_truncated(&edits, 5)
    );
    Ok((!edits.is_empty()).then(|| Question::new(text, [format!("pyr-request release {ticket}")])))
}

/// The uncommitted files in the run's workdir, relative to it.
pub fn list_user_edits(run: &Run, checkout: &Tree) -> Result<Vec<String>> {
    let workdir = run.checkout_dir();
    let files = checkout.list_uncommitted()?.into_iter().map(|path| checkout.top.join(path));
    let files = files.filter(|path| path.starts_with(&workdir) && !is_managed(run, path));
    Ok(files.map(|path| paths::to_stored_path(&workdir, &path)).collect())
}

/// The run has its own copy of the plan, and briefs contain the pool's personas.
fn is_managed(run: &Run, path: &Path) -> bool {
    path.starts_with(&run.root.path)
        || path.strip_prefix(run.checkout_dir()).is_ok_and(snapshot::is_excluded)
        || run.manifest.plan.as_ref().is_some_and(|plan| run.checkout_dir().join(plan) == path)
}
