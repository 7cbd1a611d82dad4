//! Applies the scheduler's state changes, without dispatching requests.

use std::collections::{HashMap, HashSet};

use crate::{
    base::{
        error::{ErrorKind, Result},
        reporter, text, time,
    },
    engine::{
        agents, derived, regroup,
        request::attempt,
        result::{submit, writer::ResultArgs},
        steering::approval,
    },
    format::{
        id::{RequestRef, Ticket},
        manifest::Manifest,
        request::{Request, RequestStatus},
    },
    mailbox::{
        request_file::{self, RequestFile},
        run::Run,
        state::MailboxState,
        transaction::Transaction,
    },
    schedule::{
        decide::{Decision, DeferredAction, SchedulerInputs, StateChange, compute_decision},
        run_graph::RunGraph,
    },
    view::{evidence::stale::Pass, inputs::load_scheduler_inputs},
};

/// A run with no pending changes, with its lock still held.
pub struct ReconciledRun {
    pub txn: Transaction,
    pub state: MailboxState,
    pub inputs: SchedulerInputs,
}

pub fn reconcile_run(run: &Run) -> Result<ReconciledRun> {
    let (mut fingerprints, mut executed) = (HashMap::new(), HashSet::new());
    let mut review_parts = None;
    loop {
        let mut txn = Transaction::begin(run)?;
        let mut state = MailboxState::load(&txn.run)?;
        let inputs = SchedulerInputs {
            fingerprints: fingerprints.clone(),
            review_parts: review_parts.clone(),
            ..load_scheduler_inputs(&txn.run, &state)?
        };
        let mut deferred = Vec::new();
        while txn.run.is_open() {
            let changes;
            Decision { changes, deferred, .. } =
                compute_decision(&RunGraph::build(&state, time::now()), &inputs);
            if changes.is_empty() {
                break;
            }
            // A change that was decided without an unreadable file may be wrong, as in its `seq`.
            state.require_readable()?;
            changes
                .into_iter()
                .try_for_each(|change| apply_change(&mut txn, &mut state, change))?;
        }
        deferred.extend(
            agents::has_pending_pool_updates(&txn.run, &state)
                .then_some(DeferredAction::UpdatePool),
        );
        deferred.retain(|action| executed.insert(action.clone()));
        if deferred.is_empty() {
            derived::refresh_index(&mut txn, &state);
            return Ok(ReconciledRun { txn, state, inputs });
        }
        drop(txn);
        for action in deferred {
            match action {
                DeferredAction::ValidateResult(id) => state
                    .get_request(&id)
                    .map_or(Ok(()), |request| collect_manual_result(run, request))?,
                DeferredAction::ProposePlan(id) => state
                    .get_request(&id)
                    .map_or(Ok(()), |planner| approval::propose_plan(run, planner))?,
                DeferredAction::UpdatePool => agents::update_pool(run, &state),
                DeferredAction::PartitionReview => {
                    review_parts =
                        Some(crate::view::evidence::partition::partition_work(run, &state)?)
                }
                DeferredAction::ComputeFingerprint(scope) => {
                    let fingerprint = find_valid_fingerprint(run, &state, &scope)?;
                    fingerprints.insert(scope, fingerprint.unwrap_or_else(|| "stale".into()));
                }
            }
        }
    }
}

/// The fingerprint of the pass of `scope`, if that holds in the run's workdir.
fn find_valid_fingerprint(run: &Run, state: &MailboxState, scope: &str) -> Result<Option<String>> {
    let run_graph = RunGraph::build(state, time::now());
    let Some(pass) = Pass::load(run, &run_graph, scope)? else { return Ok(None) };
    Ok(pass.list_stale_files(run)?.is_empty().then(|| pass.record.fingerprint.clone()))
}

