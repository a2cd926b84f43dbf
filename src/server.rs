//! Puts a store, an engine and an HTTP server together, on threads of their own.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use statordb_engine::{Engine, Options, Rehearsal};
use statordb_server::{FileError, Settings};
use statordb_store::{Embedded, EmbeddedOptions, OpenError, Store};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::oneshot;

use crate::{Config, Setup, Storage, exposure, peers, s3};

/// The connections that may wait to be accepted. The default drops some of a large burst.
const BACKLOG: i32 = 4096;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    #[error("cannot listen on {host}:{port}: {cause}")]
    Listen { host: String, port: u16, cause: io::Error },
    #[error(
        "listening on {host} would let anyone who can reach it read and change the data: give --keys FILE, or --allow-anonymous if the network is trusted"
    )]
    Exposed { host: String },
    #[error("{0}")]
    Config(String),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Folder(#[from] OpenError),
    #[error("cannot join the cluster: {0}")]
    Cluster(String),
    #[error("cannot load the tables: {0}")]
    Tables(String),
    #[error("{0}")]
    Setup(String),
    #[error("cannot start the server: {0}")]
    Threads(#[from] io::Error),
}

/// A running server. Dropping it finishes the requests in flight and closes its storage.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    scheme: &'static str,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// Starts an empty server on a free loopback port. Works with or without an async runtime.
    pub fn in_memory() -> Result<Self, StartError> {
        Self::start(Config::default())
    }

    /// Returns once the server takes requests.
    pub fn start(config: Config) -> Result<Self, StartError> {
        Self::start_with(config, |_| Ok(()))
    }

    /// Runs `prepare` first. Clients that connect meanwhile wait for it.
    pub fn start_with(
        config: Config,
        prepare: impl FnOnce(&Setup) -> Result<(), String> + Send + 'static,
    ) -> Result<Self, StartError> {
        // Listening comes first, so that a taken port leaves no new folder behind.
        let (listener, settings) = listen(&config)?;
        let address = listener.local_addr()?;
        let Config { throttle, stale_reads, seed, .. } = config;
        // Without keys the server is for development, where templates must deploy as they are.
        let claims_encryption = config.keys.is_none() || config.encrypted_at_rest;
        let options = Options {
            claims_encryption,
            buckets: config.s3.as_ref().map(|it| s3::open(it, claims_encryption)).transpose()?,
            vector_cache_bytes: config.vector_cache_bytes,
            vector_index_phase: config.vector_index_phase,
            rehearsal: Rehearsal { throttle, stale_reads, seed },
            region: config.region.clone(),
            peers: peers::peers(&config)?,
            ..Options::default()
        };
        let scheme = if config.tls.is_some() { "https" } else { "http" };
        let (stop, stopped) = oneshot::channel();
        let (report, reported) = mpsc::channel();
        let thread = thread::Builder::new().name("statordb".to_owned()).spawn(move || {
            let ready = || drop(report.send(Ok(())));
            let outcome = runtime().and_then(|runtime| {
                let store = runtime.block_on(open_store(&config))?;
                runtime.block_on(run(listener, settings, store, options, prepare, ready, stopped))
            });
            drop(report.send(outcome));
        })?;
        let server = Self { address, scheme, running: Some((stop, thread)) };
        reported.recv().map_err(io::Error::other)?.map(|()| server)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The URL for clients on this machine, such as `http://127.0.0.1:8000`.
    pub fn endpoint(&self) -> String {
        let ip = match self.address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            ip => ip,
        };
        format!("{}://{}", self.scheme, SocketAddr::new(ip, self.address.port()))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // A panic on that thread has been printed already.
            drop(thread.join());
        }
    }
}

fn listen(config: &Config) -> Result<(TcpListener, Settings), StartError> {
    let failed = |cause| StartError::Listen { host: config.host.clone(), port: config.port, cause };
    let addresses = Vec::from_iter((&*config.host, config.port).to_socket_addrs().map_err(failed)?);
    let settings = exposure::settings(config, &addresses)?;
    let listener = TcpListener::bind(&*addresses).map_err(failed)?;
    socket2::SockRef::from(&listener).listen(BACKLOG).map_err(failed)?;
    Ok((listener, settings))
}

async fn open_store(config: &Config) -> Result<Arc<dyn Store>, StartError> {
    let options = EmbeddedOptions::with_cache(config.cache_bytes);
    Ok(match &config.storage {
        Storage::Memory => Arc::new(Embedded::in_memory()),
        Storage::Folder(path) => Arc::new(Embedded::open(path, &options)?),
        #[cfg(feature = "cluster")]
        Storage::Cluster(url, options) => {
            let joined = statordb_store::Cluster::connect(url, options).await;
            Arc::new(joined.map_err(|error| StartError::Cluster(error.to_string()))?)
        }
    })
}

fn runtime() -> Result<Runtime, StartError> {
    let one_core = thread::available_parallelism().is_ok_and(|cores| cores.get() == 1);
    let mut builder =
        if one_core { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    Ok(builder.enable_all().build()?)
}

async fn run(
    listener: TcpListener,
    settings: Settings,
    store: Arc<dyn Store>,
    options: Options,
    prepare: impl FnOnce(&Setup) -> Result<(), String> + Send + 'static,
    ready: impl FnOnce(),
    stopped: oneshot::Receiver<()>,
) -> Result<(), StartError> {
    let served = async {
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let engine = Engine::open(Arc::clone(&store), options)
            .await
            .and_then(|engine| engine.check_region().map(|()| engine))
            .map_err(|error| StartError::Tables(error.message().to_owned()))?;
        let jobs = engine.spawn_jobs();
        let setup = Setup { engine: Arc::clone(&engine), runtime: Handle::current() };
        let prepared = tokio::task::spawn_blocking(move || prepare(&setup)).await;
        prepared.map_err(io::Error::other)?.map_err(StartError::Setup)?;
        ready();
        statordb_server::serve(listener, engine, settings, async { drop(stopped.await) }).await;
        drop(jobs);
        Ok(())
    };
    let outcome = served.await;
    store.close().await;
    outcome
}

#[cfg(test)]
mod tests {
    use statordb_testing::Client;

    use super::*;

    /// The settings are those for every address, though the test listens on loopback alone.
    #[test]
    fn an_anonymous_server_answers_to_any_name_but_not_to_pages() {
        let config = Config { allow_anonymous: true, ..Config::default() };
        let settings = exposure::settings(&config, &[(Ipv4Addr::UNSPECIFIED, 0).into()]).unwrap();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let client = Client::new(format!("http://{}", listener.local_addr().unwrap()));
        let ((_stop, stopped), store) = (oneshot::channel(), Arc::new(Embedded::in_memory()));
        let runtime = Runtime::new().unwrap();
        runtime.spawn(run(
            listener,
            settings,
            store,
            Options::default(),
            |_| Ok(()),
            || (),
            stopped,
        ));

        let list = || {
            let request = client.agent().post(client.endpoint()).header("Host", "dynamodb:8000");
            request.header("X-Amz-Target", "DynamoDB_20120810.ListTables")
        };
        assert_eq!(list().send("{}").unwrap().status(), 200);
        for origin in ["http://dynamodb:8000", "https://page.test"] {
            assert_eq!(list().header("Origin", origin).send("{}").unwrap().status(), 403);
        }
    }
}
