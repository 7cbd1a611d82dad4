//! The `.pyramid` directory: discovery, configuration and the root lock.

use std::path::{Path, PathBuf};

use super::exclusion;
use crate::{
    base::{
        durable::{self, IfExists},
        error::{Error, Result, ignore_not_found},
        git,
        lock::FileLock,
        paths, text,
    },
    format::{config::Config, id, pool_directories},
};

const ROOT_DIR_NAME: &str = ".pyramid";
const MAX_CONFIG_BYTES: u64 = 1 << 20;
const GITIGNORE: &str = "/runs/\n/.lock\n/.tmp/\n";

#[derive(Clone, Debug)]
pub struct PyramidRoot {
    /// An absolute path.
    pub path: PathBuf,
    pub config: Config,
}

impl PyramidRoot {
    /// Opens `dir`, or else the nearest `.pyramid` in the current directory or an ancestor.
    pub fn find(dir: Option<&Path>) -> Result<Self> {
        Self::open(Self::find_directory(dir)?)
    }

    /// Returns the path that `find` would open, without reading the configuration.
    pub fn find_directory(dir: Option<&Path>) -> Result<PathBuf> {
        paths::find_first([Self::resolve_path(dir)?], paths::is_directory)?.ok_or_else(|| {
            let cause = match dir {
                Some(dir) => format!("directory {} does not exist", dir.display()),
                None => format!("no {ROOT_DIR_NAME} directory in the current directory or its ancestors"),
            };
            Error::input(cause).with_hint("change to the project directory, or start a run with: pyr-init PLAN (alone, for a plain mailbox)")
        })
    }

    pub fn find_if_exists(dir: Option<&Path>) -> Result<Option<Self>> {
        let path = Self::resolve_path(dir)?;
        paths::is_directory(&path)?.then(|| Self::open(path)).transpose()
    }

    /// Like `find`, but falls back to the default location, which may not exist yet.
    pub fn find_or_default(dir: Option<&Path>) -> Result<Self> {
        Self::open(Self::resolve_path(dir)?)
    }

    /// Creates the directory and its `.gitignore` if they are missing.
    pub fn create_directory(&self) -> Result<()> {
        durable::create_directory(&self.path)?;
        let ignore = self.path.join(".gitignore");
        if !paths::exists(&ignore)? {
            durable::write_atomic(
                &self.staging_dir(),
                &ignore,
                GITIGNORE.as_bytes(),
                IfExists::Replace,
            )?;
        }
        if paths::is_directory(&self.path.join("memory"))? {
            self.exclude_memory_from_formatters()?;
        }
        Ok(())
    }

    /// Whether a command run in `dir` discovers this root without `--dir`.
    pub fn is_found_from(&self, dir: &Path) -> bool {
        find_nearest_root(dir).is_ok_and(|found| found.as_ref() == Some(&self.path))
    }

    /// The parent directory of `.pyramid`.
    pub fn project_dir(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Acquires the lock for memory, the pool and run creation. Never call it while holding a run's
    /// lock.
    pub fn acquire_lock(&self) -> Result<FileLock> {
        FileLock::acquire_with_recovery(&self.path.join(".lock"), self.config.lock_timeout, || {
            let roots = [
                (self.project_dir().to_owned(), 0),
                (self.path.clone(), 1),
                (self.path.join("memory"), 3),
                (self.project_dir().join(pool_directories::AGENTS), 2),
                (self.project_dir().join(pool_directories::ARCHIVE), 1),
                (self.project_dir().join(".claude"), 0),
            ];
            let dirs = roots.iter().map(|(top, depth)| durable::list_directories(top, *depth));
            Ok(dirs.collect::<Result<Vec<_>>>()?.concat())
        })
    }

    pub fn staging_dir(&self) -> PathBuf {
        self.path.join(".tmp")
    }

    /// Holds the claims with which the hooks of several installations add a text once.
    pub fn hook_claims_dir(&self) -> PathBuf {
        self.staging_dir().join("hooks")
    }

    pub fn runs_dir(&self) -> PathBuf {
        self.path.join("runs")
    }

    /// Lists the id and directory of each run, sorted by id.
    pub fn list_runs(&self) -> Result<Vec<(String, PathBuf)>> {
        let mut runs = Vec::new();
        for entry in ignore_not_found(fs_err::read_dir(self.runs_dir()))?.into_iter().flatten() {
            let entry = entry?;
            let id = entry.file_name().to_str().and_then(|name| id::parse_id(name).ok());
            if let Some(id) = id
                && paths::is_directory(&entry.path())?
            {
                runs.push((id, entry.path()));
            }
        }
        runs.sort_by(|a, b| text::compare_natural(&a.0, &b.0));
        Ok(runs)
    }

    pub fn open(path: PathBuf) -> Result<Self> {
        let file = path.join("config.toml");
        let config = text::parse_file(&file, MAX_CONFIG_BYTES, Config::parse)?.unwrap_or_default();
        Ok(Self { path, config })
    }

    pub fn exclude_runs_from_formatters(&self) -> Result<()> {
        exclusion::exclude_runs(&self.staging_dir(), &self.runs_dir())
    }

    pub fn exclude_memory_from_formatters(&self) -> Result<()> {
        exclusion::exclude_memory(&self.staging_dir(), &self.path.join("memory"))
    }

    fn resolve_path(dir: Option<&Path>) -> Result<PathBuf> {
        if let Some(dir) = dir {
            let dir = dunce::canonicalize(dir).or_else(|_| std::path::absolute(dir))?;
            // Accept the project directory as well as `.pyramid` itself.
            return Ok(if paths::is_directory(&dir.join(ROOT_DIR_NAME))? {
                dir.join(ROOT_DIR_NAME)
            } else {
                dir
            });
        }
        let current_dir = get_current_dir()?;
        if let Some(root) = find_nearest_root(&current_dir)? {
            return Ok(root);
        }
        let top = git::find_top_level(&current_dir)?.unwrap_or(&current_dir);
        Ok(git::find_main_checkout(top)?.as_deref().unwrap_or(top).join(ROOT_DIR_NAME))
    }
}

pub fn get_current_dir() -> Result<PathBuf> {
    std::env::current_dir()
        // Windows keeps the spelling that `cd` was given: its case, 8.3 names and junctions.
        .and_then(|dir| if cfg!(windows) { dunce::canonicalize(dir) } else { Ok(dir) })
        .map_err(|e| Error::io(format!("cannot determine the current directory: {e}")))
}

fn find_nearest_root(current_dir: &Path) -> Result<Option<PathBuf>> {
    let is_directory = |path: &Path| paths::ignore_denied(paths::is_directory(path));
    // A git worktree has a `.pyramid` with the committed configuration and memory, but it is not
    // the root.
    let mut without_runs = None;
    for dir in current_dir.ancestors() {
        let candidate = dir.join(ROOT_DIR_NAME);
        if without_runs.is_none() && is_directory(&candidate.join("runs"))? {
            return Ok(Some(candidate));
        } else if without_runs.is_none() && is_directory(&candidate)? {
            without_runs = Some(candidate);
        }
        if let Some(main) = git::find_main_checkout(dir)? {
            let main_dir = main.join(current_dir.strip_prefix(dir).unwrap_or(Path::new("")));
            let roots = main_dir.ancestors().map(|ancestor| ancestor.join(ROOT_DIR_NAME));
            return Ok(paths::find_first(roots, is_directory)?.or(without_runs));
        } else if without_runs.is_some() && paths::ignore_denied(paths::exists(&dir.join(".git")))?
        {
            break;
        }
    }
    Ok(without_runs)
}
