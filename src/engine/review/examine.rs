//! Compares a report's tree at its claim, at its `put`, and after the checks.

use std::{collections::BTreeMap, path::Path};

use super::{
    early_checks::EarlyChecks,
    evidence_writer::{write_evidence, write_json},
};
use crate::{
    base::{
        error::{Error, Result, ignore_not_found},
        git::entries::{self, Entries},
        input, overlap, paths,
    },
    format::{request::Request, role::Role},
    mailbox::{run::Run, transaction::Transaction},
    qc::{
        report::{self, Conclusion},
        snapshot::{self, FileSnapshot},
        validate::CheckResult,
    },
    schedule::{review, run_graph::RunGraph},
    view::{
        checks,
        evidence::{
            Evidence, Rewrite, byproduct::ByproductFilter, format_paths, get_file_name,
            get_pending_report_path, list_entries, read_json,
        },
    },
};

/// The extension of the snapshot taken at the claim.
const CLAIM: &str = "claim.json";
/// The extension of the list of edits at the last `put`.
const REPORTED: &str = "reported.json";

/// Records what the agent of `request` is given, once. Reads every file, so hold no lock.
pub fn record_claim(run: &Run, request: &Request) -> Result<()> {
    let name = get_file_name(&request.id, request.attempt, CLAIM);
    if !request.is_report() || paths::exists(&run.path.join(&name))? {
        return Ok(());
    }
    let snapshot = checks::take_snapshot(run, &request.context)?;
    // If this process is killed before it syncs the directory, the lock's next holder does.
    let _txn = Transaction::begin(run)?;
    write_json(run, &name, &snapshot)
}

/// The tree at the `put` of a report, before the checks.
pub struct Examination<'a> {
    run: &'a Run,
    run_graph: &'a RunGraph<'a>,
    request: &'a Request,
    claimed: Option<FileSnapshot>,
    submitted: FileSnapshot,
    working: Entries,
    committed: Entries,
    /// Left by earlier checks of this loop, or drafts of reports.
    earlier_outputs: BTreeMap<String, String>,
    earlier_rewrites: BTreeMap<String, Rewrite>,
    /// The files that changed since the claim.
    edited: Vec<String>,
    /// The checks' results, if all of them passed on this tree when the brief was opened.
    pub early_passes: Option<Vec<CheckResult>>,
}

/// What the tree says about a report once the checks have run.
#[derive(Default)]
pub struct TreeChanges {
    pub fingerprint: String,
    pub edited: Vec<String>,
    pub rewritten_by_checks: Vec<String>,
    /// Those of them that the checks rewrote in the same way last time, in a worktree since reset.
    pub rewritten_again: Vec<String>,
    /// Whether the tree at the claim is known. An earlier release did not record it.
    pub is_claim_known: bool,
}

impl TreeChanges {
    /// Whether the tree was the same at the claim, at the `put` and after the checks.
    pub fn is_unchanged(&self) -> bool {
        self.is_claim_known && self.edited.is_empty() && self.rewritten_by_checks.is_empty()
    }
}

impl<'a> Examination<'a> {
    pub fn begin(run: &'a Run, run_graph: &'a RunGraph<'a>, request: &'a Request) -> Result<Self> {
        let (scope, workdir) =
            (request.qc_of.as_deref().unwrap_or_default(), run.resolve_workdir());
        let last_report = run_graph.ledger.get_history(scope).map(|history| &history.last_record);
        let earlier =
            last_report.map(|record| Evidence::load(run, record)).transpose()?.unwrap_or_default();
        let mut examination = Self {
            run,
            run_graph,
            request,
            claimed: read_json(run, &get_file_name(&request.id, request.attempt, CLAIM))?,
            submitted: checks::take_snapshot(run, review::get_scope_paths(run_graph, scope))?,
            working: list_entries(&run.root, &workdir, None)?,
            committed: list_entries(&run.root, &workdir, Some("HEAD"))?,
            earlier_outputs: earlier.check_outputs,
            earlier_rewrites: earlier.rewrites,
            edited: Vec::new(),
            early_passes: None,
        };
        if let Some(early_checks) = EarlyChecks::load(run, request)? {
            examination.earlier_outputs.extend(early_checks.outputs.clone());
            let fingerprint = examination.submitted.get_fingerprint();
            examination.early_passes = early_checks.into_passes(run, &fingerprint);
        }
        let mut edited = if examination.is_in_worker_worktree() {
            // The claim could not know this worktree, but the worker's files are committed in it.
            examination.claimed = None;
            entries::list_differences(&examination.committed, &examination.working)
        } else {
            let claimed = examination.claimed.as_ref();
            claimed
                .map(|claimed| examination.submitted.list_changes_since(claimed))
                .unwrap_or_default()
        };
        let drafts: Vec<String> =
            edited.extract_if(.., |path| examination.is_report_draft(path)).collect();
        for path in drafts {
            let id = examination.submitted.get_id(&path).unwrap_or_default().to_owned();
            examination.earlier_outputs.insert(path, id);
        }
        // An agent that runs the checks itself rewrites their outputs; `finish` judges those.
        let filter = examination.build_filter(&examination.earlier_outputs);
        edited.retain(|path| {
            examination.is_in_scope(path)
                && !filter.is_byproduct(path)
                && !examination.earlier_outputs.contains_key(path)
        });
        examination.edited = edited;
        Ok(examination)
    }

