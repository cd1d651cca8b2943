use std::collections::BTreeMap;

/// Amounts by resource name, as the scheduler counts them: millicores for `cpu`, and whole units
/// for the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Resources(BTreeMap<String, u64>);

impl Resources {
    pub(crate) fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    /// A resource of which this is more than `room`.
    pub(crate) fn beyond(&self, room: &Self) -> Option<&str> {
        self.iter().find(|(name, amount)| *amount > room.get(name)).map(|(name, _)| name)
    }

    pub(crate) fn set(&mut self, name: &str, amount: u64) {
        match self.0.get_mut(name) {
            Some(held) => *held = amount,
            None => drop(self.0.insert(name.to_owned(), amount)),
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

    fn combine(&mut self, other: &Self, by: fn(u64, u64) -> u64) {
        for (name, amount) in other.iter() {
            self.set(name, by(self.get(name), amount));
        }
    }
}

impl<'a> FromIterator<(&'a str, u64)> for Resources {
    fn from_iter<I: IntoIterator<Item = (&'a str, u64)>>(amounts: I) -> Self {
        Self(amounts.into_iter().map(|(name, amount)| (name.to_owned(), amount)).collect())
    }
}
