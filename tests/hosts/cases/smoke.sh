# shellcheck shell=bash
# The CLI reaches the mock and runs a command. If this fails, the harness is at fault.

case $HOST in
claude) cli=(claude -p --model "$MODEL" --allowedTools 'Bash(touch *)') ;;
codex) cli=(codex exec -m "$MODEL" --sandbox workspace-write -) ;;
gemini) cli=(gemini -m "$MODEL" --allowed-tools 'run_shell_command(touch)') ;;
opencode) cli=(opencode run -m "$MODEL") ;;
copilot) cli=(copilot --model "$MODEL" --no-ask-user --allow-tool='shell(touch:*)') ;;
esac
echo '[[shell: touch made.txt]]' | "${cli[@]}"
test -f made.txt
