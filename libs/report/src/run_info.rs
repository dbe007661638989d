//! A run's commit, host and tags, which are among the run's values.

use kernmark_plugin_api::{Run, Values};
use serde::Serialize;
use serde_json::{Map, Value as Json};

pub const COMMIT: &str = "commit";
/// The key of a flag that is set if the user's files differ from the commit.
pub const DIRTY: &str = "dirty";
pub const HOST: &str = "host";
/// A tag's key is its name with this prefix.
pub const TAG_PREFIX: &str = "tag.";

/// A full hash has at least this many digits.
const FULL_HASH: usize = 40;
const SHORT_HASH: usize = 12;

/// It is serialized as an object with the parts that are known.
#[derive(Default, PartialEq, Serialize)]
pub struct RunInfo {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dirty: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    tags: Map<String, Json>,
}

impl RunInfo {
    pub fn of(run: &Run) -> Self {
        let values = &run.values;
        let tags = values.iter().filter_map(|(key, value)| Some((key.strip_prefix(TAG_PREFIX)?, value)));
        Self {
            commit: values.text(COMMIT).map(Into::into),
            dirty: values.get(DIRTY).map(|_| values.flag(DIRTY)),
            host: values.text(HOST).map(Into::into),
            tags: tags.map(|(name, value)| (name.into(), value.to_string().into())).collect(),
        }
    }

    /// The commit as people read it, such as `1f0c5a9b7d21 (dirty)`.
    pub fn short_commit(&self) -> Option<String> {
        let commit = self.commit.as_deref()?;
        let is_hash = commit.len() >= FULL_HASH && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        let suffix = if self.dirty == Some(true) { " (dirty)" } else { "" };
        Some(format!("{}{suffix}", if is_hash { &commit[..SHORT_HASH] } else { commit }))
    }

    /// The tags, as in `branch=main note="new driver"`. Empty if there are none.
    pub fn tags_text(&self) -> String {
        crate::values::pairs(self.tags())
    }

    /// Every known part as text, under its key among the run's values.
    pub fn properties(&self) -> Values {
        let dirty = self.dirty.map(|dirty| dirty.to_string());
        let parts = [(COMMIT, self.commit.clone()), (DIRTY, dirty), (HOST, self.host.clone())];
        let mut properties: Values = parts.into_iter().filter_map(|(key, text)| Some((key, text?))).collect();
        for (name, text) in self.tags() {
            properties.set(&format!("{TAG_PREFIX}{name}"), text);
        }
        properties
    }

    fn tags(&self) -> impl Iterator<Item = (&str, &str)> {
        self.tags.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
    }
}
