//! The application's connections to peers that are neither faultdrill nor part of the application.
//! An answer may be on its way on one, and nothing would show that.

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;

use boundary::clock::SkippingClock;
use nix::libc::{AF_INET, AF_INET6, AF_UNIX};
use nix::unistd::Pid;

use super::obstacle::Obstacle;
use super::page::Page;
use crate::process::{proc, scratch};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Address {
    /// A port of this machine.
    Local(u16),
    Remote(SocketAddr),
    Path(String),
}

impl Address {
    /// `bytes` are a `sockaddr`, and then zeros.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let port = u16::from_be_bytes([bytes[2], bytes[3]]);
        let host = match i32::from(u16::from_ne_bytes([bytes[0], bytes[1]])) {
            AF_INET => IpAddr::from(<[u8; 4]>::try_from(&bytes[4..8]).ok()?),
            AF_INET6 => IpAddr::from(<[u8; 16]>::try_from(&bytes[8..24]).ok()?).to_canonical(),
            AF_UNIX => return Some(Self::Path(String::from_utf8_lossy(&bytes[2..]).replace('\0', ""))),
            _ => return None,
        };
        let is_local = host.is_loopback() || host.is_unspecified();
        Some(if is_local { Self::Local(port) } else { Self::Remote((host, port).into()) })
    }

    fn is_ours(&self, clock: &SkippingClock) -> bool {
        match self {
            Self::Local(port) => clock.listens_on(*port),
            Self::Remote(_) => false,
            Self::Path(path) => scratch::root().is_ok_and(|root| Path::new(path).starts_with(root)),
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Local(port) => format!("port {port}"),
            Self::Remote(address) => address.to_string(),
            Self::Path(path) => path.clone(),
        }
    }
}

#[derive(Default)]
pub struct Sockets {
    /// How many of the page's entries have been read.
    read: u64,
    /// Where the application has listened.
    own: HashSet<Address>,
    /// With their inodes.
    unseen: Vec<(u64, Address)>,
}

impl Sockets {
    /// To be called often, since the page holds only the latest entries.
    pub fn follow(&mut self, page: &Page, clock: &SkippingClock, is_application: impl Fn(Pid) -> bool) {
        let (begun, size) = (page.sockets_begun.load(SeqCst), page.sockets.len() as u64);
        for place in self.read.max(begun.saturating_sub(size))..begun {
            let entry = &page.sockets[(place % size) as usize];
            // Its writer is at work, or was killed if there is a later entry.
            if entry.number.load(SeqCst) <= place && place + 1 == begun {
                return;
            }
            self.read = place + 1;
            match Address::parse(&entry.address.each_ref().map(|byte| byte.load(SeqCst))) {
                // A probe goes to a service's own address.
                _ if !is_application(Pid::from_raw(entry.process.load(SeqCst))) => {}
                Some(address) if entry.listens.load(SeqCst) => _ = self.own.insert(address),
                Some(address) if !self.own.contains(&address) && !address.is_ours(clock) => {
                    self.unseen.push((entry.inode.load(SeqCst), address));
                }
                _ => {}
            }
        }
    }

    /// A connection to a program on this machine, such as a database, even if it has been closed.
    pub fn to_local_program(&self) -> Option<Obstacle> {
        let local = self.unseen.iter().find(|(_, address)| !matches!(address, Address::Remote(_)));
        local.map(|(_, address)| Obstacle::Unseen(address.text()))
    }

    /// A connection that one of `processes` still has open.
    pub fn obstacle(&mut self, processes: impl Iterator<Item = Pid>) -> Option<Obstacle> {
        self.unseen.first()?;
        let open: HashSet<u64> = processes.flat_map(proc::socket_inodes).collect();
        self.unseen.retain(|(inode, address)| open.contains(inode) && !self.own.contains(address));
        self.unseen.first().map(|(_, address)| Obstacle::Unseen(address.text()))
    }
}
