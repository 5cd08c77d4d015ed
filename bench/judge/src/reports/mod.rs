//! The liveness benchmarks. Each prints Markdown tables.

pub(crate) mod appearance;
pub(crate) mod cost;
pub(crate) mod real;
pub(crate) mod reuse;
pub(crate) mod spoofs;
