//! Tries a whole plan on the server before anything is written.

use super::write::{explain, is_outdated, rebased};
use super::{Executor, Halt, lease};
use crate::k8s::Sending;
use crate::model::*;
use futures::{StreamExt, TryStreamExt};
use std::collections::HashSet;
use std::sync::Mutex;

impl Executor {
    /// Adds the server's warnings to the plan, and returns what could not be checked.
    pub async fn dry_run(&self, plan: &mut Plan) -> Result<Vec<String>, Halt> {
        if let Some(Ledger { found, .. }) = &plan.ledger {
            let key = Key::new(lease::resource().kind, &found.home, &crate::record::state::name(&found.state.identity));
            let found = self
                .cluster
                .get(&lease::resource(), &key)
                .await
                .map_err(|error| super::ledger::cannot_record(&error))?;
            found
                .map(|found| found.value())
                .as_ref()
                .and_then(lease::holder)
                .map_or(Ok(()), |holder| Err(lease::held_by(holder)))?;
        }
        let (warnings, mut seen) = (Mutex::default(), HashSet::new());
        let created: Vec<_> = plan
            .writes()
            .filter(|write| write.before.is_none() || write.key.kind() == "CustomResourceDefinition")
            .map(|write| &write.key)
            .collect();
        // A later step on the same object rests on one that has not happened.
        let mut is_first = |key: &Key| seen.insert(key.clone());
        let mut trials = Vec::new();
        for step in &plan.steps {
            match step {
                Step::Write(write) if is_first(&write.key) => {
                    trials.push(futures::future::Either::Left(self.try_write(write, &created, &warnings)))
                }
                Step::Delete(object) if is_first(object.key()) => {
                    trials.push(futures::future::Either::Right(self.try_delete(object)))
                }
                _ => {}
            }
        }
        let unchecked: Vec<_> = futures::stream::iter(trials).buffered(8).try_collect().await?;
        let warnings: std::collections::BTreeSet<_> = warnings.into_inner().unwrap_or_default().into_iter().collect();
        plan.warnings.extend(warnings.iter().map(|warning| format!("The server warns: {warning}")));
        Ok(unchecked.into_iter().flatten().collect())
    }

    async fn try_delete(&self, object: &Object) -> Result<Option<String>, Halt> {
        let resource = self.resource(object.key(), object.api_version()).await?;
        let tried = self
            .cluster
            .delete(Sending { dry_run: true, ..Sending::new(&resource, "kdrift") }, object.key(), object.uid(), None)
            .await;
        tried.map(|()| None).map_err(|error| Halt::from_api(&object.key().long(), &error))
    }

    async fn try_write(
        &self,
        write: &Write,
        created: &[&Key],
        warnings: &Mutex<Vec<String>>,
    ) -> Result<Option<String>, Halt> {
        let key = &write.key;
        let Ok(resource) = self.catalog.find(key.group_kind(), write.body.text("apiVersion")) else {
            return Ok(Some(key.to_string()));
        };
        let how = Sending { dry_run: true, warnings: Some(warnings), ..Sending::new(resource, &write.manager) };
        let mut current = write.before.clone();
        for _ in 0..5 {
            let tried = match (&current, write.mode) {
                (None, Mode::Apply) => self.cluster.apply(how, &write.body).await,
                // A recreation is valid if the only thing in its way is the object that it replaces.
                (None, _) | (_, Mode::Recreate) => match self.cluster.create(how, &write.body).await {
                    Err(error) if error.code() == 409 || error.to_string().contains("already allocated") => {
                        return Ok(None);
                    }
                    tried => tried,
                },
                // An apply alone would keep what the real write removes, and could fail on that.
                (Some(current), mode) => match self.cluster.replace(how, &rebased(write, current)).await {
                    Err(error) if error.code() == 403 && mode == Mode::Apply => {
                        self.cluster.apply(how, &write.body).await
                    }
                    tried => tried,
                },
            };
            let Err(error) = tried else { return Ok(None) };
            if error.code() == 409 {
                current = self.current(resource, key).await?;
                if is_outdated(write, write.before.as_ref(), current.as_ref()) {
                    break;
                }
                continue;
            }
            let said = error.to_string();
            let is_named = |other: &&Key| {
                said.contains("not found")
                    && (said.contains(&format!("\"{}\"", other.name()))
                        || said.contains(&format!("name {}", other.name())))
            };
            let redefines_it = |other: &&Key| {
                other.kind() == "CustomResourceDefinition"
                    && other.name() == format!("{}.{}", resource.plural, key.group())
            };
            let awaits_another = error.code() != 0
                && created.iter().filter(|other| **other != key).any(|other| is_named(other) || redefines_it(other));
            return if awaits_another { self.try_elsewhere(how, write).await } else { Err(explain(write, &error)) };
        }
        Err(Halt::Outdated(key.long()))
    }

    /// An object whose namespace is still to be made can at least be validated in one that exists.
    async fn try_elsewhere(&self, how: Sending<'_>, write: &Write) -> Result<Option<String>, Halt> {
        let mut body = write.body.clone();
        *body.slot("metadata.namespace") = json!("default");
        let is_comparable = write.before.is_none()
            && write.key.group_kind().is_built_in()
            && how.resource.namespaced
            && !write.key.is_secret();
        match if is_comparable {
            self.cluster.create(Sending { warnings: None, ..how }, &body).await.err()
        } else {
            None
        } {
            Some(error) if matches!(error.code(), 400 | 422) && !error.to_string().contains("denied") => {
                Err(explain(write, &error))
            }
            _ => Ok(Some(write.key.to_string())),
        }
    }
}
