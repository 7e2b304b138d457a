//! Renders a chart with the real `helm`.

use super::chart_cache::{fetch, files_in};
use super::program::run;
use super::release::Release;
use super::{Facts, manifests};
use crate::model::*;
use std::path::Path as FilePath;
use std::process::Command;
use std::sync::{Arc, LazyLock};

/// The name under which Helm's output is read.
pub const OUTPUT: &str = "helm's output";

/// A chart with all that its render depends on.
pub struct Job<'a> {
    pub chart: &'a Chart,
    pub path: &'a FilePath,
    chart_name: String,
    name: String,
    namespace: String,
    release: Option<&'a Arc<Release>>,
    facts: &'a Facts,
}

pub fn render(rendered: &mut Rendered, chart: &Chart, facts: &Facts) -> Result<Vec<Manifest>, String> {
    let fetched = fetch(&chart.location, facts)?;
    let job = Job::new(&rendered.app, chart, &fetched.path, facts);
    if let Some(release) = job.release {
        release.describe(rendered)?;
    }
    let mut manifests = job.template(job.values())?;
    if job.takes_release_values() {
        rendered.notes.push(format!("Rendered with the values of the release {}, as none are configured.", job.name));
    }
    let is_of_chart = |release: &&Arc<Release>| job.release.is_none() && release.state.chart == job.chart_name;
    rendered.notes.extend(facts.releases.iter().filter(is_of_chart).take(3).map(|release| {
    let ReleaseState { name, namespace, .. } = &release.state;
    format!("The release {name} in {namespace} is of this chart; to compare with it, set that namespace and release in kdrift.yaml.")
}));
    if let Some(uses_clock) = varies(&fetched.path) {
        std::thread::sleep(std::time::Duration::from_millis(if uses_clock { 1100 } else { 0 }));
        let again = job.template(job.values())?;
        manifests.iter_mut().for_each(|manifest| settle_generated(manifest, &again, &rendered.deployed));
    }
    Ok(manifests)
}

/// `Some` if a template may give another result each time; true if that takes time to show.
fn varies(chart: &FilePath) -> Option<bool> {
    static RANDOM: LazyLock<[regex::bytes::Regex; 2]> = LazyLock::new(|| {
        [
            r"\b(rand[A-Z]\w+|gen(CA|Self|Signed|Private)\w*|uuidv4|htpasswd|bcrypt|shuffle|encryptAES)\b",
            r"\{\{[^}]*\bnow\b",
        ]
        .map(|pattern| regex::bytes::Regex::new(pattern).expect("these are constants"))
    });
    let contents: Vec<_> =
        files_in(chart).iter().filter_map(|file| packing::gunzip(std::fs::read(file).ok()?, 256).ok()).collect();
    let [is_random, uses_clock] = RANDOM.each_ref().map(|pattern| contents.iter().any(|bytes| pattern.is_match(bytes)));
    (is_random || uses_clock).then_some(uses_clock)
}

/// A field that differs between two renders takes its value from the release, or else is left out of comparisons.
fn settle_generated(manifest: &mut Manifest, again: &[Manifest], deployed: &[Object]) {
    let folded = |object: &Object| {
        let mut value = object.value();
        secret::fold_string_data(&mut value);
        value
    };
    let Some(other) = again.iter().find(|other| other.key() == manifest.key()) else {
        manifest.opaque = Some("the chart gives it a new name each time".to_owned());
        return;
    };
    let stored = deployed.iter().find(|object| object.key() == manifest.key()).map(folded).unwrap_or_default();
    let mut value = folded(&manifest.object);
    for path in differences(&value, &folded(&other.object)) {
        match path.get(&stored) {
            Some(kept) => path.put(&mut value, Some(kept.clone())),
            None => manifest.generated.push(path),
        }
    }
    manifest.object = value.into();
}

