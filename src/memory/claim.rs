//! Parses a fact into the terms that it asserts and the terms that it rejects.

use std::{collections::BTreeSet, sync::LazyLock};

use crate::base::terms;

/// Words that label a fact, mark a change or give permission, and so do not identify its subject.
const GENERIC_WORDS: &str = "decision decided correction fix note lesson gotcha rule update chose \
    prefer always need instead rather now longer anymore actually currently switch moved migrated \
    changed allowed okay ok fine safe may";
/// Common to most facts, but retained in a clause so that `use npm` can be matched as a phrase.
const USE_TERM: &str = "use";
const NEGATIONS: [&str; 16] = [
    "not",
    "never",
    "no",
    "don't",
    "doesn't",
    "isn't",
    "aren't",
    "cannot",
    "can't",
    "won't",
    "shouldn't",
    "mustn't",
    "avoid",
    "without",
    "neither",
    "nor",
];
/// These reject their subject (`npm is deprecated`) or else their object (`we dropped npm`).
const REMOVAL_WORDS: [&str; 12] = [
    "deprecated",
    "obsolete",
    "retired",
    "removed",
    "gone",
    "dropped",
    "banned",
    "forbidden",
    "outdated",
    "disabled",
    "abandoned",
    "reverted",
];
/// Prefixes of the verbs after which `from X to Y` rejects X.
const TRANSITION_VERBS: [&str; 14] = [
    "switch", "move", "moving", "migrat", "chang", "renam", "upgrad", "downgrad", "bump", "rais",
    "lowered", "increas", "reduc", "revers",
];
const CHANGE_WORDS: [&str; 10] = [
    "correction",
    "corrected",
    "actually",
    "now",
    "anymore",
    "instead",
    "wrong",
    "mistake",
    "henceforth",
    "updated",
];
const UNSPACED_CHANGE_WORDS: [&str; 10] =
    ["訂正", "ではなく", "変更", "廃止", "更正", "纠正", "改用", "不再", "정정", "변경"];
/// These start a phrase that limits where a fact applies.
const SCOPE_WORDS: [&str; 12] = [
    "in", "for", "on", "when", "if", "under", "inside", "within", "during", "except", "unless",
    "only",
];
const CLAUSE_SEPARATORS: [char; 9] = [',', ';', ':', '.', '!', '?', ')', '—', '–'];

#[derive(Default)]
pub struct Clause {
    pub asserted: Vec<String>,
    pub rejected: Vec<String>,
}

#[derive(Default)]
pub struct Claim {
    /// Excludes reasons (`because ...`).
    pub clauses: Vec<Clause>,
    /// Every distinctive term, including those of reasons.
    pub terms: BTreeSet<String>,
    pub scope_terms: BTreeSet<String>,
    /// The term after `before`, `after` or `over`, which distinguishes facts with equal terms.
    pub order: Option<(String, String)>,
    /// Whether the text states that something has changed or was wrong.
    pub is_change: bool,
}

/// The parser's state within one clause.
#[derive(Default)]
struct ClauseState {
    clause: Clause,
    is_rejecting: bool,
    /// The words at which the rejected phrase ends before the clause does.
    terminators: &'static [&'static str],
    is_scope: bool,
    has_transition_verb: bool,
    has_preference_verb: bool,
}

impl Claim {
    pub fn parse(text: &str) -> Self {
        static GENERIC_TERMS: LazyLock<BTreeSet<String>> =
            LazyLock::new(|| terms::extract_term_set(GENERIC_WORDS));
        let text = text.to_lowercase().replace('’', "'").replace('—', " — ").replace(" (", ", ");
        let is_change = text.starts_with("update:")
            || UNSPACED_CHANGE_WORDS.iter().any(|word| text.contains(word));
        let mut claim = Self { is_change, ..Self::default() };
        let tokens: Vec<_> = text.split_whitespace().collect();
        let get_word = |index: usize| {
            tokens.get(index).map_or("", |token| token.trim_matches(|c: char| !c.is_alphanumeric()))
        };
        let (mut state, mut is_reason, mut order_word) = (ClauseState::default(), false, None);
        for (index, token) in tokens.iter().enumerate() {
            let (word, ends_clause) = (get_word(index), token.ends_with(CLAUSE_SEPARATORS));
            let next = if ends_clause { "" } else { get_word(index + 1) };
            is_reason |= matches!(word, "because" | "since");
            claim.is_change |= CHANGE_WORDS.contains(&word);
            order_word =
                order_word.or(["before", "after", "over"].into_iter().find(|w| *w == word));
            let previous = get_word(index.wrapping_sub(1));
            if !state.apply_marker([previous, word, next], &mut claim.is_change) {
                let mut word_terms = terms::extract_word_terms(token);
                // A generic term counts here, as `migrations` has the stem of `migrated`.
                if let Some(order_word) = order_word.filter(|&w| w != word)
                    && let Some(term) = word_terms.iter().find(|term| *term != USE_TERM)
                {
                    claim.order.get_or_insert_with(|| (order_word.into(), term.clone()));
                }
                word_terms.retain(|term| !GENERIC_TERMS.contains(term));
                for term in word_terms {
                    if term != USE_TERM {
                        claim.scope_terms.extend(state.is_scope.then(|| term.clone()));
                        claim.terms.insert(term.clone());
                    }
                    match (is_reason, state.is_rejecting) {
                        (true, _) => {}
                        (false, true) => state.clause.rejected.push(term),
                        (false, false) => state.clause.asserted.push(term),
                    }
                }
            }
            if ends_clause || matches!(word, "but" | "so") || *token == "-" {
                claim.clauses.push(std::mem::take(&mut state).clause);
                is_reason = false;
            }
        }
        claim.clauses.push(state.clause);
        claim.clauses.retain(|clause| !(clause.asserted.is_empty() && clause.rejected.is_empty()));
        claim
    }

