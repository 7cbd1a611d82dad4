//! A run whose branch the user has squash-merged.

use super::{create_repository, render_plan};
use crate::test_project::TestProject;

const TASKS: [(&str, &str); 3] = [("none", "a.txt"), ("none", "b.txt"), ("none", "c.txt")];

fn create_squashed_run() -> TestProject {
    let project = create_repository(&TASKS[..2]);
    project.launch_agents("p.md --no-merge").assert_exit(0);
    project.run_script(
        "echo mine >mine.txt; git add mine.txt; git commit -qm mine
         git merge --squash pyr/p; git commit -qm squash",
    );
    project
}

fn launch_and_merge(project: &TestProject) -> String {
    project.launch_agents("p.md").assert_exit(0);
    project.run_ok("git merge --no-edit pyr/p");
    project.run_ok("git ls-files").replace('\n', " ")
}

#[test]
fn revert_reaches_the_squashed_copy() {
    let project = create_squashed_run();
    project.run_ok("pyr-request revert worker-b");
    assert_eq!(launch_and_merge(&project), "a.txt mine.txt p.md");
}

#[test]
fn file_deleted_after_the_squash_stays_deleted() {
    let project = create_squashed_run();
    project.write_file("p.md", render_plan(&TASKS));
    project.run_script("git rm -q b.txt; git commit -qam delete");
    assert_eq!(launch_and_merge(&project), "a.txt c.txt mine.txt p.md");
}
