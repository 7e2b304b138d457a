//! A Lease that keeps two operators, or two healers, apart.

use super::Halt;
use crate::k8s::{ApiError, Cluster, Sending};
use crate::model::*;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Mutex;
use tokio::time::Instant;

const SECONDS: i64 = 15;
const RENEW_EVERY: Duration = Duration::from_secs(4);

struct Held {
    lease: Value,
    renewed: Instant,
}

pub struct Lease {
    cluster: Cluster,
    held: Arc<Mutex<Held>>,
    renewal: tokio::task::JoinHandle<()>,
}

pub fn resource() -> Resource {
    Resource::known("coordination.k8s.io/v1", "Lease")
}

fn stamp() -> Value {
    json!(format!("{:.6}", Timestamp::now()))
}

/// The holder, if the lease has one and has not lapsed.
pub fn holder(lease: &Value) -> Option<&str> {
    let lapses = lease.time("spec.renewTime").map(|renewed| after(renewed, lease.int("spec.leaseDurationSeconds")));
    Some(lease.text("spec.holderIdentity"))
        .filter(|name| !name.is_empty() && lapses.is_some_and(|time| time > Timestamp::now()))
}

pub fn held_by(holder: &str) -> Halt {
    Halt::Barred(format!(
        "{holder} holds the lock on this application; try again when that is done, or in {SECONDS} s if it has crashed"
    ))
}

impl Lease {
    /// Fails at once if someone else holds it.
    pub async fn take(cluster: &Cluster, namespace: &str, name: &str, who: &str) -> Result<Self, Halt> {
        let (resource, key) = (resource(), Key::new(resource().kind, namespace, name));
        let barred = |error: ApiError| match error.code() {
            409 => held_by("someone else"),
            _ => super::ledger::cannot_record(&error),
        };
        let found = cluster.get(&resource, &key).await.map_err(barred)?.map(|found| found.value());
        if let Some(holder) = found.as_ref().and_then(holder) {
            return Err(held_by(holder));
        }
        let mut lease = found.clone().unwrap_or_else(|| json!({"apiVersion": resource.api_version, "kind": "Lease", "metadata": {"name": name, "namespace": namespace}}));
        lease["spec"] = json!({"holderIdentity": who, "leaseDurationSeconds": SECONDS, "acquireTime": stamp(), "renewTime": stamp()});
        let (how, renewed) = (Sending::new(&resource, "kdrift"), Instant::now());
        let taken =
            if found.is_some() { cluster.replace(how, &lease).await } else { cluster.create(how, &lease).await };
        let held = Arc::new(Mutex::new(Held { lease: taken.map_err(barred)?.value(), renewed }));
        Ok(Self {
            cluster: cluster.clone(),
            renewal: tokio::spawn(keep_renewing(cluster.clone(), Arc::downgrade(&held))),
            held,
        })
    }

    /// False once it may have lapsed, after which nothing more may be written.
    pub async fn is_held(&self) -> bool {
        self.held.lock().await.renewed.elapsed() < Duration::from_secs(SECONDS as u64 - 1)
    }

    pub async fn release(self) {
        let mut lease = self.held.lock().await.lease.clone();
        self.renewal.abort();
        lease["spec"] = json!({});
        let freed = tokio::time::timeout(
            Duration::from_secs(3),
            self.cluster.replace(Sending::new(&resource(), "kdrift"), &lease),
        )
        .await;
        if !matches!(freed, Ok(Ok(_))) {
            log::warn!("the lock could not be released, and will lapse");
        }
    }
}

async fn keep_renewing(cluster: Cluster, held: std::sync::Weak<Mutex<Held>>) {
    loop {
        tokio::time::sleep(RENEW_EVERY).await;
        let Some(held) = held.upgrade() else { return };
        let (mut held, asked) = (held.lock().await, Instant::now());
        *held.lease.slot("spec.renewTime") = stamp();
        // The resource version in it makes this fail if someone else has taken the lease.
        let renewal =
            tokio::time::timeout(RENEW_EVERY, cluster.replace(Sending::new(&resource(), "kdrift"), &held.lease)).await;
        if let Ok(Ok(lease)) = renewal {
            *held = Held { lease: lease.value(), renewed: asked };
        }
    }
}
