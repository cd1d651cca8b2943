//! An operator's requests go on the wire, and come off it.

use super::{
    v1::{self, NodeCommand, change_node_request::Change},
    wire::Twin,
};
use crate::model::{NodeRequest, Order, OrderKind};

impl v1::ChangeNodeRequest {
    pub(crate) fn of(node: &str, request: &NodeRequest) -> Self {
        let command = |command: NodeCommand| Change::Command(command.into());
        let change = match request {
            NodeRequest::Order(order) => Change::Order(v1::Order::of(order.clone())),
            NodeRequest::Resume => command(NodeCommand::Resume),
            NodeRequest::Release => command(NodeCommand::Release),
            NodeRequest::Retry => command(NodeCommand::Retry),
            NodeRequest::Rebaseline => command(NodeCommand::Rebaseline),
        };
        Self { node: node.to_owned(), change: Some(change) }
    }

    /// `None` for one that makes no sense, or is of a later release.
    pub(crate) fn request(&self) -> Option<NodeRequest> {
        match self.change.clone()? {
            Change::Order(order) => {
                order.checked().filter(|it| it.action != OrderKind::Freeze).map(NodeRequest::Order)
            }
            Change::Command(command) => match NodeCommand::try_from(command).ok()? {
                NodeCommand::Unspecified => None,
                NodeCommand::Resume => Some(NodeRequest::Resume),
                NodeCommand::Release => Some(NodeRequest::Release),
                NodeCommand::Retry => Some(NodeRequest::Retry),
                NodeCommand::Rebaseline => Some(NodeRequest::Rebaseline),
            },
        }
    }
}

impl v1::Order {
    /// One that is to be stored.
    pub(crate) fn checked(self) -> Option<Order> {
        const YEAR_9999: i64 = 253_370_764_800;
        let is_short = |text: &String| text.chars().count() <= Order::LONGEST_TEXT;
        self.read().filter(|order| {
            order.by.iter().chain(&order.reason).all(is_short)
                && order.since.iter().chain(&order.until).all(|it| (0..YEAR_9999).contains(it))
        })
    }
}
