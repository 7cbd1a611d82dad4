//! Several operands, references on standard input, filters, and JSON rows as input.

use serde_json::json;

use crate::test_project::{CommandOutput, TestProject};

impl TestProject {
    /// Runs `script` with `sh -e`.
    pub fn run_pipeline(&self, script: &str) -> CommandOutput {
        self.run_args(&["sh", "-ec", script])
    }

    /// Runs `script`, asserts exit code 0, and returns its stdout.
    #[track_caller]
    pub fn read_pipeline(&self, script: &str) -> String {
        self.run_pipeline(script).assert_exit(0).stdout
    }
}

/// Creates the requests `a` and `b` of kind `map`, and `c` of kind `other`.
fn create_mailbox() -> TestProject {
    let project = TestProject::with_mailbox();
    project.read_pipeline(
        "for id in a b; do pyr-request add \"Title $id\" --id $id --kind map --body $id; done
        pyr-request add 'Title c' --id c --kind other --body c",
    );
    project
}

#[test]
fn bad_operand_is_reported_and_others_are_processed() {
    let project = create_mailbox();
    let output = project.run("pyr-request cancel a missing a:b absent/a inbox/c a").assert_exit(2);
    assert_eq!(output.stdout, "inbox/a\ninbox/c\ninbox/a\n");
    output
        .assert_stderr_contains("no request missing")
        .assert_stderr_contains("`a:b` is not an id")
        .assert_stderr_contains("run absent does not exist");
    assert_eq!(project.run_ok("pyr-request retry a a c"), "inbox/a\ninbox/c");
    assert_eq!(project.get_request("a")["attempt"], 2);
    let output = project.run("pyr-request claim a@1 missing b c").assert_exit(3);
    assert_eq!(output.stdout, "inbox/b@1\ninbox/c@2\n");
    project.run("pyr-request renew a b c --lease 1h").assert_exit(3);
    assert_eq!(project.get_request("c")["lease"], "1h");
    project.run_ok("pyr-request release b c");
    assert_eq!(project.run_ok("pyr-request list --status requested").lines().count(), 3);
}

#[test]
fn stdin_accepts_list_rows_and_json_rows() {
    let project = create_mailbox();
    for source in [
        "pyr-request list --kind map",
        "pyr-request list --kind map --json",
        "printf '\\357\\273\\277inbox/a\\r\\n\\r\\nB\\r\\n'",
        "echo '[\"a\", {\"ref\": \"inbox/b\"}]'",
    ] {
        assert_eq!(project.read_pipeline(&format!("{source} | pyr-request show - --body")), "ab");
    }
    for verb in ["pyr-request cancel", "pyr-request claim", "pyr-result wait", "pyr-result show"] {
        assert_eq!(project.read_pipeline(&format!("true | {verb} -")), "", "{verb}");
    }
    let script = "pyr-request list | pyr-request claim - | pyr-result put - --verdict NEEDS-REVIEW
        pyr-result list --kind map | pyr-result accept -";
    assert_eq!(project.read_pipeline(script), "inbox/a\ninbox/b\n");
    project.run_pipeline("echo a | pyr-result put - -").assert_exit(2);
}

#[test]
fn several_files_are_joined() {
    let project = TestProject::with_mailbox();
    let script = "echo one >1; echo two >2; pyr-request add a 1 2 >&2; ticket=$(pyr-request claim)
        pyr-result append $ticket 2 1; echo three | pyr-result put $ticket - 1
        pyr-request show $ticket --body; pyr-result show $ticket --body";
    assert_eq!(project.read_pipeline(script), "one\ntwo\ntwo\none\nthree\none\n");
    project.run("pyr-request add b 1 missing").assert_exit(2);
    assert_eq!(project.run_ok("pyr-request list").lines().count(), 1);
}

