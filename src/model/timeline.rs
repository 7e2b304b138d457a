//! One thing that happened.

use super::{AppId, Change, Key, Point, Precision, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum MomentKind {
    Commit,
    Revision,
    Write,
    Health(super::Health),
    Warning,
    Action,
    /// Watching began or was interrupted here.
    Gap,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    pub time: Timestamp,
    pub precision: Precision,
    pub kind: MomentKind,
    /// `None` concerns the whole cluster.
    pub app: Option<AppId>,
    pub key: Option<Key>,
    pub text: String,
    /// A field manager, a Kubernetes user or a commit's author.
    pub actor: String,
    /// From `live`, the old value, to `desired`, the new. Secret values are masked.
    pub changes: Vec<Change>,
    pub point: Option<Point>,
    pub last_good: bool,
}

impl Moment {
    pub fn new(time: Timestamp, kind: MomentKind, text: impl Into<String>) -> Self {
        Self {
            time,
            precision: Precision::Exact,
            kind,
            app: None,
            key: None,
            text: text.into(),
            actor: String::new(),
            changes: Vec::new(),
            point: None,
            last_good: false,
        }
    }

    pub fn glyph(&self) -> char {
        match self.kind {
            MomentKind::Commit => '^',
            MomentKind::Revision => '◆',
            MomentKind::Write => '~',
            MomentKind::Health(health) => health.glyph(),
            MomentKind::Warning => '!',
            MomentKind::Action => '>',
            MomentKind::Gap => '-',
        }
    }
}

/// A table to paste into an incident's record.
pub fn timeline_markdown<'a>(moments: impl Iterator<Item = &'a Moment>) -> String {
    use super::text::markdown_cell;
    let mut table = "| Time (UTC) | Object | What | By |\n|---|---|---|---|\n".to_owned();
    for moment in moments {
        let time = format!("{}{}", moment.precision.sign(), moment.time.strftime("%F %T"));
        let object = moment.key.as_ref().map(Key::short).unwrap_or_default();
        let [object, text, actor] = [&object, &moment.text, &moment.actor].map(|cell| markdown_cell(cell));
        table += &format!("| {time} | {object} | {text} | {actor} |\n");
    }
    table
}
