//! A host's disk and its counters, as files in FUSE. The kernel queues and counts the requests, on a
//! loop device. Only their service time is a model, and the disk keeps no data.

use std::{
    ffi::OsStr,
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering::Relaxed},
        mpsc::{self, Sender},
    },
    thread,
    time::{Duration, UNIX_EPOCH},
};

use fuser::{
    Errno, FileAttr, FileHandle, FileType, Filesystem, FopenFlags, Generation, INodeNo,
    KernelConfig, LockOwner, OpenFlags, ReplyAttr, ReplyData, ReplyEntry, ReplyOpen, ReplyWrite,
    Request, WriteFlags,
};

pub(super) const DISK_BYTES: u64 = 100 << 30;
const REQUESTS_AT_ONCE: usize = 2;
const SECONDS_A_REQUEST: f64 = 0.001;
const BYTES_A_SECOND: f64 = 20e6;
/// Their inodes follow the root's.
const FILES: [&str; 3] = ["disk", "stat", "diskstats"];
const FOREVER: Duration = Duration::from_hours(24);
static ZEROES: [u8; 1 << 20] = [0; 1 << 20];

type Counters = Box<dyn Fn(&str) -> String + Send + Sync>;

enum DiskRequest {
    Read(ReplyData),
    Write(ReplyWrite),
}

pub(super) struct Devices {
    queue: Sender<(DiskRequest, usize)>,
    counters: Counters,
}

impl Devices {
    /// Each request takes `factor` times as long as usual. `counters` gives a file's text by its name.
    pub(super) fn new(factor: &Arc<AtomicU32>, counters: Counters) -> Self {
        let (queue, requests) = mpsc::channel();
        let requests = Arc::new(Mutex::new(requests));
        for _ in 0..REQUESTS_AT_ONCE {
            let (requests, factor) = (Arc::clone(&requests), Arc::clone(factor));
            let next = move || requests.lock().unwrap().recv().ok();
            thread::spawn(move || {
                while let Some((request, bytes)) = next() {
                    serve(request, bytes, factor.load(Relaxed));
                }
            });
        }
        Self { queue, counters }
    }
}

fn serve(request: DiskRequest, bytes: usize, factor: u32) {
    let usual = SECONDS_A_REQUEST + bytes as f64 / BYTES_A_SECOND;
    thread::sleep(Duration::from_secs_f64(usual * (0.5 + fastrand::f64())) * factor);
    match request {
        DiskRequest::Read(reply) => reply.data(&ZEROES[..bytes]),
        DiskRequest::Write(reply) => reply.written(bytes as u32),
    }
}

fn name_of(inode: INodeNo) -> Option<&'static str> {
    FILES.get(inode.0.checked_sub(2)? as usize).copied()
}

fn attributes(ino: INodeNo) -> FileAttr {
    FileAttr {
        ino,
        size: if name_of(ino) == Some("disk") { DISK_BYTES } else { 0 },
        blocks: 0,
        atime: UNIX_EPOCH,
        mtime: UNIX_EPOCH,
        ctime: UNIX_EPOCH,
        crtime: UNIX_EPOCH,
        kind: if name_of(ino).is_some() { FileType::RegularFile } else { FileType::Directory },
        perm: 0o700,
        nlink: 1,
        uid: 0,
        gid: 0,
        rdev: 0,
        blksize: 4096,
        flags: 0,
    }
}

impl Filesystem for Devices {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        config.set_max_background(256).unwrap();
        Ok(())
    }

    fn lookup(&self, _: &Request, _: INodeNo, name: &OsStr, reply: ReplyEntry) {
        match FILES.iter().position(|file| name == *file) {
            Some(at) => reply.entry(&FOREVER, &attributes(INodeNo(at as u64 + 2)), Generation(0)),
            None => reply.error(Errno::ENOENT),
        }
    }

    fn getattr(&self, _: &Request, inode: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        reply.attr(&FOREVER, &attributes(inode));
    }

    fn open(&self, _: &Request, _: INodeNo, _: OpenFlags, _: bool, reply: ReplyOpen) {
        let flags = FopenFlags::FOPEN_DIRECT_IO | FopenFlags::FOPEN_PARALLEL_DIRECT_WRITES;
        reply.opened(FileHandle(0), flags);
    }

    fn read(
        &self,
        _: &Request,
        inode: INodeNo,
        _: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        match name_of(inode) {
            Some("disk") => self.queue.send((DiskRequest::Read(reply), size as usize)).unwrap(),
            // Each is shorter than any reader's buffer.
            Some(name) if offset == 0 => reply.data((self.counters)(name).as_bytes()),
            _ => reply.data(&[]),
        }
    }

    fn write(
        &self,
        _: &Request,
        _: INodeNo,
        _: FileHandle,
        _: u64,
        data: &[u8],
        _: WriteFlags,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        self.queue.send((DiskRequest::Write(reply), data.len())).unwrap();
    }
}
