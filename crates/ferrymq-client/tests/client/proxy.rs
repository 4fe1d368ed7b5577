//! A TCP proxy that breaks its connections on demand.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// Both sockets are closed.
    Cut,
    /// Both stay open, and nothing more passes.
    Stall,
    /// The client reads an end, and the broker notices nothing.
    HalfCloseClient,
    /// The broker reads an end, and what it says still reaches the client.
    HalfCloseBroker,
    /// What the client sends arrives, and the answers do not.
    Deafen,
}

/// Given the faults so far, the one that a new connection meets, and after how many bytes.
pub trait Plan: FnMut(usize) -> Option<(Fault, usize)> + Send + 'static {}
impl<F: FnMut(usize) -> Option<(Fault, usize)> + Send + 'static> Plan for F {}

pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    orders: watch::Sender<Fault>,
    is_refusing: AtomicBool,
    faults: AtomicUsize,
}

impl Proxy {
    pub async fn start(broker: SocketAddr) -> Result<Self> {
        Self::with_plan(broker, |_| None).await
    }

    pub async fn with_plan(broker: SocketAddr, mut plan: impl Plan) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let orders = watch::Sender::new(Fault::Cut);
        let shared = Arc::new(Shared { orders, is_refusing: false.into(), faults: 0.into() });
        let proxy = Self { address: listener.local_addr()?, shared: shared.clone() };
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                if !shared.is_refusing.load(Ordering::SeqCst) {
                    let planned = plan(shared.faults.load(Ordering::SeqCst));
                    tokio::spawn(relay(client, broker, planned, shared.clone()));
                }
            }
        });
        Ok(proxy)
    }

    /// With short pauses between attempts. More options can follow after a `&`.
    pub fn url(&self) -> String {
        format!("amqp://{}?max_reconnect_delay=2ms", self.address)
    }

    /// Does this to the connections that exist now.
    pub fn inflict(&self, fault: Fault) {
        self.shared.orders.send_replace(fault);
    }

    pub fn cut(&self) {
        self.inflict(Fault::Cut);
    }

    /// Whether new connections are closed at once.
    pub fn refuse(&self, is_refusing: bool) {
        self.shared.is_refusing.store(is_refusing, Ordering::SeqCst);
    }

    /// How many planned faults have happened.
    pub fn faults(&self) -> usize {
        self.shared.faults.load(Ordering::SeqCst)
    }
}

async fn relay(
    mut client: TcpStream,
    broker: SocketAddr,
    mut planned: Option<(Fault, usize)>,
    shared: Arc<Shared>,
) -> Result<()> {
    let mut orders = shared.orders.subscribe();
    let mut broker = TcpStream::connect(broker).await?;
    client.set_nodelay(true)?;
    broker.set_nodelay(true)?;
    let (mut up, mut down) = (vec![0; 16 << 10], vec![0; 16 << 10]);
    let (mut passes_up, mut passes_down) = (true, true);
    loop {
        let fault = if let Some((fault, _)) = planned.take_if(|(_, left)| *left == 0) {
            shared.faults.fetch_add(1, Ordering::SeqCst);
            fault
        } else {
            let most = planned.map_or(up.len(), |(_, left)| left.min(up.len()));
            let (bytes, to) = tokio::select! {
                biased;
                _ = orders.changed() => (None, &mut broker),
                count = client.read(&mut up[..most]), if passes_up => (Some(&up[..count?]), &mut broker),
                count = broker.read(&mut down[..most]), if passes_down => (Some(&down[..count?]), &mut client),
            };
            match bytes {
                None => *orders.borrow(),
                Some([]) => return Ok(()),
                Some(bytes) => {
                    to.write_all(bytes).await?;
                    planned.iter_mut().for_each(|(_, left)| *left -= bytes.len());
                    continue;
                }
            }
        };
        match fault {
            Fault::Cut => return Ok(()),
            Fault::Deafen => passes_down = false,
            Fault::HalfCloseBroker => {
                passes_up = false;
                broker.shutdown().await?;
            }
            Fault::Stall | Fault::HalfCloseClient => {
                if fault == Fault::HalfCloseClient {
                    client.shutdown().await?;
                }
                // The broker's side stays open until the broker itself gives it up.
                let _ = tokio::io::copy(&mut client, &mut tokio::io::sink()).await;
                tokio::io::copy(&mut broker, &mut tokio::io::sink()).await?;
                return Ok(());
            }
        }
    }
}
