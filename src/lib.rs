pub mod drift;
pub mod model;
pub mod record;
pub mod yaml;
