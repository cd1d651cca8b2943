//! A TCP relay on loopback that a test can slow down or cut.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

pub(crate) struct Link {
    pub address: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    cut: bool,
    open: Vec<TcpStream>,
    /// Of the connections so far.
    is_silent: Arc<AtomicBool>,
}

impl Link {
    /// Requests are held up by `delay`.
    pub(crate) fn to(target: &str, delay: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link =
            Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let (state, target) = (Arc::clone(&link.state), target.to_owned());
        let connect = move |client: TcpStream| {
            let mut state = state.lock().unwrap();
            if !state.cut {
                let server = TcpStream::connect(&target)?;
                state.open.push(client.try_clone()?);
                relay(
                    client.try_clone()?,
                    server.try_clone()?,
                    delay,
                    Arc::clone(&state.is_silent),
                );
                relay(server, client, Duration::ZERO, Arc::clone(&state.is_silent));
            }
            io::Result::Ok(())
        };
        thread::spawn(move || listener.incoming().flatten().map(connect).for_each(drop));
        link
    }

    /// Present connections carry nothing more, and are not closed. New ones work.
    pub(crate) fn fall_silent(&self) {
        std::mem::take(&mut self.state.lock().unwrap().is_silent).store(true, Relaxed);
    }

    pub(crate) fn set_cut(&self, cut: bool) {
        let mut state = self.state.lock().unwrap();
        state.cut = cut;
        state.open.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, delay: Duration, is_silent: Arc<AtomicBool>) {
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            thread::sleep(delay);
            if !is_silent.load(Relaxed) && to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
