//! Promotes a fact to a topic file once two runs have noted it, and to `MEMORY.md` after three.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use super::{
    ALL_TIERS, MemoryStore, MemoryTier, StoredFact,
    conflict::Relation,
    entry::{self, FactEntry},
    fact_file::FactFile,
    history::{Dispute, FactHistory},
    notes::RunNotes,
    promotion_log::{Disposition, PromotionLog},
    stored_fact::DUPLICATE_ID_SEPARATOR,
    validity,
};
use crate::{
    base::{error::Result, lock::FileLock, paths},
    distill::{self, FactKind},
    redact,
};

const TOPIC_MIN_RUN_COUNT: usize = 2;
const PERMANENT_MIN_RUN_COUNT: usize = 3;

pub struct PromotedFact {
    pub tier: MemoryTier,
    pub path: PathBuf,
    pub text: String,
}

/// One fact: its stored copies and its occurrences in run notes, oldest first.
struct PromotionCandidate<'a> {
    stored: Vec<&'a StoredFact>,
    occurrences: Vec<&'a StoredFact>,
    /// Whether it may conflict with a stored fact, or with a later correction.
    is_disputed: bool,
    /// Whether it disputes an older stored fact. Briefs do not read other runs' notes, so it must
    /// be stored in order to be shown beside that fact.
    disputes_stored_fact: bool,
}

impl MemoryStore<'_> {
    /// Archives replaced facts, then promotes. Idempotent: a fact is promoted to each tier at most
    /// once. `verified_run` is the id of a run that passed its review.
    pub fn promote_facts(&self, verified_run: Option<&str>) -> Result<Vec<PromotedFact>> {
        if !self.list_files()?.iter().any(|(tier, _)| *tier == MemoryTier::Notes) {
            return Ok(Vec::new());
        }
        let _lock = self.root.acquire_lock()?;
        let facts = self.load_current_facts(&ALL_TIERS)?;
        let rulings = self.load_rulings()?;
        rulings.clone().merge_into(&self.dir, &self.root.staging_dir())?;
        let history = FactHistory::build(&facts, verified_run, &rulings);
        let replacements: BTreeSet<_> =
            history.groups.iter().filter_map(|group| group.replaced_by).collect();
        if replacements.is_empty() {
            return self.promote_groups(&history);
        }
        for index in replacements {
            self.apply_replacement(&history, index)?;
        }
        let facts = self.load_current_facts(&ALL_TIERS)?;
        self.promote_groups(&FactHistory::build(&facts, None, &rulings))
    }

    fn promote_groups(&self, history: &FactHistory) -> Result<Vec<PromotedFact>> {
        let mut log = PromotionLog::load(&self.dir)?;
        let mut additions: BTreeMap<(MemoryTier, PathBuf), Vec<String>> = BTreeMap::new();
        let (mut removals, mut promoted) = (Vec::new(), Vec::new());
        for (index, group) in history.groups.iter().enumerate() {
            let Some(candidate) = PromotionCandidate::new(history, index) else { continue };
            let runs = candidate.collect_run_ids();
            let Some((tier, disposition)) = candidate.select_target_tier(runs.len(), &log) else {
                continue;
            };
            // Prefer the stored text, which the user may have edited.
            let source = candidate.stored.first().unwrap_or(&candidate.occurrences[0]);
            let text = redact::mask_secrets(&source.entry.text).into_owned();
            let path = match tier {
                MemoryTier::Permanent => self.find_permanent_file()?,
                _ => self.find_topic_file(Some(&candidate.select_topic()))?,
            };
            let time = group.get_latest().time.to_string();
            let line = entry::format_entry(&text, &[("runs", &runs.join(" ")), ("at", &time)]);
            additions.entry((tier, path.clone())).or_default().push(line);
            removals.extend(candidate.stored);
            candidate.occurrences.iter().for_each(|note| log.record(disposition, &note.entry.text));
            promoted.push(PromotedFact { tier, path, text });
        }
        for ((_, path), lines) in additions {
            self.append_and_archive(&mut FactFile::load(path)?, lines)?;
        }
        self.remove_from_files(&removals, StoredFact::is_generated)?;
        log.save(&self.root.staging_dir())?;
        Ok(promoted)
    }

    /// Copies the notes of `run` before it is removed, so that they are still recalled and counted.
    /// Masks secrets, because the notes may have been edited manually and the copy will be
    /// committed.
    pub fn archive_run_notes(
        &self,
        run: &str,
        run_dir: &Path,
        _root_lock: &FileLock,
    ) -> Result<()> {
        let log = PromotionLog::load(&self.dir)?;
        let entries = RunNotes::load(run_dir)?.list_entries();
        let retained = entries
            .iter()
            .filter(|entry| !log.has_disposition(Disposition::Forgotten, &entry.text));
        let line = |entry: &FactEntry| {
            let tags =
                ["topic", "at"].into_iter().filter_map(|key| Some((key, entry.get_tag(key)?)));
            entry::format_entry(&redact::mask_secrets(&entry.text), &Vec::from_iter(tags))
        };
        let lines: Vec<_> = retained.map(line).collect();
        if lines.is_empty() {
            return Ok(());
        }
        let names = (2..).map(|number| format!("{run}{DUPLICATE_ID_SEPARATOR}{number}.md"));
        let names = [format!("{run}.md")].into_iter().chain(names);
        let unused_path =
            paths::find_first(names.map(|name| self.removed_runs_dir().join(name)), |path| {
                Ok(!paths::exists(path)?)
            })?;
        let mut file = FactFile::load(unused_path.expect("there is no last number"))?;
        file.append_lines(&format!("Notes of the run {run}"), lines);
        file.save(&self.root.staging_dir())
    }
}

