//! The Timeline view.

use super::fields;
use super::state::{Pane, Screen};
use super::theme::{Pieces, fit, line, piece, put, put_wrapped, spread};
use super::wording::Tone;
use crate::model::*;
use ratatui::Frame;
use ratatui::layout::Rect;

fn describe(screen: &Screen, at: usize, moment: &Moment, columns: u16) -> Pieces {
    let is_current = at == screen.timeline.cursor;
    let lead = piece(
        Tone::Accent,
        format!(
            "{}{}",
            if is_current { '>' } else { ' ' },
            if screen.timeline.marks.contains(moment) { '*' } else { ' ' }
        ),
    );
    let is_today = moment.time.as_second() / 86_400 == screen.clock().as_second() / 86_400;
    let time = moment.time.strftime(if is_today { "%T" } else { "%b %d %H:%M" });
    let time = piece(Tone::Dim, format!("{:>1}{time} ", moment.precision.sign()));
    let tone = match moment.kind {
        MomentKind::Gap => {
            return spread(
                vec![lead, time, piece(Tone::Dim, format!("── {} ", moment.text))],
                Vec::new(),
                columns,
                "─",
            );
        }
        MomentKind::Health(health) => Tone::of_health(health),
        MomentKind::Write | MomentKind::Warning => Tone::Drifted,
        _ => Tone::Accent,
    };
    let mut pieces = vec![lead, time, piece(tone, format!("{} ", moment.glyph()))];
    pieces.extend(moment.key.iter().map(|key| piece(Tone::Title, format!("{}  ", text::shorten(&key.short(), 22)))));
    pieces.extend(moment.last_good.then(|| piece(Tone::Healthy, "LAST GOOD  ")));
    let actor = if moment.actor.is_empty() { String::new() } else { format!(" {} ", text::shorten(&moment.actor, 18)) };
    let room = usize::from(columns).saturating_sub(super::theme::width(&pieces) + actor.chars().count());
    let text: String = if moment.text.chars().count() > room {
        moment.text.chars().take(room.saturating_sub(1)).chain(['…']).collect()
    } else {
        moment.text.clone()
    };
    pieces
        .extend([piece(if is_current { Tone::Title } else { Tone::Plain }, fit(&text, room)), piece(Tone::Dim, actor)]);
    pieces
}

fn explain(screen: &Screen, columns: u16, is_stacked: bool) -> Vec<Pieces> {
    let timeline = &screen.timeline;
    let Some(moment) = timeline.moments.get(timeline.cursor) else { return Vec::new() };
    let heading = |text: &str| {
        spread(
            vec![
                piece(Tone::Dim, if is_stacked { "── " } else { "" }),
                piece(Tone::Title, format!("{text} ")).inverse_if(screen.focus == Pane::Detail),
            ],
            Vec::new(),
            columns,
            if is_stacked { "─" } else { "" },
        )
    };
    if let [one, other] = &timeline.marks[..] {
        let [older, newer] = if one.time <= other.time { [one, other] } else { [other, one] };
        return [
            vec![
                heading("Two rows compared"),
                line(Tone::Removed, format!("from {}", older.text)),
                line(Tone::Added, format!("to   {}", newer.text)),
            ],
            fields::differences(&timeline.differences),
        ]
        .concat();
    }
    let by = if moment.actor.is_empty() { String::new() } else { format!(", by {}", moment.actor) };
    let mut lines = vec![
        heading(&format!("{}{} UTC{by}", moment.precision.sign(), moment.time.strftime("%F %T"))),
        line(Tone::Plain, &moment.text),
    ];
    lines.extend(moment.last_good.then(|| {
        line(
            Tone::Healthy,
            if moment.key.is_some() { "Good: its pods are ready now." } else { "Good: it was seen to be healthy." },
        )
    }));
    if moment.point.is_some() {
        lines.extend(
            [Vec::new(), line(Tone::Dim, "From live to this:")]
                .into_iter()
                .chain(fields::differences(&timeline.differences)),
        );
    } else if !moment.changes.is_empty() {
        lines.extend(fields::differences(&Some(Ok(vec![(String::new(), moment.changes.clone())]))));
    }
    lines
}

/// Returns the first row on screen.
pub fn draw(frame: &mut Frame, list: Rect, detail: Rect, screen: &Screen) -> usize {
    let timeline = &screen.timeline;
    let first = super::window(timeline.cursor, screen.areas.first, list.height, timeline.moments.len());
    put(
        frame,
        list,
        screen,
        timeline.moments.iter().enumerate().skip(first).map(|(at, moment)| describe(screen, at, moment, list.width)),
    );
    put_wrapped(
        frame,
        detail,
        screen,
        explain(screen, detail.width, detail.x == 0).into_iter().skip(screen.pane.position.unwrap_or(0)),
    );
    first
}
