//! A driver's statistics, as `ethtool -S` has them. The ioctl needs no capability, but finds only
//! the interfaces of the agent's own network namespace.
#![expect(unsafe_code, reason = "neither sysfs nor netlink has a driver's statistics")]

use std::{
    ffi::CStr,
    io,
    os::{fd::AsRawFd, unix::net::UnixDatagram},
};

const GET_STRINGS: u32 = 0x1b;
const GET_STATISTICS: u32 = 0x1d;
const GET_SET_SIZES: u32 = 0x37;
const SET_OF_STATISTICS: u32 = 1;
const NAME_BYTES: usize = 32;
/// The kernel writes as many as the driver has by then, whatever the request says. This is room
/// for several times the most queues that a card has.
const MOST_STATISTICS: usize = 1 << 16;

/// `struct ifreq` of `linux/if.h`.
#[repr(C)]
struct Request {
    name: [u8; 16],
    data: *mut u8,
    rest_of_the_union: [u8; 16],
}

mod ioctl {
    nix::ioctl_readwrite_bad!(ethtool, nix::libc::SIOCETHTOOL, super::Request);
}

/// By name.
pub(super) fn statistics(interface: &str) -> io::Result<Vec<(String, u64)>> {
    let sizes = ask(interface, &[GET_SET_SIZES, 0], Some(1 << SET_OF_STATISTICS), 4)?;
    let count = u32::from_ne_bytes(*sizes.first_chunk().unwrap_or(&[0; 4]));
    if count as usize > MOST_STATISTICS / 4 {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let room = |each: usize| each * MOST_STATISTICS;
    let names = ask(interface, &[GET_STRINGS, SET_OF_STATISTICS, count], None, room(NAME_BYTES))?;
    let values = ask(interface, &[GET_STATISTICS, count], None, room(size_of::<u64>()))?;
    let pairs = names.as_chunks::<NAME_BYTES>().0.iter().zip(values.as_chunks().0);
    let named = pairs.take(count as usize).filter_map(|(name, value)| {
        let name = CStr::from_bytes_until_nul(name).ok()?.to_string_lossy().into_owned();
        Some((name, u64::from_ne_bytes(*value)))
    });
    Ok(named.collect())
}

/// Returns what the kernel has written after the header, for which `room` must be enough.
fn ask(interface: &str, header: &[u32], mask: Option<u64>, room: usize) -> io::Result<Vec<u8>> {
    let header = header.iter().flat_map(|word| word.to_ne_bytes());
    let header: Vec<_> = header.chain(mask.into_iter().flat_map(u64::to_ne_bytes)).collect();
    let mut data = vec![0; header.len() + room];
    data[..header.len()].copy_from_slice(&header);
    let mut request =
        Request { name: [0; 16], data: data.as_mut_ptr(), rest_of_the_union: [0; 16] };
    request.name[..15].iter_mut().zip(interface.bytes()).for_each(|(to, byte)| *to = byte);
    let socket = UnixDatagram::unbound()?;
    // SAFETY: `request` has the kernel's layout. It points at `data`, which outlives this blocking
    // call and has room for the answer.
    unsafe { ioctl::ethtool(socket.as_raw_fd(), &raw mut request) }?;
    Ok(data.split_off(header.len()))
}