    /// Records the edits. Fails the first time that a verifier submits with them, so that it can
    /// revert them.
    pub fn report_edits_once(&self) -> Result<()> {
        let name = self.get_reported_file_name();
        if self.edited.is_empty() {
            ignore_not_found(fs_err::remove_file(self.run.path.join(name)))?;
            return Ok(());
        } else if read_json(self.run, &name)?.as_ref() == Some(&self.edited) {
            return Ok(());
        }
        write_json(self.run, &name, &self.edited)?;
        if self.request.role() != Role::Verifier {
            return Ok(());
        }
        let edited = format_paths(&self.edited);
        let error = Error::input(format!("changed since this verification was claimed: {edited}"))
            .with_hint("if you made these changes, revert them, list what they repaired as findings, and put again")
            .with_hint("otherwise put the same report again: its findings count, but not as a pass");
        let pending = get_pending_report_path(self.run, &self.request.id, self.request.attempt);
        Err(if paths::exists(&pending)? {
            input::add_saved_path_hint(error, &pending)
        } else {
            error
        })
    }

    /// Call after the checks. `may_pass` is whether the report would otherwise be a pass.
    pub fn finish(self, may_pass: bool) -> Result<TreeChanges> {
        let (run, request, workdir) = (self.run, self.request, self.run.resolve_workdir());
        let scope = request.qc_of.as_deref().unwrap_or_default();
        let checked = checks::take_snapshot(run, review::get_scope_paths(self.run_graph, scope))?;
        let rewrites = self.list_rewrites(&checked);
        let mut check_outputs = self.list_check_outputs(&checked);
        check_outputs.extend(self.list_volatile_files(&rewrites)?);

        let filter = self.build_filter(&check_outputs);
        let list_changes = |older: &FileSnapshot, newer: &FileSnapshot| {
            let mut changed = newer.list_changes_since(older);
            changed.retain(|p| self.is_in_scope(p) && !filter.allows_change(p, older, &checked));
            changed
        };
        let rewritten_by_checks = list_changes(&self.submitted, &checked);
        let mut rewritten_again = rewritten_by_checks.clone();
        rewritten_again.retain(|path| {
            rewrites.get(path).is_some_and(|now| self.earlier_rewrites.get(path) == Some(now))
        });
        let mut edited = self.edited.clone();
        edited
            .extend(self.claimed.iter().flat_map(|claimed| list_changes(claimed, &self.submitted)));
        // The agent did not put again, so its verdict may rest on edits that are gone by now.
        edited
            .extend(read_json::<Vec<_>>(run, &self.get_reported_file_name())?.unwrap_or_default());
        edited.sort();
        edited.dedup();

        self.submitted.save(&workdir, &run.snapshots_dir())?;
        let is_claim_known = self.claimed.is_some() || self.is_in_worker_worktree();
        let entries = (may_pass && !self.is_of_worker()).then_some(self.working);
        let in_worktree = workdir != run.checkout_dir();
        let evidence = Evidence { check_outputs, rewrites, entries, in_worktree };
        write_evidence(run, &request.id, request.attempt, &evidence)?;
        Ok(TreeChanges {
            fingerprint: self.submitted.get_fingerprint(),
            edited,
            rewritten_by_checks,
            rewritten_again,
            is_claim_known,
        })
    }

