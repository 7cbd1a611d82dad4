//! Groups texts that state the same fact in different words.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{BuildHasher, RandomState},
};

use super::claim::Claim;
use crate::{base::terms, distill};

/// The minimum Jaccard similarity of the term sets of two similar texts.
const MIN_SIMILARITY: f64 = 0.75;
/// The minimum similarity if one term set is a subset of the other.
const MIN_SUBSET_SIMILARITY: f64 = 0.5;
/// The minimum fraction of a fact's terms that a restatement contains.
const MIN_RESTATEMENT_COVERAGE: f64 = 0.7;
/// Words that indicate the kind of a fact and not its content.
const LABEL_WORDS: &str = "decision decided correction fix fixed note lesson learned gotcha error \
    chose use instead rather reason since always must need";
const NEGATIONS: [&str; 7] = ["not", "never", "no", "don't", "don’t", "avoid", "without"];
const COMPARISON_OPERATORS: [&str; 9] = ["<", "<=", ">", ">=", "==", "!=", "≤", "≥", "≠"];

struct FactSignature {
    terms: BTreeSet<String>,
    /// The terms in the order of the text.
    term_sequence: Vec<String>,
    /// The numbers and comparison operators, and the negated term, which must match exactly.
    discriminators: (BTreeSet<String>, Option<String>),
    claim: Claim,
}

/// Returns the group index of each text. Groups are numbered from 0 in order of first occurrence.
pub fn group_similar_texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<usize> {
    let labels = terms::extract_term_set(LABEL_WORDS);
    let mut representatives: Vec<FactSignature> = Vec::new();
    let mut groups_by_term: HashMap<u64, Vec<usize>> = HashMap::new();
    let hasher = RandomState::new();
    let group_of = |text| {
        let signature = FactSignature::from_text(text, &labels);
        // Include the discriminators, or a series of numbered facts would take quadratic time.
        let discriminators = hasher.hash_one(&signature.discriminators);
        let keys: Vec<_> =
            signature.terms.iter().map(|term| hasher.hash_one((discriminators, term))).collect();
        // A similar text shares at least half of these terms, so only the rarer half needs to be
        // searched.
        let groups_with = |key| groups_by_term.get(key).map_or(&[][..], Vec::as_slice);
        let mut candidates: Vec<_> = keys.iter().map(groups_with).collect();
        candidates.sort_by_key(|groups| groups.len());
        let candidates = candidates.into_iter().take(signature.terms.len() / 2 + 1).flatten();
        let known = candidates
            .copied()
            .filter(|&group| representatives[group].is_similar_to(&signature))
            .min();
        known.unwrap_or_else(|| {
            for &key in &keys {
                groups_by_term.entry(key).or_default().push(representatives.len());
            }
            representatives.push(signature);
            representatives.len() - 1
        })
    };
    texts.into_iter().map(group_of).collect()
}

/// Whether `line` states `fact`, possibly in fewer words or with additional content.
pub fn is_restatement(line: &str, fact: &str) -> bool {
    let labels = terms::extract_term_set(LABEL_WORDS);
    let (line_signature, fact_signature) =
        (FactSignature::from_text(line, &labels), FactSignature::from_text(fact, &labels));
    line_signature.discriminators.1 == fact_signature.discriminators.1
        && fact_signature.discriminators.0.is_subset(&line_signature.discriminators.0)
        && distill::find_paths(fact).all(|path| line.contains(path))
        && terms::compute_coverage(&fact_signature.terms, &line_signature.terms)
            >= MIN_RESTATEMENT_COVERAGE
}

/// The operators that precede a number, as in `node >= 20`. Compiling a regex for this would add a
/// tenth to the time of a brief.
fn iter_comparison_operators(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(|c: char| c.is_ascii_digit()).filter_map(|(index, _)| {
        let prefix = text[..index].trim_end_matches('v').trim_end();
        let symbols_start = prefix.trim_end_matches(['<', '>', '=', '!', '-', '≤', '≥', '≠']).len();
        Some(&prefix[symbols_start..]).filter(|symbols| COMPARISON_OPERATORS.contains(symbols))
    })
}

impl FactSignature {
    fn from_text(text: &str, labels: &BTreeSet<String>) -> Self {
        let all_terms = terms::extract_term_set(text);
        let terms = if all_terms.is_subset(labels) { all_terms } else { &all_terms - labels };
        let is_numeric = |term: &&String| term.contains(|c: char| c.is_ascii_digit());
        let mut numbers: BTreeSet<_> = terms.iter().filter(is_numeric).cloned().collect();
        numbers.extend(iter_comparison_operators(text).map(String::from));
        let mut term_sequence = terms::extract_terms(text);
        term_sequence.retain(|term| terms.contains(term));
        let lower = text.to_lowercase().replace("instead of", "not").replace("rather than", "not");
        let mut words = lower.split([' ', ',', ':', ';']).skip_while(|w| !NEGATIONS.contains(w));
        let negated_term = words.next().map(|_| {
            words
                .flat_map(terms::extract_terms)
                .find(|term| !labels.contains(term))
                .unwrap_or_default()
        });
        Self {
            terms,
            term_sequence,
            discriminators: (numbers, negated_term),
            claim: Claim::parse(text),
        }
    }

    fn is_similar_to(&self, other: &Self) -> bool {
        if self.discriminators != other.discriminators {
            return false;
        }
        let shared = self.terms.intersection(&other.terms).count();
        let similarity = shared as f64 / (self.terms.len() + other.terms.len() - shared) as f64;
        let is_subset = shared >= 4 && shared == self.terms.len().min(other.terms.len());
        // One substituted term may reverse the meaning, as may an added or moved term beside `now`.
        let is_substitution = [self, other].iter().all(|text| text.terms.len() == shared + 1);
        let is_reordered = self.terms == other.terms && self.term_sequence != other.term_sequence;
        let is_amendment = self.claim.is_change != other.claim.is_change
            && (self.claim.terms != other.claim.terms || is_reordered);
        similarity >= if is_subset { MIN_SUBSET_SIMILARITY } else { MIN_SIMILARITY }
            && !(is_substitution || is_amendment || self.claim.opposes(&other.claim))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn groups_paraphrases_but_not_opposites() {
        let groups = super::group_similar_texts([
            "Decision: use pnpm instead of npm for the workspace",
            "For the workspace we chose pnpm rather than npm.",
            "Use npm instead of pnpm for the workspace",
            "The integration tests of the billing service need port 5433 open",
            "The integration tests of the billing service need port 5434 open",
            "Run the migrations before the tests",
            "Never run the migrations before the tests",
        ]);
        assert_eq!(groups, [0, 0, 1, 2, 3, 4, 5]);
    }

    #[test]
    fn separates_opposites_with_equal_terms() {
        for pair in [
            ["Decision: require node >= 20.", "Decision: require node < 20."],
            ["Pin numpy<2", "Pin numpy>=2"],
            ["Run migrations before deploy", "Run deploy before migrations"],
            ["The gateway calls the scheduler", "Correction: the scheduler calls the gateway"],
        ] {
            assert_eq!(super::group_similar_texts(pair), [0, 1], "{pair:?}");
        }
    }
}
