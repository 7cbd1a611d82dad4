//! The gate: whether what the user would push has been reviewed to zero findings.

use super::{
    RunView,
    evidence::{self, committed, format_paths, stale::Pass},
};
use crate::{
    base::{
        error::{Error, Result},
        git, text,
    },
    mailbox::run::Run,
    qc::ledger::Ledger,
    schedule::{
        chain::RequestChain,
        review::{self, ReviewScope, ReviewState},
        run_graph::RunGraph,
    },
};

pub struct GateStatus {
    /// The reasons that the gate is closed. Empty if it is open.
    pub reasons: Vec<String>,
    pub ledger: Ledger,
}

/// Judges the user's checkout, or the commit that `revision` names. Takes no lock and changes nothing.
pub fn evaluate_gate(run: &Run, revision: Option<&str>) -> Result<GateStatus> {
    let commit = revision.map(|revision| require_commit(run, revision)).transpose()?;
    let view = RunView::load(run)?;
    let graph = view.build_graph();
    let mut reasons: Vec<String> =
        view.state.broken_files.iter().map(|broken| broken.error.to_string()).collect();
    let scopes = review::list_scopes(&graph);
    if scopes.is_empty() {
        reasons.push(format!("not reviewed; start a review with: pyr-qc start --run {}", run.id));
    }
    let is_unfinished =
        |chain: &&RequestChain| chain.first.qc_of.is_none() && !graph.has_ended(chain);
    let unfinished: Vec<&str> =
        graph.chains.iter().filter(is_unfinished).map(RequestChain::id).collect();
    let is_at_work = run.manifest.is_planned() && !unfinished.is_empty();
    if run.worktrees.as_ref().is_some_and(|record| record.delivery.is_some()) {
        reasons.push(format!(
            "the delivery is not verified; resume it with: {}",
            run.format_next_command()
        ));
    }
    if is_at_work {
        reasons.push(format!("the work is not complete: {}", text::join_truncated(unfinished, 5)));
    }
    for scope in scopes {
        let reason = match graph.compute_review_state(scope) {
            ReviewState::Passed => describe_staleness(run, &graph, scope, commit.as_deref())?,
            ReviewState::StepDue(_) if is_at_work => None,
            ReviewState::StepDue(role) => Some(format!("the next step is to {}", role.kind())),
            ReviewState::InProgress(id) => Some(format!("{id} has not finished")),
            ReviewState::Cancelled(id) => Some(format!("{id} was cancelled")),
            ReviewState::Stuck => Some("a finding is stuck".into()),
            ReviewState::NotConverging | ReviewState::VerificationLimitReached => {
                Some("the review is not converging".into())
            }
        };
        let prefix = if ReviewScope::from(scope) == ReviewScope::Run {
            String::new()
        } else {
            format!("{scope}: ")
        };
        let last_report = graph.ledger.get_history(scope).map(|history| &history.last_record);
        let voided = last_report.filter(|record| !record.changed.is_empty()).map(|record| {
            format!(
                "{} is no pass: {} changed during it",
                record.request,
                format_paths(&record.changed)
            )
        });
        reasons.extend(reason.into_iter().chain(voided).map(|reason| format!("{prefix}{reason}")));
    }
    // Until delivery, the uncommitted files of the checkout are not the run's.
    if commit.is_none() && !is_at_work && (reasons.is_empty() || !run.has_worktrees()) {
        let files = committed::list_forgotten_files(&evidence::in_checkout(run), &graph)?;
        if !files.is_empty() {
            let paths = format_paths(&files);
            reasons.push(format!("uncommitted: the run's commits lack {paths}; commit them"));
        }
    }
    Ok(GateStatus { reasons, ledger: graph.ledger })
}

fn require_commit(run: &Run, revision: &str) -> Result<String> {
    git::resolve_commit(&run.checkout_dir(), revision)?.ok_or_else(|| {
        Error::input(format!(
            "--commit `{revision}` names no commit in {}",
            run.checkout_dir().display()
        ))
    })
}

fn describe_staleness(
    run: &Run,
    graph: &RunGraph,
    scope: &str,
    commit: Option<&str>,
) -> Result<Option<String>> {
    let Some(pass) = Pass::load(run, graph, scope)? else { return Ok(None) };
    let files = match commit {
        Some(commit) => pass.list_unreviewed_files(commit)?,
        None => pass.list_stale_files(&evidence::in_checkout(run))?,
    };
    if files.is_empty() {
        return Ok(None);
    }
    let paths = format_paths(&files);
    if let Some(commit) = commit {
        return Ok(Some(format!("commit {commit:.12} differs from the reviewed tree in {paths}")));
    }
    let arguments: String =
        pass.paths.iter().map(|p| format!(" {}", text::shell_quote(p))).collect();
    let command = match run.is_open() {
        true => run.format_next_command(),
        false => format!("pyr-qc start{arguments} --run {}", run.id),
    };
    // A review in a worktree sees only commits, so repeating it would not open the gate.
    if pass.evidence.in_worktree && !run.has_worktrees() {
        let uncommitted = committed::list_uncommitted(&run.root, &run.checkout_dir())?;
        let unseen: Vec<String> =
            files.into_iter().filter(|f| uncommitted.contains_key(f)).collect();
        if !unseen.is_empty() {
            let paths = format_paths(&unseen);
            return Ok(Some(format!(
                "stale: uncommitted changes to {paths} were not reviewed; stash them, or commit them and review again: {command}"
            )));
        }
    }
    Ok(Some(match run.has_worktrees() {
        true => format!(
            "stale: the checkout differs from the reviewed branch in {paths}; merge that branch, or if you have, review again: {command}"
        ),
        false => {
            format!("stale: {paths} changed after the pass; review it again: {command}")
        }
    }))
}
