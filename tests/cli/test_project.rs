//! A temporary project with its own HOME, in which the real binaries run.

use std::{
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::Command,
};

use predicates::prelude::*;
use serde_json::Value;

pub struct TestProject {
    temp_dir: tempfile::TempDir,
    pub path: PathBuf,
}

#[derive(Debug)]
pub struct CommandOutput {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Returns `is_available`. If it is false, fails under `CI`, and otherwise reports a skipped test.
#[track_caller]
pub fn check_prerequisite(is_available: bool, prerequisite: &str) -> bool {
    if !is_available {
        let is_ci = env::var_os("CI").is_some_and(|value| !value.is_empty());
        assert!(!is_ci, "CI is set, and this test requires {prerequisite}");
        let thread = std::thread::current();
        let notice =
            format!("SKIPPED {}: requires {prerequisite}\n", thread.name().unwrap_or("a test"));
        // libtest captures `eprintln!`, but not a direct write.
        io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    is_available
}

impl TestProject {
    pub fn new() -> Self {
        let temp_dir = tempfile::tempdir().unwrap();
        let path = dunce::canonicalize(temp_dir.path()).unwrap().join("project");
        fs::create_dir_all(&path).unwrap();
        fs::create_dir_all(temp_dir.path().join("home")).unwrap();
        Self { temp_dir, path }
    }

    /// Builds a command for a Pyramid tool or another program, with a cleared environment.
    pub fn build_command(&self, argv: &[&str]) -> Command {
        // `make faults` selects the release binaries, which are many times faster under strace.
        let built_directory = Path::new(env!("CARGO_BIN_EXE_pyr")).parent().unwrap();
        let tools = env::var_os("PYR_TEST_BIN").map_or(built_directory.into(), PathBuf::from);
        let inherited = env::var_os("PATH").unwrap();
        let path = std::iter::once(tools.to_owned()).chain(env::split_paths(&inherited));
        let is_pyramid_tool = argv[0].starts_with("pyr");
        let mut command =
            Command::new(if is_pyramid_tool { tools.join(argv[0]) } else { argv[0].into() });
        command.args(&argv[1..]).current_dir(&self.path).env_clear();
        command.env("PATH", env::join_paths(path).unwrap());
        command.env("HOME", self.temp_dir.path().join("home")).env("TMPDIR", self.temp_dir.path());
        if cfg!(windows) {
            command.env("USERPROFILE", self.temp_dir.path().join("home"));
            command.env("TMP", self.temp_dir.path());
            let system_variables = ["SystemRoot", "ComSpec", "PATHEXT"].into_iter();
            command.envs(system_variables.filter_map(|name| Some((name, env::var_os(name)?))));
        }
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test");
            command.env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
        }
        command
    }

    pub fn run_with_stdin(&self, argv: &[&str], input: impl Into<Vec<u8>>) -> CommandOutput {
        let mut command = assert_cmd::Command::from_std(self.build_command(argv));
        command.timeout(std::time::Duration::from_secs(120)).write_stdin(input);
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let code = output.status.code().unwrap_or(-1);
        CommandOutput { code, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    pub fn run_args(&self, argv: &[&str]) -> CommandOutput {
        self.run_with_stdin(argv, "")
    }

    /// Runs `line`, split on whitespace.
    pub fn run(&self, line: &str) -> CommandOutput {
        self.run_args(&line.split_whitespace().collect::<Vec<_>>())
    }

    /// Runs `line`, asserts exit code 0, and returns the trimmed stdout.
    #[track_caller]
    pub fn run_ok(&self, line: &str) -> String {
        self.run(line).assert_exit(0).stdout.trim().to_owned()
    }

    /// Whether `program` is installed. See `check_prerequisite`.
    #[cfg_attr(windows, expect(dead_code))]
    #[track_caller]
    pub fn has_program(&self, program: &str) -> bool {
        let is_installed = self.run_args(&["sh", "-c", "command -v \"$0\"", program]).code == 0;
        check_prerequisite(is_installed, program)
    }

    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.path.join(name)).unwrap()
    }
}

impl CommandOutput {
    #[track_caller]
    pub fn assert_exit(self, code: i32) -> Self {
        self.assert_field("the exit code", &self.code, predicate::eq(code));
        self
    }

    #[track_caller]
    pub fn assert_stdout_contains(self, expected: &str) -> Self {
        self.assert_field("stdout", self.stdout.as_str(), predicate::str::contains(expected));
        self
    }

    #[track_caller]
    pub fn assert_stderr_contains(self, expected: &str) -> Self {
        self.assert_field("stderr", self.stderr.as_str(), predicate::str::contains(expected));
        self
    }

    #[track_caller]
    pub fn assert_field<T: ?Sized>(&self, name: &str, actual: &T, expected: impl Predicate<T>) {
        assert!(expected.eval(actual), "{name} does not satisfy `{expected}`: {self:#?}");
    }

    #[track_caller]
    pub fn parse_json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
