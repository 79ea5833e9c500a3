//! Tests on public schemas and AsyncAPI documents, in the folder that `LEVERET_CORPUS` names.
