//! Converts JSON and JSON Lines into the rows of a table.

use serde_json::Value;

use super::file_index::FileIndex;

/// The scalar fields of one JSON value, each with its key. A map's own keys have the empty key.
type FlatRecord = Vec<(String, String)>;

/// Returns a header row of keys, then one row per record.
pub(super) fn parse_rows(text: &str, index: &FileIndex) -> serde_json::Result<Vec<Vec<String>>> {
    let mut records = Vec::new();
    for value in serde_json::Deserializer::from_str(text).into_iter() {
        collect_records(&value?, index, &mut records);
    }
    let mut header: Vec<String> = Vec::new();
    let mut rows = vec![Vec::new()];
    for record in records {
        let mut row = Vec::new();
        for (key, value) in record {
            let column = header.iter().position(|known| *known == key).unwrap_or_else(|| {
                header.push(key);
                header.len() - 1
            });
            row.resize(row.len().max(column + 1), String::new());
            row[column] = value;
        }
        rows.push(row);
    }
    rows[0] = header;
    Ok(rows)
}

/// Returns the scalars in `value`. A nested one takes its innermost key.
pub(super) fn flatten_value(key: &str, value: &Value) -> FlatRecord {
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => vec![(key.into(), text.clone())],
        Value::Bool(_) | Value::Number(_) => vec![(key.into(), value.to_string())],
        Value::Object(fields) => fields.iter().flat_map(|(k, v)| flatten_value(k, v)).collect(),
        Value::Array(items) if items.len() == 1 => flatten_value(key, &items[0]),
        Value::Array(_) => Vec::new(),
    }
}

/// Finds the records at any depth: maps between names and answers, objects, and arrays of cells.
fn collect_records(value: &Value, index: &FileIndex, records: &mut Vec<FlatRecord>) {
    let is_name = |text: &str| index.find_image(text).is_some();
    let is_name_value = |value: &Value| value.as_str().is_some_and(is_name);
    match value {
        Value::Array(items) if items.iter().any(|item| item.is_array() || item.is_object()) => {
            items.iter().for_each(|item| collect_records(item, index, records));
        }
        // A longer array is a list of names, not a row.
        Value::Array(cells) if cells.iter().filter(|cell| is_name_value(cell)).count() <= 2 => {
            let fields =
                (1..).zip(cells).flat_map(|(n, cell)| flatten_value(&format!("#{n}"), cell));
            records.push(fields.collect());
        }
        Value::Object(fields) => {
            let name_value_count = fields.values().filter(|value| is_name_value(value)).count();
            if fields.keys().any(|key| is_name(key)) || name_value_count > 2 {
                for (key, value) in fields {
                    let mut record = vec![(String::new(), key.clone())];
                    record.extend(flatten_value("value", value));
                    records.push(record);
                }
            } else if name_value_count > 0 || !fields.values().any(is_collection) {
                records.push(flatten_value("", value));
            } else {
                fields.values().for_each(|value| collect_records(value, index, records));
            }
        }
        _ => {}
    }
}

/// Whether `value` can hold several records.
fn is_collection(value: &Value) -> bool {
    value.is_array() || value.as_object().is_some_and(|fields| fields.len() > 8)
}
