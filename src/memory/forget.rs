//! Permanently removes facts from memory.

use std::collections::BTreeSet;

use super::{
    ALL_TIERS, MemoryStore, MemoryTier, StoredFact, entry,
    promotion_log::{Disposition, PromotionLog},
    replace::Replacement,
    similarity,
};
use crate::base::{
    error::{Error, Result},
    text,
};

impl MemoryStore<'_> {
    /// Removes the fact that contains `query`, or every such fact if `all`. Returns the removed
    /// facts.
    ///
    /// A run's notes are not modified, but the fact is no longer recalled or promoted from them.
    pub fn forget_facts(&self, query: &str, all: bool) -> Result<Vec<StoredFact>> {
        let _lock = self.root.acquire_lock()?;
        let mut log = PromotionLog::load(&self.dir)?;
        let mut facts = self.load_facts(&ALL_TIERS)?;
        facts.retain(|f| {
            f.tier != MemoryTier::Notes
                || !log.has_disposition(Disposition::Forgotten, &f.entry.text)
        });
        // A record of a replacement quotes two facts, so it must not make `query` ambiguous.
        let (records, facts): (Vec<_>, Vec<_>) =
            facts.into_iter().partition(|fact| fact.entry.get_tag("replaced").is_some());
        let mut removed = select_facts(facts, query, all)?;
        if removed.is_empty() || all {
            removed.extend(select_facts(records.clone(), query, all)?);
        }
        let keys: BTreeSet<_> =
            removed.iter().map(|fact| entry::build_fact_key(&fact.entry.text)).collect();
        for fact in records {
            let Some(record) = Replacement::parse(&fact.entry) else { continue };
            let is_removed = |text: &String| keys.contains(&entry::build_fact_key(text));
            if [&fact.entry.text, &record.old_text, &record.new_text].into_iter().any(is_removed) {
                // Without its record, the old fact would be current again in a run's notes.
                log.record(Disposition::Forgotten, &record.old_text);
                removed.extend((!is_removed(&fact.entry.text)).then_some(fact));
            }
        }
        removed.iter().for_each(|fact| log.record(Disposition::Forgotten, &fact.entry.text));
        log.save(&self.root.staging_dir())?;
        self.remove_from_files(&Vec::from_iter(&removed), |f| f.path.starts_with(&self.dir))?;
        Ok(removed)
    }
}

/// Selects the copies of the one fact that contains `query`, or every such fact if `all`.
pub(super) fn select_facts(
    facts: Vec<StoredFact>,
    query: &str,
    all: bool,
) -> Result<Vec<StoredFact>> {
    let query = entry::build_fact_key(query);
    let key = |fact: &StoredFact| entry::build_fact_key(&fact.entry.text);
    let mut matching_keys: BTreeSet<_> =
        facts.iter().map(key).filter(|key| key.contains(&query)).collect();
    if !all && matching_keys.contains(&query) {
        matching_keys = [query.clone()].into();
    }
    for fact in facts.iter().filter(|fact| fact.tier != MemoryTier::Notes) {
        if let Some(title) = &fact.entry.list_title
            && matching_keys.contains(&key(fact))
            && key(fact) != query
            && !entry::build_fact_key(title).contains(&query)
        {
            return Err(Error::input(format!(
                "those words are in an item under `{title}`, and the whole list is one fact"
            ))
            .with_line(fact.entry.lines.start + 1)
            .in_file(fact.path.display())
            .with_hint("edit the file to change one item, or give the list's first line for all"));
        }
    }
    // Also select the notes that a promoted fact came from, including paraphrases.
    let groups = similarity::group_similar_texts(facts.iter().map(|fact| fact.entry.text.as_str()));
    let chosen =
        || facts.iter().zip(&groups).filter(|(fact, _)| matching_keys.contains(&key(fact)));
    let chosen_groups: BTreeSet<_> = chosen().map(|(_, &group)| group).collect();
    let in_memory = chosen().filter(|(fact, _)| fact.tier != MemoryTier::Notes);
    let stored_keys: BTreeSet<_> = in_memory.map(|(fact, _)| key(fact)).collect();
    if !all && (chosen_groups.len() > 1 || stored_keys.len() > 1) {
        let examples = text::join_truncated(
            matching_keys.iter().map(|key| format!("`{}`", text::truncate_bytes(key, 80))),
            4,
        );
        return Err(Error::input(format!(
            "{} facts have those words: {examples}",
            matching_keys.len()
        ))
        .with_hint("use a more specific text; list the facts with: pyr-memory list --all"));
    }
    let is_selected = |(fact, group): &(StoredFact, usize)| {
        matching_keys.contains(&key(fact))
            || (fact.tier == MemoryTier::Notes && chosen_groups.contains(group))
    };
    Ok(facts.into_iter().zip(groups).filter(is_selected).map(|(fact, _)| fact).collect())
}
