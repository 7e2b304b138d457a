//! Finds the files that may hold manifests.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

/// Folders of other tools. `..data` and its like are how Kubernetes mounts a ConfigMap, with links beside them.
pub fn is_skipped(name: &str) -> bool {
    const NAMES: [&str; 9] =
        [".git", ".github", ".gitlab", ".idea", ".vscode", ".devcontainer", ".terraform", ".venv", "node_modules"];
    NAMES.contains(&name) || name.starts_with("..") || name.starts_with(".#") || name.starts_with("._")
}

pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub fn may_hold_manifests(path: &Path) -> bool {
    let name = file_name(path).to_lowercase();
    // These are JSON with comments.
    let is_settings =
        ["tsconfig", "jsconfig", ".eslintrc", ".devcontainer"].iter().any(|start| name.starts_with(start));
    [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end)) && !is_settings
}

/// Every candidate under `folder`, sorted. A folder that cannot be read is an error: its manifests would seem deleted.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let (mut files, mut waiting, mut seen) = (Vec::new(), vec![folder.to_owned()], BTreeSet::new());
    while let Some(next) = waiting.pop() {
        let unreadable = |error: std::io::Error| format!("cannot read {}: {error}", next.display());
        if next.join("CACHEDIR.TAG").exists() || !seen.insert(next.canonicalize().map_err(unreadable)?) {
            continue;
        }
        for entry in std::fs::read_dir(&next).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let (path, kind) = (entry.path(), entry.file_type().map_err(unreadable)?);
            match () {
                _ if is_skipped(file_name(&path)) => {}
                _ if kind.is_dir() => waiting.push(path),
                // Links come last, so that a folder is found under its own name first.
                _ if kind.is_symlink() && path.is_dir() => waiting.insert(0, path),
                _ if (kind.is_file() || kind.is_symlink())
                    && (may_hold_manifests(&path) || file_name(&path) == "Kustomization") =>
                {
                    files.push(path)
                }
                _ => {}
            }
        }
    }
    files.sort();
    Ok(files)
}

/// Without `.` and `..`, and without asking the disk.
pub fn normalised(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(clean.pop()),
            other => clean.push(other),
        }
    }
    clean
}
