//! An HTTP server whose answers a test decides.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    thread,
};

/// `answer` gets the head in lower case and the body, and gives a status and a body. Returns the URL.
pub(crate) fn serve(
    mut answer: impl FnMut(&str, String) -> (u16, String) + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (mut reader, mut head, mut body) =
                (BufReader::new(&stream), String::new(), String::new());
            while reader.read_line(&mut head).unwrap() > 2 {}
            let head = head.to_lowercase();
            let length =
                head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            reader.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
            let (status, body) = answer(&head, body);
            let length = body.len();
            _ = write!(
                stream,
                "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
            );
        }
    });
    url
}
