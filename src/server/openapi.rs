//! `/openapi.json`. The schemas of replies are derived from the types that are serialised.
//!
//! Requests are read field by field, and are OpenAI's, so only what we add to them is described.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use crate::util::strategy::Strategy;
use crate::wire::ErrorBody;
use crate::wire::responses::ResponseEvent;
use crate::wire::responses::socket::SocketError;

const ABOUT: &str = "OpenAI's Responses API for any model, with web search, knowledge bases and citations that can be checked. \
    Requests take the fields and query parameters of OpenAI's API. Whatever fx-proxy adds to a reply is under `fx`.";

type Describe = fn(&mut SchemaGenerator) -> Schema;

pub struct Operation {
    pub method: &'static str,
    pub path: &'static str,
    pub summary: &'static str,
    pub reply: Content,
}

pub enum Content {
    /// With the schema of each server-sent event, if it can be streamed.
    Json(Describe, Option<Describe>),
    WebSocket,
    /// Its media type.
    Other(&'static str),
}

pub fn json<T: JsonSchema>() -> Content {
    Content::Json(SchemaGenerator::subschema_for::<T>, None)
}

pub fn json_or_events<T: JsonSchema, E: JsonSchema>() -> Content {
    Content::Json(SchemaGenerator::subschema_for::<T>, Some(SchemaGenerator::subschema_for::<E>))
}

pub fn document(operations: impl Iterator<Item = Operation>) -> Vec<u8> {
    let settings = SchemaSettings::draft2020_12()
        .for_serialize()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let (mut schemas, mut paths) = (settings.into_generator(), json!({}));
    for operation in operations {
        let path = format!("/v1{}", operation.path.replace('*', ""));
        paths[path][operation.method.to_lowercase()] = describe(&operation, &mut schemas);
    }
    crate::util::json::to_vec(&json!({
        "openapi": "3.1.0",
        "info": {"title": "fx-proxy", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT},

        "security": [{"key": []}, {}],
        "paths": paths,
        "components": {"schemas": schemas.take_definitions(true), "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }))
}

fn describe(Operation { method, path, summary, reply }: &Operation, schemas: &mut SchemaGenerator) -> Value {
    let names = path.split('/').filter_map(|part| Some(part.strip_prefix('{')?.trim_matches(['*', '}'])));
    let parameters =
        names.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
    let error = json!({"description": "A refusal", "content": {"application/json": {"schema": schemas.subschema_for::<ErrorBody>()}}});
    let (status, content) = match reply {
        Content::Json(whole, event) => {
            let mut content = json!({"application/json": {"schema": whole(schemas)}});
            if let Some(event) = event {
                content["text/event-stream"] = json!({"schema": event(schemas)});
            }
            ("200", content)
        }
        Content::WebSocket => {
            let frames = [schemas.subschema_for::<ResponseEvent>(), schemas.subschema_for::<SocketError>()];
            ("101", json!({"application/json": {"schema": {"anyOf": frames}}}))
        }
        Content::Other(media_type) => ("200", json!({*media_type: {}})),
    };
    let mut operation = json!({
        "operationId": format!("{}{}", method.to_lowercase(), path.replace(['{', '*', '}'], "").replace('/', "_")),
        "summary": summary,
        "parameters": Vec::from_iter(parameters),
        "responses": {status: {"description": summary, "content": content}, "default": error},
    });
    if *method == "POST" {
        operation["requestBody"] = json!({"content": request_content(path)});
    }
    operation
}

fn request_content(path: &str) -> Value {
    let mut body = json!({"type": "object"});
    match path {
        "/files" => {
            body["properties"] =
                json!({"file": {"contentMediaType": "application/octet-stream"}, "purpose": {"type": "string"}});
            return json!({"multipart/form-data": {"schema": body}});
        }
        "/responses" | "/chat/completions" => {
            let strategy = json!({"enum": Strategy::CHOICES.map(|(word, _)| word), "description": "Who searches: the model, or fx-proxy"});
            body["properties"] = json!({"model": {"type": "string"}, "stream": {"type": "boolean"}, "fx": {"type": "object", "properties": {"strategy": strategy}}});
        }
        _ => {}
    }
    json!({"application/json": {"schema": body}})
}
