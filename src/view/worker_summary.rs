//! Summarizes a worker, its continuations and its children in 100 words.

use std::path::Path;

use super::{RunView, commits};
use crate::{
    base::{
        error::{Result, ignore_not_found},
        paths, text,
    },
    format::request::{MAX_BODY_BYTES, Request, RequestStatus},
    mailbox::{request_file, result_file::ResultFile, run::Run},
    schedule::{
        chain::{ChainState, RequestChain},
        run_graph::RunGraph,
    },
};

const MAX_WORD_COUNT: usize = 100;
/// The last line of a generated summary, which may be overwritten.
const GENERATED_MARKER: &str = "<!--pyr-rollup-->";

pub fn is_manual_summary(path: &Path) -> Result<bool> {
    let Some(bytes) = ignore_not_found(fs_err::read(path))? else { return Ok(false) };
    // Generated summaries are not synced, so a power failure can leave one empty or zero-filled.
    let is_blank = bytes.iter().all(|&byte| byte == 0);
    Ok(!is_blank && !bytes.trim_ascii_end().ends_with(GENERATED_MARKER.as_bytes()))
}

/// Renders the content of `summaries/WORKER.md`.
pub fn render_summary_file<'p, 'a>(
    run: &Run,
    graph: &'p RunGraph<'a>,
    worker: &'p RequestChain<'a>,
) -> Result<String> {
    // The lock is held, so git is not run.
    let chains = commits::list_with_descendants(graph, worker);
    let ids: Vec<&str> =
        chains.iter().flat_map(|chain| chain.iter_requests()).map(|r| r.id.as_str()).collect();
    let records = commits::record::read_records(run)?
        .into_iter()
        .filter(|r| ids.contains(&r.request.as_str()));
    let hashes = records.map(|record| format!("{:.8}", record.hash)).collect();
    Ok(summarize_chains(run, graph, vec![worker], hashes)? + GENERATED_MARKER + "\n")
}

/// In a manually created run, the worker `name` may be only a label on requests, with its own
/// summary file.
pub fn summarize_worker(run: &Run, name: &str) -> Result<String> {
    let view = RunView::load(run)?;
    let graph = view.build_graph();
    if let Some(worker) = graph.get_chain(name) {
        let chains = commits::list_with_descendants(&graph, worker);
        let commits = commits::list_commits(run, &view.state)?;
        let commits = commits::select_effective_commits(&commits, &chains);
        let hashes = commits.iter().map(|commit| commit.get_short_hash().into()).collect();
        return summarize_chains(run, &graph, vec![worker], hashes);
    } else if paths::is_file(&run.summary_path(name))? {
        return text::read_file(&run.summary_path(name), MAX_BODY_BYTES);
    }
    let matching =
        graph.chains.iter().filter(|chain| chain.first.worker == name && chain.owner.is_none());
    match matching.rev().collect::<Vec<_>>() {
        chains if chains.is_empty() => Err(request_file::unknown_request_error(run, name)),
        chains => summarize_chains(run, &graph, chains, Vec::new()),
    }
}

/// Summarizes `chains` and their descendants. The status and tasks are those of the first chain.
/// The declared commits are shown if `hashes` is empty.
fn summarize_chains<'p, 'a>(
    run: &Run,
    graph: &'p RunGraph<'a>,
    mut chains: Vec<&'p RequestChain<'a>>,
    hashes: Vec<String>,
) -> Result<String> {
    let (state, worker) = (graph.state, chains[0]);
    let mut next = 0;
    while let Some(&chain) = chains.get(next) {
        chains.extend(graph.iter_children(chain));
        next += 1;
    }
    let list = |items: Vec<String>| {
        if items.is_empty() { "none".to_owned() } else { text::join_truncated(items, 4) }
    };
    let members = || chains.iter().flat_map(|chain| chain.iter_requests());
    let outcomes = members().filter_map(|member| state.get_outcome(&member.id));
    let commits = outcomes.flat_map(|outcome| &outcome.fields.commits);
    let commits = commits
        .filter_map(|commit| commit.split_whitespace().next())
        .map(|hash| text::truncate_bytes(hash, 40).into());
    let has_issue = |chain: &&&RequestChain| {
        matches!(chain.state, ChainState::Failed | ChainState::Cancelled | ChainState::Escalated(_))
    };
    let describe_chain =
        |chain: &&RequestChain| format!("{} {}", chain.id(), get_status_label(graph, chain));
    let fields = [
        "## Summary".to_owned(),
        format!("Status: {}", get_status_label(graph, worker)),
        format!(
            "Tasks completed: {}",
            list(worker.list_completed_tasks(state).into_iter().map(String::from).collect())
        ),
        format!("Requests: {}", list(chains[1..].iter().map(describe_chain).collect())),
        format!("Commits: {}", list(if hashes.is_empty() { commits.collect() } else { hashes })),
        format!("Issues: {}", list(chains.iter().filter(has_issue).map(describe_chain).collect())),
        "Key findings:".to_owned(),
    ];
    let fields = fields.map(|text| text::to_single_line(&text).into_owned()).join("\n");
    // Newest result first, because the end is truncated.
    let sources =
        worker.iter_requests().rev().chain(chains[1..].iter().map(|chain| chain.last_request()));
    let excerpts = sources
        .take(10)
        .map(|request| read_result_excerpt(run, request))
        .collect::<Result<Vec<_>>>()?;
    let joined =
        excerpts.into_iter().filter(|excerpt| !excerpt.is_empty()).collect::<Vec<_>>().join("; ");
    let word_limit = (MAX_WORD_COUNT - 1).saturating_sub(fields.split_whitespace().count());
    let words: Vec<&str> = joined.split_whitespace().collect();
    let ellipsis = if words.len() > word_limit { "…" } else { "" };
    let findings = if words.is_empty() {
        "none".into()
    } else {
        words[..word_limit.min(words.len())].join(" ")
    };
    Ok(format!("{fields} {findings}{ellipsis}\n"))
}

/// Returns a one-word status for `chain`.
pub fn get_status_label(graph: &RunGraph, chain: &RequestChain) -> &'static str {
    let outcome_label = || {
        graph
            .state
            .get_outcome(&chain.last_request().id)
            .map_or("completed", |o| o.fields.outcome_label())
    };
    match chain.state {
        ChainState::NeedsContinuation(_) | ChainState::Escalated(_) => outcome_label(),
        ChainState::Finished if !graph.children_have_ended(chain) => "awaiting-results",
        ChainState::Waiting => RequestStatus::Requested.as_str(),
        _ => chain.last_request().status.as_str(),
    }
}

pub fn read_result_excerpt(run: &Run, request: &Request) -> Result<String> {
    let result =
        ResultFile::open_for_request(run, request)?.filter(|_| request.status.is_terminal());
    Ok(result
        .and_then(|result| result.parse_summary())
        .map(|summary| summary.format_excerpt())
        .unwrap_or_default())
}
