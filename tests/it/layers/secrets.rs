//! SOPS with a fresh age key, and errors that keep a secret.

use std::process::Command;

use super::{Config, SECRET, assert_refused, raw};
use crate::support::{Scratch, assert_lacks, require_program, run};

#[test]
fn sops_files_are_decrypted_on_the_secret_side_only() {
    let (Some(sops), Some(keygen)) = (require_program("sops"), require_program("age-keygen")) else {
        return;
    };
    let keys = Scratch::default();
    let key_file = keys.join("keys.txt");
    run(Command::new(&keygen).arg("-o").arg(&key_file)).success();
    let recipient = run(Command::new(&keygen).arg("-y").arg(&key_file))
        .success()
        .stdout
        .trim()
        .to_owned();
    let encrypt = |text: &str| {
        let clear = Config::new(&[("clear.yaml", text)]);
        let mut command = Command::new(&sops);
        run(command
            .args(["--encrypt", "--age", &recipient, "clear.yaml"])
            .current_dir(&*clear.0))
        .success()
        .stdout
        .clone()
    };
    let call =
        |config: &Config, flags: &[&str]| config.call(&[&["--raw"], flags].concat()).path(sops.parent().unwrap());
    let with_key = |config: &Config| call(config, &[]).env("SOPS_AGE_KEY_FILE", &key_file).run();

    let values = encrypt("password: hunter2\nempty: ''\n");
    assert_lacks(&values, SECRET);
    let config = Config::new(&[
        ("base/secret.yaml", &format!("\u{feff}{}", values.replace('\n', "\r\n"))),
        ("base/secret.tpl", &encrypt("url: 'db://{{ .password }}{{ .empty }}'")),
        ("base/plain.tpl", "sops: {enabled: true}"),
    ]);
    let expected = raw("sops:\n  enabled: true\n", "url: db://hunter2\n");
    assert_eq!(with_key(&config).success().stdout, expected);
    assert_eq!(
        call(&config, &["--sops-keys-dir", keys.to_str().unwrap()])
            .run()
            .success()
            .stdout,
        expected
    );

    let unused = Config::new(&[("dev/secret.yaml", &values)]);
    assert_refused(
        &call(&unused, &[]).run(),
        "layer stage, dev/secret.yaml: sops cannot decrypt it: no key fits",
    );
    assert_refused(&call(&unused, &[]).env("PATH", &*keys).run(), "install sops");
    for (path, text, words) in [
        (
            "dev/secret.yaml",
            values.split_once('\n').unwrap().1,
            "its MAC does not match",
        ),
        (
            "dev/secret.yaml",
            &format!("added: hunter2\n{values}"),
            "changed without sops",
        ),
        (
            "dev/secret.tpl",
            &encrypt("password: 'a{{hunter2}}'"),
            "dev/secret.tpl, line 1: bad syntax",
        ),
        ("dev/values.yaml", &values, "dev/values.yaml: it is encrypted with SOPS"),
        ("dev/plain.tpl", &values, "dev/plain.tpl: it is encrypted with SOPS"),
        (
            "dev/secret-patch.yaml",
            &values,
            "dev/secret-patch.yaml: it is encrypted with SOPS",
        ),
    ] {
        assert_refused(&with_key(&Config::new(&[(path, text)])), words);
    }
}

#[test]
fn secret_values_reach_the_config_map_only_when_asked_for() {
    let config = Config::new(&[("base/secret.yaml", "a: hunter2"), ("base/plain.tpl", "a: {{ .a }}")])
        .edit_schema("ConfigMapsInLayerOrder", "SecretsInLayerOrder");
    config.refuses("pass --allow-secrets-in-config-map");
    let allowed = |config: &Config| config.raw(&["--allow-secrets-in-config-map"]);
    assert_eq!(allowed(&config).success().stdout, raw("a: hunter2\n", ""));
    assert_refused(&allowed(&config.with("base/plain.tpl", "{{ fail .a }}")), "gave up");
}

#[test]
fn no_error_or_warning_shows_a_secret() {
    let actions = [
        "fail .p",
        "required .p nil",
        "include .p .",
        "include \"fail\" .",
        ".p.x",
        "index . .p",
        "index .l .p",
        "index .p .p",
        "slice .p .p",
        "slice .p 99",
        "call .p",
        ".p 1",
        "len .none",
        "lt .p 1",
        "regexMatch (print \"(\" .p) .p",
        "semverCompare .p .p",
        "fromJson .p",
        "fromYaml (print \"*\" .p)",
        "b64dec .p",
        "range .p }}{{ end",
    ];
    let outputs = [
        "{{ .p }}",
        "a: *{{ .p }}",
        "a: !{{ .p }}!x 1",
        "a: \"\\{{ .p }}\"",
        "a: {{ .p }}: b",
        "%{{ .p }}",
    ];
    let config = Config::new(&[
        ("base/secret.yaml", "{p: hunter2, l: [1], none: null}"),
        ("shared/fail.tpl", "{{ fail .p }}"),
    ]);
    let templates = actions
        .map(|action| format!("a: {{{{ {action} }}}}"))
        .into_iter()
        .chain(outputs.map(str::to_owned));
    let config = templates.fold(config, |config, template| {
        let config = config.with("base/secret.tpl", template);
        config.refuses("base/secret.tpl");
        config
    });
    let config = config.with("base/secret.tpl", "{{ .p }}: 1\n{{ .p }}: 2\na: {{ .p }}");
    assert_lacks(&config.raw(&[]).success().says("appears twice").stderr, SECRET);
    let config = config.with("dev/secret-patch.yaml", "[{op: test, path: /a, value: hunter2!}]");
    config.refuses("has another value");
    config
        .with("base/secret.yaml", "a: 1\nb: *hunter2")
        .refuses("base/secret.yaml, line 2: it is not valid YAML");
}
