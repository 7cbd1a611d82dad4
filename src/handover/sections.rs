//! The sections of a handover. Each is truncated to a line limit and refers to the full list.

use std::path::PathBuf;

use serde::Serialize;

use super::HandoverLength;
use crate::{
    base::{
        error::Result,
        paths, text,
        time::{self, Timestamp},
    },
    format::request::Request,
    mailbox::{run::Run, state::MailboxState},
    memory::{MemoryStore, notes::RunNotes},
    redact,
    schedule::{
        chain::{ChainState, RequestChain},
        run_graph::RunGraph,
    },
    view::{changed_files, status, worker_summary},
};

const MAX_RUNNING_LINES: usize = 12;
const TICKETS_PER_LINE: usize = 20;
const MAX_LINE_BYTES: usize = 2_000;
const MAX_FILE_COUNT: usize = 12;
const MAX_NOTE_COUNT: usize = 12;
/// A section's heading and the blank line above it.
const HEADING_LINES: usize = 2;

#[derive(Serialize)]
pub struct HandoverSection {
    title: &'static str,
    lines: Vec<String>,
}

/// Masks secrets in user or agent text, and truncates it to one line.
pub fn sanitize_line(line: &str) -> String {
    text::truncate_bytes(&text::to_single_line(&redact::mask_secrets(line)), MAX_LINE_BYTES).into()
}

pub fn truncate_lines(
    max_count: usize,
    lines: impl Iterator<Item = String>,
    hint: &str,
) -> Vec<String> {
    let mut lines: Vec<String> = lines.collect();
    if lines.len() > max_count {
        let omitted = lines.split_off(max_count - 1).len();
        lines.push(format!("and {omitted} more: {hint}"));
    }
    lines.iter().map(|line| sanitize_line(line)).collect()
}

