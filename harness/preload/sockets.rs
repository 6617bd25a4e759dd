//! Publishes where the application connects and listens, so that faultdrill knows of peers that it cannot see.

use core::sync::atomic::Ordering::SeqCst;

use crate::page;
use crate::system::{EINPROGRESS, call, errno, getpid, getsockname, getsockopt, kernel};

fn publish(socket: i32, listens: bool, address: &[u8]) {
    const SOCKET_LEVEL: i32 = 1;
    const TYPE: i32 = 3;
    const STREAM: i32 = 1;
    const TCP_LEVEL: i64 = 6;
    const NO_DELAY: i64 = 1;
    let Some(page) = page() else { return };
    // The second word of a `struct stat` is the inode.
    let (mut kind, mut size, mut status) = (0, 4, [0_u64; 18]);
    // SAFETY: each buffer has the size of what is written to it.
    unsafe {
        getsockopt(socket, SOCKET_LEVEL, TYPE, &raw mut kind, &raw mut size);
        kernel(call::FSTAT, [socket.into(), status.as_mut_ptr() as i64, 0, 0, 0, 0]);
    }
    if kind != STREAM {
        return;
    }
    // Nagle's algorithm holds a small write back for up to 40 ms, during which both ends look idle.
    // SAFETY: the value is an `int`. A socket that is not TCP refuses the option.
    unsafe {
        kernel(call::SETSOCKOPT, [socket.into(), TCP_LEVEL, NO_DELAY, core::ptr::from_ref(&1) as i64, 4, 0])
    };
    let place = page.sockets_begun.fetch_add(1, SeqCst);
    let entry = &page.sockets[place as usize % page.sockets.len()];
    entry.process.store(getpid(), SeqCst);
    entry.inode.store(status[1], SeqCst);
    entry.listens.store(listens, SeqCst);
    for (index, byte) in entry.address.iter().enumerate() {
        byte.store(address.get(index).copied().unwrap_or(0), SeqCst);
    }
    entry.number.store(place + 1, SeqCst);
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn connect(socket: i32, address: *const u8, length: u32) -> i32 {
    let status = unsafe { real!(connect(socket, address, length) -> i32) };
    if status == 0 || *errno() == EINPROGRESS {
        publish(socket, false, unsafe { core::slice::from_raw_parts(address, length as usize) });
    }
    status
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn listen(socket: i32, backlog: i32) -> i32 {
    let (mut address, mut length) = ([0; 128], 128);
    let status = unsafe { real!(listen(socket, backlog) -> i32) };
    if status == 0 && unsafe { getsockname(socket, address.as_mut_ptr(), &raw mut length) } == 0 {
        publish(socket, true, &address);
    }
    status
}
