//! Starting or resuming a run's worktrees, or deciding that it works in place.

use std::{
    path::Path,
    sync::{Arc, Mutex},
};

use super::{
    ManagerState, WorktreeManager, commit, dirty, get_worker_prefix, in_place, location,
    provision::Provisioner, store_record, submodule,
};
use crate::{
    base::{
        error::{Error, Result},
        git::{self, worktree::Tree},
        paths, text,
    },
    format::launch::format_setup_consent,
    format::request::RequestStatus,
    format::worktrees::{self, SHARED_WORKTREE, WorktreeRecord},
    launch::{host, recovery::LauncherLock, slot::SlotPool},
    mailbox::{root::PyramidRoot, run::Run, state::MailboxState},
    schedule::question::Question,
};

pub struct WorktreeOptions {
    pub in_place: bool,
    pub setup_command: Option<String>,
    /// Whether to move the run's work onto rewritten history.
    pub rebase: bool,
    pub no_merge: bool,
}

impl WorktreeOptions {
    /// `launch.setup` applies if `typed_setup` is `None`, and needs the user's consent.
    pub fn new(
        root: &PyramidRoot,
        in_place: bool,
        typed_setup: Option<String>,
        rebase: bool,
    ) -> Result<Self> {
        let configured =
            root.config.launch.setup.clone().filter(|_| typed_setup.is_none() && !in_place);
        configured
            .iter()
            .try_for_each(|command| host::require_trust(root, &format_setup_consent(command)))?;
        Ok(Self { in_place, setup_command: typed_setup.or(configured), rebase, no_merge: false })
    }
}

