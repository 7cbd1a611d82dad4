//! Builds the files of a new run from its source and options.

use std::path::PathBuf;

use super::{
    options::{InitOptions, RunSource},
    source::SOURCE_FILE,
};
use crate::{
    base::{
        durable::{self, IfExists},
        error::Result,
        git, paths, text, time,
    },
    engine::{agents, assignment, review::audit},
    format::{
        manifest::{Manifest, QcMode, RunMode},
        tasks::Assignment,
    },
    mailbox::{
        root::{self, PyramidRoot},
        run::{MANIFEST_FILE, Run, TASKS_FILE},
        state::MailboxState,
        trust,
    },
    plan::{self, Plan},
    schedule::{plan_requests, run_graph::RunGraph, schedule_request},
    view::{evidence::committed, overview},
};

/// A run that has not been stored.
pub struct RunDraft {
    pub manifest: Manifest,
    pub assignment: Option<Assignment>,
    plan_text: String,
    /// A request to create before the worker requests.
    pub(super) initial_request: Option<plan_requests::NewRequest>,
}

impl RunDraft {
    pub fn build(root: &PyramidRoot, source: &RunSource, options: &InitOptions) -> Result<Self> {
        let workdir = detect_workdir(root)?;
        let planned = !matches!(source, RunSource::Mailbox);
        let defaults = Manifest {
            mode: if planned { RunMode::Planned } else { RunMode::Plain },
            qc: if matches!(source, RunSource::Mailbox | RunSource::Review) {
                QcMode::Off
            } else {
                root.config.qc
            },
            created_at: Some(time::now()),
            workdir: Some(paths::to_stored_path(root.project_dir(), &workdir)),
            subdirectory: find_subdirectory(root, &workdir)?.filter(|_| planned),
            project_checks: root.config.checks.clone(),
            order: options.default_order,
            unit: match source {
                RunSource::Plan(parsed, _) => parsed.requested_unit.clone(),
                _ => None,
            },
            ..Manifest::default()
        };
        let mut manifest = options.apply_to_manifest(&defaults, &workdir);
        let slot_count = root.config.max_parallel.get();
        let assign = |plan: &Plan| {
            Some(assignment::build_initial_assignment(plan, &manifest, slot_count, |_| false))
        };
        let (mut assignment, plan_text) = match source {
            RunSource::Plan(parsed, _) if parsed.plan.doubt.is_some() => {
                (None, parsed.text.clone())
            }
            RunSource::Plan(parsed, _) => (assign(&parsed.plan), parsed.text.clone()),
            RunSource::Task(task) => {
                (assign(&build_single_task_plan(task)), format!("{}\n", task.trim_end()))
            }
            _ => (None, String::new()),
        };
        match source {
            RunSource::Plan(_, path) => {
                manifest.plan = path.as_ref().map(|path| paths::to_stored_path(&workdir, path));
                manifest.source = assignment.is_none().then(|| SOURCE_FILE.into());
            }
            RunSource::Goal(text) | RunSource::Task(text) => manifest.goal = Some(text.clone()),
            _ => {}
        }
        manifest.requested_revision =
            assignment.as_ref().map_or(0, |assignment| assignment.revision);
        if let Some(assignment) = &mut assignment {
            agents::assign_agents(root, &manifest, assignment, 0);
        }
        Ok(Self { manifest, assignment, plan_text, initial_request: None })
    }

    /// Builds the run in a temporary directory and renames it, so that creation is atomic.
    pub(super) fn create_run(mut self, root: &PyramidRoot, id: &str) -> Result<Run> {
        durable::create_directory(&root.staging_dir())?;
        let temp_dir = tempfile::Builder::new().prefix("run-").tempdir_in(root.staging_dir())?;
        let dir = temp_dir.path();
        let write = |name: &str, text: &str| {
            durable::write_atomic(
                &dir.join(".tmp"),
                &dir.join(name),
                text.as_bytes(),
                IfExists::Fail,
            )
        };
        for name in [".tmp", "requests", "results", "summaries"] {
            fs_err::create_dir(dir.join(name))?;
        }
        if let Some(json) = audit::capture_baseline(root, &self.manifest, &detect_workdir(root)?)? {
            write(audit::BASELINE_FILE, &json)?;
        }
        let requests = match (&self.assignment, self.manifest.get_planner_goal()) {
            (Some(assignment), _) => {
                write(&assignment.plan_copy_name, &self.plan_text)?;
                write(TASKS_FILE, &assignment.render())?;
                let mut requests =
                    plan_requests::build_worker_requests(id, assignment, assignment.workers.iter());
                requests.extend(schedule_request::build_schedule_request(id, assignment));
                requests
            }
            (None, goal) => {
                self.manifest.source.iter().try_for_each(|name| write(name, &self.plan_text))?;
                goal.iter().map(|goal| plan_requests::build_planner_request(id, goal)).collect()
            }
        };
        if self.manifest.is_planned() {
            write(
                committed::AT_START,
                &committed::render_start_state(root, &detect_workdir(root)?)?,
            )?;
        }
        self.manifest.trust_proofs = trust::create_trust_proofs(root, dir, &self.manifest.checks)?;
        let mut state = MailboxState::new(id, self.manifest.clone());
        for ((mut request, body), seq) in self.initial_request.into_iter().chain(requests).zip(1..)
        {
            request.seq = Some(seq);
            write(&format!("requests/{}.md", request.id), &(request.render_header() + &body))?;
            state.upsert_request(request, None);
        }
        state.assignment = self.assignment;
        let body = overview::render_manifest_body(&RunGraph::build(&state, time::now()), false);
        write(MANIFEST_FILE, &self.manifest.render_updated("", Some(&body))?)?;
        let path = root.runs_dir().join(id);
        durable::create_directory(&root.runs_dir())?;
        root.exclude_runs_from_formatters()?;
        durable::rename(dir, &path)?;
        Run::open(root, id, path)
    }
}

fn build_single_task_plan(task: &str) -> Plan {
    let title = text::truncate_bytes(task.trim().lines().next().unwrap_or_default(), 200).into();
    let task = plan::Task { id: "1".into(), title, text: task.into(), ..plan::Task::default() };
    Plan { dialect: "task".into(), unit: "task".into(), tasks: vec![task], ..Plan::default() }
}

/// The current directory relative to `workdir`, if it is a part of the project below that.
fn find_subdirectory(root: &PyramidRoot, workdir: &std::path::Path) -> Result<Option<String>> {
    let current = paths::to_absolute(&root::get_current_dir()?);
    let is_below =
        current.starts_with(workdir) && current != workdir && !current.starts_with(&root.path);
    Ok(is_below.then(|| paths::to_stored_path(workdir, &current)))
}

/// Returns the workdir of a new run: the current git worktree if it is separate from the project,
/// else the project directory.
pub fn detect_workdir(root: &PyramidRoot) -> Result<PathBuf> {
    let current_dir = paths::to_absolute(&root::get_current_dir()?);
    let top = git::find_top_level(&current_dir)?;
    let other_worktree = top.filter(|top| !root.project_dir().starts_with(top));
    let project = current_dir.starts_with(root.project_dir()).then(|| root.project_dir());
    Ok(other_worktree.or(project).or(top).unwrap_or(&current_dir).to_owned())
}
