//! What the proxy finds in a cluster, on loopback: a DNS server and the tenants' APIs.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::http::{HeaderMap, Uri};
use serde_json::json;
use tokio::net::{TcpListener, UdpSocket};
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;

use crate::support::free_port;

const BACK_ENDS: u8 = 23;

/// The address of the API in the namespace `ns-<number>`.
pub fn back_end(number: usize) -> Ipv4Addr {
    Ipv4Addr::new(127, 0, 0, 1 + (number % usize::from(BACK_ENDS)) as u8)
}

pub struct Cluster {
    pub dns: SocketAddr,
    pub api_port: u16,
    /// A request for `/slow` adds a permit here, and then waits for one of `slow_release`.
    pub slow_arrivals: Arc<Semaphore>,
    pub slow_release: Arc<Semaphore>,
    pub runtime: Runtime,
}

impl Cluster {
    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .unwrap();
        let socket = runtime.block_on(UdpSocket::bind("127.0.0.1:0")).unwrap();
        let cluster = Self {
            dns: socket.local_addr().unwrap(),
            api_port: free_port(),
            slow_arrivals: Arc::new(Semaphore::new(0)),
            slow_release: Arc::new(Semaphore::new(0)),
            runtime,
        };
        cluster.runtime.spawn(async move {
            let mut query = [0; 512];
            while let Ok((length, asker)) = socket.recv_from(&mut query).await {
                socket.send_to(&dns_answer(&query[..length]), asker).await.unwrap();
            }
        });
        (0..BACK_ENDS.into())
            .map(back_end)
            .for_each(|address| cluster.start_api(address));
        cluster
    }

    /// An API that answers with its own address and with what it was asked.
    fn start_api(&self, address: Ipv4Addr) {
        let (arrivals, release) = (Arc::clone(&self.slow_arrivals), Arc::clone(&self.slow_release));
        let echo = move |uri: Uri, headers: HeaderMap, body: String| async move {
            if uri.path() == "/slow" {
                arrivals.add_permits(1);
                release.acquire().await.unwrap().forget();
            }
            let namespace = headers["x-tenant-namespace"].to_str().unwrap();
            json!({ "address": address, "namespace": namespace, "uri": uri.to_string(), "body": body }).to_string()
        };
        let listener = self
            .runtime
            .block_on(TcpListener::bind((address, self.api_port)))
            .unwrap();
        self.runtime
            .spawn(axum::serve(listener, axum::Router::new().fallback(echo)).into_future());
    }
}

/// Knows `api.ns-<number>.svc.cluster.local`, and no other name. The format is RFC 1035's.
fn dns_answer(query: &[u8]) -> Vec<u8> {
    const HEADER: usize = 12;
    let (mut labels, mut at) = (Vec::new(), HEADER);
    while query[at] != 0 {
        let end = at + 1 + usize::from(query[at]);
        labels.push(String::from_utf8_lossy(&query[at + 1..end]));
        at = end;
    }
    let name = labels.join(".");
    let number = name
        .strip_prefix("api.ns-")
        .and_then(|rest| rest.strip_suffix(".svc.cluster.local")?.parse().ok());
    let (id, question) = (&query[..2], &query[HEADER..at + 5]);
    match number {
        Some(number) => {
            let found = [0x81, 0x80, 0, 1, 0, 1, 0, 0, 0, 0];
            let address_record = [0xc0, HEADER as u8, 0, 1, 0, 1, 0, 0, 0, 30, 0, 4];
            [id, &found, question, &address_record, &back_end(number).octets()].concat()
        }
        None => {
            let no_such_name = [0x81, 0x83, 0, 1, 0, 0, 0, 0, 0, 0];
            [id, &no_such_name, question].concat()
        }
    }
}
