//! One fact as a line of Markdown: `- text <!-- key: value; key: value -->`.

use std::ops::Range;

use crate::{
    base::{
        error::{Error, Result},
        hash, text,
        time::{self, Timestamp},
    },
    markdown::{block::strip_list_marker, fence::CodeFence},
    redact,
};

const TAG_KEYS: [&str; 8] =
    ["added", "permanent", "runs", "from", "topic", "noted", "at", "replaced"];
const MAX_FACT_BYTES: usize = 8_000;
const ID_LENGTH: usize = 8;

#[derive(Clone, Debug)]
pub struct FactEntry {
    /// Without its bullet and its tags.
    pub text: String,
    tags: String,
    /// The text of its first line, if list items are nested under that.
    pub list_title: Option<String>,
    /// Its 0-based line range in the file.
    pub lines: Range<usize>,
}

impl FactEntry {
    /// Parses the line at `range.start` and the indented lines that belong to it.
    pub fn parse(lines: &[String], range: Range<usize>) -> Self {
        let (first, tags) = split_text_and_tags(&lines[range.start]);
        let rest = lines[range.start + 1..range.end].iter().map(|line| line.trim());
        let parts: Vec<_> = std::iter::once(strip_list_marker(first.trim())).chain(rest).collect();
        let has_items = parts[1..].iter().any(|line| strip_list_marker(line) != *line);
        let list_title = (has_items && CodeFence::parse(first).is_none()).then(|| parts[0].into());
        Self { text: parts.join(" "), tags: tags.to_owned(), list_title, lines: range }
    }

    pub fn get_tag(&self, key: &str) -> Option<&str> {
        self.tags.split("; ").find_map(|tag| tag.strip_prefix(key)?.strip_prefix(": "))
    }

    /// Returns when the fact was last stated. A date without a time is midnight in UTC.
    pub fn get_time(&self) -> Option<Timestamp> {
        let value = ["at", "added", "permanent"].iter().find_map(|key| self.get_tag(key))?;
        time::parse_time(value).ok()
    }

    pub fn matches_text(&self, text: &str) -> bool {
        normalize_fact(&self.text) == normalize_fact(text)
    }
}

pub fn format_entry(text: &str, tags: &[(&str, &str)]) -> String {
    let tags: Vec<_> = tags.iter().map(|(key, value)| format!("{key}: {value}")).collect();
    match tags.join("; ").as_str() {
        // Only the last comment is parsed as tags, so append one to protect a comment that ends
        // `text`.
        "" if text.ends_with("-->") => format!("- {text} <!-- noted: as is -->"),
        "" => format!("- {text}"),
        tags => format!("- {text} <!-- {tags} -->"),
    }
}

/// Splits `line` into its text and its trailing tags.
pub fn split_text_and_tags(line: &str) -> (&str, &str) {
    let comment = line.trim_end().strip_suffix(" -->").and_then(|line| line.rsplit_once('<'));
    let parts = comment.and_then(|(text, c)| text.strip_suffix(' ').zip(c.strip_prefix("!-- ")));
    let has_known_key =
        |tags: &str| tags.split_once(':').is_some_and(|(key, _)| TAG_KEYS.contains(&key));
    parts.filter(|(_, tags)| has_known_key(tags)).unwrap_or((line, ""))
}

/// Normalizes the case, whitespace and final period of `text` for comparison.
pub fn normalize_fact(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    words.join(" ").trim_end_matches(['.', '。']).to_lowercase()
}

/// Returns the key under which a fact is equal to its copies, with or without a `Decision:` label.
pub fn build_fact_key(text: &str) -> String {
    normalize_fact(super::notes::strip_decision_prefix(text))
}

/// Returns the id by which briefs and rulings name the fact `text`.
pub fn compute_id(text: &str) -> String {
    hash::hash_bytes(build_fact_key(text))[..ID_LENGTH].into()
}

pub fn is_id(word: &str) -> bool {
    word.len() == ID_LENGTH && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Validates the user's `input`, and returns it on one line with secrets masked.
pub fn sanitize_fact(input: &str) -> Result<String> {
    let fact = text::to_single_line(&redact::mask_secrets(input)).trim().to_owned();
    if !fact.contains(char::is_alphanumeric) {
        return Err(Error::input("nothing to store: the text has no words"));
    } else if fact.len() > MAX_FACT_BYTES {
        return Err(Error::input(format!("a fact is at most {MAX_FACT_BYTES} bytes"))
            .with_hint("find the facts in a long text with: pyr-distill file FILE"));
    }
    Ok(fact)
}

/// Validates and normalizes a topic name, which is also its file stem.
pub fn parse_topic(name: &str) -> Result<String, String> {
    let topic = name.trim().to_lowercase().trim_end_matches(".md").replace(' ', "-");
    let is_safe = topic.starts_with(char::is_alphanumeric)
        && topic.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_')
        && topic.len() <= 64;
    if !is_safe {
        return Err("a topic is a short name of letters, digits, `-` and `_`".into());
    } else if topic == "memory" {
        // This would collide with MEMORY.md on case-insensitive file systems.
        return Err(
            "that name is reserved for MEMORY.md; choose another, or use --permanent".into()
        );
    }
    if topic.is_ascii() { crate::format::id::parse_id(&topic) } else { Ok(topic) }
}
