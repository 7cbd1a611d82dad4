//! Worktrees, merges, and the user's checkout.

use super::*;

#[test]
fn dependant_sees_dependency_and_work_merges_into_user_branch() {
    let project = create_repository(&["none", "1", "none"]);
    project.write_file("README", "my own edit\n");
    project.write_file("scratch", "mine too\n");
    let script = format!("{WRITE_FILES_SCRIPT}; [ $f != 2.txt ] || git show HEAD:1.txt > seen.txt");
    let check = "test -f 3.txt && touch by-check";
    project
        .launch_plan(&script, &["--check", check])
        .assert_exit(0)
        .assert_stdout_contains("verified PASS")
        .assert_stdout_contains("merged into main");
    assert_eq!(project.read_file("seen.txt"), project.read_file("1.txt"));
    assert_eq!(project.read_file("README"), "my own edit\n");
    assert_eq!(
        project.run_ok("git status --porcelain"),
        "M README\n?? .pyramid/\n?? by-check\n?? scratch"
    );
    assert_eq!(project.run_ok("git worktree list").lines().count(), 1);
    project
        .run("pyr-qc gate")
        .assert_exit(1)
        .assert_stdout_contains("stale: uncommitted changes to README");
    project.run_ok("pyr-qc gate --commit HEAD");
    project.run_ok("git checkout README");
    project.run_ok("pyr-qc gate");
    project.write_file("2.txt", "later");
    project
        .run("pyr-qc gate")
        .assert_exit(1)
        .assert_stdout_contains("stale: uncommitted changes to 2.txt");
    project.launch_plan(WRITE_FILES_SCRIPT, &[]).assert_exit(3).assert_stderr_contains("--again");
}

#[test]
fn children_and_continuations_share_worker_worktree() {
    let project = create_repository(&["none"]);
    let script = r#"case $PYR_TICKET in
        */worker-a@1) echo a > 1.txt; pyr-request add side --body it --worker $PYR_TICKET > child
            pyr-result put $PYR_TICKET --status awaiting-results;;
        */worker-a-01@1) echo b >> 1.txt; pyr-brief $PYR_TICKET | grep -qx "Work in $PWD";;
        *) echo c >> 1.txt;; esac"#;
    project
        .launch_plan(script, &["-j1", "--qc", "each", "--check", "test -f 1.txt"])
        .assert_exit(0);
    assert_eq!(
        (project.read_file("1.txt"), project.read_file("child")),
        ("a\nb\nc\n".into(), "plan/worker-a-01\n".into())
    );
}

/// A script in which both workers write `README`, which neither task declares.
const CONFLICT_SCRIPT: &str = "echo $PYR_TICKET > README; echo >> ~/began
    until [ $(wc -l < ~/began) -ge 2 ]; do sleep 0.05; done";

#[test]
fn merge_conflict_creates_request() {
    let project = create_repository(&["none", "none", "1, 2"]);
    let script = format!(
        "case $PYR_KIND$PYR_TICKET in merge*) grep ^plan README | sort > both; mv both README;;
        *worker-c*) cp README 3.txt;; *) {CONFLICT_SCRIPT};; esac"
    );
    project.launch_plan(&script, &[]).assert_exit(0).assert_stderr_contains("conflicts in README");
    assert_eq!(project.read_file("3.txt"), "plan/worker-a@1\nplan/worker-b@1\n");
}

#[test]
fn unresolved_conflict_asks_user() {
    let project = create_repository(&["none", "none"]);
    let script = format!("[ $PYR_KIND = merge ] || {{ {CONFLICT_SCRIPT}; }}");
    project
        .launch_plan(&script, &[])
        .assert_exit(5)
        .assert_stdout_contains("README still has conflict markers");
    assert_eq!(project.read_file("README"), "the project\n");
    let id =
        project.run("pyr-request list --kind merge --json").parse_json_lines()[0]["request_id"]
            .clone();
    project.run_ok(&format!("pyr-request cancel {} --skip", id.as_str().unwrap()));
    project
        .launch_plan(&script, &[])
        .assert_exit(5)
        .assert_stdout_contains("cannot be merged")
        .assert_stdout_contains("git -C");
}

#[test]
fn uncommitted_edit_in_task_file_asks_first() {
    let project = create_repository(&["none"]);
    project.write_file("1.txt", "mine\n");
    project
        .launch_plan(WRITE_FILES_SCRIPT, &[])
        .assert_exit(5)
        .assert_stdout_contains("uncommitted edits in 1.txt");
    assert_eq!(project.get_request_field("worker-a", "status"), "requested");
    project.run_ok("git add 1.txt");
    project.run_ok("git commit -qm mine");
    project.launch_plan(WRITE_FILES_SCRIPT, &[]).assert_exit(0);
    assert_eq!(project.read_file("1.txt"), "mine\nplan/worker-a@1\n");
}

