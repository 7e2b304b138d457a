//! Runs an approved plan, step by step.

use super::lease::Lease;
use super::ledger::Book;
use super::write::is_outdated;
use super::{Approved, Executor, Halt, Interrupt, Reporter, script};
use crate::model::*;
use futures::{StreamExt, TryStreamExt};
use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

struct Run<'a> {
    executor: &'a Executor,
    plan: &'a Plan,
    interrupt: &'a Interrupt,
    progress: Reporter<'a>,
    lease: Option<Lease>,
    book: Option<Book<'a>>,
    /// What the server made of each write.
    written: HashMap<Key, Object>,
    finished: HashSet<usize>,
    /// The step whose request is under way.
    sending: Option<usize>,
    warnings: Vec<String>,
}

impl Executor {
    pub async fn run(&self, Approved(plan): &Approved, interrupt: &Interrupt, progress: Reporter<'_>) -> Report {
        let (written, finished, warnings) = Default::default();
        let mut run = Run {
            executor: self,
            plan,
            interrupt,
            progress,
            lease: None,
            book: None,
            written,
            finished,
            sending: None,
            warnings,
        };
        let halt = run.steps().await.err();
        let is_reachable = !matches!(halt, Some(Halt::Lost(_)));
        let records = is_reachable && plan.steps.iter().any(|step| matches!(step, Step::Save(_)));
        if let (Some(book), Some(ledger), true) = (run.book.as_mut(), &plan.ledger, records)
            && let Err(why) = book.close(ledger, &run.written, matches!(halt, Some(Halt::Failed(_)))).await
        {
            run.warnings.push(format!("The record is not complete: {why}"));
        }
        if let Some(lease) = run.lease.take() {
            lease.release().await;
        }
        let unknown = run.sending.filter(|_| !is_reachable);
        let effects = |is_chosen: &dyn Fn(usize) -> bool| {
            plan.steps
                .iter()
                .enumerate()
                .filter(|(at, _)| is_chosen(*at))
                .filter_map(|(_, step)| step.effect())
                .collect::<Vec<_>>()
        };
        let done = effects(&|at| run.finished.contains(&at));
        Report {
            unknown: effects(&|at| Some(at) == unknown),
            not_done: effects(&|at| !run.finished.contains(&at) && Some(at) != unknown),
            outdated: matches!(halt, Some(Halt::Outdated(_))) && done.is_empty(),
            step_failed: matches!(halt, Some(Halt::Failed(_))) && run.book.is_some(),
            error: halt.map(|halt| halt.to_string()),
            warnings: run.warnings,
            done,
        }
    }

    /// Fails if any object is no longer as the plan saw it.
    async fn verify(&self, plan: &Plan) -> Result<(), Halt> {
        let mut seen = HashSet::new();
        let first: Vec<_> =
            plan.writes().filter(|write| seen.insert(&write.key)).map(|write| self.verify_one(write)).collect();
        futures::stream::iter(first).buffered(8).try_collect().await
    }

    async fn verify_one(&self, write: &Write) -> Result<(), Halt> {
        let Ok(resource) = self.catalog.find(write.key.group_kind(), write.body.text("apiVersion")) else {
            return Ok(());
        };
        let current = self.current(resource, &write.key).await?;
        if is_outdated(write, write.before.as_ref(), current.as_ref()) {
            Err(Halt::Outdated(write.key.long()))
        } else {
            Ok(())
        }
    }
}

impl Run<'_> {
    async fn steps(&mut self) -> Result<(), Halt> {
        let (plan, cluster) = (self.plan, &self.executor.cluster);
        self.executor.verify(plan).await?;
        if let Some(Ledger { found, bundles }) = &plan.ledger {
            // The lock and the record live there, so the home comes before them.
            let makes_home = |step: &Step| matches!(step, Step::Write(write) if write.before.is_none() && write.key == Key::core("Namespace", "", &found.home));
            if let Some(at) = plan.steps.iter().position(makes_home) {
                self.step(at).await?;
            }
            let who = format!("{} ({}, process {})", plan.user, plan.action, std::process::id());
            self.lease = Some(
                Lease::take(cluster, &found.home, &crate::record::state::name(&found.state.identity), &who).await?,
            );
            let book = self.book.insert(Book::open(cluster, found).await?);
            for (id, bundle) in bundles {
                book.store(id, bundle).await?;
            }
        }
        for at in 0..plan.steps.len() {
            if !self.finished.contains(&at) {
                self.step(at).await?;
            }
        }
        Ok(())
    }

    fn warn(&mut self, warnings: Vec<String>) {
        for warning in warnings {
            if !self.warnings.contains(&warning) && !self.plan.warnings.iter().any(|shown| shown.ends_with(&warning)) {
                (self.progress)(Progress::Warning(warning.clone()));
                self.warnings.push(warning);
            }
        }
    }

    /// Waiting changes nothing, so it can be cut short.
    async fn unless_interrupted<T>(&self, work: impl Future<Output = Result<T, Halt>>) -> Result<T, Halt> {
        tokio::select! {
            result = work => result,
            () = self.interrupt.raised() => Err(Halt::Interrupted),
        }
    }

    async fn step(&mut self, at: usize) -> Result<(), Halt> {
        let (step, executor, progress) = (&self.plan.steps[at], self.executor, self.progress);
        if self.interrupt.is_raised() {
            return Err(Halt::Interrupted);
        }
        if let Some(lease) = &self.lease
            && !lease.is_held().await
        {
            return Err(Halt::Lost("the lock could not be renewed".to_owned()));
        }
        self.sending = Some(at);
        match step {
            Step::Stage(name) => progress(Progress::Stage(name.clone())),
            Step::Write(write) => {
                let warnings = Mutex::default();
                let expected = write.before.as_ref().map(|before| self.written.get(&write.key).unwrap_or(before));
                let object = executor.write(write, expected, &warnings).await?;
                self.written.insert(write.key.clone(), object);
                self.warn(warnings.into_inner().unwrap_or_default());
            }
            Step::Delete(object) => {
                executor.delete(object, self.written.get(object.key()).unwrap_or(object).uid()).await?
            }
            Step::Await { objects, timeout_seconds } => {
                let warnings = self
                    .unless_interrupted(executor.await_health(objects, Duration::from_secs(*timeout_seconds), progress))
                    .await?;
                self.warn(warnings);
            }
            Step::RequireReady(workloads) => executor.require_ready(workloads).await?,
            Step::Pause { seconds } => {
                progress(Progress::Waiting(format!("for {}", brief_duration(*seconds as i64))));
                self.unless_interrupted(futures::FutureExt::map(tokio::time::sleep(Duration::from_secs(*seconds)), Ok))
                    .await?;
            }
            Step::Script { script, folder, timeout_seconds } => {
                self.unless_interrupted(script::run(script, folder, Duration::from_secs(*timeout_seconds), progress))
                    .await?;
            }
            Step::Save(state) => {
                if let Some(book) = &mut self.book {
                    book.save(state, &self.written).await?;
                }
            }
            Step::Announce { key, message } => {
                if let Some(object) = self.written.get(key)
                    && let Err(error) = executor.announce(object, message).await
                {
                    self.warn(vec![format!("No Event was left on {key}: {error}")]);
                }
            }
        }
        self.sending = None;
        self.finished.insert(at);
        step.effect().into_iter().for_each(|effect| progress(Progress::Done(effect)));
        match (&mut self.book, step) {
            (Some(book), Step::Write(write)) if write.key.is("", "Namespace") => book.store_postponed().await,
            _ => Ok(()),
        }
    }
}
