//! Man pages and shell completions, from the same definitions as `--help`.

use std::io::Write;
use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;

use super::check_written;
use crate::error::{At, Result};

/// Gives the command line without its hidden subcommands, which completions would otherwise offer.
fn visible_commands() -> clap::Command {
    let whole = super::Command::command();
    let shown = whole.get_subcommands().filter(|command| !command.is_hide_set());
    clap::Command::new(env!("CARGO_PKG_NAME"))
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help(super::examples::OVERVIEW)
        .subcommands(shown)
}

pub fn completions(shell: Shell) -> Result<()> {
    // The generator panics if it can't write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut visible_commands(), env!("CARGO_PKG_NAME"), &mut script);
    check_written(std::io::stdout().write_all(&script))
}

pub fn pages(folder: &Path) -> Result<()> {
    clap_mangen::generate_to(visible_commands(), folder).at(folder.display())
}
