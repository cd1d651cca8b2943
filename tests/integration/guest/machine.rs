//! A virtual machine under QEMU's emulation, in which the shipped units run the shipped binary.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read, Write},
    os::unix::net::UnixStream,
    process::Command,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    thread::sleep,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};

use crate::support::{
    PATIENCE, eventually, in_repository,
    process::{Finish, Running},
    prometheus::{free_address, http},
    standalone::Site,
    wait_until,
};

/// With the image and the binary.
static BUILT: LazyLock<String> = LazyLock::new(|| {
    let directory = in_repository("target/guest").to_str().unwrap().to_owned();
    Command::new(in_repository("scripts/guest-image")).arg(&directory).succeeds();
    let binary = format!("{directory}/partywall");
    Command::new(in_repository("scripts/static-binary")).arg(binary).succeeds();
    directory
});

/// One guest is the other's noisy neighbour.
static TURN: Mutex<()> = Mutex::new(());

/// It has a root disk, the virtio disk `data`, and one NVMe disk with two paths.
pub(super) struct Guest {
    qemu: Running,
    shell: Channel,
    monitor: Channel,
    agent_address: String,
    site: Site,
    _turn: MutexGuard<'static, ()>,
}

struct Channel(BufReader<UnixStream>);

impl Channel {
    fn connect(site: &Site, name: &str) -> Self {
        let stream = eventually(name, || UnixStream::connect(site.path(name)).ok());
        stream.set_read_timeout(Some(3 * PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    fn send(&mut self, line: &str) {
        writeln!(self.0.get_mut(), "{line}").unwrap();
    }

    fn line(&mut self) -> String {
        self.0.by_ref().lines().next().unwrap().unwrap()
    }
}

impl Guest {
    pub(super) fn boot(cpus: u32, kernel_options: &str) -> Self {
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let (built, site, agent_address) = (&*BUILT, Site::new(""), free_address());
        site.issue("host", "guest");
        fs::copy(format!("{built}/partywall"), site.path("partywall")).unwrap();
        Command::new("cp")
            .arg("-r")
            .arg(in_repository("deploy/standalone"))
            .arg(site.path(""))
            .succeeds();
        for disk in ["data", "ssd"] {
            File::create(site.path(disk)).unwrap().set_len(1 << 30).unwrap();
        }
        let options = format!(
            "-nodefaults -display none -m 1G -smp {cpus} -cpu Nehalem -serial stdio \
             -qmp unix:monitor,server=on,wait=off -device virtio-rng-pci \
             -device virtio-serial -device virtserialport,chardev=shell,name=shell \
             -chardev socket,id=shell,path=shell,server=on,wait=off \
             -virtfs local,path=.,mount_tag=host,security_model=none,readonly=on \
             -nic user,model=virtio-net-pci,restrict=on,hostfwd=tcp:{agent_address}-:9740 \
             -drive if=virtio,id=root,format=raw,snapshot=on,file={built}/root.raw \
             -drive if=virtio,id=data,format=raw,cache=unsafe,file=data \
             -drive if=none,id=ssd,format=raw,cache=unsafe,file=ssd -device nvme-subsys,id=ssds \
             -device nvme,id=path0,serial=1,subsys=ssds -device nvme,id=path1,serial=1,subsys=ssds \
             -device nvme-ns,drive=ssd,bus=path0,shared=on -kernel {built}/kernel -initrd {built}/initrd"
        );
        let mut command = Command::new("qemu-system-x86_64");
        command.args(options.split_whitespace()).current_dir(site.path("")).arg("-append");
        command.arg(format!(
            "root=LABEL=root rw console=ttyS0 quiet mitigations=off {kernel_options}"
        ));
        let qemu = Running::start(command.stdin(std::process::Stdio::null()));

        let [shell, monitor] = ["shell", "monitor"].map(|name| Channel::connect(&site, name));
        let mut guest = Self { qemu, shell, monitor, agent_address, site, _turn: turn };
        guest.command("qmp_capabilities", &json!({}));
        assert_eq!(guest.shell.line(), "ready");
        guest.run(
            "install /host/partywall /usr/local/bin/
             cp /host/standalone/*.service /etc/systemd/system/
             mkdir /etc/partywall && cd /etc/partywall
             cp -r /host/hosts/guest agent
             cp -r /host/aggregators/127.0.0.2 aggregator
             echo AGGREGATOR=127.0.0.2:9742 >agent.env
             sync",
        );
        guest
    }

    /// As root. Returns all that it printed.
    #[track_caller]
    pub(super) fn run(&mut self, script: &str) -> String {
        let name = format!("script-{}", fastrand::u64(..));
        fs::write(self.site.path(&name), script).unwrap();
        self.shell.send(&format!("bash -e /host/{name} </dev/null 2>&1; echo -e \"\\n{name} $?\""));
        let mut printed = String::new();
        loop {
            let line = self.shell.line();
            if let Some(status) = line.strip_prefix(&name) {
                assert_eq!(status, " 0", "{script}\n{printed}");
                return printed;
            }
            printed += &(line + "\n");
        }
    }

    /// Starts both units, or starts them again.
    pub(super) fn start_with(&mut self, config: &str) {
        self.run(&format!(
            "echo '{{verdict: {{breachAfter: 15s}}, {config}}}' >/etc/partywall/config.yaml
             systemctl daemon-reload
             systemctl restart partywall-aggregator partywall-agent"
        ));
        self.await_series("samples_total", |samples| samples >= 5.0);
    }

    /// To QEMU's monitor.
    pub(super) fn command(&mut self, name: &str, arguments: &Value) {
        self.monitor.send(&json!({"execute": name, "arguments": arguments}).to_string());
        loop {
            let answer: Value = self.monitor.line().parse().unwrap();
            assert!(answer.get("error").is_none(), "{answer}");
            if answer.get("return").is_some() {
                return;
            }
        }
    }

    /// Zero is no limit.
    pub(super) fn limit(&mut self, disk: &str, iops: u32, bytes_per_second: u32) {
        let limits = json!({
            "device": disk, "iops": iops, "bps": bytes_per_second,
            "iops_rd": 0, "iops_wr": 0, "bps_rd": 0, "bps_wr": 0,
        });
        self.command("block_set_io_throttle", &limits);
    }

    /// Its clock runs on, so this is steal that nothing reports.
    pub(super) fn withhold_cpu(&self, span: Duration) {
        let qemu = Pid::from_raw(self.qemu.id().cast_signed());
        kill(qemu, Signal::SIGSTOP).unwrap();
        sleep(span);
        kill(qemu, Signal::SIGCONT).unwrap();
    }

    /// The agent's, without `partywall_`. That takes no disk in the guest. Empty if it does not answer.
    fn metrics(&self) -> Vec<(String, f64)> {
        let request = http().get(format!("http://{}/metrics", self.agent_address));
        let answer = request.config().timeout_global(Some(Duration::from_secs(10))).build().call();
        let text = answer.and_then(|mut it| it.body_mut().read_to_string()).unwrap_or_default();
        let series = text.lines().filter_map(|it| it.strip_prefix("partywall_")?.rsplit_once(' '));
        series.map(|(name, value)| (name.to_owned(), value.parse().unwrap())).collect()
    }

    pub(super) fn series(&self, name: &str) -> Option<f64> {
        self.metrics().into_iter().find(|(series, _)| series == name).map(|(_, value)| value)
    }

    #[track_caller]
    pub(super) fn await_series(&self, name: &str, holds: impl Fn(f64) -> bool) {
        wait_until(name, || {
            sleep(Duration::from_secs(1));
            self.series(name).is_some_and(&holds)
        });
    }

    #[track_caller]
    pub(super) fn await_finding(&self, cause: &str, subject: &str) {
        self.await_series(&format!(r#"finding{{cause="{cause}",subject="{subject}"}}"#), |_| true);
    }

    pub(super) fn findings_of(&self, cause: &str) -> usize {
        let (metrics, start) = (self.metrics(), format!(r#"finding{{cause="{cause}""#));
        assert!(!metrics.is_empty(), "the agent does not answer");
        metrics.iter().filter(|(name, _)| name.starts_with(&start)).count()
    }

    pub(super) fn offers(&self, signal: &str) -> Option<bool> {
        Some(self.series(&format!(r#"signal_available{{signal="{signal}"}}"#))? > 0.0)
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the agent's metrics\n{:?}", self.metrics());
        }
    }
}
