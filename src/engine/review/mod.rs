//! A person's part in a review: starting one, waiving and retrying.

pub mod audit;
pub mod early_checks;
pub mod evidence_writer;
pub mod examine;

use std::path::PathBuf;

use super::{
    dispatch::reconcile,
    request::attempt,
    run::{
        create,
        options::{InitOptions, RunSource},
    },
};
use crate::{
    base::{
        error::{Error, Result},
        paths, time,
    },
    format::{id, ledger::LedgerEvent, manifest::RunState, role::Role},
    mailbox::{root::PyramidRoot, run::Run, state::MailboxState, transaction::Transaction},
    qc::ledger::{Ledger, LedgerFinding},
    schedule::{
        chain::{ChainState, RequestChain},
        decide::StateChange,
        review::{self, ReviewState},
        review_parts,
        run_graph::RunGraph,
    },
    view::{RunView, evidence::partition},
};

/// Starts a review of `paths`, or of the whole working tree if empty. Returns the run and the next
/// step's id.
pub fn start_review(
    root: &PyramidRoot,
    run: Option<Run>,
    paths: &[PathBuf],
) -> Result<(Run, String)> {
    for path in paths {
        fs_err::metadata(path).map_err(Error::from_user_path)?;
    }
    let run = match run.filter(|run| run.manifest.state != RunState::Closed) {
        Some(run) => run,
        None => create::init_run(root, &RunSource::Review, &InitOptions::default())?.0,
    };
    let mut paths: Vec<String> =
        paths.iter().map(|path| paths::to_stored_path(&run.checkout_dir(), path)).collect();
    paths.sort();
    paths.dedup();
    if paths.iter().any(|path| path == ".") {
        paths.clear();
    }
    // This runs git, so it precedes the lock.
    let parts = {
        let view = RunView::load(&run)?;
        let graph = view.build_graph();
        let may_split = review_parts::may_split(&graph, &resolve_scope(&graph, &paths));
        if may_split { partition::partition_work(&run, &view.state)? } else { Vec::new() }
    };
    let mut txn = Transaction::begin(&run)?;
    let mut state = MailboxState::load(&txn.run)?;
    state.require_readable()?;
    let graph = RunGraph::build(&state, time::now());
    let scope = resolve_scope(&graph, &paths);
    let is_unfinished =
        |chain: &RequestChain| chain.first.qc_of.is_none() && !graph.has_ended(chain);
    if run.manifest.is_planned() && paths.is_empty() && graph.chains.iter().any(is_unfinished) {
        return Err(Error::conflict(format!("the work of run {} is not complete", run.id))
            .with_hint(format!("continue with: {}", run.format_next_command())));
    }
    let steps = match (graph.compute_review_state(&scope), graph.review_steps.get(scope.as_str())) {
        (ReviewState::Passed, _) | (_, None) if parts.is_empty() => {
            vec![review::build_step_request(&graph, &scope, Role::Reviewer, &paths)]
        }
        (ReviewState::Passed, _) | (_, None) => review_parts::build_part_requests(&graph, &parts),
        (_, Some(steps)) => {
            return Ok((run, graph.chains[steps[steps.len() - 1]].last_request().id.to_string()));
        }
    };
    super::steering::ensure_open(&mut txn)?;
    let id = steps[0].0.id.clone();
    reconcile::apply_change(&mut txn, &mut state, StateChange::Create(steps))?;
    Ok((run, id.into()))
}

/// Returns the existing scope for `paths`, or a new scope name.
fn resolve_scope(graph: &RunGraph, paths: &[String]) -> String {
    if paths.is_empty() {
        return review::ReviewScope::Run.as_str().into();
    }
    let scopes = review::list_scopes(graph);
    match scopes.iter().find(|scope| review::get_scope_paths(graph, scope) == paths) {
        Some(scope) => (*scope).to_owned(),
        None => id::find_unused_id("files", |name| {
            scopes.contains(&name) || graph.get_chain(name).is_some()
        }),
    }
}

pub fn waive_finding(run: &Run, finding_number: u32, reason: &str) -> Result<()> {
    let txn = Transaction::begin(run)?;
    let mut state = load_complete_state(&txn)?;
    let ledger = Ledger::from_events(&state.events);
    let finding = require_finding(run, &ledger, finding_number)?;
    if finding.waiver.is_some() {
        return Ok(());
    }
    require_open_finding(&txn, finding)?;
    if let Some(check) = &finding.check {
        return Err(Error::conflict(format!(
            "Q{finding_number} closes only when `{check}` passes"
        ))
        .with_hint(format!(
            "have it fixed with: pyr-qc retry Q{finding_number} --note TEXT --run {}",
            run.id
        ))
        .with_hint(
            "if the check itself is wrong, the user can replace it: pyr-init --update --check CMD",
        ));
    }
    state.events.push(LedgerEvent::Waive { finding: finding_number, why: reason.into() });
    txn.write_ledger(&state.events)
}

/// Resumes a review after a limit or a cancelled step, passing `note` to later agents.
pub fn retry_review(run: &Run, finding_number: Option<u32>, note: &str) -> Result<()> {
    let mut txn = Transaction::begin(run)?;
    let state = load_complete_state(&txn)?;
    let graph = RunGraph::build(&state, time::now());
    if let Some(finding_number) = finding_number {
        require_open_finding(&txn, require_finding(run, &graph.ledger, finding_number)?)?;
    } else if graph.review_steps.is_empty() {
        return Err(Error::conflict(format!("no review has begun in run {}", run.id)));
    }
    txn.run.require_open()?;
    let event = LedgerEvent::Retry { finding: finding_number, note: note.into() };
    if state.events.last() != Some(&event) {
        txn.write_ledger(&[state.events.as_slice(), &[event]].concat())?;
    }
    let latest =
        graph.review_steps.values().filter_map(|steps| Some(&graph.chains[*steps.last()?]));
    for chain in latest.filter(|chain| {
        matches!(chain.state, ChainState::Failed | ChainState::Cancelled | ChainState::Skipped)
    }) {
        let mut reissued = chain.last_request().clone();
        reissued.start_new_attempt();
        attempt::update_and_archive(&mut txn, chain.last_request(), &reissued, "retried")?;
    }
    Ok(())
}

/// Loads the state, and fails if a run file is broken: rewriting a partly read ledger would lose
/// events.
pub(super) fn load_complete_state(txn: &Transaction) -> Result<MailboxState> {
    let state = MailboxState::load(&txn.run)?;
    state
        .broken_files
        .iter()
        .find(|broken| broken.id.is_none())
        .map_or(Ok(()), |b| Err(b.error.clone()))?;
    Ok(state)
}

fn require_finding<'a>(
    run: &Run,
    ledger: &'a Ledger,
    finding_number: u32,
) -> Result<&'a LedgerFinding> {
    ledger.get(finding_number).ok_or_else(|| {
        Error::input(format!("run {} has no finding Q{finding_number}", run.id))
            .with_hint(format!("list them with: pyr-qc list --run {}", run.id))
    })
}

fn require_open_finding(txn: &Transaction, finding: &LedgerFinding) -> Result<()> {
    if !finding.is_open() {
        return Err(Error::conflict(format!("{} is {}", finding.id(), finding.get_state_label())));
    }
    txn.run.require_open()
}
