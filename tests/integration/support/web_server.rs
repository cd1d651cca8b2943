//! An HTTP server whose answers a test decides.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use rcgen::{CertifiedKey, KeyPair};
use tokio_rustls::rustls::{
    ServerConfig, ServerConnection, StreamOwned, crypto::ring, pki_types::PrivateKeyDer,
};

/// `answer` gets the head in lower case and the body, and gives a status and a body. Returns the URL.
pub(crate) fn serve(
    mut answer: impl FnMut(&str, String) -> (u16, String) + Send + 'static,
) -> String {
    serve_verbatim(move |head, body| answer(&head.to_lowercase(), body))
}

/// The same with the head as it came. The body of a redirect is its location too.
pub(crate) fn serve_verbatim(
    mut answer: impl FnMut(&str, String) -> (u16, String) + Send + 'static,
) -> String {
    listen("http", move |stream| respond(stream, &mut answer))
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange")]
pub(crate) fn serve_tls(
    identity: &CertifiedKey<KeyPair>,
    mut answer: impl FnMut(&str, String) -> (u16, String) + Send + 'static,
) -> String {
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![identity.cert.der().clone()], key).unwrap());
    listen("https", move |stream| {
        let connection = ServerConnection::new(Arc::clone(&config)).unwrap();
        let mut answer = |head: &str, body| answer(&head.to_lowercase(), body);
        respond(StreamOwned::new(connection, stream), &mut answer)
    })
}

fn listen(
    scheme: &str,
    handle: impl FnMut(TcpStream) -> io::Result<()> + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("{scheme}://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().flatten().map(handle).for_each(drop));
    url
}

fn respond(
    mut stream: impl Read + Write,
    answer: &mut impl FnMut(&str, String) -> (u16, String),
) -> io::Result<()> {
    let (mut reader, mut head, mut body) =
        (BufReader::new(&mut stream), String::new(), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let lower = head.to_lowercase();
    let length = lower.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    let (status, body) = answer(&head, body);
    let length = body.len();
    let location = if status / 100 == 3 { format!("location: {body}\r\n") } else { String::new() };
    write!(
        stream,
        "HTTP/1.1 {status} -\r\nconnection: close\r\n{location}content-length: {length}\r\n\r\n{body}"
    )?;
    stream.flush()
}
