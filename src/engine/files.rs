//! Notices edits to the sources, and commits.

use super::Workspace;
use super::session::Handle;
use crate::config;
use crate::model::Application;
use crate::source::git;
use notify::{EventKind, RecursiveMode, Watcher};
use std::path::PathBuf;

pub struct Files {
    watcher: notify::Result<notify::RecommendedWatcher>,
    watched: Vec<(PathBuf, RecursiveMode)>,
    pub failure: Option<String>,
}

impl Files {
    pub fn new(workspace: &Workspace, handle: Handle) -> Self {
        let roots =
            || workspace.roots.iter().filter(|root| root.checkout.pinned.is_none() && !root.checkout.is_temporary);
        let journals: Vec<_> = roots().filter_map(|root| git::journal(&root.checkout)).collect();
        let tops: Vec<_> = roots().map(|root| root.checkout.root.clone()).collect();
        let own_journals = journals.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let matters = |path: &PathBuf| {
                let inside = tops
                    .iter()
                    .find_map(|top| path.strip_prefix(top).ok())
                    .or(path.file_name().map(AsRef::as_ref))
                    .unwrap_or(path);
                // A mounted ConfigMap changes by swapping `..data`.
                own_journals.iter().any(|journal| path.starts_with(journal))
                    || !inside.iter().any(|part| part != "..data" && config::is_skipped(&part.to_string_lossy()))
            };
            let paths = match event {
                Ok(event) if matches!(event.kind, EventKind::Access(_)) => return,
                Ok(event) if !event.need_rescan() => event.paths.into_iter().filter(matters).collect(),
                _ => vec![PathBuf::from("/")],
            };
            if !paths.is_empty() {
                handle.tell(move |session| session.sources.touch(paths));
            }
        });
        let mut files = Self { watcher, watched: Vec::new(), failure: None };
        roots().for_each(|root| files.watch(root.path.clone(), RecursiveMode::Recursive));
        journals.into_iter().for_each(|journal| files.watch(journal, RecursiveMode::NonRecursive));
        files
    }

    /// Adds what the applications read outside the PATH, such as a base.
    pub fn cover(&mut self, apps: &[Application]) {
        let inputs = apps
            .iter()
            .filter(|app| app.checkout.pinned.is_none() && !app.checkout.is_temporary)
            .flat_map(|app| &app.inputs);
        inputs.for_each(|input| self.watch(input.clone(), RecursiveMode::Recursive));
    }

    fn watch(&mut self, mut path: PathBuf, mut mode: RecursiveMode) {
        // An editor saves by replacing the file, which would end a watch on the file itself.
        if !path.is_dir() && path.pop() {
            mode = RecursiveMode::NonRecursive;
        }
        let covers = |(known, how): &(PathBuf, RecursiveMode)| {
            if *how == RecursiveMode::Recursive { path.starts_with(known) } else { path == *known && *how == mode }
        };
        if path.is_dir() && !self.watched.iter().any(covers) {
            let watched = self
                .watcher
                .as_mut()
                .map_err(|error| error.to_string())
                .and_then(|watcher| watcher.watch(&path, mode).map_err(|error| error.to_string()));
            self.failure = watched
                .err()
                .map(|why| format!("cannot watch {} for edits ({why}); ctrl-r reads it again", path.display()))
                .or(self.failure.take());
            self.watched.push((path, mode));
        }
    }
}
