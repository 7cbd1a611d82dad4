//! The command-line interfaces: each tool parses arguments, calls the library and prints.

pub mod args;
pub mod brief;
pub mod budget;
pub mod close;
mod console;
pub mod distill;
pub mod doctor;
pub mod hook;
pub mod init;
pub mod install;
pub mod memory;
pub mod next;
mod operands;
pub mod pool;
pub mod pyr;
pub mod qc;
pub mod request;
pub mod result;
mod rows;
pub mod run;
mod suggestion;
pub mod summarize;
pub mod watch;

use std::{path::PathBuf, process::ExitCode};

use clap::CommandFactory;

use crate::{
    base::error::{ErrorKind, ExitKind, Result},
    mailbox::{root::PyramidRoot, state::MailboxState},
};

/// Defines two tables, so that `pyr` links the command lines without every tool's code.
macro_rules! register_tools {
    ($($tool:ty,)+) => {
        const TOOL_COMMANDS: &[(&str, fn() -> clap::Command)] = &[$((<$tool>::NAME, <$tool>::command)),+];
        const TOOL_MAINS: &[(&str, fn() -> ExitCode)] = &[$((<$tool>::NAME, main::<$tool>)),+];
    };
}

// In the order that `pyr` lists them.
register_tools! {
    init::InitTool,
    next::NextTool,
    brief::BriefTool,
    request::RequestTool,
    result::ResultTool,
    summarize::SummarizeTool,
    watch::WatchTool,
    qc::QcTool,
    run::RunTool,
    close::CloseTool,
    doctor::DoctorTool,
    pool::PoolTool,
    distill::DistillTool,
    budget::BudgetTool,
    memory::MemoryTool,
    install::InstallTool,
    hook::HookTool,
    pyr::PyrTool,
}

pub fn build_commands() -> Vec<clap::Command> {
    TOOL_COMMANDS.iter().map(|(_, build_command)| build_command()).collect()
}

/// Runs the tool that this process was started as, so that an installation can consist of hard
/// links to one file. Under an unknown name, it is `pyr`.
pub fn run_by_program_name() -> ExitCode {
    let find_tool = |program: PathBuf| {
        let stem = program.file_stem()?;
        TOOL_MAINS.iter().find(|(name, _)| stem.eq_ignore_ascii_case(name))
    };
    // A user's symbolic link may have any name. `canonicalize` is unsuitable, as a file with
    // several hard links has no one canonical name.
    let resolve_program =
        || std::env::current_exe().ok().map(|path| path.read_link().unwrap_or(path));
    let tool = std::env::args_os().next().and_then(|program| find_tool(program.into()));
    match tool.or_else(|| find_tool(resolve_program()?)) {
        Some((_, run_main)) => run_main(),
        None => main::<pyr::PyrTool>(),
    }
}

pub trait Tool: clap::Parser {
    const NAME: &str;

    fn run(self) -> Result<ExitKind>;
}

/// The entry point shared by all tools.
pub fn main<T: Tool>() -> ExitCode {
    console::install_reporter(T::NAME);
    let exit = T::try_parse()
        .unwrap_or_else(|error| suggestion::remove_destructive(error).exit())
        .run()
        .unwrap_or_else(|error| {
            if error.kind != ErrorKind::BrokenPipe {
                console::print_error(&error);
            }
            error.exit_status()
        });
    ExitCode::from(exit as u8)
}

// Selects the `.pyramid` directory. A doc comment here would become the tool's description.
#[derive(clap::Args, Clone, Debug)]
pub struct RootArgs {
    /// The .pyramid directory [default: $PYR_DIR, or the nearest]
    #[arg(long, global = true, value_name = "DIR", display_order = 900)]
    dir: Option<PathBuf>,
}

impl RootArgs {
    pub fn resolve_dir(&self) -> Option<PathBuf> {
        self.dir.clone().or_else(|| get_env_var("PYR_DIR").map(PathBuf::from))
    }

    pub fn open_root(&self) -> Result<PyramidRoot> {
        PyramidRoot::find(self.resolve_dir().as_deref())
    }
}

/// Reads the environment variable `name`, treating an empty value as unset.
fn get_env_var(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// Prints one JSON object per line.
pub fn print_json_lines<T: serde::Serialize>(objects: impl IntoIterator<Item = T>) -> Result<()> {
    let line = |object: T| serde_json::to_string(&object).expect("plain data");
    console::print_lines(objects.into_iter().map(line))
}

pub fn exit_from_bool(is_success: bool) -> ExitKind {
    if is_success { ExitKind::Success } else { ExitKind::Negative }
}

/// Rejects a blank argument, such as an unset shell variable passed as a reason, goal or command.
fn parse_non_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.into()) }
}

/// Prints an error for each broken file that a listing skipped, and returns the exit status.
fn report_broken_files(state: &MailboxState) -> ExitKind {
    state.broken_files.iter().for_each(|broken| console::print_error(&broken.error));
    if state.broken_files.is_empty() { ExitKind::Success } else { ExitKind::BadInput }
}
