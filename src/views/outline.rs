//! The tree as a flat list of the rows that are not folded away.

use super::state::matches;
use crate::model::*;
use foldhash::{HashMap, HashSet};
use std::cmp::Reverse;
use std::sync::Arc;

/// An application with problems and more objects than this folds the others into one row.
const FEW_OBJECTS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Whole,
    /// The objects with nothing wrong.
    Others,
    Object(Key),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub context: Context,
    pub app: AppId,
    pub part: Part,
}

impl Node {
    pub fn key(&self) -> Option<&Key> {
        if let Part::Object(key) = &self.part { Some(key) } else { None }
    }

    pub fn with(&self, part: Part) -> Self {
        Self { part, ..self.clone() }
    }
}

pub struct Line {
    pub node: Node,
    pub depth: usize,
    pub is_open: bool,
    /// How many objects an `Others` row stands for.
    pub count: usize,
}

#[derive(Default)]
pub struct Outline {
    pub lines: Vec<Line>,
    pub cursor: usize,
    pub filter: String,
    pub problems_only: bool,
    /// From the first key on, rows keep their order and the cursor its row.
    pub is_settled: bool,
    /// How many top-level objects pass the filter, and how many there are.
    pub matched: (usize, usize),
    folds: HashMap<Node, bool>,
    /// The urgency by which a row was first sorted. Absent means none.
    ranks: HashMap<Node, u8>,
    /// The same for each application's objects, which are too many to build a node for each.
    object_ranks: HashMap<Node, HashMap<Key, u8>>,
    open_objects: HashSet<Key>,
}

impl Outline {
    /// Whether the list may differ after this update. What a row says is read when it is drawn.
    pub fn is_affected_by(&self, update: &Update) -> bool {
        let is_listed = |row: &Arc<Row>| {
            if let Place::Under(owner) = &row.place {
                self.open_objects.contains(owner) || !self.filter.is_empty()
            } else {
                true
            }
        };
        update.apps.is_some() || !update.removed.is_empty() || update.rows.iter().any(is_listed)
    }

    pub fn set_open(&mut self, node: Node, is_open: bool) {
        self.folds.insert(node, is_open);
    }

    pub fn go_to(&mut self, node: &Node) {
        self.cursor = self.lines.iter().position(|line| line.node == *node).unwrap_or(self.cursor);
    }

    pub fn rebuild(&mut self, board: &Board) {
        let before = std::mem::take(&mut self.lines);
        (self.matched, self.open_objects) = Default::default();
        if !self.is_settled {
            self.ranks.clear();
            self.object_ranks.values_mut().for_each(HashMap::clear);
        }
        let mut apps: Vec<_> = board
            .apps()
            .filter(|(_, cluster, app)| !app.is_unmanaged() || cluster.tally(&app.id).total() > 0)
            .map(|(context, cluster, app)| {
                let (node, tally) =
                    (Node { context: context.clone(), app: app.id.clone(), part: Part::Whole }, cluster.tally(&app.id));
                let urgency = [
                    tally.problems > 0,
                    tally.drifted() > 0,
                    app.error.is_some(),
                    cluster.health(app) == Health::Degraded,
                ]
                .iter()
                .rposition(|is| *is)
                .map_or(0, |at| at as u8 + 1);
                (if app.loading { 0 } else { *self.ranks.entry(node.clone()).or_insert(urgency) }, node, cluster, app)
            })
            .collect();
        apps.sort_by_key(|(rank, node, _, app)| (Reverse(*rank), app.is_unmanaged(), &app.name, node.context.clone()));
        let is_few = apps.len() <= 2;
        apps.into_iter().for_each(|(_, node, cluster, app)| self.add_app(node, cluster, app, is_few));
        let is_wrong = |line: &Line| {
            let cluster = &board.clusters[&line.node.context];
            line.node.key().map_or_else(
                || cluster.app(&line.node.app).is_some_and(|app| app.error.is_some()),
                |key| cluster.rows.get(key).is_some_and(|row| row.is_problem()),
            )
        };
        // A cursor whose row is gone goes to the nearest row above that is still there.
        let mut earlier = before.iter().take(self.cursor + 1).rev().take(50).filter(|_| self.is_settled);
        let kept = earlier.find_map(|old| self.lines.iter().position(|line| line.node == old.node));
        self.cursor = kept.or_else(|| self.lines.iter().position(is_wrong)).unwrap_or(0);
    }

