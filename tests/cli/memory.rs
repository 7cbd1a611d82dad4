use std::thread;

use crate::test_project::{CommandOutput, TestProject};

const PERMANENT_PATH: &str = ".pyramid/memory/MEMORY.md";
const GENERAL_TOPIC_PATH: &str = ".pyramid/memory/general.md";

fn add_fact(project: &TestProject, fact: &str, flags: &[&str]) -> CommandOutput {
    project.run_args(&[&["pyr-memory", "add", fact], flags].concat()).assert_exit(0)
}

fn run_recall(project: &TestProject, question: &str) -> CommandOutput {
    project.run_args(&["pyr-memory", "recall", question])
}

fn write_notes_and_promote(project: &TestProject, run: &str, notes: &str) {
    project.write_file(&format!(".pyramid/runs/{run}/notes.md"), notes);
    project.run_ok("pyr-memory promote");
}

fn generate_lines(template: &str, count: usize) -> String {
    (0..count).map(|n| template.replace('#', &n.to_string()) + "\n").collect()
}

#[test]
fn recall_matches_paraphrase_and_reports_source() {
    let project = TestProject::new();
    add_fact(&project, "The database pool holds 4 connections", &["--topic", "Storage"]);
    add_fact(&project, "Uploads time out after 30 seconds", &[]);
    add_fact(&project, "認証トークンの有効期限は十五分", &[]);
    add_fact(&project, "日志保存在对象存储里", &[]);
    add_fact(&project, "배포는 금요일에 하지 않는다", &[]);
    project.write_file("AGENTS.md", "# Rules\n\n- Releases are signed on the build server.\n");
    run_recall(&project, "how many connections does the db pool have?")
        .assert_exit(0)
        .assert_stdout_contains("storage.md:3 (high) The database pool holds 4 connections\n");
    run_recall(&project, "where do we sign a release")
        .assert_exit(0)
        .assert_stdout_contains("AGENTS.md:3");
    run_recall(&project, "トークンの期限は?").assert_exit(0).assert_stdout_contains("十五分");
    run_recall(&project, "日志保存在哪里").assert_exit(0).assert_stdout_contains("对象存储");
    run_recall(&project, "배포를 언제 하나요").assert_exit(0).assert_stdout_contains("금요일");
    for absent in ["what colour is the logo?", "are uploads behind Envoy, Nginx or Traefik?"] {
        assert_eq!(run_recall(&project, absent).assert_exit(1).stdout, "NOT FOUND\n");
    }
    run_recall(&project, "which kubernetes ingress do uploads use?")
        .assert_exit(0)
        .assert_stdout_contains("(low) Uploads");
    let hit =
        project.run("pyr-memory recall uploads --json").assert_exit(0).parse_json_lines().remove(0);
    assert_eq!(hit["text"], "Uploads time out after 30 seconds");
    assert_eq!((&hit["line"], &hit["confidence"]), (&3.into(), &"high".into()));
}

#[test]
fn recall_in_paths_ranks_each_file_before_repeats() {
    let project = TestProject::new();
    project.write_file("docs/a.md", "Cache eviction.\n\nCache eviction again.\n");
    project
        .write_file("docs/b.txt", "\u{feff}Intro\r\n\r\nHere the cache has an eviction rule.\r\n");
    project.write_file("docs/c.bin", "cache eviction\0\0\0");
    let hits = project
        .run("pyr-memory recall cache eviction --in docs --json")
        .assert_exit(0)
        .parse_json_lines();
    let lines: Vec<_> = hits.iter().map(|hit| hit["line"].as_u64().unwrap()).collect();
    assert_eq!(lines, [1, 3, 3]);
    assert!(hits[1]["path"].as_str().unwrap().ends_with("b.txt"));
    project
        .run("pyr-memory recall cache --in nowhere")
        .assert_exit(2)
        .assert_stderr_contains("nowhere");
    project.run("pyr-memory recall cache").assert_exit(2).assert_stderr_contains("no .pyramid");
    project
        .write_file("long.md", generate_lines(&format!("cache # {}\n", "word ".repeat(80)), 300));
    let page = project
        .run("pyr-memory recall cache --in long.md --limit 300")
        .assert_stdout_contains("left out")
        .stdout;
    assert!(page.len() <= 4_000);
}

#[test]
fn recall_prefers_document_that_starts_with_the_subject() {
    let project = TestProject::new();
    let (subject, filler) = ("Tokens expire hourly.\n\n", "Some other words.\n\n".repeat(100));
    project.write_file("docs/a.md", format!("{filler}{subject}"));
    project.write_file("docs/b.md", format!("{subject}{filler}"));
    assert!(project.run_ok("pyr-memory recall token expiry --in docs").starts_with("docs/b.md:1 "));
}

