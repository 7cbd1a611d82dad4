//! Creates a run, or finds the existing run for the same plan.

pub use super::{
    draft::RunDraft,
    id::generate_run_id,
    source::{parse_nonempty_plan, read_plan},
};

use super::{
    draft::detect_workdir,
    options::{InitOptions, RunSource},
    source::update_source,
    source_edit,
};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        git, paths, reporter,
    },
    engine::{agents, assignment, dispatch::reconcile, steering::plan_edits},
    format::tasks::Assignment,
    mailbox::{
        resolve,
        root::PyramidRoot,
        run::{Run, TASKS_FILE},
        transaction::Transaction,
        trust,
    },
    view::plan_file::{self, ParsedPlan},
};

/// Returns the run and whether it was created.
pub fn init_run(
    root: &PyramidRoot,
    source: &RunSource,
    options: &InitOptions,
) -> Result<(Run, bool)> {
    let mut draft = RunDraft::build(root, source, options)?;
    if draft.assignment.as_ref().is_some_and(|assignment| assignment.workers.is_empty()) {
        // Agents mark tasks done in the plan, and the open run may still need its review.
        let open = find_existing_run(root, source, options, &draft)?.filter(Run::is_open);
        let nothing_to_do = || {
            Error::new(
                ErrorKind::Negative,
                "every task in the plan is marked done, so no run was created",
            )
        };
        return open.map(|run| (run, false)).ok_or_else(nothing_to_do);
    }
    if draft.manifest.is_planned() {
        draft.manifest.baseline = git::resolve_commit(&detect_workdir(root)?, "HEAD")?;
    }
    root.create_directory()?;
    let lock = root.acquire_lock()?;
    match find_existing_run(root, source, options, &draft)? {
        Some(run) if run.is_open() && !options.again => {
            if options.apply_to_manifest(&run.manifest, &run.checkout_dir()) != run.manifest {
                return Err(Error::conflict(format!(
                    "run {} is open, and was created with different options",
                    run.id
                ))
                .with_hint(format!("resume it unchanged with: pyr-next {}", run.id))
                .with_hint("or add --update to change them; --qc cannot change"));
            }
            Ok((run, false))
        }
        Some(run) if !options.again && plan_edits::is_extension_of(&run, source)? => {
            drop(lock);
            let options = InitOptions { run: Some(run.id.to_string()), ..options.clone() };
            let run = update_run(root, source, &options)?;
            reporter::report_message(format!(
                "run {} is reopened, and repeats no finished task; --again would",
                run.id
            ));
            Ok((run, false))
        }
        Some(run) if options.run.is_some() || (!options.again && was_finished(&run, source)?) => {
            let advice =
                if options.run.is_some() { "name a new one with --run" } else { "add --again" };
            Err(Error::conflict(format!(
                "run {} was already created from this plan (state: {})",
                run.id, run.manifest.state
            ))
            .with_hint(format!("see it with: pyr-summarize --run {}", run.id))
            .with_hint(format!("to create a new run, {advice}")))
        }
        _ => {
            let id = generate_run_id(root, source, options)?;
            if let (RunSource::Task(_), None, Some(assignment)) =
                (source, &options.agent, &mut draft.assignment)
            {
                draft.initial_request = agents::provision_agent(root, &lock, &id, assignment)?;
            }
            Ok((draft.create_run(root, &id)?, true))
        }
    }
}

/// Returns the run that `init_run` would resume or report as a conflict.
pub fn find_run_for_source(
    root: &PyramidRoot,
    source: &RunSource,
    options: &InitOptions,
) -> Result<Option<Run>> {
    find_existing_run(root, source, options, &RunDraft::build(root, source, options)?)
}

fn find_run_to_update(
    root: &PyramidRoot,
    source: &RunSource,
    options: &InitOptions,
) -> Result<Run> {
    Ok(match (source, &options.run) {
        (RunSource::Mailbox, name) | (_, name @ Some(_)) => {
            resolve::resolve_run(root, name.as_deref())?
        }
        (RunSource::Plan(_, None), None) => resolve::resolve_run(root, None)?,
        _ => find_existing_run(root, source, options, &RunDraft::build(root, source, options)?)?
            .ok_or_else(|| {
                Error::input("no run was created from this plan")
                    .with_hint("omit --update, or name the run with --run")
            })?,
    })
}

/// Returns the current assignment, and the one that `update_run` would store.
pub fn preview_update(
    root: &PyramidRoot,
    source: &RunSource,
    options: &InitOptions,
) -> Result<(Assignment, Assignment)> {
    let mut run = find_run_to_update(root, source, options)?;
    run.manifest = options.apply_to_manifest(&run.manifest, &run.checkout_dir());
    let old = run.parse_file(TASKS_FILE, Assignment::parse)?;
    let old =
        old.ok_or_else(|| Error::conflict(format!("run {} has no plan to update", run.id)))?;
    let unit = run.manifest.unit.as_deref();
    let path = plan_file::get_planner_plan_path(&run, &old)
        .or_else(|| plan_file::get_editable_path(&run, &old));
    let parsed = match (source, path) {
        (RunSource::Plan(parsed, _), _) if run.manifest.source.is_none() => {
            ParsedPlan::parse(parsed.text.clone(), unit)?
        }
        (RunSource::Plan(parsed, _), _) if !parsed.is_plan_of(&run)? => {
            source_edit::extend_planner_plan(&run, parsed)?
        }
        (_, Some(path)) => read_plan(&path, unit)?,
        (_, None) => return Ok((old.clone(), old)),
    };
    Ok((old, assignment::build_next_revision(&run, &parsed)?))
}

