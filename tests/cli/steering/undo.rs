//! `pyr-request revert`, and `retry` of work that others built on.

use super::create_repository;
use crate::test_project::TestProject;

/// Task 3 depends on both others, so each task has its own worker.
const TASKS: [(&str, &str); 3] = [("none", "a.txt"), ("none", "b.txt"), ("1, 2", "c.txt")];

fn list_committed_files(project: &TestProject, revision: &str) -> String {
    project.run_ok(&format!("git ls-tree --name-only {revision}")).replace('\n', " ")
}

#[test]
fn revert_of_a_delivered_run_cascades_and_retry_redoes_the_work() {
    let project = create_repository(&TASKS);
    project.launch_agents("p.md").assert_exit(0);
    project
        .run("pyr-request revert worker-a")
        .assert_exit(3)
        .assert_stderr_contains("built on worker-a: worker-c");
    assert_eq!(project.run_ok("pyr-request revert worker-a --cascade"), "p/worker-a\np/worker-c");
    assert_eq!(list_committed_files(&project, "main"), "b.txt p.md");
    let head = project.run_ok("git rev-parse HEAD");
    project.run_ok("pyr-request revert worker-a");
    assert_eq!(project.run_ok("git rev-parse HEAD"), head);
    assert_eq!(project.run_ok("pyr-summarize diff worker-a"), "");
    project.run("pyr-qc gate").assert_exit(1);

    assert_eq!(project.run_ok("pyr-request retry worker-a --cascade"), "p/worker-a\np/worker-c");
    project.launch_agents("").assert_exit(0).assert_stdout_contains("3/3 tasks");
    assert_eq!(list_committed_files(&project, "main"), "a.txt b.txt c.txt p.md");
    assert_eq!(project.read_file("b.txt"), "p/worker-b@1\n");
    project.run_ok("pyr-qc gate");
}

#[test]
fn revert_of_undelivered_work_changes_only_the_run_branch() {
    let project = create_repository(&TASKS[..2]);
    let script = format!("case $PYR_KIND in review) exit 1;; esac\n{}", super::AGENT_SCRIPT);
    project.run_args(&["pyr-run", "p.md", "--cmd", &script]).assert_exit(5);
    project
        .run("pyr-request revert worker-b")
        .assert_exit(0)
        .assert_stderr_contains("1 commit on pyr/p");
    assert_eq!(list_committed_files(&project, "pyr/p"), "a.txt p.md");
    assert_eq!(list_committed_files(&project, "main"), "p.md");
    project.run_ok("pyr-request retry qc-review");
    project.launch_agents("").assert_exit(0).assert_stdout_contains("dropped tasks: 2");
    assert_eq!(list_committed_files(&project, "main"), "a.txt p.md");
}

#[test]
fn revert_never_changes_the_users_files() {
    let project = create_repository(&TASKS[..2]);
    project.run_script(
        "echo old >old.txt; git add .; git commit -qm old; pyr-init p.md; pyr-next
         git rm -q old.txt; echo a >a.txt; git add a.txt; git commit -qm work
         pyr-result put worker-a --status completed --commits $(git rev-parse HEAD)",
    );
    let assert_refused = |setup: &str, message: &str| {
        project.run_script(setup);
        let before = project
            .run_script("cat *.txt; git status -s --ignored; git rev-parse HEAD; pyr-request list");
        project.run("pyr-request revert worker-a").assert_exit(3).assert_stderr_contains(message);
        assert_eq!(
            project.run_script(
                "cat *.txt; git status -s --ignored; git rev-parse HEAD; pyr-request list"
            ),
            before
        );
    };
    assert_refused("echo mine >>a.txt", "nothing was reverted");
    assert_refused(
        "git checkout -q a.txt; echo old.txt >.git/info/exclude; echo mine >old.txt",
        "nothing was reverted",
    );
    assert_refused(
        "rm old.txt; echo mine >a.txt; GIT_COMMITTER_DATE='2099-01-01 00:00' git commit -qam mine",
        "conflicts with later changes to a.txt",
    );

    project
        .run_script("git reset -q --hard HEAD^; echo staged >s.txt; git add s.txt; echo b >b.txt");
    project.run_ok("pyr-request revert worker-a");
    assert_eq!(
        project.run_script("git status -s -- '*.txt'; cat old.txt"),
        "A  s.txt\n?? b.txt\nold\n"
    );
    project.run("pyr-request revert worker-b").assert_exit(3).assert_stderr_contains("in flight");
    project.run_ok("pyr-result put worker-b --status completed");
    project
        .run("pyr-request revert worker-b")
        .assert_exit(3)
        .assert_stderr_contains("uncommitted files: b.txt");
    assert_eq!(project.read_file("b.txt"), "b\n");
}

