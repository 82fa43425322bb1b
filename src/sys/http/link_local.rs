//! Keeps every connection away from link-local addresses, where clouds hand out credentials.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::{error, fmt, io, thread};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::sync::oneshot;
use url::{Host, Url};

/// The metadata services that are not in a link-local range: Alibaba's, and AWS's and Google's
/// on IPv6.
const METADATA: [IpAddr; 4] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

#[derive(Debug, PartialEq)]
pub struct LinkLocal;

impl fmt::Display for LinkLocal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("its name leads to a link-local address")
    }
}

impl error::Error for LinkLocal {}

pub fn is_link_local(address: IpAddr) -> bool {
    METADATA.contains(&address)
        || match address {
            IpAddr::V4(address) => address.is_link_local(),
            IpAddr::V6(address) => {
                address.is_unicast_link_local()
                    || embedded(address).is_some_and(|inner| is_link_local(inner.into()))
            }
        }
}

/// The IPv4 address inside a mapped, compatible, translated, NAT64 or 6to4 one.
fn embedded(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x64, 0xff9b, _, _, _, _, high, low]
        | [0x2002, high, low, ..] => Some((u32::from(high) << 16 | u32::from(low)).into()),
        _ => None,
    }
}

/// Whether the host is such an address, in any spelling. A name is judged when it is resolved.
pub fn names_link_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => is_link_local(address.into()),
        Some(Host::Ipv6(address)) => is_link_local(address.into()),
        _ => false,
    }
}

/// A machine on the local network often has a link-local address beside its others.
fn usable(mut addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, LinkLocal> {
    let found = addresses.len();
    addresses.retain(|address| !is_link_local(address.ip()));
    if addresses.is_empty() && found > 0 { Err(LinkLocal) } else { Ok(addresses) }
}

pub async fn look_up(name: String) -> io::Result<Vec<SocketAddr>> {
    let (sender, receiver) = oneshot::channel();
    // The system's resolver may hang, and a plain thread does not keep the process from ending.
    thread::Builder::new().spawn(move || {
        let _ = sender.send((name, 0).to_socket_addrs().map(Iterator::collect));
    })?;
    receiver.await.map_err(io::Error::other)?
}

/// The client connects to what this returns, so a name cannot change between check and use.
pub struct GuardedResolver;

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses = usable(look_up(name.as_str().to_owned()).await?)?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_only_its_other_addresses() {
        let all = |addresses: &[&str]| addresses.iter().map(|a| a.parse().unwrap()).collect();
        assert_eq!(usable(all(&["169.254.0.9:0", "[::ffff:169.254.0.9]:0"])), Err(LinkLocal));
        assert_eq!(usable(all(&["[fe80::1%2]:0", "10.0.0.1:0"])), Ok(all(&["10.0.0.1:0"])));
    }
}
