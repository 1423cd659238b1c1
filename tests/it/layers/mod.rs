//! `layers render`, which stands in for `konfigure render`.

mod bad_input;
mod command;
mod public_cases;
mod quirks;
mod secrets;

use crate::support::{Invocation, Output, Scratch, assert_lacks, write_file};

/// Two layers that name every file, and require none.
const SCHEMA: &str = "\
variables:
  - name: stage
    default: dev
layers:
  - id: base
    path: {directory: base}
    values: &values
      configMap: {name: values.yaml}
      secret: {name: secret.yaml}
    templates:
      configMap: {name: plain.tpl, values: {merge: {strategy: ConfigMapsInLayerOrder}}}
      secret: {name: secret.tpl, values: {merge: {strategy: ConfigMapsAndSecretsInLayerOrder}}}
    patches: &patches
      configMap: {name: patch.yaml}
      secret: {name: secret-patch.yaml}
  - id: stage
    path: {directory: << stage >>}
    values: *values
    templates:
      configMap: {name: plain.tpl}
      secret: {name: secret.tpl}
    patches: *patches
includes:
  - function: {name: include}
    path: {directory: shared}
    extension: .tpl
";

/// Stands wherever a value must not show in an error.
const SECRET: &str = "hunter2";

struct Config(Scratch);

impl Config {
    fn new(files: &[(&str, &str)]) -> Self {
        Self(Scratch::default()).with("schema.yaml", SCHEMA).with_all(files)
    }

    fn with(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        write_file(&self.0.join(path), content);
        self
    }

    fn with_all(self, files: &[(&str, &str)]) -> Self {
        files.iter().fold(self, |config, (path, text)| config.with(path, text))
    }

    /// Replaces the first `from` in the usual schema.
    #[track_caller]
    fn edit_schema(self, from: &str, to: &str) -> Self {
        assert!(SCHEMA.contains(from), "{from}");
        self.with("schema.yaml", SCHEMA.replacen(from, to, 1))
    }

    fn call(&self, flags: &[&str]) -> Invocation {
        Invocation::new(
            &self.0,
            &[&["layers", "render", "--schema", "schema.yaml"], flags].concat(),
        )
    }

    #[track_caller]
    fn raw(&self, flags: &[&str]) -> Output {
        self.call(&[&["--raw"], flags].concat()).run()
    }

    #[track_caller]
    fn gives(&self, config_map: &str) {
        assert_eq!(self.raw(&[]).success().stdout, raw(config_map, ""));
    }

    #[track_caller]
    fn refuses(&self, words: &str) {
        assert_refused(&self.raw(&[]), words);
    }
}

fn raw(config_map: &str, secret: &str) -> String {
    format!("---\n{config_map}\n---\n{secret}\n")
}

#[track_caller]
fn assert_refused(output: &Output, words: &str) {
    assert_eq!(output.exits(1).says("Error: ").says(words).stdout, "");
    assert_lacks(&output.stderr, SECRET);
}
