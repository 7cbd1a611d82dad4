//! Unusual checkouts and misbehaving jobs must not cause data loss.

use super::*;

#[test]
fn broken_git_link_loses_no_work() {
    for damage in ["rm .git; git reset --hard || true", "rm .git; git init -q"] {
        let project = create_repository(&["none"]);
        project.write_file("README", "mine\n");
        let script =
            format!("{WRITE_FILES_SCRIPT}; {damage}; case $PYR_TICKET in *@1) exit 1;; esac");
        project.launch_plan(&script, &[]).assert_exit(0);
        assert_eq!(project.run_ok("git status --porcelain"), "M README\n?? .pyramid/");
        assert_eq!(project.run_ok("git show pyr-kept/plan/worker-a@1:1.txt"), "plan/worker-a@1");
        assert_eq!(project.read_file("1.txt"), "plan/worker-a@2\n");
    }
}

#[test]
fn nested_repository_files_are_merged() {
    let project = create_repository(&["none"]);
    let script = "git init -q app; git init -q app/lib; echo x > app/lib/code; cd app/lib
        git add code; git commit -qm inner";
    project.launch_plan(script, &[]).assert_exit(0).assert_stderr_contains("app/.git");
    assert_eq!(project.run_ok("git show main:app/lib/code"), "x");
}

#[test]
fn ignored_files_are_backed_up_except_caches() {
    let project = create_repository(&["none"]);
    project.write_file(".git/info/exclude", "*.csv\nnode_modules\ntarget\n");
    let script = "mkdir data node_modules target; touch node_modules/a target/CACHEDIR.TAG
        echo 1,2 > data/out.csv";
    project
        .launch_plan(script, &[])
        .assert_exit(0)
        .assert_stderr_contains("does not store (data/out.csv)");
    assert_eq!(project.read_file(".pyramid/runs/plan/kept/worker-a/data/out.csv"), "1,2\n");
    assert_eq!(project.run_ok("git worktree list").lines().count(), 1);
}

#[test]
fn user_ignored_file_is_not_overwritten() {
    let project = create_repository(&["none"]);
    project.write_file(".git/info/exclude", "secret\n");
    project.write_file("secret", "mine\n");
    project
        .launch_plan("echo theirs > secret; git add -f secret", &[])
        .assert_exit(0)
        .assert_stderr_contains("not committed");
    assert_eq!(project.read_file("secret"), "mine\n");
}

#[test]
fn job_can_finish_after_git_clean() {
    let project = create_repository(&["none"]);
    let script = format!(
        "git clean -fdxq; {WRITE_FILES_SCRIPT}; until [ -e $PYR_OUTBOX/.gitignore ]; do sleep 0.05; done
        pyr-result put $PYR_TICKET --verdict COMPLETE --summary swept"
    );
    project.launch_plan(&script, &[]).assert_exit(0);
    project.run("pyr-result show worker-a").assert_stdout_contains("swept");
}

#[test]
fn skipped_worker_commits_are_not_merged_via_dependant() {
    let project = create_repository(&["none", "1"]);
    let script = format!(
        "{WRITE_FILES_SCRIPT}; [ $f = 2.txt ] || {{ git add .; git commit -qm bad; exit 1; }}"
    );
    project.launch_plan(&script, &[]).assert_exit(5);
    project.run_ok("pyr-request cancel worker-a --skip");
    project
        .launch_plan(&script, &[])
        .assert_exit(0)
        .assert_stderr_contains("stay on the branch pyr-work/plan/worker-a");
    assert_eq!(project.run_ok("git ls-files"), "2.txt\nREADME\nplan.md");
}

#[test]
fn moved_checkout_gets_merge_command() {
    let (detached, moved) = (create_repository(&["none"]), create_repository(&["none"]));
    detached.run_ok("git checkout -q --detach");
    let concurrent_commit = "git -C $PYR_DIR/.. commit -qm meanwhile --allow-empty";
    for (project, script) in [(detached, "true"), (moved, concurrent_commit)] {
        project
            .launch_plan(&format!("{WRITE_FILES_SCRIPT}; {script}"), &[])
            .assert_exit(0)
            .assert_stdout_contains("git merge pyr/plan");
        assert!(!project.path.join("1.txt").exists());
        project.run_ok("git merge -q --no-edit pyr/plan");
        project.launch_plan("exit 1", &[]).assert_exit(0);
        assert_eq!(project.read_file("1.txt"), "plan/worker-a@1\n");
        assert_eq!(project.run_ok("git worktree list").lines().count(), 1);
    }
}

#[test]
fn work_is_committed_without_git_identity() {
    let project = create_repository(&["none", "none"]);
    project.run_ok("git config user.useConfigOnly true");
    let unset_identity =
        "unset GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL";
    let line = format!("{unset_identity}; exec pyr-run plan.md --qc off --cmd \"$0\"");
    project
        .run_args(&["sh", "-c", &line, WRITE_FILES_SCRIPT])
        .assert_exit(0)
        .assert_stdout_contains("merged into main");
    assert_eq!(project.run_ok("git log -1 --format=%an 2.txt"), "Pyramid");
}

#[test]
fn work_rejected_by_commit_hook_is_backed_up() {
    let project = create_repository(&["none"]);
    let hook = project.write_home_script("pre-commit", "echo no tabs, please; exit 1");
    project.run_ok(&format!("git config core.hooksPath {}", hook.parent().unwrap().display()));
    project
        .launch_plan(WRITE_FILES_SCRIPT, &[])
        .assert_exit(5)
        .assert_stdout_contains("no tabs, please");
    assert_eq!(
        project.read_file("../project.pyramid/plan/slot-1/1.txt"),
        "plan/worker-a@1\nplan/worker-a@2\n"
    );
    project.run("pyr-request show worker-a").assert_stdout_contains("only make the hook pass");
}

