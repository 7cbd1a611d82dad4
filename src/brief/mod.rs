//! Builds the brief, the complete prompt for a new agent. The text is in `templates/`.

mod changes;
mod history;
mod render;
mod review;
mod scope;

use serde::Serialize;

use crate::{
    base::{
        durable,
        error::{Error, Result},
        text, time,
    },
    engine::review::early_checks::EarlyChecks,
    format::{
        id::RequestRef,
        request::{Request, RequestStatus},
        role::Role,
    },
    mailbox::{
        related, request_file::RequestFile, run::Run, state::MailboxState, transaction::Transaction,
    },
    memory::briefing::MemoryBriefing,
    schedule::{
        chain::{ChainState, RequestChain},
        run_graph::RunGraph,
        unmerged,
    },
};

/// Plan context beyond this size is truncated; the agent can read the plan copy.
const MAX_PLAN_BYTES: usize = 40 << 10;

/// The recipient of the agent's report.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Audience {
    Main,
    /// A user who pasted `pyr-brief --next` into a chat.
    Person,
}

#[derive(Serialize)]
struct BriefContext<'a> {
    /// The name of the template for this request kind.
    role: &'static str,
    audience: Audience,
    run: &'a str,
    id: &'a str,
    ticket: String,
    kind: &'a str,
    title: &'a str,
    is_title_in_body: bool,
    body: String,
    /// For a continuation, the path of the first request in its chain.
    first_request: Option<String>,
    tasks: &'a [String],
    touches: &'a [String],
    context: Vec<String>,
    workdir: String,
    /// The ` --dir PATH` argument, or empty if the root is discoverable from the workdir.
    dir: String,
    /// The path to write the result to. `draft_word` is the same path, shell-quoted.
    draft: String,
    draft_word: String,
    /// The run's directory for files that are not part of the work.
    scratch: String,
    /// The `Environment:` lines of earlier results.
    environment: Vec<String>,
    /// Whether no other agent works in the same directory.
    is_alone: bool,
    changes: changes::Changes,
    planned: bool,
    under_git: bool,
    may_delegate: bool,
    goal: Option<&'a str>,
    /// The path of the user's plan, if a planner turns it into tasks.
    source: Option<String>,
    plan: Option<PlanContext>,
    outputs: Vec<String>,
    checks: Vec<String>,
    persona: Option<crate::engine::agents::Persona>,
    /// Whether pool files may have changed during the run.
    uses_pool: bool,
    history: history::BriefHistory,
    memory: MemoryBriefing,
    review: Option<review::ReviewContext>,
    scope: scope::ReviewScope,
}

#[derive(Serialize)]
struct PlanContext {
    copy: String,
    context: String,
}

/// Sets `opened_at` for the ticket `reference`, and returns its request.
pub fn mark_opened(run: &Run, reference: &RequestRef) -> Result<Request> {
    let load_current = || {
        let request = RequestFile::load_current_attempt(run, reference)?.request;
        if request.status.is_terminal() {
            return Err(Error::conflict(format!(
                "{} is {}: there is nothing to do",
                request.id, request.status
            )));
        }
        Ok(request)
    };
    let is_unopened = |request: &Request| {
        request.status == RequestStatus::Dispatched && request.opened_at.is_none()
    };
    let request = load_current()?;
    // A sandboxed agent may have read-only access to the mailbox.
    if !is_unopened(&request) || run.is_read_only() {
        return Ok(request);
    }
    // The claimant may have been killed before it recorded the tree.
    crate::engine::review::examine::record_claim(run, &request)?;
    let mut txn = Transaction::begin(run)?;
    let before = load_current()?;
    let after = Request { opened_at: Some(time::now()), ..before.clone() };
    if is_unopened(&before) {
        txn.update_request(&before, &after, "opened")?;
    }
    Ok(after)
}

/// For an agent that no launcher started. A reviewer's brief waits for the checks.
pub fn render_brief(run: &Run, id: &str, audience: Audience) -> Result<String> {
    EarlyChecks::run_once(run, &RequestFile::load(run, id)?.request)?;
    render_brief_with_draft(run, id, audience, None)
}

