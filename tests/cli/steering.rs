//! Approving, steering, inspecting and undoing a run.

mod inspection;
mod instructions;
mod plans;
mod scenario;
mod squash;
mod undo;

use crate::{
    driver::{parse_tickets, render_plan},
    test_project::{CommandOutput, TestProject},
};

/// A scripted agent. It writes its task's files, and a verifier rules the user's finding fixed.
const AGENT_SCRIPT: &str = r#"case $PYR_KIND in
  review) printf '## Summary\nVerdict: PASS\n---\n';;
  verify) printf '## Summary\nVerdict: PASS\n---\n'; pyr-qc list | grep -w open | cut -f 1 | sed 's/.*/- & fixed/';;
  fix) echo fixed > fixed.txt;;
  plan) printf '## Summary\nVerdict: COMPLETE\n---\n'; cat "$HOME/plan.md";;
  *) for f in $(sed -n 's/^Files: //p'); do echo "$PYR_TICKET" >> "$f"; done;;
esac
"#;

/// A repository with the committed plan `p.md`.
fn create_repository(tasks: &[(&str, &str)]) -> TestProject {
    let project = TestProject::new();
    project.write_file("p.md", render_plan(tasks));
    for line in ["git init -q -b main", "git add .", "git commit -qm start"] {
        project.run_ok(line);
    }
    project
}

impl TestProject {
    #[track_caller]
    fn run_script(&self, script: &str) -> String {
        self.run_args(&["sh", "-ec", script]).assert_exit(0).stdout
    }

    fn launch_agents(&self, arguments: &str) -> CommandOutput {
        let mut argv = vec!["pyr-run", "--cmd", AGENT_SCRIPT];
        argv.extend(arguments.split_whitespace());
        self.run_args(&argv)
    }

    /// Acts as the agent of `ticket` in a chat: commits its files, and declares no commit.
    #[track_caller]
    fn work_in_chat(&self, ticket: &str) {
        let request = self.get_request(ticket);
        let (kind, id) =
            (request["kind"].as_str().unwrap(), request["request_id"].as_str().unwrap());
        let touches = request["touches"].as_array().into_iter().flatten();
        let files = touches.map(|file| file.as_str().unwrap()).collect::<Vec<_>>().join(" ");
        let files = if kind == "fix" { "fixed.txt" } else { &files };
        let output = self.run_script(&format!(
            "pyr-brief {ticket} >/dev/null; echo 'Files: {files}' | {{ PYR_KIND={kind} PYR_TICKET={ticket}\n{AGENT_SCRIPT} }}
             case {kind} in implement|fix) git add {files}; git commit -qm 'Work of {id}' {files};; esac"
        ));
        let result = if output.is_empty() { "## Summary\nVerdict: COMPLETE\n" } else { &output };
        self.put_result(ticket, result).assert_exit(0);
    }

    /// Runs Main's loop until nothing is dispatched. Returns the tickets and the last output.
    #[track_caller]
    fn drive_in_chat(&self) -> (Vec<String>, String) {
        let mut tickets = Vec::new();
        loop {
            let stdout = self.run("pyr-next").stdout;
            let dispatched = parse_tickets(&stdout);
            if dispatched.is_empty() {
                return (tickets, stdout);
            }
            dispatched.iter().for_each(|ticket| self.work_in_chat(ticket));
            tickets.extend(dispatched);
        }
    }
}
