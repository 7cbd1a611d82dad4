//! `pyr-qc audit`: the edits since a commit that weaken tests or change checks.

use std::path::Path;

use crate::{
    base::{
        error::{Error, ExitKind, Result},
        git, paths, text,
    },
    mailbox::{resolve, root::PyramidRoot},
    qc::audit::{self, Baseline},
    tools::{args::RunArgs, console, exit_from_bool, print_json_lines},
    view::checks,
};

#[derive(clap::Args)]
pub struct Audit {
    /// The commit to compare the working tree with
    #[arg(value_name = "BASE", default_value = "HEAD")]
    base: String,
    /// A command whose scripts are audited, besides the project's checks; may be repeated
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
}

impl Audit {
    pub fn run(mut self, target: &RunArgs, json: bool) -> Result<ExitKind> {
        let current_directory = paths::to_absolute(Path::new("."));
        let top_level = git::find_top_level(&current_directory)?.ok_or_else(|| {
            Error::input(format!("{} is not in a git repository", current_directory.display()))
        })?;
        let commit = git::resolve_commit(top_level, &self.base)?
            .ok_or_else(|| Error::input(format!("BASE `{}` is not a commit", self.base)))?;
        let root = PyramidRoot::find_or_default(target.root_args.resolve_dir().as_deref())?;
        let run = match target.resolve_run_name() {
            Some(_) => Some(target.open_run()?),
            // With several open runs none is implied, and the project's checks still apply.
            None => resolve::find_default_run(&root).ok().flatten(),
        };
        self.checks
            .extend(run.as_ref().map_or_else(|| root.config.checks.clone(), checks::list_commands));
        // Checks run in the project's directory, which may be below the repository's top level.
        let directory = Some(root.project_dir()).filter(|project| project.starts_with(top_level));
        let baseline = Baseline::from_commit(commit);
        let rows = audit::audit_directory(directory.unwrap_or(top_level), &baseline, &self.checks)?;
        let printed = match json {
            true => print_json_lines(&rows),
            false => console::print_lines(rows.iter().map(|row| {
                format!("{}\t{}\t{}", row.kind, text::to_single_line(&row.path), row.detail)
            })),
        };
        printed.map(|()| exit_from_bool(rows.is_empty()))
    }
}
