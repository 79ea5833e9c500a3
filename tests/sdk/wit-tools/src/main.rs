//! The two commands of `wit-bindgen` and `wasm-tools` that the C example runs, from those tools' own libraries.
//! Installing the tools themselves would take many minutes.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use wit_bindgen_core::Files;
use wit_bindgen_core::wit_parser::Resolve;
use wit_component::ComponentEncoder;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["c", wit, "--world", world, "--out-dir", folder] => {
            let (mut resolve, mut files) = (Resolve::default(), Files::default());
            let (package, _) = resolve.push_path(wit)?;
            let world = resolve.select_world(&[package], Some(world))?;
            wit_bindgen_c::Opts::default().build().generate(&mut resolve, world, &mut files)?;
            Ok(files.iter().try_for_each(|(name, content)| fs::write(Path::new(folder).join(name), content))?)
        }
        ["component", "new", module, "-o", component] => {
            Ok(fs::write(component, ComponentEncoder::default().module(&fs::read(module)?)?.validate(true).encode()?)?)
        }
        _ => bail!("unknown arguments: {arguments:?}"),
    }
}
