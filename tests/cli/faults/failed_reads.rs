//! A failed read or stat is an error, and never a missing file. `make faults` tries every call;
//! these are the cases in which the difference would be stored.

use super::trace::is_strace_available;
use crate::test_project::{CommandOutput, TestProject};

const PLAN: &str = "### Task 1: Parse\nFiles: a.rs\n";
const RESULT: &str = "## Summary\nVerdict: COMPLETE\n---\n";

/// Runs `command` with `EIO` from the calls on `path` that `calls` selects, in strace's syntax.
fn run_with_io_error(
    project: &TestProject,
    path: &str,
    calls: &str,
    command: &str,
) -> CommandOutput {
    let path = dunce::canonicalize(&project.path).unwrap().join(path);
    let output = project.run(&format!(
        "strace -o ../trace -P {} --inject={calls}:error=EIO {command}",
        path.display()
    ));
    assert!(project.read_file("../trace").contains("INJECTED"));
    output
}

#[test]
fn failed_stat_of_git_directory_creates_no_root() {
    if !is_strace_available() {
        return;
    }
    let project = TestProject::new();
    project.write_file("below/plan.md", PLAN);
    let output = run_with_io_error(&project, ".git", "statx", "env -C below pyr-init plan.md");
    output.assert_exit(4);
    assert!(!project.path.join(".pyramid").exists());
    assert!(!project.path.join("below/.pyramid").exists());
}

#[test]
fn unreadable_result_defers_new_requests() {
    if !is_strace_available() {
        return;
    }
    let project = TestProject::new();
    project.write_file("plan.md", PLAN);
    project.write_file("answer.md", RESULT);
    for command in ["pyr-init plan.md --qc off", "pyr-next", "pyr-result put worker-a answer.md"] {
        project.run_ok(command);
    }
    project.write_file("plan.md", format!("{PLAN}\n### Task 2: Print\nFiles: b.rs\n"));
    // The first open is for storing the update, and the second for applying it.
    let result = ".pyramid/runs/plan/results/worker-a.md";
    run_with_io_error(&project, result, "openat:when=2+", "pyr-init --update").assert_exit(4);
    assert!(!project.path.join(".pyramid/runs/plan/requests/worker-b.md").exists());

    project.run_ok("pyr-next");
    assert!(project.read_file(".pyramid/runs/plan/requests/worker-b.md").contains("\nseq: 2\n"));
}

#[test]
fn handover_names_file_whose_stat_failed() {
    if !is_strace_available() {
        return;
    }
    let project = TestProject::new();
    project.run_ok("pyr-init");
    let notes = ".pyramid/runs/inbox/notes.md";
    run_with_io_error(&project, notes, "statx", "pyr-distill handover").assert_exit(0);
    let handover = project.read_file(".pyramid/runs/inbox/handover.md");
    assert!(handover.contains("Notes: could not be read: "), "{handover}");
}

#[test]
fn failed_listing_of_memory_creates_no_second_rule_file() {
    if !is_strace_available() {
        return;
    }
    let project = TestProject::new();
    project.write_file(".pyramid/memory/memory.md", "- Use pnpm\n");
    project.run_ok("pyr-memory add --permanent Timeouts-are-short");
    let command = "pyr-memory add --permanent Retries-are-off";
    run_with_io_error(&project, ".pyramid/memory", "getdents64:when=1", command).assert_exit(4);
    assert!(!project.path.join(".pyramid/memory/MEMORY.md").exists());
}
