//! Checks a call and its answer against the OpenAPI description that GitHub publishes.
//!
//! It is stricter in one way: a field that is not described is an error, so that a misspelt one is found.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use jsonschema::Validator;
use serde_json::{Map, Value, json};

use super::api::{Answer, Call};
use crate::support::{require_program, run};

pub struct Description {
    document: Value,
    /// By the text of the schema, before its references are followed.
    validators: Mutex<BTreeMap<String, Arc<Validator>>>,
}

impl Description {
    /// None after saying that the test is skipped.
    #[track_caller]
    pub fn shared() -> Option<&'static Self> {
        static SHARED: OnceLock<Description> = OnceLock::new();
        let program = require_program("github-openapi")?;
        Some(SHARED.get_or_init(|| {
            let path = run(&mut Command::new(program)).success().stdout.clone();
            Self {
                document: serde_json::from_str(&std::fs::read_to_string(path.trim()).unwrap()).unwrap(),
                validators: Mutex::default(),
            }
        }))
    }

    pub fn check_call(&self, call: &Call) -> Result<(), String> {
        let operation = self.operation(call)?;
        let parameters = operation["parameters"].as_array().into_iter().flatten();
        let parameters: Vec<_> = parameters.map(|parameter| self.follow(parameter)).collect();
        for (name, text) in &call.query {
            let parameter = parameters.iter().find(|it| it["in"] == "query" && it["name"] == *name);
            let schema = &parameter.ok_or(format!("there is no parameter {name}"))?["schema"];
            let value = match text.parse::<i64>() {
                Ok(number) if schema["type"] == "integer" => json!(number),
                _ => json!(text),
            };
            self.validate(schema, &value)?;
        }
        match operation.get("requestBody") {
            Some(body) => self.validate(&body["content"]["application/json"]["schema"], &call.body),
            None if call.body.is_null() => Ok(()),
            None => Err("it takes no body".into()),
        }
    }

    pub fn check_answer(&self, call: &Call, answer: &Answer) -> Result<(), String> {
        let response = self.operation(call)?["responses"].get(answer.status.to_string());
        let response = self.follow(response.ok_or(format!("it never answers {}", answer.status))?);
        self.validate(&response["content"]["application/json"]["schema"], &answer.body)
    }

    fn operation(&self, call: &Call) -> Result<&Value, String> {
        let segments = call.segments();
        let fits = |template: &str| {
            let parts: Vec<_> = template.split('/').skip(1).collect();
            let fits = |(part, segment): (&&str, &String)| part.starts_with('{') || part == segment;
            parts.len() == segments.len() && parts.iter().zip(&segments).all(fits)
        };
        let paths = self.document["paths"].as_object().unwrap().iter();
        let found = paths
            .filter(|(template, _)| fits(template))
            .min_by_key(|(template, _)| template.matches('{').count());
        let operation = found.and_then(|(_, path)| path.get(call.method.to_lowercase()));
        operation.ok_or("there is no such operation".into())
    }

    fn follow<'a>(&'a self, value: &'a Value) -> &'a Value {
        match value["$ref"].as_str() {
            Some(reference) => self.follow(self.document.pointer(&reference[1..]).unwrap()),
            None => value,
        }
    }

    fn validate(&self, schema: &Value, value: &Value) -> Result<(), String> {
        let compile = || Arc::new(jsonschema::draft4::new(&self.to_json_schema(schema, true)).unwrap());
        let mut validators = self.validators.lock().unwrap();
        let validator = Arc::clone(validators.entry(schema.to_string()).or_insert_with(compile));
        drop(validators);
        let outcome = validator.validate(value);
        outcome.map_err(|error| format!("at '{}': {error}", error.instance_path()))
    }

    /// OpenAPI 3.0 has its own `nullable`. A part of an `allOf` is not whole, so it must let other fields through.
    fn to_json_schema(&self, schema: &Value, is_whole: bool) -> Value {
        let schema = self.follow(schema);
        let mut converted = Map::new();
        for (keyword, value) in schema.as_object().unwrap() {
            let value = match keyword.as_str() {
                "nullable" | "description" | "title" | "example" | "default" => continue,
                "items" => self.to_json_schema(value, true),
                "additionalProperties" if value.is_object() => self.to_json_schema(value, true),
                "oneOf" | "anyOf" | "allOf" => {
                    let parts = value.as_array().unwrap().iter();
                    parts
                        .map(|part| self.to_json_schema(part, is_whole && keyword != "allOf"))
                        .collect()
                }
                "properties" => {
                    let fields = value.as_object().unwrap().iter();
                    fields
                        .map(|(name, field)| (name, self.to_json_schema(field, true)))
                        .collect()
                }
                _ => value.clone(),
            };
            converted.insert(keyword.clone(), value);
        }
        if is_whole && converted.contains_key("properties") {
            converted.entry("additionalProperties").or_insert(false.into());
        }
        if schema["nullable"] == true {
            return json!({"anyOf": [{"type": "null"}, converted]});
        }
        converted.into()
    }
}

#[test]
fn the_check_finds_wrong_calls_and_wrong_answers() {
    let Some(description) = Description::shared() else {
        return;
    };
    let call = |method: &str, path: &str, query: &[(&str, &str)], body: Value| Call {
        at: std::time::Instant::now(),
        method: method.to_owned(),
        path: format!("/api/v3/repos/o/r{path}"),
        query: query.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        body,
    };
    let merge = call("PUT", "/pulls/1/merge", &[], json!({"merge_method": "squash"}));
    assert_eq!(description.check_call(&merge), Ok(()));
    for wrong in [
        call("POST", "/pulls/1/merge", &[], json!({})),
        call("PUT", "/pulls/1/merge", &[], json!({"merge_method": "fast-forward"})),
        call("PUT", "/pulls/1/merge", &[], json!({"head_sha": "abc"})),
        call("POST", "/pulls", &[], json!({"title": "No head", "base": "main"})),
        call("GET", "/pulls", &[("state", "opened")], Value::Null),
        call("GET", "/pulls", &[("limit", "50")], Value::Null),
    ] {
        assert!(description.check_call(&wrong).is_err(), "{wrong:?}");
    }

    let check = |status, body| description.check_answer(&merge, &Answer::new(status, body));
    assert_eq!(check(200, json!({"sha": "abc", "merged": true, "message": ""})), Ok(()));
    assert!(check(201, json!({"sha": "abc", "merged": true, "message": ""})).is_err());
    assert!(check(200, json!({"sha": null, "merged": true, "message": ""})).is_err());
    assert!(check(200, json!({"merged": true, "message": ""})).is_err());
}
