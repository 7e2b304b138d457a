//! Keeps a plan from leaving pods without the configuration that they name. The server accepts that, and the pods
//! then fail to start.

use super::Refusal;
use super::draft::Draft;
use crate::model::*;
use std::collections::{BTreeSet, HashSet};

fn needs(workload: &Value) -> Vec<Key> {
    let required = references(workload).into_iter().filter(|(_, _, reliance)| *reliance == Reliance::Required);
    required.map(|(kind, name, _)| Key::core(kind, workload.text("metadata.namespace"), &name)).collect()
}

impl Draft<'_> {
    /// Each live workload of the application with each object that it needs.
    pub fn needs(&self) -> BTreeSet<(Key, Key)> {
        let own = self.situation.rendered.manifests.iter().map(Manifest::key);
        let live = own.chain(self.state.inventory.iter().map(|entry| &entry.key)).filter_map(|key| self.known(key));
        let workloads = live.filter(|object| object.mentions("\"containers\""));
        workloads.flat_map(|one| needs(&one.value()).into_iter().map(|needed| (one.key().clone(), needed))).collect()
    }

    /// A part of an application must not switch running pods to something that is outside the part and not there yet.
    pub fn check_part(&self, target: &Bundle, writes: &[Write]) -> Result<(), Refusal> {
        let is_left_out = |key: &Key| {
            !self.request.includes(key)
                && self.live(key) == Ok(None)
                && target.manifests.iter().any(|one| one.key() == key)
        };
        for write in writes {
            let Some(before) = write.before.as_ref().map(|live| needs(&live.value())) else { continue };
            if let Some(key) = needs(&write.after).iter().find(|key| !before.contains(key) && is_left_out(key)) {
                return Err(format!(
                    "{} would need {key}, which is not in the cluster yet; take that along (mark both rows, or add --only {key})",
                    write.key
                ));
            }
        }
        Ok(())
    }

    /// What the plan's workloads will lack, of the objects that it deletes or the source holds.
    pub fn unmet_needs(&self) -> Vec<String> {
        let deleted: HashSet<_> = self.plan.deletions().map(Object::key).collect();
        let written: HashSet<_> = self.plan.writes().map(|write| &write.key).collect();
        let is_in_source = |key: &Key| self.situation.rendered.manifests.iter().any(|one| one.key() == key);
        let is_unmet = |(workload, needed): &(Key, Key)| {
            self.live(needed) == Ok(None)
                && (deleted.contains(needed) || written.contains(workload) && is_in_source(needed))
        };
        let describe = |(workload, needed): (Key, Key)| {
            format!("{} needs {}, which will not be there: new pods will not start.", workload.short(), needed.short())
        };
        self.needs().into_iter().filter(is_unmet).map(describe).collect()
    }
}