#[test]
fn text_tools_read_results_by_reference() {
    let project = create_mailbox();
    project.run_ok("pyr-request claim a b");
    let report = "## Summary\nVerdict: NEEDS-FIXES\n---\n- [MAJOR] a.rs:1 it panics\n\nDecision: use pnpm, because npm is slow.\n";
    project.put_result("a", report).assert_exit(0);
    project.run_ok("pyr-result put b --verdict PASS");
    let output = project.run("pyr-qc read inbox/a@1 b").assert_exit(1);
    assert_eq!(
        output.stdout,
        "inbox/a@1\tfail: 0 CRITICAL / 1 MAJOR / 0 MINOR\nb\tpass: 0 CRITICAL / 0 MAJOR / 0 MINOR\n"
    );
    project.run("pyr-distill file inbox/a").assert_exit(0).assert_stdout_contains("use pnpm");
    project.run("pyr-distill file c").assert_exit(1).assert_stderr_contains("has no result");
    let expected = "==> inbox/a <==\n## Summary\nVerdict: NEEDS-FIXES\n==> inbox/b <==\n## Summary\nVerdict: PASS\n";
    for command in ["pyr-summarize -", "pyr-result show -", "cut -f1 | xargs pyr-summarize file"] {
        assert_eq!(project.read_pipeline(&format!("pyr-result list | {command}")), expected);
    }
    project.write_file("a", "# A file takes precedence\n");
    project.run("pyr-summarize file a").assert_stdout_contains("A file takes precedence");
}

#[test]
fn run_name_is_an_operand() {
    let project = create_mailbox();
    project.run_ok("pyr-init --run second");
    for command in [
        "pyr-request claim",
        "pyr-brief --next",
        "pyr-request list",
        "pyr-request show --all",
        "pyr-request retry --failed",
        "pyr-result list",
        "pyr-result show --all",
        "pyr-summarize",
        "pyr-distill handover",
        "pyr-distill compact",
    ] {
        project.run(command).assert_exit(2).assert_stderr_contains("2 runs are open");
        project.run_ok(&format!("{command} inbox"));
    }
    for command in ["pyr-result wait", "pyr-result wait --all", "pyr-doctor"] {
        project.run_ok(&format!("{command} second"));
    }
    let script = "pyr-summarize runs | pyr-close -; pyr-close --run second --remove
        pyr-summarize runs | cut -f 1,2";
    assert_eq!(project.read_pipeline(script), "inbox\tclosed\n");
}

#[test]
fn results_are_filtered() {
    let project = create_mailbox();
    project.read_pipeline(
        "pyr-request add d --id d --worker team; pyr-request claim a b c d
        echo B | pyr-result put b - --verdict FAILED
        for id in a c d; do echo $id | pyr-result put $id -; done",
    );
    for (filter, ids, bodies) in [
        ("--kind MAP", "inbox/a\ninbox/b\n", "a\nB\n"),
        ("--kind map --status completed", "inbox/a\n", "a\n"),
        ("--worker team", "inbox/d\n", "d\n"),
    ] {
        assert_eq!(project.read_pipeline(&format!("pyr-result list {filter} | cut -f 1")), ids);
        assert_eq!(project.run(&format!("pyr-result show --all --body {filter}")).stdout, bodies);
    }
}

#[test]
fn every_verb_prints_json_rows_with_common_fields() {
    let project = TestProject::with_mailbox();
    project.write_file("part", "text\n");
    for (command, attempt) in [
        ("pyr-request add Title --id a --kind map", 1),
        ("pyr-request list", 1),
        ("pyr-request show a", 1),
        ("pyr-request claim", 1),
        ("pyr-request renew a", 1),
        ("pyr-request release a", 2),
        ("pyr-request cancel a", 2),
        ("pyr-request retry a", 3),
        ("pyr-request claim a", 3),
        ("pyr-result append a@3 part", 3),
        ("pyr-result put a@3 --verdict NEEDS-REVIEW", 3),
        ("pyr-result accept a", 3),
        ("pyr-result wait a", 3),
        ("pyr-result list", 3),
        ("pyr-result show --all", 3),
    ] {
        let rows = project.run(&format!("{command} --json")).assert_exit(0).parse_json_lines();
        let fields = rows.iter().map(|row| ["ref", "ticket", "kind", "title"].map(|key| &row[key]));
        let expected = json!([["inbox/a", format!("inbox/a@{attempt}"), "map", "Title"]]);
        assert_eq!(json!(fields.collect::<Vec<_>>()), expected, "{command}");
    }
}

#[test]
fn trusted_commands_are_printed_as_json() {
    let project = TestProject::with_mailbox();
    project.write_file(".pyramid/config.toml", "checks = [\"true\"]");
    let rows = project.run("pyr-init --trust --json").assert_exit(0).parse_json_lines();
    assert_eq!(rows, [json!({"trusted": "true"})]);
}

