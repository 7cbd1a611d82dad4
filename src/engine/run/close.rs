//! Closes a run, and deletes a run that has ended.

use std::path::PathBuf;

use crate::{
    base::{
        durable,
        error::{Error, Result},
        file_system, paths, reporter,
    },
    format::{
        id,
        manifest::{Manifest, RunState},
        request::{Request, RequestStatus},
    },
    mailbox::{exclusion, run::Run, state::MailboxState, transaction::Transaction},
    memory::MemoryStore,
};

/// Closes `run` and returns the ids of the requests that were cancelled.
pub fn close_run(run: &Run) -> Result<Vec<String>> {
    let mut txn = Transaction::begin(run)?;
    // The commit point: nothing is added, claimed or finished after this.
    txn.write_manifest(Manifest { state: RunState::Closed, ..txn.run.manifest.clone() }, None)?;
    let state = MailboxState::load_requests_only(run)?;
    state.broken_files.iter().for_each(|broken| reporter::report_message(broken.error.to_string()));
    let open_requests = state.requests().iter().filter(|request| !request.status.is_terminal());
    let cancel = |request: &Request| {
        txn.update_request(
            request,
            &Request { status: RequestStatus::Cancelled, ..request.clone() },
            "cancelled",
        )?;
        Ok(request.id.to_string())
    };
    let cancelled = open_requests.map(cancel).collect();
    drop(txn);
    crate::engine::notes::extract_and_promote(run);
    cancelled
}

pub fn require_ended(run: &Run) -> Result<()> {
    if !run.reload()?.is_open() {
        return Ok(());
    }
    Err(Error::conflict(format!(
        "run {} is open, and only a run that has ended can be removed",
        run.id
    ))
    .with_hint(format!("show its status with: pyr-summarize --run {}", run.id)))
}

/// Deletes `run`. Its `kept/` directory may hold the only copy of a file, so it is moved and its
/// new path returned.
pub fn remove_run(run: &Run) -> Result<Option<PathBuf>> {
    let root = &run.root;
    let lock = root.acquire_lock()?;
    require_ended(run)?;
    MemoryStore::new(root).archive_run_notes(&run.id, &run.path, &lock)?;
    let mut backup_directory = None;
    if paths::exists(&run.get_backup_directory())? {
        let parent = root.path.join("kept");
        durable::create_directory(&parent)?;
        exclusion::exclude_temporary(&parent)?;
        let path = id::find_unused_path(&run.id, |name| parent.join(name))?;
        durable::rename(&run.get_backup_directory(), backup_directory.insert(path))?;
    }
    // Renamed first, so that a crash leaves no partial run.
    durable::create_directory(&root.staging_dir())?;
    let removal_dir = tempfile::Builder::new().prefix("removed-").tempdir_in(root.staging_dir())?;
    file_system::rename(&run.path, &removal_dir.path().join(run.id.as_str()))
        .map_err(|error| Error::io(format!("cannot remove {}: {error}", run.path.display())))?;
    durable::sync_directory(&root.runs_dir())?;
    drop(lock);
    removal_dir.close()?;
    Ok(backup_directory)
}
