//! The fields of a `siteverify` call: from its query, and from a form, multipart or JSON body.
//!
//! Many back ends paste the visitor's response into a query, a form or JSON without escaping it.
//! The visitor can then add fields after it, so their order and their repeats both matter.

use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt;

use axum::extract::Request;
use axum::http::header;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::Value;

use super::response::VerifyError;
use crate::config::LimitsConfig;
use crate::http::body::read_body;

/// Empty fields count as missing, and unknown ones are ignored.
#[derive(Default)]
pub(crate) struct VerifyFields {
    pub secret: Option<String>,
    pub response: Option<String>,
    pub sitekey: Option<String>,
    pub idempotency_key: Option<String>,
    pub require: Option<String>,
    /// Whether the key came after a field that may hold a visitor's text.
    pub is_key_injectable: bool,
}

type FieldPair<'a> = (Cow<'a, str>, Cow<'a, str>);

impl VerifyFields {
    pub(super) async fn from_request(
        request: Request,
        limits: &LimitsConfig,
    ) -> Result<Self, VerifyError> {
        let (head, body) = request.into_parts();
        let body = read_body(body, limits).await.map_err(|_| VerifyError::BadRequest)?;
        let query = head.uri.query().unwrap_or_default();
        if query.len() > limits.max_body_bytes() {
            return Err(VerifyError::BadRequest);
        }
        let mut fields = Self::default();
        fields.add_in_order(form_urlencoded::parse(query.as_bytes()))?;

        let content_type =
            head.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let content_type = content_type.unwrap_or_default();
        if content_type.contains("boundary")
            && let Ok(boundary) = multer::parse_boundary(content_type)
        {
            fields.add_multipart(body, boundary).await?;
        } else if body.trim_ascii_start().starts_with(b"{") {
            // Detected by content, because hand-written callers often label JSON as a form, or the reverse.
            fields.add_in_order(parse_json_pairs(&body).map_err(|_| VerifyError::BadRequest)?)?;
        } else {
            fields.add_in_order(form_urlencoded::parse(&body))?;
        }
        Ok(fields)
    }

    fn add_in_order<'a>(
        &mut self,
        pairs: impl IntoIterator<Item = FieldPair<'a>>,
    ) -> Result<(), VerifyError> {
        let mut follows_visitor_text = false;
        for (name, value) in pairs {
            match &*name {
                "secret" | "sitekey" | "require" => {}
                "idempotency_key" => self.is_key_injectable |= follows_visitor_text,
                // Not only `response`: `remoteip` often comes from a header that the visitor wrote.
                _ => follows_visitor_text = true,
            }
            self.set_field(&name, &value)?;
        }
        Ok(())
    }

    /// A visitor does not know the boundary, and so cannot add a part.
    async fn add_multipart(&mut self, body: Vec<u8>, boundary: String) -> Result<(), VerifyError> {
        let body = futures_util::stream::iter([Ok::<_, Infallible>(body)]);
        let mut parts = multer::Multipart::new(body, boundary);
        while let Some(part) = parts.next_field().await.map_err(|_| VerifyError::BadRequest)? {
            let name = part.name().unwrap_or_default().to_owned();
            let value = part.bytes().await.map_err(|_| VerifyError::BadRequest)?;
            self.set_field(&name, &String::from_utf8_lossy(&value))?;
        }
        Ok(())
    }

    /// Two values for one field are rejected, or a second `secret` could name the visitor's own site.
    fn set_field(&mut self, name: &str, value: &str) -> Result<(), VerifyError> {
        let field = match name {
            "secret" => &mut self.secret,
            "response" => &mut self.response,
            "sitekey" => &mut self.sitekey,
            "idempotency_key" => &mut self.idempotency_key,
            "require" => &mut self.require,
            _ => return Ok(()),
        };
        let value = value.trim();
        let is_consistent = value.is_empty() || field.get_or_insert_with(|| value.into()) == value;
        is_consistent.then_some(()).ok_or(VerifyError::BadRequest)
    }
}

/// An object's members as written, where a map would sort them and keep only the last of a name.
/// A value that is no string counts as empty.
fn parse_json_pairs(json: &[u8]) -> serde_json::Result<Vec<FieldPair<'static>>> {
    struct MemberVisitor;

    impl<'de> Visitor<'de> for MemberVisitor {
        type Value = Vec<FieldPair<'static>>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut pairs = Vec::new();
            while let Some((name, value)) = map.next_entry::<String, Value>()? {
                let text = if let Value::String(text) = value { text } else { String::new() };
                pairs.push((name.into(), text.into()));
            }
            Ok(pairs)
        }
    }

    let mut reader = serde_json::Deserializer::from_slice(json);
    let pairs = reader.deserialize_map(MemberVisitor)?;
    reader.end().map(|()| pairs)
}