/// Handles the tickets whose agents have returned: stores a manually written result, or fails the
/// attempt if there is none.
pub fn handle_returned_tickets(run: &Run, references: &[RequestRef]) -> Result<()> {
    let (mut returned, mut ignored) = (Vec::new(), Vec::new());
    for reference in references {
        reference.require_run(&run.id)?;
        let request = match RequestFile::load_if_exists(run, &reference.id) {
            Ok(file) => {
                file.ok_or_else(|| request_file::unknown_request_error(run, &reference.id))?.request
            }
            Err(error) if error.kind == ErrorKind::Io => return Err(error),
            // The scheduler reports a broken file; continue with the other tickets.
            Err(_) => continue,
        };
        match reference.attempt.unwrap_or(1) {
            attempt if attempt > request.attempt => {
                return Err(request_file::stale_ticket_error(run, &request, attempt));
            }
            attempt if attempt < request.attempt || request.status == RequestStatus::Requested => {
                ignored.push(reference.to_string())
            }
            _ => returned.extend(
                Some(request).filter(|request| request.status == RequestStatus::Dispatched),
            ),
        }
    }
    if !ignored.is_empty() {
        reporter::report_message(format!(
            "not a current ticket, and ignored: {}",
            text::join_truncated(ignored, 2)
        ));
    }
    returned.iter().try_for_each(|request| collect_manual_result(run, request))
}

fn collect_manual_result(run: &Run, request: &Request) -> Result<()> {
    let ticket = run.make_ticket(request);
    let cause = if submit::find_unsubmitted_result(run, request)?.is_none() {
        "returned with no result".to_owned()
    } else {
        match submit::put_manual_result(run, &ticket, &ResultArgs::default()) {
            Err(error) if error.kind == ErrorKind::BadInput => {
                format!("its result was refused: {error}; {}", error.hints.join("; "))
            }
            Err(error) if error.kind != ErrorKind::Io => {
                reporter::report_message(error.to_string());
                return Ok(());
            }
            done => return done,
        }
    };
    fail_attempt(run, &ticket, &cause)
}

/// Marks the attempt `ticket` failed, unless it has a result or was replaced.
pub fn fail_attempt(run: &Run, ticket: &Ticket, cause: &str) -> Result<()> {
    let mut txn = Transaction::begin(run)?;
    let before = RequestFile::load(run, &ticket.id)?.request;
    let is_active = matches!(before.status, RequestStatus::Dispatched | RequestStatus::Completed);
    if before.attempt != ticket.attempt() || !is_active || submit::is_finished(run, &before)? {
        return Ok(());
    }
    let error = Some(text::truncate_bytes(cause, 1_000).into());
    txn.update_request(
        &before,
        &Request { status: RequestStatus::Failed, error, ..before.clone() },
        "failed",
    )
}

pub fn apply_change(
    txn: &mut Transaction,
    state: &mut MailboxState,
    change: StateChange,
) -> Result<()> {
    match change {
        StateChange::Create(mut new) => {
            for ((request, _), seq) in new.iter_mut().zip(state.next_seq()..) {
                request.seq = Some(seq);
            }
            txn.create_requests(new.iter().map(|(request, body)| (request, body.as_str())))?;
            new.into_iter().for_each(|(request, _)| state.upsert_request(request, None));
        }
        StateChange::Update { request, event } => {
            let before = state.get_request(&request.id).expect("decided from this state");
            attempt::update_and_archive(txn, before, &request, event)?;
            state.upsert_request(*request, None);
        }
        StateChange::AdoptPlan(planner) => {
            state.assignment = Some(approval::adopt_plan(txn, state, &planner)?)
        }
        StateChange::AdoptSchedule(id) => {
            state.assignment = Some(regroup::adopt_schedule(txn, state, &id)?)
        }
        StateChange::SetRequestedRevision(revision) => {
            state.manifest = Manifest { requested_revision: revision, ..txn.run.manifest.clone() };
            txn.write_manifest(state.manifest.clone(), None)?;
        }
    }
    Ok(())
}
