//! Connections that only this user can make: a Unix socket in a private folder, or where there can be none, a loopback
//! port that wants a secret from that folder.

use serde::{Deserialize, Serialize};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
#[cfg(unix)]
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

const SECRET_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Address {
    Socket,
    Loopback { port: u16, secret: [u8; 32] },
}

pub trait Duplex: Read + Write + Send {
    /// Another handle to this connection.
    fn duplicate(&self) -> io::Result<Stream>;
    /// Makes a read fail that takes longer than this.
    fn limit_reads(&self, limit: Duration) -> io::Result<()>;
}

pub type Stream = Box<dyn Duplex>;

impl Duplex for TcpStream {
    fn duplicate(&self) -> io::Result<Stream> {
        Ok(Box::new(self.try_clone()?))
    }

    fn limit_reads(&self, limit: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(limit))
    }
}

#[cfg(unix)]
impl Duplex for UnixStream {
    fn duplicate(&self) -> io::Result<Stream> {
        Ok(Box::new(self.try_clone()?))
    }

    fn limit_reads(&self, limit: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(limit))
    }
}

/// Gives the connection once its client has proved who it is, which may take a while.
pub type Arrival = Box<dyn FnOnce() -> io::Result<Stream> + Send>;
/// Waits for the next client.
pub type Listener = Box<dyn Fn() -> io::Result<Arrival> + Send>;

#[cfg_attr(not(unix), expect(unused_variables))]
pub fn listen(socket: &Path) -> io::Result<(Listener, Address)> {
    #[cfg(unix)]
    if let Ok(listener) = by_short_path(socket, |path| UnixListener::bind(path)) {
        std::fs::set_permissions(socket, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        let accept =
            move || listener.accept().map(|(stream, _)| Box::new(|| Ok(Box::new(stream) as Stream)) as Arrival);
        return Ok((Box::new(accept), Address::Socket));
    }
    listen_on_loopback()
}

fn listen_on_loopback() -> io::Result<(Listener, Address)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
    let address = Address::Loopback { port: listener.local_addr()?.port(), secret };
    let accept = move || listener.accept().map(|(stream, _)| Box::new(move || admit(stream, secret)) as Arrival);
    Ok((Box::new(accept), address))
}

fn admit(mut stream: TcpStream, secret: [u8; 32]) -> io::Result<Stream> {
    let mut offered = [0; 32];
    stream.set_read_timeout(Some(SECRET_PATIENCE))?;
    stream.read_exact(&mut offered)?;
    // It takes as long wherever they differ.
    if offered.iter().zip(secret).fold(0, |difference, (one, other)| difference | (one ^ other)) != 0 {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    stream.set_read_timeout(None)?;
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

#[cfg_attr(not(unix), expect(unused_variables))]
pub fn connect(socket: &Path, address: &Address) -> io::Result<Stream> {
    match address {
        #[cfg(unix)]
        Address::Socket => Ok(Box::new(by_short_path(socket, |path| UnixStream::connect(path))?)),
        #[cfg(not(unix))]
        Address::Socket => Err(io::ErrorKind::Unsupported.into()),
        Address::Loopback { port, secret } => {
            let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, *port))?;
            stream.set_nodelay(true)?;
            stream.write_all(secret)?;
            Ok(Box::new(stream))
        }
    }
}

/// A socket's path may have about 100 bytes. Linux can reach a longer one through its folder's descriptor.
#[cfg(unix)]
fn by_short_path<T>(socket: &Path, open: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    match (open(socket), socket.parent(), socket.file_name()) {
        (Err(error), Some(folder), Some(name)) if error.kind() == io::ErrorKind::InvalidInput => {
            let folder = std::fs::File::open(folder)?;
            open(&Path::new("/proc/self/fd").join(std::os::fd::AsRawFd::as_raw_fd(&folder).to_string()).join(name))
        }
        (opened, ..) => opened,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loopback_port_admits_only_its_secret() {
        let (accept, address) = listen_on_loopback().unwrap();
        let Address::Loopback { port, .. } = address else { panic!("it is no port") };
        let _stranger = connect(Path::new(""), &Address::Loopback { port, secret: [0; 32] }).unwrap();
        assert_eq!(accept().unwrap()().err().unwrap().kind(), io::ErrorKind::PermissionDenied);

        connect(Path::new(""), &address).unwrap().write_all(b"hello").unwrap();
        assert_eq!(io::read_to_string(accept().unwrap()().unwrap()).unwrap(), "hello");
    }
}