pub fn format_in_flight(run: &Run, graph: &RunGraph, now: Timestamp) -> Vec<String> {
    let describe_request = |request: &&Request| {
        let status = if request.opened_at.is_some() { "running" } else { "not opened yet" };
        let age =
            status::get_claim_age(request, now).map(time::format_approximate).unwrap_or("?".into());
        format!(
            "{} ({status}, claimed {age} ago): {}",
            run.make_ticket(request),
            format_title(request)
        )
    };
    let join_tickets = |requests: &[&Request]| {
        requests
            .iter()
            .map(|request| run.make_ticket(request).to_string())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let in_flight: Vec<&Request> = graph.iter_in_flight().collect();
    let lines: Vec<String> = match in_flight.len() {
        ..=MAX_RUNNING_LINES => in_flight.iter().map(describe_request).collect(),
        _ => in_flight.chunks(TICKETS_PER_LINE).map(join_tickets).collect(),
    };
    let hint = format!("lines of them: pyr-request list --status dispatched --run {}", run.id);
    truncate_lines(MAX_RUNNING_LINES, lines.into_iter(), &hint)
}

/// Lists the finished requests, so that they are not repeated, and the remaining ones.
pub fn format_work(run: &Run, graph: &RunGraph) -> Vec<String> {
    let idle = graph.chains.iter().filter(|line| line.state != ChainState::Running);
    let (ended, open): (Vec<&RequestChain>, Vec<&RequestChain>) =
        idle.partition(|line| graph.has_ended(line));
    let finished =
        ended.iter().filter(|line| line.state == ChainState::Finished).map(|line| line.id());
    let finished = Some(text::join_truncated(finished, 30)).filter(|ids| !ids.is_empty());
    let open = open.iter().map(|line| {
        format!(
            "{} is {}: {}",
            line.last_request().id,
            worker_summary::get_status_label(graph, line),
            format_title(line.first)
        )
    });
    let lines = finished.map(|ids| format!("finished: {ids}")).into_iter().chain(open);
    truncate_lines(8, lines, &format!("pyr-request list --run {}", run.id))
}

/// Builds the sections that fit in `remaining` lines. The user's decisions have priority.
pub fn build_sections(
    run: &Run,
    state: &MailboxState,
    length: HandoverLength,
    mut remaining: usize,
) -> Vec<HandoverSection> {
    let mut sections = Vec::new();
    let mut add = |title, max_count: usize, lines: Result<Vec<String>>, hint: &str| {
        // Report the error in the section and continue: a handover must work on a damaged run.
        let lines = lines.unwrap_or_else(|error| vec![format!("could not be read: {error}")]);
        let max_count = max_count.min(remaining.saturating_sub(HEADING_LINES));
        if max_count > 0 && !lines.is_empty() {
            let lines = truncate_lines(max_count, lines.into_iter(), hint);
            remaining -= HEADING_LINES + lines.len();
            sections.push(HandoverSection { title, lines });
        }
    };
    let notes = RunNotes::load(&run.path);
    let notes = || notes.as_ref().map_err(Clone::clone);
    let notes_hint = format!("in notes.md and notes-archive.md of {}", run.path.display());
    let mut decisions = notes().map(RunNotes::list_decisions);
    decisions.iter_mut().for_each(|decisions| decisions.reverse());
    add("Paths", usize::MAX, Ok(format_paths(run, state, length)), "");
    add("The user's decisions, latest first", 35, decisions, &notes_hint);
    if length == HandoverLength::Full {
        add(
            "Standing rules",
            15,
            MemoryStore::new(&run.root).load_permanent_facts(),
            "pyr-memory list",
        );
        let hint = format!("pyr-summarize files --run {}", run.id);
        add("Files touched", MAX_FILE_COUNT, format_touched_files(run, state), &hint);
        add(
            "Notes, latest first",
            MAX_NOTE_COUNT,
            notes().map(RunNotes::list_newest_first),
            &notes_hint,
        );
    }
    sections
}

fn format_paths(run: &Run, state: &MailboxState, length: HandoverLength) -> Vec<String> {
    let workdir = run.resolve_workdir();
    let plan = run.manifest.plan.as_ref().map(|plan| workdir.join(plan));
    let copy = state.assignment.as_ref().map(|plan| run.path.join(&plan.plan_copy_name));
    let memory = MemoryStore::new(&run.root).find_permanent_file();
    let mut named_paths = vec![
        ("Run", Ok(Some(run.path.clone()))),
        ("Plan", find_existing(plan.into_iter().chain(copy))),
        ("Standing rules", memory.and_then(|path| find_existing([path]))),
    ];
    if length == HandoverLength::Full {
        named_paths.push(("Notes", find_existing([run.path.join("notes.md")])));
        named_paths.push(("Work is done in", Ok(Some(workdir))));
    }
    let format_line = |(name, path): (_, Result<Option<PathBuf>>)| match path {
        Ok(path) => Some(format!("{name}: {}", path?.display())),
        Err(error) => Some(format!("{name}: could not be read: {error}")),
    };
    named_paths.into_iter().filter_map(format_line).collect()
}

fn find_existing(candidates: impl IntoIterator<Item = PathBuf>) -> Result<Option<PathBuf>> {
    Ok(paths::find_first(candidates, paths::exists)?)
}

fn format_touched_files(run: &Run, state: &MailboxState) -> Result<Vec<String>> {
    let format_file = |file: changed_files::ChangedFile| {
        let by = text::join_truncated(&file.requests, 3);
        let by = if by.is_empty() { by } else { format!(" by {by}") };
        format!(
            "{} ({}{by})",
            run.resolve_workdir().join(file.path).display(),
            <&str>::from(file.change)
        )
    };
    Ok(changed_files::list_changed_files(run, state)?.into_iter().map(format_file).collect())
}

/// Masks before truncating, because a truncated secret would not be detected.
fn format_title(request: &Request) -> String {
    text::truncate_bytes(&sanitize_line(&request.title), 100).into()
}
