# shellcheck shell=bash
# A task gets a new persona, which its worker is given and its review credits.

git commit -qm start --allow-empty
cat >"$SCRATCH/scripts.json" <<'END'
{
  "^.*Your ticket is \\S+/persona@": [["say", "## Summary\nVerdict: COMPLETE\n---\nYou are THE_DOORKEEPER, and never log a token."]],
  "^(?=.*THE_DOORKEEPER).*You are a worker.*\\nWork in (?P<dir>\\S+)": [["write", "\\g<dir>/door.txt", "shut"], ["say", "Verdict: COMPLETE"]],
  "^.*You are the (reviewer|verifier)": [["say", "Verdict: PASS"]]
}
END
pyr-run --task 'Create a REST endpoint for logins' --host "$HOST" --model "$MODEL"
test "$(git show main:door.txt)" = shut
pyr-pool list --json | grep -q '"usage_count":1'
