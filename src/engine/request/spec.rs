//! The fields of a request to add, and their validation.

use std::{collections::HashSet, path::Path};

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::{Error, Result},
        overlap, paths,
    },
    format::{
        id::RequestRef,
        request::{MAX_BODY_BYTES, Request},
        role::Role,
    },
    mailbox::run::Run,
};

const MAX_TITLE_BYTES: usize = 4 << 10;
const MAX_LABEL_BYTES: usize = 100;

/// The user-supplied fields of a new request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequestSpec {
    pub title: String,
    #[serde(default)]
    pub body: String,
    #[serde(alias = "request_id")]
    pub id: Option<String>,
    #[serde(alias = "worker_id")]
    pub worker: Option<String>,
    pub kind: Option<String>,
    #[serde(default)]
    pub after: Vec<String>,
    #[serde(default)]
    pub touches: Vec<String>,
    #[serde(default)]
    pub context: Vec<String>,
    pub key: Option<String>,
    pub model: Option<String>,
    pub priority: Option<i32>,
    /// The id of the request that this one copies. It is kept if it is free; otherwise the other
    /// copies in the batch refer to the new id.
    pub copy_of: Option<String>,
    /// The run of `copy_of`.
    pub source_run: Option<String>,
    /// The line number in the batch file, for error messages.
    #[serde(skip)]
    pub line_number: Option<usize>,
}

impl RequestSpec {
    pub(super) fn prefix_line_number(&self, error: Error) -> Error {
        match self.line_number {
            Some(line) => error.with_line(line),
            None => error,
        }
    }

    /// Builds the request `id`, without its worker and `seq`.
    pub(super) fn build_request(&self, run: &Run, id: &str) -> Result<Request> {
        let kind = self.kind.as_deref().unwrap_or(Role::Worker.kind()).to_lowercase();
        let after = self.after.iter().filter(|name| !name.trim().is_empty());
        let to_stored_path = |path: &String| {
            let checkout = run.checkout_dir();
            // The paths of a copy are already relative to the checkout.
            let base = if self.copy_of.is_some() { &checkout } else { Path::new("") };
            paths::to_stored_path(&checkout, &base.join(path))
        };
        Ok(Request {
            after: after
                .map(|name| Ok(parse_ref_in_run(run, name)?.id.into()))
                .collect::<Result<_>>()?,
            touches: self.touches.clone(),
            context: self.context.iter().map(to_stored_path).collect(),
            key: self.key.clone(),
            model: self.model.clone(),
            priority: self.priority.unwrap_or(0),
            ..Request::new(&run.id, id, &kind, &self.title)
        })
    }

    pub(super) fn validate(&self) -> Result<()> {
        let is_label = |text: &String| {
            (1..=MAX_LABEL_BYTES).contains(&text.len()) && !text.contains(char::is_control)
        };
        let cause = if self.title.trim().is_empty() {
            "the title is empty".to_owned()
        } else if self.title.len() > MAX_TITLE_BYTES {
            format!("a title is limited to {MAX_TITLE_BYTES} bytes; put the rest in the body")
        } else if self.body.len() as u64 > MAX_BODY_BYTES {
            format!("a body is limited to {} MiB; name a file with --context", MAX_BODY_BYTES >> 20)
        } else if self.key.as_ref().is_some_and(String::is_empty) {
            "the key is empty".to_owned()
        } else if !self.kind.iter().chain(&self.model).all(is_label) {
            format!("a kind or a model must be one line of 1 to {MAX_LABEL_BYTES} bytes")
        } else {
            return self.touches.iter().try_for_each(|glob| overlap::validate_glob(glob));
        };
        Err(Error::input(cause))
    }
}

pub(super) fn parse_ref_in_run(run: &Run, name: &str) -> Result<RequestRef> {
    let reference: RequestRef = name.parse()?;
    reference.require_run(&run.id).map(|()| reference)
}

/// Fails unless `new` repeats `existing`, which has the same key. Each is a request and its body.
pub(super) fn require_same_content(
    (existing, existing_body): (&Request, &str),
    (new, spec): (&Request, &RequestSpec),
) -> Result<()> {
    let has_same_items = |a: &[String], b: &[String]| {
        a.iter().collect::<HashSet<_>>() == b.iter().collect::<HashSet<_>>()
    };
    let comparisons = [
        ("title", existing.title.trim() == new.title.trim()),
        ("body", existing_body == spec.body),
        ("id", spec.id.as_ref().is_none_or(|id| id.eq_ignore_ascii_case(&existing.id))),
        ("worker", existing.worker == new.worker),
        ("kind", existing.kind == new.kind),
        ("after", has_same_items(&existing.after, &new.after)),
        ("touches", has_same_items(&existing.touches, &new.touches)),
        ("context", has_same_items(&existing.context, &new.context)),
        ("model", existing.model == new.model),
        ("priority", existing.priority == new.priority),
    ];
    let Some((field, _)) = comparisons.iter().find(|(_, is_equal)| !is_equal) else {
        return Ok(());
    };
    let key = spec.key.as_deref().unwrap_or_default();
    Err(Error::conflict(format!(
        "the key `{key}` belongs to {}, whose {field} differs",
        existing.id
    ))
    .with_hint("repeat the same content, or give new content a new key"))
}
