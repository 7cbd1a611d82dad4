//! The file names that a result's summary lists, and the paths that they mean.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use super::{ChangedFile, FileChangeKind};
use crate::{
    base::{git, paths, pattern::pattern},
    mailbox::run::Run,
    markdown::block::strip_list_marker,
};

/// Parses the names after `Files created:` and similar keys, on the same line or in a list below.
pub fn list_declared(summary: &[String]) -> Vec<(&str, FileChangeKind)> {
    let (mut names, mut listing) = (Vec::new(), None);
    for line in summary.iter().map(|line| line.trim()) {
        let item = strip_list_marker(line);
        let field = item.split_once(':').filter(|(key, _)| !key.contains(['.', '/', '`']));
        let list = match field {
            Some((key, list)) => {
                listing = parse_change_key(key);
                list
            }
            None if item.len() < line.len() => item,
            None => continue,
        };
        let Some(change) = listing else { continue };
        names.extend(
            list.split([',', ';']).filter_map(extract_file_name).map(|name| (name, change)),
        );
    }
    names
}

fn parse_change_key(key: &str) -> Option<FileChangeKind> {
    match key.trim_matches(['*', '_', ' ']).to_lowercase().strip_prefix("files ")? {
        "created" | "added" => Some(FileChangeKind::Created),
        "modified" | "changed" | "edited" => Some(FileChangeKind::Changed),
        "deleted" | "removed" => Some(FileChangeKind::Deleted),
        _ => None,
    }
}

/// Extracts `src/a.rs` from ``**`src/a.rs`** (the parser)``.
fn extract_file_name(item: &str) -> Option<&str> {
    let unquoted = item.split('`').nth(1).unwrap_or(item);
    let name = [" (", " - ", " — ", ": "].iter().fold(unquoted, |name, separator| {
        name.split_once(separator).map_or(name, |(name, _)| name)
    });
    let name = name.trim_matches(['*', ' ', '"']).trim_end_matches('.');
    (!name.is_empty() && !name.eq_ignore_ascii_case("n/a")).then_some(name)
}

/// The path, from `workdir`, of the file that a result calls `name`.
pub fn resolve_name(
    run: &Run,
    workdir: &Path,
    name: &str,
    known: &BTreeMap<String, ChangedFile>,
) -> io::Result<String> {
    let exists = |path: &String| -> io::Result<bool> {
        Ok(known.contains_key(path) || paths::ignore_denied(paths::has_entry(&workdir.join(path)))?)
    };
    let get_stored = |path: &Path| paths::to_stored_path(workdir, &workdir.join(path));
    // A job's worktree has another path than `workdir`, and may be gone.
    if let Ok(in_trees) = Path::new(name).strip_prefix(run.get_worktree_directory()) {
        let (checkout, in_worktree) =
            (run.checkout_dir(), in_trees.iter().skip(1).collect::<PathBuf>());
        let subdirectory =
            git::find_top_level(&checkout)?.and_then(|top| checkout.strip_prefix(top).ok());
        return Ok(get_stored(
            in_worktree.strip_prefix(subdirectory.unwrap_or(Path::new(""))).unwrap_or(&in_worktree),
        ));
    }
    let path = get_stored(Path::new(name));
    if exists(&path)? {
        return Ok(path);
    }
    // `src/a.rs:12-20` and `a.rs` both mean `src/a.rs`.
    let path = pattern!("(:|#L)[0-9][0-9L:-]*$").replace(&path, "").into_owned();
    let longer = known.keys().find(|known| Path::new(known).ends_with(&path));
    Ok(match longer {
        Some(longer) if !exists(&path)? => longer.clone(),
        _ => path,
    })
}

/// Prose and globs in a list of files name no file.
pub fn is_path_like(name: &str) -> bool {
    name.contains(['.', '/'])
        && !name.contains(['*', '{', '}', '…'])
        && !name.contains("...")
        && (!name.contains(' ') || pattern!(r"^[^ ]*/.*\.[a-z]+$").is_match(name))
}
