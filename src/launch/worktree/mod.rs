//! A planned run's worktrees: slots that workers take in turn, and a shared one for `pyr/RUN`.
//!
//! What is left to merge is derived from the run's files each time, so a crash skips no step.
//! Only `deliver` and `in_place` change the user's checkout.

mod assignment;
mod attribution;
mod backup;
mod base_check;
mod commit;
mod conflict;
mod deliver;
mod dirty;
mod git;
mod history;
mod in_place;
mod job_work;
mod lifecycle;
mod location;
mod merge;
mod open;
mod provision;
mod revert;
mod rollback;
mod squash;
mod submodule;
mod submodule_reset;

use std::{
    collections::{HashMap, HashSet},
    mem,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
};

pub use assignment::WorktreeAssignment;
pub use commit::convention;
pub use deliver::DeliveryOutcome;
pub use job_work::JobCommit;
pub use open::{WorktreeOptions, remove_worktrees};
pub use revert::revert_worker;

use super::slot::{Slot, SlotPool};
use crate::{
    base::{
        durable::{self, IfExists},
        error::Result,
        git::worktree::Tree,
        lock::lock_mutex,
    },
    format::worktrees::{self, SHARED_WORKTREE, WorktreeRecord},
    mailbox::run::{Run, WORKTREES_FILE},
    schedule::question::Question,
};

pub struct WorktreeManager {
    run: Run,
    checkout: Tree,
    /// The parent of the worktrees.
    directory: PathBuf,
    provisioner: provision::Provisioner,
    slot_pool: Arc<SlotPool>,
    base_check: base_check::BaseCheck,
    checkout_monitor: Mutex<dirty::CheckoutMonitor>,
    /// Never held while a hook, a check or a copy runs.
    state: Mutex<ManagerState>,
    warnings: Mutex<Vec<String>>,
}

#[derive(Default)]
struct ManagerState {
    record: WorktreeRecord,
    worktrees: HashMap<String, WorktreeState>,
    /// The workers that only a person can merge.
    merge_questions: HashMap<String, Question>,
}

#[derive(Default)]
struct WorktreeState {
    /// The ids of the requests whose jobs are in it.
    occupants: HashSet<String>,
    /// Its `$PYR_SLOT`, which stays the same because set-up may have written it into files.
    slot: Option<Slot>,
    is_slot_in_use: bool,
    /// Whether this launcher has left it clean and detached for the next worker.
    was_released: bool,
    /// Serialises git commands when a worker and its children share the worktree.
    git_lock: Arc<Mutex<()>>,
    /// The ignored files that were copied to `kept/`, as they were then.
    copied_files: HashMap<String, dirty::FileStamp>,
}

impl WorktreeManager {
    pub fn take_warnings(&self) -> Vec<String> {
        mem::take(&mut lock_mutex(&self.warnings))
    }

    fn add_warnings(&self, warnings: impl IntoIterator<Item = String>) {
        lock_mutex(&self.warnings).extend(warnings);
    }

    fn lock_state(&self) -> MutexGuard<'_, ManagerState> {
        lock_mutex(&self.state)
    }

    fn get_record(&self) -> WorktreeRecord {
        self.lock_state().record.clone()
    }

    fn update_record(&self, update: impl FnOnce(&mut WorktreeRecord)) -> Result<()> {
        let mut state = self.lock_state();
        let mut record = state.record.clone();
        update(&mut record);
        store_record(&self.run, &record)?;
        state.record = record;
        Ok(())
    }

    fn get_tree(&self, name: &str) -> Tree {
        // Smudging would download missing LFS content. `update_submodules` supplies what is local.
        let environment = vec![("GIT_LFS_SKIP_SMUDGE".into(), "1".into())];
        Tree { environment, ..Tree::new(self.directory.join(name)) }
    }

    /// The run's workdir within worktree `name`.
    fn get_workdir(&self, name: &str) -> PathBuf {
        let relative_workdir = &self.lock_state().record.relative_workdir;
        self.directory.join(name).join(relative_workdir).components().collect()
    }

    fn get_run_branch(&self) -> String {
        worktrees::get_run_branch(&self.run.id)
    }

    fn get_worker_branch(&self, worker: &str) -> String {
        format!("{}/{}", get_worker_prefix(&self.run), worktrees::escape_for_ref(worker))
    }

    /// Returns the conflicting files, and then changes nothing.
    fn merge_or_abort(&self, worktree: &Tree, revision: &str) -> Result<Vec<String>> {
        commit::merge_or_abort(&self.run, &self.checkout, worktree, revision)
    }

    fn is_occupied(&self, name: &str) -> bool {
        self.lock_state().worktrees.get(name).is_some_and(|state| !state.occupants.is_empty())
    }

    fn get_slot_number(&self, name: &str) -> Result<usize> {
        let mut state = self.lock_state();
        let slot = &mut state.worktrees.entry(name.into()).or_default().slot;
        let preferred = name.strip_prefix("slot-").and_then(|number| number.parse().ok());
        let minimum = if name == SHARED_WORKTREE { 0 } else { preferred.unwrap_or(1) };
        match slot {
            Some(slot) => Ok(slot.number),
            None => Ok(slot.insert(self.slot_pool.acquire_slot(minimum)?).number),
        }
    }
}

fn store_record(run: &Run, record: &WorktreeRecord) -> Result<()> {
    let json = serde_json::to_vec(record).map_err(std::io::Error::from)?;
    durable::write_atomic(
        &run.staging_dir(),
        &run.path.join(WORKTREES_FILE),
        &json,
        IfExists::Replace,
    )
}

fn get_worker_prefix(run: &Run) -> String {
    worktrees::get_worker_branch_prefix(&run.id)
}

fn get_backup_prefix(run: &Run) -> String {
    format!("pyr-kept/{}", worktrees::escape_for_ref(&run.id))
}