#[test]
fn repository_without_commits_asks_and_runs_in_place() {
    let project = TestProject::new();
    project.write_file("plan.md", render_plan(&["none", "1"]));
    project.write_file("draft", "my only copy\n");
    project.run_ok("git init -q -b main");
    project
        .launch_plan(WRITE_FILES_SCRIPT, &[])
        .assert_exit(5)
        .assert_stderr_contains("your only copy of draft");
    std::fs::remove_file(project.path.join("draft")).unwrap();
    let script =
        format!("{WRITE_FILES_SCRIPT}; git add plan.md; git commit -qm first; [ $f = 1.txt ]");
    project.launch_plan(&script, &[]).assert_exit(5).assert_stderr_contains("done in place");
    project.run_ok("pyr-request retry --failed");
    project
        .launch_plan(&format!("test -f 1.txt && {WRITE_FILES_SCRIPT}"), &[])
        .assert_exit(0)
        .assert_stderr_contains("began in place");
}

#[test]
fn interrupted_job_edits_are_backed_up_and_briefed() {
    let project = create_repository(&["none"]);
    let script = format!("{WRITE_FILES_SCRIPT}; touch ~/began; sleep 600");
    let mut launcher = project.spawn_process(&["pyr-run", "plan.md", "--cmd", &script]);
    wait_until(|| project.home_path("began").exists());
    project.run_args(&["sh", "-c", &format!("kill -s INT {}", launcher.id())]).assert_exit(0);
    launcher.wait().unwrap();
    assert_eq!(project.run_ok("git show pyr-kept/plan/worker-a@1:1.txt"), "plan/worker-a@1");
    project.launch_plan("pyr-brief $PYR_TICKET > brief", &[]).assert_exit(0);
    assert!(project.read_file("brief").contains("git show pyr-kept/plan/worker-a@1"));
}

#[test]
fn retry_waits_for_previous_job_to_exit() {
    let project = create_repository(&["none"]);
    let script = format!(
        "case $PYR_TICKET in *@1) echo $$ > ~/old; trap '' TERM; pyr-request release $PYR_TICKET
            while :; do echo spoiled >> 1.txt; sleep 0.05; done;; esac
        ! kill -0 $(cat ~/old) && {WRITE_FILES_SCRIPT}"
    );
    project.launch_plan(&script, &[]).assert_exit(0);
    assert_eq!(project.read_file("1.txt"), "plan/worker-a@2\n");
}

#[test]
fn moved_or_copied_project_resumes() {
    for verb in ["mv", "cp -R"] {
        let mut project = create_repository(&["none", "1"]);
        project.launch_plan(&format!("{WRITE_FILES_SCRIPT}; [ $f = 1.txt ]"), &[]).assert_exit(5);
        let (old, new) = (project.path.clone(), project.path.with_file_name("new"));
        project.run_ok(&format!("{verb} {} {}", old.display(), new.display()));
        project.path = new;
        project.run_ok("pyr-request retry --failed");
        project
            .launch_plan(WRITE_FILES_SCRIPT, &[])
            .assert_exit(0)
            .assert_stdout_contains("merged into main");
        assert_eq!(project.run_ok("git ls-files"), "1.txt\n2.txt\nREADME\nplan.md");
        project.run(&format!("git -C {} show pyr/plan:2.txt", old.display())).assert_exit(128);
    }
}

#[test]
fn conflicting_branch_name_suggests_in_place() {
    let project = create_repository(&["none"]);
    project.run_ok("git branch pyr");
    project
        .launch_plan(WRITE_FILES_SCRIPT, &[])
        .assert_exit(4)
        .assert_stderr_contains("add --in-place");
    project.launch_plan(WRITE_FILES_SCRIPT, &["--in-place"]).assert_exit(0);
}

#[test]
fn other_drivers_reject_worktree_run() {
    let project = create_repository(&["none"]);
    project.launch_plan("exit 1", &[]).assert_exit(5);
    project.run_ok("pyr-request retry --failed");
    project.run("pyr-next").assert_exit(3).assert_stderr_contains("pyr-run plan --host");
    project.run("pyr-brief --next").assert_exit(3).assert_stderr_contains("only pyr-run merges");
    project.run("pyr-summarize").assert_stdout_contains("next: pyr-run plan");
    project
        .run_args(&[
            "pyr-run",
            "plan",
            "--cmd",
            &format!("{PASS_REVIEWS_SCRIPT}{WRITE_FILES_SCRIPT}"),
        ])
        .assert_exit(0);
    project.run("pyr-next plan").assert_exit(0).assert_stdout_contains("done");
}

#[test]
fn launch_asks_while_a_chat_works_on_uncommitted_files() {
    let project = create_repository(&["none"]);
    project.run_ok("pyr-init plan.md");
    project.run_ok("pyr-next");
    project.write_file("README", "in progress\n");
    project
        .launch_plan(WRITE_FILES_SCRIPT, &[])
        .assert_exit(5)
        .assert_stdout_contains("`pyr-request release plan/worker-a@1`");
    assert_eq!(project.run_ok("git branch --list pyr/*"), "");

    project.run_ok("pyr-request release plan/worker-a@1");
    project.launch_plan(WRITE_FILES_SCRIPT, &[]).assert_exit(0);
    assert_eq!(project.read_file("README"), "in progress\n");
}
