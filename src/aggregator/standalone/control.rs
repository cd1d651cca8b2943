//! The gRPC service for an operator's orders.

use std::sync::Arc;

use tonic::{Request, Response, Status};

use super::{Standalone, order_clock::dated_here};
use crate::{
    aggregator::{
        Hub,
        api::{Access, Caller, Verb},
    },
    model::{Freezes, NodeRequest, Order, OrderKind, Thaw},
    rpc::{
        v1::{self, control_service_server::ControlService},
        wire::Twin,
    },
};

type Answer<T> = Result<Response<T>, Status>;

pub(crate) struct Control {
    pub hub: Arc<Hub>,
    /// `None` with `--plaintext`.
    pub access: Option<Arc<Access>>,
    pub standalone: Arc<Standalone>,
}

impl Control {
    /// Returns the operator's name, where that is proven.
    async fn admit(&self, caller: Caller) -> Result<Option<String>, Status> {
        self.hub.check_ready()?;
        let Some(access) = &self.access else { return Ok(None) };
        access
            .admit(&caller, Verb::Update)
            .await
            .map_err(|status| self.hub.activity.refused(status))
    }

    fn accepted(&self, order: Order, by: Option<String>) -> Result<Order, Status> {
        let over = || Status::invalid_argument("by the aggregator's clock, its end has passed");
        let order = dated_here(order, self.hub.now().unix_seconds()).ok_or_else(over)?;
        Ok(Order { by: by.or(order.by), ..order })
    }

    async fn change_freezes(&self, change: impl FnOnce(&mut Freezes)) -> Option<String> {
        {
            let freezes = &mut self.standalone.state().freezes.orders;
            change(freezes);
            self.hub.update_freezes(freezes.clone());
        }
        self.standalone.save(&self.hub).await
    }
}

fn senseless() -> Status {
    Status::invalid_argument("the request is incomplete, out of bounds, or of a later release")
}

#[tonic::async_trait]
impl ControlService for Control {
    async fn change_node(
        &self,
        call: Request<v1::ChangeNodeRequest>,
    ) -> Answer<v1::ChangeNodeResponse> {
        let by = self.admit(Caller::of(&call)).await?;
        let (node, hub) = (&call.get_ref().node, &*self.hub);
        let mut request = call.get_ref().request().ok_or_else(senseless)?;
        let mut recorded = None;
        if let NodeRequest::Order(order) = &mut request {
            *order = self.accepted(order.clone(), by.clone())?;
            recorded = Some(v1::Order::of(order.clone()));
        }
        let (id, words) = (format!("{:016x}", fastrand::u64(..)), format!("{request:?}"));
        if !self.standalone.state().hosts.change(hub, node, |it| it.handle_request(request, id)) {
            return Err(Status::not_found(format!("no host {node:.253} has reported")));
        }
        tracing::info!(node, by, request = words, "an operator's request");
        let not_stored = self.standalone.save(hub).await;
        Ok(Response::new(v1::ChangeNodeResponse { order: recorded, not_stored }))
    }

    async fn freeze_pools(
        &self,
        call: Request<v1::FreezePoolsRequest>,
    ) -> Answer<v1::FreezePoolsResponse> {
        let by = self.admit(Caller::of(&call)).await?;
        let v1::FreezePoolsRequest { pools, order } = call.into_inner();
        let order = order.and_then(v1::Order::checked).filter(|it| it.action == OrderKind::Freeze);
        let order = self.accepted(order.ok_or_else(senseless)?, by)?;
        let known = self.hub.pools().pools;
        if let Some(name) = pools.iter().find(|name| known.iter().all(|pool| pool.name != **name)) {
            return Err(Status::not_found(format!("there is no pool {name:.128}")));
        }
        tracing::info!(?pools, by = order.by, "an operator's freeze");
        let freeze = |freezes: &mut Freezes| match &pools[..] {
            [] => freezes.set(None, order),
            pools => pools.iter().for_each(|pool| freezes.set(Some(pool.clone()), order.clone())),
        };
        Ok(Response::new(v1::FreezePoolsResponse { not_stored: self.change_freezes(freeze).await }))
    }

    async fn thaw_pools(
        &self,
        call: Request<v1::ThawPoolsRequest>,
    ) -> Answer<v1::ThawPoolsResponse> {
        let by = self.admit(Caller::of(&call)).await?;
        let v1::ThawPoolsRequest { pools, later } = call.into_inner();
        tracing::info!(?pools, later, by, "an operator's thaw");
        let (which, now) = (Thaw { pools, later }, self.hub.now().unix_seconds());
        let thaw =
            |freezes: &mut Freezes| freezes.retain(|pool, order| !which.ends(pool, order, now));
        Ok(Response::new(v1::ThawPoolsResponse { not_stored: self.change_freezes(thaw).await }))
    }
}
