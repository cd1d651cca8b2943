//! Questions that can hang, because a device or a file system has to answer them.

use std::{path::PathBuf, time::Duration};

use crate::model::FastMap;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Call {
    /// Answered with the text of the file at this path under the host's root, read this often.
    File(String, Duration),
    /// Answered with a network interface's statistics: a name and a number on each line.
    Ethtool(String),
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
            Self::File(path, _) => path.clone(),
            Self::Ethtool(interface) => format!("calls/ethtool/{interface}"),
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
            Self::Ethtool(_) => Duration::from_secs(2),
            Self::LogPage(_) | Self::Space(_) => Duration::from_secs(15),
            Self::File(_, every) => *every,
        }
    }
}

/// The latest answer to each call that has one.
pub(crate) type Answers = FastMap<Call, String>;
