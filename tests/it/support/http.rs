//! Just enough of an HTTP server for git, a token endpoint and Argo CD: one request a connection.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{Authority, Listener};

pub struct Request {
    pub method: String,
    /// With the query.
    pub target: String,
    headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    /// By its name in lower case. Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

pub enum Reply {
    /// The status, and then the header lines, an empty line and the body.
    Send(&'static str, Vec<u8>),
    /// Sends each part as it comes, until the sender is dropped.
    Stream(Receiver<String>),
    HangUp,
    /// Keeps the connection open until the client closes it.
    Silence,
}

/// Speaks TLS if it is given an authority.
pub fn serve(authority: Option<&Authority>, answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Listener {
    let tls = authority.map(tls_config);
    Listener::start(move |socket| {
        // A client that goes away is no fault of the server's.
        let _ = match &tls {
            None => exchange(socket, &answer),
            Some(tls) => exchange(
                StreamOwned::new(ServerConnection::new(Arc::clone(tls)).unwrap(), socket),
                &answer,
            ),
        };
    })
}

#[allow(deprecated, reason = "ring is the provider that the product brings")]
fn tls_config(authority: &Authority) -> Arc<ServerConfig> {
    let certificate = CertificateDer::from_pem_file(authority.server_certificate()).unwrap();
    let key = PrivateKeyDer::from_pem_file(authority.server_key()).unwrap();
    let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    builder.with_single_cert(vec![certificate], key).unwrap().into()
}

fn exchange(stream: impl Read + Write, answer: impl Fn(&Request) -> Reply) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    match answer(&read_request(&mut stream)?) {
        Reply::Send(status, rest) => {
            let length = rest.len() - rest.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() - 4;
            let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n");
            stream.get_mut().write_all(&[head.as_bytes(), &rest].concat())?;
            stream.get_mut().flush()
        }
        Reply::Stream(parts) => {
            let head = "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n".to_owned();
            // As Argo CD does, it sends no header before the first part.
            let mut head = Some(head);
            parts.into_iter().try_for_each(|part| {
                let part = head.take().unwrap_or_default() + &part;
                stream.get_mut().write_all(part.as_bytes())?;
                stream.get_mut().flush()
            })
        }
        Reply::HangUp => Ok(()),
        Reply::Silence => io::copy(&mut stream, &mut io::sink()).map(drop),
    }
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Request> {
    let head = stream
        .lines()
        .take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head = head.collect::<io::Result<Vec<_>>>()?;
    let (first, rest) = head.split_first().ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut words = first.split(' ').map(str::to_owned);
    let headers = rest.iter().filter_map(|line| line.split_once(": "));
    let mut request = Request {
        method: words.next().unwrap(),
        target: words.next().unwrap(),
        headers: headers
            .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
            .collect(),
        body: Vec::new(),
    };
    assert_eq!(request.header("transfer-encoding"), "", "this server takes no chunks");
    request.body = vec![0; request.header("content-length").parse().unwrap_or(0)];
    stream.read_exact(&mut request.body)?;
    Ok(request)
}
