//! The digest by which a journal of release 0.1.0 says which code it has measured.

use std::collections::BTreeMap;
use std::fs;

use flate2::read::GzDecoder;
use tempfile::TempDir;

use crate::error::Result;
use crate::hash::{digest, hex};
use crate::kernel_file::{Code, Recipe};

/// The digest covers the text of kernmark's headers. These are the files of `kernels/include` at that release, by name.
const HEADERS: &[u8] = include_bytes!("headers-0.1.0.json.gz");

pub fn recipe_digest_of_0_1(recipe: &Recipe) -> Result<String> {
    let code = match &recipe.code {
        Code::Source(unit) => {
            let source = digest(&(unit.source.with_headers_and_stock(unpack_headers()?.path()), 0));
            digest(&("0.1.0", "Scripted", source, &unit.entries, &unit.defines, &unit.options, unit.native))
        }
        Code::Prebuilt { digest: contents, entries, .. } => digest(&(contents, entries)),
    };
    let [set_up, launches, clean_up] = [&recipe.set_up, &recipe.launches, &recipe.clean_up].map(|launches| {
        launches.iter().map(|launch| (launch.entry, launch.shape, launch.cluster, &launch.args)).collect::<Vec<_>>()
    });
    Ok(hex(&digest(&(code, &recipe.buffers, recipe.workspace, recipe.zero_workspace, set_up, launches, clean_up))))
}

fn unpack_headers() -> Result<TempDir> {
    let folder = TempDir::new()?;
    let headers: BTreeMap<String, String> = serde_json::from_reader(GzDecoder::new(HEADERS))?;
    for (name, text) in headers {
        let file = folder.path().join(name);
        fs::create_dir_all(file.with_file_name(""))?;
        fs::write(file, text)?;
    }
    Ok(folder)
}
