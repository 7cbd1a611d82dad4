//! The messages for a chat at start, after a compaction, and on a premature stop.

use super::session::MainSession;
use crate::{
    base::{bounded_output::BoundedOutput, error::Result, text},
    budget::{self, ContextLevel},
    hosts::{
        hook_io::{HookInput, HookResponse},
        prompts::MAIN_LOOP_PROMPT,
    },
    mailbox::{resolve, root::PyramidRoot, run::Run},
    memory::MemoryStore,
    view::status_cache::{InFlightTicket, RunStatusCache},
};

const MAX_RUN_COUNT: usize = 3;

/// Builds the start context. The next action is first, because a host may truncate the text.
pub fn build_start_context(root: &PyramidRoot, sessions: &[MainSession]) -> Result<HookResponse> {
    let mut output = BoundedOutput::default();
    for MainSession { run, .. } in sessions.iter().take(MAX_RUN_COUNT) {
        let (id, status_text) = (&run.id, format_run_status(run));
        output.push_line(format!(
            "You are Main of Pyramid run {id}. Go on with `pyr-next {id}`.{status_text}"
        ));
    }
    if sessions.is_empty() {
        let runs = resolve::open_all_runs(root)?.into_iter().filter_map(|(_, run)| run.ok());
        let mut open: Vec<Run> =
            runs.filter(|run| run.is_open() && should_mention_run(run)).collect();
        open.sort_by_key(|run| std::cmp::Reverse(resolve::get_creation_time(run)));
        for (index, run) in open.iter().take(MAX_RUN_COUNT).enumerate() {
            // Load only the first run's status, to stay within the hook timeout.
            let (id, status_text) =
                (&run.id, if index == 0 { format_run_status(run) } else { String::new() });
            output.push_line(format!(
                "Pyramid run {id} is open.{status_text} Only if asked to take it over: \
                 the pyramid skill, from `pyr-next {id} --resume`."
            ));
        }
        if open.len() > MAX_RUN_COUNT {
            output.push_line(format!(
                "{} more are open: `pyr-summarize runs`",
                open.len() - MAX_RUN_COUNT
            ));
        }
    } else {
        MAIN_LOOP_PROMPT
            .lines()
            .filter(|line| !line.is_empty())
            .for_each(|line| output.push_line(line));
    }
    let memory = MemoryStore::new(root);
    let rules = memory
        .load_permanent_facts()
        .unwrap_or_else(|error| vec![format!("(unreadable: {error})")]);
    if !rules.is_empty() {
        output.push_line("This project's permanent rules, newest first:");
        rules.iter().for_each(|rule| output.push_line(format!("- {rule}")));
    }
    let rules_path = memory.find_permanent_file().map(|path| path.display().to_string());
    let text = output.finish(rules_path.as_deref().unwrap_or("pyr-memory list"));
    Ok(if text.is_empty() { HookResponse::Continue } else { HookResponse::AddContext(text) })
}

/// Whether Main was compacted, on a host that sends no start event after a compaction.
pub fn was_compacted(hook_input: &HookInput, sessions: &mut [MainSession]) -> bool {
    let sends_start_event = hook_input.host.profile().sends_start_after_compaction;
    let Some(first) = sessions.first().filter(|_| !sends_start_event) else { return false };
    let percent = budget::get_context_percent(hook_input, &first.run.root.config.budget);
    sessions
        .iter_mut()
        .map(|session| session.take_compaction_flag(percent))
        .filter(|&was| was)
        .count()
        > 0
}

pub fn check_stop(hook_input: &HookInput, sessions: &[MainSession]) -> Result<HookResponse> {
    for session in sessions {
        let (id, status) = (&session.run.id, RunStatusCache::load(&session.run)?);
        let undelivered = join_tickets(status.in_flight.iter().filter(|entry| entry.undelivered));
        // A chat whose context is too full to dispatch may stop and wait for its agents.
        let only_waits = || {
            !status.in_flight.is_empty()
                && super::get_context_level(hook_input, &session.run) >= ContextLevel::Yellow
        };
        let reason = if !undelivered.is_empty() && !hook_input.has_background_work {
            format!(
                "No agent has opened {undelivered}. Unless one is starting, give each to a fresh \
                 subagent: Run `pyr-brief TICKET` and follow it. Then `pyr-next TICKET`."
            )
        } else if status.has_work && !only_waits() {
            format!("Pyramid run {id} has work ready: `pyr-next {id}`.")
        } else {
            continue;
        };
        if session.try_block_stop() {
            return Ok(HookResponse::BlockStop(format!(
                "{reason} If the user asked you to stop, stop."
            )));
        }
    }
    Ok(HookResponse::Continue)
}

/// A plain mailbox stays open indefinitely, so mention it only if a chat has driven it.
fn should_mention_run(run: &Run) -> bool {
    run.manifest.is_planned() || MainSession::is_registered(run)
}

/// Formats the run's status as sentences, each preceded by a space.
fn format_run_status(run: &Run) -> String {
    let Ok(status) = RunStatusCache::load(run) else { return String::new() };
    let format_group = |name: &str, undelivered: bool| {
        let tickets =
            join_tickets(status.in_flight.iter().filter(|f| f.undelivered == undelivered));
        if tickets.is_empty() { tickets } else { format!(" {name}: {tickets}.") }
    };
    let work = if status.has_work { " Work is ready." } else { "" };
    format!(
        "{}{}{work}",
        format_group("Running", false),
        format_group("Not opened by an agent", true)
    )
}

fn join_tickets<'a>(entries: impl Iterator<Item = &'a InFlightTicket>) -> String {
    text::join_truncated(entries.map(|entry| &entry.ticket), 5)
}
