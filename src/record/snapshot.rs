//! The snapshot file: gzipped JSON with no Secret value in it.

use crate::model::*;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub taken: Timestamp,
    pub clusters: Vec<ClusterSnapshot>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterSnapshot {
    pub context: String,
    pub namespace: String,
    /// Where objects of no application are shown.
    pub unmanaged: Option<Scope>,
    pub catalog: Catalog,
    pub schemas: Schemas,
    pub apps: Vec<Rendered>,
    pub states: Vec<StoredState>,
    pub coverage: Vec<(GroupKind, Scope, Coverage)>,
    pub objects: Vec<Object>,
    /// What the server made of each suspected manifest in a dry run.
    pub dry_runs: Vec<Object>,
    pub kinds_with_status: Vec<GroupKind>,
    pub moments: Vec<Moment>,
}

pub fn is_snapshot(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b]) || bytes.starts_with(br#"{"version":"#)
}

pub fn to_bytes(mut snapshot: Snapshot) -> Vec<u8> {
    // Equal values get the same number, so drift survives. A digest would let a weak value be guessed.
    let mut numbers: HashMap<(Key, String), usize> = HashMap::new();
    let mut hide = |object: &mut Object| {
        let key = object.key().clone();
        if key.is_secret() {
            let cover = |_: &str, value: &str| {
                let (next, canonical) = (numbers.len(), secret::decode(value).map_or(value.to_owned(), secret::encode));
                secret::encode(format!("(not saved: {})", numbers.entry((key.clone(), canonical)).or_insert(next)))
            };
            *object = secret::replace_values(object.whole(), cover).into();
        }
    };
    for cluster in &mut snapshot.clusters {
        cluster.objects.iter_mut().chain(&mut cluster.dry_runs).for_each(&mut hide);
        for app in &mut cluster.apps {
            let manifests = app.manifests.iter_mut().map(|manifest| &mut manifest.object);
            manifests.chain(&mut app.deployed).chain(&mut app.failed).for_each(&mut hide);
        }
    }
    packing::gzip(&super::versioned(&snapshot))
}

pub fn from_bytes(bytes: Vec<u8>) -> Result<Snapshot, String> {
    super::read_versioned(bytes, 4096)
}
