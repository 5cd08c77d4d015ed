//! Reads the part of TensorFlow Lite's format that MediaPipe's hand models use.

mod error;
mod importer;
mod operators;
mod schema;
mod tensors;
#[cfg(test)]
mod tests;

pub use self::error::ModelError;
use self::importer::{GraphImporter, OperatorCall};
use self::operators::OPERATORS;
use super::graph::Graph;

pub(super) fn read_graph(bytes: &[u8]) -> Result<Graph, ModelError> {
    if bytes.get(4..8) != Some(b"TFL3") {
        return Err(ModelError::NotTflite);
    }
    import_graph(flatbuffers::root::<schema::Model>(bytes)?)
}

/// Imports the operators of the first subgraph in order.
fn import_graph(model: schema::Model) -> Result<Graph, ModelError> {
    let graph = model.subgraphs().and_then(|graphs| graphs.iter().next());
    let graph = graph.ok_or_else(|| ModelError::Graph("is missing".into()))?;
    let mut importer = GraphImporter::new(model, graph).map_err(ModelError::Graph)?;
    let codes = model.operator_codes().unwrap_or_default();
    for (index, operator) in graph.operators().unwrap_or_default().iter().enumerate() {
        let code = codes.iter().nth(operator.code_index().unwrap_or(0) as usize);
        // Old files fill only the narrow field; new ones saturate it.
        let code = code.map(|c| c.code().unwrap_or(0).max(c.deprecated_code().unwrap_or(0).into()));
        let &(_, name, read) =
            (OPERATORS.iter().find(|known| Some(known.0) == code)).ok_or_else(|| {
                ModelError::Operator {
                    index,
                    name: "unknown",
                    reason: format!("has unsupported builtin code {}", code.unwrap_or(-1)),
                }
            })?;
        OperatorCall::new(operator)
            .and_then(|call| {
                let value = read(&mut importer, &call)?;
                importer.define_tensor(call.output, value)
            })
            .map_err(|reason| ModelError::Operator { index, name, reason })?;
    }
    let outputs =
        graph.outputs().unwrap_or_default().iter().map(|id| importer.get_flattened_nodes(id));
    let outputs = outputs.collect::<Result<_, _>>().map_err(ModelError::Graph)?;
    Ok(Graph { input: importer.input.1, nodes: importer.nodes, outputs })
}
