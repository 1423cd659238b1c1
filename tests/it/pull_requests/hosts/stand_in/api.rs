//! A call of either API and its answer, apart from HTTP.

use std::collections::BTreeMap;
use std::time::Instant;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::form_urlencoded;

use super::project::Project;
use crate::support::http::{Reply, Request};

#[derive(Clone, Debug)]
pub struct Call {
    pub at: Instant,
    pub method: String,
    /// As it was sent, without the query.
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// Null if it is not JSON.
    pub body: Value,
}

impl Call {
    pub fn of(request: &Request) -> Self {
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        Self {
            at: Instant::now(),
            method: request.method.clone(),
            path: path.to_owned(),
            query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            body: serde_json::from_slice(&request.body).unwrap_or_default(),
        }
    }

    pub fn is(&self, method: &str, path_ending: &str) -> bool {
        self.method == method && self.path.ends_with(path_ending)
    }

    /// Not git's.
    pub fn is_for_api(&self) -> bool {
        self.path.starts_with("/api/")
    }

    /// The decoded parts of the path, after `/api/v3` or `/api/v4`.
    pub fn segments(&self) -> Vec<String> {
        let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        self.path.split('/').skip(3).map(decode).collect()
    }

    /// A string in the body.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.body[key].as_str()
    }

    /// Whether the query lacks this filter, or has this value for it.
    pub fn admits(&self, filter: &str, value: &str) -> bool {
        self.query.get(filter).is_none_or(|wanted| wanted == value)
    }

    /// The page of `items` that was asked for, with the headers that lead to the next.
    pub fn page(&self, project: &Project, usual_size: usize, items: Vec<Value>) -> Answer {
        let number = |key: &str| self.query.get(key).and_then(|value| value.parse::<usize>().ok());
        let size = number("per_page").unwrap_or(usual_size).min(project.page_limit);
        let page = number("page").unwrap_or(1).max(1);
        let last = items.len().div_ceil(size).max(1);
        let link = |page: usize, relation: &str| {
            let mut query = self.query.clone();
            query.insert("page".into(), page.to_string());
            let query = form_urlencoded::Serializer::new(String::new())
                .extend_pairs(query)
                .finish();
            format!("<{}{}?{query}>; rel=\"{relation}\"", project.origin, self.path)
        };
        let mut links = Vec::new();
        if page > 1 {
            links.push(link(page - 1, "prev"));
        }
        if page < last {
            links.extend([link(page + 1, "next"), link(last, "last")]);
        }
        let answer = Answer::ok(items.into_iter().skip((page - 1) * size).take(size).collect());
        if links.is_empty() {
            answer
        } else {
            answer.with_header("Link", &links.join(", "))
        }
    }
}

pub struct Answer {
    pub status: u16,
    pub body: Value,
    headers: String,
}

impl Answer {
    pub fn new(status: u16, body: Value) -> Self {
        let headers = String::new();
        Self { status, body, headers }
    }

    pub fn ok(body: Value) -> Self {
        Self::new(200, body)
    }

    pub fn refusal(status: u16, message: &str) -> Self {
        Self::new(status, json!({"message": message}))
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn into_reply(self) -> Reply {
        let status = match self.status {
            200 => "200 OK",
            201 => "201 Created",
            307 => "307 Temporary Redirect",
            400 => "400 Bad Request",
            401 => "401 Unauthorized",
            403 => "403 Forbidden",
            404 => "404 Not Found",
            405 => "405 Method Not Allowed",
            409 => "409 Conflict",
            422 => "422 Unprocessable Entity",
            429 => "429 Too Many Requests",
            502 => "502 Bad Gateway",
            other => panic!("no words for the status {other}"),
        };
        let rest = format!("{}Content-Type: application/json\r\n\r\n{}", self.headers, self.body);
        Reply::Send(status, rest.into())
    }
}
