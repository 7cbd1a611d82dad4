//! Memory in three tiers: a run's notes, topic files, and `MEMORY.md`.
//!
//! Writes to the last two require the root lock. Reads take no lock.

pub mod briefing;
mod claim;
mod conflict;
pub mod entry;
mod fact_file;
pub mod forget;
mod history;
pub mod notes;
pub mod pending;
pub mod promote;
mod promotion_log;
pub mod recall;
mod relevance;
mod replace;
pub mod ruling;
pub mod similarity;
mod stored_fact;
pub mod validity;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

pub use self::stored_fact::StoredFact;
use self::{
    entry::FactEntry,
    fact_file::FactFile,
    promotion_log::{Disposition, PromotionLog},
};
use crate::{
    base::{
        error::{Result, ignore_not_found},
        paths, text, time,
    },
    mailbox::root::PyramidRoot,
};

const PERMANENT_FILE: &str = "MEMORY.md";
const MAX_PERMANENT_LINE_COUNT: usize = 200;
const MAX_TOPIC_LINE_COUNT: usize = 100;
const DEFAULT_TOPIC: &str = "general";
pub const ALL_TIERS: [MemoryTier; 4] =
    [MemoryTier::Permanent, MemoryTier::Topic, MemoryTier::Archive, MemoryTier::Notes];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum MemoryTier {
    Permanent,
    Topic,
    Archive,
    Notes,
}

impl MemoryTier {
    /// Returns the tier of `path`, a file directly in the memory directory.
    pub fn from_memory_file(path: &Path) -> Self {
        if is_permanent_file(path) { Self::Permanent } else { Self::Topic }
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

pub struct MemoryStore<'a> {
    root: &'a PyramidRoot,
    dir: PathBuf,
}

impl<'a> MemoryStore<'a> {
    pub fn new(root: &'a PyramidRoot) -> Self {
        Self { root, dir: root.path.join("memory") }
    }

    /// Stores `fact`, which must come from `entry::sanitize_fact`, and archives the facts that it
    /// contradicts. Returns the path of its file.
    pub fn add_fact(&self, fact: &str, topic: Option<&str>, permanent: bool) -> Result<PathBuf> {
        self.root.create_directory()?;
        let _lock = self.root.acquire_lock()?;
        let path = self.write_fact(fact, topic, permanent)?;
        Ok(self.reconcile_added_fact(fact)?.unwrap_or(path))
    }

    fn write_fact(&self, fact: &str, topic: Option<&str>, permanent: bool) -> Result<PathBuf> {
        self.root.exclude_memory_from_formatters()?;
        PromotionLog::load(&self.dir)?.clear_forgotten(fact, &self.root.staging_dir())?;
        let path =
            if permanent { self.find_permanent_file()? } else { self.find_topic_file(topic)? };
        let mut file = FactFile::load(path)?;
        if let Some(existing) = file.find_entry(fact) {
            // A promoted fact can be archived again, so replace it with a user-added one, which
            // cannot.
            if !permanent || existing.get_tag("runs").or(existing.get_tag("added")).is_none() {
                return Ok(file.path);
            }
            file.remove_lines([existing.lines]);
        }
        let now = time::now().to_string();
        let mut tags = vec![(if permanent { "permanent" } else { "added" }, now.as_str())];
        tags.extend(topic.filter(|_| permanent).map(|topic| ("topic", topic)));
        self.append_and_archive(&mut file, vec![entry::format_entry(fact, &tags)])?;
        Ok(file.path)
    }

    /// Loads every fact in `tiers`, in file order.
    pub fn load_facts(&self, tiers: &[MemoryTier]) -> Result<Vec<StoredFact>> {
        let mut facts = Vec::new();
        for (tier, path) in self.list_files()?.into_iter().filter(|(tier, _)| tiers.contains(tier))
        {
            facts.extend(StoredFact::load_file(tier, &path, &self.dir)?);
        }
        Ok(facts)
    }

