//! The plugins and the options that a series of steps leads to.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::Location;
use super::step::{Change, Step};

/// Where a plugin of the chain is, and the file or flag that has added it.
pub struct Member<'a> {
    pub location: &'a Location,
    pub origin: &'a str,
}

/// An option's value as it was written, and the file or flag that has set it.
pub struct Setting<'a> {
    pub text: &'a str,
    pub origin: &'a str,
}

#[derive(Default)]
pub struct State<'a> {
    pub members: IndexMap<&'a str, Member<'a>>,
    /// The settings by the names of the plugin and of the option.
    pub settings: HashMap<(&'a str, &'a str), Setting<'a>>,
    /// The file or flag that has last removed each plugin.
    pub removed_by: HashMap<&'a str, &'a str>,
    pub flags: Vec<&'a str>,
}

impl<'a> State<'a> {
    pub fn apply(&mut self, step: &'a Step) {
        let name = step.name.as_str();
        let origin = step.origin.as_str();
        match &step.change {
            // Naming a plugin again only sets its options. The plugin keeps its position and its origin.
            Change::Add(location) if self.members.get(name).is_some_and(|member| member.location == location) => {}
            Change::Add(location) => {
                self.members.insert(name, Member { location, origin });
            }
            Change::Remove => {
                self.members.shift_remove(name);
                self.removed_by.insert(name, origin);
            }
            Change::Set { key, text } => {
                self.settings.insert((name, key), Setting { text, origin });
            }
            Change::Flag(flag) => self.flags.push(flag),
            Change::Require | Change::Fix { .. } | Change::Allow(_) => {}
        }
    }
}