#[test]
fn shown_requests_round_trip_through_add() {
    let project = create_mailbox();
    project.read_pipeline(
        "pyr-request add child --worker a --priority 3 --model m --touches 'src/**' --context x.md
        pyr-request list --kind map | pyr-request add sum --id sum --after - --key once
        pyr-request claim a; pyr-init --run copy; mkdir sub; cd sub
        pyr-request show --all inbox --json | pyr-request add --jsonl - --run copy",
    );
    let read_content = |run: &str| {
        let mut rows =
            project.run(&format!("pyr-request show --all {run} --json")).parse_json_lines();
        let state_keys =
            ["ref", "ticket", "run", "result_path", "status", "claimed_by", "claimed_at"];
        for row in &mut rows {
            row.as_object_mut().unwrap().retain(|key, _| !state_keys.contains(&key.as_str()));
        }
        rows
    };
    assert_eq!((read_content("copy"), read_content("copy").len()), (read_content("inbox"), 5));

    // In the same run, copies get new ids and depend on each other.
    let script = "export PYR_RUN=copy; pyr-request add last --id last --after c >&2
        pyr-request show last c sum --json | pyr-request add --jsonl -";
    assert_eq!(project.read_pipeline(script), "copy/req-0007\ncopy/req-0008\ncopy/sum\n");
    assert_eq!(project.get_request("copy/req-0007")["after"], json!(["req-0008"]));
    project
        .run_pipeline("pyr-request list inbox --json | pyr-request add --jsonl - --run copy")
        .assert_exit(2)
        .assert_stderr_contains("stdin:1: the row of a has no `body`");
}

#[test]
fn batch_accepts_arrays_and_multiline_objects() {
    let project = TestProject::with_mailbox();
    let add = |text: &str| project.run_with_stdin(&["pyr-request", "add", "--jsonl", "-"], text);
    add("[\n{\"title\": \"a\"},\n{\"titel\": \"b\"}\n]")
        .assert_exit(2)
        .assert_stderr_contains("stdin:3:");
    for text in
        ["[{\"title\": \"a\"}", "[{\"title\": \"a\"},]", "[{\"title\": \"a\"},", "[[\"a\"]]"]
    {
        add(text).assert_exit(2);
    }
    assert_eq!(add("[]").assert_exit(0).stdout, "");
    let added = add("[{\"title\": \"a\"}, {\"title\": \"b\"}]\n{\n  \"title\": \"c\"\n}\n");
    assert_eq!(added.assert_exit(0).stdout, "inbox/req-0001\ninbox/req-0002\ninbox/req-0003\n");
}

#[test]
fn memory_stores_each_distilled_fact() {
    let project = TestProject::with_mailbox();
    let notes = "# Build notes\n\nDecision: use pnpm, because npm is slow.\n\nNever edit generated/ by hand.\n";
    project.write_file("notes.md", notes);
    let facts = project.read_pipeline("pyr-distill file notes.md | sed -n 's/^- //p'");
    assert!(facts.lines().count() >= 2, "{facts}");
    let script = "pyr-distill file notes.md | pyr-memory add - >&2
        printf 'Tests need Redis\\r\\n\\r\\n- The port is 8123\\r\\n' | pyr-memory add - >&2
        pyr-memory list | cut -f 3";
    assert_eq!(project.read_pipeline(script), facts + "Tests need Redis\nThe port is 8123\n");
}

#[test]
fn copy_does_not_depend_on_an_unrelated_request_with_the_same_id() {
    let project = TestProject::new();
    for run in ["day", "night"] {
        project.run_ok(&format!("pyr-init --run {run}"));
        project.run_ok(&format!("pyr-request add first --run {run}"));
    }
    project.run_ok("pyr-request add second --id b --after req-0001 --run day");
    let row = project.run_ok("pyr-request show day/b --json");
    let add = |row: &str, run| {
        project.run_with_stdin(&["pyr-request", "add", "--jsonl", "-", "--run", run], row)
    };
    add(&row, "night").assert_exit(2).assert_stderr_contains("depends on day/req-0001");
    add(&row, "day").assert_exit(0);
    add(&row.replace("\"req-0001\"", "\"night/req-0001\""), "night").assert_exit(0);
}
