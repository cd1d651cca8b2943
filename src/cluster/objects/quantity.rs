use std::collections::BTreeMap;

use anyhow::{Context, Result};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::{config::parse_quantity, rebalance::Resources};

pub(crate) fn resources(list: Option<&BTreeMap<String, Quantity>>) -> Result<Resources> {
    let amounts = list.into_iter().flatten().map(|(name, Quantity(text))| {
        let amount = parse_quantity(text, if name == "cpu" { 3 } else { 0 });
        Ok((name.as_str(), amount.with_context(|| format!("{name}: {text:?} is not a quantity"))?))
    });
    amounts.collect()
}

pub(crate) fn quantity(resource: &str, amount: u64) -> String {
    format!("{amount}{}", if resource == "cpu" { "m" } else { "" })
}
