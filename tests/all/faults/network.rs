//! The network between the host and the broker fails.

use super::proxy::Proxy;
use super::{Kind, Trial};
use crate::support::wait_until;

on_both_kinds!(a_cut_connection_loses_nothing, a_stalled_connection_loses_nothing_and_is_let_go);

fn behind_a_proxy(kind: Kind) -> (Trial, Proxy) {
    let trial = Trial::new(kind);
    let proxy = Proxy::to(trial.stage.vhost.node.port);
    trial.stage.project.connect_to(&trial.stage.vhost.url_at(proxy.port));
    (trial, proxy)
}

fn a_cut_connection_loses_nothing(kind: Kind) {
    let (trial, proxy) = behind_a_proxy(kind);
    let host = trial.start();
    trial.under_load(|| {
        for cuts in 1..=3 {
            proxy.cut();
            host.wait_until_ready(1 + cuts);
            trial.let_jobs_in();
        }
    });
    trial.account("TCP connection cut, three times");
}

fn a_stalled_connection_loses_nothing_and_is_let_go(kind: Kind) {
    let (trial, proxy) = behind_a_proxy(kind);
    trial.stage.project.config("broker = { heartbeat = '1s', connect_timeout = '3s' }");
    let host = trial.start();
    trial.under_load(|| {
        proxy.stall();
        let before = proxy.accepted();
        wait_until("the host to notice", || host.get("/readyz").status == 503);
        wait_until("a handshake to stall too", || proxy.accepted() > before);
        assert_eq!(host.get("/healthz").status, 200);
        proxy.resume();
    });
    wait_until("the host to be ready", || host.get("/readyz").status == 200);
    wait_until("the host to close its stalled sockets", || proxy.stalled() == 0);
    wait_until("their threads to end", || host.connection_threads() <= 2);
    trial.account("TCP connection stalled");
}