    pub fn collect_asserted_terms(&self) -> BTreeSet<&str> {
        collect_distinctive_terms(self.clauses.iter().flat_map(|clause| &clause.asserted))
    }

    /// Returns the terms outside reasons.
    pub fn collect_main_terms(&self) -> BTreeSet<&str> {
        let clauses = self.clauses.iter();
        collect_distinctive_terms(clauses.flat_map(|c| c.asserted.iter().chain(&c.rejected)))
    }

    /// Returns the first term of each rejected phrase that the claim does not also assert: `npm`
    /// for `install with pnpm; do not install with npm on CI`.
    pub fn collect_denied_terms(&self) -> BTreeSet<&str> {
        let asserted = self.collect_asserted_terms();
        let phrases = self.clauses.iter().map(|clause| clause.rejected.iter().map(String::as_str));
        phrases
            .filter_map(|mut phrase| phrase.find(|t| *t != USE_TERM && !asserted.contains(t)))
            .collect()
    }

    /// Whether one claim denies a term that the other asserts, or their orders are different.
    pub fn opposes(&self, other: &Self) -> bool {
        let denies =
            |a: &Self, b: &Self| !a.collect_denied_terms().is_disjoint(&b.collect_asserted_terms());
        let is_reordered =
            self.order.is_some() && other.order.is_some() && self.order != other.order;
        denies(self, other) || denies(other, self) || (is_reordered && self.terms == other.terms)
    }
}

pub fn collect_distinctive_terms<'a>(
    terms: impl IntoIterator<Item = &'a String>,
) -> BTreeSet<&'a str> {
    terms.into_iter().map(String::as_str).filter(|term| *term != USE_TERM).collect()
}

impl ClauseState {
    /// Updates the state for `word`, and sets `is_change` if it marks a change. Returns whether it
    /// is a marker, which is not a term of the claim.
    fn apply_marker(&mut self, [previous, word, next]: [&str; 3], is_change: &mut bool) -> bool {
        if self.is_rejecting && (word == "and" || self.terminators.contains(&word)) {
            self.is_rejecting = false;
        }
        self.is_scope |= SCOPE_WORDS.contains(&word);
        self.has_preference_verb |= matches!(word, "prefer" | "chose" | "choose" | "favor");
        let is_transition = TRANSITION_VERBS.iter().any(|verb| word.starts_with(verb));
        self.has_transition_verb |= is_transition;
        *is_change |= is_transition && word.ends_with("ed");
        let is_passive = matches!(previous, "is" | "are" | "was" | "were" | "been" | "now");
        let is_replacement = word.starts_with("replac") || word.starts_with("supersed");
        let terminators: &[&str] = match (word, next) {
            _ if (is_replacement && matches!(next, "by" | "with"))
                || (REMOVAL_WORDS.contains(&word) && (is_passive || next.is_empty())) =>
            {
                self.clause.rejected.append(&mut self.clause.asserted);
                *is_change = true;
                return true;
            }
            _ if is_replacement => &["with", "by"],
            _ if REMOVAL_WORDS.contains(&word) => &["for", "in"],
            ("instead", "of") | ("rather", "than") => &SCOPE_WORDS,
            ("no", "longer") | ("previously" | "formerly", _) => &[],
            ("used", "to") if !is_passive => &[],
            ("stop" | "stopped", _) if next.ends_with("ing") => &[],
            ("from" | "off", _) if self.has_transition_verb => &["to", "onto"],
            ("over", _) if self.has_preference_verb => &SCOPE_WORDS,
            _ if NEGATIONS.contains(&word) => {
                (self.is_rejecting, self.terminators) = (true, &[]);
                return true;
            }
            _ => return is_transition && (word.ends_with("ed") || next == "from"),
        };
        (self.is_rejecting, self.terminators, *is_change) = (true, terminators, true);
        true
    }
}
