//! Resolves the run that a command applies to. An ambiguous choice is an error.

use std::collections::HashSet;

use super::{
    root::{self, PyramidRoot},
    run::Run,
};
use crate::{
    base::{
        error::{Error, Result},
        git, paths, text,
        time::Timestamp,
    },
    format::id,
};

/// Opens the run `name`. Returns `None` if it does not exist.
pub fn find_run(root: &PyramidRoot, name: &str) -> Result<Option<Run>> {
    let id = id::parse_id(name.trim()).map_err(Error::input)?;
    let mut path = root.runs_dir().join(&id);
    if !paths::is_directory(&path)? {
        // A manually created directory may have uppercase letters in its name.
        let Some((_, actual_path)) = root.list_runs()?.into_iter().find(|run| run.0 == id) else {
            return Ok(None);
        };
        path = actual_path;
    }
    Run::open(root, &id, path).map(Some)
}

pub fn open_run(root: &PyramidRoot, name: &str) -> Result<Run> {
    if let Some(run) = find_run(root, name)? {
        return Ok(run);
    }
    let nearest = text::find_closest_match(name, root.list_runs()?.into_iter().map(|run| run.0));
    let nearest = nearest.map(|id| format!("; the closest match is {id}")).unwrap_or_default();
    Err(Error::input(format!("run {name} does not exist{nearest}"))
        .with_hint("list them with: pyr-summarize runs"))
}

pub fn resolve_run(root: &PyramidRoot, name: Option<&str>) -> Result<Run> {
    match name {
        Some(name) => open_run(root, name),
        None => find_default_run(root)?.ok_or_else(|| {
            Error::input(format!("there is no run in {}", root.path.display()))
                .with_hint("start one with: pyr-init PLAN, or pyr-init for a plain mailbox")
        }),
    }
}

/// Returns the only open run, or else the newest run. Runs of the current working tree take
/// precedence.
pub fn find_default_run(root: &PyramidRoot) -> Result<Option<Run>> {
    let mut runs = open_all_runs(root)?;
    if runs.len() > 1 {
        let current_dir = root::get_current_dir()?;
        let current_top = git::find_top_level(&current_dir)?;
        let mut foreign_ids = HashSet::new();
        for run in runs.iter().filter_map(|(_, run)| run.as_ref().ok()) {
            if git::find_top_level(&run.checkout_dir())? != current_top {
                foreign_ids.insert(run.id.to_string());
            }
        }
        if runs.iter().any(|(id, run)| run.is_ok() && !foreign_ids.contains(id)) {
            runs.retain(|(id, _)| !foreign_ids.contains(id));
        }
    }
    // Treat an unreadable run as open.
    let (mut open, ended): (Vec<_>, Vec<_>) =
        runs.into_iter().partition(|(_, run)| run.as_ref().map_or(true, Run::is_open));
    if let [(first_id, _), _, ..] = open.as_slice() {
        let names = text::join_truncated(open.iter().map(|(id, _)| id), 8);
        return Err(Error::input(format!("{} runs are open: {names}", open.len()))
            .with_hint(format!("select one, for example: --run {first_id}")));
    }
    match open.pop() {
        Some((_, run)) => run.map(Some),
        None => Ok(ended.into_iter().filter_map(|(_, run)| run.ok()).max_by_key(get_creation_time)),
    }
}

/// Opens every run, sorted by id, with a separate `Result` for each.
pub fn open_all_runs(root: &PyramidRoot) -> Result<Vec<(String, Result<Run>)>> {
    let open = |(id, path): (String, _)| (id.clone(), Run::open(root, &id, path));
    Ok(root.list_runs()?.into_iter().map(open).collect())
}

pub fn get_creation_time(run: &Run) -> Option<Timestamp> {
    let modified = || run.path.metadata().ok()?.modified().ok()?.try_into().ok();
    run.manifest.created_at.or_else(modified)
}
