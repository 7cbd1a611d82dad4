//! A pass that was given in a worktree, and the checkout that receives the work.

use super::*;

const WORK: &str = "echo good > a.txt";

#[test]
fn the_gate_judges_the_checkout_before_and_after_a_manual_merge() {
    let project = create_repository("");
    project.write_file("notes.txt", "mine\n");
    let commit = format!("git -C '{}' commit -q --allow-empty -m other", project.path.display());
    launch_plan(&project, "true", &format!("{WORK}; {commit}"), ":")
        .assert_stdout_contains("git merge pyr/p");
    project.run("pyr-qc gate").assert_exit(1).assert_stdout_contains("reviewed branch in a.txt;");
    project.run_ok("git merge -q --no-edit pyr/p");
    project.run_ok("pyr-qc gate");
    run_script(&project, "git add notes.txt; git commit -qm notes");
    project.run("pyr-qc gate").assert_exit(1).assert_stdout_contains("notes.txt");
}

#[test]
fn a_checkout_with_other_line_endings_is_the_reviewed_tree() {
    let project = create_repository("git config core.autocrlf true");
    launch_plan(&project, "true", WORK, ":").assert_exit(0);
    assert_eq!(
        (project.read_file("a.txt"), project.read_file("README")),
        ("good\r\n".into(), "the project\n".into())
    );
    project.run_ok("pyr-qc gate");
    project.write_file("new.py", "unreviewed\n");
    project
        .run("pyr-qc gate")
        .assert_exit(1)
        .assert_stdout_contains("stale: uncommitted changes to new.py");
}

#[test]
fn the_scheduler_agrees_with_the_gate_about_the_users_untracked_files() {
    let project = create_repository("");
    project.write_file("notes.txt", "mine\n");
    launch_plan(&project, "true", WORK, "touch .coverage").assert_exit(0);
    project.run_ok("pyr-qc gate");
    project.run_ok("pyr-qc start README --run p");
    assert_eq!(project.run_to_completion("p").0, ["p/qc-files-review@1", "p/qc-files-verify-1@1"]);
    project.run_ok("pyr-qc gate");
}

#[test]
fn a_fixer_is_asked_to_keep_what_a_formatting_check_changes() {
    let (project, format) = (create_repository(""), "echo formatted > a.txt");
    let worker = format!("echo raw > a.txt; [ $PYR_KIND != fix ] || {format}");
    let verifier = "case $PYR_TICKET in *verify-2*) echo '- Q1 fixed';; esac";
    launch_plan(&project, format, &worker, verifier)
        .assert_exit(0)
        .assert_stdout_contains("1 finding fixed");
    project.run("pyr-qc list").assert_stdout_contains("the checks rewrite a.txt");
    assert_eq!(project.run_ok("git show HEAD:a.txt"), "formatted");
    project.run_ok("pyr-qc gate");
}

#[test]
fn a_repair_that_is_discarded_with_the_worktree_is_no_pass() {
    for repair in ["echo good > a.txt", "echo good > helper.txt"] {
        let project = create_repository("");
        launch_plan(&project, "true", "echo bad > a.txt", repair)
            .assert_exit(5)
            .assert_stdout_contains("no verification holds");
        project.run("pyr-qc gate").assert_exit(1);
    }
}
