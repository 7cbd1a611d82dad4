//! Fallible path tests, and conversion to the relative paths stored in run files.

use std::{
    fs::Metadata,
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
};

/// Like `Path::is_file`, but returns I/O errors instead of treating them as false.
pub fn is_file(path: &Path) -> io::Result<bool> {
    Ok(ignore_missing(fs_err::metadata(path))?.is_some_and(|metadata| metadata.is_file()))
}

pub fn is_directory(path: &Path) -> io::Result<bool> {
    Ok(ignore_missing(fs_err::metadata(path))?.is_some_and(|metadata| metadata.is_dir()))
}

pub fn exists(path: &Path) -> io::Result<bool> {
    Ok(ignore_missing(fs_err::metadata(path))?.is_some())
}

/// Like `exists`, but true for a dangling symlink.
pub fn has_entry(path: &Path) -> io::Result<bool> {
    Ok(ignore_missing(fs_err::symlink_metadata(path))?.is_some())
}

pub fn is_symlink(path: &Path) -> io::Result<bool> {
    Ok(ignore_missing(fs_err::symlink_metadata(path))?
        .is_some_and(|metadata| metadata.is_symlink()))
}

/// The first of `candidates` that passes `test`.
pub fn find_first<P: AsRef<Path>>(
    candidates: impl IntoIterator<Item = P>,
    test: impl Fn(&Path) -> io::Result<bool>,
) -> io::Result<Option<P>> {
    candidates
        .into_iter()
        .find_map(|path| test(path.as_ref()).map(|passes| passes.then_some(path)).transpose())
        .transpose()
}

/// Those of `candidates` that pass `test`.
pub fn select<P: AsRef<Path>>(
    candidates: impl IntoIterator<Item = P>,
    test: impl Fn(&Path) -> io::Result<bool>,
) -> io::Result<Vec<P>> {
    candidates
        .into_iter()
        .filter_map(|path| test(path.as_ref()).map(|passes| passes.then_some(path)).transpose())
        .collect()
}

/// For a search through ancestor directories, which a sandbox may forbid.
pub fn ignore_denied(result: io::Result<bool>) -> io::Result<bool> {
    result.or_else(
        |error| if error.kind() == ErrorKind::PermissionDenied { Ok(false) } else { Err(error) },
    )
}

fn ignore_missing(result: io::Result<Metadata>) -> io::Result<Option<Metadata>> {
    use ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
    match result {
        Err(e) if matches!(e.kind(), NotFound | NotADirectory | InvalidFilename | InvalidInput) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// Makes `path` absolute against the current directory and resolves symlinks in its existing
/// prefix.
pub fn to_absolute(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let skip_count = usize::from(is_symlink(&path).unwrap_or(false));
    let resolved = path.ancestors().skip(skip_count).find_map(|existing| {
        Some(dunce::canonicalize(existing).ok()?.join(path.strip_prefix(existing).ok()?))
    });
    resolved.unwrap_or(path).components().collect()
}

/// Returns `path` relative to `base` with forward slashes, or absolute if it is outside `base`.
pub fn to_stored_path(base: &Path, path: &Path) -> String {
    let path = to_absolute(path);
    let Ok(relative) = path.strip_prefix(base) else { return path.display().to_string() };
    let names: Vec<_> =
        relative.components().map(Component::as_os_str).map(|n| n.to_string_lossy()).collect();
    if names.is_empty() { ".".into() } else { names.join("/") }
}
