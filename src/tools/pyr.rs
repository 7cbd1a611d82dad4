//! `pyr`: lists the tools, or runs one.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use clap_complete::Shell;

use super::{TOOL_COMMANDS, Tool, build_commands, console};
use crate::{
    base::{
        error::{Error, ExitKind, Result},
        text,
    },
    manual,
};

const AFTER_HELP: &str = "\
Example:
  pyr request list --ready
  pyr --share && man 7 pyramid";

/// List the tools, or run one
#[derive(clap::Parser)]
#[command(name = Self::NAME, version, after_help = AFTER_HELP)]
pub struct PyrTool {
    /// A tool's name without `pyr-`, then its arguments
    #[arg(value_name = "TOOL", trailing_var_arg = true)]
    words: Vec<OsString>,
    /// Write the manual and the completions under DIR [default: the share directory beside the tools' bin]
    #[arg(long, value_name = "DIR", exclusive = true)]
    share: Option<Option<PathBuf>>,
    /// Print every tool's completions for bash, zsh, fish, powershell or elvish
    #[arg(long, value_name = "SHELL", exclusive = true, hide_possible_values = true)]
    completions: Option<Shell>,
}

impl Tool for PyrTool {
    const NAME: &str = "pyr";

    fn run(self) -> Result<ExitKind> {
        if let Some(dir) = &self.share {
            return install_shared_files(dir.as_deref());
        }
        if let Some(shell) = self.completions {
            console::print(&manual::generate_all_completions(shell, &build_commands()))?;
            return Ok(ExitKind::Success);
        }
        let tools = || TOOL_COMMANDS.iter().filter(|(name, _)| *name != Self::NAME);
        let (name, arguments) = match self.words.as_slice() {
            [help, name] if help == "help" => (name, &["--help".into()][..]),
            [name, arguments @ ..] if name != "help" => (name, arguments),
            _ => {
                console::print_lines(tools().map(|(name, build_command)| {
                    format!("{name:14} {}", build_command().get_about().unwrap_or_default())
                }))?;
                return Ok(ExitKind::Success);
            }
        };
        let name = format!("pyr-{}", name.to_string_lossy().trim_start_matches("pyr-"));
        if !tools().any(|(known, _)| *known == name) {
            let short_names = tools()
                .map(|(name, _)| name.trim_start_matches("pyr-"))
                .filter(|name| !super::suggestion::is_destructive(name));
            let nearest = text::find_closest_match(name.trim_start_matches("pyr-"), short_names)
                .map_or(String::new(), |short_name| {
                    format!("; the closest match is pyr-{short_name}")
                });
            return Err(Error::input(format!("unknown tool {name}{nearest}"))
                .with_hint("list them with: pyr")
                .with_hint("show a run's status with: pyr-summarize"));
        }
        // Run the tool installed beside this executable, regardless of PATH.
        let program = get_executable_path()?.with_file_name(&name);
        let error = exec_command(Command::new(&program).args(arguments));
        Err(Error::io(format!("cannot run {}: {error}", program.display())))
    }
}

fn get_executable_path() -> Result<PathBuf> {
    Ok(dunce::canonicalize(std::env::current_exe()?)?)
}

fn install_shared_files(dir: Option<&Path>) -> Result<ExitKind> {
    let dir = match dir {
        Some(dir) => dir.to_owned(),
        None => get_executable_path()?.parent().unwrap_or(Path::new("")).with_file_name("share"),
    };
    manual::install_files(&dir, &build_commands())?;
    console::print_warning(format!("the manual and the completions are in {}", dir.display()));
    Ok(ExitKind::Success)
}

#[cfg(unix)]
fn exec_command(command: &mut Command) -> std::io::Error {
    std::os::unix::process::CommandExt::exec(command)
}

#[cfg(not(unix))]
fn exec_command(command: &mut Command) -> std::io::Error {
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(ExitKind::Io as i32)),
        Err(error) => error,
    }
}
