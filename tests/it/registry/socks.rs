//! SOCKS5 proxies, and `NO_PROXY`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use super::logins::with_entry;
use super::requests::{behind, plan_with};
use crate::support::registry::Registry;

const PROXIED: [&str; 1] = ["default app.yaml 1.2.0"];

fn take(client: &mut TcpStream, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    client.read_exact(&mut bytes).unwrap();
    bytes
}

fn take_counted(client: &mut TcpStream) -> Vec<u8> {
    let count = take(client, 1)[0];
    take(client, count.into())
}

/// The server's side of RFC 1928 and RFC 1929. It reports the login, which may be empty.
fn greet(client: &mut TcpStream, logins: &Sender<String>) {
    assert_eq!(take(client, 1), [5]);
    let mut login = Vec::new();
    if take_counted(client).contains(&2) {
        client.write_all(&[5, 2]).unwrap();
        take(client, 1);
        login = [take_counted(client), take_counted(client)].join(&b':');
        client.write_all(&[1, 0]).unwrap();
    } else {
        client.write_all(&[5, 0]).unwrap();
    }
    match take(client, 4)[3] {
        1 => take(client, 4),
        3 => take_counted(client),
        _ => take(client, 16),
    };
    take(client, 2);
    logins.send(String::from_utf8(login).unwrap()).unwrap();
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
}

/// A proxy that joins every client to a registry of its own, in which `web` has 1.2.0.
fn socks() -> (String, Receiver<String>) {
    let (listener, (sender, logins)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let (address, registry) = (listener.local_addr().unwrap().to_string(), Registry::start());
    registry.publish("web", "1.2.0");
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (sender, host) = (sender.clone(), registry.host.clone());
            // The bot may give up a spare connection halfway, which ends only this thread.
            thread::spawn(move || {
                greet(&mut client, &sender);
                super::reach::join(&client, &TcpStream::connect(host).unwrap());
            });
        }
    });
    (address, logins)
}

#[test]
fn a_hosts_proxy_may_be_socks5_with_or_without_a_login() {
    let (mut folder, (proxy, logins)) = (behind(), socks());
    folder.bot = folder.bot.with("PROXY", &format!("socks5h://user:s3cret@{proxy}"));
    for (entry, login) in
        [(&*format!("proxy: 'socks5://{proxy}'"), ""), ("proxyEnv: PROXY", "user:s3cret")]
    {
        assert_eq!(with_entry(&folder, entry).exits(0).hides("s3cret").changes(), PROXIED);
        assert_eq!(logins.try_iter().last().unwrap(), login);
    }
    assert!(folder.registry.asked("").is_empty());
}

#[test]
fn the_variables_may_name_socks5_and_no_proxy_exempts_a_host() {
    let (mut folder, (proxy, logins)) = (behind(), socks());
    // The same stand-in, spelt so that it is not taken for loopback.
    let host = folder.registry.host.replace("127.0.0.1", "[::ffff:7f00:1]");
    let mirror = format!("mirrors: {{registry.test: 'http://{host}'}}");
    folder.bot =
        folder.bot.with("ALL_PROXY", &format!("socks5h://{proxy}")).with("NO_PROXY", "r.test");
    assert_eq!(plan_with(&folder, &mirror).exits(0).changes(), PROXIED);
    assert_ne!(logins.try_iter().count(), 0);

    folder.bot = folder.bot.with("NO_PROXY", "r.test, ::ffff:7f00:0/104");
    // Whether this machine can connect to such an address does not matter.
    plan_with(&folder, &mirror);
    assert_eq!(logins.try_iter().count(), 0);
}
