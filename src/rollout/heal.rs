//! Repairs hand edits, and nothing else: it must never ship a commit.

use super::Refusal;
use super::draft::Draft;
use crate::drift;
use crate::model::*;

impl Draft<'_> {
    fn reason_to_rest(&self) -> Option<&'static str> {
        let Rendered { git, release, .. } = &*self.situation.rendered;
        Some(match () {
            _ if self.state.rollout.is_some() => "a rollout is under way",
            _ if self.state.resting => "an undo or a rollback came after the last sync",
            _ if git.as_ref().is_some_and(|git| git.uncommitted) => "the source has uncommitted changes",
            _ if release.as_ref().is_some_and(|release| release.status != "deployed") => {
                "the release's last upgrade did not succeed"
            }
            _ => return None,
        })
    }

    pub fn heal(&mut self) -> Result<(), Refusal> {
        if let Some(why) = self.reason_to_rest() {
            return Err(format!("healing rests, as {why}"));
        }
        let (deployed, source) = (self.deployed(), self.source());
        let labels = |stage: &Stage| matches!(&stage.work, Work::Primary(options) | Work::Sync(options) if options.add_variant_to_selector);
        let mut options = self.quick_sync();
        options.add_variant_to_selector |= source.delivery.stages.iter().any(labels);
        for manifest in
            self.situation.rendered.manifests.iter().filter(|manifest| self.request.includes(manifest.key()))
        {
            let key = manifest.key();
            if self.obstacle(manifest).is_some() || drift::exemption(&manifest.object, &self.app().rules).is_some() {
                continue;
            }
            let primary = if self.known(key).is_none() {
                self.as_primary(manifest, &source, &options, &[])?
            } else {
                manifest.clone()
            };
            let Some(write) = self.write_for(&primary, deployed.get(key))? else { continue };
            let was_deployed = deployed
                .get(key)
                .is_some_and(|last| drift::between(last, &manifest.object, &self.situation.schemas).is_empty());
            let is_hand_edit = |change: &Change| change.cause == Cause::Live && !change.source_moved;
            let message = match (&write.before, write.mode) {
                (None, _) if was_deployed && manifest.generated.is_empty() => {
                    "Created again after it was deleted".to_owned()
                }
                (Some(_), Mode::Apply | Mode::Replace) if write.changes.iter().all(is_hand_edit) => {
                    format!("Restored {}", write.changes.iter().map(Change::label).collect::<Vec<_>>().join(", "))
                }
                _ => {
                    self.plan
                        .notes
                        .push(format!("{key} is left for a sync, as the difference is not known to be a live edit"));
                    continue;
                }
            };
            self.write(write);
            if self.state.entry(key).is_some() && !self.situation.live.contains_key(key) {
                // The inventory must learn the new UID, or the object could never be pruned.
                self.enter([key.clone()], None);
                self.save();
            }
            self.plan.steps.push(Step::Announce { key: key.clone(), message });
        }
        Ok(())
    }
}