    fn passes(&self, cluster: &ClusterBoard, row: &Row, depth: usize) -> bool {
        let own = || {
            matches(&self.filter, &format!("{} {} {} {}", row.key, row.key.short(), row.key.namespace(), row.message))
        };
        self.filter.is_empty()
            || own()
            || depth < 12 && cluster.children(&row.key).any(|child| self.passes(cluster, child, depth + 1))
    }

    fn add_app(&mut self, node: Node, cluster: &ClusterBoard, app: &AppInfo, is_few: bool) {
        let (tally, is_narrowed) = (cluster.tally(&app.id), !self.filter.is_empty() || self.problems_only);
        let is_named = !self.filter.is_empty() && matches(&self.filter, &app.name);
        let rows: Vec<_> = cluster
            .members(&app.id)
            .filter(|row| (!self.problems_only || row.is_problem()) && (is_named || self.passes(cluster, row, 0)))
            .collect();
        self.matched = (self.matched.0 + rows.len(), self.matched.1 + tally.total());
        if is_narrowed && rows.is_empty() && app.error.is_none() {
            return;
        }
        let is_open = self.folds.get(&node).copied().unwrap_or(is_few || is_narrowed || tally.problems > 0);
        self.lines.push(Line { node: node.clone(), depth: 0, is_open, count: 0 });
        if !is_open {
            return;
        }
        let others_node = node.with(Part::Others);
        let is_others_open = self.folds.get(&others_node) == Some(&true);
        let folds_others =
            rows.len() > FEW_OBJECTS && !is_narrowed && (tally.problems > 0 || self.ranks.contains_key(&others_node));
        let (mut ranked, mut others) = (Vec::new(), Vec::new());
        // A row that turns bad comes forward only if it was out of sight.
        let may_move = !self.is_settled || folds_others && !is_others_open && self.ranks.contains_key(&others_node);
        let ranks = self.object_ranks.entry(node.clone()).or_default();
        for row in rows {
            match ranks.get(&row.key) {
                Some(rank) => ranked.push((*rank, row)),
                None if may_move && row.is_problem() && row.message != LOADING => {
                    ranks.insert(row.key.clone(), row.urgency());
                    ranked.push((row.urgency(), row));
                }
                None => others.push(row),
            }
        }
        ranked.sort_by_key(|(rank, _)| Reverse(*rank));
        let is_folded = folds_others && !ranked.is_empty() && others.len() > 1;
        ranked.into_iter().for_each(|(_, row)| self.add_object(&node, cluster, row, 1));
        if is_folded {
            self.ranks.insert(others_node.clone(), 0);
            self.lines.push(Line { node: others_node, depth: 1, is_open: is_others_open, count: others.len() });
        }
        others
            .into_iter()
            .filter(|_| !is_folded || is_others_open)
            .for_each(|row| self.add_object(&node, cluster, row, 1 + usize::from(is_folded)));
    }

    fn add_object(&mut self, app: &Node, cluster: &ClusterBoard, row: &Row, depth: usize) {
        let node = app.with(Part::Object(row.key.clone()));
        let is_open = depth < 12
            && self
                .folds
                .get(&node)
                .copied()
                .unwrap_or(row.health == Health::Degraded && matches!(row.place, Place::Apps(_)));
        self.lines.push(Line { node, depth, is_open, count: 0 });
        if is_open {
            self.open_objects.insert(row.key.clone());
            let mut children: Vec<_> = cluster.children(&row.key).collect();
            children.sort_by_key(|child| Reverse(child.revision));
            children.into_iter().for_each(|child| self.add_object(app, cluster, child, depth + 1));
        }
    }
}
