use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn written(map: &Map) -> String {
    let mut out = String::new();
    for (name, value) in map {
        write::member(&mut out, 0, name, value);
    }
    out
}

fn typed(text: &str) -> serde_json::Value {
    read(text, Scalars::Typed).unwrap().to_json()
}

fn strings() -> impl Strategy<Value = String> {
    let awkward = [
        "",
        "no",
        "Y",
        "0362525",
        "72225e2",
        "1.10",
        "~",
        "<<",
        "2024-01-01",
        "\u{85}",
        "\u{7f}",
        "\u{feff}",
        "- a",
        "a: b",
        "? a",
        ".inf",
    ];
    prop_oneof![
        8 => any::<String>(),
        8 => "[ -~\\n\\t\\r\\x00]{0,8}",
        8 => "[a-z][a-z0-9._/-]{0,5}",
        8 => prop::sample::select(awkward.to_vec()).prop_map(str::to_owned),
        1 => "[a\u{1f600}]{200,400}",
    ]
}

fn maps() -> impl Strategy<Value = Map> {
    let numbers = "-?[1-9][0-9]{0,12}(\\.[0-9]{1,6})?([eE][+-]?[0-9]{1,2})?";
    let scalars = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        numbers.prop_map(|text| Value::Number(Number::parse(&text).unwrap())),
        strings().prop_map(Value::String),
    ];
    let values = scalars.prop_recursive(5, 30, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::List),
            prop::collection::btree_map(strings(), inner, 0..4).prop_map(Value::Map),
        ]
    });
    prop::collection::btree_map(strings(), values, 1..4)
}

fn count_leaves(map: &Map) -> usize {
    let count = |value: &Value| match value {
        Value::Map(map) if !map.is_empty() => count_leaves(map),
        _ => 1,
    };
    map.values().map(count).sum()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn whatever_is_written_reads_back_the_same(map in maps()) {
        let text = written(&map);
        prop_assert!(text.bytes().all(|b| b == b'\n' || (b' '..=b'~').contains(&b)));
        prop_assert_eq!(write::leaves(&text).len(), count_leaves(&map));
        let value = Value::Map(map);
        prop_assert_eq!(&read(&text, Scalars::Typed).unwrap(), &value);
        // Through serde_yaml's own value type, so that a key that is not a string would show.
        let second: serde_yaml::Value = serde_yaml::from_str(&text).unwrap();
        prop_assert_eq!(second, serde_yaml::to_value(value.to_json()).unwrap());
    }

    #[test]
    fn go_style_reads_back_the_same(map in maps(), is_level: bool) {
        let dashes = if is_level { go_style::Dashes::Level } else { go_style::Dashes::Indented };
        let value = Value::Map(map);
        let text = go_style::document(&value, dashes);
        // Its numbers are normalised, so 1.0 comes back as 1.
        fn as_floats(json: serde_json::Value) -> serde_json::Value {
            match json {
                serde_json::Value::Number(number) => number.as_f64().into(),
                serde_json::Value::Array(items) => items.into_iter().map(as_floats).collect(),
                serde_json::Value::Object(map) => map.into_iter().map(|(key, item)| (key, as_floats(item))).collect(),
                other => other,
            }
        }
        prop_assert_eq!(as_floats(typed(&text)), as_floats(value.to_json()), "{}", &text);
        prop_assert_eq!(as_floats(serde_yaml::from_str(&text).unwrap()), as_floats(value.to_json()), "{}", &text);
    }
}

#[test]
fn go_style_can_keep_dashes_level_with_their_key() {
    let value = read("a: {b: [{c: [1, [2]], d: \"x\\ny\"}]}", Scalars::Typed).unwrap();
    let expected = "a:\n  b:\n  - c:\n    - 1\n    - - 2\n    d: |-\n      x\n      y\n";
    assert_eq!(go_style::document(&value, go_style::Dashes::Level), expected);
}

#[test]
fn numbers_keep_their_digits() {
    let json = r#"{"a": 1.10, "b": 123456789012345678901234567890, "c": 1e5, "d": -0.50E-3, "e": 0}"#;
    let Ok(Value::Map(map)) = Value::from_json(serde_json::from_str(json).unwrap(), 5) else {
        panic!()
    };
    assert_eq!(
        written(&map),
        "a: 1.10\nb: 123456789012345678901234567890\nc: 1.0e+5\nd: -0.50e-3\ne: 0\n"
    );
}

#[test]
fn bare_scalars_read_as_in_helm() {
    assert_eq!(
        typed("[no, on, 0755, 0x1F, 1_000, 089, 2024-01-01, 1:30, ~, '0755', !!str 1, .5, 1.2.3]"),
        serde_json::json!([
            false,
            true,
            493,
            31,
            1000,
            89,
            "2024-01-01",
            "1:30",
            null,
            "0755",
            "1",
            0.5,
            "1.2.3"
        ])
    );
    assert_eq!(
        read("[no, 0755, ~]", Scalars::Text).unwrap().to_json(),
        serde_json::json!(["no", "0755", null])
    );
}

#[test]
fn merge_keys_yield_to_the_maps_own() {
    assert_eq!(
        typed("a: &a {p: 1, q: 1}\nb: {q: 2, <<: *a}")["b"],
        serde_json::json!({"p": 1, "q": 2})
    );
}

#[test]
fn hostile_text_is_refused_with_a_line() {
    let problem = |text: &str| read(text, Scalars::Typed).unwrap_err().to_string();
    assert_eq!(
        problem("a: 1\nb: 2\na: 3"),
        "line 3: the key \"a\" appears twice; keep one"
    );
    assert!(problem("a:\u{a0}1\nb: 2").contains("no-break space"));
    assert!(problem("a: 1\n---\nb: 2").contains("more than one document"));
    assert!(problem(&format!("{}{}", "[".repeat(150), "]".repeat(150))).contains("levels deep"));
    let bomb: String = (1..12)
        .map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)))
        .collect();
    assert!(problem(&format!("a0: &a0 x\n{bomb}")).contains("aliases expand"));
}

#[test]
fn leaves_have_paths() {
    let Value::Map(map) = read("{a: {'b: c': 1, l: [{k: 1, m: 2}, 3]}, z: {}}", Scalars::Typed).unwrap() else {
        panic!()
    };
    let text = written(&map);
    let leaves: Vec<_> = write::leaves(&text)
        .into_iter()
        .map(|leaf| (leaf.path, leaf.text))
        .collect();
    let list = "    - k: 1\n      m: 2\n    - 3\n";
    assert_eq!(
        leaves,
        [
            ("a.\"b: c\"".to_owned(), "1"),
            ("a.l".to_owned(), list),
            ("z".to_owned(), "{}")
        ]
    );
}
