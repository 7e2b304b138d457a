//! Waits for written objects to become healthy, and fails as soon as one clearly will not.

use super::{Executor, Halt, Reporter};
use crate::health::{self, Child, Known, Verdict};
use crate::model::*;
use futures::{StreamExt, TryStreamExt};
use std::collections::HashMap;
use std::time::Duration;
use tokio::time::Instant;

/// An image pull or a start may fail once and then work.
const FAILURE_MUST_LAST: Duration = Duration::from_secs(2);
/// A route that no controller has looked at by then may have none.
const UNCONFIRMED_AFTER: Duration = Duration::from_secs(5);

/// Kinds that are healthy as soon as they exist.
fn has_no_status(key: &Key) -> bool {
    key.is_config()
        || key.group() == "rbac.authorization.k8s.io"
        || key.is("", "ServiceAccount")
        || key.is("", "Namespace")
}

impl Executor {
    pub(super) async fn await_health(
        &self,
        objects: &[(Key, String)],
        timeout: Duration,
        report: Reporter<'_>,
    ) -> Result<Vec<String>, Halt> {
        let (started, mut warnings) = (Instant::now(), Vec::new());
        let mut failing_since: HashMap<Key, Instant> = HashMap::new();
        let mut pending = Vec::new();
        for (key, api_version) in objects.iter().filter(|(key, _)| !has_no_status(key)).collect::<Vec<_>>() {
            pending.push((key.clone(), self.resource(key, api_version).await?));
        }
        while !pending.is_empty() {
            let checks: Vec<_> = pending.iter().map(|(key, resource)| self.verdict(resource, key)).collect();
            let verdicts: Vec<_> = futures::stream::iter(checks).buffered(8).try_collect().await?;
            let (mut still, mut first) = (Vec::new(), None);
            for ((key, resource), verdict) in pending.into_iter().zip(verdicts) {
                let said = format!("{}: {}", key.short(), verdict.reason);
                let lacks_controller = key.kind() == "Ingress"
                    || verdict.reason.starts_with("no gateway") && started.elapsed() > UNCONFIRMED_AFTER;
                let is_advisory = matches!(key.kind(), "HorizontalPodAutoscaler" | "PodDisruptionBudget")
                    && verdict.health == Health::Progressing;
                match verdict.health {
                    Health::Healthy | Health::Suspended => {}
                    health if health == Health::Unknown || lacks_controller || is_advisory => {
                        warnings.push(format!("Unconfirmed: {said}"))
                    }
                    health => {
                        failing_since.retain(|other, _| *other != key || health != Health::Progressing);
                        if health != Health::Progressing
                            && failing_since.entry(key.clone()).or_insert_with(Instant::now).elapsed()
                                >= FAILURE_MUST_LAST
                        {
                            return Err(Halt::Failed(said));
                        }
                        first.get_or_insert(said);
                        still.push((key, resource));
                    }
                }
            }
            pending = still;
            let Some(said) = first else { break };
            if started.elapsed() >= timeout {
                return Err(Halt::Failed(format!(
                    "not healthy after {}: {said}",
                    brief_duration(timeout.as_secs() as i64)
                )));
            }
            report(Progress::Waiting(if pending.len() > 1 {
                format!("{said} (and {} more)", pending.len() - 1)
            } else {
                said
            }));
            tokio::time::sleep((started.elapsed() / 4).clamp(Duration::from_millis(100), Duration::from_secs(2))).await;
        }
        Ok(warnings)
    }

    async fn verdict(&self, resource: &Resource, key: &Key) -> Result<Verdict, Halt> {
        let Some(object) = self.current(resource, key).await? else {
            return Ok(Verdict::new(Health::Missing, "it was deleted"));
        };
        let mut known = Known::default();
        if !key.group_kind().is_built_in() && !object.value().has("status") {
            known.prints_status = self.cluster.prints_status(resource).await;
        }
        if let Some(class) = object
            .value()
            .at("spec.storageClassName")
            .as_str()
            .filter(|name| key.kind() == "PersistentVolumeClaim" && !name.is_empty())
        {
            let classes = Resource {
                plural: "storageclasses".to_owned(),
                namespaced: false,
                ..Resource::known("storage.k8s.io/v1", "StorageClass")
            };
            known
                .objects
                .extend(self.cluster.get(&classes, &Key::new(classes.kind.clone(), "", class)).await.ok().flatten());
        }
        let assess =
            |object: &Object, children: &[Child]| health::assess(object, children, &known, &self.health_rules, now());
        let (value, own) = (object.value(), assess(&object, &[]));
        // Until its controller has seen the change, the pods that there are belong to the old version.
        if own.health != Health::Progressing
            || value.int("status.observedGeneration") < value.int("metadata.generation") && key.group() == "apps"
        {
            return Ok(own);
        }
        let (pods, older) = self.pods(&object).await;
        let verdicts: Vec<_> = pods.iter().map(|pod| assess(pod, &[])).collect();
        let children: Vec<_> = pods.iter().zip(&verdicts).map(|(object, verdict)| Child { object, verdict }).collect();
        let is_in_the_way =
            |pod: &&Object| key.is("apps", "StatefulSet") && assess(pod, &[]).health == Health::Degraded;
        let note = |verdict: Verdict, pod: &Object| verdict.noting(&health::outdated_and_failing(pod));
        Ok(older.iter().find(is_in_the_way).into_iter().fold(assess(&object, &children), note))
    }

    /// The pods of the version just written, and its own older ones, which may well be failing.
    async fn pods(&self, workload: &Object) -> (Vec<Object>, Vec<Object>) {
        let (key, value) = (workload.key(), workload.value());
        let selector: Vec<_> = value
            .entries("spec.selector.matchLabels")
            .map(|(name, label)| format!("{name}={}", plain(label)))
            .collect();
        if selector.is_empty() {
            return Default::default();
        }
        let list = |api_version: &str, kind: &str, owner: &str| {
            let (feed, owner) = (
                Feed::new(Resource::known(api_version, kind), Scope::one(key.namespace()))
                    .selecting(&selector.join(",")),
                owner.to_owned(),
            );
            async move {
                self.cluster
                    .list_whole(&feed)
                    .await
                    .unwrap_or_default()
                    .into_iter()
                    .filter(|one| one.owner() == Some(&owner))
                    .collect::<Vec<_>>()
            }
        };
        if key.is_deployment() {
            let newest = list("apps/v1", "ReplicaSet", workload.uid())
                .await
                .into_iter()
                .max_by_key(|set| health::revision_of(&set.value()));
            return (list("v1", "Pod", newest.as_ref().map_or("", Object::uid)).await, Vec::new());
        }
        let is_newest = |pod: &Object| match key.kind() {
            "StatefulSet" => pod.label("controller-revision-hash") == Some(value.text("status.updateRevision")),
            "DaemonSet" => {
                pod.label("pod-template-generation") == value.annotation("deprecated.daemonset.template.generation")
            }
            _ => true,
        };
        list("v1", "Pod", workload.uid()).await.into_iter().partition(is_newest)
    }

    pub(super) async fn require_ready(&self, workloads: &[Key]) -> Result<(), Halt> {
        for key in workloads {
            let Some(resource) = self.catalog.preferred(key.group_kind()) else { continue };
            let ready =
                |live: Object| live.value().int("status.readyReplicas") + live.value().int("status.numberReady");
            if self.current(resource, key).await?.map_or(0, ready) == 0 {
                return Err(Halt::Failed(format!("{key} has no ready pod, so it gets no traffic")));
            }
        }
        Ok(())
    }
}