impl WorktreeManager {
    /// Creates `worktrees.json` if `run` is to have worktrees and has none yet. While this returns
    /// a question, the user may still commit, or choose `--in-place`.
    pub fn begin_run(
        run: &Run,
        options: &WorktreeOptions,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Question>> {
        let workdir = run.checkout_dir();
        let top = git::find_repository(&workdir)?;
        let is_new = run.manifest.is_planned() && run.is_open() && !run.has_worktrees();
        let require_mergeable =
            |reason: &str| match options.no_merge && run.is_open() && !run.has_worktrees() {
                true => Err(Error::input(format!("--no-merge needs worktrees, but {reason}"))),
                false => Ok(None),
            };
        let Some(checkout) = top.filter(|_| is_new).map(Tree::new) else {
            return require_mergeable("this is not a planned run in a git repository");
        };
        let (head, relative_workdir) =
            (checkout.resolve_revision("HEAD")?, paths::to_stored_path(&checkout.top, &workdir));
        let reason = match head {
            _ if options.in_place => None,
            _ if in_place::has_marker(run)? => Some("this run began in place, and continues there"),
            _ if checkout.top != workdir && checkout.is_ignored(&workdir)? => {
                Some("git ignores this directory, so the work is done in place")
            }
            None => {
                dirty::require_nothing_to_lose(run, &checkout)?;
                Some("git has no commit yet, so the work is done in place")
            }
            Some(base) => {
                let branch = checkout.get_branch()?;
                let record = WorktreeRecord {
                    branch,
                    base,
                    relative_workdir,
                    no_merge: options.no_merge,
                    ..Default::default()
                };
                return create_record(run, &checkout, record, warnings);
            }
        };
        reason.map(require_mergeable).transpose()?;
        warnings.extend(reason.map(String::from));
        in_place::write_marker(run).map(|()| None)
    }

    /// `None` if the run's work is done in the checkout. Reloads `run` if its worktrees have moved.
    pub fn open(
        run: &mut Run,
        setup_command: Option<String>,
        slot_pool: &Arc<SlotPool>,
    ) -> Result<Option<Self>> {
        let Some(mut record) = run.worktrees.clone() else { return Ok(None) };
        let workdir = run.checkout_dir();
        let mut checkout = Tree::new(git::find_top_level(&workdir)?.ok_or_else(|| {
            Error::input(format!(
                "run {} has worktrees, but {} is not in a git repository",
                run.id,
                workdir.display()
            ))
        })?);
        match &record.location {
            Some(old) if old.checkout == checkout.top => {}
            Some(old) => {
                record.location = Some(location::relocate(run, &checkout, old)?);
                store_record(run, &record)?;
            }
            None => assign_legacy_worktrees(run, &checkout, &mut record)?,
        }
        run.worktrees = Some(record.clone());
        checkout.may_have_submodules =
            !submodule::list_submodules(&checkout, &checkout)?.is_empty();
        let manager = Self {
            directory: run.get_worktree_directory(),
            provisioner: Provisioner::new(run, &checkout, setup_command)?,
            checkout_monitor: Mutex::new(dirty::CheckoutMonitor::new(run, &checkout)?),
            run: run.clone(),
            checkout,
            slot_pool: slot_pool.clone(),
            base_check: Default::default(),
            state: Mutex::new(ManagerState { record, ..Default::default() }),
            warnings: Mutex::default(),
        };
        for name in manager.list_worktrees()? {
            let top = manager.directory.join(name);
            if paths::is_file(&top.join(".git"))? {
                manager.checkout.relink_worktree(&top)?;
            }
        }
        Ok(Some(manager))
    }

    /// Makes a launch ready to start jobs, unless it returns a question. With `in_place`, this
    /// manager must not be used afterwards.
    pub fn prepare_launch(&self, options: &WorktreeOptions) -> Result<Option<Question>> {
        if options.in_place {
            return self.switch_to_in_place().map(|()| None);
        }
        if options.no_merge && !self.get_record().no_merge {
            self.update_record(|record| record.no_merge = true)?;
        }
        crate::engine::checks::cache::discard_failures(&self.run)?;
        if self.get_record().delivery.is_some() {
            return Ok(None);
        }
        if self.run.is_open() {
            commit::require_valid_template(&self.run)?;
            commit::require_signing(&self.checkout)?;
        }
        if let Some(question) = self.check_user_history(options.rebase)? {
            return Ok(Some(question));
        }
        self.follow_user_branch()?;
        // The scheduler reads the shared worktree to tell whether a pass is stale.
        if self.has_merged_work()? {
            self.enter_worktree(SHARED_WORKTREE, &self.get_run_branch())?;
        }
        Ok(None)
    }
}

/// Removes the worktrees of a run that has ended, after saving whatever only they hold. Returns
/// warnings.
pub fn remove_worktrees(run: &Run) -> Result<Vec<String>> {
    if !run.has_worktrees() {
        return Ok(Vec::new());
    }
    let (_launcher_lock, slot_pool) = (LauncherLock::acquire(run)?, SlotPool::new(&run.root));
    let Some(manager) = WorktreeManager::open(&mut run.clone(), None, &slot_pool)? else {
        return Ok(Vec::new());
    };
    manager.remove_all_worktrees(true)?;
    let mut branches = manager.checkout.list_branches(&manager.get_run_branch())?;
    branches.extend(manager.checkout.list_branches(&get_worker_prefix(run))?);
    manager.add_warnings(branches.iter().map(|branch| format!("the branch {branch} remains")));
    Ok(manager.take_warnings())
}

fn create_record(
    run: &Run,
    checkout: &Tree,
    mut record: WorktreeRecord,
    warnings: &mut Vec<String>,
) -> Result<Option<Question>> {
    checkout.require_supported_version()?;
    let state = MailboxState::load(run)?;
    for find_question in [dirty::find_conflicting_edits, dirty::find_foreign_claim] {
        if let Some(question) = find_question(run, checkout, &state)? {
            return Ok(Some(question));
        }
    }
    for output in &run.manifest.outputs {
        if checkout.is_ignored(&run.checkout_dir().join(Path::new(output)))? {
            let cause = format!(
                "--output {output} is ignored by git and would not be merged from a worktree"
            );
            return Err(Error::input(cause).with_hint("add --in-place"));
        }
    }
    // A run of the same name may have been removed before all its work was merged.
    let run_branch = worktrees::get_run_branch(&run.id);
    let mut old_branches = checkout.list_branches(&run_branch)?;
    old_branches.extend(checkout.list_branches(&get_worker_prefix(run))?);
    for branch in &old_branches {
        if !checkout.contains_commit("HEAD", branch)? {
            let cause = format!(
                "cannot create worktrees for run {}: branch {branch} already exists and has unmerged commits",
                run.id
            );
            let mut error = Error::conflict(cause);
            if state.requests().iter().any(|request| request.status == RequestStatus::Completed) {
                let merge = format!("git merge {}", text::shell_quote(branch));
                error = error.with_hint(format!(
                    "finished tasks count as done even if your checkout lacks them: restore them with `{merge}`, or redo them with `pyr-request retry`"
                ));
            }
            return Err(error.with_hint("rename that branch, or add --in-place"));
        }
    }
    let deleted = old_branches.iter().try_for_each(|branch| checkout.delete_branch(branch));
    let created = deleted.and_then(|()| checkout.create_branch(&run_branch, &record.base));
    created.map_err(|error| error.with_hint("to work without branches, add --in-place"))?;
    warnings.extend(dirty::describe_uncommitted(run, checkout)?);
    record.location = Some(location::create_location(run, checkout)?);
    store_record(run, &record).map(|()| None)
}

/// Release 0.1.0 gave each worker a worktree of its own name, and recorded no assignments.
fn assign_legacy_worktrees(run: &Run, checkout: &Tree, record: &mut WorktreeRecord) -> Result<()> {
    let prefix = get_worker_prefix(run);
    let branches = checkout.list_branches(&prefix)?;
    for request in MailboxState::load_requests_only(run)?.requests() {
        if branches.contains(&format!("{prefix}/{}", worktrees::escape_for_ref(&request.id))) {
            record
                .assignments
                .entry(request.id.to_string())
                .or_insert_with(|| Some(request.id.to_string()));
        }
    }
    store_record(run, record)
}
