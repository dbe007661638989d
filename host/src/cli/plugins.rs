//! `kernmark plugins`.

use kernmark_plugin_api::{About, OptionKind, OptionSpec};
use serde_json::json;

use super::say;
use crate::cli::args::ChainArgs;
use crate::error::Result;
use crate::plugins::{Chain, ChainOptions, ConfiguredPlugin, Kind, Registry};

#[derive(clap::Args)]
pub struct Options {
    /// An object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    chain: ChainArgs,
}

fn all_links(chain: &Chain) -> Result<Vec<ConfiguredPlugin>> {
    Ok(Kind::ALL.into_iter().map(|kind| chain.plugins(kind, None)).collect::<Result<Vec<_>>>()?.concat())
}

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<()> {
        let chain = self.chain.build(registry)?;
        let (links, removed) = (all_links(&chain)?, chain.removed());
        self.heading("The chain:")?;
        links.iter().try_for_each(|link| self.show(registry, link, None, Ok(&link.added_by)))?;
        for (condition, links) in chain.rules()? {
            self.heading(&format!(
                "\nThe validators where {condition}:{}",
                if links.is_empty() { " none" } else { "" }
            ))?;
            links.iter().try_for_each(|link| self.show(registry, link, Some(&condition), Ok(&link.added_by)))?;
        }
        self.heading("\nNot in the chain (-p adds one):")?;
        let stock = Chain::new(
            registry,
            &ChainOptions { plugins: registry.linked_names().map(Into::into).collect(), ..ChainOptions::default() },
        )?;
        let others = all_links(&stock)?.into_iter().filter(|other| links.iter().all(|link| link.name != other.name));
        others.into_iter().try_for_each(|link| self.show(registry, &link, None, Err(removed.get(&link.name))))
    }

    fn heading(&self, text: &str) -> Result<()> {
        if self.json { Ok(()) } else { say(text) }
    }

    /// `choice` is who added it, or else who removed it, if anybody.
    fn show(
        &self,
        registry: &Registry,
        link: &ConfiguredPlugin,
        when: Option<&str>,
        choice: Result<&String, Option<&String>>,
    ) -> Result<()> {
        let (ConfiguredPlugin { name, kind, version, location, .. }, About { summary, options, .. }) =
            (link, registry.about(link)?);
        let set_by = |option: &OptionSpec| link.set_by.get(option.name.as_str());
        let value_of = |option: &OptionSpec| {
            link.options.get(&option.name).map(|value| match option.kind {
                OptionKind::Flag => json!(link.options.flag(&option.name)),
                _ => json!(value.plain()),
            })
        };
        if self.json {
            let option = |option: &OptionSpec| {
                let (kind, value) = (option.kind.to_string(), value_of(option));
                json!({ "name": option.name, "type": kind, "default": option.default, "help": option.help, "value": value, "set_by": set_by(option) })
            };
            return say(json!({
                "name": name, "kind": kind, "version": version, "summary": summary, "origin": location.to_string(),
                "options": options.iter().map(option).collect::<Vec<_>>(),
                "in_chain": choice.is_ok(), "when": when, "added_by": choice.ok(), "removed_by": choice.err().flatten(),
            }));
        }
        let choice = match choice {
            Ok(who) => format!(", added by {who}"),
            Err(who) => who.map(|who| format!(", removed by {who}")).unwrap_or_default(),
        };
        say(format_args!("  {name} {version} ({kind}): {summary}\n    from {location}{choice}"))?;
        options.iter().try_for_each(|option| {
            let value = value_of(option).map(|value| format!("={value}")).unwrap_or_default();
            let origin = set_by(option).map(|who| format!(" [set by {who}]")).unwrap_or_default();
            say(format_args!("    {:28} {}{origin}", format!("{}{value}", option.name), option.help))
        })
    }
}
