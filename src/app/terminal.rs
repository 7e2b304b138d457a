//! Takes the terminal, and gives it back however the program ends.

use crossterm::event::{DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EventStream};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use crossterm::{cursor, execute, style::Print};
use ratatui::backend::CrosstermBackend;
use std::io::{self, BufWriter, Stdout};

/// Clicks and the wheel. The library's own switch also reports every movement, which would wake an idle UI.
const REPORT_BUTTONS: &str = "\x1b[?1000h\x1b[?1006h";

pub struct Terminal {
    pub screen: ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    pub events: EventStream,
}

fn restore() {
    // The terminal may be gone, and then there is nothing to restore.
    drop(execute!(io::stdout(), DisableBracketedPaste, DisableMouseCapture, LeaveAlternateScreen, cursor::Show));
    drop(disable_raw_mode());
}

impl Terminal {
    pub fn take() -> io::Result<Self> {
        static HOOK: std::sync::Once = std::sync::Once::new();
        HOOK.call_once(|| {
            let usual = std::panic::take_hook();
            // Without the task that panicked, the rows would stop changing and still say "live".
            std::panic::set_hook(Box::new(move |panic| {
                restore();
                usual(panic);
                std::process::exit(2);
            }));
        });
        enable_raw_mode()?;
        execute!(
            io::stdout(),
            EnterAlternateScreen,
            crossterm::terminal::Clear(crossterm::terminal::ClearType::All),
            EnableBracketedPaste,
            Print(REPORT_BUTTONS)
        )?;
        Ok(Self {
            screen: ratatui::Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(64 << 10, io::stdout())))?,
            events: EventStream::new(),
        })
    }

    /// Runs `work` with the terminal as it was, and with nothing of ours reading from it.
    pub async fn lend<T>(self, work: impl Future<Output = T>) -> io::Result<(Self, T)> {
        drop(self);
        let result = work.await;
        Ok((Self::take()?, result))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}
