//! Builds `tasks.json` from a plan, and updates it when the plan changes.

use std::collections::{HashMap, HashSet};

use super::agents;
use crate::{
    base::{
        error::{Error, Result},
        input::Input,
        reporter, text, time,
    },
    format::{
        id,
        manifest::{Manifest, OrderMode},
        request::{RequestStatus, SCHEDULE_ID},
        summary::{Summary, SummaryFields},
        tasks::{AssignedTask, Assignment, WorkerAssignment},
    },
    mailbox::{
        result_file::ResultFile,
        run::{Run, TASKS_FILE},
        state::MailboxState,
        transaction::Transaction,
    },
    plan::{self, Plan},
    schedule::{
        chain::RequestChain,
        group::{self, GroupingOptions},
        reorder,
        run_graph::RunGraph,
    },
    view::{plan_file::ParsedPlan, task_edits},
};

/// Builds revision 1 of the assignment.
pub fn build_initial_assignment(
    plan: &Plan,
    manifest: &Manifest,
    slot_count: usize,
    is_taken: impl Fn(&str) -> bool,
) -> Assignment {
    build_assignment(plan, plan.tasks.clone(), manifest, slot_count, 1, Vec::new(), is_taken)
}

fn build_assignment(
    plan: &Plan,
    mut tasks: Vec<plan::Task>,
    manifest: &Manifest,
    slot_count: usize,
    revision: u32,
    mut workers: Vec<WorkerAssignment>,
    is_taken: impl Fn(&str) -> bool,
) -> Assignment {
    group::apply_order(&mut tasks, manifest.get_order());
    let started_ids = collect_task_ids(&workers);
    if is_taken(SCHEDULE_ID) && tasks.len() <= plan::MAX_REORDERED_TASKS {
        // The started tasks may have run out of written order, so they imply no dependencies.
        reorder::apply_answers(&mut tasks, &started_ids, &[]);
    }
    let awaits_schedule = manifest.get_order() == OrderMode::Auto
        && manifest.workers.is_none()
        && slot_count > 1
        && reorder::needs_schedule(&tasks, &started_ids);
    let options = GroupingOptions { worker_count: manifest.workers, slot_count, awaits_schedule };
    workers.extend(group::assign_workers(&tasks, &workers, options, &is_taken));
    Assignment {
        revision,
        plan_copy_name: if revision == 1 {
            "plan.md".into()
        } else {
            format!("plan-{revision}.md")
        },
        dialect: plan.dialect.clone(),
        unit: plan.unit.clone(),
        context: plan.context.clone(),
        tasks: to_stored_tasks(tasks, awaits_schedule),
        workers,
        task_edits: Vec::new(),
        schedule_request: awaits_schedule.then(|| id::find_unused_id(SCHEDULE_ID, &is_taken)),
    }
}

pub(super) fn to_stored_tasks(tasks: Vec<plan::Task>, awaits_schedule: bool) -> Vec<AssignedTask> {
    let to_stored_task =
        |plan::Task { id, title, done, after, required_after, phase, touches, text, .. }| {
            let required_after = if awaits_schedule { required_after } else { Vec::new() };
            let phase = phase.filter(|_| awaits_schedule);
            AssignedTask { id, title, done, after, required_after, phase, touches, text }
        };
    tasks.into_iter().map(to_stored_task).collect()
}

pub(super) fn collect_task_ids(workers: &[WorkerAssignment]) -> HashSet<&str> {
    workers.iter().flat_map(|worker| &worker.tasks).map(String::as_str).collect()
}

pub(super) fn has_started(worker: &RequestChain) -> bool {
    worker.first.status != RequestStatus::Requested
        || worker.first.attempt > 1
        || !worker.children.is_empty()
}

/// Stores a revision. The scheduler then creates and cancels requests to match it.
fn store_assignment(txn: &Transaction, assignment: &Assignment, text: &str) -> Result<()> {
    txn.write_file(&assignment.plan_copy_name, text)?;
    txn.write_file(TASKS_FILE, &assignment.render())
}

/// Regroups the tasks that have not started. A started worker keeps its tasks.
pub fn update_assignment(txn: &Transaction, parsed: &ParsedPlan) -> Result<Assignment> {
    let new = build_next_revision(&txn.run, parsed)?;
    store_assignment(txn, &new, &parsed.text).map(|()| new)
}

pub fn build_next_revision(run: &Run, parsed: &ParsedPlan) -> Result<Assignment> {
    let state = MailboxState::load(run)?;
    state.broken_files.first().map_or(Ok(()), |broken| Err(broken.error.clone()))?;
    let Some(old) = &state.assignment else {
        return Err(Error::conflict(format!("run {} has no plan to update", run.id)));
    };
    let graph = RunGraph::build(&state, time::now());
    let mut started = old.workers.clone();
    started.retain(|worker| graph.get_chain(&worker.id).is_some_and(has_started));
    let by_id = old.tasks_by_id();
    let started_tasks = started
        .iter()
        .flat_map(|worker| &worker.tasks)
        .filter_map(|id| by_id.get(id.as_str()).copied());
    let tasks = preserve_started_ids(&parsed.plan.tasks, &started_tasks.collect::<Vec<_>>(), old);
    report_removed_tasks(&graph, &started, &tasks[..tasks.len() - parsed.plan.tasks.len()]);
    let is_taken = |id: &str| state.get_request(id).is_some();
    let started_count = started.len();
    let mut new = build_assignment(
        &parsed.plan,
        tasks,
        &run.manifest,
        run.root.config.max_parallel.get(),
        old.revision + 1,
        started,
        is_taken,
    );
    agents::assign_agents(&run.root, &run.manifest, &mut new, started_count);
    new.task_edits = task_edits::list_task_edits(&graph, old, &new);
    Ok(new)
}