/// Applies an edited plan or new options to a run. An edited plan reopens a run that is done.
pub fn update_run(root: &PyramidRoot, source: &RunSource, options: &InitOptions) -> Result<Run> {
    let run = find_run_to_update(root, source, options)?;
    crate::mailbox::job::require_user(&run, "change its run's plan or options")?;
    let mut txn = Transaction::begin(&run)?;
    let (old, workdir) = (txn.run.manifest.clone(), run.checkout_dir());
    let mut new = options.apply_to_manifest(&old, &workdir);
    new.project_checks = root.config.checks.clone();
    if new.qc != old.qc {
        return Err(Error::conflict(format!(
            "run {} was created with --qc {}, which cannot change",
            run.id, old.qc
        )));
    } else if !options.checks.is_empty() {
        new.trust_proofs = trust::create_trust_proofs(root, &run.path, &new.checks)?;
    }
    let from_file;
    let parsed = match (source, &old.plan) {
        (RunSource::Plan(parsed, path), _) => {
            new.plan = path.as_ref().map(|path| paths::to_stored_path(&workdir, path));
            if parsed.requested_unit == new.unit {
                Some(parsed.as_ref())
            } else {
                from_file = ParsedPlan::parse(parsed.text.clone(), new.unit.as_deref())?;
                Some(&from_file)
            }
        }
        (_, Some(path)) => {
            from_file = read_plan(&workdir.join(path), new.unit.as_deref())?;
            Some(&from_file)
        }
        _ => None,
    };
    let regroups =
        (new.workers, new.get_order(), &new.unit) != (old.workers, old.get_order(), &old.unit);
    txn.run.manifest = new;
    match parsed {
        _ if old.source.is_some() => update_source(&mut txn, parsed, regroups)?,
        Some(parsed) if regroups || !parsed.is_plan_of(&run)? => {
            parsed.plan.doubt.iter().for_each(reporter::report_message);
            plan_edits::apply_plan(&mut txn, parsed)?
        }
        Some(_) => {}
        None => {
            if let Some(parsed) = plan_edits::read_edited_planner_plan(&txn.run, regroups)? {
                plan_edits::apply_plan(&mut txn, &parsed)?;
            }
        }
    }
    txn.run.require_open()?;
    txn.write_manifest(txn.run.manifest.clone(), None)?;
    drop(txn);
    let add_stored_hint =
        |error: Error| error.with_hint("the update is stored, and pyr-next will apply it");
    let reconciled = reconcile::reconcile_run(&run).map_err(add_stored_hint)?;
    reconciled.state.require_readable().map_err(add_stored_hint)?;
    Ok(reconciled.txn.run.clone())
}

/// Returns the run named by `--run`, or the latest one created from the same source.
fn find_existing_run(
    root: &PyramidRoot,
    source: &RunSource,
    options: &InitOptions,
    new: &RunDraft,
) -> Result<Option<Run>> {
    let new = &new.manifest;
    let has_same_source = |run: &Run| {
        let old = &run.manifest;
        let is_same_manifest = (old.mode, &old.plan, &old.goal) == (new.mode, &new.plan, &new.goal)
            && old.workdir.as_deref().unwrap_or(".") == new.workdir.as_deref().unwrap_or(".");
        match source {
            RunSource::Plan(parsed, None) if is_same_manifest => parsed.is_plan_of(run),
            RunSource::Review => Ok(false),
            _ => Ok(is_same_manifest),
        }
    };
    if let Some(name) = &options.run {
        return match resolve::find_run(root, name)? {
            Some(run) if !has_same_source(&run)? => Err(Error::conflict(format!(
                "run {} already exists and has a different source",
                run.id
            ))
            .with_hint("choose another --run")),
            found => Ok(found),
        };
    } else if matches!(source, RunSource::Review) {
        return Ok(None);
    }
    let (mut matching, mut unreadable) = (Vec::new(), None);
    for (_, run) in resolve::open_all_runs(root)? {
        match run.and_then(|run| Ok(has_same_source(&run)?.then_some(run))) {
            Ok(run) => matching.extend(run),
            Err(error) => unreadable = unreadable.or(Some(error)),
        }
    }
    let latest =
        matching.into_iter().max_by_key(|run| (run.is_open(), resolve::get_creation_time(run)));
    // An unreadable run may be the open run of this source, and a second run would repeat its work.
    match unreadable.filter(|_| !options.again && !latest.as_ref().is_some_and(Run::is_open)) {
        Some(error) => Err(error.with_hint("repair that run, or name a new one with --run")),
        None => Ok(latest),
    }
}

/// Whether `run` completed this source. A plan file with different tasks counts as a new plan.
fn was_finished(run: &Run, source: &RunSource) -> Result<bool> {
    match source {
        RunSource::Plan(parsed, _) if run.manifest.done_at.is_some() => parsed.is_plan_of(run),
        _ => Ok(run.manifest.done_at.is_some()),
    }
}
