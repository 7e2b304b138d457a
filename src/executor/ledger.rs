//! Reads and writes an application's state and bundles in the cluster.

use super::Halt;
use crate::k8s::{ApiError, Cluster, Sending};
use crate::model::*;
use crate::record::{bundle, state};
use std::collections::{BTreeMap, HashMap};

fn config_maps() -> Resource {
    Resource::known("v1", "ConfigMap")
}

fn secrets() -> Resource {
    Resource::known("v1", "Secret")
}

pub(super) fn cannot_record(error: &ApiError) -> Halt {
    match error.code() {
        403 => Halt::Barred(format!(
            "cannot store kdrift's state: {error}; ask for those rights, or add --no-record to act with no lock and no undo"
        )),
        0 => Halt::from_api("", error),
        _ => Halt::Barred(format!("cannot store kdrift's state: {error}")),
    }
}

/// The feed of all states in these namespaces, or in all where that is allowed.
pub fn states_feed(namespaces: Scope) -> Feed {
    Feed { try_everywhere: true, ..Feed::new(config_maps(), namespaces).selecting(state::LABEL) }
}

pub async fn read_bundle(cluster: &Cluster, stored: &StoredState, id: &str) -> Result<Bundle, String> {
    let failed = |why: String| format!("cannot read the stored manifests of {}: {why}", stored.state.identity);
    let (mut pieces, mut lost) = (BTreeMap::<String, Vec<Value>>::new(), Vec::new());
    for (namespace, count) in stored.state.bundles.get(id).ok_or_else(|| failed("they are gone".to_owned()))? {
        for key in (0..*count).map(|number| bundle::piece_key(&stored.state.identity, id, namespace, number)) {
            let piece = cluster.get(&secrets(), &key).await.map_err(|error| failed(error.to_string()))?;
            match piece {
                Some(piece) => pieces.entry(namespace.clone()).or_default().push(piece.value()),
                // They went with their namespace, and the rest is still worth having.
                None if *namespace != stored.home => lost.push(namespace.clone()),
                None => return Err(failed(format!("{} is gone", key.long()))),
            }
        }
    }
    pieces.retain(|namespace, _| !lost.contains(namespace));
    Ok(Bundle { lost, ..bundle::from_secrets(&stored.home, &pieces).map_err(failed)? })
}

/// The record during one run.
pub(super) struct Book<'a> {
    cluster: &'a Cluster,
    pub stored: StoredState,
    /// Pieces for namespaces that the plan has yet to make.
    postponed: Vec<Value>,
    waiting: Option<(usize, Timestamp)>,
}

impl<'a> Book<'a> {
    /// Fails if the state is no longer the one that the plan rests on.
    pub async fn open(cluster: &'a Cluster, found: &StoredState) -> Result<Self, Halt> {
        let key = Key::core("ConfigMap", &found.home, &state::name(&found.state.identity));
        let current = cluster.get(&config_maps(), &key).await.map_err(|error| cannot_record(&error))?;
        if current.map(|current| current.value().text("metadata.resourceVersion").to_owned()) != found.resource_version
        {
            return Err(Halt::Outdated("kdrift's record of this application".to_owned()));
        }
        Ok(Self { cluster, stored: found.clone(), postponed: Vec::new(), waiting: None })
    }

    pub async fn store(&mut self, id: &str, content: &Bundle) -> Result<(), Halt> {
        let pieces = bundle::to_secrets(&self.stored.state.identity, &self.stored.home, id, content);
        self.stored
            .state
            .bundles
            .insert(id.to_owned(), pieces.iter().map(|(namespace, all)| (namespace.clone(), all.len())).collect());
        self.postponed.extend(pieces.into_values().flatten());
        self.store_postponed().await
    }

    pub async fn store_postponed(&mut self) -> Result<(), Halt> {
        for piece in std::mem::take(&mut self.postponed) {
            match self.cluster.create(Sending::new(&secrets(), "kdrift"), &piece).await {
                Err(error) if error.code() == 404 || error.to_string().contains("being terminated") => {
                    self.postponed.push(piece)
                }
                other => drop(other.map_err(|error| cannot_record(&error))?),
            }
        }
        Ok(())
    }

