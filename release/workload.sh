#!/bin/sh
# Uses every tool in the current, empty directory, for link_order.py to trace.
set -eu
sh "$(dirname "$0")/../demo/main.sh"

for tool in $(pyr | cut -d ' ' -f 1); do
    "$tool" --version
done
pyr-install claude
pyr-init
printf '## Summary\nVerdict: COMPLETE\nKey findings: the cache is warm\n---\nDetail.\n' >result.md
for title in Parse Print Store; do
    pyr-request add "$title" --body "$title the input"
done
pyr-request claim
ticket=$(pyr-request claim)
pyr-request show "$ticket"
pyr-result put "$ticket" result.md
pyr-result show "$ticket"
pyr-result list
pyr-request list
pyr-summarize
pyr-watch --once
pyr-doctor
pyr-budget 30
printf '{"session_id":"s","cwd":"%s","tool_name":"Read","tool_input":{"file_path":"result.md"}}' "$PWD" |
    pyr-hook claude PreToolUse
pyr-memory add 'Tests need a running database'
pyr-memory recall 'What do tests need?'
pyr-distill note 'The cache is in memory'
pyr-distill file result.md
pyr-pool create sql --domain data --capability indexes
pyr-pool list
pyr-pool match 'Tune the indexes'

pyr-init --run jobs
pyr-request add Echo --body text --run jobs
pyr-run --cmd cat --run jobs
pyr-close jobs