impl<'a> PromotionCandidate<'a> {
    /// Returns `None` if the group `index` is replaced, or has no durable note.
    fn new(history: &FactHistory<'a>, index: usize) -> Option<Self> {
        let group = &history.groups[index];
        let (occurrences, stored): (Vec<&StoredFact>, _) =
            group.members.iter().partition(|fact| fact.tier == MemoryTier::Notes);
        if validity::is_transient(&occurrences.first()?.entry.text) || group.replaced_by.is_some() {
            return None;
        }
        let is_stored = |index: usize| {
            history.groups[index].members.iter().any(|f| f.tier != MemoryTier::Notes)
        };
        let disputes_stored_fact =
            history.iter_disputes_of(index).any(|d| d.newer == index && is_stored(d.older));
        let is_challenged = |d: &Dispute| {
            d.older == index && (is_stored(d.newer) || d.relation >= Relation::LikelyConflict)
        };
        let is_disputed =
            disputes_stored_fact || history.iter_disputes_of(index).any(is_challenged);
        Some(Self { stored, occurrences, is_disputed, disputes_stored_fact })
    }

    /// Returns the ids of the runs that noted the fact, including those in stored `runs` tags,
    /// which may be from other machines.
    fn collect_run_ids(&self) -> Vec<&str> {
        // Run ids can be reused, so runs are counted by the location of their notes.
        let local_runs = self.occurrences.iter().filter_map(|note| {
            let run_dir = note.path.parent().filter(|_| note.is_in_run_directory());
            Some((note.run.as_deref()?, run_dir.unwrap_or(&note.path)))
        });
        let local_runs: BTreeSet<_> = local_runs.collect();
        let mut runs: Vec<&str> = local_runs.into_iter().map(|(run, _)| run).collect();
        let recorded = self.stored.iter().filter_map(|stored| stored.entry.get_tag("runs"));
        for run in recorded.flat_map(str::split_whitespace) {
            runs.extend((!runs.contains(&run)).then_some(run));
        }
        runs
    }

    fn select_target_tier(
        &self,
        run_count: usize,
        log: &PromotionLog,
    ) -> Option<(MemoryTier, Disposition)> {
        let has_disposition = |disposition| {
            self.occurrences.iter().any(|noted| log.has_disposition(disposition, &noted.entry.text))
        };
        let manually_removed = self.stored.is_empty() && has_disposition(Disposition::Topic);
        let is_permanent = self.stored.iter().any(|stored| stored.tier == MemoryTier::Permanent);
        if has_disposition(Disposition::Forgotten)
            || has_disposition(Disposition::Permanent)
            || manually_removed
            || is_permanent
        {
            None
        } else if run_count >= PERMANENT_MIN_RUN_COUNT && !self.is_disputed {
            Some((MemoryTier::Permanent, Disposition::Permanent))
        } else {
            ((run_count >= TOPIC_MIN_RUN_COUNT || self.disputes_stored_fact)
                && self.stored.is_empty())
            .then_some((MemoryTier::Topic, Disposition::Topic))
        }
    }

    /// Returns the topic tag of a note, or else the default topic for the fact's kind.
    fn select_topic(&self) -> String {
        let given = self
            .occurrences
            .iter()
            .find_map(|noted| entry::parse_topic(noted.entry.get_tag("topic")?).ok());
        given.unwrap_or_else(|| match distill::classify_sentence(&self.occurrences[0].entry.text) {
            Some(FactKind::Decision) => "decisions".into(),
            Some(FactKind::Correction) => "corrections".into(),
            Some(FactKind::Fix | FactKind::Error) => "fixes".into(),
            _ => super::DEFAULT_TOPIC.into(),
        })
    }
}
