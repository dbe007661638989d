//! The crates that a plugin is built against. They are on no registry, so each new project gets a copy.

use std::path::Path;

use include_dir::{Dir, include_dir};

use super::{ProjectFile, files_in};
use crate::error::Result;

const FOLDER: &str = "kernmark-sdk";

/// Each crate with its place in the SDK. Users' manifests name these places, so they stay wherever the sources move.
static CRATES: [(&str, Dir); 3] = [
    ("plugin-api", include_dir!("$CARGO_MANIFEST_DIR/../plugin-api")),
    ("plugin-kit", include_dir!("$CARGO_MANIFEST_DIR/../plugin-kit")),
    ("plugins/gemm-problem", include_dir!("$CARGO_MANIFEST_DIR/../libs/ops/gemm")),
];

macro_rules! of_workspace {
    ($file:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../", $file))
    };
}

/// Whether one of the SDK's crates is named `kernmark-NAME`.
pub fn has_crate(name: &str) -> bool {
    CRATES.iter().any(|(place, _)| Path::new(place).ends_with(name))
}

pub fn files() -> Result<Vec<ProjectFile>> {
    let sdk = Path::new(FOLDER);
    let mut files = vec![
        ProjectFile { path: sdk.join("Cargo.toml"), text: manifest()? },
        ProjectFile { path: sdk.join("LICENSE"), text: of_workspace!("LICENSE").into() },
        // Cargo keeps the versions that kernmark was tested with, and drops the packages that the project doesn't use.
        ProjectFile { path: "Cargo.lock".into(), text: of_workspace!("Cargo.lock").into() },
        ProjectFile { path: "rustfmt.toml".into(), text: of_workspace!("rustfmt.toml").into() },
    ];
    for (place, folder) in &CRATES {
        for file in files_in(folder) {
            files.push(ProjectFile { path: sdk.join(place).join(file.path), text: file.text });
        }
    }
    Ok(files)
}

/// The workspace's manifest, cut down to what these crates inherit from it.
fn manifest() -> Result<String> {
    let manifests: String =
        CRATES.iter().filter_map(|(_, folder)| folder.get_file("Cargo.toml")?.contents_utf8()).collect();
    let mut root: toml::Table = of_workspace!("Cargo.toml").parse()?;
    root.retain(|key, _| key == "workspace");
    root["workspace"]["members"] = CRATES.iter().map(|(place, _)| *place).collect::<Vec<_>>().into();
    if let Some(dependencies) = root["workspace"]["dependencies"].as_table_mut() {
        dependencies.retain(|name, _| manifests.contains(&format!("\n{name}.workspace")));
    }
    Ok(root.to_string())
}
