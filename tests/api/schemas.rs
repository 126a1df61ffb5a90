use std::path::Path;

use optgauntlet::bindings::Snapshot;
use optgauntlet::{Certificate, Counterexample, DefectFile, Proof};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

fn allow_spelt_numbers(schema: &mut Schema) {
    if schema.get("format") == Some(&json!("double")) {
        let nullable = schema.get("type").is_some_and(Value::is_array);
        let types = &["number", "string", "null"][..2 + usize::from(nullable)];
        schema.insert("type".to_owned(), json!(types));
        schema.insert("pattern".to_owned(), json!("^(-?inf|nan)$"));
    }
    schema.remove("format");
}

/// Files of format 1 from before these fields were added must fit the schemas too.
fn allow_older_files(schema: &mut Schema) {
    const ADDED: [&str; 16] = [
        "also",
        "in_framework",
        "habits",
        "margins",
        "strengths",
        "weaknesses",
        "under_stress",
        "largest_gradient",
        "partial",
        "unfinished",
        "identity",
        "check",
        "training",
        "standing",
        "scope",
        "worst_steps_to_recover",
    ];
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !ADDED.iter().any(|added| name == added));
    }
}

fn check<T: JsonSchema>(name: &str, settings: SchemaSettings) {
    let generator = settings
        .with_transform(RecursiveTransform(allow_spelt_numbers))
        .with_transform(RecursiveTransform(allow_older_files));
    let schema = generator.into_generator().into_root_schema_for::<T>().to_value();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("docs/schemas/{name}.json"));
    if std::env::var_os("OPTGAUNTLET_UPDATE").is_some() {
        std::fs::write(&path, format!("{schema:#}\n")).unwrap();
    }
    let published: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(published == schema, "run OPTGAUNTLET_UPDATE=1 cargo test schemas");
}

#[test]
fn the_published_schemas_are_those_of_the_types() {
    check::<Counterexample>("counterexample", SchemaSettings::default());
    check::<DefectFile>("defect", SchemaSettings::default());
    check::<Snapshot>("snapshot", SchemaSettings::default());
    check::<Proof>("proof", SchemaSettings::default());
    check::<Certificate>("certificate", SchemaSettings::default().for_serialize());
}
