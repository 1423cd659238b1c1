//! One address in front of Postgres, which can move to another server or stop passing bytes.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::support::{Database, Listener, Postgres};

#[derive(Default)]
struct Route {
    /// None while silent.
    port: Option<u16>,
    /// A connection passes bytes only in the era in which it was made.
    era: u32,
    /// Kept open, so that neither end learns that the other is gone.
    silenced: Vec<TcpStream>,
}

pub struct Proxy {
    listener: Listener,
    route: Arc<Mutex<Route>>,
}

impl Proxy {
    pub fn to(server: &Postgres) -> Self {
        let route = Arc::new(Mutex::new(Route {
            port: Some(server.port()),
            ..Route::default()
        }));
        let shared = Arc::clone(&route);
        Self {
            listener: Listener::start(move |client| connect(client, &shared)),
            route,
        }
    }

    pub fn url(&self, db: &Database) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{}", self.listener.port(), db.name)
    }

    /// Connections, old and new, stay open and carry nothing.
    pub fn go_silent(&self) {
        self.set(None);
    }

    /// New connections reach this server. The old ones are silent for good.
    pub fn switch_to(&self, server: &Postgres) {
        self.set(Some(server.port()));
    }

    fn set(&self, port: Option<u16>) {
        let mut route = self.route.lock().unwrap();
        (route.port, route.era) = (port, route.era + 1);
    }
}

fn connect(client: TcpStream, route: &Mutex<Route>) {
    let mut now = route.lock().unwrap();
    let (Some(port), era) = (now.port, now.era) else {
        return now.silenced.push(client);
    };
    drop(now);
    let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else {
        return;
    };
    server.set_nodelay(true).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| forward(&client, &server, era, route));
        forward(&server, &client, era, route);
    });
}

fn forward(mut from: &TcpStream, mut to: &TcpStream, era: u32, route: &Mutex<Route>) {
    let mut buffer = [0; 16_384];
    loop {
        let length = from.read(&mut buffer).unwrap_or(0);
        let mut now = route.lock().unwrap();
        if now.era != era {
            return now
                .silenced
                .extend([from, to].map(|stream| stream.try_clone().unwrap()));
        }
        drop(now);
        if length == 0 || to.write_all(&buffer[..length]).is_err() {
            let _ = to.shutdown(Shutdown::Both);
            return;
        }
    }
}