#[test]
fn recall_prefers_document_with_the_wording_of_the_query() {
    for (query, other, expected) in [
        ("universe", "The university", "The Universe"),
        ("logging in", "Logging on in", "Logging IN on"),
        ("Übergabe to", "übergabe of to", "ÜBERGABE to of"),
    ] {
        let project = TestProject::new();
        project.write_file("docs/a.md", other);
        project.write_file("docs/b.md", expected);
        let hits = project.run_ok(&format!("pyr-memory recall {query} --in docs"));
        assert!(hits.starts_with("docs/b.md:1 "), "{hits}");
    }
}

#[test]
fn recall_prefers_subject_to_question_words() {
    let project = TestProject::new();
    project.write_file("docs/a.md", "We discussed and explained lunch.");
    project.write_file("docs/b.md", "We enabled and tuned sharding.");
    let hits = project.run_ok("pyr-memory recall who discussed or explained sharding --in docs");
    assert!(hits.starts_with("docs/b.md:1 "), "{hits}");
}

#[test]
fn recall_reads_utf16_and_invalid_utf8() {
    let utf16 = "\u{feff}Intro\r\nCache eviction".encode_utf16().flat_map(u16::to_le_bytes);
    for content in [utf16.collect(), b"Intro \xff\rCache eviction".to_vec()] {
        let project = TestProject::new();
        project.write_file("a.md", content);
        let hits = project.run_ok("pyr-memory recall cache eviction --in a.md");
        assert_eq!(hits, "a.md:2 (high) Cache eviction");
    }
}

#[test]
fn two_runs_promote_to_topic_and_three_to_permanent() {
    let project = TestProject::new();
    write_notes_and_promote(
        &project,
        "a",
        "- Chose pnpm instead of npm for the workspace\n- Only in one run\n",
    );
    assert_eq!(project.run_ok("pyr-memory list"), "");
    write_notes_and_promote(&project, "b", "- For the workspace we use pnpm rather than npm.\n");
    assert!(project.run_ok("pyr-memory list").starts_with("topic\t"));
    write_notes_and_promote(&project, "c", "* chose pnpm instead of npm for the workspace\r\n");
    project.run_ok("pyr-memory promote");
    let listed = project.run_ok("pyr-memory list");
    assert!(listed.starts_with("permanent\t") && listed.lines().count() == 1, "{listed}");
}

#[test]
fn deleted_or_forgotten_fact_is_not_promoted_again() {
    let project = TestProject::new();
    let notes = "- Staging needs the VPN\n- Builds want eight gigabytes\n";
    write_notes_and_promote(&project, "a", notes);
    write_notes_and_promote(&project, "b", notes);
    project.write_file(
        GENERAL_TOPIC_PATH,
        project.read_file(GENERAL_TOPIC_PATH).replace("- Staging needs the VPN", "- Mine"),
    );
    project.run("pyr-memory forget gigabytes").assert_exit(0).assert_stdout_contains("Builds want");
    write_notes_and_promote(&project, "c", notes);
    let listed = project.run_ok("pyr-memory list");
    assert!(listed.ends_with("\tMine") && listed.lines().count() == 1, "{listed}");
    run_recall(&project, "gigabytes").assert_exit(1);
    add_fact(&project, "Builds want eight gigabytes", &[]);
    run_recall(&project, "gigabytes").assert_exit(0);
}

#[test]
fn memory_file_accepts_any_line_endings_and_bom() {
    let project = TestProject::new();
    for saved in ["# M\r- One\r- Two\r", "\u{feff}#\u{a0}M\r\n*\u{a0}One\r\n1. Two"] {
        project.write_file(PERMANENT_PATH, saved);
        assert_eq!(project.run_ok("pyr-memory list").matches("\tOne\n").count(), 1);
        run_recall(&project, "two")
            .assert_exit(0)
            .assert_stdout_contains("MEMORY.md:3 (high) Two\n");
    }
}

#[test]
fn forget_rejects_ambiguous_query() {
    let project = TestProject::new();
    add_fact(&project, "Port 80 is taken", &[]);
    add_fact(&project, "Port 80 is taken by the proxy on weekdays", &["--permanent"]);
    project.run("pyr-memory forget taken").assert_exit(2).assert_stderr_contains("2 facts");
    project.run("pyr-memory forget absent").assert_exit(1);
    project.run_args(&["pyr-memory", "forget", " ", "--all"]).assert_exit(2);
    project.run_args(&["pyr-memory", "forget", "port 80 is taken."]).assert_exit(0);
    assert!(project.run_ok("pyr-memory list").starts_with("permanent"));
    add_fact(&project, "The logo is teal", &[]);
    project.run("pyr-memory forget proxy logo").assert_exit(2);
    assert_eq!(project.run_ok("pyr-memory list").lines().count(), 2);
}