    /// `written` gives the UIDs that the plan could not know.
    pub async fn save(&mut self, planned: &State, written: &HashMap<Key, Object>) -> Result<(), Halt> {
        let mut state = State { bundles: self.stored.state.bundles.clone(), ..planned.clone() };
        for entry in &mut state.inventory {
            entry.uid = written.get(&entry.key).map(|object| object.uid().to_owned()).or(entry.uid.take());
        }
        if let Some(rollout) =
            state.rollout.as_mut().filter(|rollout| rollout.waiting_since == Some(Rollout::WHEN_REACHED))
        {
            self.waiting =
                self.waiting.filter(|(position, _)| *position == rollout.position).or(Some((rollout.position, now())));
            rollout.waiting_since = self.waiting.map(|(_, since)| since);
        }
        let new = StoredState { state, ..self.stored.clone() };
        let (object, resource) = (state::to_config_map(&new), config_maps());
        let how = Sending::new(&resource, "kdrift");
        let saved = if new.resource_version.is_some() {
            self.cluster.replace(how, &object).await
        } else {
            self.cluster.create(how, &object).await
        };
        let version = saved.map_err(|error| cannot_record(&error))?.value().text("metadata.resourceVersion").to_owned();
        self.stored = StoredState { resource_version: Some(version), ..new };
        Ok(())
    }

    /// Notes how the run ended, and deletes the bundles that nothing refers to any more.
    pub async fn close(
        &mut self,
        ledger: &Ledger,
        written: &HashMap<Key, Object>,
        has_failed: bool,
    ) -> Result<(), Halt> {
        let mut state = self.stored.state.clone();
        if let Some(current) =
            state.revisions.last_mut().filter(|current| has_failed && current.outcome == Outcome::Unfinished)
        {
            current.outcome = Outcome::Failed;
        }
        // An undo must know what the server made of each write, to tell whether someone has changed it since.
        let own = |undo: &&mut Undo| ledger.bundles.iter().any(|(id, _)| *id == undo.bundle);
        if let Some(undo) = state.undo.as_mut().filter(own) {
            let mut content = ledger
                .bundles
                .iter()
                .find(|(id, _)| *id == undo.bundle)
                .map(|(_, content)| content.clone())
                .unwrap_or_default();
            for replaced in content.replaced.iter_mut().filter(|replaced| replaced.after.is_some()) {
                replaced.after = written
                    .get(&replaced.key)
                    .map(|object| without_bookkeeping(object.value()))
                    .or(replaced.after.take());
            }
            undo.bundle = digest(&undo.bundle, 8);
            self.store(&undo.bundle, &content).await?;
        }
        for piece in std::mem::take(&mut self.postponed) {
            log::warn!("{} could not be stored, as its namespace is not there", Key::of(&piece).long());
        }
        let (used, unused) =
            std::mem::take(&mut self.stored.state.bundles).into_iter().partition(|(id, _)| state.uses(id));
        self.stored.state.bundles = used;
        if self.stored.resource_version.is_some() {
            self.save(&state, written).await?;
        }
        self.discard(unused).await
    }

    async fn discard(&self, bundles: BTreeMap<BundleId, BTreeMap<String, usize>>) -> Result<(), Halt> {
        let resource = secrets();
        for (id, namespace, count) in bundles
            .iter()
            .flat_map(|(id, places)| places.iter().map(move |(namespace, count)| (id, namespace, count)))
            .collect::<Vec<_>>()
        {
            for key in (0..*count).map(|number| bundle::piece_key(&self.stored.state.identity, id, namespace, number)) {
                let found = self.cluster.get(&resource, &key).await.map_err(|error| cannot_record(&error))?;
                if let Some(piece) = found.filter(|piece| piece.value().text("type") == bundle::SECRET_TYPE) {
                    self.cluster
                        .delete(Sending::new(&resource, "kdrift"), &key, piece.uid(), None)
                        .await
                        .map_err(|error| cannot_record(&error))?;
                }
            }
        }
        Ok(())
    }
}
