//! What the pods and the servers do.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream, UdpSocket},
    sync::{Arc, Weak},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use super::lab::Namespace;

const ECHO: &str = "192.0.2.2:7";
const DOWNLOAD: &str = "192.0.2.2:19";
pub(super) const SINK: &str = "192.0.2.2:9";

/// Its threads end after it is dropped.
#[derive(Default)]
pub(super) struct Work(Arc<()>);

impl Work {
    /// For as long as `step` returns something.
    pub(super) fn repeat(&self, step: impl FnMut() -> Option<()> + Send + 'static) {
        repeat(Arc::downgrade(&self.0), step);
    }
}

fn repeat(wanted: Weak<()>, mut step: impl FnMut() -> Option<()> + Send + 'static) {
    thread::spawn(move || while wanted.strong_count() > 0 && step().is_some() {});
}

pub(super) fn serve(servers: &Namespace) -> Work {
    let work = Work::default();
    let listen = |address, answer: fn(&mut TcpStream) -> Option<()>| {
        let (listener, wanted) =
            (servers.within(|| TcpListener::bind(address).unwrap()), Arc::downgrade(&work.0));
        listener.set_nonblocking(true).unwrap();
        work.repeat(move || {
            match listener.accept() {
                Ok((mut client, _)) => repeat(wanted.clone(), move || answer(&mut client)),
                Err(_) => sleep(Duration::from_millis(50)),
            }
            Some(())
        });
    };
    listen(ECHO, |client| {
        client.read(&mut [0; 4096]).ok().filter(|length| *length > 0)?;
        client.write_all(&[0; 1000]).ok()
    });
    listen(DOWNLOAD, |client| client.write_all(&[0; 16_384]).ok());
    // It is never read, and only keeps the servers from refusing what is sent there.
    let sink = servers.within(|| UdpSocket::bind(SINK).unwrap());
    work.repeat(move || sink.local_addr().ok().map(|_| sleep(Duration::from_secs(1))));
    work
}

/// Four connections, each of which waits for its answer.
pub(super) fn talk(pod: &Namespace, bytes: usize) -> Work {
    let work = Work::default();
    for _ in 0..4 {
        let mut server = pod.within(|| TcpStream::connect(ECHO).unwrap());
        server.set_nodelay(true).unwrap();
        work.repeat(move || {
            server.write_all(&vec![0; bytes]).ok()?;
            server.read(&mut [0; 4096]).ok().filter(|length| *length > 0)?;
            sleep(Duration::from_millis(fastrand::u64(30..50)));
            Some(())
        });
    }
    work
}

pub(super) fn flood(from: &Namespace, to: &str, bytes: usize, packets_per_second: f64) -> Work {
    let (work, socket) = (Work::default(), from.within(|| UdpSocket::bind("0.0.0.0:0").unwrap()));
    let (to, packet, mut last) = (to.to_owned(), vec![0; bytes], Instant::now());
    let mut owed = 0.0;
    work.repeat(move || {
        sleep(Duration::from_millis(1));
        owed += packets_per_second
            * std::mem::replace(&mut last, Instant::now()).elapsed().as_secs_f64();
        while owed >= 1.0 {
            // A limit on the pod refuses some.
            let _ = socket.send_to(&packet, &to);
            owed -= 1.0;
        }
        Some(())
    });
    work
}

/// Over many connections, as an image pull or a backup does.
pub(super) fn download(pod: &Namespace) -> Work {
    let work = Work::default();
    for _ in 0..16 {
        let mut server = pod.within(|| TcpStream::connect(DOWNLOAD).unwrap());
        work.repeat(move || {
            server.read(&mut [0; 16_384]).ok().filter(|length| *length > 0).map(drop)
        });
    }
    work
}
