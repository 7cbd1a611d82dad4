//! The manual, `--help`, the completions and their installation.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::Command;

use crate::{console_examples, test_project::TestProject};

/// The terminal size that every `-h` must fit.
const SCREEN_COLUMNS: usize = 80;
const SCREEN_LINES: usize = 40;

fn repo_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn list_files(dir: &Path, suffixes: &[&str]) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| suffixes.iter().any(|e| path.to_string_lossy().ends_with(e))).collect()
}

fn list_man_pages() -> Vec<PathBuf> {
    list_files(&repo_root().join("man"), &[".1", ".5", ".7"])
}

/// Returns the command name of each tool and subcommand, and its output for `flag`.
fn collect_help_texts(flag: &str, columns: usize) -> Vec<(String, String)> {
    let project = TestProject::new();
    let mut names = Vec::new();
    for tool in pyr::tools::build_commands() {
        let name = tool.get_name();
        names.push(name.to_owned());
        names.extend(tool.get_subcommands().map(|verb| format!("{name} {}", verb.get_name())));
    }
    let help = |name: &str| project.run_ok(&format!("env COLUMNS={columns} {name} {flag}"));
    names.into_iter().map(|name| (name.clone(), help(&name))).collect()
}

/// Returns the argument parsing errors of the Pyramid commands in the shell `line`.
fn find_parse_errors(tools: &[Command], line: &str) -> Vec<String> {
    let argv = shlex::split(&line.replace("$(", " ").replace("; ", " ; ")).unwrap_or_default();
    let is_operator = |word: &String| ["|", "&&", "||", ";", "&"].contains(&word.as_str());
    let parse_error = |argv: &[String]| {
        let tool = tools.iter().find(|tool| Some(tool.get_name()) == argv.first().map(|w| &**w))?;
        let argv = argv.iter().take_while(|word| !word.trim_start_matches('2').starts_with('>'));
        let error = tool.clone().try_get_matches_from(argv).err()?;
        error.use_stderr().then(|| format!("{line}\n{error}"))
    };
    argv.split(is_operator).filter_map(parse_error).collect()
}

#[test]
fn man_pages_match_generated_pages() {
    let project = TestProject::new();
    project.run_ok("pyr --share share");
    let generated = ["man1", "man5", "man7"]
        .map(|s| list_files(&project.path.join("share/man").join(s), &[""]));
    let generated = generated.concat();
    for page in &generated {
        let committed = repo_root().join("man").join(page.file_name().unwrap());
        assert!(
            fs::read(&committed).ok() == fs::read(page).ok(),
            "{committed:?} is stale; run: make man"
        );
    }
    assert_eq!(generated.len(), list_man_pages().len(), "a page has no source");
}

#[test]
fn man_pages_cover_flags_examples_and_exit_statuses() {
    for (name, help) in collect_help_texts("--help", SCREEN_COLUMNS) {
        let tool = name.split(' ').next().unwrap();
        let page = fs::read_to_string(repo_root().join(format!("man/{tool}.1")))
            .unwrap_or_else(|_| panic!("write man/source/{tool}.1.md, and run: make man"));
        let page = page.replace(r"\-", "-");
        assert!(page.contains(".SH EXAMPLES") && page.contains(".SH EXIT STATUS"), "{tool}");
        let options = help.split("Options:").nth(1).unwrap().split("\nExample").next().unwrap();
        for flag in options.split([' ', '[', '\n', ',', ':', ';']).filter(|w| w.starts_with("--")) {
            assert!(page.contains(&format!("{flag}\\fR")), "{name} {flag}");
        }
    }
}

