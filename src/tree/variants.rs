//! How each variant of a rollout is doing, and the share of traffic that it really has.

use super::Tree;
use super::desired::App;
use crate::health;
use crate::model::*;

/// With no rollout under way, a table of more primaries than this says nothing.
const MOST_IDLE_WORKLOADS: usize = 20;

impl Tree {
    pub(super) fn rollout_status(&self, app: &App) -> RolloutStatus {
        let traffic = app.summary.traffic.as_ref();
        let copies = |variant| {
            app.copies
                .iter()
                .filter(move |entry| entry.variant == Some(variant) && entry.key.is_deployment())
                .map(|entry| &entry.key)
        };
        let is_copied = |primary: &&Key| {
            let mut all = copies(Variant::Canary).chain(copies(Variant::Baseline)).peekable();
            if all.peek().is_none() {
                app.workloads.len() <= MOST_IDLE_WORKLOADS
            } else {
                all.any(|copy| copy.name().starts_with(primary.name()))
            }
        };
        let mut variants: Vec<_> = Variant::ALL
            .into_iter()
            .filter_map(|variant| match variant {
                Variant::Primary => self.variant_status(variant, app.workloads.iter().filter(is_copied)),
                _ => self.variant_status(variant, copies(variant)),
            })
            .collect();
        let delivery = &app.rendered.app.delivery;
        let routed = traffic
            .and_then(|traffic| self.store.get(traffic.route.as_ref()?))
            .map(Object::value)
            .or_else(|| self.idle_route(app, &variants));
        let weights: Vec<_> = variants
            .iter()
            .map(|one| routed.as_ref().map_or(one.ready, |route| weight(route, one.variant, app, delivery)))
            .collect();
        let total = weights.iter().sum::<i64>().max(1);
        variants.iter_mut().zip(weights).for_each(|(one, weight)| one.actual = (weight * 100 + total / 2) / total);
        RolloutStatus { variants, asked: traffic.map(|traffic| traffic.split), by_pod_count: routed.is_none() }
    }

    /// Before any traffic step, the object that keeps requests away from the copies, if there is one.
    fn idle_route(&self, app: &App, variants: &[VariantStatus]) -> Option<Value> {
        let key = &app.rendered.app.delivery.variant_key;
        let candidates = app
            .rendered
            .manifests
            .iter()
            .filter(|one| variants.len() > 1 && matches!(one.key().kind(), "Service" | "VirtualService"));
        let mut live = candidates
            .filter_map(|manifest| self.store.get(manifest.key()))
            .filter(|object| object.mentions("subset") || object.mentions(key))
            .map(Object::value);
        live.find(|object| object.has("spec.http") || object.at("spec.selector").get(key).is_some())
    }

    fn variant_status<'a>(&self, variant: Variant, keys: impl Iterator<Item = &'a Key>) -> Option<VariantStatus> {
        let objects: Vec<_> = keys.filter_map(|key| self.store.get(key)).collect();
        let values: Vec<_> = objects.iter().map(|object| object.value()).collect();
        let pods = objects
            .iter()
            .flat_map(|one| self.store.owned_by(one.uid()))
            .flat_map(|set| self.store.owned_by(set.uid()));
        Some(VariantStatus {
            variant,
            health: objects.iter().filter_map(|object| self.row(object.key())).map(|row| row.health).max()?,
            workloads: objects.iter().map(|object| object.key().clone()).collect(),
            images: values.iter().map(images).collect::<Vec<_>>().join(", "),
            ready: values.iter().map(|value| value.int("status.readyReplicas")).sum(),
            wanted: values.iter().map(Json::replicas).sum(),
            restarts: pods.map(|pod| health::restarts(&pod.value())).sum(),
            actual: 0,
        })
    }
}

/// A variant's weight in the live Service, VirtualService or HTTPRoute.
fn weight(route: &Value, variant: Variant, app: &App, delivery: &Delivery) -> i64 {
    let value = delivery.value_of(variant);
    let copy_of = |name: &str| {
        app.copies
            .iter()
            .find(|entry| entry.key.kind() == "Service" && entry.key.name() == name)
            .and_then(|entry| entry.variant)
    };
    let variant_of = |target: &Value| match target.get("destination") {
        Some(destination) => Variant::ALL.into_iter().find(|one| destination.text("subset") == delivery.value_of(*one)),
        None => copy_of(target.text("name")).or(app
            .rendered
            .manifests
            .iter()
            .any(|one| one.key().kind() == "Service" && one.key().name() == target.text("name"))
            .then_some(Variant::Primary)),
    };
    let rules = route
        .items("spec.http")
        .iter()
        .map(|rule| rule.items("route"))
        .chain(route.items("spec.rules").iter().map(|rule| rule.items("backendRefs")));
    // The rule that reaches most variants is the one that a rollout edited.
    let Some(targets) = rules.max_by_key(|targets| targets.iter().filter_map(variant_of).count()) else {
        return i64::from(route.at("spec.selector")[&delivery.variant_key] == value);
    };
    targets
        .iter()
        .filter(|target| variant_of(target) == Some(variant))
        .map(|target| target["weight"].as_i64().unwrap_or(1))
        .sum()
}
