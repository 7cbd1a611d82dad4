//! Injects SIGKILL, ENOSPC and EIO at each system call of every command that writes.
//!
//! `make test` covers writes, syncs and renames; `make faults` covers every call.

mod failed_reads;
mod file_systems;
mod order;
mod sweep;
pub mod trace;
mod tree;

use sweep::{Atomicity, FaultCase, run_fault_sweep};

const SHOW_RUN: &str = "
    pyr-summarize runs | cut -f1-3
    pyr-request list 2>&1 | grep -v -e 'there is no run' -e 'no .pyramid directory' -e hint:
    pyr-result show --all --body
    pyr-qc list";
/// Also shows that no retry was consumed.
const SHOW_RESULTS: &str =
    "pyr-request list; pyr-result show --all --body; grep -rh ^failures: .pyramid";
const SHOW_HEADERS: &str = "pyr-request list; grep -hE '^(lease|retry_notes|accepted|opened_at):' .pyramid/runs/*/requests/*";
const SHOW_PLAN: &str = "pyr-request list; cd .pyramid/runs/*; cat source.md plan.md
    grep -h -e ^source: -e ^unit: -e ^state: manifest.md; grep -v -e revision -e copy tasks.json";
const SHOW_PARTS: &str = "cat .pyramid/runs/*/parts/*/*";
const SHOW_LEDGER: &str = "pyr-qc list; grep -hv report .pyramid/runs/*/ledger.jsonl";
const SHOW_RUN_LIST: &str = "pyr-summarize runs | cut -f1-3";
const SHOW_TRUST: &str = "ls \"$HOME/.local/state/pyramid/trusted\" | grep -v pyr-";
const SHOW_MEMORY: &str = "pyr-memory list | cut -f1,3";
const SHOW_ALL_FACTS: &str = "pyr-memory list --all | cut -f1,3";
const SHOW_POOL: &str = "pyr-pool list";
const SHOW_PERSONA: &str = "pyr-request list; pyr-pool list; cat .claude/agents/pool/*/*.md";
/// A retry finds the created agent, and does not request its prompt.
const SHOW_ASSIGNED_AGENT: &str =
    "pyr-pool list; grep -h ^agent: .pyramid/runs/*/requests/worker-a.md";
const SHOW_HANDOVER: &str = "sed '/^## Paths/,$d' .pyramid/runs/*/handover.md";
const SHOW_STORED_STATE: &str = "cd .pyramid/runs/t; cat ledger.jsonl; grep ^status: requests/*";
/// Prints checksums of the installed files before and after `--remove`, ignoring whitespace.
const SHOW_INSTALLED: &str = "
    files() { find . -type f ! -name 'pyr-??????' ! -name installed.json | sort | xargs cat | tr -d ' \n' | cksum; }
    files; cp -R . ../copy; cd ../copy; pyr-install claude --remove >/dev/null
    files; cd ..; rm -r copy";

const SETUP_FILES: &str = "
    printf '### Task 1: Parse\nFiles: a.rs\n\n### Task 2: Print\nDepends on: none\nFiles: b.rs\n' >plan.md
    printf '{\"title\":\"x\",\"key\":\"x\"}\n{\"title\":\"y\",\"key\":\"y\"}\n' >batch.md
    printf '## Summary\nVerdict: COMPLETE\n---\ndetail\n' >answer.md
    printf '## Summary\nVerdict: NEEDS-FIXES\n---\n- [MAJOR] a.rs:1 it panics\n' >findings.md
    printf '## Summary\nVerdict: PASS\n---\n' >pass.md";
const SETUP_ADDED: &str = "pyr-init; pyr-request add first --id a";
const SETUP_JOB: &str = "pyr-init; pyr-request add first --id a --body work";
const SETUP_CLAIMED: &str = "pyr-init; pyr-request add first --id a; pyr-request claim";
const SETUP_DISPATCHED: &str = "pyr-init plan.md; pyr-next";
const SETUP_WORKER_DONE: &str =
    "pyr-init --task Parse --agent none --run t; pyr-next; pyr-result put worker-a answer.md";