    /// The files that the checks created, now or for an earlier report of this loop.
    fn list_check_outputs(&self, checked: &FileSnapshot) -> BTreeMap<String, String> {
        let mut outputs = self.earlier_outputs.clone();
        outputs.retain(|path, id| self.submitted.get_id(path).is_none_or(|current| current == id));
        for path in checked.list_changes_since(&self.submitted) {
            // A verification follows a review that added a file, and sees that file.
            let is_from_reviewer = self.request.role() != Role::Verifier
                && self.claimed.as_ref().is_some_and(|claimed| claimed.get_id(&path).is_none());
            let is_new = self.submitted.get_id(&path).is_none() || is_from_reviewer;
            let is_output = self.earlier_outputs.contains_key(&path)
                || (is_new && !self.committed.contains_key(&path));
            if let Some(id) = checked.get_id(&path).filter(|_| is_output && self.is_in_scope(&path))
            {
                outputs.insert(path, id.to_owned());
            }
        }
        outputs
    }

    fn list_rewrites(&self, checked: &FileSnapshot) -> BTreeMap<String, Rewrite> {
        let build_rewrite = |path: String| {
            let (before, after) = (self.submitted.get_id(&path)?, checked.get_id(&path)?);
            Some((path, Rewrite { before: before.into(), after: after.into() }))
        };
        checked.list_changes_since(&self.submitted).into_iter().filter_map(build_rewrite).collect()
    }

    /// The outputs of checks that a worker ran before the review: data files that the run added,
    /// and that differ after every run of the checks. A formatter's output would be the same.
    fn list_volatile_files(
        &self,
        rewrites: &BTreeMap<String, Rewrite>,
    ) -> Result<BTreeMap<String, String>> {
        let filter = self.build_filter(&self.earlier_outputs);
        let is_volatile = |(path, now): &(&String, &Rewrite)| {
            self.earlier_rewrites.get(*path).is_some_and(|earlier| {
                now.after != earlier.after
                    && [&earlier.before, &earlier.after].contains(&&now.before)
            }) && filter.is_data_file(path)
        };
        let mut volatile: BTreeMap<String, String> = rewrites
            .iter()
            .filter(is_volatile)
            .map(|(path, rewrite)| (path.clone(), rewrite.after.clone()))
            .collect();
        if !volatile.is_empty() {
            let manifest = &self.run.manifest;
            let baseline =
                manifest.baseline.as_deref().or((!manifest.is_planned()).then_some("HEAD"));
            let list_commit =
                |commit| list_entries(&self.run.root, &self.run.resolve_workdir(), Some(commit));
            let project_files = baseline.map(list_commit).transpose()?.unwrap_or_default();
            volatile.retain(|path, _| !project_files.contains_key(path));
        }
        Ok(volatile)
    }

    /// Whether `path` is a file in which a reviewer wrote a report, rather than part of the work.
    fn is_report_draft(&self, path: &str) -> bool {
        let was_given = self.claimed.as_ref().is_some_and(|claimed| claimed.get_id(path).is_some());
        let states_verdict = |text: String| {
            text.to_lowercase().contains("verdict")
                && report::parse_report(&text).verdict != Conclusion::Unknown
        };
        (!was_given || self.earlier_outputs.contains_key(path))
            && !self.committed.contains_key(path)
            && Path::new(path).extension().is_none_or(|end| end == "md" || end == "txt")
            && snapshot::read_text_file(&self.run.resolve_workdir().join(path))
                .is_some_and(states_verdict)
    }

    fn is_of_worker(&self) -> bool {
        !review::can_become_stale(self.run_graph, self.request.qc_of.as_deref().unwrap_or_default())
    }

    fn is_in_worker_worktree(&self) -> bool {
        self.is_of_worker() && self.run.resolve_workdir() != self.run.checkout_dir()
    }

    /// In a shared checkout, other workers edit their own files during one worker's review.
    fn is_in_scope(&self, path: &str) -> bool {
        !self.is_of_worker()
            || self.run.job_dir.is_some()
            || self.request.touches.iter().any(|glob| overlap::glob_covers_file(glob, path))
    }

    fn build_filter<'f>(&'f self, outputs: &'f BTreeMap<String, String>) -> ByproductFilter<'f> {
        let (state, committed) = (self.run_graph.state, &self.committed);
        ByproductFilter { state, committed, check_outputs: outputs }
    }

    fn get_reported_file_name(&self) -> String {
        get_file_name(&self.request.id, self.request.attempt, REPORTED)
    }
}
