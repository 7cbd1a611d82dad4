//! Moves the user's branch back after a delivery that failed its checks.

use super::{DeliveryOutcome, WorktreeManager, backup, submodule};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        git, paths,
    },
    format::worktrees::Delivery,
    schedule::question::Question,
};

impl WorktreeManager {
    pub(super) fn roll_back(
        &self,
        delivery: &Delivery,
        failure: String,
    ) -> Result<DeliveryOutcome> {
        let branch = self.get_record().branch.unwrap_or_default();
        if self.checkout.resolve_head()? == delivery.to
            && self.checkout.get_branch()?.as_ref() == Some(&branch)
        {
            self.restore_delivered_files(delivery)?;
            // Unlike `reset --keep`, this leaves the user's staged changes staged.
            let checkout = [
                "checkout",
                "--quiet",
                "--no-overwrite-ignore",
                "--no-recurse-submodules",
                "-B",
                &branch,
                &delivery.from,
            ];
            self.checkout.build_command(&checkout).uninterruptible().read_text()?;
        }
        if self.checkout.contains_commit("HEAD", &delivery.to)? {
            let cause = format!(
                "{branch} has new commits, so the delivery cannot be rolled back; {failure}"
            );
            return Err(Error::new(ErrorKind::NeedsUser, cause));
        }
        submodule::deliver_submodules(&self.checkout, &delivery.to, &delivery.from)?;
        self.update_record(|record| record.delivery = None)?;
        let text = format!(
            "{branch} is back where it was, and the work stays on {}: {failure}",
            self.get_run_branch()
        );
        Ok(DeliveryOutcome::Blocked(Question::new(
            text,
            [self.format_add_command(), self.format_merge_command()],
        )))
    }

    /// Delivered files that changed during the checks would block the rollback. They are saved.
    fn restore_delivered_files(&self, delivery: &Delivery) -> Result<()> {
        let changes = git::list_changes(&self.checkout.top, &delivery.from, Some(&delivery.to))?;
        let uncommitted = self.checkout.list_uncommitted()?;
        let directory = self.find_free_backup_directory("checkout")?;
        for (status, path) in changes.iter().filter(|(_, path)| uncommitted.contains(path)) {
            let file = self.checkout.top.join(path);
            if paths::is_file(&file)? {
                backup::copy_durably(&file, &directory.join(path))?;
                self.add_warnings([format!(
                    "{path} changed during the checks, and is saved in {}",
                    directory.display()
                )]);
                fs_err::remove_file(file)?;
            }
            if *status != 'D' {
                let restore =
                    self.checkout.build_command(&["checkout", "--quiet", "HEAD", "--", path]);
                restore.env("GIT_LITERAL_PATHSPECS", "1").uninterruptible().read_text()?;
            }
        }
        Ok(())
    }
}
