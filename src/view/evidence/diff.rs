//! The diff of a run's work or of a fix, file by file.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use similar::TextDiff;

use super::{byproduct::ByproductFilter, list_entries};
use crate::{
    base::{
        error::Result,
        git::{self, command::GitCommand},
        paths,
    },
    mailbox::{run::Run, state::MailboxState},
    qc::snapshot::{self, TextEdit},
    view::changed_files::{self, FileChangeKind},
};

const PATCH_HEADER: &str = "diff --git ";

pub struct FileDiff {
    pub path: String,
    /// In the unified format.
    pub patch: String,
    pub added_count: usize,
    pub removed_count: usize,
    /// The requests whose results or commits name the file.
    pub requests: BTreeSet<String>,
}

impl FileDiff {
    fn from_patch(path: String, patch: String) -> Self {
        let hunks = patch.lines().skip_while(|line| !line.starts_with("@@"));
        let count_lines = |sign| hunks.clone().filter(|line| line.starts_with(sign)).count();
        let (added_count, removed_count) = (count_lines('+'), count_lines('-'));
        Self { path, patch, added_count, removed_count, requests: BTreeSet::new() }
    }

    fn from_edit(TextEdit { name, old, new }: TextEdit) -> Self {
        let body = match old.zip(new) {
            Some((old, new)) => TextDiff::from_lines(&old, &new)
                .unified_diff()
                .header(&format!("a/{name}"), &format!("b/{name}"))
                .to_string(),
            None => "No diff: it is binary or large, or its earlier text is unknown.\n".into(),
        };
        let patch = format!("{PATCH_HEADER}a/{name} b/{name}\n{body}");
        Self::from_patch(name, patch)
    }

    pub fn count_lines(&self) -> usize {
        self.added_count + self.removed_count
    }
}

/// The run's changes in its workdir, committed or not, without generated artifacts. Runs git.
pub fn list_work_diffs(run: &Run, state: &MailboxState) -> Result<Vec<FileDiff>> {
    let workdir = run.resolve_workdir();
    let baseline = run.manifest.baseline.as_deref();
    let baseline = baseline.map(|name| git::resolve_commit(&workdir, name)).transpose()?.flatten();
    let mut files = changed_files::list_changed_files(run, state)?;
    let committed = &list_entries(&run.root, &workdir, Some("HEAD"))?;
    let filter = ByproductFilter { state, committed, check_outputs: &BTreeMap::new() };
    files.retain(|file| file.is_observed && !filter.is_byproduct(&file.path));
    let paths = files.iter().map(|file| file.path.as_str()).collect();
    let patches = baseline.as_ref().map(|commit| read_patches(&workdir, commit, &paths));
    let mut patches = patches.transpose()?.unwrap_or_default();
    let mut diffs = Vec::new();
    for file in files {
        let (path, is_new) = (workdir.join(&file.path), file.change == FileChangeKind::Created);
        let diff = match patches.remove(&file.path) {
            Some(patch) => FileDiff::from_patch(file.path, patch),
            None if (is_new || baseline.is_none()) && paths::has_entry(&path)? => {
                // The target of a symbolic link is not part of the work.
                let is_link = paths::is_symlink(&path)?;
                let new = (!is_link).then(|| snapshot::read_text_file(&path)).flatten();
                FileDiff::from_edit(TextEdit {
                    name: file.path,
                    old: is_new.then(String::new),
                    new,
                })
            }
            // It was renamed or changed back, or is changed only on another branch.
            None => continue,
        };
        diffs.push(FileDiff { requests: file.requests, ..diff });
    }
    Ok(diffs)
}

/// The changes of `paths` since the snapshot `fingerprint`, or `None` if that is not stored.
pub fn list_diffs_since(
    run: &Run,
    state: &MailboxState,
    fingerprint: &str,
    paths: &[String],
) -> Result<Option<Vec<FileDiff>>> {
    let workdir = run.resolve_workdir();
    let committed = &list_entries(&run.root, &workdir, Some("HEAD"))?;
    let filter = ByproductFilter { state, committed, check_outputs: &BTreeMap::new() };
    let is_work = |name: &str| {
        !filter.is_byproduct(name) && !run.checkout_dir().join(name).starts_with(&run.root.path)
    };
    let edits =
        snapshot::list_edits_since(&run.snapshots_dir(), fingerprint, &workdir, paths, is_work)?;
    Ok(edits.map(|edits| edits.into_iter().map(FileDiff::from_edit).collect()))
}

/// Splits the diff from `commit` to the working tree by file, and keeps the files in `paths`.
fn read_patches(
    workdir: &Path,
    commit: &str,
    paths: &BTreeSet<&str>,
) -> Result<BTreeMap<String, String>> {
    // These override every setting of the user's that changes the format.
    let format = "--no-color --no-ext-diff --no-textconv --relative --find-renames \
                  --submodule=short --src-prefix=a/ --dst-prefix=b/";
    let output = GitCommand::new(workdir, &["-c", "core.quotePath=false", "diff"])
        .args(format.split_whitespace().chain([commit, "--"]))
        .read_bytes()?;
    let (mut patches, mut current_path) = (BTreeMap::<String, String>::new(), None);
    for line in String::from_utf8_lossy(&output).split_inclusive('\n') {
        if let Some(names) = line.strip_prefix(PATCH_HEADER) {
            // Git still quotes a name that has `"` or a backslash.
            let names = match names.trim_end_matches('\n').strip_suffix('"') {
                Some(quoted) => {
                    quoted.replace(" \"b/", " b/").replace("\\\"", "\"").replace(r"\\", r"\")
                }
                None => names.trim_end_matches('\n').to_owned(),
            };
            let mut suffixes = names.match_indices(" b/").map(|(index, _)| &names[index + 3..]);
            current_path = suffixes.find_map(|suffix| paths.get(suffix).copied());
        }
        if let Some(path) = current_path {
            patches.entry(path.to_owned()).or_default().push_str(line);
        }
    }
    Ok(patches)
}
