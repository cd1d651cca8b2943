//! NVMe's Get Log Page. It needs `CAP_SYS_ADMIN`.
#![expect(unsafe_code, reason = "the kernel offers log pages in no other way")]

use std::{fs::File, io, os::fd::AsRawFd};

use crate::detect::LogPage;

const GET_LOG_PAGE: u8 = 0x02;
/// Leaves pending device events for the kernel to find.
const RETAIN_EVENTS: u32 = 1 << 15;

/// `struct nvme_passthru_cmd` of `linux/nvme_ioctl.h`.
#[repr(C)]
#[derive(Default)]
struct AdminCommand {
    opcode: u8,
    flags: u8,
    reserved: u16,
    namespace: u32,
    dwords_2_and_3: [u32; 2],
    metadata: u64,
    address: u64,
    metadata_length: u32,
    data_length: u32,
    dword_10: u32,
    dwords_11_to_15: [u32; 5],
    /// Zero is the driver's own. A shorter one would reset the controller when it ran out.
    timeout_ms: u32,
    result: u32,
}

const _: () = assert!(size_of::<AdminCommand>() == 72);

mod ioctl {
    nix::ioctl_readwrite!(admin_command, b'N', 0x41, super::AdminCommand);
}

pub(super) fn log_page(device: &File, page: &LogPage) -> io::Result<Vec<u8>> {
    let dwords = u32::from(page.length).div_ceil(4).clamp(1, 1024);
    let mut data = vec![0_u8; 4 * dwords as usize];
    let mut command = AdminCommand {
        opcode: GET_LOG_PAGE,
        namespace: page.namespace,
        address: data.as_mut_ptr().expose_provenance() as u64,
        data_length: 4 * dwords,
        dword_10: u32::from(page.id) | RETAIN_EVENTS | (dwords - 1) << 16,
        ..AdminCommand::default()
    };
    // SAFETY: `command` has the kernel's layout, and points at `data`, which is as long as both the
    // lengths in it say and outlives this blocking call.
    match unsafe { ioctl::admin_command(device.as_raw_fd(), &raw mut command) }? {
        0 => Ok(data),
        status => Err(io::Error::other(format!("the device answered with status {status:#x}"))),
    }
}