#[test]
fn help_fits_screen_and_examples_parse() {
    let (tools, mut failures) = (pyr::tools::build_commands(), Vec::new());
    for ((name, help), (_, unwrapped)) in
        collect_help_texts("-h", SCREEN_COLUMNS).into_iter().zip(collect_help_texts("-h", 999))
    {
        let widest = help.lines().map(|line| line.chars().count()).max().unwrap();
        if help.lines().count() > SCREEN_LINES || widest > SCREEN_COLUMNS {
            failures.push(format!("{name}: {} lines of {widest}", help.lines().count()));
        }
        let examples = help.split_once("\nExample").map_or("", |(_, examples)| examples);
        if !examples.contains(&name) {
            failures.push(format!("{name}: no example"));
        }
        if !unwrapped.ends_with(examples) {
            failures.push(format!("{name}: an example is wrapped, so it cannot be pasted"));
        }
        for line in examples.replace("\\\n", "").lines().skip(1) {
            failures.extend(find_parse_errors(&tools, line));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn man_page_examples_match_output() {
    for source in list_files(&repo_root().join("man/source"), &[".md"]) {
        assert!(
            console_examples::run_console_blocks(&TestProject::new(), &source) > 0,
            "{source:?}"
        );
    }
}

/// An `sh` block needs an agent or the reader's project, so it cannot be executed.
#[test]
fn non_executable_examples_parse() {
    let (tools, mut failures) = (pyr::tools::build_commands(), Vec::new());
    assert_eq!(find_parse_errors(&tools, "ls | pyr-next --no-such-flag && pyr-next").len(), 1);
    for page in
        ["", "docs", "man/source"].iter().flat_map(|f| list_files(&repo_root().join(f), &[".md"]))
    {
        let text = fs::read_to_string(page).unwrap().replace("\\\n", "");
        let blocks = text.split("```sh\n").skip(1).flat_map(|rest| rest.split("```").next());
        failures
            .extend(blocks.flat_map(str::lines).flat_map(|line| find_parse_errors(&tools, line)));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_setting_is_documented() {
    let (project, page) = (TestProject::new(), repo_root().join("man/source/pyramid.5.md"));
    let page = fs::read_to_string(page).unwrap();
    project.run_ok("pyr-init");
    for table in ["", "[budget]", "[launch]", "[hosts.mine]"] {
        // The error for an unknown key lists the known ones.
        project.write_file(".pyramid/config.toml", format!("{table}\nunknown = 1"));
        let error = project.run("pyr-summarize").assert_exit(2).stderr;
        for key in error.split_once("expected").unwrap().1.split('`').skip(1).step_by(2) {
            assert!(
                page.contains(&format!("`{key}")) || page.contains(&format!("[{key}")),
                "{key}"
            );
        }
    }
}

#[test]
fn mandoc_lint_passes() {
    let project = TestProject::new();
    if project.has_program("mandoc") {
        for page in list_man_pages() {
            project
                .run_args(&["mandoc", "-T", "lint", "-W", "warning", page.to_str().unwrap()])
                .assert_exit(0);
        }
    }
}

#[test]
fn bash_completes_tools_verbs_and_flags() {
    let project = TestProject::new();
    let complete = r#"eval "$(pyr --completions bash)"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        function=$(complete -p "$1" | sed 's/.*-F \([^ ]*\).*/\1/')
        "$function" "$1" "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
        echo "${COMPREPLY[@]}""#;
    for (typed, expected) in [
        ("pyr summ", "summarize"),
        ("pyr request claim --le", "--lease"),
        ("pyr-init --dry", "--dry-run"),
        ("pyr-request cla", "claim"),
        ("pyr-request claim --le", "--lease"),
    ] {
        let argv = ["bash", "-c", complete, "bash"].into_iter().chain(typed.split(' '));
        assert_eq!(
            project.run_args(&argv.collect::<Vec<_>>()).assert_exit(0).stdout.trim(),
            expected,
            "{typed}"
        );
    }
}

#[test]
fn make_install_uses_destdir_and_uninstall_keeps_other_files() {
    let project = TestProject::new();
    let make = |target| {
        let built = Path::new(env!("CARGO_BIN_EXE_pyr")).parent().unwrap();
        let built = format!("BUILT={}", built.display());
        let stage = format!("DESTDIR={}/a stage", project.path.display());
        let root = repo_root().to_str().unwrap();
        project
            .run_args(&["make", "-C", root, "-o", "build", target, "PREFIX=/usr", &built, &stage])
            .assert_exit(0);
        project.run_ok("find . -type f")
    };
    project.write_file("a stage/usr/share/man/man1/pyrite.1", "another's");
    let installed = make("install");
    for file in [
        "bin/pyr-next",
        "share/man/man1/pyr-next.1",
        "share/man/man5/pyramid.5",
        "share/bash-completion/completions/pyr-next",
        "share/zsh/site-functions/_pyr-next",
        "share/fish/vendor_completions.d/pyr-next.fish",
    ] {
        assert!(installed.contains(&format!("./a stage/usr/{file}")), "{file}:\n{installed}");
    }
    for command in pyr::tools::build_commands() {
        let name = command.get_name();
        let program = project.path.join("a stage/usr/bin").join(name);
        let version = project.run_args(&[program.to_str().unwrap(), "--version"]).stdout;
        assert_eq!(version, format!("{name} {}\n", env!("CARGO_PKG_VERSION")));
    }
    project.run_args(&["ln", "-s", "a stage/usr/bin/pyr-next", "alias"]).assert_exit(0);
    let alias = project.path.join("alias");
    project.run_args(&[alias.to_str().unwrap(), "--version"]).assert_stdout_contains("pyr-next ");
    fs::remove_file(alias).unwrap();
    assert_eq!(make("install").lines().count(), installed.lines().count());
    assert_eq!(make("uninstall"), "./a stage/usr/share/man/man1/pyrite.1");
}
