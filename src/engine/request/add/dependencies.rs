//! Validates the `after` lists of a batch: every id exists, and there is no cycle.

use std::collections::HashSet;

use super::{RequestBatch, RequestSpec};
use crate::{
    base::{
        error::{Error, Result},
        text, time,
    },
    format::request::Request,
    mailbox::{index::GENERATED_ID_PREFIX, request_file, state::MailboxState},
    schedule::run_graph::RunGraph,
};

impl RequestBatch<'_> {
    pub(super) fn validate_dependencies(&mut self) -> Result<()> {
        for index in 0..self.pending.len() {
            let (request, spec) = &self.pending[index];
            self.require_copied_dependencies(spec)
                .map_err(|error| spec.prefix_line_number(error))?;
            let after = request.after.iter().map(|id| self.translate_id(spec, id).into());
            self.pending[index].0.after = after.collect();
        }
        let mut checked = HashSet::new();
        for index in 0..self.pending.len() {
            for id in self.pending[index].0.after.clone() {
                if !checked.contains(&id) && !self.request_exists(&id)? {
                    return Err(self.pending[index]
                        .1
                        .prefix_line_number(request_file::unknown_request_error(&self.run, &id)));
                }
                checked.insert(id);
            }
        }
        // Only a request that already has a dependent can close a cycle.
        let may_close_cycle = |(request, spec): &(Request, &RequestSpec)| {
            !request.after.is_empty()
                && (spec.id.is_some() || request.parent.is_some() || self.pending.len() > 1)
        };
        let depends_on_itself = |(request, _): &(Request, &RequestSpec)| {
            request.after.iter().any(|id| *id == request.id)
        };
        if !self.pending.iter().any(|new| may_close_cycle(new) || depends_on_itself(new)) {
            return Ok(());
        }
        let mut state = MailboxState::load_requests_only(&self.run)?;
        self.pending.iter().for_each(|(request, _)| state.upsert_request(request.clone(), None));
        let graph = RunGraph::build(&state, time::now());
        match graph
            .find_cycle(self.pending.iter().filter_map(|(new, _)| graph.find_chain_index(&new.id)))
        {
            None => Ok(()),
            Some(ids) => Err(Error::input(format!(
                "--after would create a dependency cycle: {}",
                text::join_truncated(ids, 8)
            ))
            .with_hint("remove one of them from --after")),
        }
    }

    /// Every mailbox generates the same ids, so in another one they name unrelated requests.
    fn require_copied_dependencies(&self, spec: &RequestSpec) -> Result<()> {
        let source_run = spec.source_run.as_deref().filter(|source| self.run.id != **source);
        let is_left_behind = |id: &&String| {
            id.starts_with(GENERATED_ID_PREFIX)
                && !id.contains('/')
                && !self.used.copies.contains_key(*id)
        };
        let Some((source_run, id)) = source_run.zip(spec.after.iter().find(is_left_behind)) else {
            return Ok(());
        };
        Err(Error::input(format!(
            "the row depends on {source_run}/{id}, which is not in the batch"
        ))
        .with_hint(format!("copy that row too, or set `after` to [] or to {}/ID", self.run.id)))
    }
}
