//! Settings, validated as they are read. `docs/reference/configuration.md` describes each key.

mod description;
mod live;
mod load;
mod measuring;
mod nomad;
mod policy;
mod pools;
mod quantity;
mod rebalancing;
mod receivers;
mod remedies;
mod root;
#[cfg(test)]
mod schema;
mod tenants;
mod text_file;
mod url;
mod values;

pub(crate) use live::{LiveConfig, Loaded};
pub(crate) use load::{EVERY_POOL, parse_with_digest};
pub(crate) use measuring::{CpuSettings, DiskSettings, RoleOverride, VerdictSettings};
pub(crate) use nomad::NomadSettings;
pub(crate) use policy::{Policy, PoolPolicy};
pub(crate) use pools::{PoolKind, PoolSettings, Shape};
pub(crate) use quantity::parse_quantity;
pub(crate) use rebalancing::{
    Mode, MoveSettings, PlaceholderSettings, QuarantineSettings, RateLimits, SpreadSettings,
};
pub(crate) use receivers::{NoticeFormat, NoticeType, ReceiverSettings};
pub(crate) use remedies::RemedySettings;
pub(crate) use root::Config;
pub(crate) use tenants::{CgroupPattern, NamePattern, TenantSettings};
pub(crate) use text_file::read_text;
pub(crate) use url::ServerUrl;
pub(crate) use values::{OrAuto, parse_duration};

#[cfg(test)]
pub(crate) use values::NodeShare;

#[cfg(test)]
mod tests;