/// Another request is in flight, so that `pyr-next` exits 0 beside its question.
const SETUP_PLANNED: &str = "pyr-init --goal Ship --require-approval; pyr-request add other; pyr-next; pyr-result put planner plan.md --verdict COMPLETE";
const SETUP_UNORDERED: &str = "seq 6 | sed 's/.*/### Task &: Part &/' >plan.md
    { head -3 answer.md; seq 6 | sed 's/.*/### Task &\\nDepends on: none\\nFiles: &.rs/'; } >order.md";
const SETUP_SCHEDULED: &str = "pyr-init plan.md; pyr-next; pyr-result put schedule order.md";
const SETUP_DOUBTFUL: &str = "printf '## Server changes\n1. Add a\n2. Add b\n## Client changes\n1. Add c\n2. Add d\n' >doubt.md";
const SETUP_DOUBT_PLANNED: &str =
    "pyr-init doubt.md --qc off; pyr-next; pyr-result put planner plan.md --verdict COMPLETE";
const SETUP_IN_REVIEW: &str = "pyr-next; ticket=$(pyr-request list --status dispatched | cut -f1)";
const CREATE_AGENT: &str = "pyr-pool create sql --domain data --capability indexes";
const SETUP_NOTED_TWICE: &str = "for run in one two; do
    pyr-init --run $run; echo '- Tests need Redis running' >.pyramid/runs/$run/notes.md; done";
/// The id of this rule is 7d338d67.
const SETUP_RULE: &str = "mkdir -p .pyramid/memory
    echo '- Use npm to install packages <!-- runs: x y z; at: 2020-01-01 -->' >.pyramid/memory/MEMORY.md";
const SETUP_RULING: &str = "echo 'Replaces 7d338d67: Dependencies come from pnpm' >>answer.md";
const SETUP_LONG_NOTES: &str =
    "seq 230 | sed 's/.*/- Widget w& is blue/' >.pyramid/runs/inbox/notes.md";
const SETUP_FULL_TOPIC: &str = "mkdir -p .pyramid/memory
    seq 100 | sed 's/.*/- Widget w& is blue <!-- added: 2020-01-01 -->/' >.pyramid/memory/general.md";
const SETUP_SETTINGS: &str = "git init -q --template=; mkdir .claude
    echo '{\"model\": \"mine\"}' >.claude/settings.json";

/// `test_name: Atomicity, state_script, [setup..], command;`
macro_rules! cases {
    ($($name:ident: $kind:ident, $look:expr, [$($setup:expr),*], $command:expr;)+) => {$(
        #[test]
        fn $name() {
            let setup = [SETUP_FILES, $($setup),*].join("\n");
            run_fault_sweep(&FaultCase { setup, command: $command, state_script: $look, kind: Atomicity::$kind });
        }
    )+};
}