/// Reports each of the `removed` tasks that an unfinished worker still has.
fn report_removed_tasks(graph: &RunGraph, started: &[WorkerAssignment], removed: &[plan::Task]) {
    let is_unfinished = |worker: &&WorkerAssignment| {
        graph.get_chain(&worker.id).is_some_and(|chain| !graph.has_ended(chain))
    };
    for worker in started.iter().filter(is_unfinished) {
        for task in removed.iter().filter(|task| worker.tasks.contains(&task.id)) {
            reporter::report_message(format!(
                "task {} was removed, but {} had started and keeps it; drop that worker with: pyr-request cancel {}/{1} --skip",
                task.id, worker.id, graph.state.run_id
            ));
        }
    }
}

/// Returns the `started` tasks that the new plan lacks, then its `tasks`, with the started ones
/// under their previous ids.
///
/// Many plans number tasks by position, so the title identifies a task better than the id.
fn preserve_started_ids(
    tasks: &[plan::Task],
    started: &[&AssignedTask],
    old: &Assignment,
) -> Vec<plan::Task> {
    let old_titles: HashSet<&str> = old.tasks.iter().map(|task| task.title.as_str()).collect();
    let rules: [fn(&AssignedTask, &plan::Task, bool) -> bool; 3] = [
        |old, new, _| old.id == new.id && old.title == new.title,
        |old, new, _| old.title == new.title,
        |old, new, has_new_title| old.id == new.id && has_new_title,
    ];
    let (mut unmatched, mut matches) = (started.to_vec(), HashMap::new());
    for is_same in rules {
        unmatched.retain(|old| {
            let found = tasks.iter().find(|new| {
                is_same(old, new, !old_titles.contains(new.title.as_str()))
                    && !matches.contains_key(&new.id)
            });
            found.map(|new| matches.insert(new.id.clone(), *old)).is_none()
        });
    }
    let started_ids: HashSet<&str> = started.iter().map(|task| task.id.as_str()).collect();
    let is_used = |id: &str| started_ids.contains(id) || tasks.iter().any(|task| task.id == id);
    let id_for = |id: &String| match matches.get(id) {
        Some(old) => old.id.clone(),
        None if started_ids.contains(id.as_str()) => {
            id::find_unused_id(&format!("{id}-new"), is_used)
        }
        None => id.clone(),
    };
    let remap_task = |new: &plan::Task| {
        let old = matches.get(&new.id);
        if old.is_some_and(|old| {
            old.title != new.title || (old.text.len() != new.text.len() && !new.done)
        }) {
            reporter::report_message(format!(
                "task {} had started, so its worker keeps the old text; the review gets the new",
                new.id
            ));
        }
        plan::Task {
            id: id_for(&new.id),
            done: new.done && old.is_none(),
            after: new.after.iter().map(id_for).collect(),
            explicit_after: new.explicit_after.iter().map(id_for).collect(),
            required_after: new.required_after.iter().map(id_for).collect(),
            ..new.clone()
        }
    };
    let removed =
        unmatched.into_iter().cloned().map(|AssignedTask { id, title, touches, text, .. }| {
            plan::Task { id, title, touches, text, ..plan::Task::default() }
        });
    removed.chain(tasks.iter().map(remap_task)).collect()
}

/// Rejects a successful planner result that contains no plan.
pub fn validate_planner_result(
    run: &Run,
    fields: &SummaryFields,
    inputs: &mut [&mut Input],
) -> Result<()> {
    if !fields.is_plain_success() {
        return Ok(());
    }
    let texts = inputs.iter_mut().map(|input| input.read_text(plan::MAX_PLAN_BYTES));
    parse_planner_result(run, &texts.collect::<Result<String>>()?).map(drop)
}

/// Parses the plan that follows the summary of a planner's `result`.
fn parse_planner_result(run: &Run, result: &str) -> Result<ParsedPlan> {
    let body = Summary::strip_summary(result);
    let format_hint =
        "write each task as `### Task 1: Title`, with lines `Depends on: none` and `Files: a, b`";
    let parsed = ParsedPlan::parse(body.into(), run.manifest.unit.as_deref());
    match parsed.map_err(|error| error.in_file("the plan").with_hint(format_hint))? {
        parsed if parsed.is_valid_planner_plan(run) => Ok(parsed),
        _ => Err(Error::input("the planner's result has no task to do").with_hint(format_hint)),
    }
}

/// Parses the stored result of the request `planner`.
pub(super) fn read_planner_result(run: &Run, planner: &str) -> Result<ParsedPlan> {
    let path = run.result_path(planner);
    let mut result = ResultFile::open(path.clone())?
        .ok_or_else(|| Error::io("the planner's result file is missing"))?;
    let bytes = text::read_limited(result.body_reader()?, plan::MAX_PLAN_BYTES)?;
    parse_planner_result(run, &text::decode(&bytes)?).map_err(|error| {
        error
            .in_file(path.display())
            .with_hint(format!("or: pyr-request retry {} --note TEXT", run.make_reference(planner)))
    })
}

/// Stores `parsed` as the plan of a run that has none.
pub(super) fn store_first_revision(
    txn: &Transaction,
    state: &MailboxState,
    parsed: &ParsedPlan,
    copy_name: &str,
) -> Result<Assignment> {
    let (run, is_taken) = (&txn.run, |id: &str| state.get_request(id).is_some());
    let slot_count = run.root.config.max_parallel.get();
    let mut assignment =
        build_initial_assignment(&parsed.plan, &run.manifest, slot_count, is_taken);
    assignment.plan_copy_name = copy_name.into();
    agents::assign_agents(&run.root, &run.manifest, &mut assignment, 0);
    store_assignment(txn, &assignment, &parsed.text)?;
    Ok(assignment)
}
