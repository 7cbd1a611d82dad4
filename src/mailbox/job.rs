//! Identifies the launched job that this process belongs to, and limits what such a job may do.
//!
//! Some hosts remove `PYR_*` from the environment of an agent's shell. The job is then found
//! through the host's own process, or through the outbox in its worktree.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::{
    resolve,
    root::{self, PyramidRoot},
    run::Run,
};
use crate::{
    base::{
        error::{Error, ErrorKind, Result, ignore_not_found},
        git, paths,
        process::ancestors,
    },
    format::id::{RequestRef, Ticket},
};

const VARIABLES: [&str; 2] = ["PYR_JOB", "PYR_OUTBOX"];
const OUTBOXES: &str = ".pyramid/outbox";
/// Exists once a launcher has worked on the run.
const LAUNCHER_LOCK: &str = ".pyr-run.lock";

pub struct CurrentJob {
    pub ticket: Ticket,
    pub outbox: Option<PathBuf>,
}

impl CurrentJob {
    /// `None` also in a job of another run: a job may use Pyramid for runs of its own.
    pub fn find(run: &Run) -> Result<Option<Self>> {
        if let Some(mark) = std::env::var_os(VARIABLES[0]) {
            let outbox = std::env::var_os(VARIABLES[1]).unwrap_or_default();
            return Ok(Self::from_variables(run, [mark, outbox]));
        } else if !paths::exists(&run.path.join(LAUNCHER_LOCK))? {
            return Ok(None);
        }
        match ancestors::find_variables(VARIABLES).and_then(|v| Self::from_variables(run, v)) {
            Some(job) => Ok(Some(job)),
            None => Self::from_working_directory(run),
        }
    }

    /// Whether `reference` names this job's request, and no other attempt.
    pub fn owns(&self, reference: &RequestRef) -> bool {
        self.ticket.id == reference.id
            && reference.attempt.is_none_or(|attempt| attempt == self.ticket.attempt())
    }

    pub fn build_denial(&self, action: &str) -> Error {
        Error::new(ErrorKind::NeedsUser, format!("the launched job {} cannot {action}", self.ticket)).with_hint(
            "only the user can; if your work depends on it, say so in your result with `Status: blocked`",
        )
    }

    /// `mark` is `RUN_DIRECTORY/ID@ATTEMPT`.
    fn from_variables(run: &Run, [mark, outbox]: [OsString; 2]) -> Option<Self> {
        let name = Path::new(&mark).strip_prefix(&run.path).ok()?.to_str()?;
        let (id, attempt) = name.split_once('@')?;
        let ticket = Ticket::new(&run.id, &id.parse().ok()?, attempt.parse().ok()?);
        Some(Self { ticket, outbox: (!outbox.is_empty()).then(|| outbox.into()) })
    }

    /// An outbox in the user's checkout identifies no job, because the user also works there.
    fn from_working_directory(run: &Run) -> Result<Option<Self>> {
        let (current, checkout) =
            (root::get_current_dir()?, paths::to_absolute(&run.checkout_dir()));
        let checkout_top = git::find_top_level(&checkout)?;
        let top = git::find_top_level(&current)?.filter(|top| Some(*top) != checkout_top);
        let Some(top) = top else { return Ok(None) };
        for directory in current.ancestors().take_while(|directory| directory.starts_with(top)) {
            for entry in
                ignore_not_found(fs_err::read_dir(directory.join(OUTBOXES)))?.into_iter().flatten()
            {
                let entry = entry?;
                if let Some(ticket) = parse_outbox_name(run, &entry.file_name().to_string_lossy()) {
                    return Ok(Some(Self { ticket, outbox: Some(entry.path()) }));
                }
            }
        }
        Ok(None)
    }
}

/// The outbox path, three levels below `workdir`, which is the only place a sandboxed job can
/// write.
pub fn get_outbox_path(workdir: &Path, run: &Run, ticket: &Ticket) -> PathBuf {
    let name = format!("{}+{}+{}", run.id, ticket.id, ticket.attempt());
    workdir.join(OUTBOXES).join(name).components().collect()
}

fn parse_outbox_name(run: &Run, name: &str) -> Option<Ticket> {
    let (id, attempt) = name.strip_prefix(run.id.as_str())?.strip_prefix('+')?.rsplit_once('+')?;
    Some(Ticket::new(&run.id, &id.parse().ok()?, attempt.parse().ok()?))
}

/// Fails in a launched job of `run`, if `run` is planned. `action` follows "cannot".
pub fn require_user(run: &Run, action: &str) -> Result<()> {
    if !run.manifest.is_planned() {
        return Ok(());
    }
    CurrentJob::find(run)?.map_or(Ok(()), |job| Err(job.build_denial(action)))
}

/// As `require_user`, for an action on the project: fails in a job of any planned run.
pub fn require_user_of_project(root: &PyramidRoot, action: &str) -> Result<()> {
    // No launcher can be working on a run whose manifest is unreadable.
    let mut runs = resolve::open_all_runs(root)?.into_iter().filter_map(|(_, run)| run.ok());
    runs.try_for_each(|run| if run.is_open() { require_user(&run, action) } else { Ok(()) })
}