cases! {
    init_mailbox: Atomic, SHOW_RUN, [], "pyr-init";
    init_plan: Atomic, SHOW_RUN, [], "pyr-init plan.md";
    init_update: MultiStep, SHOW_RUN, ["pyr-init plan.md; printf '\n### Task 3: Ship\n' >>plan.md"],
        "pyr-init plan.md --update";
    init_trust: Unlocked, SHOW_TRUST, ["pyr-init; echo 'checks = [\"true\"]' >.pyramid/config.toml"],
        "pyr-init --trust";
    add_first_request: AtomicOnce, SHOW_RUN, ["pyr-init"], "pyr-request add first answer.md";
    add_with_key: Atomic, SHOW_RUN, [SETUP_ADDED], "pyr-request add second --key k --after a";
    add_batch: MultiStep, SHOW_RUN, [SETUP_ADDED], "pyr-request add --jsonl batch.md";
    claim_request: Atomic, SHOW_RUN, [SETUP_ADDED], "pyr-request claim";
    renew_lease: Atomic, SHOW_HEADERS, [SETUP_CLAIMED], "pyr-request renew a --lease 1h";
    release_claim: Atomic, SHOW_RUN, [SETUP_CLAIMED], "pyr-request release inbox/a@1";
    retry_request: Atomic, SHOW_HEADERS, [SETUP_CLAIMED, "pyr-result put a --verdict FAILED"],
        "pyr-request retry a --note again";
    cancel_with_dependants: MultiStep, SHOW_RUN, [SETUP_ADDED, "pyr-request add second --after a"],
        "pyr-request cancel a --cascade";
    put_result: Atomic, SHOW_RUN, [SETUP_CLAIMED], "pyr-result put inbox/a@1 answer.md";
    put_failure: Atomic, SHOW_RUN, [SETUP_CLAIMED], "pyr-result put inbox/a@1 --verdict FAILED";
    put_parts: Atomic, SHOW_RUN, [SETUP_CLAIMED, "pyr-result append a plan.md; pyr-result append a batch.md"],
        "pyr-result put inbox/a@1";
    put_manual_result: Atomic, SHOW_RUN, [SETUP_CLAIMED, "cp answer.md .pyramid/runs/inbox/results/a.md"],
        "pyr-result put inbox/a@1";
    put_worker_result: Atomic, SHOW_RUN, [SETUP_DISPATCHED], "pyr-result put worker-a answer.md";
    put_report: Atomic, SHOW_RUN, [SETUP_WORKER_DONE, SETUP_IN_REVIEW], "pyr-result put qc-review findings.md";
    append_part: AtomicOnce, SHOW_PARTS, [SETUP_CLAIMED, "pyr-result append a plan.md"],
        "pyr-result append a answer.md";
    accept_result: Atomic, SHOW_HEADERS, [SETUP_CLAIMED, "pyr-result put a --verdict NEEDS-REVIEW"],
        "pyr-result accept a";
    next_dispatches: MultiStep, SHOW_RUN, ["pyr-init plan.md"], "pyr-next";
    next_retries_missing_result: MultiStep, SHOW_HEADERS, [SETUP_DISPATCHED], "pyr-next plan/worker-a@1";
    next_starts_review: MultiStep, SHOW_RUN, [SETUP_WORKER_DONE], "pyr-next";
    next_applies_planner_output: MultiStep, SHOW_RUN,
        ["pyr-init --goal Ship; pyr-next; pyr-result put planner plan.md --verdict COMPLETE"],
        "pyr-next";
    next_finishes_run: Atomic, SHOW_RUN,
        ["pyr-init --task Parse --agent none --qc off; pyr-next; pyr-result put worker-a answer.md"], "pyr-next";
    brief_opens_ticket: AtomicOnce, SHOW_HEADERS, [SETUP_DISPATCHED], "pyr-brief plan/worker-a@1";
    brief_runs_checks: Unlocked, "pyr-request list; ls .pyramid/runs/t/evidence",
        ["pyr-init --task Parse --agent none --run t --check true; pyr-next; pyr-result put worker-a answer.md; pyr-next"],
        "pyr-brief t/qc-review@1";
    brief_claims_next: Atomic, SHOW_RUN, [SETUP_ADDED], "pyr-brief --next";
    qc_start: MultiStep, SHOW_RUN, ["pyr-init"], "pyr-qc start plan.md";
    qc_waive: Atomic, SHOW_LEDGER, [SETUP_WORKER_DONE, SETUP_IN_REVIEW, "pyr-result put $ticket findings.md"],
        "pyr-qc waive Q1 --why known";
    qc_retry: Atomic, SHOW_LEDGER, [SETUP_WORKER_DONE, SETUP_IN_REVIEW, "pyr-result put $ticket findings.md"],
        "pyr-qc retry Q1 --note hint";
    next_proposes_plan: MultiStep, "cat .pyramid/runs/*/plan.md; grep -h ^proposed .pyramid/runs/*/manifest.md",
        [SETUP_PLANNED], "pyr-next";
    approve_plan: Atomic, "cat .pyramid/runs/*/tasks.json", [SETUP_PLANNED, "pyr-next"], "pyr-result accept planner";
    extend_finished_plan: MultiStep, SHOW_RUN,
        ["pyr-init plan.md --qc off; pyr-next; pyr-result put worker-a answer.md; pyr-result put worker-b answer.md",
         "pyr-next; printf '\n### Task 3: Ship\n' >>plan.md"], "pyr-init plan.md --update";
    init_with_schedule: Atomic, SHOW_RUN, [SETUP_UNORDERED], "pyr-init plan.md";
    next_adopts_schedule: MultiStep, SHOW_PLAN, [SETUP_UNORDERED, SETUP_SCHEDULED], "pyr-next";
    update_replaces_schedule: MultiStep, SHOW_PLAN,
        [SETUP_UNORDERED, "pyr-init plan.md; pyr-next; echo '### Task 7: Ship' >>plan.md"], "pyr-init --update";
    init_doubtful_plan: Atomic, SHOW_RUN, [SETUP_DOUBTFUL], "pyr-init doubt.md";
    unit_replaces_planner: MultiStep, SHOW_PLAN, [SETUP_DOUBTFUL, "pyr-init doubt.md"],
        "pyr-init --update --unit numbered";
    edit_restarts_planner: MultiStep, SHOW_PLAN,
        [SETUP_DOUBTFUL, SETUP_DOUBT_PLANNED, "echo '3. Add e' >>doubt.md"], "pyr-init --update";
    extend_doubtful_plan: MultiStep, SHOW_PLAN,
        [SETUP_DOUBTFUL, SETUP_DOUBT_PLANNED, "pyr-next; pyr-result put worker-a answer.md",
         "pyr-result put worker-b answer.md; pyr-next; echo '3. Add e' >>doubt.md"], "pyr-init doubt.md --update";
    revert_worker: MultiStep, SHOW_RUN,
        ["git init -q --template=; echo '*' >.gitignore; git commit -q --allow-empty -m start", SETUP_WORKER_DONE], "pyr-request revert worker-a";
    qc_add: Atomic, SHOW_LEDGER, [SETUP_WORKER_DONE], "pyr-qc add --severity MAJOR wrong";
    send_message: Atomic, SHOW_HEADERS, [SETUP_CLAIMED], "pyr-request message a hint";
    write_progress: Unlocked, "cat plan.md", [SETUP_DISPATCHED, "pyr-result put worker-a answer.md"],
        "pyr-summarize progress --write";
    close_run: MultiStep, SHOW_RUN, [SETUP_CLAIMED], "pyr-close inbox";
    close_and_remove: Atomic, SHOW_RUN_LIST,
        [SETUP_ADDED, "echo '- a fact' >.pyramid/runs/inbox/notes.md; pyr-close inbox"],
        "pyr-close inbox --remove";
    memory_add: Atomic, SHOW_MEMORY, [], "pyr-memory add Tests-need-Redis --topic testing";
    memory_make_permanent: MultiStep, SHOW_MEMORY, ["pyr-memory add Tests-need-Redis"],
        "pyr-memory add Tests-need-Redis --permanent";
    memory_forget: MultiStep, SHOW_MEMORY, ["pyr-memory add Tests-need-Redis"], "pyr-memory forget Redis";
    memory_replace: MultiStep, SHOW_ALL_FACTS, [SETUP_RULE], "pyr-memory add Use-pnpm --replaces packages";
    memory_promote_correction: MultiStep, SHOW_ALL_FACTS,
        [SETUP_RULE, "pyr-init; pyr-distill note 'Correction: do not use npm; use pnpm'"], "pyr-memory promote";
    memory_put_ruling: MultiStep, SHOW_ALL_FACTS, [SETUP_RULE, SETUP_DISPATCHED, SETUP_RULING],
        "pyr-result put worker-a answer.md";
    memory_promote_ruling: MultiStep, SHOW_ALL_FACTS,
        [SETUP_RULE, SETUP_DISPATCHED, SETUP_RULING, "pyr-result put worker-a answer.md"], "pyr-memory promote";
    memory_overflow: MultiStep, SHOW_ALL_FACTS, [SETUP_FULL_TOPIC], "pyr-memory add Tests-need-Redis";
    memory_promote: MultiStep, SHOW_ALL_FACTS, [SETUP_NOTED_TWICE], "pyr-memory promote";
    close_promotes: MultiStep, SHOW_ALL_FACTS, [SETUP_NOTED_TWICE], "pyr-close two";
    add_note: Atomic, SHOW_ALL_FACTS, ["pyr-init"], "pyr-distill note Keep-the-API --decision";
    notes_compact: MultiStep, SHOW_ALL_FACTS, ["pyr-init", SETUP_LONG_NOTES], "pyr-distill compact";
    notes_rewrite: MultiStep, SHOW_RUN, ["pyr-init; pyr-distill note Keep-the-API"],
        "pyr-distill compact --rewrite";
    put_notes_rewrite: MultiStep, SHOW_ALL_FACTS,
        ["pyr-init; pyr-distill note 'So then we saw that the cache lives in `var/cache.db`'",
         "pyr-distill compact --rewrite; pyr-request claim >../ticket",
         "printf '## Summary\nVerdict: COMPLETE\n---\n- The cache lives in `var/cache.db`\n' >answer.md"],
        "pyr-result put TICKET answer.md";
    put_result_with_lesson: MultiStep, SHOW_ALL_FACTS, [SETUP_DISPATCHED, "echo 'Decision: use pnpm, as npm is slow' >>answer.md"],
        "pyr-result put worker-a answer.md";
    write_handover: MultiStep, SHOW_HANDOVER, [SETUP_CLAIMED, "rm *.md"], "pyr-distill handover";
    init_task_creates_agent: MultiStep, SHOW_ASSIGNED_AGENT, [], "pyr-init --task Tune-the-indexes";
    put_persona: MultiStep, SHOW_PERSONA, ["pyr-init --task Tune-the-indexes; pyr-next",
        "printf '\n## Capabilities\n- Query plans\n' >>answer.md"], "pyr-result put persona answer.md";
    put_review_records_agent_outcome: MultiStep, SHOW_POOL,
        [CREATE_AGENT, "pyr-init --task Parse --agent sql; pyr-next; pyr-result put worker-a answer.md",
         SETUP_IN_REVIEW],
        "pyr-result put qc-review pass.md";
    install_host: Unlocked, SHOW_INSTALLED, [SETUP_SETTINGS], "pyr-install claude";
    install_remove: Unlocked, SHOW_INSTALLED, [SETUP_SETTINGS, "pyr-install claude"],
        "pyr-install claude --remove";
    doctor_repair: MultiStep, SHOW_STORED_STATE,
        [SETUP_WORKER_DONE, SETUP_IN_REVIEW, "pyr-result put $ticket findings.md; cd .pyramid/runs/t; rm ledger.jsonl",
         "sed -i 's/^status: completed/status: dispatched/' requests/worker-a.md"],
        "pyr-doctor --repair";
    pool_record_to_elite: MultiStep, SHOW_POOL, [CREATE_AGENT, "for _ in 1 2 3 4; do pyr-pool record sql success; done"],
        "pyr-pool record sql success --key k";
    run_mailbox: MultiStep, SHOW_RESULTS, [SETUP_JOB], "pyr-run --cmd cat";
    run_with_staged_claims: MultiStep, SHOW_RESULTS, [SETUP_JOB, "pyr-request add --jsonl batch.md"],
        "pyr-run --cmd cat -j1";
    run_with_batched_claims: MultiStep, SHOW_RESULTS, [SETUP_JOB, "pyr-request add second"],
        "pyr-run --cmd cat -j2";
    run_plan: MultiStep, SHOW_RESULTS, ["pyr-init --task Parse --agent none --qc off"], "pyr-run --cmd cat";
    run_recovers_claim: MultiStep, SHOW_RESULTS, [SETUP_JOB, "pyr-request claim --as pyr-run"], "pyr-run --cmd cat";
    // A separate thread stores a job's result, so its calls are selected by path.
    run_stores_result: MultiStep, SHOW_RESULTS, [SETUP_JOB],
        "-f -b execve -e trace=/^rename,fsync -P PROJECT/.pyramid/runs/inbox/results \
         -P PROJECT/.pyramid/runs/inbox/results/a.md pyr-run --cmd cat";
    pool_create: Atomic, SHOW_POOL, [], CREATE_AGENT;
    pool_merge: Atomic, SHOW_POOL, [CREATE_AGENT], "pyr-pool merge sql --name cache --capability caching";
    pool_record: Atomic, SHOW_POOL, [CREATE_AGENT], "pyr-pool record sql success --key k";
    pool_promote: Atomic, SHOW_POOL, [CREATE_AGENT], "pyr-pool promote sql --early";
    pool_prune: AtomicOnce, SHOW_POOL, [CREATE_AGENT], "pyr-pool prune sql";
    pool_restore: Atomic, SHOW_POOL, [CREATE_AGENT, "pyr-pool prune sql"], "pyr-pool restore sql";
}
