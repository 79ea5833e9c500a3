//! `${VAR}`, `${VAR:-default}` and `${file:PATH}` in the config's values. `$${` is a literal `${`.

use std::path::Path;

/// Fills in every variable. What they hold is never searched for more.
pub(super) fn fill(mut text: &str, folder: &Path, variable: &dyn Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut filled = String::new();
    while let Some((before, rest)) = text.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            filled.extend([before, "${"]);
            text = rest;
            continue;
        }
        let (inside, after) =
            rest.split_once('}').ok_or("a `${` has no `}`; write `$${` for the characters themselves")?;
        filled.extend([before, &resolve(inside, folder, variable)?]);
        text = after;
    }
    Ok(filled + text)
}

fn resolve(inside: &str, folder: &Path, variable: &dyn Fn(&str) -> Option<String>) -> Result<String, String> {
    if let Some(path) = inside.strip_prefix("file:") {
        let path = folder.join(path);
        let text = std::fs::read_to_string(&path).map_err(|error| {
            format!("cannot read {}: {error}; put the secret there, or correct the path", path.display())
        })?;
        // Editors and `echo` add these, and they are never part of a secret.
        return Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned());
    }
    if inside.contains("${") {
        return Err("a variable cannot be written inside another".into());
    }
    match inside.split_once(":-") {
        Some((name, default)) => Ok(variable(name).filter(|value| !value.is_empty()).unwrap_or_else(|| default.into())),
        None => variable(inside)
            .ok_or_else(|| format!("the variable {inside} is not set; set it, or write `${{{inside}:-default}}`")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(text: &str, folder: &Path) -> Result<String, String> {
        fill(text, folder, &|name| match name {
            "A" => Some("one ${B}".into()),
            "EMPTY" => Some(String::new()),
            _ => None,
        })
    }

    #[test]
    fn variables_defaults_and_escapes_are_filled_once() {
        let text = "${A}|${B:-two}|${EMPTY:-three}|${EMPTY}|$${A}|$5";
        assert_eq!(filled(text, Path::new("")).unwrap(), "one ${B}|two|three||${A}|$5");
    }

    #[test]
    fn a_missing_variable_is_named() {
        assert!(filled("x${TOKEN}", Path::new("")).unwrap_err().contains("the variable TOKEN is not set"));
        assert!(filled("${TOKEN", Path::new("")).unwrap_err().contains("has no `}`"));
    }

    #[test]
    fn a_secret_file_loses_its_line_ending() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("key"), "\u{feff}s3 cret\r\n").unwrap();
        assert_eq!(filled("${file:key}", folder.path()).unwrap(), "s3 cret");
    }
}
