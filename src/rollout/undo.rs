//! Puts back exactly what the last action replaced.

use super::Refusal;
use super::draft::Draft;
use crate::drift::{self, Case};
use crate::model::*;

/// A person, as drift sees it, so that a restored hot-fix is reported as one.
const MANAGER: &str = "kdrift-undo";

impl Draft<'_> {
    pub fn undo(&mut self) -> Result<(), Refusal> {
        let undo = self
            .state
            .undo
            .clone()
            .ok_or_else(|| format!("kdrift has recorded no action on {} to undo", self.app().name))?;
        if !self.request.only.is_empty() {
            return Err("an action is undone as a whole; leave out --only".to_owned());
        }
        self.plan.from = format!("before the last {}", undo.action);
        let bundle = self.bundle(&undo.bundle)?;
        let mut writes = Vec::new();
        for replaced in bundle.replaced.iter().rev() {
            writes.extend(self.reversal(replaced)?);
        }
        let route = undo.traffic.as_ref().or(self.state.traffic.as_ref()).and_then(|traffic| traffic.route.clone());
        self.rewind(&undo, &writes);
        self.save();
        // The route goes back only once the pods that it will point at are ready.
        let (mut routes, mut others): (Vec<_>, Vec<_>) =
            writes.into_iter().partition(|write| Some(&write.key) == route.as_ref());
        others.sort_by_key(|write| super::apply::rank(&write.key));
        self.must_wait |= !routes.is_empty();
        let written = self.write_all(others);
        self.await_health(&written);
        if let Some(write) = routes.pop() {
            let split = undo.traffic.as_ref().map(|traffic| traffic.split).unwrap_or_default();
            let primaries =
                self.situation.rendered.manifests.iter().map(Manifest::key).filter(|key| {
                    key.is_deployment() && self.known(key).is_some_and(|live| live.value().replicas() > 0)
                });
            let ready = split.receivers().flat_map(|variant| {
                if variant == Variant::Primary {
                    primaries.clone().cloned().collect()
                } else {
                    self.copied_workloads(variant)
                }
            });
            self.plan.steps.push(Step::RequireReady(ready.collect()));
            self.write(write);
        }
        (self.state.rollout, self.state.traffic) = (undo.rollout.clone(), undo.traffic.clone());
        if self
            .state
            .current()
            .is_some_and(|current| current.deed.action == "undo" && current.outcome == Outcome::Unfinished)
        {
            self.conclude(Outcome::Unverified);
        }
        let made: Vec<_> = bundle.replaced.iter().filter(|one| one.before.is_none()).map(|one| &one.key).collect();
        for key in &made {
            if self.state.entry(key).is_none() && self.known(key).is_some() {
                self.warn(format!("Leaves {}: the action made it, but it is in no inventory of kdrift's.", key.long()));
            }
        }
        self.remove(|entry| made.contains(&&entry.key))
    }

    /// Takes the record back to where it was, as far as it can go before the objects do.
    fn rewind(&mut self, undo: &Undo, writes: &[Write]) {
        for write in writes.iter().filter(|write| write.before.is_none()) {
            self.enter(
                [write.key.clone()],
                undo.copies.iter().find(|entry| entry.key == write.key).and_then(|entry| entry.variant),
            );
        }
        self.state.traffic = undo.traffic.clone().or(self.state.traffic.take());
        self.state.resting = true;
        let undone = self.state.current().filter(|current| Some(current.number) != undo.revision).cloned();
        let earlier = undone
            .as_ref()
            .and_then(|undone| self.state.revisions.iter().rfind(|one| one.number < undone.number))
            .cloned();
        if let Some((undone, earlier)) = undone.as_ref().zip(earlier) {
            self.state
                .revisions
                .last_mut()
                .into_iter()
                .for_each(|current| current.rolled_back = undone.bundle != earlier.bundle);
            self.add_revision(
                self.deed(earlier.deed.commit),
                earlier.bundle,
                Some(earlier.restores.unwrap_or(earlier.number)),
            );
        } else if undone.is_some() {
            self.state.revisions.last_mut().into_iter().for_each(|current| current.rolled_back = true);
        }
    }

    /// What differs, apart from marks and what controllers add or scale.
    fn departures(&self, expected: &Value, live: &Object) -> Vec<Change> {
        let (manifest, rules) = (Manifest::new(expected.clone()), Rules::default());
        let mut changes =
            drift::compare(Case { rules: &rules, carries_traffic: false, ..self.case(&manifest, live) }).changes;
        changes.retain(|change| !drift::is_mark(&change.path, "") || change.path.is_under("spec.selector"));
        changes
    }

    fn reversal(&self, Replaced { key, before, after, .. }: &Replaced) -> Result<Option<Write>, Refusal> {
        let changed = |how: String| {
            Err(format!(
                "{} has changed since the action ({how}), so undoing would lose that; sync or roll back instead",
                key.long()
            ))
        };
        let Some(live) = self.live(key)? else {
            return match (before, after) {
                (Some(_), Some(_)) => changed("it was deleted".to_owned()),
                _ => Ok(before
                    .clone()
                    .map(|before| Write { mode: Mode::Replace, ..Write::create(creatable(before), MANAGER) })),
            };
        };
        let is_as_before = before.as_ref().is_some_and(|before| {
            drift::between(&before.clone().into(), live, &self.situation.schemas)
                .iter()
                .all(|one| one.path.is_under("metadata.annotations") && drift::is_mark(&one.path, ""))
        });
        match after.as_ref().map(|after| self.departures(after, live)) {
            _ if is_as_before => return Ok(None),
            None if live.value().has("metadata.deletionTimestamp") => {
                return changed("it is still being deleted".to_owned());
            }
            None => return changed("it was made again".to_owned()),
            Some(changes) if !changes.is_empty() => return changed(changes[0].label()),
            Some(_) => {}
        }
        let Some((before, after)) = before.as_ref().zip(after.as_ref()) else { return Ok(None) };
        // Only what the action changed goes back, so that what an autoscaler or a controller did since stays.
        let mut restored = live.value();
        for path in differences(after, before) {
            let is_reordered = matches!(path.0.last(), Some(Segment::Item { .. }));
            let path = if is_reordered { path.prefix(path.0.len() - 1) } else { path };
            path.put(&mut restored, path.get(before).cloned());
        }
        let changes = drift::between(live, &restored.clone().into(), &self.situation.schemas);
        let is_recreated = self.request.recreate.contains(key) || super::apply::asks_for_recreation(after);
        if is_recreated && key.is_precious() && !self.may_delete(key) {
            return Err(format!("recreating {key} destroys what it holds; add --confirm {}", key.name()));
        }
        let mode = if is_recreated { Mode::Recreate } else { Mode::Replace };
        let body = if mode == Mode::Recreate { creatable(before.clone()) } else { restored };
        Ok(Some(Write { mode, before: Some(live.clone()), changes, ..Write::create(body, MANAGER) }))
    }
}

/// Without what the server allocated to the object that is gone.
fn creatable(mut object: Value) -> Value {
    match object.text("kind") {
        "Service" if object.text("spec.clusterIP") != "None" => {
            ["spec.clusterIP", "spec.clusterIPs"].iter().for_each(|field| drop(object.remove_at(field)))
        }
        "Job" if !object.flag("spec.manualSelector") => {
            object.remove_at("spec.selector");
            object.slot("spec.template.metadata.labels").map_mut().retain(|name, _| !name.ends_with("controller-uid"));
        }
        _ => {}
    }
    object
}
