//! Builds the command that starts a job, with its stdin, environment and log files.

use std::{
    ffi::OsString,
    path::Path,
    process::{Command, Stdio},
};

use crate::launch::{
    host::{self, TemplateContext},
    job::{JOB_MARKER_VARIABLE, Job, inputs},
    runner::Runner,
};
use crate::{
    base::{
        durable,
        error::Result,
        git, git_environment,
        process::{self, ProcessGroup},
        text,
    },
    hosts::{self, WorktreeJob},
    mailbox::request_file::RequestFile,
};

/// The input file in a job's outbox. `via.sh` uses the same name.
const INPUT_FILE: &str = "input";
const BRIEF_FILE: &str = "brief.md";

type EnvironmentVariables = Vec<(String, OsString)>;

pub fn build_command(job: &Job, group: &ProcessGroup) -> Result<Command> {
    let (workdir, mut variables) = (job.run.get_job_directory(), build_variables(job));
    let outbox = job.outbox.as_ref().map_or(Path::new(""), |outbox| &outbox.path);
    job.outbox.iter().try_for_each(|outbox| outbox.create())?;
    let (input, argv) = match &job.runner {
        Runner::Command(command_line) => {
            variables.push((inputs::INPUTS_VARIABLE.into(), inputs::create_directory(job)?.into()));
            let body = RequestFile::load(&job.run, &job.request.id)?.body().to_owned();
            (body, ["sh", "-c", command_line].map(String::from).into())
        }
        Runner::Agent { host, model, .. } => {
            let context = TemplateContext {
                text: job.render_brief()?,
                model: model.clone(),
                commands: job.list_allowed_commands(),
                outbox: outbox.display().to_string(),
                run: job.run.path.display().to_string(),
                brief: outbox.join(BRIEF_FILE).display().to_string(),
                under_git: git::find_top_level(&workdir)?.is_some(),
            };
            job.store_runner()?;
            let mut invocation = host::build_invocation(host, &context)?;
            for (name, text) in invocation.files {
                fs_err::write(outbox.join(name), text)?;
            }
            variables.extend(invocation.env.into_iter().map(|(name, value)| (name, value.into())));
            if job.worktree.is_some() {
                let checkout = job.run.checkout_dir();
                let worktree_job = WorktreeJob {
                    argv: &invocation.argv,
                    checkout: &checkout,
                    worktree: &workdir,
                    outbox,
                };
                variables.extend(hosts::prepare_worktree_job(&worktree_job)?);
                let arguments = hosts::list_worktree_arguments(&worktree_job);
                invocation.argv.splice(1..1, arguments.into_iter().map(String::from));
            }
            fs_err::write(outbox.join(BRIEF_FILE), &context.text)?;
            (invocation.prompt.unwrap_or(context.text), invocation.argv)
        }
    };
    if job.outbox.is_some() {
        fs_err::write(outbox.join(INPUT_FILE), &input)?;
    }
    let mut command = match (&job.options.via, &job.runner) {
        (Some(prefix), _) => {
            let path = outbox.join("job.sh");
            fs_err::write(&path, build_script(&variables, &workdir, &argv))?;
            let mut command = group.shell_command(&format!("exec {} sh \"$0\"", prefix.trim()));
            command.arg(path).current_dir(job.run.checkout_dir()).stdin(Stdio::null());
            command
        }
        (None, runner) => {
            let mut command = if let Runner::Command(command_line) = runner {
                group.shell_command(command_line)
            } else {
                let program = host::find_program(&argv[0], job.run.root.project_dir());
                let mut command =
                    group.program_command(program.unwrap_or((&argv[0]).into()).as_os_str());
                command.args(&argv[1..]);
                command
            };
            // In a static binary, setting the working directory forces a `fork`.
            if std::env::current_dir().ok().as_ref() != Some(&workdir) {
                command.current_dir(&workdir);
            }
            command.env("PWD", &workdir).stdin(process::create_input_file(&input)?);
            command
        }
    };
    // If inherited from a git hook, these variables would point the job's git at the user's
    // checkout.
    git_environment::clear_inherited_variables(&mut command);
    durable::create_directory(&job.run.logs_dir())?;
    let open_log = |extension| {
        durable::in_place_options().create(true).truncate(true).open(job.get_log_path(extension))
    };
    command.envs(variables).stdout(open_log("out")?).stderr(open_log("log")?);
    Ok(command)
}

fn build_variables(job: &Job) -> EnvironmentVariables {
    let outbox = job.outbox.as_ref().map(|outbox| outbox.path.clone()).unwrap_or_default();
    let variables: [(&str, OsString); 6] = [
        ("PYR_TICKET", job.ticket.to_string().into()),
        ("PYR_KIND", (&job.request.kind).into()),
        ("PYR_RUN", job.run.id.as_str().into()),
        ("PYR_DIR", (&job.run.root.path).into()),
        ("PYR_OUTBOX", outbox.into()),
        (JOB_MARKER_VARIABLE, job.get_marker()),
    ];
    let (paths, other_variables): (EnvironmentVariables, EnvironmentVariables) =
        job.run.job_environment.iter().cloned().partition(|(name, _)| name == "PATH");
    let path = host::build_search_path(paths.into_iter().next_back().map(|(_, path)| path));
    let variables = variables.into_iter().chain([("PATH", path)]);
    variables.map(|(name, value)| (name.to_owned(), value)).chain(other_variables).collect()
}

/// Not every `--via` prefix preserves the environment, working directory and quoting, so a script
/// sets them.
fn build_script(variables: &EnvironmentVariables, workdir: &Path, argv: &[String]) -> String {
    let export = |(name, value): &(String, OsString)| {
        format!("export {}\n", text::shell_quote(&format!("{name}={}", value.to_string_lossy())))
    };
    let argv: Vec<_> = argv.iter().map(|argument| text::shell_quote(argument)).collect();
    format!(
        "{}cd {} || exit 1\nset -- {}\n{}",
        variables.iter().map(export).collect::<String>(),
        text::shell_quote(&workdir.to_string_lossy()),
        argv.join(" "),
        include_str!("../templates/via.sh")
    )
}
