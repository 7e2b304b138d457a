//! Keeps the docs and the design true to the code.

use kdrift::model::{Json, Value};
use kdrift::views::keys::Keys;
use std::path::Path;

fn read(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

#[test]
fn the_key_reference_is_the_key_table() {
    let keys = Keys::default();
    let row = |binding: &kdrift::views::keys::Binding| {
        let pressed = if binding.is_action() { vec![keys.of(binding.name)] } else { binding.keys.clone() };
        format!("| `{}` | {} | {} |\n", pressed.join("` `"), binding.name, binding.meaning)
    };
    let table: String = keys.0.iter().map(row).collect();
    assert!(read("docs/keys.md").contains(&table), "docs/keys.md should hold:\n{table}");
}

/// The keys that the parser takes at a place, from its complaint about one that it does not.
fn check_keys(schema: &Value, root: &Value, wrap: &dyn Fn(Value) -> Value, docs: &str) {
    let schema = schema["$ref"].as_str().map_or(schema, |name| root.pointer(&name[1..]).unwrap());
    if schema.has("items") {
        return check_keys(&schema["items"], root, &|item| wrap(vec![item].into()), docs);
    }
    if schema["additionalProperties"] != false {
        return;
    }
    let documented: Vec<_> = schema.entries("properties").map(|(name, _)| name.clone()).collect();
    assert_eq!(kdrift::config::valid_keys(&wrap(serde_json::json!({"?": 0})).to_string()), documented);
    for (name, property) in schema.entries("properties") {
        assert!(docs.contains(&format!("`{name}`")), "docs/configuration.md lacks `{name}`");
        check_keys(property, root, &|value| wrap(serde_json::json!({name: value})), docs);
    }
}

#[test]
fn the_json_schema_and_the_configuration_reference_have_exactly_the_keys_that_are_read() {
    let schema: Value = serde_json::from_str(kdrift::config::JSON_SCHEMA).unwrap();
    check_keys(&schema, &schema, &|whole| whole, &read("docs/configuration.md"));
}

#[test]
fn each_folder_imports_only_what_the_architecture_page_allows() {
    let (page, imports) =
        (read("docs/architecture.md"), regex::Regex::new(r"crate::(?:\{([a-z0-9_, ]+)\}|([a-z0-9_]+))").unwrap());
    for folder in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src"))
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().is_dir() && entry.file_name() != "bin")
    {
        let name = folder.file_name().into_string().unwrap();
        let allowed =
            page.lines().find(|line| line.starts_with(&format!("| `{name}` |"))).unwrap().rsplit('|').nth(1).unwrap();
        for file in std::fs::read_dir(folder.path())
            .unwrap()
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.is_file() && !path.ends_with("tests.rs"))
        {
            let code = std::fs::read_to_string(&file).unwrap();
            for used in imports
                .captures_iter(&code)
                .flat_map(|found| found.get(1).or(found.get(2)).unwrap().as_str().split(", "))
            {
                assert!(
                    used == name
                        || used == "model"
                        || allowed.trim() == "all"
                        || allowed.split(',').any(|one| one.trim() == used),
                    "{} uses {used}",
                    file.display()
                );
            }
            assert!(name == "k8s" || !code.contains("kube::"), "{} names kube", file.display());
        }
    }
}
