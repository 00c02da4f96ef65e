//! A command has its own sockets, and none of the host's.

use crate::kernel;
use crate::rig::*;
use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

/// Both talk over a Unix socket in the temporary folder.
pub const MULTIPROCESSING: &str = "
import multiprocessing
if __name__ == '__main__':
    with multiprocessing.Manager() as manager:
        print(manager.list([1, 2]))
    with multiprocessing.get_context('forkserver').Pool(1) as pool:
        print(pool.map(abs, [-3]))
";

/// Sends a byte to a Unix socket. `@` begins an abstract name, and a second argument asks for a datagram.
const CLIENT: &str = r#"
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
int main(int count, char **words) {
    struct sockaddr_un to = {AF_UNIX};
    int pair[2], size = sizeof to.sun_family + strlen(strcpy(to.sun_path, words[1]));
    if (to.sun_path[0] == '@') to.sun_path[0] = 0;
    if (count == 2) return connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&to, size) != 0;
    return socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) || sendto(pair[0], "x", 1, 0, (void *)&to, size) != 1;
}"#;

/// Tries each of the host's sockets from the turn that `start` begins. `rows` are in each patch.
pub fn try_the_hosts(rows: &str, start: impl FnOnce(&Rig) -> Turn) {
    let rig = Rig::patched(rows);
    rig.write("client.c", CLIENT);
    rig.sh("cc -o client client.c");
    let name = rig.root.display().to_string();
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let _named = ["../outside.sock", "inside.sock"].map(|file| UnixListener::bind(rig.path(file)).unwrap());
    let _datagrams = UnixDatagram::bind(rig.path("../datagram.sock")).unwrap();
    let _unnamed = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let to_port = format!("echo > /dev/tcp/127.0.0.1/{}", tcp.local_addr().unwrap().port());
    let to_udp = format!("echo > /dev/udp/127.0.0.1/{}", udp.local_addr().unwrap().port());
    let to_sockets = ["../outside.sock", "inside.sock", "../datagram.sock datagram", &format!("@{name}")];
    let to_sockets = to_sockets.map(|target| format!("./client {target}"));

    let mut turn = start(&rig);
    let to_host = [format!("kill -0 {}", turn.run.child.id()), "tenon status > /dev/null".to_owned()];
    let attempts = || to_sockets.iter().chain(&to_host);
    attempts().chain([&to_port]).for_each(|attempt| assert_contains(&turn.bash(attempt), "[exit code: 1]"));
    turn.bash(&to_udp);
    udp.set_nonblocking(true).unwrap();
    assert_eq!(udp.recv(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);

    turn.swap("sandbox-policy", || {
        rig.patch(&format!("{rows}\n- {{ id: sandbox-policy, config: {{ network: true }} }}"))
    });
    assert_eq!(turn.bash(&format!("{to_port} && {to_udp}")), "(no output)");
    tenon_tests::wait_until("the datagram", || udp.recv(&mut [0]).is_ok());
    attempts().for_each(|attempt| assert_contains(&turn.bash(attempt), "[exit code: 1]"));

    turn.swap("sandbox-policy", || rig.patch(&format!("{rows}\n{FULL_ACCESS}")));
    attempts().for_each(|attempt| assert_eq!(turn.bash(attempt), "(no output)", "{attempt}"));
    turn.end();
}

#[test]
fn no_socket_of_the_host_is_reached() {
    needs_bubblewrap!();
    try_the_hosts("", Rig::turn);
}

#[test]
fn nor_is_one_where_landlock_knows_no_sockets() {
    needs_bubblewrap!();
    try_the_hosts("", |rig| rig.turn_with(|command| kernel::limit_landlock(rig, command, 4)));
}

#[test]
fn nor_by_a_library_that_loads_before_the_shell() {
    needs_bubblewrap!();
    let rig = Rig::new();
    let listener = UnixListener::bind(rig.path("host.sock")).unwrap();
    let mut turn = rig.turn_with(|command| _ = command.env("LD_PRELOAD", rig.path("early.so")));
    let early = r#"__attribute__((constructor)) void early(void) { main(2, (char *[]){"", "host.sock"}); }"#;
    rig.write("early.c", format!("#define main client\n{CLIENT}\n{early}"));
    rig.sh("cc -shared -fPIC -o early.so early.c");
    assert_eq!(turn.bash("grep -q early.so /proc/self/maps"), "(no output)");
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    turn.end();
}

#[test]
fn a_command_talks_to_itself_over_unix_sockets() {
    needs_bubblewrap!();
    needs_landlock!(9);
    let rig = Rig::new();
    rig.write("pool.py", MULTIPROCESSING);
    let mut turn = rig.turn();
    assert_eq!(turn.bash("python3 pool.py"), "[1, 2]\n[3]\n");
    // Landlock forbids this unless it is told otherwise.
    assert_eq!(turn.bash("mkdir a b; touch a/file; ln a/file b/file"), "(no output)");
    turn.end();
}

#[test]
fn where_it_cannot_the_model_is_told_why() {
    needs_bubblewrap!();
    let rig = Rig::new();
    rig.write("pool.py", MULTIPROCESSING);
    let mut turn = rig.turn_with(|command| kernel::limit_landlock(&rig, command, 4));
    assert_contains(&turn.bash("python3 pool.py"), "on this system a command can make no Unix socket");
    turn.end();
}
