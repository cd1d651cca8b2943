//! Headless Chromium, through `WebDriver`.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{eventually, process::Running, prometheus::http, text, tool};

pub(crate) struct Browser {
    session: String,
    _driver: Running,
}

impl Browser {
    pub(crate) fn start() -> Self {
        let start = || Running::start(tool("chromedriver").arg("--port=0"));
        let mut driver = start();
        let port = eventually("chromedriver", || {
            let output = driver.output();
            // It takes a port that is free in IPv6, and exits if that is taken in IPv4.
            if output.contains("port not available") {
                driver = start();
            }
            Some(output.split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        });
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server";
        let sandbox = nix::unistd::geteuid().is_root().then_some("--no-sandbox");
        let options = json!({ "args": flags.split(' ').chain(sandbox).collect::<Vec<_>>() });
        let wanted =
            json!({ "goog:chromeOptions": options, "goog:loggingPrefs": { "browser": "ALL" } });
        let mut browser =
            Self { session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let opened = browser.call("", &json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session = format!("{}/{}", browser.session, text(&opened["sessionId"]));
        browser
    }

    pub(crate) fn open(&self, url: &str) {
        self.call("/url", &json!({ "url": url }));
    }

    pub(crate) fn eval(&self, expression: &str) -> Value {
        self.call("/execute/sync", &json!({ "script": format!("return {expression}"), "args": [] }))
    }

    pub(crate) fn set_size(&self, width: u32, height: u32) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", &size);
    }

    /// Of the whole page, into the directory that `SCREENSHOTS` names, if any.
    pub(crate) fn photograph(&self, name: &str) {
        let Some(directory) = std::env::var_os("SCREENSHOTS") else { return };
        let [width, height] =
            ["innerWidth", "document.documentElement.scrollHeight"].map(|it| self.eval(it));
        let clip = json!({ "x": 0, "y": 0, "width": width, "height": height, "scale": 1 });
        let shot = self.devtools(
            "Page.captureScreenshot",
            &json!({ "captureBeyondViewport": true, "clip": clip }),
        );
        let path = std::path::Path::new(&directory).join(format!("{name}-{width}.png"));
        std::fs::write(path, STANDARD.decode(text(&shot["data"])).unwrap()).unwrap();
    }

    fn devtools(&self, command: &str, params: &Value) -> Value {
        self.call("/goog/cdp/execute", &json!({ "cmd": command, "params": params }))
    }

    /// As it is shown.
    pub(crate) fn text(&self) -> String {
        text(&self.eval("document.body.innerText"))
    }

    pub(crate) fn count(&self, selector: &str) -> Value {
        self.eval(&format!("document.querySelectorAll({selector:?}).length"))
    }

    /// What the console has had since the last call, such as a blocked or failed request.
    pub(crate) fn complaints(&self) -> Value {
        self.call("/se/log", &json!({ "type": "browser" }))
    }

    fn call(&self, path: &str, body: &Value) -> Value {
        let mut answer =
            http().post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        let mut value: Value = serde_json::from_reader(answer.body_mut().as_reader()).unwrap();
        assert!(answer.status().is_success(), "{value}");
        value["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = http().delete(&self.session).call();
    }
}
