//! A commit and a working tree in one form, so that they compare equal exactly if git would store
//! the same content: after line-ending conversion and clean filters, with modes and symbolic links.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::ErrorKind,
    path::Path,
};

use super::command::GitCommand;
use crate::base::{error::Result, paths};

/// Maps a path to `MODE OBJECT_ID`.
pub type Entries = BTreeMap<String, String>;

const SUBMODULE_MODE: &str = "160000";

/// The entries of `revision` under `directory`. Empty if `revision` names no commit.
pub fn list_commit_entries(directory: &Path, revision: &str) -> Result<Entries> {
    let Some(commit) = super::resolve_commit(directory, revision)? else {
        return Ok(Entries::new());
    };
    let listing = GitCommand::new(directory, &["ls-tree", "-r", "-z", &commit]).read_bytes()?;
    Ok(parse_listing(&listing, 2))
}

/// The entries that `git add --all` would stage under `directory`, except those that `is_excluded`.
/// Writes neither the index nor an object. Empty without a repository.
pub fn list_working_entries(
    directory: &Path,
    is_excluded: &dyn Fn(&str) -> bool,
) -> Result<Entries> {
    if !super::is_repository(directory)? {
        return Ok(Entries::new());
    }
    let list_modified = ["ls-files", "-z", "--modified", "--others", "--exclude-standard"];
    let modified = GitCommand::new(directory, &list_modified).read_bytes()?;
    let (mut paths_to_hash, mut opaque_entries) = (Vec::new(), Entries::new());
    for raw_path in split_records(&modified) {
        let path = decode_path(raw_path);
        if is_excluded(&path) {
        } else if let Some(repository) = path.strip_suffix('/') {
            opaque_entries.insert(repository.into(), "untracked repository".into());
        } else if is_unreadable(&directory.join(&path)) {
            opaque_entries.insert(path, "unreadable".into());
        } else {
            paths_to_hash.extend(raw_path.iter().chain(b"\0"));
        }
    }
    let mut entries = list_index_with(directory, paths_to_hash)?;
    entries.retain(|path, _| !is_excluded(path));
    for (path, entry) in entries.iter_mut().filter(|(_, entry)| entry.starts_with(SUBMODULE_MODE)) {
        let submodule = directory.join(path);
        if paths::exists(&submodule.join(".git"))?
            && list_working_entries(&submodule, &|_| false)?
                != list_commit_entries(&submodule, "HEAD")?
        {
            entry.push_str(" modified");
        }
    }
    entries.extend(opaque_entries);
    Ok(entries)
}

/// The paths whose values differ or that only one map has, sorted.
pub fn list_differences(left: &Entries, right: &Entries) -> Vec<String> {
    let paths: BTreeSet<&String> = left.keys().chain(right.keys()).collect();
    paths.into_iter().filter(|&path| left.get(path) != right.get(path)).cloned().collect()
}

/// The index as it would be after staging the NUL-terminated `paths_to_hash`.
fn list_index_with(directory: &Path, paths_to_hash: Vec<u8>) -> Result<Entries> {
    let list_index = || GitCommand::new(directory, &["ls-files", "-z", "--stage"]);
    if paths_to_hash.is_empty() {
        return Ok(parse_listing(&list_index().read_bytes()?, 1));
    }
    let temp_directory = tempfile::tempdir()?;
    let index_path = temp_directory.path().join("index");
    let update_index = |options: &[&str], input| {
        GitCommand::new(directory, &["update-index", "--no-split-index", "-z"])
            .args(options)
            .env("GIT_INDEX_FILE", &index_path)
            .stdin(input)
            .read_bytes()
    };
    // Git consults the previous entry for `core.fileMode`, `core.symlinks` and `text=auto`.
    update_index(&["--index-info"], list_index().args(["--full-name"]).read_bytes()?)?;
    update_index(&["--add", "--remove", "--replace", "--info-only", "--stdin"], paths_to_hash)?;
    Ok(parse_listing(&list_index().env("GIT_INDEX_FILE", &index_path).read_bytes()?, 1))
}

/// Each record is space-separated fields, the first being the mode, then a tab and the path.
fn parse_listing(listing: &[u8], object_id_index: usize) -> Entries {
    let parse_record = |record: &[u8]| {
        let tab_index = record.iter().position(|&byte| byte == b'\t')?;
        let fields: Vec<&str> = str::from_utf8(&record[..tab_index]).ok()?.split(' ').collect();
        let entry = format!("{} {}", fields[0], fields.get(object_id_index)?);
        Some((decode_path(&record[tab_index + 1..]), entry))
    };
    split_records(listing).filter_map(parse_record).collect()
}

fn split_records(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

/// Escapes a path that is not UTF-8, because lossy decoding could give two paths one key.
fn decode_path(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), String::from)
}

/// One unreadable file would make `git update-index` fail for all.
fn is_unreadable(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_file())
        && std::fs::File::open(path).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}
