//! Attributes the commits that an agent made in the user's checkout and did not declare.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use super::RunCommit;
use crate::{
    base::{
        error::{Result, ignore_not_found},
        overlap, paths,
        time::Timestamp,
    },
    format::request::Request,
    mailbox::{run::Run, state::MailboxState},
};

#[derive(Deserialize)]
struct JournalEntry {
    at: Timestamp,
    event: String,
    request: String,
    attempt: u32,
}

/// The period of one claim, in Unix seconds, which is the precision of git.
struct ClaimPeriod<'a> {
    request: &'a Request,
    seconds: std::ops::RangeInclusive<i64>,
}

/// A commit belongs to a request if no other one was in flight and allowed to change its files.
/// A revert is exempt: the user may undo one worker while another is in flight.
pub(super) fn attribute_by_time(
    run: &Run,
    state: &MailboxState,
    commits: &mut [RunCommit],
) -> Result<()> {
    let is_unknown = |commit: &RunCommit| {
        commit.request.is_none()
            && commit.trailer.is_empty()
            && !commit.files.is_empty()
            && commit.find_reverted_hash().is_none()
    };
    if !commits.iter().any(is_unknown) {
        return Ok(());
    }
    let periods = list_claim_periods(run, state)?;
    for commit in commits.iter_mut().filter(|commit| is_unknown(commit)) {
        let in_flight =
            periods.iter().filter(|period| period.seconds.contains(&commit.commit_time));
        let in_flight: Vec<&Request> = in_flight.map(|period| period.request).collect();
        let is_unrestricted =
            |request: &Request| request.touches.is_empty() || request.touches == ["**"];
        let mut candidates: Vec<&Request> = in_flight.clone();
        candidates.retain(|request| {
            !is_unrestricted(request) && overlap::any_may_overlap(&request.touches, &commit.files)
        });
        if candidates.is_empty() {
            candidates.extend(in_flight.into_iter().filter(|request| is_unrestricted(request)));
        }
        let chain_ids: HashSet<&str> = candidates.iter().map(|r| r.chain_id()).collect();
        if chain_ids.len() == 1 {
            commit.request = Some(candidates[0].id.to_string());
        }
    }
    Ok(())
}

/// Omits reviews, and jobs in worktrees, whose commits the launcher records.
fn list_claim_periods<'a>(run: &Run, state: &'a MailboxState) -> Result<Vec<ClaimPeriod<'a>>> {
    let journal = ignore_not_found(fs_err::read(run.path.join("journal.jsonl")))?;
    let lines = journal.iter().flat_map(|bytes| bytes.split(|&byte| byte == b'\n'));
    let (mut periods, mut open_indices) = (Vec::<ClaimPeriod>::new(), HashMap::new());
    for entry in lines.flat_map(serde_json::from_slice::<JournalEntry>) {
        let Some(request) = state.get_request(&entry.request) else { continue };
        if ["opened", "renewed", "messaged"].contains(&entry.event.as_str()) {
            continue;
        } else if let Some(index) = open_indices.remove(&request.id) {
            let period: &mut ClaimPeriod = &mut periods[index];
            period.seconds = *period.seconds.start()..=entry.at.as_second();
        }
        let record_name = format!("{}/{}@{}", super::record::DIRECTORY, request.id, entry.attempt);
        let is_in_checkout = || !run.has_worktrees() && !request.is_report();
        if entry.event == "claimed"
            && is_in_checkout()
            && !paths::exists(&run.path.join(record_name))?
        {
            open_indices.insert(&request.id, periods.len());
            periods.push(ClaimPeriod { request, seconds: entry.at.as_second()..=i64::MAX });
        }
    }
    Ok(periods)
}
