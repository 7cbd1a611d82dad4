//! Runs one git command with no terminal, a timeout and a clean environment.

use std::{
    ffi::OsStr,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        OnceLock,
        mpsc::{self, Receiver},
    },
    thread,
    time::{Duration, Instant},
};

use crate::base::{
    error::{Error, Result},
    git_environment, process, signal, text, time,
};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// How long a command may continue after SIGINT, so that short ones are not cut in half.
const INTERRUPT_GRACE: Duration = Duration::from_secs(2);
const FATAL_STATUS: i32 = 128;
const MAX_RETRY_COUNT: usize = 10;
const RETRY_DELAY: Duration = Duration::from_millis(100);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

static TIMEOUT: OnceLock<Duration> = OnceLock::new();

/// Replaces `DEFAULT_TIMEOUT` for this process.
pub fn set_timeout(timeout: Duration) {
    let _ = TIMEOUT.set(timeout);
}

pub struct GitCommand {
    command: Command,
    directory: PathBuf,
    subcommand: String,
    input: Option<Vec<u8>>,
    is_interruptible: bool,
    max_timeout: Duration,
}

pub struct GitOutput {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    /// Collected only if the command failed. It includes the output of hooks.
    pub stderr: String,
}

impl GitCommand {
    /// `args` starts with the subcommand.
    pub fn new(directory: &Path, args: &[&str]) -> Self {
        let mut command = Command::new("git");
        git_environment::clear_inherited_variables(&mut command);
        // Without optional locks, `.git` may be read-only.
        command.current_dir(directory).env("GIT_OPTIONAL_LOCKS", "0");
        // Pinentry opens `GPG_TTY` by name, even in a session that has no terminal.
        command.env("GIT_TERMINAL_PROMPT", "0").env("GIT_EDITOR", ":").env_remove("GPG_TTY");
        // By default git syncs neither loose objects nor refs, and a result is sealed after these.
        // Maintenance is left to the user's own commands, as it would run beside parallel commits.
        let settings = [
            "core.fsync=committed,reference",
            "core.fsmonitor=false",
            "maintenance.auto=false",
            "log.showSignature=false",
        ];
        if cfg!(windows) {
            // A worktree's paths are longer than the checkout's, so they can exceed `MAX_PATH`.
            command.args(["-c", "core.longpaths=true"]);
        }
        command.args(settings.into_iter().flat_map(|setting| ["-c", setting])).args(args);
        process::detach_from_terminal(&mut command);
        let subcommand = args.first().copied().unwrap_or_default().into();
        Self {
            command,
            directory: directory.into(),
            subcommand,
            input: None,
            is_interruptible: true,
            max_timeout: Duration::MAX,
        }
    }

    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    #[must_use]
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    #[must_use]
    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    #[must_use]
    pub fn limit_timeout(self, max_timeout: Duration) -> Self {
        Self { max_timeout, ..self }
    }

    /// For a command that updates the user's files, which a signal must not leave half done.
    #[must_use]
    pub fn uninterruptible(self) -> Self {
        Self { is_interruptible: false, ..self }
    }

    /// Standard output without its final newline. A nonzero status is an error with git's message.
    pub fn read_text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read_bytes()?).trim_end_matches('\n').into())
    }

    /// The entries of a `-z` listing.
    pub fn read_entries(self) -> Result<Vec<String>> {
        let bytes = self.read_bytes()?;
        Ok(String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect())
    }

    pub fn read_bytes(mut self) -> Result<Vec<u8>> {
        let output = self.run()?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(self.describe_failure(&output))
        }
    }

    /// For a query that answers "no" with exit status 1, which is `None`.
    pub fn read_optional(mut self) -> Result<Option<String>> {
        let output = self.run()?;
        match output.status.code() {
            Some(0) => {
                Ok(Some(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into()))
            }
            Some(1) => Ok(None),
            _ => Err(self.describe_failure(&output)),
        }
    }

    /// Fails only if git cannot start, times out or is interrupted.
    pub fn run(&mut self) -> Result<GitOutput> {
        // `git worktree add` creates `commondir` and then writes it. In between, a command that
        // lists the worktrees, such as `checkout` or `branch`, dies before it changes anything.
        for _ in 0..MAX_RETRY_COUNT {
            let output = self.run_once()?;
            if output.status.code() != Some(FATAL_STATUS) || !output.stderr.contains("/commondir") {
                return Ok(output);
            }
            thread::sleep(RETRY_DELAY);
        }
        self.run_once()
    }

    fn run_once(&mut self) -> Result<GitOutput> {
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.command.spawn().map_err(|error| self.build_error(error))?;
        if let Some((mut pipe, input)) = child.stdin.take().zip(self.input.clone()) {
            // A failed write means that git has exited, which its status reports.
            thread::spawn(move || pipe.write_all(&input));
        }
        let stdout = read_in_background(child.stdout.take().expect("piped above"));
        let stderr = read_in_background(child.stderr.take().expect("piped above"));
        let timeout = TIMEOUT.get().copied().unwrap_or(DEFAULT_TIMEOUT).min(self.max_timeout);
        // Standard output closes when git exits, so most commands need no polling.
        let early_stdout = stdout.recv_timeout(POLL_INTERVAL);
        let status = self.wait_for_exit(&mut child, timeout)?;
        let stdout = early_stdout.or_else(|_| stdout.recv_timeout(timeout));
        let stdout = stdout.map_err(|error| self.build_error(error))??;
        // A hook's background process may hold stderr open.
        let stderr = (!status.success()).then(|| stderr.recv_timeout(INTERRUPT_GRACE).ok()?.ok());
        let stderr = String::from_utf8_lossy(&stderr.flatten().unwrap_or_default()).into();
        Ok(GitOutput { status, stdout, stderr })
    }

    fn wait_for_exit(&self, child: &mut Child, timeout: Duration) -> Result<ExitStatus> {
        let (started_at, mut interrupted_at) = (Instant::now(), None);
        let cause = loop {
            if let Some(status) = process::poll_exit(child, POLL_INTERVAL)? {
                return Ok(status);
            } else if started_at.elapsed() >= timeout {
                break format!("timed out after {}", time::format_duration(timeout));
            } else if self.is_interruptible
                && signal::is_received()
                && interrupted_at.get_or_insert_with(Instant::now).elapsed() >= INTERRUPT_GRACE
            {
                break "interrupted by a signal".into();
            }
        };
        process::terminate_detached(child)?;
        Err(self.build_error(cause))
    }

    pub fn describe_failure(&self, output: &GitOutput) -> Error {
        let message = format!("{} {}", output.stderr, String::from_utf8_lossy(&output.stdout));
        let message = text::strip_ansi_escapes(&message);
        match message.split_whitespace().collect::<Vec<_>>().as_slice() {
            [] => self.build_error(process::format_exit_status(output.status)),
            words => self.build_error(words.join(" ")),
        }
    }

    fn build_error(&self, cause: impl std::fmt::Display) -> Error {
        Error::io(format!(
            "git {} failed in {}: {cause}",
            self.subcommand,
            self.directory.display()
        ))
    }
}

fn read_in_background(mut pipe: impl Read + Send + 'static) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        sender.send(pipe.read_to_end(&mut bytes).map(|_| bytes))
    });
    receiver
}
