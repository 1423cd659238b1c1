//! The flags, and what is printed.

use std::process::Command;

use super::{Config, assert_refused};
use crate::support::{require_program, run};

fn config() -> Config {
    Config::new(&[
        ("base/plain.tpl", "image: {name: app, tag: old}\nports: [80]"),
        ("dev/plain.tpl", "image: {tag: new}"),
        ("dev/patch.yaml", "[{op: add, path: /ports/-, value: 443}]"),
        ("base/secret.tpl", "image: {token: hunter2}"),
    ])
}

#[test]
fn both_sides_are_wrapped_unless_raw() {
    let expected = "---
apiVersion: v1
data:
  configmap-values.yaml: |
    image:
      name: app
      tag: new
    ports:
      - 80
      - 443
kind: ConfigMap
metadata:
  name: app
  namespace: default

---
apiVersion: v1
data:
  secret-values.yaml: aW1hZ2U6CiAgdG9rZW46IGh1bnRlcjIK
kind: Secret
metadata:
  name: app
  namespace: default

";
    assert_eq!(
        config()
            .call(&["--name", "app", "--verbose", "--raw=false"])
            .run()
            .success()
            .stdout,
        expected
    );

    let flags = [
        "--name=1",
        "--namespace=ns",
        "--config-map-data-key=c",
        "--secret-data-key=s",
    ];
    let empty = |key, kind| {
        format!(
            "---\napiVersion: v1\ndata:\n  {key}: \"\"\nkind: {kind}\nmetadata:\n  name: \"1\"\n  namespace: ns\n\n"
        )
    };
    assert_eq!(
        Config::new(&[]).call(&flags).run().success().stdout,
        empty("c", "ConfigMap") + &empty("s", "Secret")
    );
}

#[test]
fn wrong_usage_exits_with_1_as_in_konfigure() {
    let config = config();
    for (flags, words) in [
        (&[][..], "--name must not be empty"),
        (
            &["--name=a", "--secret-data-key="],
            "--secret-data-key must not be empty",
        ),
        (&["--raw", "--sops-keys-source=kubernetes"], "local"),
        (&["--raw", "--schema=gone.yaml"], "--schema: cannot read gone.yaml"),
        (&["--raw", "--dir=gone"], "no such folder"),
        (&["--nonsense"], "--nonsense"),
    ] {
        assert_refused(&config.call(flags).run(), words);
    }
}

#[test]
fn explain_names_the_layer_and_shows_no_value() {
    let config = config();
    let explain = |key| config.call(&["--explain", key]).run();
    let image = "configMap image.name: layer base, base/plain.tpl\nconfigMap image.tag: layer stage, dev/plain.tpl\n\
                 secret image.token: layer base, base/secret.tpl\n";
    assert_eq!(explain("image").success().stdout, image);
    assert_eq!(
        explain("ports[1]").success().stdout,
        "configMap ports: layer stage, dev/patch.yaml\n"
    );
    assert_eq!(explain(".").success().stdout.lines().count(), 4);
    assert_refused(&explain("image.tga"), "did you mean image.tag?");
}

/// Helm's `toYaml` is go-yaml, with the dashes level with their key.
#[test]
fn the_style_that_we_are_held_to_is_go_yamls() {
    let Some(helm) = require_program("helm") else { return };
    let settled = include_str!("../../golden/go-style.yaml");
    let chart = Config::new(&[
        ("Chart.yaml", "apiVersion: v2\nname: style\nversion: 1.0.0\n"),
        ("values.yaml", settled),
        ("templates/all.yaml", "{{ toYaml .Values }}"),
    ]);
    let output = run(Command::new(helm).arg("template").arg(&*chart.0));
    // Helm takes every number through a float, so the longest lose digits there.
    let lines = |text: &str| -> Vec<String> {
        let is_long_number = |line: &&str| line.len() > 16 && line[2..].bytes().all(|b| b.is_ascii_digit());
        let lines = text
            .lines()
            .map(str::trim)
            .filter(|line| !is_long_number(line) && !line.contains("e+19"));
        lines.skip_while(|line| *line != "blocks:").map(str::to_owned).collect()
    };
    assert_eq!(lines(&output.success().stdout), lines(settled));
}
