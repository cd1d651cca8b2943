//! Questions that can hang, because a device or a file system has to answer them.

use std::{path::PathBuf, time::Duration};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Call {
    /// Answered with the file's text.
    File(String),
    /// The same, for a file that does not change while its device is there.
    Constant(String),
    /// Answered with the start of the page, in hexadecimal.
    LogPage(LogPage),
    /// Answered with a file system's bytes, free bytes, inodes and free inodes.
    Space(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LogPage {
    pub device: String,
    pub id: u8,
    pub namespace: u32,
    pub length: u16,
}

impl Call {
    /// Where a recording keeps the answer among its files.
    pub(crate) fn path(&self) -> String {
        match self {
            Self::File(path) | Self::Constant(path) => path.clone(),
            Self::LogPage(LogPage { device, id, .. }) => {
                format!("calls/nvme-log/{device}/{id:02x}")
            }
            Self::Space(mount) => format!("calls/statvfs{}", mount.display()),
        }
    }

    pub(crate) fn repeat_every(&self) -> Duration {
        // The vendors' pages are statistics, which must arrive before a finding is confirmed.
        const FIRST_VENDOR_PAGE: u8 = 0xc0;
        match self {
            Self::LogPage(page) if page.id >= FIRST_VENDOR_PAGE => Duration::from_secs(5),
            Self::File(_) | Self::LogPage(_) | Self::Space(_) => Duration::from_secs(15),
            Self::Constant(_) => Duration::from_mins(2),
        }
    }
}
