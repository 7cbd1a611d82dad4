//! A planner's plan as a file that the user can edit, and what `pyr-result accept` approves.

use crate::{
    base::{error::Result, reporter},
    engine::assignment,
    format::{manifest::Manifest, request::Request, tasks::Assignment},
    mailbox::{
        run::{Run, TASKS_FILE},
        state::MailboxState,
        transaction::Transaction,
    },
    schedule::{chain::RequestChain, run_graph::RunGraph},
    view::{
        approval::read_proposed_plan,
        plan_file::{PLANNER_PLAN_FILE, ParsedPlan},
    },
};

/// Distinct from `PLANNER_PLAN_FILE`, so that an edit can be detected.
const FIRST_COPY_NAME: &str = "plan-1.md";

/// Writes the result of `planner` to the editable file, where it awaits approval.
pub fn propose_plan(run: &Run, planner: &Request) -> Result<()> {
    let mut txn = Transaction::begin(run)?;
    let state = MailboxState::load(&txn.run)?;
    state.require_readable()?;
    let is_current = state.get_request(&planner.id).is_some_and(|r| r.attempt == planner.attempt);
    if !is_current || state.assignment.is_some() || txn.run.manifest.is_proposed(planner) {
        return Ok(());
    }
    write_editable_plan(&txn, planner, &assignment::read_planner_result(&txn.run, &planner.id)?)?;
    let proposed_plan = Some(format!("{}@{}", planner.id, planner.attempt));
    txn.write_manifest(Manifest { proposed_plan, ..txn.run.manifest.clone() }, None)
}

/// Stores the result of the request `planner_id` as the run's plan.
pub fn adopt_plan(txn: &Transaction, state: &MailboxState, planner_id: &str) -> Result<Assignment> {
    let planner = state.get_request(planner_id).expect("decided from this state");
    let parsed = if txn.run.manifest.is_proposed(planner) {
        let parsed = read_proposed_plan(&txn.run)?;
        parsed.plan.warnings.iter().for_each(reporter::report_message);
        parsed
    } else {
        let parsed = assignment::read_planner_result(&txn.run, planner_id)?;
        write_editable_plan(txn, planner, &parsed)?;
        parsed
    };
    assignment::store_first_revision(txn, state, &parsed, FIRST_COPY_NAME)
}

/// An earlier proposal may have the user's edits, so it is archived.
fn write_editable_plan(txn: &Transaction, planner: &Request, parsed: &ParsedPlan) -> Result<()> {
    let path = txn.run.path.join(PLANNER_PLAN_FILE);
    let existing = crate::base::error::ignore_not_found(fs_err::read(&path))?;
    if existing.is_some_and(|bytes| bytes != parsed.text.as_bytes()) {
        txn.archive_result(&path, "plan", planner.attempt.saturating_sub(1))?;
    }
    txn.write_file(PLANNER_PLAN_FILE, &parsed.text)
}

/// Approves the plan of `chain`, or keeps its work although a task has changed. Returns false if
/// neither was asked.
pub fn accept_pending(txn: &Transaction, graph: &RunGraph, chain: &RequestChain) -> Result<bool> {
    let (state, request) = (graph.state, chain.last_request());
    if !graph.is_work_done(chain) {
        return Ok(false);
    } else if state.manifest.require_approval && request.is_goal_planner(&state.manifest) {
        // An unreadable `tasks.json` must not be replaced.
        state.broken_files.first().map_or(Ok(()), |broken| Err(broken.error.clone()))?;
        if state.assignment.is_none() && state.manifest.requested_revision == 0 {
            txn.run.require_open()?;
            adopt_plan(txn, state, &request.id)?;
        }
        return Ok(true);
    }
    // Reloaded, because an earlier operand of the same command may have changed it.
    let Some(mut assignment) = txn.run.parse_file(TASKS_FILE, Assignment::parse)? else {
        return Ok(false);
    };
    let edit_count = assignment.task_edits.len();
    assignment.task_edits.retain(|edit| edit.request != request.id.as_str());
    if assignment.task_edits.len() == edit_count {
        return Ok(false);
    }
    txn.write_file(TASKS_FILE, &assignment.render()).map(|()| true)
}
