//! YAML as kubectl reads it: parsing, writing, and editing in place.

mod edit;
mod outline;
mod read;
mod scalar;
mod write;

pub use edit::edit;
pub use read::{Document, MAX_BYTES, YamlError, decode, documents, encode_like};
pub use scalar::resolve;
pub use write::{blamed_lines, to_yaml};
