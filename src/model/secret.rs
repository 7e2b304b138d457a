//! Where Secret values sit, so that they can be kept out of sight.

use super::{Json, Key, LAST_APPLIED, Path, Value, plain};
use base64::prelude::{BASE64_STANDARD, Engine};

pub const MASK: &str = "(hidden)";

const OPEN_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "type", "immutable"];
/// Annotations in which deployers keep a copy of the whole object.
const COPIES: [&str; 3] = [LAST_APPLIED, "kapp.k14s.io/original", "objectset.rio.cattle.io/applied"];

pub fn is_sensitive(key: &Key, path: &Path) -> bool {
    // Whatever a misspelled `stringData` holds is as secret as ever.
    let may_hold_copy =
        path.is("metadata") || path.is("metadata.annotations") || COPIES.contains(&path.name_from_end(0));
    key.is_secret() && (may_hold_copy || !OPEN_FIELDS.iter().any(|field| path.is_under(field)))
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// Like the server, it passes over line ends.
pub fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok()
}

/// Moves a Secret's `stringData` into `data`, as the server does.
pub fn fold_string_data(object: &mut Value) {
    if !Key::of(object).is_secret() {
        return;
    }
    for (name, text) in object.remove_at("stringData").unwrap_or_default().entries("") {
        let text = if text.is_null() { String::new() } else { plain(text) };
        object.slot("data").map_mut().insert(name.clone(), encode(text).into());
    }
}

/// Replaces each value of a Secret with `cover(key, base64)`, and drops the copies. Other kinds pass unchanged.
pub fn replace_values(mut object: Value, mut cover: impl FnMut(&str, &str) -> String) -> Value {
    if !Key::of(&object).is_secret() {
        return object;
    }
    fold_string_data(&mut object);
    if let Some(annotations) = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.retain(|name, _| !COPIES.contains(&name.as_str()));
    }
    let is_unknown = |name: &str| name != "data" && !OPEN_FIELDS.contains(&name);
    object.map_mut().iter_mut().filter(|(name, _)| is_unknown(name)).for_each(|(_, value)| *value = MASK.into());
    if let Some(data) = object.get_mut("data") {
        data.map_mut().iter_mut().for_each(|(name, value)| *value = cover(name, &plain(value)).into());
    }
    object
}

pub fn masked(object: Value) -> Value {
    replace_values(object, |_, _| MASK.to_owned())
}

/// Masks two versions of an object so that a diff still shows which keys differ.
pub fn masked_pair(mut old: Value, new: Value) -> [Value; 2] {
    fold_string_data(&mut old);
    let cover = |name: &str, value: &str| match old["data"][name].as_str() {
        Some(before) if before != value => "(hidden, differs)".to_owned(),
        _ => MASK.to_owned(),
    };
    let new = replace_values(new, cover);
    [masked(old), new]
}

pub fn revealed(object: Value) -> Value {
    replace_values(object, |_, value| readable(value))
}

pub fn readable(base64: &str) -> String {
    decode(base64).and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_else(|| base64.to_owned())
}

/// Servers quote what they reject: takes a Secret's values out of such a message.
pub fn scrub(message: &str, object: &Value) -> String {
    let mut scrubbed = message.to_owned();
    replace_values(object.clone(), |_, value| {
        for form in [value.to_owned(), readable(value)].iter().filter(|form| form.len() > 3) {
            scrubbed = scrubbed.replace(form, MASK);
        }
        String::new()
    });
    scrubbed
}