#[test]
fn forget_keeps_the_siblings_of_a_nested_item() {
    let project = TestProject::new();
    let rules = "- Deployment rules\n  - Never deploy on Friday\n  - Backups run nightly\n";
    project.write_file(PERMANENT_PATH, rules);
    project.run("pyr-memory forget Backups").assert_exit(2).assert_stderr_contains("MEMORY.md:1");
    assert_eq!(project.read_file(PERMANENT_PATH), rules);
    project.run_ok("pyr-memory forget Deployment");
    assert_eq!(project.run("pyr-memory list").stdout, "");
}

#[test]
fn repeated_correction_does_not_promote_the_old_fact() {
    let project = TestProject::new();
    write_notes_and_promote(&project, "one", "- Decision: require node >= 20.\n");
    for run in ["two", "three", "four"] {
        write_notes_and_promote(&project, run, "- Correction: require node < 20.\n");
    }
    let rules = project.read_file(PERMANENT_PATH);
    assert!(rules.contains("< 20") && !rules.contains(">= 20"), "{rules}");
}

#[test]
fn overflow_is_archived_and_user_lines_are_kept() {
    let project = TestProject::new();
    let managed_lines = generate_lines("- Widget w# is blue <!-- added: 2027-01-01 -->", 98);
    project.write_file(
        GENERAL_TOPIC_PATH,
        format!("# Mine\nKeep this remark.\n{managed_lines}").replace('\n', "\r\n"),
    );
    add_fact(&project, "The newest fact", &[]);
    let topic = project.read_file(GENERAL_TOPIC_PATH);
    assert!(topic.starts_with("# Mine\r\nKeep this remark.\r\n") && topic.contains("newest"));
    assert!(topic.lines().count() <= 100);
    run_recall(&project, "w0").assert_exit(0).assert_stdout_contains("archive");

    add_fact(&project, "Never deploy on Fridays", &["--permanent"]);
    for run in ["a", "b", "c"] {
        write_notes_and_promote(&project, run, &generate_lines("- Gadget g# is red", 250));
    }
    assert_eq!(project.read_file(PERMANENT_PATH).lines().count(), 200);
    assert_eq!(project.run_ok("pyr-memory list --all").matches("Gadget").count(), 250 * 4);
    project.write_file(
        PERMANENT_PATH,
        project.read_file(PERMANENT_PATH) + &generate_lines("- Rule # by hand", 210),
    );
    add_fact(&project, "One more rule", &["--permanent"]);
    let permanent = project.read_file(PERMANENT_PATH);
    assert!(permanent.contains("Fridays") && !permanent.contains("Gadget"));
    assert_eq!(permanent.matches("by hand").count(), 210);
}

#[test]
fn concurrent_writers_lose_no_facts() {
    let project = TestProject::new();
    thread::scope(|scope| {
        for writer in 0..16 {
            let project = &project;
            scope.spawn(move || {
                (0..8).for_each(|n| drop(add_fact(project, &format!("w{writer} n{n}"), &[])))
            });
        }
    });
    assert_eq!(project.run_ok("pyr-memory list --all").lines().count(), 16 * 8);
    assert!(project.read_file(GENERAL_TOPIC_PATH).lines().count() <= 100);
}

#[test]
fn facts_are_escaped_and_secrets_masked() {
    let project = TestProject::new();
    let fact = "a\n## b \x1b[2J <!-- runs: x -->";
    add_fact(&project, fact, &["--permanent"]);
    add_fact(&project, fact, &["--permanent"]);
    assert!(project.run_ok("pyr-memory list").ends_with(":3\ta ## b \\u{1b}[2J <!-- runs: x -->"));
    add_fact(&project, "Log in at https://ci:hunter22@ci.example", &[])
        .assert_stderr_contains("masked");
    write_notes_and_promote(&project, "a", "- The deploy uses API_TOKEN=hunter22\n");
    write_notes_and_promote(&project, "b", "- The deploy uses API_TOKEN=hunter22\n");
    assert_eq!(project.read_file(GENERAL_TOPIC_PATH).matches("[masked]").count(), 2);
    for topic in ["../x", "Memory", "con", ""] {
        project.run_args(&["pyr-memory", "add", "fact", "--topic", topic]).assert_exit(2);
    }
    project.run_args(&["pyr-memory", "add", " "]).assert_exit(2);
}

#[test]
fn forget_treats_code_block_as_one_fact() {
    for fence in ["```", "~~~", "~~~~"] {
        let project = TestProject::new();
        let before = "# Memory\n\n- ~~~ marks a draft\n- Deploy on Mondays\n";
        let block = format!("{fence}sh\n# as root\n\nmake install\n{fence}\n");
        project.write_file(PERMANENT_PATH, format!("{before}{block}- Sign releases\n"));
        project.run_args(&["pyr-memory", "forget", "make install"]).assert_exit(0);
        assert_eq!(project.read_file(PERMANENT_PATH), format!("{before}- Sign releases\n"));
    }
}
