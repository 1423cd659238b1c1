//! konfigure's own tests and example.

use std::fs::read_to_string;
use std::path::Path;

use serde_json::Value;

use super::{Config, assert_refused, raw};
use crate::support::{Invocation, require_cases};

fn cases(folder: &Path) -> Vec<Value> {
    let cases: Vec<Value> = serde_json::from_str(&read_to_string(folder.join("cases.json")).unwrap()).unwrap();
    assert!(!cases.is_empty());
    cases
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn check(case: &Value, folder: &Path, root: &Path, expected: impl FnOnce() -> String) {
    let variables = case["variables"].as_object().into_iter().flatten();
    let variables: Vec<_> = variables
        .map(|(name, value)| format!("--variable={name}={}", text(value)))
        .collect();
    let mut words = vec!["layers", "render", "--raw", "--schema", text(&case["schema"])];
    words.extend(
        ["--dir", root.to_str().unwrap()]
            .into_iter()
            .chain(variables.iter().map(String::as_str)),
    );
    let output = Invocation::new(folder, &words).run();
    let error = &case["expected_error"];
    match error["kind"].as_str() {
        None => assert_eq!(output.success().stdout, expected(), "{}", case["id"]),
        Some("missing-key") => assert_refused(&output, "there is no key"),
        Some(_) => assert_refused(&output, text(&error["upstream_substring"])),
    }
}

#[test]
fn konfigures_test_cases_give_the_same_bytes() {
    let Some(folder) = require_cases("konfigure-render") else {
        return;
    };
    for case in cases(&folder) {
        let bundle = read_to_string(folder.join(text(&case["bundle"]))).unwrap();
        let config = bundle
            .replace("\n---\n", "\n\0")
            .split('\0')
            .fold(Config::new(&[]), |config, part| {
                let part: Value = serde_yaml::from_str(part).unwrap();
                config.with(text(&part["path"]), part["data"].as_str().unwrap_or_default())
            });
        let expected = &case["expected"];
        check(&case, &folder, &config.0, || {
            raw(text(&expected["configmap"]), text(&expected["secret"]))
        });
    }
}

#[test]
fn konfigures_example_gives_the_same_bytes() {
    let Some(folder) = require_cases("konfigure-example") else {
        return;
    };
    for case in cases(&folder) {
        let expected = || read_to_string(folder.join(text(&case["expected_raw_stdout"]))).unwrap();
        check(&case, &folder, Path::new(text(&case["dir"])), expected);
    }
}
