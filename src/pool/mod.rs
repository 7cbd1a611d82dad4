//! Agents that are created, merged and promoted based on recorded outcomes.
//!
//! An agent is a manifest (capabilities and metrics) and a definition (its prompt). The
//! definition's directory determines the tier, so one rename promotes, retires or restores the
//! agent.

pub mod agent;
mod agent_file;
pub mod archive;
pub mod create;
mod definition;
mod guidance;
mod layout;
pub mod lineage;
mod manifest;
pub mod matching;
pub mod metrics;
pub mod outcome;
pub mod requirements;
mod scan;
pub mod suggestion;
pub mod tier;

use std::path::{Path, PathBuf};

use self::{agent::PoolAgent, layout::PoolLayout, manifest::edit::ManifestEditor};
use crate::{
    base::{
        durable::{self, IfExists},
        error::{Error, Result},
        lock::FileLock,
        paths, text,
    },
    format::pool::PoolConfig,
    mailbox::root::PyramidRoot,
};

/// A snapshot of all agents in a project.
pub struct AgentPool {
    layout: PoolLayout,
    config: PoolConfig,
    /// Sorted by name, including retired agents.
    pub agents: Vec<PoolAgent>,
    /// The name and error of each agent that could not be loaded.
    pub load_errors: Vec<(String, Error)>,
}

impl AgentPool {
    pub fn load(root: &PyramidRoot) -> Result<Self> {
        let layout = PoolLayout::new(root.project_dir());
        let (agents, load_errors) = scan::scan_pool(&layout)?;
        Ok(Self { layout, config: root.config.pool, agents, load_errors })
    }

    pub fn active_agents(&self) -> impl Iterator<Item = &PoolAgent> {
        self.agents.iter().filter(|agent| !agent.retired)
    }

    /// Looks up an agent by `name` or by definition file name, including retired agents.
    pub fn get(&self, name: &str) -> Result<&PoolAgent> {
        let name = name.trim().to_lowercase();
        if let Some((_, error)) = self.load_errors.iter().find(|(broken, _)| *broken == name) {
            return Err(error.clone());
        }
        let by_file = || self.agents.iter().find(|agent| agent.has_file_stem(&name));
        self.find_by_name(&name).or_else(by_file).ok_or_else(|| {
            let nearest =
                text::find_closest_match(&name, self.active_agents().map(|agent| &agent.name));
            let nearest = nearest.map(|name| format!("; the closest match is {name}"));
            Error::input(format!("there is no agent {name}{}", nearest.unwrap_or_default()))
                .with_hint("list them with: pyr-pool list")
        })
    }

    pub fn get_active(&self, name: &str) -> Result<&PoolAgent> {
        let agent = self.get(name)?;
        if agent.retired {
            let restore = format!("pyr-pool restore {}", text::shell_quote(&agent.name));
            return Err(Error::conflict(format!("{} is retired", agent.name))
                .with_hint(format!("restore it with: {restore}")));
        }
        Ok(agent)
    }

    /// Like `get_active`, for an agent whose prompt a worker will follow.
    pub fn get_persona(&self, name: &str) -> Result<&PoolAgent> {
        self.get_active(name)?.reject_orchestrator()
    }

    fn find_by_name(&self, name: &str) -> Option<&PoolAgent> {
        let name = name.to_lowercase();
        self.agents.iter().find(|agent| agent.name.to_lowercase() == name)
    }

    fn is_name_taken(&self, name: &str) -> bool {
        self.find_by_name(name).is_some()
            || self.load_errors.iter().any(|(broken, _)| broken == name)
    }
}

/// The pool, loaded under the root lock to make one change.
pub struct PoolTransaction {
    pool: AgentPool,
    staging_dir: PathBuf,
    /// `YYYY-MM-DD`, in UTC.
    today: String,
    _lock: Option<FileLock>,
}

impl PoolTransaction {
    pub fn begin(root: &PyramidRoot) -> Result<Self> {
        root.create_directory()?;
        let lock = root.acquire_lock()?;
        let transaction = Self::with_lock(root, &lock)?;
        Ok(Self { _lock: Some(lock), ..transaction })
    }

    /// Like `begin`, for a caller that holds the lock for the lifetime of the transaction.
    pub fn with_lock(root: &PyramidRoot, _lock: &FileLock) -> Result<Self> {
        let today = crate::base::time::now().strftime("%F").to_string();
        Ok(Self {
            pool: AgentPool::load(root)?,
            staging_dir: root.staging_dir(),
            today,
            _lock: None,
        })
    }

    pub fn pool(&self) -> &AgentPool {
        &self.pool
    }

    fn write_file(&self, path: &Path, text: &str, existing: IfExists) -> Result<()> {
        match existing {
            IfExists::Replace => {
                durable::write_through_symlink(&self.staging_dir, path, text.as_bytes())
            }
            IfExists::Fail => {
                durable::write_atomic(&self.staging_dir, path, text.as_bytes(), existing)
            }
        }
    }

    /// Applies `edit` to the agent's manifest, creating the manifest if it is missing.
    fn edit_manifest(
        &self,
        agent: &PoolAgent,
        edit: impl FnOnce(&mut ManifestEditor) -> Result<()>,
    ) -> Result<()> {
        let (path, old) = match &agent.manifest_file {
            Some(path) => (path.clone(), agent_file::read_agent_file(path)?),
            None => (
                self.pool.layout.manifest_path(&agent.name),
                agent.render_initial_manifest(&self.today),
            ),
        };
        let mut text = ManifestEditor::new(&old);
        let new = edit(&mut text).and_then(|()| text.finish());
        let new = new.map_err(|error| agent_file::with_manifest_context(error, &path))?;
        if new == old && agent.manifest_file.is_some() {
            return Ok(());
        }
        self.write_file(&path, &new, IfExists::Replace)
    }

    /// Atomically moves the agent's definition into `dir`.
    fn move_definition(&self, agent: &PoolAgent, dir: &Path) -> Result<PathBuf> {
        let Some(from) = &agent.definition_file else {
            let to = dir.join(format!("{}.md", agent.name));
            return self
                .write_file(&to, &agent.render_default_definition(), IfExists::Fail)
                .map(|()| to);
        };
        let to = dir.join(from.file_name().unwrap_or_default());
        if paths::has_entry(&to)? {
            return Err(Error::conflict(format!("{} already exists", to.display())));
        }
        durable::create_directory(dir)?;
        durable::rename(from, &to)?;
        // Sync the source directory, or a power failure could leave both the old and the new name.
        from.parent().map(durable::sync_directory).transpose()?;
        Ok(to)
    }
}
