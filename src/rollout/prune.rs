//! Deletes only what is provably the application's.

use super::Refusal;
use super::apply::rank;
use super::draft::Draft;
use crate::model::*;
use std::collections::HashSet;

fn would_go_too(deleted: &Key, other: &Key) -> bool {
    let defines_it = || {
        deleted.name().split_once('.').is_some_and(|(plural, group)| {
            group == other.group() && plural.starts_with(other.kind().to_lowercase().trim_end_matches('y'))
        })
    };
    deleted.is("", "Namespace") && other.namespace() == deleted.name()
        || deleted.kind() == "CustomResourceDefinition" && defines_it()
}

impl Draft<'_> {
    pub fn may_delete(&self, key: &Key) -> bool {
        self.request.may_delete.as_ref().is_none_or(|names| names.iter().any(|name| name == key.name()))
    }

    /// Whether the live object is the one that the entry records.
    pub fn is_ours(&self, entry: &Entry, live: &Object) -> bool {
        // With no UID on record, a run was cut off between making the object and noting it.
        let by_us = || live.managed_fields().iter().any(|one| matches!(one.text("manager"), "kdrift" | "kdrift-undo"));
        live.uid().is_empty() || entry.uid.as_ref().map_or_else(by_us, |uid| uid == live.uid())
    }

    fn reason_to_spare(&self, live: &Object) -> Option<String> {
        let key = live.key();
        let other = self.situation.claimed_elsewhere.get(key).or(self.situation.recorded_elsewhere.get(key));
        let holds_others = |(of, _): (&Key, &AppId)| key.is("", "Namespace") && of.namespace() == key.name();
        Some(match other {
            Some(other) => format!("it also belongs to {other}"),
            None if is_kept_by_helm(live) => "helm.sh/resource-policy keeps it".to_owned(),
            None if key.is("", "Namespace") && key.name() == self.home() => "it holds kdrift's state".to_owned(),
            None if self
                .situation
                .recorded_elsewhere
                .iter()
                .chain(&self.situation.claimed_elsewhere)
                .any(holds_others) =>
            {
                "it holds another application".to_owned()
            }
            None if self.situation.rendered.manifests.iter().any(|manifest| would_go_too(key, manifest.key())) => {
                "objects of the source would go with it".to_owned()
            }
            None if key.is_precious() && !self.may_delete(key) => {
                format!("deleting it destroys what it holds, and takes --confirm {}", key.name())
            }
            None => return None,
        })
    }

    /// Deletes the inventory's objects that are chosen, in the reverse of the order in which they are made.
    pub fn remove(&mut self, is_chosen: impl Fn(&Entry) -> bool) -> Result<(), Refusal> {
        let mut entries: Vec<_> = self.state.inventory.iter().filter(|entry| is_chosen(entry)).cloned().collect();
        // A Service goes before its pods, so that nothing is sent to one that has none.
        entries.sort_by_key(|entry| (entry.key.kind() != "Service", std::cmp::Reverse(rank(&entry.key))));
        let mut gone = HashSet::new();
        for entry in entries {
            let live = self.live(&entry.key)?.filter(|live| self.is_ours(&entry, live)).cloned();
            match live.as_ref().and_then(|live| self.reason_to_spare(live)) {
                Some(why) => {
                    self.warn(format!("Leaves {}: {why}.", entry.key.long()));
                    // An object that has moved to another application is that one's from now on.
                    gone.extend(self.situation.recorded_elsewhere.contains_key(&entry.key).then_some(entry.key));
                }
                None => {
                    live.into_iter().for_each(|live| self.delete(live));
                    gone.insert(entry.key);
                }
            }
        }
        self.state.inventory.retain(|entry| !gone.contains(&entry.key));
        Ok(())
    }

    /// Deletes what has left the source if `is_asked`, and otherwise says that it stays.
    pub fn prune(&mut self, target: &Bundle, is_asked: bool) -> Result<(), Refusal> {
        let wanted: HashSet<_> = target.manifests.iter().map(Manifest::key).collect();
        let is_extra = |entry: &Entry| entry.variant.is_none() && !wanted.contains(&entry.key);
        if self.is_partial() {
            if is_asked {
                self.warn("Prunes nothing, as only a part of the application is in view.".to_owned());
            }
            return Ok(());
        }
        let extras = self
            .state
            .inventory
            .iter()
            .filter(|entry| is_extra(entry) && self.known(&entry.key).is_some_and(|live| self.is_ours(entry, live)))
            .count();
        if !is_asked {
            let (left, verb) = (text::count(extras, "object"), if extras == 1 { "has" } else { "have" });
            self.plan.notes.extend(
                (extras > 0)
                    .then(|| format!("{left} {verb} left the source and will stay; to delete, sync with prune.")),
            );
            return Ok(());
        }
        if self.situation.stored.is_none() {
            self.plan
                .notes
                .push("Prunes nothing yet: this is the first action, and it begins the inventory.".to_owned());
        }
        // Two unrelated folders can have the same path in two repositories.
        let shares_remote = self.state.remote.is_some() && self.state.remote == self.app().checkout.remote;
        let is_cloned_from_it = self.app().checkout.remote.as_ref().is_some_and(|remote| remote.starts_with('/'));
        if extras > 0 && !shares_remote && !is_cloned_from_it && self.state.checkout != self.app().checkout.digest() {
            return Err("the inventory was written from another checkout, and no remote shows that it is this application's; to prune anyway, add --take-over".to_owned());
        }
        self.remove(is_extra)
    }
}