#[test]
fn checkout_is_unchanged_if_fast_forward_fails() {
    let project = create_repository(&["none"]);
    project.write_file("README", "mine\n");
    project.run_ok("git config merge.autoStash true");
    project
        .launch_plan("echo theirs > README", &[])
        .assert_exit(0)
        .assert_stdout_contains("git merge pyr/plan");
    assert_eq!(project.read_file("README"), "mine\n");
    project
        .run("pyr-qc gate")
        .assert_exit(1)
        .assert_stdout_contains("differs from the reviewed branch in README");
    project.run_ok("pyr-qc gate --commit pyr/plan");
    project.run_ok("git checkout README");
    project.launch_plan("exit 1", &[]).assert_exit(0).assert_stdout_contains("merged into main");
    assert_eq!(project.read_file("README"), "theirs\n");
}

#[test]
fn failed_job_changes_are_backed_up_not_merged() {
    let project = create_repository(&["none"]);
    let script = format!(
        "case $PYR_TICKET in *@1) echo half > half; exit 1;; esac
        git checkout -q --detach; echo stray > stray; git add stray; git commit -qm stray; git checkout -q -
        git checkout -q --detach; {WRITE_FILES_SCRIPT}"
    );
    project
        .launch_plan(&script, &[])
        .assert_exit(0)
        .assert_stderr_contains("pyr-kept/plan/worker-a@1")
        .assert_stderr_contains("on no branch");
    assert_eq!(project.run_ok("git ls-files"), "1.txt\nREADME\nplan.md");
    assert_eq!(project.run_ok("git show pyr-kept/plan/worker-a@1:half"), "half");
    assert_eq!(project.run_ok("git log --branches --format=%s -- stray"), "stray");
}

#[test]
fn exit_0_does_not_pass_review() {
    for script in ["true", "echo Verdict: COMPLETE"] {
        let project = create_repository(&["none"]);
        project
            .run_args(&["pyr-run", "plan.md", "--cmd", script])
            .assert_exit(5)
            .assert_stdout_contains("qc-review failed");
    }
}

#[test]
fn failed_check_is_fixed_on_run_branch() {
    let project = create_repository(&["none"]);
    let script = "[ $PYR_KIND != fix ] || echo yes > fixed";
    project
        .launch_plan(script, &["--check", "touch junk; test -f fixed"])
        .assert_exit(0)
        .assert_stdout_contains("1 finding fixed");
    assert_eq!(project.run_ok("git ls-files"), "README\nfixed\nplan.md");
}

#[test]
fn in_place_and_non_git_runs_use_checkout() {
    let (under_git, bare) = (create_repository(&["none"]), TestProject::new());
    under_git.launch_plan(WRITE_FILES_SCRIPT, &["--in-place"]).assert_exit(0);
    assert_eq!(under_git.run_ok("git status --porcelain"), "?? .pyramid/\n?? 1.txt");
    bare.write_file("plan.md", render_plan(&["none"]));
    bare.launch_plan(WRITE_FILES_SCRIPT, &[]).assert_exit(0);
    assert_eq!(bare.read_file("1.txt"), under_git.read_file("1.txt"));
}

#[test]
fn goal_is_planned_first() {
    let project = create_repository(&["none", "1"]);
    let script = format!(
        "{PASS_REVIEWS_SCRIPT}if [ $PYR_KIND = plan ]; then cat plan.md; else {WRITE_FILES_SCRIPT}; fi"
    );
    project
        .run_args(&["pyr-run", "--goal", "two parts", "--cmd", &script])
        .assert_exit(0)
        .assert_stdout_contains("2/2 tasks");
    assert!(project.path.join("2.txt").exists());
}

#[test]
fn existing_branch_with_run_name_is_not_reused() {
    let project = create_repository(&["none"]);
    for line in
        ["git checkout -qb pyr/plan", "git commit -qm other --allow-empty", "git checkout -q main"]
    {
        project.run_ok(line);
    }
    project
        .launch_plan(WRITE_FILES_SCRIPT, &[])
        .assert_exit(3)
        .assert_stderr_contains("already exists and has unmerged commits");
    assert_eq!(project.run_ok("git log -1 --format=%s pyr/plan"), "other");
}
