//! Reporter and database: the passing solutions of each problem, in MIOpen's find-db format. See
//! docs/reference/find-db.md.

mod changes;
mod database;
mod item;
mod miopen;
mod provenance;
mod reporter;
mod settings;
mod store;
mod text;
mod update;

kernmark_plugin_api::export!(reporter: reporter::Recorder, database: database::FindDb);
