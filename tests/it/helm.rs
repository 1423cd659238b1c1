//! Helm reads back exactly the strings that the rows hold.

use std::process::Command;

use serde_json::{Map, Value, json};

use crate::support::{World, quoted, require_program, run};

#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    // Booleans and nulls in YAML 1.1.
    "no", "No", "NO", "yes", "y", "Y", "n", "N", "on", "Off", "true", "False", "null", "Null", "~", "",
    // Numbers and dates.
    "0362525", "72225e2", "1.10", "1_000", "0x1f", "0o17", "0b11", "1e3", "+1", "-0", ".5", ".inf",
    ".NaN", "12:30:45", "2024-01-01", "2024-01-01T00:00:00Z", "9007199254740993",
    // Syntax.
    "<<", "=", "-", "- a", "---", "...", "?", "a: b", "a:", "a #b", "#a", "&a", "*a", "!a", "!!str",
    "%a", "@a", "`a", "|", ">", "[a]", "{a}", "a, b", "'", "\"", "\\", "\\n", "a.b", "{{ .Values }}",
    // White space and characters that a parser folds or refuses.
    " ", " a", "a ", "a\nb", "a\n", "\t", "\r\n", "\u{1}", "\u{1b}", "\u{7f}", "\u{85}", "\u{9f}",
    "\u{a0}", "\u{2028}", "\u{2029}", "\u{feff}", "\u{fffd}", "\u{fffe}", "é", "日本語", "😀",
];

/// What a chart sees in `.Values`, given one of the remote's files.
fn values_in_helm(world: &World, helm: &std::path::Path, path: &str) -> Value {
    world.write("chart/Chart.yaml", "apiVersion: v2\nname: echo\nversion: 1.0.0\n");
    // As hex, since Helm parses its own output as YAML once more.
    world.write(
        "chart/templates/echo.yaml",
        r#"hex: x{{ .Values | toJson | printf "%x" }}"#,
    );
    let values = world.write("values.yaml", &world.remote.file(path));
    let mut template = Command::new(helm);
    template.current_dir(&*world.home).env_clear().env("HOME", &*world.home);
    let output = run(template.args(["template", "chart", "--values", &values]));
    let hex = output.success().stdout.split_once("hex: x").unwrap().1.trim();
    let byte_at = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    serde_json::from_slice(&Vec::from_iter((0..hex.len()).step_by(2).map(byte_at))).unwrap()
}

#[test]
fn helm_reads_awkward_strings_back_as_keys_and_as_values() {
    const BATCH: &str = "clusters/cluster-0/batch-0-values.yaml";
    let Some(helm) = require_program("helm") else {
        return;
    };
    // YAML allows a key on one line 1,024 characters.
    let long = "long ".repeat(300);
    let strings = [AWKWARD, &[&long]].concat();
    let map: Map<_, _> = strings.iter().map(|&text| (text.to_owned(), json!(text))).collect();
    let expected = json!({ "map": map, "list": strings });
    let world = World::migrated();
    world.db.add_tenant("acme");
    let overrides = json!({ "awkward": expected }).to_string();
    world
        .db
        .update_instance("acme", &format!("overrides = {}", quoted(&overrides)));

    world.render();

    assert_eq!(
        values_in_helm(&world, &helm, BATCH)["tenants"]["acme"]["awkward"],
        expected
    );
    assert_eq!(json!(world.remote.tenant("acme").entry["awkward"]), expected);
    world.render();
    assert_eq!(world.remote.commits().len(), 1, "our own reader agrees");
}

#[test]
fn helm_reads_awkward_tenant_ids_back_from_both_files() {
    let Some(helm) = require_program("helm") else {
        return;
    };
    let is_id = |text: &&str| !text.is_empty() && !text.chars().any(char::is_control);
    let mut ids: Vec<_> = AWKWARD.iter().copied().filter(is_id).collect();
    ids.sort_unstable();
    let mut world = World::migrated();
    let query = format!(
        "select tenant, 'no' as cluster, 0 as batch, 'namespace-' || n as namespace
         from json_array_elements_text({}) with ordinality as ids (tenant, n)",
        quoted(&json!(ids).to_string())
    );
    world.set("source.query", &query);

    world.render();

    for path in ["clusters/no/batch-0-values.yaml", "clusters/no/networking-values.yaml"] {
        let values = values_in_helm(&world, &helm, path);
        assert_eq!(values["cluster"], "no");
        assert_eq!(Vec::from_iter(values["tenants"].as_object().unwrap().keys()), ids);
    }
}
