//! Finds the component in an artifact's manifest.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::reference::is_digest;

/// An index is asked for too, or a registry would say that its tag does not exist.
pub(super) const MEDIA_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.oci.image.index.v1+json";

#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    layers: Vec<Layer>,
    manifests: Option<IgnoredAny>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Layer {
    pub(super) digest: String,
    pub(super) size: usize,
    media_type: String,
    #[serde(default)]
    annotations: HashMap<String, String>,
}

impl Layer {
    /// The standard layout has the media type. A bare `oras push` has only the file's name.
    fn is_wasm(&self) -> bool {
        let title = self.annotations.get("org.opencontainers.image.title");
        self.media_type == "application/wasm" || title.is_some_and(|title| title.ends_with(".wasm"))
    }
}

pub(super) fn component_in(manifest: &[u8]) -> Result<Layer, String> {
    let Manifest { mut layers, manifests } =
        serde_json::from_slice(manifest).map_err(|error| format!("its manifest cannot be read: {error}"))?;
    if manifests.is_some() {
        return Err("it is an index of several artifacts; name the component's own tag or digest".into());
    }
    layers.retain(Layer::is_wasm);
    match <[Layer; 1]>::try_from(layers) {
        Ok([layer]) if is_digest(&layer.digest) => Ok(layer),
        Ok(_) => Err("its layer's digest is not a SHA-256".into()),
        Err(layers) => Err(format!(
            "it has {} WebAssembly layers, and a component has one; push it as `FILE.wasm:application/wasm`",
            layers.len()
        )),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn found(manifest: Value) -> Result<usize, String> {
        component_in(manifest.to_string().as_bytes()).map(|layer| layer.size)
    }

    #[test]
    fn an_artifact_needs_just_one_wasm_layer_with_a_sha256() {
        let layer = |kind, size| json!({ "mediaType": kind, "size": size, "digest": format!("sha256:{:064}", 0) });
        let (wasm, readme) = (layer("application/wasm", 1), layer("text/markdown", 2));
        assert_eq!(found(json!({ "layers": [readme, wasm] })), Ok(1));
        assert!(found(json!({ "layers": [wasm, wasm] })).unwrap_err().contains("2 WebAssembly layers"));
        assert!(found(json!({ "manifests": [] })).unwrap_err().contains("index"));
        let odd = json!({ "mediaType": "application/wasm", "size": 1, "digest": "../../other" });
        assert!(found(json!({ "layers": [odd] })).unwrap_err().contains("SHA-256"));
    }
}