    fn load_current_facts(&self, tiers: &[MemoryTier]) -> Result<Vec<StoredFact>> {
        let mut facts = self.load_facts(tiers)?;
        self.retain_current_facts(&mut facts)?;
        Ok(facts)
    }

    /// Removes the facts that were forgotten or replaced, and generated ones that are not durable.
    fn retain_current_facts(&self, facts: &mut Vec<StoredFact>) -> Result<()> {
        let (log, replacements) = (PromotionLog::load(&self.dir)?, self.load_replacements()?);
        facts.retain(|fact| {
            let text = &fact.entry.text;
            let is_withdrawn = fact.tier == MemoryTier::Notes
                && (replacements.is_replaced(text, fact.time)
                    || (log.has_disposition(Disposition::Forgotten, text)
                        && !fact.is_user_decision()));
            !is_withdrawn
                && fact.entry.get_tag("replaced").is_none()
                && !(fact.is_generated() && validity::is_transient(text))
        });
        Ok(())
    }

    /// Removes the `facts` that satisfy `filter` from their files.
    fn remove_from_files(
        &self,
        facts: &[&StoredFact],
        filter: impl Fn(&StoredFact) -> bool,
    ) -> Result<()> {
        let facts = || facts.iter().filter(|fact| filter(fact));
        for path in facts().map(|fact| &fact.path).collect::<BTreeSet<_>>() {
            // Match by text, because an earlier write may have moved the lines.
            let in_file = facts().filter(|fact| fact.path == *path);
            let texts: BTreeSet<_> = in_file.map(|fact| &fact.entry.text).collect();
            let mut file = FactFile::load(path.clone())?;
            let entries = file.parse_entries().into_iter();
            file.remove_lines(entries.filter(|e| texts.contains(&e.text)).map(|e| e.lines));
            file.save(&self.root.staging_dir())?;
        }
        Ok(())
    }

    /// Loads the text of every fact in `MEMORY.md`, last line first, so that a caller that must
    /// truncate them keeps the newest. A warning precedes them if they may be outdated.
    pub fn load_permanent_facts(&self) -> Result<Vec<String>> {
        let path = self.find_permanent_file()?;
        let rules = StoredFact::load_file(MemoryTier::Permanent, &path, &self.dir)?;
        let warning = match self.count_overriding_facts(&rules) {
            Ok(0) => None,
            Ok(count) => Some(format!(
                "({} may replace a rule below; decide with `pyr-memory resolve`)",
                text::format_count(count, "newer fact")
            )),
            Err(error) => Some(format!("(newer facts are unreadable: {error})")),
        };
        Ok(warning.into_iter().chain(rules.into_iter().rev().map(|rule| rule.entry.text)).collect())
    }

    /// Lists every fact file, from the highest tier to the lowest.
    fn list_files(&self) -> Result<Vec<(MemoryTier, PathBuf)>> {
        let mut files: Vec<_> = list_markdown_files(&self.dir)?
            .into_iter()
            .map(|p| (MemoryTier::from_memory_file(&p), p))
            .collect();
        files.sort_by_key(|&(tier, _)| tier);
        files.extend(
            list_markdown_files(&self.archive_dir())?
                .into_iter()
                .map(|path| (MemoryTier::Archive, path)),
        );
        files.extend(
            list_markdown_files(&self.removed_runs_dir())?
                .into_iter()
                .map(|p| (MemoryTier::Notes, p)),
        );
        for (_, run) in self.root.list_runs()?.into_iter().rev() {
            for path in [notes::NOTES_FILE, notes::NOTES_ARCHIVE_FILE].map(|name| run.join(name)) {
                if paths::is_file(&path)? {
                    files.push((MemoryTier::Notes, path));
                }
            }
        }
        Ok(files)
    }

    fn archive_dir(&self) -> PathBuf {
        self.dir.join("archive")
    }

    fn removed_runs_dir(&self) -> PathBuf {
        self.archive_dir().join("runs")
    }

