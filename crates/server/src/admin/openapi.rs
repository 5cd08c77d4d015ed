//! Builds the API's routes and its OpenAPI description from one list of operations.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::{Method, StatusCode};
use axum::routing::{MethodFilter, on};
use axum::{Json, Router};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::error::AdminError;
use crate::state::AppState;

/// The result of every handler.
pub(super) type ApiResult<T> = Result<Json<T>, AdminError>;

pub(super) struct ApiBuilder {
    router: Router<Arc<AppState>>,
    paths: Value,
    request_schemas: SchemaGenerator,
    response_schemas: SchemaGenerator,
}

pub(super) struct ApiOperation {
    pub id: &'static str,
    pub summary: &'static str,
    pub method: Method,
    pub path: &'static str,
}

impl ApiBuilder {
    pub(super) fn new() -> Self {
        let mut settings = SchemaSettings::draft2020_12();
        settings.definitions_path = "/components/schemas".into();
        Self {
            router: Router::new(),
            paths: json!({}),
            request_schemas: settings.clone().for_deserialize().into_generator(),
            response_schemas: settings.for_serialize().into_generator(),
        }
    }

    /// Routes `operation` to `handler`. `Body` is `()` for an operation without a request body.
    pub(super) fn add_operation<Body: JsonSchema, Output: JsonSchema, Extractors: 'static>(
        mut self,
        operation: ApiOperation,
        handler: impl Handler<Extractors, Arc<AppState>>,
    ) -> Self {
        let ApiOperation { id, summary, method, path } = operation;
        let describe_content = |schema| json!({ "application/json": { "schema": schema } });
        let mut description = json!({
            "operationId": id,
            "summary": summary,
            "responses": { "200": {
                "description": "Success.",
                "content": describe_content(self.response_schemas.subschema_for::<Output>()),
            } },
        });
        let mut errors = vec![
            (StatusCode::UNAUTHORIZED, "The bearer token is missing or wrong."),
            (StatusCode::FORBIDDEN, "The API is off, or the request's host or origin is foreign."),
            (StatusCode::SERVICE_UNAVAILABLE, "The store is unavailable."),
        ];
        let has_body = Body::schema_id() != <()>::schema_id();
        if has_body {
            let content = describe_content(self.request_schemas.subschema_for::<Body>());
            description["requestBody"] = json!({ "required": true, "content": content });
            errors.extend([
                (StatusCode::PAYLOAD_TOO_LARGE, "The body exceeds 2 MB."),
                (StatusCode::UNSUPPORTED_MEDIA_TYPE, "The content type is not application/json."),
                (StatusCode::UNPROCESSABLE_ENTITY, "A field is unknown, missing or invalid."),
            ]);
        }
        if path.contains("{site}") {
            description["parameters"] = json!([{
                "name": "site",
                "in": "path",
                "required": true,
                "description": "The site's name or key.",
                "schema": { "type": "string", "minLength": 1 },
                "example": "shop",
            }]);
            errors.push((StatusCode::NOT_FOUND, "No site has this name or key."));
        } else if has_body {
            errors.push((StatusCode::CONFLICT, "A site has this name already."));
        }
        errors.push((StatusCode::BAD_REQUEST, "The path or the body is malformed."));
        for (status, meaning) in errors {
            let content = describe_content(self.response_schemas.subschema_for::<AdminError>());
            description["responses"][status.as_str()] =
                json!({ "description": meaning, "content": content });
        }
        self.paths[path][method.as_str().to_lowercase()] = description;
        let filter = MethodFilter::try_from(method).expect("the method is a standard one");
        Self { router: self.router.route(path, on(filter, handler)), ..self }
    }

    /// The routes, and their OpenAPI 3.1 document.
    pub(super) fn build(mut self) -> (Router<Arc<AppState>>, Value) {
        let mut schemas = self.request_schemas.take_definitions(true);
        schemas.extend(self.response_schemas.take_definitions(true));
        let document = json!({
            "openapi": "3.1.0",
            "info": { "title": "Gaptcha management API", "version": env!("CARGO_PKG_VERSION") },
            "security": [{ "adminToken": [] }],
            "paths": self.paths,
            "components": {
                "schemas": schemas,
                "securitySchemes": { "adminToken": { "type": "http", "scheme": "bearer" } },
            },
        });
        (self.router, document)
    }
}
