//! Detects facts that are not durable: those about one run's progress, or about a deleted path.

use std::{collections::BTreeSet, path::Path, sync::LazyLock};

use crate::{
    base::{
        git::{self, worktree::Tree},
        paths, terms,
    },
    distill,
};

/// A status line consists of these words and numbers.
const STATUS_WORDS: &str = "fix fixed resolved addressed done complete finished pass passed green \
    failing finding issue review reviewer comment feedback task step phase round test check build \
    lint suite work status result remaining open ready now everything nothing still successfully \
    critical major minor implemented verified committed merged applied reported raised requested \
    need error warning left one two three four five six seven eight nine ten";
const PROGRESS_WORDS: [&str; 12] = [
    "fixed",
    "resolved",
    "addressed",
    "done",
    "complete",
    "completed",
    "finished",
    "waived",
    "passed",
    "passing",
    "verified",
    "justified",
];
const PASTE_PHRASES: [&str; 5] =
    ["pyr-brief ", "pyr-next ", "fresh chat", "paste this", "paste the following"];

/// Whether `fact` is a status line, reports on a numbered finding, or is a prompt to paste.
pub fn is_transient(fact: &str) -> bool {
    let lowercase = fact.to_lowercase();
    let words: Vec<_> =
        lowercase.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let is_number = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_digit());
    let has_finding_number = words.iter().any(|w| w.strip_prefix('q').is_some_and(is_number))
        || words.windows(2).any(|pair| pair[0].starts_with("finding") && is_number(pair[1]));
    let reports_progress = words.iter().any(|word| PROGRESS_WORDS.contains(word));
    let mentions_fix = words.iter().any(|word| matches!(*word, "fix" | "fixes" | "finding"));
    let is_status = || {
        static STATUS_TERMS: LazyLock<BTreeSet<String>> =
            LazyLock::new(|| terms::extract_term_set(STATUS_WORDS));
        let fact_terms = terms::extract_word_terms(fact);
        fact_terms.iter().all(|term| STATUS_TERMS.contains(term) || is_number(term))
    };
    PASTE_PHRASES.iter().any(|phrase| lowercase.contains(phrase))
        || (has_finding_number && (reports_progress || mentions_fix))
        || (reports_progress && is_status())
}

/// Returns the relative paths that `fact` names. A word such as `Node.js` or `/api/users` is not one.
fn list_relative_paths(fact: &str) -> Vec<&str> {
    let is_relative_path = |path: &&str| {
        let name = path.rsplit('/').next().unwrap_or_default();
        path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c))
            && !path.starts_with('/')
            && !path.contains("..")
            && (name.is_empty() || name.contains('.'))
            && (path.contains('/') || name.starts_with(char::is_lowercase))
    };
    let found = distill::find_paths(fact).filter(|path| !path.contains("://"));
    let without_line_numbers = found.filter_map(|path| path.split(':').next());
    without_line_numbers
        .map(|path| path.trim_start_matches("./"))
        .filter(is_relative_path)
        .collect()
}

/// Tests paths against a checkout. Git runs only if a path is not found directly.
pub struct PathChecker<'a> {
    workdir: &'a Path,
    files: Option<Vec<String>>,
}

impl<'a> PathChecker<'a> {
    pub fn new(workdir: &'a Path) -> Self {
        Self { workdir, files: None }
    }

    /// Whether `fact` names paths, of which none exists or is named in `task`.
    pub fn names_only_missing_paths(&mut self, fact: &str, task: &str) -> bool {
        let paths = list_relative_paths(fact);
        !paths.is_empty() && !paths.iter().any(|path| task.contains(path) || self.may_exist(path))
    }

    /// An error counts as existence, because omitting a valid fact is the worse mistake.
    fn may_exist(&mut self, path: &str) -> bool {
        let Ok(top) = git::find_top_level(self.workdir) else { return true };
        let root = top.unwrap_or(self.workdir);
        let exists = |path: &Path| paths::exists(path).unwrap_or(true);
        if exists(&self.workdir.join(path)) || exists(&root.join(path)) {
            return true;
        } else if !git::is_repository(root).unwrap_or(true) {
            return !path.contains('/');
        }
        let files = self.files.get_or_insert_with(|| {
            let files = git::list_unignored_files(root).ok().flatten().unwrap_or_default();
            files.iter().map(|file| String::from_utf8_lossy(file).into()).collect()
        });
        // The path may be relative to a subdirectory, or be build output that git ignores.
        let suffix = format!("/{path}");
        files.iter().any(|file| file.contains(&suffix) && exists(&root.join(file)))
            || Tree::new(root).is_ignored(Path::new(path)).unwrap_or(true)
    }
}
