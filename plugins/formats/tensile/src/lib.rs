//! The `tensile` plugin: a source for Tensile's configurations, and a reporter that writes its client's files.

mod report;
mod source;
mod style;

use kernmark_plugin_api::export;

const NAME: &str = "tensile";

export!(source: source::Configurations, reporter: report::ClientFiles);

/// The text of one of the corpus's files.
#[cfg(test)]
fn corpus(file: &str) -> String {
    let folder = std::env::var_os("KERNMARK_CORPUS").expect("KERNMARK_CORPUS names the corpus's folder");
    kernmark_text::read(&std::path::Path::new(&folder).join(file)).unwrap()
}
