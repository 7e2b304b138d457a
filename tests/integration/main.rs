//! Everything that touches a cluster, against a real control plane from the local provider.

mod support;
mod tables;
