//! A persistent HTTP/1.1 connection that sends ready-made bytes.
//!
//! A general client spends longer on a small request than a fast server does, and would be what
//! the benchmark measures.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::time::Duration;

use httparse::Status;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::rustls::pki_types::ServerName;

use super::endpoint::Endpoint;
use crate::commands::client::CallError;

const TIMEOUT: Duration = Duration::from_secs(30);
const HEADERS_MAX: usize = 64;
const READ_BYTES_MIN: usize = 16 << 10;
const REPLY_BYTES_MAX: usize = 64 << 20;

trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

pub struct Connection<'a> {
    endpoint: &'a Endpoint,
    /// Absent after a failure, or once the server has said that it will close.
    stream: Option<Box<dyn Stream>>,
    buffer: Vec<u8>,
}

impl<'a> Connection<'a> {
    pub async fn open(endpoint: &'a Endpoint) -> Result<Self, CallError> {
        let stream = within_timeout(endpoint, connect(endpoint)).await?;
        Ok(Self { endpoint, stream: Some(stream), buffer: Vec::new() })
    }

    /// Gives the body of a successful answer.
    pub async fn exchange(&mut self, operation: &str, request: &[u8]) -> Result<&[u8], CallError> {
        let (status, body) = within_timeout(self.endpoint, self.round_trip(request)).await?;
        match &self.buffer[body] {
            body if status == 200 => Ok(body),
            body => Err(self.endpoint.client.failure(operation, status, body)),
        }
    }

    async fn round_trip(&mut self, request: &[u8]) -> io::Result<(u16, Range<usize>)> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => connect(self.endpoint).await?,
        };
        stream.write_all(request).await?;
        stream.flush().await?;
        self.buffer.clear();
        let (head, body) = Reader { stream: &mut stream, buffer: &mut self.buffer }.reply().await?;
        self.stream = head.stays_open.then_some(stream);
        Ok((head.status, body))
    }
}

async fn within_timeout<T>(
    endpoint: &Endpoint,
    work: impl Future<Output = io::Result<T>>,
) -> Result<T, CallError> {
    let outcome = tokio::time::timeout(TIMEOUT, work).await;
    outcome.unwrap_or_else(|_| Err(ErrorKind::TimedOut.into())).map_err(|cause| {
        let endpoint = endpoint.client.endpoint().to_owned();
        CallError::Unreachable { endpoint, cause: cause.into() }
    })
}

async fn connect(endpoint: &Endpoint) -> io::Result<Box<dyn Stream>> {
    let stream = TcpStream::connect((endpoint.host.as_str(), endpoint.port)).await?;
    stream.set_nodelay(true)?;
    let Some(tls) = &endpoint.tls else { return Ok(Box::new(stream)) };
    let name = ServerName::try_from(endpoint.host.clone()).map_err(io::Error::other)?;
    Ok(Box::new(tls.connect(name, stream).await?))
}

struct Head {
    status: u16,
    bytes: usize,
    /// Without one, the body comes in chunks.
    length: Option<usize>,
    stays_open: bool,
}

impl Head {
    /// Gives nothing until the whole head has come.
    fn parse(buffer: &[u8]) -> io::Result<Option<Self>> {
        let mut headers = [httparse::EMPTY_HEADER; HEADERS_MAX];
        let mut reply = httparse::Response::new(&mut headers);
        let Status::Complete(bytes) = reply.parse(buffer).map_err(io::Error::other)? else {
            return Ok(None);
        };
        let header = |name: &str| {
            let found = reply.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            str::from_utf8(found?.value).ok()
        };
        let has = |name, value| header(name).is_some_and(|text| text.eq_ignore_ascii_case(value));
        let length = header("content-length").and_then(|text| text.parse().ok());
        if length.is_none() && !has("transfer-encoding", "chunked") {
            return Err(io::Error::other("the answer does not say how long it is"));
        }
        let stays_open = reply.version == Some(1) && !has("connection", "close");
        Ok(Some(Self { status: reply.code.unwrap_or_default(), bytes, length, stays_open }))
    }
}

struct Reader<'a, S> {
    stream: &'a mut S,
    buffer: &'a mut Vec<u8>,
}

impl<S: AsyncRead + Unpin> Reader<'_, S> {
    /// Gives where in the buffer the body lies.
    async fn reply(mut self) -> io::Result<(Head, Range<usize>)> {
        let head = loop {
            self.fill(self.buffer.len() + 1).await?;
            if let Some(head) = Head::parse(self.buffer)? {
                break head;
            }
        };
        let end = match head.length {
            Some(length) => self.fill(head.bytes.saturating_add(length)).await?,
            None => self.join_chunks(head.bytes).await?,
        };
        let body = head.bytes..end;
        Ok((head, body))
    }

    /// Moves the chunks together at `start`, and gives where they end.
    async fn join_chunks(&mut self, start: usize) -> io::Result<usize> {
        let (mut end, mut next) = (start, start);
        loop {
            let parsed = httparse::parse_chunk_size(&self.buffer[next..]);
            match parsed.map_err(|_| io::Error::other("the answer has a malformed chunk"))? {
                Status::Partial => drop(self.fill(self.buffer.len() + 1).await?),
                Status::Complete((line, size)) => {
                    let (from, size) = (next + line, size.min(REPLY_BYTES_MAX as u64) as usize);
                    next = self.fill(from + size + b"\r\n".len()).await?;
                    if size == 0 {
                        return Ok(end);
                    }
                    self.buffer.copy_within(from..from + size, end);
                    end += size;
                }
            }
        }
    }

    /// Reads until the buffer reaches `end`, and gives that back.
    async fn fill(&mut self, end: usize) -> io::Result<usize> {
        if end > REPLY_BYTES_MAX {
            return Err(io::Error::other("the answer is larger than any of DynamoDB's"));
        }
        while self.buffer.len() < end {
            self.buffer.reserve(READ_BYTES_MIN.max(end - self.buffer.len()));
            if self.stream.read_buf(self.buffer).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads a reply that arrives in two pieces.
    async fn read(wire: &str, split: usize) -> io::Result<(u16, bool, String)> {
        let (first, second) = wire.as_bytes().split_at(split);
        let (mut stream, mut buffer) = (first.chain(second), Vec::new());
        let (head, body) = Reader { stream: &mut stream, buffer: &mut buffer }.reply().await?;
        Ok((head.status, head.stays_open, String::from_utf8_lossy(&buffer[body]).into_owned()))
    }

    #[tokio::test]
    async fn a_reply_is_read_wherever_it_is_split_and_never_when_cut_short() {
        let sized = "HTTP/1.1 400 Bad\r\nContent-Length: 5\r\nConnection: Close\r\n\r\nhello";
        let chunked =
            "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n";
        for (wire, status, stays_open) in [(sized, 400, false), (chunked, 200, true)] {
            for split in 0..wire.len() {
                assert_eq!(read(wire, split).await.unwrap(), (status, stays_open, "hello".into()));
                assert!(read(&wire[..split], 0).await.is_err(), "{split}");
            }
        }
    }

    #[tokio::test]
    async fn a_reply_of_unknown_or_absurd_length_is_an_error() {
        for (rest, cause) in [
            ("\r\n{}", "how long"),
            ("content-length: 18446744073709551615\r\n\r\n", "larger"),
            ("transfer-encoding: chunked\r\n\r\nffffffffffffffff\r\n", "larger"),
            ("transfer-encoding: chunked\r\n\r\nxyz\r\n", "malformed"),
        ] {
            let error = read(&format!("HTTP/1.1 200 OK\r\n{rest}"), 0).await.unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