impl<'a> Job<'a> {
    pub fn new(app: &Application, chart: &'a Chart, path: &'a FilePath, facts: &'a Facts) -> Self {
        let namespace = app.namespace.clone().unwrap_or_else(|| facts.namespace.clone());
        let here = || facts.releases.iter().filter(|release| release.state.namespace == namespace);
        let name = chart.release.as_ref().unwrap_or(&app.name);
        let chart_name = match &chart.location {
            ChartLocation::Remote { name, .. } => name.clone(),
            _ => read_yaml(&path.join("Chart.yaml")).text("name").to_owned(),
        };
        let of_chart: Vec<_> =
            here().filter(|release| release.state.chart == chart_name && chart.release.is_none()).collect();
        let release = here()
            .find(|release| release.state.name == *name)
            .or(of_chart.first().copied().filter(|_| of_chart.len() == 1));
        let allowed = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
        let own = chart
            .release
            .clone()
            .unwrap_or_else(|| name.chars().map(allowed).collect::<String>().trim_matches('-').to_owned());
        let name = release.map_or(own, |release| release.state.name.clone());
        Self { chart, path, chart_name, name, namespace, release, facts }
    }

    fn release_values(&self) -> Option<&Value> {
        let is_configured =
            !self.chart.value_files.is_empty() || !self.chart.flags.is_empty() || !self.chart.values.is_null();
        let record = self.release?.baseline.as_ref().ok()?.as_ref()?;
        Some(&record.config).filter(|values| !is_configured && values.entries("").next().is_some())
    }

    fn takes_release_values(&self) -> bool {
        self.release_values().is_some()
    }

    /// What is laid over the values files.
    pub fn values(&self) -> &Value {
        self.release_values().unwrap_or(&self.chart.values)
    }

    pub fn template(&self, values: &Value) -> Result<Vec<Manifest>, String> {
        static IS_HELM_3: LazyLock<bool> = LazyLock::new(|| {
            run(Command::new("helm").args(["version", "--short"]), b"").is_ok_and(|version| version.starts_with(b"v3."))
        });
        let attempt = |mode: &[String]| {
            let mut command = Command::new("helm");
            command.args(["template", "--no-hooks", "--include-crds", &format!("--namespace={}", self.namespace)]);
            command.args(self.release.map(|_| "--is-upgrade")).args(mode);
            command.args(self.chart.value_files.iter().map(|file| format!("--values={file}")));
            // Values may hold secrets, so they go neither to the disk nor into the list of processes.
            command.args(values.is_object().then_some("--values=-")).args(&self.chart.flags);
            run(command.args(["--", &self.name]).arg(self.path), text::safe_json(values.to_string()).as_bytes())
        };
        let mut on_server = self.facts.helm_access.clone();
        on_server.extend(["--dry-run=server", "--take-ownership"].map(str::to_owned));
        let asked = (!self.facts.helm_access.is_empty())
            .then(|| attempt(&[on_server, Vec::from_iter(IS_HELM_3.then(|| "--validate".to_owned()))].concat()));
        let output = asked.and_then(Result::ok).map_or_else(|| attempt(&self.capabilities()), Ok)?;
        let finish = |mut manifest: Manifest| {
            manifest.presence_only = manifest.origin.as_ref().is_some_and(|origin| {
                origin.file.starts_with("crds/")
                    || origin.file.contains("/crds/") && !origin.file.contains("templates/")
            });
            self.release
                .filter(|_| !manifest.presence_only)
                .map(|release| release.marked(&manifest))
                .unwrap_or(manifest)
        };
        Ok(manifests::read(OUTPUT, &output)?.into_iter().map(finish).collect())
    }

    /// What the cluster serves, for a render that cannot ask it.
    fn capabilities(&self) -> Vec<String> {
        let served = self
            .facts
            .catalog
            .all()
            .iter()
            .flat_map(|one| [one.api_version.clone(), format!("{}/{}", one.api_version, one.kind.kind)]);
        let served: std::collections::BTreeSet<_> = served.collect();
        let versions = served.into_iter().map(|version| format!("--api-versions={version}"));
        self.facts.kube_version.iter().map(|version| format!("--kube-version={version}")).chain(versions).collect()
    }
}

/// The first document of a file, or null.
pub fn read_yaml(file: &FilePath) -> Value {
    std::fs::read(file).map(|bytes| crate::yaml::first_document(&bytes)).unwrap_or_default()
}
