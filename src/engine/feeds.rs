//! Starts and stops feeds, and holds the few objects that are read beside the tree.

use super::session::{Handle, Session};
use crate::k8s::Cluster;
use crate::model::*;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Tree,
    States,
    Helm,
    Deployers,
}

/// Ends its task when it is dropped.
pub struct Task(tokio::task::AbortHandle);

impl Task {
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work).abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

#[derive(Default)]
pub struct Feeds(Vec<(Role, Arc<Feed>, Task)>);

impl Feeds {
    /// Makes `wanted` the feeds of that role.
    pub fn set(&mut self, role: Role, wanted: &[Feed], cluster: &Cluster, handle: &Handle, follows: bool) {
        self.0.retain(|(of, feed, _)| *of != role || wanted.contains(feed));
        let new: Vec<_> = wanted
            .iter()
            .filter(|feed| !self.0.iter().any(|(of, running, _)| *of == role && **running == **feed))
            .collect();
        for feed in new.into_iter().map(|feed| Arc::new(feed.clone())) {
            let (cluster, handle, own) = (cluster.clone(), handle.clone(), feed.clone());
            let task = Task::spawn(async move {
                let deliver = |event| {
                    let feed = own.clone();
                    handle.tell(move |session: &mut Session| session.receive(role, &feed, event));
                };
                if follows {
                    cluster.follow(&own, deliver).await
                } else {
                    cluster.list(&own).await.into_iter().for_each(deliver)
                }
            });
            self.0.push((role, feed, task));
        }
    }

    /// Events of a feed that was stopped may still be on their way.
    pub fn is_running(&self, feed: &Arc<Feed>) -> bool {
        self.0.iter().any(|(_, running, _)| Arc::ptr_eq(running, feed))
    }
}

#[derive(Default)]
pub struct Shelf {
    pub feeds: Vec<Feed>,
    pub objects: BTreeMap<Key, Object>,
    reports: Vec<(GroupKind, Scope, Coverage)>,
    pub has_changed: bool,
}

impl Shelf {
    pub fn want(&mut self, feeds: Vec<Feed>) {
        if self.feeds != feeds {
            let is_kept =
                |kind: &GroupKind| self.feeds.iter().any(|old| old.resource.kind == *kind && feeds.contains(old));
            self.reports.retain(|(kind, ..)| is_kept(kind));
            self.objects.retain(|key, _| is_kept(key.group_kind()));
            (self.feeds, self.has_changed) = (feeds, true);
        }
    }

    pub fn forget_coverage(&mut self) {
        self.reports.clear();
    }

    pub fn take(&mut self, feed: &Feed, event: FeedEvent) {
        let kind = &feed.resource.kind;
        let mut report = |scope: Scope, coverage| {
            self.reports.retain(|(of, known, _)| of != kind || *known != scope);
            self.reports.push((kind.clone(), scope, coverage));
        };
        match event {
            FeedEvent::Changed(object) => drop(self.objects.insert(object.key().clone(), object)),
            FeedEvent::Deleted(key) => drop(self.objects.remove(&key)),
            FeedEvent::Unreadable(scope, coverage) => report(scope, coverage),
            FeedEvent::Listed(scope, objects) => {
                self.objects.retain(|key, _| key.group_kind() != kind || !scope.contains(key.namespace()));
                self.objects.extend(objects.into_iter().map(|object| (object.key().clone(), object)));
                report(scope, Coverage::Complete);
            }
        }
        self.has_changed = true;
    }

    pub fn is_loaded(&self) -> bool {
        let is_reported = |feed: &Feed, namespace: &str| {
            self.reports.iter().any(|(kind, scope, _)| *kind == feed.resource.kind && scope.contains(namespace))
        };
        self.feeds.iter().all(|feed| match &feed.scope {
            Scope::Everywhere => is_reported(feed, ""),
            Scope::In(namespaces) => namespaces.iter().all(|namespace| is_reported(feed, namespace)),
        })
    }

    /// Why objects in the namespaces that `matters` cannot be read, if so.
    pub fn failure(&self, matters: impl Fn(&Scope) -> bool) -> Option<&str> {
        self.reports.iter().filter(|(_, scope, _)| matters(scope)).find_map(|(_, _, coverage)| match coverage {
            Coverage::Forbidden(why) | Coverage::Failed(why) => Some(why.as_str()),
            _ => None,
        })
    }
}
