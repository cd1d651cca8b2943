use std::{process, thread::sleep, time::Duration};

use crate::meter::Meter;

pub(crate) fn run(span: Duration) {
    let (meter, wakeups) = (Meter::start(process::id()), partywall::unstable::probing());
    sleep(span);
    let rate = wakeups().expect("the kernel has scheduler statistics") / span.as_secs_f64();
    println!("probe: {rate:.1} wake-ups a second, {:.2} millicores", meter.millicores());
}
