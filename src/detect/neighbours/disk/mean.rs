/// A weighted mean, in which what is older than `MEMORY` seconds fades.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FadingMean<const MEMORY: u32> {
    pub value: f64,
    /// How many seconds of evidence it rests on.
    pub seconds: f64,
}

impl<const MEMORY: u32> FadingMean<MEMORY> {
    pub(super) fn add(&mut self, value: f64, seconds: f64) {
        let room = (f64::from(MEMORY) - seconds).max(0.0);
        self.seconds = self.seconds.min(room) + seconds;
        self.value += (value - self.value) * seconds / self.seconds;
    }
}
