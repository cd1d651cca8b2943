use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Nearly every pod asks for these alone, so they take no lookup and no allocation.
const USUAL: [&str; 3] = ["cpu", "memory", "pods"];

/// Amounts by resource name, as the scheduler counts them: millicores for `cpu`, and whole units
/// for the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Resources {
    usual: [Option<u64>; USUAL.len()],
    others: Option<Arc<BTreeMap<String, u64>>>,
}

impl Resources {
    pub(crate) fn get(&self, name: &str) -> u64 {
        let amount = match USUAL.iter().position(|usual| *usual == name) {
            Some(at) => self.usual[at],
            None => self.others.as_ref().and_then(|others| others.get(name).copied()),
        };
        amount.unwrap_or(0)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        let usual = USUAL.into_iter().zip(self.usual);
        usual.filter_map(|(name, amount)| Some((name, amount?))).chain(self.others())
    }

    /// A resource of which this is more than `room`.
    pub(crate) fn beyond(&self, room: &Self) -> Option<&str> {
        match (0..USUAL.len()).find(|&at| self.usual[at] > room.usual[at].or(Some(0))) {
            Some(at) => Some(USUAL[at]),
            None => self.others().find(|(name, amount)| *amount > room.get(name)).map(|it| it.0),
        }
    }

    pub(crate) fn set(&mut self, name: &str, amount: u64) {
        match USUAL.iter().position(|usual| *usual == name) {
            Some(at) => self.usual[at] = Some(amount),
            None => {
                _ = Arc::make_mut(self.others.get_or_insert_default()).insert(name.into(), amount);
            }
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.combine(other, u64::saturating_add);
    }

    pub(crate) fn subtract(&mut self, other: &Self) {
        self.combine(other, u64::saturating_sub);
    }

    pub(crate) fn raise_to(&mut self, other: &Self) {
        self.combine(other, u64::max);
    }

    fn others(&self) -> impl Iterator<Item = (&str, u64)> {
        self.others.iter().flat_map(|others| others.iter()).map(|(name, amount)| (&**name, *amount))
    }

    fn combine(&mut self, other: &Self, by: impl Fn(u64, u64) -> u64) {
        for (own, amount) in self.usual.iter_mut().zip(&other.usual) {
            *own = amount.map(|amount| by(own.unwrap_or(0), amount)).or(*own);
        }
        if let Some(others) = &other.others {
            others.iter().for_each(|(name, amount)| self.set(name, by(self.get(name), *amount)));
        }
    }
}

impl<'a> FromIterator<(&'a str, u64)> for Resources {
    fn from_iter<I: IntoIterator<Item = (&'a str, u64)>>(amounts: I) -> Self {
        let mut all = Self::default();
        amounts.into_iter().for_each(|(name, amount)| all.set(name, amount));
        all
    }
}

impl Serialize for Resources {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let amounts = BTreeMap::<String, u64>::deserialize(from)?;
        Ok(amounts.iter().map(|(name, amount)| (&**name, *amount)).collect())
    }
}
