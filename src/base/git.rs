//! Read-only git queries. `None` means that there is no repository; a failed command is an error.

pub mod batch;
pub mod command;
pub mod entries;
pub mod history;
pub mod status;
pub mod worktree;

use std::{
    collections::{HashMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use self::command::GitCommand;
use super::{
    error::{Result, ignore_not_found},
    paths,
};

/// Git is optional: without the program, a checkout is an ordinary directory.
pub fn is_repository(directory: &Path) -> io::Result<bool> {
    Ok(find_repository(directory)?.is_some())
}

/// Like `find_top_level`, but `None` if git is not installed.
pub fn find_repository(directory: &Path) -> io::Result<Option<&Path>> {
    Ok(find_top_level(directory)?.filter(|_| which::which_global("git").is_ok()))
}

/// The root of the working tree that contains `directory`. Spawns no process, because every tool
/// calls it.
pub fn find_top_level(directory: &Path) -> io::Result<Option<&Path>> {
    paths::find_first(directory.ancestors(), |ancestor| {
        paths::ignore_denied(paths::exists(&ancestor.join(".git")))
    })
}

/// The git directory of the working tree `top`, which holds its HEAD and its index (see
/// `gitrepository-layout(5)`).
pub fn find_git_directory(top: &Path) -> io::Result<PathBuf> {
    let path = top.join(".git");
    if paths::is_directory(&path)? {
        return Ok(path);
    }
    Ok(top.join(fs_err::read_to_string(path)?.trim_start_matches("gitdir:").trim()))
}

/// The git directory that all linked worktrees share with `git_directory`.
pub fn find_common_directory(git_directory: &Path) -> io::Result<PathBuf> {
    let link = ignore_not_found(fs_err::read_to_string(git_directory.join("commondir")))?;
    Ok(link.map_or(git_directory.into(), |link| git_directory.join(link.trim())))
}

/// The main checkout, if `worktree_root` is a linked worktree.
pub fn find_main_checkout(worktree_root: &Path) -> io::Result<Option<PathBuf>> {
    use io::ErrorKind::{InvalidData, NotADirectory, NotFound, PermissionDenied};
    let follow_links = || {
        let git_dir = find_git_directory(worktree_root)?;
        // A submodule has a `.git` file too, but no `commondir`.
        let common_dir = find_common_directory(&git_dir)?;
        (common_dir != git_dir).then(|| dunce::canonicalize(common_dir)).transpose()
    };
    match follow_links() {
        Ok(common_dir) => Ok(common_dir
            .filter(|path| path.ends_with(".git"))
            .and_then(|path| path.parent().map(Path::to_owned))),
        // There is no link, or it is broken, or a sandbox hides its target.
        Err(e) if matches!(e.kind(), NotFound | NotADirectory | InvalidData | PermissionDenied) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// The id of the commit that `revision` names, if there is one.
pub fn resolve_commit(directory: &Path, revision: &str) -> Result<Option<String>> {
    if !is_repository(directory)? {
        return Ok(None);
    }
    let commit = format!("{revision}^{{commit}}");
    GitCommand::new(directory, &["rev-parse", "--verify", "--quiet", "--end-of-options", &commit])
        .read_optional()
}

/// The number of commits from `baseline` to HEAD, if `baseline` exists.
pub fn count_commits_since(directory: &Path, baseline: &str) -> Result<Option<usize>> {
    let Some(baseline) = resolve_commit(directory, baseline)? else { return Ok(None) };
    let range = format!("{baseline}..HEAD");
    Ok(GitCommand::new(directory, &["rev-list", "--count", &range]).read_text()?.parse().ok())
}

/// The paths under `directory` that git does not ignore, tracked (even if deleted) or not. A
/// nested repository is one path. `None` also if git ignores `directory` itself.
pub fn list_unignored_files(directory: &Path) -> Result<Option<Vec<Vec<u8>>>> {
    let is_ignored =
        || GitCommand::new(directory, &["check-ignore", "--no-index", "."]).read_optional();
    if !is_repository(directory)?
        || (find_top_level(directory)? != Some(directory) && is_ignored()?.is_some())
    {
        return Ok(None);
    }
    let paths = GitCommand::new(directory, &["ls-files", "-z", "-co", "--exclude-standard"])
        .read_bytes()?;
    Ok(Some(
        paths.split(|&byte| byte == 0).filter(|path| !path.is_empty()).map(Vec::from).collect(),
    ))
}

/// The blob id of each of `files` whose current bytes are committed under `directory`.
pub fn find_committed_blobs<'a>(
    directory: &Path,
    files: &[&'a str],
) -> Result<HashMap<&'a str, String>> {
    let Some(head) = resolve_commit(directory, "HEAD")? else { return Ok(HashMap::new()) };
    let tree = GitCommand::new(directory, &["ls-tree", "-r", &head]).read_text()?;
    let committed: HashSet<&str> =
        tree.lines().filter_map(|entry| entry.split([' ', '\t']).nth(2)).collect();
    // Git reads one path per line.
    let files: Vec<&str> =
        files.iter().copied().filter(|name| !name.contains(['\n', '\r'])).collect();
    let absolute_dir = std::path::absolute(directory)?;
    let paths: String =
        files.iter().map(|name| format!("{}\n", absolute_dir.join(name).display())).collect();
    let ids = GitCommand::new(directory, &["hash-object", "--no-filters", "--stdin-paths"])
        .stdin(paths)
        .read_text()?;
    let blobs = files.into_iter().zip(ids.lines()).filter(|(_, id)| committed.contains(id));
    Ok(blobs.map(|(name, id)| (name, id.to_owned())).collect())
}

pub fn read_blob(directory: &Path, id: &str) -> Result<Vec<u8>> {
    GitCommand::new(directory, &["cat-file", "blob", "--end-of-options", id]).read_bytes()
}

/// Git's status letter and the path of each file under `directory` that differs between `from`
/// and `to`, or the working tree.
pub fn list_changes(directory: &Path, from: &str, to: Option<&str>) -> Result<Vec<(char, String)>> {
    let diff = ["diff", "--name-status", "-z", "--no-renames", "--relative", "--end-of-options"];
    let entries =
        GitCommand::new(directory, &diff).args([from]).args(to).args(["--"]).read_entries()?;
    let (pairs, _) = entries.as_chunks();
    Ok(pairs
        .iter()
        .filter_map(|[status, path]| Some((status.chars().next()?, path.clone())))
        .collect())
}

pub fn list_untracked_files(directory: &Path) -> Result<Vec<String>> {
    GitCommand::new(directory, &["ls-files", "-z", "--others", "--exclude-standard"]).read_entries()
}
