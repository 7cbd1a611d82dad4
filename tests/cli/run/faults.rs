//! Kills the launcher, or fails git, at each git command that changes a worktree or a branch.
//!
//! `make test` tries a sample of the commands, and `make faults` all of them.

use super::*;

/// Stands in for git. The launcher's `$FAULT_INDEX`th changing command meets `$FAULT`.
const GIT_SHIM: &str = r#"PATH=${PATH#*:}
[ -n "$FAULT" ] && [ -z "$PYR_JOB$GIT_INDEX_FILE" ] || exec git "$@"
case " $* " in *" worktree "*|*" checkout "*|*" branch "*|*" add "*|*" commit "*|*" merge "*|*" update-ref "*|*" clean "*) ;;
*) exec git "$@";; esac
echo "$*" >> ~/commands
[ "$(wc -l < ~/commands)" -ge "$FAULT_INDEX" ] && mkdir ~/injected 2>/dev/null || exec git "$@"
case $FAULT in
fail) echo 'fatal: injected failure' >&2; exit 128;;
kill-after) git "$@";;
esac
kill -s KILL $PPID"#;
const SAMPLE_STRIDE: usize = 13;

/// Returns false if the launch has fewer than `index` changing commands.
fn run_trial(fault: &str, index: usize, is_delivered: bool) -> bool {
    let project = create_repository(&["none", "1"]);
    project.write_file("README", "my edit\n");
    let (start, shim) =
        (project.run_ok("git rev-parse main"), project.write_home_script("git", GIT_SHIM));
    let check = if is_delivered { "true" } else { "test ! -d .git || test ! -e 1.txt" };
    let script = format!("{PASS_REVIEWS_SCRIPT}{WRITE_FILES_SCRIPT}");
    let launch = format!(
        "PATH={}:$PATH FAULT={fault} FAULT_INDEX={index} exec pyr-run plan.md --cmd \"$0\" --check \"$1\"",
        shim.parent().unwrap().display()
    );
    let first = project.run_args(&["sh", "-c", &launch, &script, check]);
    let context =
        format!("{fault} at {:?}: {first:#?}", project.read_home_lines("commands").get(index - 1));
    let last = match first.stdout.contains("merged into main") {
        true => first,
        false => project.launch_plan(WRITE_FILES_SCRIPT, &["--check", check]),
    };
    assert_eq!(last.code, if is_delivered { 0 } else { 5 }, "{context} {last:#?}");
    let branch = if is_delivered { "main" } else { "pyr/plan" };
    for file in ["1.txt", "2.txt"] {
        assert_eq!(
            project.run_ok(&format!("git show {branch}:{file}")).lines().count(),
            1,
            "{context}"
        );
    }
    assert_eq!(project.run_ok("git rev-parse main") != start, is_delivered, "{context}");
    assert_eq!(project.run_ok("git status --porcelain"), "M README\n?? .pyramid/", "{context}");
    let requests = project.run("pyr-request list --json").parse_json_lines();
    assert!(
        requests.iter().all(|request| request["failures"].is_null() || request["failures"] == 0),
        "{context}"
    );
    project.home_path("injected").exists()
}

fn sweep_git_commands(fault: &str, first_index: usize, is_delivered: bool) {
    let is_exhaustive = std::env::var_os("PYR_FAULTS").is_some();
    let (first, stride) = if is_exhaustive { (1, 1) } else { (first_index, SAMPLE_STRIDE) };
    let indexes = (first..).step_by(stride);
    let trial_count = indexes.take_while(|&index| run_trial(fault, index, is_delivered)).count();
    assert!(trial_count > 1);
    println!("faults {trial_count} {trial_count} pyr-run in worktrees: {fault}");
}

#[test]
fn launch_recovers_from_a_kill_before_a_git_command() {
    sweep_git_commands("kill-before", 2, true);
}

#[test]
fn launch_recovers_from_a_failed_git_command() {
    sweep_git_commands("fail", 6, true);
}

#[test]
fn rollback_recovers_from_a_kill_after_a_git_command() {
    sweep_git_commands("kill-after", 10, false);
}

#[test]
fn git_command_waits_for_a_half_written_worktree() {
    let project = create_repository(&["none"]);
    // The first checkout sees the registration of another `git worktree add` that is in progress.
    let shim = project.write_home_script(
        "git",
        r#"PATH=${PATH#*:}
case " $* " in *" checkout "*) mkdir ~/injected 2>/dev/null || exec git "$@";; *) exec git "$@";; esac
other=$(git rev-parse --git-common-dir)/worktrees/other
mkdir "$other"; echo /other/.git >"$other/gitdir"; : >"$other/commondir"
git "$@"; status=$?
rm -r "$other"; echo $status >~/status; exit $status"#,
    );
    let launch = format!(
        "PATH={}:$PATH exec pyr-run plan.md --qc off --cmd \"$0\"",
        shim.parent().unwrap().display()
    );
    project.run_args(&["sh", "-c", &launch, WRITE_FILES_SCRIPT]).assert_exit(0);
    assert_eq!(project.read_home_lines("status"), ["128"]);
    assert_eq!(project.read_file("1.txt"), "plan/worker-a@1\n");
}
