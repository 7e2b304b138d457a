pub mod drift;
pub mod health;
pub mod k8s;
pub mod model;
pub mod record;
pub mod yaml;
pub mod config;
pub mod source;
