//! `kernmark plugins`.

use kernmark_plugin_api::{About, OptionKind, OptionSpec};
use serde_json::json;

use super::print_line;
use crate::cli::args::ChainArgs;
use crate::error::Result;
use crate::plugins::{Chain, ChainOptions, ConfiguredPlugin, Registry};

#[derive(clap::Args)]
pub struct Options {
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    chain: ChainArgs,
}

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<()> {
        let chain = self.chain.build(registry)?;
        let in_chain = chain.all_plugins()?;
        self.print_heading("The chain:")?;
        for plugin in &in_chain {
            self.print(registry, plugin, Membership::InChain { when: None })?;
        }

        for (condition, validators) in chain.rules()? {
            let none = if validators.is_empty() { " none" } else { "" };
            self.print_heading(&format!("\nThe validators where {condition}:{none}"))?;
            for validator in &validators {
                self.print(registry, validator, Membership::InChain { when: Some(&condition) })?;
            }
        }

        self.print_heading("\nNot in the chain (-p adds one):")?;
        let removed = chain.removed();
        for plugin in stock_plugins(registry)? {
            if in_chain.iter().all(|member| member.name != plugin.name) {
                let removed_by = removed.get(&plugin.name).map(String::as_str);
                self.print(registry, &plugin, Membership::NotInChain { removed_by })?;
            }
        }
        Ok(())
    }

    fn print_heading(&self, text: &str) -> Result<()> {
        if self.json { Ok(()) } else { print_line(text) }
    }

    fn print(&self, registry: &Registry, plugin: &ConfiguredPlugin, membership: Membership) -> Result<()> {
        let about = registry.about(plugin)?;
        if self.json { print_line(as_json(plugin, about, membership)) } else { print_text(plugin, about, membership) }
    }
}

#[derive(Clone, Copy)]
enum Membership<'a> {
    /// `when` is the condition of the rule under which the plugin is listed.
    InChain {
        when: Option<&'a str>,
    },
    NotInChain {
        removed_by: Option<&'a str>,
    },
}

fn stock_plugins(registry: &'static Registry) -> Result<Vec<ConfiguredPlugin>> {
    let plugins = registry.linked_names().map(Into::into).collect();
    Chain::new(registry, &ChainOptions { plugins, ..ChainOptions::default() })?.all_plugins()
}

fn print_text(plugin: &ConfiguredPlugin, about: &About, membership: Membership) -> Result<()> {
    let ConfiguredPlugin { name, kind, version, location, added_by, .. } = plugin;
    let required = plugin.required_by.as_ref().map(|origin| format!(", required by {origin}")).unwrap_or_default();
    let origin = match membership {
        Membership::InChain { .. } => format!(", added by {added_by}{required}"),
        Membership::NotInChain { removed_by: Some(origin) } => format!(", removed by {origin}"),
        Membership::NotInChain { removed_by: None } => String::new(),
    };
    print_line(format_args!("  {name} {version} ({kind}): {}\n    from {location}{origin}", about.summary))?;
    for option in &about.options {
        let setting = match value_of(plugin, option) {
            Some(value) => format!("{}={value}", option.name),
            None => option.name.to_string(),
        };
        let origin = plugin.set_by.get(option.name.as_str()).map(|origin| format!(" [set by {origin}]"));
        let fixed = if plugin.fixed_by.contains_key(option.name.as_str()) { " [fixed]" } else { "" };
        print_line(format_args!("    {setting:28} {}{}{fixed}", option.help, origin.unwrap_or_default()))?;
    }
    Ok(())
}

fn as_json(plugin: &ConfiguredPlugin, about: &About, membership: Membership) -> serde_json::Value {
    let options: Vec<_> = about.options.iter().map(|option| option_as_json(plugin, option)).collect();
    let mut object = json!({
        "name": plugin.name,
        "kind": plugin.kind,
        "version": plugin.version,
        "summary": about.summary,
        "origin": plugin.location.to_string(),
        "options": options,
        "in_chain": matches!(membership, Membership::InChain { .. }),
        "when": null,
        "added_by": null,
        "removed_by": null,
        "required_by": plugin.required_by,
    });
    match membership {
        Membership::InChain { when } => {
            object["when"] = json!(when);
            object["added_by"] = json!(plugin.added_by);
        }
        Membership::NotInChain { removed_by } => object["removed_by"] = json!(removed_by),
    }
    object
}

fn option_as_json(plugin: &ConfiguredPlugin, option: &OptionSpec) -> serde_json::Value {
    json!({
        "name": option.name,
        "type": option.kind.to_string(),
        "default": option.default,
        "help": option.help,
        "value": value_of(plugin, option),
        "set_by": plugin.set_by.get(option.name.as_str()),
        "fixed_by": plugin.fixed_by.get(option.name.as_str()),
    })
}

fn value_of(plugin: &ConfiguredPlugin, option: &OptionSpec) -> Option<serde_json::Value> {
    let value = plugin.options.get(&option.name)?;
    Some(match option.kind {
        OptionKind::Flag => json!(plugin.options.flag(&option.name)),
        _ => json!(value.plain()),
    })
}