    pub fn find_permanent_file(&self) -> Result<PathBuf> {
        let existing =
            list_markdown_files(&self.dir)?.into_iter().find(|path| is_permanent_file(path));
        Ok(existing.unwrap_or_else(|| self.dir.join(PERMANENT_FILE)))
    }

    /// Matches the file name case-insensitively, because the user may have created the file.
    fn find_topic_file(&self, topic: Option<&str>) -> Result<PathBuf> {
        let topic = topic.unwrap_or(DEFAULT_TOPIC);
        let matches_topic = |path: &PathBuf| get_file_stem(path).to_lowercase() == topic;
        let existing = list_markdown_files(&self.dir)?.into_iter().find(matches_topic);
        Ok(existing.unwrap_or_else(|| self.dir.join(format!("{topic}.md"))))
    }

    /// Appends `lines` to a topic file or `MEMORY.md`, and archives the lines over the limit.
    fn append_and_archive(&self, file: &mut FactFile, lines: Vec<String>) -> Result<()> {
        let permanent = is_permanent_file(&file.path);
        file.append_lines(
            &if permanent { "Memory".into() } else { get_file_stem(&file.path) },
            lines,
        );
        let moved = if permanent { evict_from_permanent(file) } else { evict_from_topic(file) };
        let archive = self.archive_dir().join(file.path.file_name().unwrap_or_default());
        file.save_with_archive(moved, &archive, &self.root.staging_dir())
    }
}

/// Removes and returns the lines over the limit. Only promoted facts are evicted, never the user's.
fn evict_from_permanent(file: &mut FactFile) -> Vec<String> {
    let promoted = file.parse_entries().into_iter().filter(|entry| entry.get_tag("runs").is_some());
    evict_oldest(file, promoted.collect(), MAX_PERMANENT_LINE_COUNT, MAX_PERMANENT_LINE_COUNT)
}

/// Removes and returns the lines over the limit: tagged facts before the user's own, and never the
/// newest.
fn evict_from_topic(file: &mut FactFile) -> Vec<String> {
    let mut managed = file.parse_entries();
    managed.pop();
    managed.retain(|entry| entry.get_tag("runs").or(entry.get_tag("added")).is_some());
    // Evict below the limit, so that the next few additions do not rewrite the archive.
    let mut moved = evict_oldest(
        file,
        managed,
        MAX_TOPIC_LINE_COUNT,
        MAX_TOPIC_LINE_COUNT - MAX_TOPIC_LINE_COUNT / 5,
    );
    if let Some(excess @ 1..) = file.lines.len().checked_sub(MAX_TOPIC_LINE_COUNT) {
        let mut starts = file.parse_entries().into_iter().map(|entry| entry.lines.start);
        let cut = starts.find(|&start| start > excess).unwrap_or(excess + 1);
        moved.extend(file.remove_lines(std::iter::once(1..cut)));
    }
    moved
}

fn evict_oldest(
    file: &mut FactFile,
    movable: Vec<FactEntry>,
    limit: usize,
    target_count: usize,
) -> Vec<String> {
    let mut line_count = file.lines.len();
    if line_count <= limit {
        return Vec::new();
    }
    file.remove_lines(movable.into_iter().map(|entry| entry.lines).take_while(|lines| {
        let is_needed = line_count > target_count;
        line_count -= lines.len();
        is_needed
    }))
}

fn is_permanent_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(PERMANENT_FILE))
}

fn get_file_stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn list_markdown_files(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in ignore_not_found(fs_err::read_dir(dir))?.into_iter().flatten() {
        let path = entry?.path();
        let is_markdown = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md"));
        // Propagate stat errors, so that the file is not mistaken for an empty one.
        if is_markdown && !get_file_stem(&path).starts_with('.') && paths::is_file(&path)? {
            files.push(path);
        }
    }
    files.sort_by(|a, b| text::compare_natural(&get_file_stem(a), &get_file_stem(b)));
    Ok(files)
}
