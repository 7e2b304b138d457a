//! The only writer to a user's cluster: guard, lock, record, apply, wait, report.

mod dry_run;
mod guard;
pub mod lease;
pub mod ledger;
mod run;
mod script;
mod wait;
mod write;

pub use guard::{Approved, Consent, Guard};

use crate::health::Expressions;
use crate::k8s::{ApiError, Cluster};
use crate::model::*;
use std::sync::Arc;
use tokio::sync::watch;

#[derive(Clone)]
pub struct Executor {
    pub cluster: Cluster,
    pub catalog: Arc<Catalog>,
    pub health_rules: Expressions,
}

/// Asks a run to stop once its current step is done.
#[derive(Clone, Default)]
pub struct Interrupt(watch::Sender<bool>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.send_replace(true);
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn raised(&self) {
        // The sender is in `self`, so the channel cannot close.
        drop(self.0.subscribe().wait_for(|is_raised| *is_raised).await);
    }
}

pub type Reporter<'a> = &'a (dyn Fn(Progress) + Send + Sync);

/// Why a run stops.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    /// A step was refused, or what it made is not healthy.
    #[error("{0}")]
    Failed(String),
    #[error("{0} changed after the plan was made; plan again")]
    Outdated(String),
    #[error("the connection was lost: {0}")]
    Lost(String),
    /// The lock or the record cannot be had, so not even a rollback should follow.
    #[error("{0}")]
    Barred(String),
    #[error("interrupted")]
    Interrupted,
}

impl Halt {
    fn from_api(subject: &str, error: &ApiError) -> Self {
        match error {
            // A gateway's answer does not say what the server behind it did.
            ApiError::Lost(_) | ApiError::Refused { code: 502 | 504, .. } => Self::Lost(error.to_string()),
            ApiError::Login(why) => Self::Barred(why.clone()),
            ApiError::Refused { message, .. } => Self::Failed(format!("{subject}: {message}")),
        }
    }
}