/// `draft` overrides the result path, for an agent that cannot write to the run directory.
pub fn render_brief_with_draft(
    run: &Run,
    id: &str,
    audience: Audience,
    draft: Option<std::path::PathBuf>,
) -> Result<String> {
    let file = RequestFile::load(run, id)?;
    let request = &file.request;
    crate::engine::review::audit::update_findings(run, request)?;
    // In a plain mailbox, a brief needs only the outcomes of delegated, continued and review
    // requests.
    let needs_all_outcomes = run.manifest.is_planned() || request.qc_of.is_some();
    let needs_outcome = |other: &Request| {
        needs_all_outcomes
            || other.creator_id().is_some()
            || other.continues.is_some()
            || other.qc_of.is_some()
    };
    let state = related::load_related(run, request, history::MAX_DEPENDENCY_COUNT)
        .map_or_else(|| MailboxState::load_filtered(run, &needs_outcome), Ok)?;
    let graph = RunGraph::build(&state, time::now());
    let workdir = run.resolve_workdir();
    let absolute = |path: &String| workdir.join(path).display().to_string();
    let draft = draft.unwrap_or_else(|| draft_path(run, request, request.attempt));
    // Ignore errors, so that a brief can be rendered from a read-only tree.
    let scratch = run.path.join("scratch");
    let _ = [&run.path.join("drafts"), &scratch].map(|path| durable::create_directory(path));
    let history = history::build_history(run, &graph, request)?;
    let review = review::build_review_context(run, &graph, request)?;
    let environment = crate::engine::result::labels::load_environment(run)?;
    let mut memory = crate::engine::notes::load_briefing(run, request, file.body());
    let results = history.results.iter().chain(review.iter().flat_map(|r| r.iter_results()));
    let shown: Vec<&str> = results
        .flat_map(history::PriorResult::iter_lines)
        .chain(environment.iter().map(String::as_str))
        .collect();
    memory.facts.retain(|fact| !(fact.is_optional && is_repeated(&fact.text, &shown)));
    let plan_context = state.assignment.as_ref().map_or("", |plan| &plan.context);
    let creators =
        std::iter::successors(Some(request), |request| state.get_request(request.creator_id()?));
    let is_root_discoverable = run.root.is_found_from(&workdir);
    let brief = BriefContext {
        role: select_role(run, request),
        audience,
        run: &run.id,
        id,
        ticket: run.make_ticket(request).to_string(),
        kind: &request.kind,
        title: &request.title,
        is_title_in_body: text::contains_words(
            file.body(),
            request.title.strip_prefix("Plan: ").unwrap_or(&request.title),
        ),
        body: file.body().trim().to_owned(),
        first_request: request
            .continues
            .as_ref()
            .map(|first| run.request_path(first).display().to_string()),
        tasks: &request.tasks,
        touches: &request.touches,
        context: request.context.iter().map(absolute).collect(),
        workdir: run.get_job_directory().display().to_string(),
        dir: if is_root_discoverable {
            String::new()
        } else {
            format!(" --dir {}", text::shell_quote(&run.root.path.to_string_lossy()))
        },
        draft_word: text::shell_quote(&draft.to_string_lossy()).into(),
        draft: draft.display().to_string(),
        scratch: scratch.display().to_string(),
        environment,
        is_alone: is_alone(run, &graph, request),
        changes: changes::build_changes(run, &graph, request, &draft)?,
        planned: run.manifest.is_planned(),
        under_git: crate::base::git::find_top_level(&workdir)?.is_some(),
        may_delegate: creators.take(3).count() <= crate::engine::request::add::MAX_DELEGATION_DEPTH,
        goal: run.manifest.goal.as_deref().filter(|goal| {
            ![file.body(), plan_context].iter().any(|shown| text::contains_words(shown, goal))
        }),
        source: run.manifest.source.as_ref().map(|name| run.path.join(name).display().to_string()),
        plan: state.assignment.as_ref().map(|plan| PlanContext {
            copy: run.path.join(&plan.plan_copy_name).display().to_string(),
            context: text::truncate_bytes(plan.context.trim(), MAX_PLAN_BYTES).into(),
        }),
        outputs: run.manifest.outputs.iter().map(absolute).collect(),
        // Omit untrusted checks: the agent would execute them.
        checks: crate::view::checks::list_commands(run)
            .into_iter()
            .filter(|check| super::mailbox::trust::is_trusted(run, check))
            .collect(),
        persona: crate::engine::agents::load_persona(&run.root, request),
        uses_pool: state.requests().iter().any(|request| request.agent.is_some()),
        history,
        memory,
        review,
        scope: scope::build_scope(run, &graph, request)?,
    };
    render::render_template(&brief)
}

/// Whether the memory `note` says no more than one of the `shown` lines, its label aside.
fn is_repeated(note: &str, shown: &[&str]) -> bool {
    let unlabelled = note.split_once(": ").filter(|(label, _)| !label.contains(' '));
    let statement = unlabelled.map_or(note, |(_, statement)| statement);
    shown.iter().any(|line| text::contains_words(line, statement))
}

/// A launcher gives a worker and its children one worktree, and all steps of a review another.
fn is_alone(run: &Run, graph: &RunGraph, request: &Request) -> bool {
    let owner = unmerged::find_worktree_owner(graph, &request.id);
    let shares_worktree = |chain: &RequestChain| {
        chain.id() != request.chain_id()
            && matches!(chain.state, ChainState::Waiting | ChainState::Running)
            && unmerged::find_worktree_owner(graph, chain.id()) == owner
    };
    run.resolve_workdir() != run.checkout_dir() && !graph.chains.iter().any(shares_worktree)
}

fn select_role(run: &Run, request: &Request) -> &'static str {
    match request.role() {
        Role::Fixer => "fixer",
        Role::Verifier => "verifier",
        Role::Reviewer => "reviewer",
        Role::Planner if request.is_goal_planner(&run.manifest) => "planner",
        Role::Scheduler if request.is_schedule(&run.manifest) => "schedule",
        Role::PersonaAuthor if request.agent.is_some() => "author",
        _ => "worker",
    }
}

/// The name starts with `out-`, because some hosts block subagent files named `report*`, `summary*`
/// and similar.
fn draft_path(run: &Run, request: &Request, attempt: u32) -> std::path::PathBuf {
    run.path.join("drafts").join(format!("out-{}-{attempt}.md", request.id))
}