#[test]
fn later_worker_in_the_same_file_counts_as_built_on_it() {
    let project = create_repository(&[("none", "a.txt"), ("none", "b.txt")]);
    project.run_script(
        "pyr-init p.md; pyr-next
         for id in a b; do echo $id >a.txt; git add a.txt; git commit -qm $id
           pyr-result put worker-$id --status completed --commits $(git rev-parse HEAD); done",
    );
    project.run_ok("git switch -q --detach HEAD~2");
    project
        .run("pyr-request revert worker-a")
        .assert_exit(3)
        .assert_stderr_contains("not on the branch");
    project.run_ok("git switch -q main");
    project.run("pyr-request revert worker-a").assert_exit(3).assert_stderr_contains("worker-b");
    project.run_ok("pyr-request revert worker-a --cascade");
    assert_eq!(list_committed_files(&project, "main"), "p.md");
}

#[test]
fn retry_names_dependent_work_and_a_voided_ticket() {
    let project = TestProject::with_plan(&TASKS, "");
    project.run_script(
        "pyr-next; for id in a b; do pyr-result put worker-$id --status completed; done; pyr-next",
    );
    project.run("pyr-request retry worker-a").assert_exit(3).assert_stderr_contains("worker-c");
    let output = project.run("pyr-request retry worker-a --cascade").assert_exit(0);
    output.assert_stderr_contains("p/worker-c@1 was in flight, and that ticket is now void");
    assert_eq!(project.run_ok("pyr-next"), "dispatch p/worker-a@2");
}

#[test]
fn revert_is_not_attributed_to_a_worker_in_flight() {
    let project = create_repository(&TASKS[..1]);
    project
        .write_file("q.md", "### Task 1: A\nDepends on: none\n### Task 2: B\nDepends on: none\n");
    project.run_script(
        "pyr-init q.md --qc off; pyr-next
         for name in a b; do
             echo $name >$name.txt; git add $name.txt; git commit -qm $name
             pyr-result put worker-$name --status completed --commits $(git rev-parse HEAD)
             # Only worker-b is in flight in the next second.
             sleep 1; pyr-request revert worker-$name
         done",
    );
    assert_eq!(list_committed_files(&project, "main"), "p.md");
}

#[test]
fn revert_does_not_restore_what_the_worker_reverted() {
    let project = create_repository(&TASKS[..1]);
    project.run_script(
        "pyr-init p.md --qc off; pyr-next
         for name in a b; do echo $name >$name.txt; git add $name.txt; git commit -qm $name; done
         git revert --no-edit HEAD^
         pyr-result put worker-a --status completed --commits $(git rev-list -3 HEAD | paste -sd, -)",
    );
    for _ in 0..2 {
        project.run_ok("pyr-request revert worker-a");
        assert_eq!(list_committed_files(&project, "main"), "p.md");
    }
}

#[test]
fn gate_says_to_stash_an_edit_that_the_review_did_not_see() {
    let project = create_repository(&TASKS[..1]);
    project.run_script("echo old >mine; git add mine; git commit -qm mine; echo new >mine");
    project.launch_agents("p.md").assert_exit(0);
    let output = project.run("pyr-qc gate").assert_exit(1);
    let text = output.stdout + &output.stderr;
    assert!(text.contains("uncommitted changes to mine were not reviewed; stash them"), "{text}");
    project.run_ok("git stash");
    project.run_ok("pyr-qc gate");
}

#[test]
fn conflict_with_a_merge_names_the_workers_own_commit() {
    let project = create_repository(&TASKS[..2]);
    project.run_script(
        "seq 3 >shared; git add shared; git commit -qm shared; pyr-init p.md --qc off; pyr-next
         for name in a b; do
             git checkout -qb $name main; echo $name >>shared; git commit -qam $name
         done
         git checkout -q main; git merge -q a; git merge -q b || sed -i.old '/^[<=>]/d' shared
         git commit -qam merge
         for name in a b; do
             pyr-result put worker-$name --status completed --commits $(git rev-parse $name)
         done",
    );
    for name in ["a", "b"] {
        let hash = project.run_ok(&format!("git rev-parse --short=12 {name}"));
        project
            .run(&format!("pyr-request revert worker-{name}"))
            .assert_exit(3)
            .assert_stderr_contains(&format!("`git revert {hash}`"));
    }
}

#[test]
fn update_says_that_a_started_worker_keeps_a_removed_task() {
    let project = create_repository(&TASKS[..2]);
    project.run_script("pyr-init p.md --qc off; pyr-next");
    project.write_file("p.md", super::render_plan(&TASKS[..1]));
    let command = "pyr-request cancel p/worker-b --skip";
    project.run("pyr-init --update").assert_exit(0).assert_stderr_contains(command);
    project.run_ok(command);
    project.work_in_chat("p/worker-a@1");
    project.run("pyr-next").assert_exit(0).assert_stdout_contains("dropped tasks: 2");
}
